"""Arithmetic with NaN and the infinities, as IEEE 754 has it, but without rounding or overflow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dpverify.parallel.algebra import polynomials
from dpverify.parallel.algebra.atoms import Algebra
from dpverify.parallel.algebra.expressions import Rational
from dpverify.parallel.algebra.functions import FUNCTIONS
from dpverify.parallel.algebra.polynomials import NONNEGATIVE, ONE, ZERO, Poly, number


class Value(NamedTuple):
    """At most one of the three conditions holds. Where none does, the value is `poly`."""

    poly: Poly
    nan: Poly = ZERO
    up: Poly = ZERO  # it is +inf
    down: Poly = ZERO
    unsigned: bool = False  # by the way it was made, it is neither negative nor -0

    @property
    def finite(self) -> bool:
        """Whether it is known to be."""
        return not (self.nan.terms or self.up.terms or self.down.terms)


def constant(value: Rational | float) -> Value:
    if isinstance(value, float) and not math.isfinite(value):
        nan, up, down = (number(int(flag)) for flag in (value != value, value > 0, value < 0))
        return Value(ZERO, nan, up, down, value > 0)
    assert not isinstance(value, float)
    return Value(number(value), unsigned=value > 0)


class Arithmetic:
    def __init__(self, ring: Algebra) -> None:
        self.ring = ring

    def infinite(self, value: Value) -> Poly:
        return self.ring.any_of((value.up, value.down))

    def not_finite(self, value: Value) -> Poly:
        return self.ring.any_of((value.nan, value.up, value.down))

    def _where_finite(self, value: Value, condition: Poly) -> Poly:
        return condition if value.finite else self.ring.all_of((ONE - self.not_finite(value), condition))

    def _above(self, value: Value) -> Poly:
        return self.ring.any_of((value.up, self._where_finite(value, self.ring.positive(value.poly))))

    def _below(self, value: Value) -> Poly:
        if value.unsigned:
            return ZERO
        return self.ring.any_of((value.down, self._where_finite(value, self.ring.positive(-value.poly))))

    def _nil(self, value: Value) -> Poly:
        return self._where_finite(value, self.ring.zero(value.poly))

    def _both(self, first: Poly, second: Callable[[], Poly]) -> Poly:
        return self.ring.all_of((first, second())) if first.terms else ZERO

    def combined(self, poly: Poly, nan: Poly, up: Poly, down: Poly, unsigned: bool) -> Value:
        """A sum, given whether any of its parts is NaN, +inf and -inf."""
        nan = self.ring.any_of((nan, self.ring.all_of((up, down))))
        return Value(poly, nan, self.ring.all_of((up, ONE - nan)), self.ring.all_of((down, ONE - nan)), unsigned)

    def add(self, parts: Sequence[Value]) -> Value:
        poly, unsigned = polynomials.add([part.poly for part in parts]), all(part.unsigned for part in parts)
        if all(part.finite for part in parts):
            return Value(poly, unsigned=unsigned)
        nan, up, down = (self.ring.any_of(flags) for flags in list(zip(*parts, strict=True))[1:4])
        return self.combined(poly, nan, up, down, unsigned)

    def times(self, a: Value, b: Value, distribute: bool = False) -> Value:
        ring = self.ring
        poly, unsigned = ring.times(a.poly, b.poly, distribute), a is b or (a.unsigned and b.unsigned)
        if a.finite and b.finite:
            return Value(poly, unsigned=unsigned)
        nan, up, down = [a.nan, b.nan], [], []
        for one, other in ((a, b), (b, a)):
            if one.up.terms or one.down.terms:
                above, below = self._above(other), self._below(other)
                nan.append(ring.all_of((self.infinite(one), self._nil(other))))
                up += [ring.all_of((one.up, above)), ring.all_of((one.down, below))]
                down += [ring.all_of((one.up, below)), ring.all_of((one.down, above))]
        return Value(poly, ring.any_of(nan), ring.any_of(up), ZERO if unsigned else ring.any_of(down), unsigned)

    def power(self, base: Value, exponent: int) -> Value:
        poly = self.ring.power(base.poly, exponent)
        if exponent % 2:
            return base._replace(poly=poly)
        return Value(poly, base.nan, self.infinite(base), ZERO, True)

    def inverse(self, value: Value, minus_zero: Callable[[], Poly]) -> Value:
        """The reals have one 0, so whether it is -0 is a new unknown."""
        ring = self.ring
        self.note_sign(value)
        nil = self._nil(value)
        down = ZERO if value.unsigned else self._both(nil, minus_zero)
        poly = ring.choose(self.infinite(value), ZERO, ring.inverse(value.poly))
        return Value(poly, value.nan, ring.all_of((nil, ONE - down)), down, value.unsigned)

    def note_sign(self, value: Value) -> None:
        if value.unsigned and value.finite:
            self.ring.restrict(value.poly, NONNEGATIVE)

    def apply(self, name: str, value: Value) -> Value:
        ring = self.ring
        self.note_sign(value)
        poly, nan, up, down = ring.apply(name, value.poly), [value.nan], list[Poly](), list[Poly]()
        if name in ("sqrt", "log"):
            nan.append(self._below(value))
        if name == "log":
            down.append(self._nil(value))
        for flag, limit in zip((value.down, value.up), FUNCTIONS[name], strict=True):
            if not flag.terms:
                continue
            if math.isfinite(limit):
                poly = ring.choose(flag, number(int(limit)), poly)
            else:
                (nan if limit != limit else up if limit > 0 else down).append(flag)
        unsigned = name in ("abs", "exp") or (name in ("sqrt", "floor") and value.unsigned)
        return Value(poly, ring.any_of(nan), ring.any_of(up), ring.any_of(down), unsigned)

    def maximum(self, parts: Sequence[Value]) -> Value:
        if not parts:  # a long maximum leaves out its terms that are -inf
            return constant(-math.inf)
        ring = self.ring
        unsigned = all(part.unsigned for part in parts)
        if all(part.finite for part in parts):
            return Value(ring.maximum([part.poly for part in parts]), unsigned=unsigned)
        sure = [part.poly for part in parts if not part.down.terms]
        poly, down = (ring.maximum(sure), ZERO) if sure else (ZERO, ONE)
        for part in parts:
            if part.down.terms and part.down != ONE:
                joined = part.poly if down == ONE else ring.choose(down, part.poly, ring.maximum((poly, part.poly)))
                poly, down = ring.choose(part.down, poly, joined), ring.all_of((down, part.down))
        nan = ring.any_of(part.nan for part in parts)
        return Value(poly, nan, ring.all_of((ring.any_of(part.up for part in parts), ONE - nan)), down, unsigned)

    def less(self, a: Value, b: Value) -> Poly:
        ring = self.ring
        finite = self._both(ONE - ring.any_of(map(self.not_finite, (a, b))), lambda: ring.positive(b.poly - a.poly))
        rising = ring.all_of((a.down, ONE - b.down, ONE - b.nan)), ring.all_of((b.up, ONE - a.up, ONE - a.nan))
        return ring.any_of((finite, *rising))

    def equal(self, a: Value, b: Value) -> Poly:
        ring = self.ring
        finite = self._both(ONE - ring.any_of(map(self.not_finite, (a, b))), lambda: ring.zero(a.poly - b.poly))
        return ring.any_of((finite, ring.all_of((a.up, b.up)), ring.all_of((a.down, b.down))))

    def choose(self, condition: Poly, then: Value, otherwise: Value) -> Value:
        poly, nan, up, down = (self.ring.choose(condition, a, b) for a, b in zip(then[:4], otherwise[:4], strict=True))
        return Value(poly, nan, up, down, then.unsigned and otherwise.unsigned)
