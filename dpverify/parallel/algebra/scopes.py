"""What is known of sizes and indices at one point of a normal form, and the cases into which that is split.

Level 0 has the sizes and the index of the element under proof. Each enclosing sum adds a level, with one variable.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from random import Random
from typing import TypeVar

from dpverify.base.errors import Unmodelled
from dpverify.ir.evaluate import evaluate, evaluator
from dpverify.ir.rewrite import rebuild, substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, all_of, below, constant, eq, lift, polynomial, var, without
from dpverify.solver.decide import QUICK, THOROUGH, decide, impossible

T = TypeVar("T")
Model = Mapping[str, int]

_EFFORT = THOROUGH.scaled(0.25)
_MOST_CASES = 400
_TRIES, _KEPT, _EXTENDED = 800, 10, 4  # in the search for small models
_SAYS = "A condition on indices holds in one case of an element's value."


class Split(Exception):
    """The value depends on a condition that the scope does not settle."""

    def __init__(self, condition: Term) -> None:
        self.condition = condition


class _Total(dict[str, int]):
    def __missing__(self, name: str) -> int:
        return 0  # the solver was not asked about this variable, so any value will do


class Scope:
    def __init__(
        self, given: Term, indices: Iterable[Term] = (), parent: Scope | None = None, models: Iterable[Model] = ()
    ) -> None:
        """`given` is what this level adds, and `indices` are its variables that are not sizes."""
        self.given, self.parent = given, parent
        self.known: Term = given if parent is None else parent.known & given
        self.level: int = 0 if parent is None else parent.level + 1
        self.indices = tuple(indices)
        self.levels: dict[Term, int] = {**(parent.levels if parent else {}), **dict.fromkeys(self.indices, self.level)}
        self.models = [_Total(model) for model in models if evaluate(self.known, _Total(model))]
        self.fixed: dict[Term, int] = parent.fixed if parent else {}  # the sizes that have only one value
        self._implied: dict[Term, bool] = dict.fromkeys(_conjuncts(given), True)
        self._tried = False
        self._simplified: dict[Term, Term] = {}
        self._representatives: dict[Term, Term] = {}

    def is_empty(self) -> bool:
        if not self._tried:
            self._tried = True
            self.models += self._small_models()
        return self.implies(FALSE)

    def _small_models(self) -> list[_Total]:
        """Where sizes are multiplied, trying values finds a model more surely than the solver does, and sooner."""
        holds = evaluator(self.given)
        if not self.parent:
            found = list(filter(holds, _extensions({}, self.given.free, _TRIES)))
            return found[:: 1 + len(found) // _KEPT]
        runs = (list(filter(holds, _extensions(outer, self.indices, _KEPT))) for outer in self.parent.models[-_KEPT:])
        return [model for run in runs for model in run[:1] + run[1:][-1:]]  # most conditions fail at an end

    def fix_sizes(self) -> None:
        """Finds the sizes, and the quotients of sizes, that have only one value here."""
        sizes = (t for t in subterms([self.known]) if t.op in ("var", "div") and t.free.isdisjoint(self.indices))
        self.fixed = {size: value for size in sizes if (value := self.only_value(size)) is not None}

    def unfixed(self) -> Scope:
        """The same, but that a size with only one value stays a variable, so no sum over it is written out."""
        made = self._narrowed(TRUE)
        made.fixed, made._tried = {}, True
        return made

    def level_of(self, term: Term) -> int:
        return max([self.levels.get(variable, 0) for variable in term.free], default=0)

    def at(self, level: int) -> Scope:
        return self if level >= self.level or self.parent is None else self.parent.at(level)

    def implies(self, condition: Term) -> bool:
        """True only if it is certain. A variable that the scope does not have may take any value."""
        if condition is TRUE:
            return True
        if condition not in self._implied:
            if not all(map(evaluator(condition), self._examples(condition))):
                return False
            self._implied[condition] = self._follows(condition)
        return self._implied[condition]

    def _examples(self, condition: Term) -> Iterator[_Total]:
        """The models, and then some of them with small values for the variables that the scope does not have."""
        yield from self.models
        if others := condition.free - self.known.free:
            for model in self.models[-_EXTENDED:]:
                yield from _extensions(model, others, _TRIES // 25)

    def _follows(self, condition: Term) -> bool:
        """First from what is known of its own variables alone, which is an easier query, and one that scopes share."""
        near = all_of(part for part in _conjuncts(self.known) if part.free <= condition.free)
        if near is not self.known and condition is not FALSE and impossible(near & ~condition, QUICK, _SAYS):
            return True
        answer = decide(self.known & ~condition, _EFFORT, _SAYS)
        if answer.status != "unsat" and evaluate(self.known, _Total(answer.model)):
            self.models.append(_Total(answer.model))
        return answer.status == "unsat"

    def only_value(self, term: Term) -> int | None:
        if not self.models:
            self.is_empty()
        value: int | None = evaluate(term, self.models[0]) if self.models else None
        return value if value is not None and self.implies(eq(term, value)) else None

    def decide(self, condition: Term) -> bool:
        """Raises Split where it may go either way."""
        if condition.op == "not":
            return not self.decide(condition.args[0])
        if condition.op == "or":
            return not self.decide(all_of(~part for part in condition.args))
        unsettled = []
        for part in _conjuncts(condition):
            try:
                if not (self.decide(part) if part.op in ("or", "not") else self._decide_one(part)):
                    return False
            except Split as split:
                unsettled.append(split)
        if unsettled:
            raise unsettled[0]
        return True

    def _decide_one(self, condition: Term) -> bool:
        condition = self.simplify(condition)
        scope = self.at(self.level_of(condition))
        if condition is not FALSE and scope.implies(condition):
            return True
        if scope.implies(~condition):
            return False
        raise Split(condition)

    def simplify(self, term: Term) -> Term:
        """An equal term with no choice or remainder of an index, and no quotient that the scope makes constant."""
        if self.levels.keys().isdisjoint(term.free):
            return substitute(term, self.fixed) if self.fixed else term
        scope = self.at(self.level_of(term))
        if term not in scope._simplified:
            scope._simplified[term] = scope._simplify(term)
        return scope._simplified[term]

    def _simplify(self, term: Term) -> Term:
        if term.op == "ite":
            return self.simplify(term.args[1 if self.decide(term.args[0]) else 2])
        args = [self.simplify(arg) for arg in term.args]
        if term.op not in ("div", "mod"):
            return rebuild(term, args)
        quotient = self._quotient(*args)
        return quotient if term.op == "div" else args[0] - args[1] * quotient

    def _quotient(self, dividend: Term, divisor: Term) -> Term:
        if not self.at(self.level_of(divisor)).implies(divisor > 0) and not self.implies(divisor > 0):
            return dividend // divisor
        whole = multiples(dividend, divisor)
        rest = dividend - whole * divisor
        if not self.models:
            self.is_empty()
        for part, left in dict.fromkeys([(whole, rest), (ZERO, dividend)]):
            guess: int = evaluate(left // divisor, self.models[0]) if self.models else 0
            if self.implies(below(left - guess * divisor, divisor)):
                return part + guess
        return whole + rest // divisor

    def index(self, term: Term, length: Term | int | None = None) -> Term | int:
        """The same term for all that are equal here. An index into a short dimension becomes each value in turn."""
        term = self.simplify(term)
        scope = self.at(self.level_of(term))
        count = None if length is None else constant(self.simplify(lift(length)))
        if term.op != "const" and count is not None and count <= 64:
            likely = [evaluate(term, model) for model in scope.models[:1]]
            term = next((lift(value) for value in (*likely, *range(count)) if scope._has_value(term, value)), term)
        if (value := constant(term)) is not None:
            return value
        if term not in scope._representatives:
            others = dict.fromkeys(scope._representatives.values())
            scope._representatives[term] = next((other for other in others if scope.implies(eq(term, other))), term)
        return scope._representatives[term]

    def _has_value(self, term: Term, value: int) -> bool:
        """Of a quotient this is asked as a range of its dividend, which keeps products out of the cases' guards."""
        varying = [atom for monomial in term.poly for atom in monomial]
        if len(varying) == 1 and varying[0].op == "div" and (offset := constant(term - varying[0])) is not None:
            dividend, divisor = varying[0].args
            if self.implies(divisor > 0):
                return self.decide(below(dividend - (value - offset) * divisor, divisor))
        return self.decide(eq(term, value))

    def cases(self, work: Callable[[Scope], T]) -> Iterator[tuple[Scope, T]]:
        """Splits this scope until the work has a result in each part."""
        waiting = [self]
        for _ in range(_MOST_CASES):
            if not waiting:
                return
            scope = waiting.pop()
            if scope.is_empty():
                continue
            try:
                result = work(scope)
            except Split as split:
                if scope.level_of(split.condition) < scope.level:
                    raise
                waiting += [scope._narrowed(~split.condition), scope._narrowed(split.condition)]
            else:
                yield scope, result
        raise Unmodelled("an element's value has too many cases")

    def _narrowed(self, condition: Term) -> Scope:
        made = Scope(self.given & condition, self.indices, self.parent, self.models)
        made._implied.update({known: True for known, holds in self._implied.items() if holds})
        made.fixed = self.fixed
        return made

    def inside(self, length: Term) -> Scope:
        """The scope of a sum's body."""
        variable = var(f"inner.{self.level + 1}")
        return Scope(below(variable, length), [variable], self, [{**m, variable.data: 0} for m in self.models])


def _extensions(model: Model, variables: Iterable[Term], most: int) -> Generator[_Total, None, None]:
    """The model with small values for these variables: each choice of them, or so many seeded ones."""
    names = sorted(variable.data for variable in variables)
    count = _KEPT ** len(names)
    for choice in range(count) if count <= most else map(Random(0).randrange, [count] * most):
        yield _Total({**model, **{name: choice // _KEPT**at % _KEPT for at, name in enumerate(names)}})


def _conjuncts(condition: Term) -> tuple[Term, ...]:
    return condition.args if condition.op == "and" else (condition,)


def multiples(dividend: Term, divisor: Term) -> Term:
    """A guess at the quotient, from the dividend's monomials that the divisor's largest one divides."""
    leading, coefficient = max(divisor.poly.items(), key=lambda item: len(item[0]), default=((), 1))
    parts = ((without(monomial, leading), c) for monomial, c in dividend.poly.items() if c % coefficient == 0)
    return polynomial({rest: c // coefficient for rest, c in parts if rest is not None})
