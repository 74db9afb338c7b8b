"""Numbers that count how often some integers from data have some values. Equal ones have equal forms."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dpverify.base.errors import Unmodelled

Array = NDArray[np.int64]
_HEAVIEST = 2**40  # so that no sum of weights overflows


class Key(NamedTuple):
    """A row of integers that come from data, such as the experts that a router picked."""

    name: Hashable  # the same in every process
    size: int
    low: int
    high: int  # included
    distinct: int = 1  # no value is twice in a run of this length that starts at a multiple of it


@dataclass(frozen=True)
class Count:
    """constant + the sum of weights[j] * [key[j] == value], over the terms and over j.

    No term has a key's lowest value, since that holds just where no other does.
    """

    constant: int = 0
    terms: frozenset[tuple[tuple[Key, int], bytes]] = frozenset()

    @staticmethod
    def of(key: Key, values: Iterable[int], positions: Array) -> Count:
        """The sum of a function of the key's elements at these positions. `values` are those of the function."""
        first, *others = values
        weights = np.bincount(positions, minlength=key.size).astype(np.int64).tobytes()
        changes = {(key, at): value - first for at, value in enumerate(others, key.low + 1) if value != first}
        return Count(first * len(positions), frozenset((term, _scaled(weights, by)) for term, by in changes.items()))

    def __add__(self, other: Count) -> Count:
        terms: dict[tuple[Key, int], bytes | None] = dict(self.terms)
        for term, weights in other.terms:
            terms[term] = _added(own, weights) if (own := terms.get(term)) else weights
        return Count(self.constant + other.constant, frozenset((term, w) for term, w in terms.items() if w))

    def __mul__(self, factor: int) -> Count:
        terms = frozenset((term, _scaled(weights, factor)) for term, weights in self.terms if factor)
        return Count(self.constant * factor, terms)

    def __sub__(self, other: Count) -> Count:
        return self + other * -1

    def divided(self, divisor: int) -> Count | None:
        """If nothing is left over, whatever the data."""
        if divisor < 1 or self.constant % divisor or any((_array(each) % divisor).any() for _, each in self.terms):
            return None
        terms = frozenset((term, _packed(_array(weights) // divisor)) for term, weights in self.terms)
        return Count(self.constant // divisor, terms)

    def __bool__(self) -> bool:
        """Whether it may be other than 0."""
        return bool(self.constant or self.terms)

    @property
    def typical(self) -> int:
        """A guess, for keys whose values are all as likely."""
        shares = (int(_array(weights).sum()) / (key.high - key.low + 1) for (key, _), weights in self.terms)
        return math.ceil(self.constant + sum(shares))

    @property
    def low(self) -> int:
        keys = {key for (key, _), _ in self.terms}
        groups = (frozenset(weights for (own, _), weights in self.terms if own == key) for key in keys)
        return self.constant + sum(map(_least, groups))

    @property
    def high(self) -> int:
        return -(self * -1).low


def total(counts: Iterable[Count]) -> Count:
    return sum(counts, Count())


def _array(weights: bytes) -> Array:
    return np.frombuffer(weights, np.int64)


def _packed(weights: Array, factor: int = 1) -> bytes:
    if int(np.abs(weights).max()) * abs(factor) > _HEAVIEST:
        raise Unmodelled("so large a multiple of a count is not modelled")
    return (weights * factor).tobytes()


@lru_cache(256)
def _added(first: bytes, second: bytes) -> bytes | None:
    both = _array(first) + _array(second)
    return _packed(both) if both.any() else None


@lru_cache(256)
def _scaled(weights: bytes, factor: int) -> bytes:
    return _packed(_array(weights), factor)


@lru_cache(256)
def _least(alternatives: frozenset[bytes]) -> int:
    """Each element of a key has one value, so it adds one of its weights, or nothing."""
    return int(np.minimum.reduce([*map(_array, alternatives)]).clip(max=0).sum())
