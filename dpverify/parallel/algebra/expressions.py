"""What a cell holds, as it was computed: a real number, NaN or an infinity.

A condition is a number too, 0 or 1. Sizes and indices are integer terms, or plain ints where they are known.
Constructors fold constants and nothing else, so an expression still reads like the code that made it.
"""

from __future__ import annotations

import contextlib
import enum
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from typing import Any, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.ir import terms
from dpverify.ir.terms import Term
from dpverify.parallel.algebra.constants import simplest

Index: TypeAlias = "int | Term"
Rational: TypeAlias = "int | Fraction"
Place: TypeAlias = tuple[str, int]
BYTES = "computing with the bytes of another type is not modelled"
_CLOSED: frozenset[Term] = frozenset()
_fresh = count()  # only ever gives a name that has not been used

LONG = 4096  # elements


class Sort(enum.IntEnum):
    """Each includes those before it."""

    BOOL = 0
    INT = 1
    REAL = 2


@dataclass(frozen=True)
class Source:
    """An array of unknowns: an input, unwritten memory, or random numbers."""

    name: str
    shape: tuple[Index, ...]  # () where it is not known
    sort: Sort
    low: Rational | Term | None = None
    high: Rational | Term | None = None  # excluded
    finite: bool = True
    given: bool = False  # it is an input, so a run can choose its values


class Expr:
    """op is one of these. Where there is data, it follows the name.

    const (a number), cell (a Source and an index), size (a Term), hole (where a recorded number comes from),
    add, mul, div, pow (the exponent), apply (a function's name), max, less, equal, all, not, if, nan, infinite,
    wrap (bits, signed), byte (a dtype and which of its bytes), copy,
    sum and greatest (a variable and its count), let (values for variables).
    """

    __slots__ = ("args", "data", "free", "op", "place", "rounded", "sample", "sort")

    def __init__(self, op: str, sort: Sort, args: tuple[Expr, ...] = (), data: Any = None) -> None:
        self.op, self.sort, self.args, self.data = op, sort, args, data
        self.free = _CLOSED  # the variables of its terms
        self.rounded = False  # it rests on a float that became an integer, so rounding may decide it
        self.sample: Any = None  # what torch computed for it in the recorded run
        self.place: Place | None = None
        for arg in args:
            if arg.free:
                self.free = self.free | arg.free
            if arg.rounded:
                self.rounded = True

    def __add__(self, other: Operand) -> Expr:
        return add((self, lift(other)))

    def __sub__(self, other: Operand) -> Expr:
        return add((self, -lift(other)))

    def __rsub__(self, other: Operand) -> Expr:
        return lift(other) - self

    def __neg__(self) -> Expr:
        return _MINUS_ONE * self

    def __mul__(self, other: Operand) -> Expr:
        other = lift(other)
        if self.op == "const" and self.data == 1:
            return other
        if other.op == "const":
            if other.data == 1:
                return self
            if self.op == "const":
                return const(self.data * other.data)
        return Expr("mul", max(self.sort, other.sort), (self, other))

    def __truediv__(self, other: Operand) -> Expr:
        other = lift(other)
        if is_rational(other) and other.data and is_rational(self):
            return const(Fraction(self.data, other.data))
        return self if other.op == "const" and other.data == 1 else Expr("div", Sort.REAL, (self, other))

    def __rtruediv__(self, other: Operand) -> Expr:
        return lift(other) / self

    def __lt__(self, other: Operand) -> Expr:
        return _compare("less", self, lift(other))

    def __gt__(self, other: Operand) -> Expr:
        return _compare("less", lift(other), self)

    def __le__(self, other: Operand) -> Expr:
        other = lift(other)
        return all_of((~(self > other), ~is_nan(self), ~is_nan(other)))

    def __ge__(self, other: Operand) -> Expr:
        return lift(other) <= self

    def __and__(self, other: Expr) -> Expr:
        return all_of((self, other))

    def __or__(self, other: Expr) -> Expr:
        return any_of((self, other))

    def __invert__(self) -> Expr:
        if self.op == "const":
            return ZERO if self.data else ONE
        return self.args[0] if self.op == "not" else Expr("not", Sort.BOOL, (self,))

    def __radd__(self, other: Operand) -> Expr:
        return lift(other) + self

    def __rmul__(self, other: Operand) -> Expr:
        return lift(other) * self

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value")


Operand: TypeAlias = "Expr | Term | int | float | Fraction"


def const(value: Rational | float) -> Expr:
    """A float stands for the simplest fraction that it could be a rounding of."""
    if isinstance(value, float) and math.isfinite(value):
        value = simplest(value)
    if not isinstance(value, float) and value.denominator == 1:
        value = int(value)
    return Expr("const", Sort.REAL if type(value) is not int else Sort.BOOL if 0 <= value <= 1 else Sort.INT, (), value)


ZERO, ONE, _MINUS_ONE = const(0), const(1), const(-1)


def lift(value: Operand) -> Expr:
    if isinstance(value, Expr):
        return value
    if not isinstance(value, Term):
        return const(value)
    if value.op == "const":
        return const(value.data)
    made = Expr("size", Sort.BOOL if value.sort is terms.Sort.BOOL else Sort.INT, (), value)
    made.free = value.free
    return made


def is_rational(value: Expr) -> bool:
    return value.op == "const" and not isinstance(value.data, float)


def cell(source: Source, index: tuple[Index, ...]) -> Expr:
    made = Expr("cell", source.sort, (), (source, index))
    for part in index:
        if isinstance(part, Term):
            made.free |= part.free
    return made


def add(parts: Iterable[Expr]) -> Expr:
    kept = tuple([part for part in parts if part.op != "const" or part.data != 0])
    if len(kept) < 2:
        return kept[0] if kept else ZERO
    if all(part.op == "const" for part in kept):
        return const(sum(part.data for part in kept))
    return Expr("add", max(Sort.INT, *[part.sort for part in kept]), kept)


def power(base: Expr, exponent: int) -> Expr:
    if exponent < 0:
        return 1 / power(base, -exponent)
    if exponent < 2:
        return base if exponent else ONE
    return const(base.data**exponent) if is_rational(base) else Expr("pow", base.sort, (base,), exponent)


def apply(name: str, argument: Expr) -> Expr:
    """One of `functions.FUNCTIONS`."""
    if name in ("abs", "floor") and is_rational(argument):
        return const(abs(argument.data) if name == "abs" else math.floor(argument.data))
    if name == "floor" and argument.sort < Sort.REAL:
        return argument
    return Expr("apply", argument.sort if name == "abs" else Sort.REAL, (argument,), name)


def floor_divide(dividend: Expr, divisor: Expr) -> Expr:
    """Of integers, by a divisor that is not 0."""
    made = apply("floor", dividend / divisor)
    return Expr("copy", Sort.INT, (made,)) if made.sort is Sort.REAL else made


def truncate(value: Expr) -> Expr:
    """The integer that a float becomes."""
    whole = choose(value < 0, -apply("floor", -value), apply("floor", value))
    if is_rational(whole) and whole.data == value.data:
        return whole
    junk = cell(Source("what NaN or an infinity becomes", (), Sort.INT), ())
    junk.sample = math.nan
    made = Expr("copy", Sort.INT, (choose(is_finite(value), whole, junk),))
    made.rounded = True
    return made


def wrap(value: Expr, bits: int, signed: bool) -> Expr:
    """What is left of an integer in a type of so many bits."""
    low = -(2 ** (bits - 1)) if signed else 0
    if value.op == "const":
        return const((value.data - low) % 2**bits + low)
    if value.sort is Sort.BOOL or (value.op == "wrap" and value.data == (bits, signed)):
        return value
    return Expr("wrap", Sort.INT, (value,), (bits, signed))


def maximum(parts: Iterable[Expr]) -> Expr:
    """NaN if any part is."""
    kept = tuple(parts)
    if all(map(is_rational, kept)):
        return const(max(part.data for part in kept))
    return kept[0] if len(kept) == 1 else Expr("max", max(part.sort for part in kept), kept)


def minimum(parts: Iterable[Expr]) -> Expr:
    return -maximum(-part for part in parts)


def equal(a: Operand, b: Operand) -> Expr:
    return _compare("equal", lift(a), lift(b))


def _compare(op: str, a: Expr, b: Expr) -> Expr:
    if a.op == b.op == "const":
        return ONE if (a.data < b.data if op == "less" else a.data == b.data) else ZERO
    if a.op == "if" and b.op == "const" and "const" in (a.args[1].op, a.args[2].op):  # as in a masked label
        return choose(a.args[0], _compare(op, a.args[1], b), _compare(op, a.args[2], b))
    return Expr(op, Sort.BOOL, (a, b))


def truth(value: Expr) -> Expr:
    return value if value.sort is Sort.BOOL else ~equal(value, ZERO)


def is_nan(value: Expr) -> Expr:
    if value.sort < Sort.REAL or value.op == "const":
        return ONE if value.op == "const" and value.data != value.data else ZERO
    return Expr("nan", Sort.BOOL, (value,))


def is_infinite(value: Expr) -> Expr:
    if value.sort < Sort.REAL or value.op == "const":
        return ONE if value.op == "const" and abs(value.data) == math.inf else ZERO
    return Expr("infinite", Sort.BOOL, (value,))


def is_finite(value: Expr) -> Expr:
    return ~is_nan(value) & ~is_infinite(value)


def all_of(conditions: Iterable[Expr]) -> Expr:
    kept = []
    for condition in conditions:
        if condition.op != "const":
            kept.append(condition)
        elif not condition.data:
            return ZERO
    return Expr("all", Sort.BOOL, tuple(kept)) if len(kept) > 1 else kept[0] if kept else ONE


def any_of(conditions: Iterable[Expr]) -> Expr:
    return ~all_of(~condition for condition in conditions)


def choose(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    """The side that is not chosen has no effect, even if it is NaN."""
    if condition.op == "const":
        return lift(then if condition.data else otherwise)
    yes, no = lift(then), lift(otherwise)
    return yes if yes is no else Expr("if", max(yes.sort, no.sort), (condition, yes, no))


def rebuilt(node: Expr, args: Sequence[Expr]) -> Expr:
    """The same operation on other arguments."""
    if all(arg.op == "const" for arg in args) and node.op in _FOLDED and not node.rounded:
        return constructed(node.op, args, node.data)
    made = Expr(node.op, node.sort, tuple(args), node.data)
    made.rounded |= node.rounded
    return made


def constructed(op: str, args: Sequence[Expr], data: Any = None) -> Expr:
    """What the operation's constructor makes of these arguments."""
    return _FOLDED[op](data, *args)


_FOLDED: Mapping[str, Callable[..., Expr]] = {
    "add": lambda _, *args: add(args),
    "mul": lambda _, a, b: a * b,
    "div": lambda _, a, b: a / b,
    "pow": lambda exponent, base: power(base, exponent),
    "apply": apply,
    "max": lambda _, *args: maximum(args),
    "less": lambda _, a, b: a < b,
    "equal": lambda _, a, b: equal(a, b),
    "all": lambda _, *args: all_of(args),
    "not": lambda _, condition: ~condition,
    "if": lambda _, *args: choose(*args),
    "nan": lambda _, value: is_nan(value),
    "infinite": lambda _, value: is_infinite(value),
    "copy": lambda _, value: value,
}


def fresh_variable() -> Term:
    return terms.var(f"index.{next(_fresh)}")


def known(size: Index) -> int | None:
    return size if isinstance(size, int) else terms.constant(size)


def total(length: Index, part: Callable[[Index], Expr]) -> Expr:
    """part(0) + ... + part(length - 1)"""
    return _fold("sum", add, length, part)


def greatest(length: Index, part: Callable[[Index], Expr]) -> Expr:
    """The maximum of part(0), ..., part(length - 1). There must be at least one."""
    return _fold("greatest", maximum, length, part)


def _fold(op: str, join: Callable[[list[Expr]], Expr], length: Index, part: Callable[[Index], Expr]) -> Expr:
    """A length that is known is written out, unless it is long, as a bucket's is, and `part` takes any index."""
    if (number := known(length)) is None:
        return _bind(op, length, part)
    if number > LONG:
        with contextlib.suppress(Unmodelled):
            return _bind(op, length, part)
    return join([part(at) for at in range(number)])


def _bind(op: str, length: Index, part: Callable[[Index], Expr]) -> Expr:
    variable, length = fresh_variable(), terms.lift(length)
    body = part(variable)
    made = Expr(op, max(body.sort, Sort.INT if op == "sum" else Sort.BOOL), (body,), (variable, length))
    made.free = (body.free - {variable}) | length.free
    return made


def let(body: Expr, values: Mapping[Term, Index]) -> Expr:
    """The body with these values for its variables, all at once."""
    used = {variable: terms.lift(value) for variable, value in values.items() if variable in body.free}
    if not used:
        return body
    made = Expr("let", body.sort, (body,), used)
    made.free = body.free.difference(used).union(*[value.free for value in used.values()])
    return made
