"""Sums of monomials over atoms, with rational coefficients.

A monomial is distributed over a sum. A product of two sums stays factored, each sum becoming a `group` atom, because
expanding an optimizer's step explodes. A ring that `expands` multiplies everything out.

Every identity that is applied holds for all real values of the atoms that agree with their signs. So only an atom that
is known not to be 0 ever has a negative power.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

from dpverify.ir.terms import Term
from dpverify.parallel.algebra.expressions import Rational, Sort

Monomial: TypeAlias = "tuple[tuple[int, Rational], ...]"  # (an atom's number, its power), by number
Terms: TypeAlias = "dict[Monomial, Rational]"

# A sign is the set of these that a value may have.
NEGATIVE, NIL, POSITIVE = 1, 2, 4
NONNEGATIVE, NONZERO, ANY = NIL | POSITIVE, NEGATIVE | POSITIVE, NEGATIVE | NIL | POSITIVE

_MOST_PRODUCTS = 2_000_000  # of two terms, in one ring


class TooLarge(Exception):
    """The normal form would take too long to build."""


class Poly:
    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._hash: int | None = None

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Poly) and self.terms == other.terms)

    @property
    def constant(self) -> Rational | None:
        """Its value, if it has no atoms."""
        return self.terms.get(()) if len(self.terms) == 1 else None if self.terms else 0

    def scaled(self, factor: Rational) -> Poly:
        if factor == 1:
            return self
        return Poly({m: _plain(c * factor) for m, c in self.terms.items()} if factor else {})

    def __neg__(self) -> Poly:
        return Poly({m: -c for m, c in self.terms.items()})

    def __add__(self, other: Poly) -> Poly:
        return add((self, other))

    def __sub__(self, other: Poly) -> Poly:
        return add((self, -other))


def number(value: Rational) -> Poly:
    return Poly({(): value} if value else {})


ZERO, ONE = number(0), number(1)


def _plain(value: Rational) -> Rational:
    return value.numerator if value.denominator == 1 else value


def add(parts: Iterable[Poly]) -> Poly:
    total: Terms = {}
    for part in parts:
        if not total:
            total = dict(part.terms)
            continue
        for monomial, coefficient in part.terms.items():
            if monomial not in total:
                total[monomial] = coefficient
            elif merged := total[monomial] + coefficient:
                total[monomial] = _plain(merged)
            else:
                del total[monomial]
    return Poly(total)


def flipped(sign: int) -> int:
    return sign & NIL | (sign & NEGATIVE) << 2 | (sign & POSITIVE) >> 2


class Atom:
    """A value that is not taken apart: an unknown, or a function of some polynomials."""

    __slots__ = ("args", "data", "free", "height", "number", "op", "poly", "sign", "sort", "square")
    op: str
    args: tuple[Poly, ...]
    data: Any
    number: int
    sort: Sort
    sign: int
    square: Poly | None  # what its square is replaced by
    free: frozenset[Term]  # the variables of its indices
    height: int  # how deeply sums are nested in it
    poly: Poly  # itself, or the value that it is known to have


class Ring:
    def __init__(self, expands: bool = False) -> None:
        self.expands = expands
        self.atoms: list[Atom] = []
        self._interned: dict[Hashable, Atom] = {}
        self._signs: dict[Poly, int] = {}  # of sums whose leading coefficient is 1
        self._factors: dict[Poly, tuple[Rational, Monomial, Poly]] = {}
        self._products = 0

    def atom(
        self,
        op: str,
        args: tuple[Poly, ...] = (),
        data: Hashable = None,
        *,
        sort: Sort = Sort.REAL,
        sign: int = ANY,
        free: frozenset[Term] = frozenset(),
    ) -> Atom:
        found = self._interned.get((op, args, data))
        if found is None:
            found = self._interned[op, args, data] = Atom()
            inner = self.atoms_of(args)
            found.op, found.args, found.data, found.sort, found.square = op, args, data, sort, None
            found.number, found.sign = len(self.atoms), NONNEGATIVE if sort is Sort.BOOL else ANY
            found.free = free.union(*[atom.free for atom in inner])
            found.height = max([atom.height for atom in inner], default=0)
            found.poly = Poly({((found.number, 1),): 1})
            self.atoms.append(found)
        found.sign &= sign
        return found

    def atoms_of(self, polys: Iterable[Poly]) -> list[Atom]:
        numbers = {at for poly in polys for monomial in poly.terms for at, _ in monomial}
        return [self.atoms[at] for at in sorted(numbers)]

    def reachable(self, polys: Iterable[Poly]) -> list[Atom]:
        """Their atoms, and those atoms' own, each after all that it is made of."""
        found: dict[int, Atom] = {}
        waiting = self.atoms_of(polys)
        while waiting:
            if (atom := waiting.pop()).number not in found:
                found[atom.number] = atom
                waiting += self.atoms_of(atom.args)
        return [found[at] for at in sorted(found)]

    def lone(self, poly: Poly) -> Atom | None:
        """The atom that the polynomial is, if it is one."""
        if len(poly.terms) == 1:
            ((monomial, coefficient),) = poly.terms.items()
            if coefficient == 1 and len(monomial) == 1 and monomial[0][1] == 1:
                return self.atoms[monomial[0][0]]
        return None

    def is_integer(self, poly: Poly) -> bool:
        return all(
            coefficient.denominator == 1 and all(p > 0 and self.atoms[at].sort < Sort.REAL for at, p in monomial)
            for monomial, coefficient in poly.terms.items()
        )

    def times(self, a: Poly, b: Poly, distribute: bool = False) -> Poly:
        if len(a.terms) > len(b.terms):
            a, b = b, a
        if (factor := a.constant) is not None:
            return b.scaled(factor)
        if len(b.terms) > 1 and not distribute:
            factored = len(a.terms) > 1 and not self.expands
            if factored or self._divides(a, b) or (len(a.terms) > 1 and self._divides(b, a)):
                a, b = self.grouped(a), self.grouped(b)
        return self._distribute(a, b)

    def _divides(self, a: Poly, b: Poly) -> bool:
        """Whether all of `a` has the sum `b` as a denominator."""
        below = [self.atoms[at] for at, p in next(iter(a.terms)) if p < 0 and self.atoms[at].op == "group"]
        below = [atom for atom in below if len(atom.args[0].terms) == len(b.terms)]
        return any(atom.args[0] == self.factors(b)[2] for atom in below)

    def _distribute(self, a: Poly, b: Poly) -> Poly:
        self._products += len(a.terms) * len(b.terms)
        if self._products > _MOST_PRODUCTS:
            raise TooLarge
        total: Terms = {}
        rest: list[Poly] = []
        for left, c in a.terms.items():
            for right, d in b.terms.items():
                powers, shared = dict(left), False
                for at, p in right:
                    if at in powers:
                        powers[at] += p
                        shared = True
                    else:
                        powers[at] = p
                coefficient = d if c == 1 else c if d == 1 else _plain(c * d)
                if shared:
                    rest.append(self._reduced(powers).scaled(coefficient))
                elif (monomial := tuple(sorted(powers.items()))) in total:
                    rest.append(Poly({monomial: coefficient}))
                else:
                    total[monomial] = coefficient
        return add((Poly(total), *rest)) if rest else Poly(total)

    def _reduced(self, powers: Mapping[int, Rational]) -> Poly:
        """The product of these powers, in normal form."""
        kept: list[tuple[int, Rational]] = []
        factors: list[Poly] = []
        for at, p in sorted(powers.items()):
            atom = self.atoms[at]
            if atom.sort is Sort.BOOL:
                p = int(p > 0)
            elif atom.square is not None and not -2 < p < 2:
                halves = int(p / 2)
                factors.append(self.power(atom.square, halves))
                p -= 2 * halves
            if p:
                kept.append((at, _plain(p)))
        sums = [(at, p) for at, p in kept if p > 0 and self.atoms[at].op == "group"]
        if sums and (self.expands or (len(sums) == 1 and sums[0][1] == 1 and not factors)):
            kept = [item for item in kept if item not in sums]
            result = Poly({tuple(kept): 1})
            for at, p in sums:
                for _ in range(int(p)):
                    result = self._distribute(result, self.atoms[at].args[0])
        else:
            result = Poly({tuple(kept): 1})
        for factor in factors:
            result = self.times(result, factor)
        return result

    def factors(self, poly: Poly) -> tuple[Rational, Monomial, Poly]:
        """A coefficient, the monomial that all its terms share, and the rest, whose leading coefficient is 1."""
        if poly not in self._factors:
            monomials = iter(poly.terms)
            shared = dict(next(monomials))
            for monomial in monomials:
                if not shared:
                    break
                shared = {at: (min if p > 0 else max)(p, shared[at]) for at, p in monomial if shared.get(at, 0) * p > 0}
            terms = poly.terms
            if shared:
                terms = {
                    tuple([(at, _plain(p - shared.get(at, 0))) for at, p in m if p != shared.get(at)]): c
                    for m, c in terms.items()
                }
            leading = terms[max(terms)]
            self._factors[poly] = leading, tuple(sorted(shared.items())), Poly(terms).scaled(1 / Fraction(leading))
        return self._factors[poly]

    def grouped(self, poly: Poly) -> Poly:
        """The same value as one term."""
        if len(poly.terms) < 2:
            return poly
        coefficient, shared, rest = self.factors(poly)
        sort = Sort.INT if self.is_integer(rest) else Sort.REAL
        powers = dict(shared)
        at = self.atom("group", (rest,), sort=sort, sign=self._sign_of_sum(rest)).number
        powers[at] = powers.get(at, 0) + 1
        return Poly({tuple(sorted(item for item in powers.items() if item[1])): coefficient})

    def power(self, base: Poly, exponent: int) -> Poly:
        """For a negative exponent the base must not be 0."""
        if exponent == 1 or not base.terms:
            return base
        ((monomial, coefficient),) = self.grouped(base).terms.items()
        if exponent < 0:
            for at, _ in monomial:
                self.atoms[at].sign &= NONZERO
        return self._reduced({at: p * exponent for at, p in monomial}).scaled(Fraction(coefficient) ** exponent)

    def product(self, coefficient: Rational, factors: Iterable[tuple[Poly, Rational]]) -> Poly:
        """A fractional power must be of a product of exponentials."""
        result = number(coefficient)
        for base, p in factors:
            if p.denominator == 1:
                result = self.times(result, self.power(base, int(p)))
            else:
                (monomial,) = base.terms
                result = self.times(result, self._reduced({at: q * p for at, q in monomial}))
        return result

    def sign(self, poly: Poly) -> int:
        if len(poly.terms) < 2:
            return next((self._sign_of_term(m, c) for m, c in poly.terms.items()), NIL)
        coefficient, shared, rest = self.factors(poly)
        return _product_sign(self._sign_of_term(shared, coefficient), self._sign_of_sum(rest))

    def _sign_of_term(self, monomial: Monomial, coefficient: Rational) -> int:
        sign = POSITIVE if coefficient > 0 else NEGATIVE
        for at, p in monomial:
            own = self.atoms[at].sign
            sign = _product_sign(sign, own if p % 2 else own & NIL | (POSITIVE if own & NONZERO else 0))
        return sign

    def _sign_of_sum(self, poly: Poly) -> int:
        seen, all_nil = 0, NIL
        for monomial, coefficient in poly.terms.items():
            sign = self._sign_of_term(monomial, coefficient)
            seen, all_nil = seen | sign, all_nil & sign
            if seen & NONZERO == NONZERO:
                return self._signs.get(poly, ANY)
        return self._signs.get(poly, ANY) & (seen & NONZERO | all_nil)

    def restrict(self, poly: Poly, sign: int) -> None:
        """Takes note that the polynomial has this sign."""
        if poly.constant is not None:
            return
        ((monomial, coefficient),) = self.grouped(poly).terms.items()
        for at, _ in monomial if not sign & NIL else ():
            self._restrict_atom(self.atoms[at], NONZERO)
        for at, p in monomial:
            others = self._sign_of_term(tuple(item for item in monomial if item[0] != at), coefficient)
            if p % 2 and others in (POSITIVE, NEGATIVE):
                self._restrict_atom(self.atoms[at], sign if others == POSITIVE else flipped(sign))

    def _restrict_atom(self, atom: Atom, sign: int) -> None:
        atom.sign &= sign
        if atom.op == "group":
            self._signs[atom.args[0]] = atom.sign

    def vanishes(self, poly: Poly) -> bool:
        """Whether it is 0 once denominators are cleared and groups multiplied out, the outermost first."""
        while poly.terms:
            hidden = [
                self.atoms[at]
                for monomial in poly.terms
                for at, p in monomial
                if self.atoms[at].op == "group" or (p < 0 and self.atoms[at].square is not None)
            ]
            if not hidden:
                return False
            poly = self._opened(poly, max(hidden, key=lambda atom: atom.number))
        return True

    def _opened(self, poly: Poly, atom: Atom) -> Poly:
        by_power: dict[int, Terms] = {}
        for monomial, coefficient in poly.terms.items():
            others = tuple(item for item in monomial if item[0] != atom.number)
            by_power.setdefault(int(dict(monomial).get(atom.number, 0)), {})[others] = coefficient
        result, value = ZERO, atom.args[0] if atom.op == "group" else atom.poly
        for p in range(max(by_power), min(0, *by_power) - 1, -1):
            result = self._distribute(result, value) + Poly(by_power.get(p, {}))
        return result


def _product_sign(a: int, b: int) -> int:
    sign = (a | b) & NIL
    return sign | (b & NONZERO if a & POSITIVE else 0) | (flipped(b) & NONZERO if a & NEGATIVE else 0)
