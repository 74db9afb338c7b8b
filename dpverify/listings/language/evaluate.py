"""Evaluates expressions with the sizes left as unknowns. A choice that depends on them keeps both sides."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeVar

from dpverify import model
from dpverify.base.errors import InputError, Unmodelled
from dpverify.ir.program import Abort, Block, Position, Statement, branch
from dpverify.ir.terms import FALSE, TRUE, Term, ite, lift, polynomial, var
from dpverify.listings.language import limits, syntax
from dpverify.listings.language.values import (
    Bindings,
    Closure,
    Commands,
    Items,
    Native,
    Placement,
    Value,
    describe,
    either,
)

T = TypeVar("T")

# The system's two type indices are naturals to the compiler, but nothing says what they count.
INDEX_C, INDEX_U = "the system's index c", "the system's index u"


def positive(natural: Term) -> Term:
    """natural > 0. There is always at least one owner, so that factor is dropped."""
    if len(natural.poly) == 1:
        ((monomial, coefficient),) = natural.poly.items()
        natural = polynomial({tuple(atom for atom in monomial if atom is not model.owners): coefficient})
    return natural > 0


class Evaluator:
    """One routine's evaluation. `checks` collects the faults that evaluating may itself commit."""

    def __init__(
        self,
        definitions: Mapping[str, syntax.Expression],
        assumed: Callable[[Evaluator, str], Value],
        eliminate: Callable[[Evaluator, Term, Callable[[], Value], Value, Position], Value],
        sizes: Callable[[Term], Term],
    ) -> None:
        self.definitions, self.assumed, self.eliminate, self.size = definitions, assumed, eliminate, sizes
        self.checks: list[Statement] = []
        self._known: dict[str, Value] = {}
        self._caller: Position | None = None
        self._steps = self._depth = self._variables = 0

    def evaluate(self, expression: syntax.Expression, bindings: Bindings = None) -> Value:
        self.spend(1, expression.at)
        if self._depth >= limits.DEPTH:
            cause = f"evaluation nests past the limit of {limits.DEPTH} levels; does this term ever stop reducing?"
            raise InputError(cause, *expression.at[:2])
        self._depth += 1
        try:
            return self._reduce(expression, bindings)
        finally:
            self._depth -= 1

    def spend(self, steps: int, at: Position) -> None:
        self._steps += steps
        if self._steps > limits.STEPS:
            cause = f"evaluation takes more than the limit of {limits.STEPS} steps; does this term ever stop reducing?"
            raise InputError(cause, *at[:2])

    def _reduce(self, e: syntax.Expression, bindings: Bindings) -> Value:
        match e:
            case syntax.Local():
                for _ in range(e.distance):
                    bindings = bindings and bindings[1]
                assert bindings is not None
                return bindings[0]
            case syntax.Global():
                return self.named(e.name)
            case syntax.Apply():
                return self._call(e, bindings)
            case syntax.Lambda():
                return Closure(e, bindings)
            case syntax.Let():
                return self.evaluate(e.body, (self.evaluate(e.value, bindings), bindings))
            case syntax.Literal():
                return e.value if isinstance(e.value, str) else lift(e.value)
            case syntax.Eliminate():
                number = self.natural(self.evaluate(e.number, bindings), "nat-eliminate's last part", e.at)
                step = self.evaluate(e.step, bindings)
                return self.eliminate(self, number, lambda: self.evaluate(e.zero, bindings), step, e.at)

    def _call(self, e: syntax.Apply, bindings: Bindings) -> Value:
        function = self.evaluate(e.function, bindings)
        arguments = [self.evaluate(argument, bindings) for argument in e.arguments]
        name = e.function.name if isinstance(e.function, syntax.Global) else "this"
        caller = self._caller
        at, self._caller = (e.at, e.at) if e.in_routine else (e.at._replace(caller=caller), caller)
        try:
            return self.apply(function, at, *arguments, name=name)
        finally:
            self._caller = caller

    def named(self, name: str) -> Value:
        """The users' own definition if there is one, else the meaning that we assume."""
        if name in self._known:
            return self._known[name]
        before = len(self.checks)
        value = self.evaluate(self.definitions[name]) if name in self.definitions else self.assumed(self, name)
        if len(self.checks) == before:
            self._known[name] = value
        return value

    def apply(self, function: Value, at: Position, *arguments: Value, name: str = "this") -> Value:
        for taken, argument in enumerate(arguments):
            if isinstance(function, Closure):
                function = self.evaluate(function.code.body, (argument, function.bindings))
            elif isinstance(function, Native):
                given, first = (*function.given, argument), function.at or at
                full = len(given) == function.arity
                self.spend(8 * full, at)
                function = function.call(first, given) if full else Native(*function[:3], given, first)
            else:
                takes = f"takes {taken} argument{'s' * (taken != 1)}" if taken else f"is {describe(function)}"
                raise InputError(f"wrong number of arguments: {name} {takes}, but is given {len(arguments)}", *at[:2])
        return function

    def expect(self, value: Value, kind: type[T], wanted: str, place: str, at: Position) -> T:
        if isinstance(value, kind):
            return value
        if kind is Term and value in (INDEX_C, INDEX_U):
            raise Unmodelled(f"{value} is used as a number, and what it counts is not known", *at[:2])
        arity = isinstance(value, Native | Closure)
        if isinstance(value, Native) and value.at:
            at = value.at
        cause = f"{place} should be {wanted}, but is {describe(value)}"
        raise InputError(f"wrong number of arguments: {cause}" if arity else cause, *at[:2])

    def natural(self, value: Value, place: str, at: Position) -> Term:
        return self.expect(value, Term, "a number", place, at)

    def commands(self, value: Value, place: str, at: Position) -> Commands:
        return self.expect(value, Commands, "commands", place, at)

    def bounded(self, term: Term, at: Position) -> Term:
        """The term, unless it is too large to work with."""
        self.spend(len(term.poly), at)
        if len(term.poly) > limits.MONOMIALS or any(
            len(monomial) > limits.DEGREE or c.bit_length() > limits.NUMBER_BITS for monomial, c in term.poly.items()
        ):
            most = f"{limits.MONOMIALS} terms, degree {limits.DEGREE} or {limits.NUMBER_BITS} bits"
            raise InputError(f"this number grows past the limit of {most}", *at[:2])
        return term

    def fresh(self) -> Term:
        self._variables += 1
        return var(f"i{self._variables}")

    def next_round(self) -> Commands:
        """The end of a new loop's body."""
        return Commands(self.fresh(), self._variables)

    def divisor(self, natural: Term, helper: str, at: Position) -> Term:
        self.checks += branch(positive(natural), (), (Abort(f"{helper} divides by zero", at),), at)
        return natural

    def apart(self, compute: Callable[[], T]) -> tuple[T, Block]:
        """A result, with the checks that computing it raised."""
        outer, self.checks = self.checks, []
        try:
            return compute(), tuple(self.checks)
        finally:
            self.checks = outer

    def choose(self, condition: Term, then: Callable[[], Value], otherwise: Callable[[], Value], at: Position) -> Value:
        if condition is TRUE or condition is FALSE:
            return then() if condition is TRUE else otherwise()
        (yes, yes_checks), (no, no_checks) = self.apart(then), self.apart(otherwise)
        self.checks += branch(condition, yes_checks, no_checks, at)
        match yes, no:
            case Term(), Term():
                return ite(condition, yes, no)
            case Commands(), Commands():
                self.spend(abs(yes.length - no.length), at)
                return either(condition, yes, no, at)
            case Placement(), Placement():
                return Placement(ite(condition, yes.leaf, no.leaf), ite(condition, yes.result, no.result))
            case Items(item=first), Items(item=second):
                length = ite(condition, yes.length, no.length)
                if first is None or second is None:
                    return Items(length)
                return Items(length, lambda i: self.choose(condition, lambda: first(i), lambda: second(i), at))
            case Closure() | Native(), Closure() | Native():

                def call(where: Position, given: tuple[Value, ...]) -> Value:
                    return self.choose(
                        condition, lambda: self.apply(yes, where, *given), lambda: self.apply(no, where, *given), at
                    )

                return Native("this choice", 1, call)
            case str(), str() if yes == no:
                return yes
        if yes in (INDEX_C, INDEX_U) or no in (INDEX_C, INDEX_U):
            raise Unmodelled("one of the system's indices c and u is used as a number", *at[:2])
        raise InputError(f"one case here gives {describe(no)}, and the other {describe(yes)}", *at[:2])
