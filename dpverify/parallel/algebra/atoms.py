"""Functions and conditions of finite numbers, in normal form. A condition is a polynomial whose value is 0 or 1.

Each function is total here: 1/0, and the root or logarithm of a negative number, are some real number. Whether the
true result is finite is the business of `extended`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from dpverify.parallel.algebra.expressions import Rational, Sort, Source
from dpverify.parallel.algebra.polynomials import (
    ANY,
    NEGATIVE,
    NIL,
    NONNEGATIVE,
    NONZERO,
    ONE,
    POSITIVE,
    ZERO,
    Atom,
    Poly,
    Ring,
    add,
    number,
)

_SMALL_PRODUCT = 4  # a conjunction is multiplied out if that has at most so many terms
_FEW_VALUES = 64


class Algebra(Ring):
    def positive(self, value: Poly) -> Poly:
        """value > 0"""
        below = [at for monomial in value.terms for at, p in monomial if p == -1 and self.atoms[at].sign == POSITIVE]
        if below and len(value.terms) == 2:  # so that 1/n < 1 is the same condition as 1 < n
            divisor = self.value_of(self.atoms[below[0]])
            value = add(self.times(Poly({m: c}), divisor) for m, c in value.terms.items())
        sign = self.sign(value)
        if sign == POSITIVE or not sign & POSITIVE:
            return number(int(sign == POSITIVE))
        coefficient, shared, rest = self.factors(value)
        unsure = tuple((at, p) for at, p in shared if self.atoms[at].sign != POSITIVE)
        value = self._distribute(Poly({unsure: 1 if coefficient > 0 else -1}), rest)
        if (known := value.constant) is not None:
            return number(int(known > 0))
        if (whole := self._whole(value)) is not None:  # n > c, with the least coefficients and the leading one positive
            varying, offset = whole
            if varying.terms[max(varying.terms)] < 0:
                return ONE - self.positive(-varying - number(math.ceil(offset) - 1))
            value = varying + number(math.ceil(offset))
            low, high = self.bounds(value)
            if low > 0 or high <= 0:
                return number(int(low > 0))
            if (low, high) == (0, 1):
                return value
        return self.atom("positive", (value,), sort=Sort.BOOL).poly

    def zero(self, value: Poly) -> Poly:
        """value = 0"""
        sign = self.sign(value)
        if sign == NIL or not sign & NIL:
            return number(int(sign == NIL))
        _, shared, rest = self.factors(value)
        factors = [self.atoms[at] for at, _ in shared if self.atoms[at].sign & NIL]
        parts = [self.zero(a.args[0]) if a.op == "group" or a.square else self._zero(a.poly) for a in factors]
        return self.any_of([*parts, self._zero(rest)])

    def _zero(self, value: Poly) -> Poly:
        if not value.terms or not self.sign(value) & NIL:  # an assumption may have made an atom a constant
            return ZERO if value.terms else ONE
        if (whole := self._whole(value)) is None:
            return self.atom("zero", (value,), sort=Sort.BOOL).poly
        varying, offset = whole
        low, high = self.bounds(varying)
        if offset.denominator != 1 or not low <= -offset <= high:
            return ZERO
        value = varying + number(int(offset))
        if self.lone(varying) and 2 <= high - low < _FEW_VALUES:  # the conditions n = c add up to 1
            if -offset == high:
                return ONE - add(self._zero(varying - number(c)) for c in range(int(low), int(high)))
        elif -offset in (low, high):
            return ONE - self.positive(value if -offset == low else -value)
        return self.atom("zero", (value,), sort=Sort.BOOL).poly

    def _whole(self, value: Poly) -> tuple[Poly, Fraction] | None:
        """A positive multiple of the value as n + c, where n is an integer with coprime coefficients."""
        varying = Poly({m: c for m, c in value.terms.items() if m})
        coefficients = varying.terms.values()
        scale = Fraction(
            math.lcm(*[c.denominator for c in coefficients]), math.gcd(*[c.numerator for c in coefficients])
        )
        varying = varying.scaled(scale)
        return (varying, value.terms.get((), 0) * scale) if self.is_integer(varying) else None

    def bounds(self, value: Poly) -> tuple[Rational | float, Rational | float]:
        """Of an integer."""
        low: Rational | float = 0
        high: Rational | float = 0
        for monomial, coefficient in value.terms.items():
            ends = [coefficient, coefficient]
            for at, p in monomial:
                for _ in range(int(p)):
                    corners = [a * b if a and b else 0 for a in ends for b in self._bounds(self.atoms[at])]
                    ends = [min(corners), max(corners)]  # type: ignore[list-item]
            low, high = low + ends[0], high + ends[1]
        return low, high

    def _bounds(self, atom: Atom) -> tuple[Rational | float, Rational | float]:
        low: Rational | float = -math.inf if atom.sign & NEGATIVE else 0 if atom.sign & NIL else 1
        high: Rational | float = 1 if atom.sort is Sort.BOOL else math.inf
        if atom.op == "cell":
            source: Source = atom.data[0]
            low = max(low, source.low) if isinstance(source.low, int) else low
            high = source.high - 1 if isinstance(source.high, int) else high
        elif atom.op == "max":
            lows, highs = zip(*map(self.bounds, atom.args), strict=True)
            low, high = max(low, *lows), max(highs)
        return low, high

    def all_of(self, conditions: Iterable[Poly]) -> Poly:
        parts: dict[Poly, None] = {}
        for condition in conditions:
            if not condition.terms:
                return ZERO
            atom = self.lone(condition)
            parts.update(dict.fromkeys(atom.args if atom and atom.op == "all" else (condition,)))
        parts.pop(ONE, None)
        if len(parts) > 1 and math.prod(len(part.terms) for part in parts) > _SMALL_PRODUCT:
            return self.atom("all", _ordered(parts), sort=Sort.BOOL).poly
        result = ONE
        for part in parts:
            result = self.times(result, part, distribute=True)
        return result

    def any_of(self, conditions: Iterable[Poly]) -> Poly:
        possible = [condition for condition in conditions if condition.terms]
        if len(possible) < 2:
            return possible[0] if possible else ZERO
        return ONE - self.all_of(ONE - condition for condition in possible)

    def choose(self, condition: Poly, then: Poly, otherwise: Poly) -> Poly:
        return self.times(condition, then - otherwise, distribute=True) + otherwise

    def inverse(self, value: Poly) -> Poly:
        if not self.sign(value) & NIL:
            return self.power(value, -1)
        if not value.terms:
            return ZERO
        leading = value.terms[max(value.terms)]
        unit = value.scaled(1 / Fraction(leading))
        return self.atom("inverse", (unit,), sign=self.sign(unit)).poly.scaled(1 / Fraction(leading))

    def absolute(self, value: Poly) -> Poly:
        sign = self.sign(value)
        if sign & NONZERO != NONZERO:
            return -value if sign & NEGATIVE else value
        ((monomial, coefficient),) = self.grouped(value).terms.items()
        return self.product(max(coefficient, -coefficient), [self._absolute(self.atoms[at], p) for at, p in monomial])

    def _absolute(self, atom: Atom, p: Rational) -> tuple[Poly, Rational]:
        value = self.value_of(atom)
        if not p % 2 or atom.sign & NONZERO != NONZERO:
            return -value if atom.sign & NEGATIVE else value, p
        made = self.atom("abs", (value,), sort=atom.sort, sign=atom.sign & NIL | POSITIVE)
        made.square = self.power(value, 2)
        return made.poly, p

    def value_of(self, atom: Atom) -> Poly:
        return atom.args[0] if atom.op == "group" else atom.poly

    def sqrt(self, value: Poly) -> Poly:
        if self.sign(value) & NEGATIVE:
            return self.atom("root", (value,), sign=NONNEGATIVE).poly
        if not value.terms:
            return ZERO
        ((monomial, coefficient),) = self.grouped(value).terms.items()
        outside, inside = _square_part(abs(coefficient.numerator) * coefficient.denominator)
        squares = [self._absolute(self.atoms[at], 1)[0] for at, p in monomial if not p % 2]
        halves = [p // 2 for _, p in monomial if not p % 2]
        odd = self.product(
            1 if coefficient > 0 else -1, [(self.value_of(self.atoms[a]), p) for a, p in monomial if p % 2]
        )
        roots = [(self._root(part), 1) for part in (number(inside), odd) if part != ONE]
        return self.product(Fraction(outside, coefficient.denominator), [*zip(squares, halves, strict=True), *roots])

    def _root(self, value: Poly) -> Poly:
        if self.sign(value) & NEGATIVE:  # it was beside a square, which may be 0
            return self.atom("root", (value,), sign=NONNEGATIVE).poly
        made = self.atom("sqrt", (value,), sign=self.sign(value))
        made.square = value
        return made.poly

    def exp(self, value: Poly) -> Poly:
        """exp(a + c*b) = exp(a) * exp(b)^c, and exp(log(a)) = a."""
        factors = []
        for monomial, coefficient in value.terms.items():
            atom = self.lone(Poly({monomial: 1}))
            if atom and atom.op == "log" and coefficient.denominator == 1 and self.sign(atom.args[0]) == POSITIVE:
                factors.append((atom.args[0], coefficient))
            else:
                factors.append((self.atom("exp", (Poly({monomial: 1}),), sign=POSITIVE).poly, coefficient))
        return self.product(1, factors)

    def log(self, value: Poly) -> Poly:
        """The logarithm of a product of positive numbers is a sum."""
        if self.sign(value) == POSITIVE:
            ((monomial, coefficient),) = self.grouped(value).terms.items()
            if coefficient > 0 and all(self.atoms[at].sign == POSITIVE for at, _ in monomial):
                parts = [self._log(self.atoms[at]).scaled(p) for at, p in monomial]
                return add([*parts, ZERO if coefficient == 1 else self.atom("log", (number(coefficient),)).poly])
        return self.atom("log", (value,)).poly

    def _log(self, atom: Atom) -> Poly:
        return atom.args[0] if atom.op == "exp" else self.atom("log", (self.value_of(atom),)).poly

    def floor(self, value: Poly) -> Poly:
        if (known := value.constant) is not None:
            return number(math.floor(known))
        if self.is_integer(value):
            return value
        return self.atom(
            "floor", (value,), sort=Sort.INT, sign=ANY if self.sign(value) & NEGATIVE else NONNEGATIVE
        ).poly

    def apply(self, name: str, value: Poly) -> Poly:
        special = {"abs": self.absolute, "floor": self.floor, "sqrt": self.sqrt, "exp": self.exp, "log": self.log}
        return special[name](value) if name in special else self.atom(name, (value,)).poly

    def wrap(self, value: Poly, bits: int, signed: bool) -> Poly:
        start = -(2 ** (bits - 1)) if signed else 0
        low, high = self.bounds(value) if self.is_integer(value) else (-math.inf, math.inf)
        if start <= low and high < start + 2**bits:
            return value
        return value - self.floor((value - number(start)).scaled(Fraction(1, 2**bits))).scaled(2**bits)

    def maximum(self, values: Iterable[Poly]) -> Poly:
        """Flat and unordered, and without the values that are known to be no greater than another."""
        parts = list(dict.fromkeys(part for value in values for part in self.parts_of_maximum(value)))
        for part in list(parts) if len(parts) == 2 else [part for part in parts if part.constant is not None]:
            if any(other is not part and not self.positive(part - other).terms for other in parts):
                parts.remove(part)
        if len(parts) == 1:
            return parts[0]
        signs = [self.sign(part) for part in parts]
        sign = POSITIVE if POSITIVE in signs else ANY if all(sign & NEGATIVE for sign in signs) else NONNEGATIVE
        sort = Sort.INT if all(map(self.is_integer, parts)) else Sort.REAL
        return self.atom("max", _ordered(parts), sort=sort, sign=sign).poly

    def parts_of_maximum(self, value: Poly) -> Sequence[Poly]:
        atom = self.lone(value)
        return atom.args if atom and atom.op == "max" else (value,)

    def rebuilt(self, atom: Atom, args: Sequence[Poly]) -> Poly:
        """The same function of other arguments, whose signs are those of its own."""
        for old, new in zip(atom.args, args, strict=True):
            self.restrict(new, self.sign(old))
        if atom.op in ("all", "max"):
            return self.all_of(args) if atom.op == "all" else self.maximum(args)
        special = {"positive": self.positive, "zero": self.zero, "inverse": self.inverse, "root": self.sqrt}
        if atom.op in special:
            return special[atom.op](args[0])
        return args[0] if atom.op == "group" else self.apply(atom.op, args[0])


def _ordered(parts: Iterable[Poly]) -> tuple[Poly, ...]:
    return tuple(sorted(parts, key=lambda part: sorted(part.terms.items())))


def _square_part(value: int) -> tuple[int, int]:
    """(a, b) with value = a*a*b, where b is 1 or has no small square as a factor."""
    outside = 1
    for factor in range(2, min(math.isqrt(value), 100) + 1):
        while value % (factor * factor) == 0:
            outside, value = outside * factor, value // (factor * factor)
    root = math.isqrt(value)
    return (outside * root, 1) if root * root == value else (outside, value)
