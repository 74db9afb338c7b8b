"""What is sure of every element of a tensor, whatever the inputs: its bounds, and whether it may be NaN or infinite."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

Bound: TypeAlias = int | Fraction | float  # a float is an infinity

_LONGEST = 128  # bits of a bound that are worth keeping
_CACHED = 2**12


class Facts(NamedTuple):
    """The first four speak of the elements that are not NaN."""

    low: Bound = -math.inf  # both are included; an infinite bound does not say that an element may be infinite
    high: Bound = math.inf
    nonzero: bool = False
    whole: bool = False  # each finite element is a whole number
    nan: bool = False  # an element may be NaN
    up: bool = False  # or +inf
    down: bool = False  # or -inf

    @property
    def finite(self) -> bool:
        return not (self.nan or self.up or self.down)

    @property
    def infinite(self) -> bool:
        return self.up or self.down

    @property
    def positive(self) -> bool:
        return self.nonzero and self.low >= 0

    @property
    def is_flag(self) -> bool:
        return self.finite and self.whole and self.low >= 0 and self.high <= 1


ANYTHING = Facts(nan=True, up=True, down=True)
FLAG = Facts(0, 1, whole=True)


def exactly(value: int | Fraction) -> Facts:
    return tidy(Facts(value, value, value != 0, value.denominator == 1))


def between(low: Bound, high: Bound, whole: bool) -> Facts:
    return tidy(Facts(low, high, whole=whole))


def tidy(facts: Facts) -> Facts:
    def shortened(low: Bound) -> Bound:
        if isinstance(low, float) or max(abs(low.numerator), low.denominator).bit_length() <= _LONGEST:
            return low
        return 0 if low >= 0 else -math.inf

    nonzero = facts.nonzero or facts.low > 0 or facts.high < 0
    return facts._replace(low=shortened(facts.low), high=-shortened(-facts.high), nonzero=nonzero)


@lru_cache(maxsize=_CACHED)
def plus(a: Facts, b: Facts) -> Facts:
    alike = (a.low >= 0 and b.low >= 0) or (a.high <= 0 and b.high <= 0)
    nan = a.nan or b.nan or (a.up and b.down) or (a.down and b.up)
    nonzero = alike and (a.nonzero or b.nonzero)
    return tidy(
        Facts(a.low + b.low, a.high + b.high, nonzero, a.whole and b.whole, nan, a.up or b.up, a.down or b.down)
    )


@lru_cache(maxsize=_CACHED)
def repeated(a: Facts, count: int) -> Facts:
    """Of a sum of so many elements."""
    return a if count == 1 else tidy(plus(a, a)._replace(low=a.low * count, high=a.high * count))


@lru_cache(maxsize=_CACHED)
def times(a: Facts, b: Facts) -> Facts:
    corners = [x * y if x and y else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
    orders = (a, b), (b, a)
    nan = any(x.nan or (x.infinite and not y.nonzero) for x, y in orders)
    up = any((x.up and y.high > 0) or (x.down and y.low < 0) for x, y in orders)
    down = any((x.up and y.low < 0) or (x.down and y.high > 0) for x, y in orders)
    return tidy(Facts(min(corners), max(corners), a.nonzero and b.nonzero, a.whole and b.whole, nan, up, down))


def squared(a: Facts) -> Facts:
    return times(absolute(a), absolute(a))


def power(a: Facts, exponent: int) -> Facts:
    if exponent < 0:
        return power(reciprocal(a), -exponent)
    if exponent == 1:
        return a
    even = squared(power(a, exponent // 2))
    return times(even, a) if exponent % 2 else even


def either(a: Facts, b: Facts) -> Facts:
    flags = (x or y for x, y in zip(a[4:], b[4:], strict=True))
    return Facts(
        min(a.low, b.low), max(a.high, b.high), a.nonzero and b.nonzero, a.whole and b.whole, *map(bool, flags)
    )


def greater(a: Facts, b: Facts) -> Facts:
    """Of the maximum."""
    both = either(a, b)
    nonzero = both.nonzero or a.positive or b.positive
    return tidy(both._replace(low=max(a.low, b.low), down=a.down and b.down, nonzero=nonzero))


def is_below(a: Facts, b: Facts) -> bool:
    """Whether a < b wherever neither is NaN."""
    return a.high < b.low or (a.high == b.low == 0 and (a.nonzero or b.nonzero))


def absolute(a: Facts) -> Facts:
    return a._replace(low=max(a.low, -a.high, 0), high=max(a.high, -a.low), up=a.infinite, down=False)


def reciprocal(a: Facts) -> Facts:
    if not a.nonzero:
        return ANYTHING._replace(nan=a.nan)  # a zero may have either sign
    return Facts(0 if a.low >= 0 else -math.inf, 0 if a.high <= 0 else math.inf, not a.infinite, nan=a.nan)


def _exp(a: Facts) -> Facts:
    return Facts(int(a.low >= 0), 1 if a.high <= 0 else math.inf, not a.down, nan=a.nan, up=a.up)


def _log(a: Facts) -> Facts:
    return Facts(0 if a.low >= 1 else -math.inf, nan=a.nan or a.low < 0, up=a.up, down=not a.nonzero)


def _sqrt(a: Facts) -> Facts:
    return Facts(int(a.low >= 1), max(a.high, 1), a.nonzero, nan=a.nan or a.low < 0, up=a.up)


def _floor(a: Facts) -> Facts:
    low, high = (bound if isinstance(bound, float) else math.floor(bound) for bound in (a.low, a.high))
    return tidy(a._replace(low=low, high=high, nonzero=False, whole=True))


def _one_for_zero(a: Facts) -> Facts:
    return either(a, exactly(1))._replace(nonzero=True)


FUNCTIONS: Mapping[str, Callable[[Facts], Facts]] = {
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "abs": absolute,
    "floor": _floor,
    "reciprocal": reciprocal,
    "tanh": lambda a: Facts(-1, 1, nan=a.nan),
    "erf": lambda a: Facts(-1, 1, nan=a.nan),
    "sin": lambda a: Facts(-1, 1, nan=not a.finite),
    "cos": lambda a: Facts(-1, 1, nan=not a.finite),
    "nan": lambda a: FLAG,
    "infinite": lambda a: FLAG,
    "times_zero": lambda a: Facts(0, 0, whole=True, nan=not a.finite),
    "one_for_zero": _one_for_zero,
}
