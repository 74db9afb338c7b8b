"""Terms over integers, booleans and opaque words.

Terms are interned, so `is` and `==` mean "the same term"; use `eq` to state an equation. Integer terms
are kept as polynomials over atoms (variables, quotients, remainders, choices, applications). The
constructors apply only identities that hold for all integers, so substitution is always safe.

`//` and `%` are Python's, made total: a // 0 = 0 and a % 0 = a. Whoever divides must rule out 0 itself.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from functools import cache
from math import gcd
from operator import attrgetter
from typing import Any, TypeAlias
from zlib import crc32

from dpverify.base.ranges import Range


class Sort(enum.StrEnum):
    INT = "Int"
    BOOL = "Bool"
    WORD = "Word"  # 64 bits of which nothing is known, so that equal terms are equal bit for bit


Monomial: TypeAlias = "tuple[Term, ...]"  # a product of atoms; () is 1
Polynomial: TypeAlias = "dict[Monomial, int]"
IntLike: TypeAlias = "Term | int"


class Term:
    """op is one of: const, var, app, poly, div, mod, ite, nonneg (arg >= 0), zero (arg = 0), same, and, or, not.

    `data` is a constant's value, a variable's or function's name, or a polynomial's (monomial, coefficient) pairs.
    `free` is the set of variables in the term. `key` orders terms the same way in every process.
    """

    __slots__ = ("args", "data", "free", "key", "op", "poly", "sort")
    op: str
    sort: Sort
    args: tuple[Term, ...]
    data: Any
    free: frozenset[Term]
    key: int
    poly: Polynomial

    def __add__(self, other: IntLike) -> Term:
        return _combine(self, lift(other), 1)

    def __sub__(self, other: IntLike) -> Term:
        return _combine(self, lift(other), -1)

    def __rsub__(self, other: int) -> Term:
        return _combine(lift(other), self, -1)

    def __neg__(self) -> Term:
        return _combine(ZERO, self, -1)

    def __mul__(self, other: IntLike) -> Term:
        return _multiply(self, lift(other))

    def __floordiv__(self, other: IntLike) -> Term:
        return _divide(self, lift(other))[0]

    def __rfloordiv__(self, other: int) -> Term:
        return lift(other) // self

    def __mod__(self, other: IntLike) -> Term:
        return _divide(self, lift(other))[1]

    def __rmod__(self, other: int) -> Term:
        return lift(other) % self

    def __ge__(self, other: IntLike) -> Term:
        return nonneg(self - other)

    def __gt__(self, other: IntLike) -> Term:
        return nonneg(self - other - 1)

    def __le__(self, other: IntLike) -> Term:
        return nonneg(lift(other) - self)

    def __lt__(self, other: IntLike) -> Term:
        return nonneg(lift(other) - self - 1)

    def __and__(self, other: Term) -> Term:
        return all_of((self, other))

    def __or__(self, other: Term) -> Term:
        return any_of((self, other))

    def __invert__(self) -> Term:
        if self.op == "const":
            return FALSE if self.data else TRUE
        if self.op == "nonneg":
            return nonneg(-1 - self.args[0])
        return self.args[0] if self.op == "not" else _make("not", Sort.BOOL, (self,))

    __radd__ = __add__
    __rmul__ = __mul__

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value; compare it with TRUE or FALSE")

    def __reduce__(self) -> tuple[Any, ...]:
        return _make, (self.op, self.sort, self.args, self.data)  # so that it is interned where it arrives

    def __repr__(self) -> str:
        if self.op in ("const", "var"):
            return str(self.data)
        if self.op == "poly":
            products = ("*".join(map(repr, (c, *m) if c != 1 or not m else m)) for m, c in self.data)
            return f"({' + '.join(products)})".replace("+ -1*", "- ").replace("+ -", "- ")
        return f"{self.data or self.op}({', '.join(map(repr, self.args))})"


_interned: dict[tuple[Any, ...], Term] = {}


def _make(op: str, sort: Sort, args: tuple[Term, ...], data: Any = None) -> Term:
    identity = (op, sort, args, data)
    term = _interned.get(identity)
    if term is None:
        term = _interned[identity] = Term()
        term.op, term.sort, term.args, term.data = op, sort, args, data
        term.free = frozenset((term,)) if op == "var" else frozenset().union(*map(_free, args))
        if op == "poly":
            term.poly = dict(data)
            term.key = hash(tuple([(_order(monomial), 2 * c) for monomial, c in data]))
        else:
            label = hash(data) if op == "const" else _label(op, data)
            term.key = hash((label, *map(_key, args)))
            if sort is Sort.INT:
                term.poly = ({(): data} if data else {}) if op == "const" else {(term,): 1}
    return term


@cache
def _label(op: str, name: str | None) -> int:
    return crc32(f"{op} {name}".encode(errors="replace"))


_key, _free = attrgetter("key"), attrgetter("free")


@cache
def _order(monomial: Monomial) -> tuple[int, ...]:
    return (not monomial, *[atom.key for atom in monomial])


@cache
def lift(value: IntLike) -> Term:
    return value if isinstance(value, Term) else _make("const", Sort.INT, (), int(value))


TRUE = _make("const", Sort.BOOL, (), True)
FALSE = _make("const", Sort.BOOL, (), False)
ZERO = lift(0)
ONE = lift(1)


def truth(value: bool) -> Term:
    return TRUE if value else FALSE


def var(name: str, sort: Sort = Sort.INT) -> Term:
    return _make("var", sort, (), name)


def app(name: str, sort: Sort, *args: IntLike) -> Term:
    """A function of which nothing is known but that equal arguments give equal results."""
    return _make("app", sort, tuple(map(lift, args)), name)


def constant(term: Term) -> int | None:
    """The term's value, if it is a literal."""
    return term.data if term.op == "const" else None


def product(atoms: Iterable[Term]) -> Monomial:
    return tuple(sorted(atoms, key=_key))


def without(monomial: Monomial, factor: Monomial) -> Monomial | None:
    """monomial / factor, if that is a monomial."""
    rest = list(monomial)
    for atom in factor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def cofactor(monomial: Monomial, factor: Monomial) -> Term | None:
    """monomial / factor as a term, if that is a monomial."""
    rest = without(monomial, factor)
    return None if rest is None else polynomial({rest: 1})


def polynomial(poly: Polynomial) -> Term:
    items = [item for item in poly.items() if item[1]]
    if not items:
        return ZERO
    if len(items) == 1:
        monomial, coefficient = items[0]
        if not monomial:
            return lift(coefficient)
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    items.sort(key=lambda item: _order(item[0]))
    atoms = tuple({atom: None for monomial, _ in items for atom in monomial})
    return _make("poly", Sort.INT, atoms, tuple(items))


@cache
def _combine(a: Term, b: Term, sign: int) -> Term:
    total = dict(a.poly)
    for monomial, coefficient in b.poly.items():
        total[monomial] = total.get(monomial, 0) + sign * coefficient
    return polynomial(total)


def _is_switch(term: Term) -> bool:
    return term.op == "ite" and term.args[1].op == term.args[2].op == "const"


@cache
def _multiply(a: Term, b: Term) -> Term:
    for switch, other in ((a, b), (b, a)):
        if _is_switch(switch):  # a product with a 0-or-1 flag is a choice, which solvers find far easier
            condition, yes, no = switch.args
            return ite(condition, other * yes, other * no)
    total: Polynomial = {}
    for left, c in a.poly.items():
        for right, d in b.poly.items():
            monomial = product(left + right) if left and right else left or right
            total[monomial] = total.get(monomial, 0) + c * d
    return polynomial(total)


@cache
def _divide(a: Term, b: Term) -> tuple[Term, Term]:
    divisor = constant(b)
    if divisor == 0 or a is ZERO:
        return ZERO, a
    whole = ZERO
    if divisor is not None:  # (d*x + y) // d = x + y // d
        whole = polynomial({m: c // divisor for m, c in a.poly.items() if not m or c % divisor == 0})
        a -= whole * divisor
        if a.op == "const":
            return whole, a
        if a.op == "ite":
            condition, yes, no = a.args
            (q, r), (s, t) = _divide(yes, b), _divide(no, b)
            return whole + ite(condition, q, s), ite(condition, r, t)
    return whole + _make("div", Sort.INT, (a, b)), _make("mod", Sort.INT, (a, b))


@cache
def _compare(op: str, term: Term) -> Term:
    if term.op == "const":
        return truth(term.data >= 0 if op == "nonneg" else term.data == 0)
    offset = term.poly.get((), 0)
    varying = [(monomial, c) for monomial, c in term.poly.items() if monomial]
    monomial, leading = varying[0]
    if len(varying) == len(monomial) == 1 and _is_switch(monomial[0]):
        condition, yes, no = monomial[0].args
        return ite(condition, _compare(op, yes * leading + offset), _compare(op, no * leading + offset))
    common = gcd(*[c for _, c in varying])
    if op == "zero":
        if offset % common:
            return FALSE
        common = common if leading > 0 else -common
    if common != 1:
        term = polynomial({m: c // common for m, c in term.poly.items()})
    return _make(op, Sort.BOOL, (term,))


def nonneg(term: Term) -> Term:
    return _compare("nonneg", term)


def eq(a: IntLike, b: IntLike) -> Term:
    left, right = lift(a), lift(b)
    if left is right:
        return TRUE
    if left.sort is not right.sort:
        raise TypeError(f"cannot compare {left.sort} with {right.sort}")
    if left.sort is Sort.INT:
        return _compare("zero", left - right)
    if left.sort is Sort.BOOL:
        return ite(left, right, ~right)
    return _make("same", Sort.BOOL, product((left, right)))


def _junction(op: str, terms: Iterable[Term], unit: Term, absorbing: Term) -> Term:
    parts: dict[Term, None] = {}
    for term in terms:
        if term.op == op:
            parts.update(dict.fromkeys(term.args))
        elif term is absorbing:
            return absorbing
        elif term is not unit:
            parts[term] = None
    if len(parts) < 2:
        return next(iter(parts), unit)
    args = tuple(parts)
    if (known := _interned.get((op, Sort.BOOL, args, None))) is not None:
        return known
    if any(part.op == "not" and part.args[0] in parts for part in args):
        return absorbing
    return _make(op, Sort.BOOL, args)


def all_of(terms: Iterable[Term]) -> Term:
    return _junction("and", terms, TRUE, FALSE)


def any_of(terms: Iterable[Term]) -> Term:
    return _junction("or", terms, FALSE, TRUE)


def implies(premise: Term, conclusion: Term) -> Term:
    return ~premise | conclusion


def ite(condition: Term, then: IntLike, otherwise: IntLike) -> Term:
    yes, no = lift(then), lift(otherwise)
    if condition is TRUE or yes is no:
        return yes
    if condition is FALSE:
        return no
    if condition.op == "not":
        return ite(condition.args[0], no, yes)
    if yes.sort is Sort.BOOL:
        if yes.op == "const":
            return condition | no if yes.data else ~condition & no
        if no.op == "const":
            return ~condition | yes if no.data else condition & yes
    if yes.op == "ite" and yes.args[2] is no:
        return ite(condition & yes.args[0], yes.args[1], no)
    return _make("ite", yes.sort, (condition, yes, no))


def minimum(a: IntLike, b: IntLike) -> Term:
    return ite(lift(a) <= b, a, b)


def maximum(a: IntLike, b: IntLike) -> Term:
    return ite(lift(a) >= b, a, b)


@cache
def below(index: IntLike, count: IntLike) -> Term:
    """0 <= index < count"""
    if lift(count) is ZERO:
        return FALSE
    return (lift(index) >= 0) & (lift(index) < count)


def within(term: Term, sizes: Range) -> Term:
    return any_of((term >= low) & (TRUE if high is None else term <= high) for low, high in sizes.spans)
