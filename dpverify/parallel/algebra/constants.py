"""Which fraction a double stands for."""

from __future__ import annotations

from fractions import Fraction
from functools import lru_cache

_ERROR = Fraction(1, 2**51)  # a few roundings
_PLAIN = 10**6  # the largest denominator that a difference from 1, such as 1 - 0.9999, is recognised with


@lru_cache(maxsize=4096)
def simplest(value: float) -> Fraction:
    """A whole number is itself. Any other is the simplest fraction within the error of a few operations."""
    exact = Fraction(value)
    if exact.denominator <= 2**10:
        return exact
    plain = exact.limit_denominator(_PLAIN)
    if plain and abs(plain - exact) <= _ERROR:
        return plain
    found = _simplest_between(abs(exact) * (1 - _ERROR), abs(exact) * (1 + _ERROR))
    return found if value > 0 else -found


def _simplest_between(low: Fraction, high: Fraction) -> Fraction:
    whole = -(-low // 1)
    if whole <= high:
        return Fraction(whole)
    return whole - 1 + 1 / _simplest_between(1 / (high - whole + 1), 1 / (low - whole + 1))
