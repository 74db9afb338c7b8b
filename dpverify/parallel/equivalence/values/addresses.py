"""Index maps. A box has digits of given sizes, and a map takes each of its points to `offset + sum(stride * digit)`.

No stride is negative. Where the result of an operation would be no such map, it asks for another box, by `Refine`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple, TypeAlias

Sizes: TypeAlias = tuple[int, ...]
Address: TypeAlias = tuple[int, Sizes]  # an offset, and a stride for each digit
Digits: TypeAlias = tuple[tuple[int, int], ...]  # the size and the stride of each

_CACHED = 2**16


class Refine(Exception):
    def __init__(self, digit: int, at: int) -> None:
        self.digit, self.at = digit, at


class Split(Refine):
    """The digit must become two, of which the inner has the size `at`."""


class Cut(Refine):
    """The first `at` values of the digit must be taken apart from the rest."""


def split_sizes(sizes: Sizes, digit: int, inner: int) -> Sizes:
    return (*sizes[:digit], sizes[digit] // inner, inner, *sizes[digit + 1 :])


def split_strides(strides: Sizes, digit: int, inner: int) -> Sizes:
    return (*strides[:digit], strides[digit] * inner, *strides[digit:])


@lru_cache(maxsize=_CACHED)
def row_major(sizes: Sizes) -> Sizes:
    return tuple(math.prod(sizes[at + 1 :]) for at in range(len(sizes)))


@lru_cache(maxsize=_CACHED)
def reach(sizes: Sizes, strides: Sizes) -> int:
    """How far the last point is from the first."""
    return sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


@lru_cache(maxsize=_CACHED)
def coalesced(sizes: Sizes, strides: Sizes) -> tuple[Sizes, Sizes]:
    """The same points in the same order, with the fewest digits."""
    kept: list[tuple[int, int]] = []
    for size, stride in zip(sizes, strides, strict=True):
        if kept and kept[-1][1] == size * stride:
            kept[-1] = kept[-1][0] * size, stride
        elif size > 1:
            kept.append((size, stride))
    return tuple(size for size, _ in kept), tuple(stride for _, stride in kept)


@lru_cache(maxsize=_CACHED)
def unordered(digits: Digits) -> Digits:
    """The same points in any order, with the fewest digits. No stride may be 0."""
    ordered = sorted(digits, key=lambda digit: -digit[1])
    return tuple(
        zip(*coalesced(tuple(size for size, _ in ordered), tuple(stride for _, stride in ordered)), strict=True)
    )


def cut_before(sizes: Sizes, offset: int, strides: Sizes, end: int) -> Cut:
    """For a box that starts before `end` and does not stop there."""
    digit = max(range(len(sizes)), key=lambda at: strides[at] * (sizes[at] > 1))
    others = reach(sizes, strides) - (sizes[digit] - 1) * strides[digit]
    return Cut(digit, max((end - 1 - offset - others) // strides[digit] + 1, 1))


@lru_cache(maxsize=_CACHED)
def divide(sizes: Sizes, offset: int, strides: Sizes, width: int) -> tuple[Address, Address]:
    """The quotient and the remainder of each address."""
    first, steps = offset % width, tuple([stride % width for stride in strides])
    if first + reach(sizes, steps) < width:
        return (offset // width, tuple([stride // width for stride in strides])), (first, steps)
    for digit, (size, step) in enumerate(zip(sizes, steps, strict=True)):
        if step and size > (period := width // math.gcd(step, width)):
            raise Cut(digit, size - size % period) if size % period else Split(digit, period)
    raise cut_before(sizes, first, steps, width)


@lru_cache(maxsize=_CACHED)
def compose(sizes: Sizes, offset: int, strides: Sizes, axes: Sizes, steps: Sizes) -> Address:
    """Takes each address as a row-major position in a box of these axes, and maps that point by the steps."""
    start, result = 0, [0] * len(sizes)
    for at in reversed(range(len(axes))):
        place = offset, strides
        if at:
            (offset, strides), place = divide(sizes, offset, strides, axes[at])
        start += steps[at] * place[0]
        result = [total + steps[at] * stride for total, stride in zip(result, place[1], strict=True)]
    return start, tuple(result)


class Axes(NamedTuple):
    """The box on which a node is defined."""

    sizes: Sizes
    operands: tuple[Sizes, ...]  # the strides of each
    strides: Sizes  # from the digits that it was made from to its own positions


@lru_cache(maxsize=_CACHED)
def axes_of(sizes: Sizes, operands: tuple[Sizes, ...]) -> Axes:
    """Drops the digits that no operand depends on, and joins those that all step through in one run."""
    steps = [tuple(strides[digit] for strides in operands) for digit in range(len(sizes))]
    runs = [[digit] for digit, size in enumerate(sizes) if size > 1 and any(steps[digit])]

    def length(run: Sequence[int]) -> int:
        return math.prod(sizes[digit] for digit in run)

    def follows(outer: list[int], inner: list[int]) -> bool:
        return steps[outer[-1]] == tuple(length(inner) * step for step in steps[inner[-1]])

    while pair := next((pair for pair in permutations(runs, 2) if follows(*pair)), None):
        runs = [run for run in runs if run not in pair] + [pair[0] + pair[1]]
    runs.sort(key=lambda run: steps[run[-1]], reverse=True)
    order = [digit for run in runs for digit in run]
    own = dict(zip(order, row_major(tuple(sizes[digit] for digit in order)), strict=True))
    return Axes(
        tuple(map(length, runs)),
        tuple(tuple(strides[run[-1]] for run in runs) for strides in operands),
        tuple(own.get(digit, 0) for digit in range(len(sizes))),
    )


def embed(sizes: Sizes, ours: Sequence[Address], axes: Sizes, theirs: Sequence[Address]) -> tuple[Address, ...] | None:
    """For each of the axes, a map from our box, such that each of their maps then gives our addresses.

    Raises Refine if that holds only for the first part of our box.
    """
    moves = [[a[0] - b[0] for a, b in zip(ours, theirs, strict=True)]]
    moves += [[strides[digit] for _, strides in ours] for digit in range(len(sizes))]
    points = [_point(move, [strides for _, strides in theirs], len(axes)) for move in moves]
    found = [point for point in points if point is not None]
    if len(found) < len(points) or any(start >= size for start, size in zip(found[0], axes, strict=True)):
        return None
    maps = tuple((found[0][axis], tuple(point[axis] for point in found[1:])) for axis in range(len(axes)))
    for size, (start, strides) in zip(axes, maps, strict=True):
        if start + reach(sizes, strides) >= size:
            divide(sizes, start, strides, size)  # it splits a digit that runs through several axes
            raise cut_before(sizes, start, strides, size)
    return maps


def _point(addresses: Sequence[int], operands: Sequence[Sizes], count: int) -> list[int] | None:
    """A point that each operand's strides take to its address. It is guessed greedily, and then checked."""
    point: dict[int, int] = {}
    for address, strides in zip(addresses, operands, strict=True):
        rest = address - sum(strides[axis] * index for axis, index in point.items())
        for axis in sorted(range(count), key=lambda axis: -strides[axis]):
            if strides[axis] and axis not in point:
                point[axis], rest = divmod(rest, strides[axis])
        if rest:
            return None
    return [point.get(axis, 0) for axis in range(count)] if min(point.values(), default=0) >= 0 else None


@lru_cache(maxsize=_CACHED)
def through(maps: tuple[Address, ...], strides: Sizes, digits: int) -> Address:
    """Applies the maps of an embedding, and then these strides of its axes."""
    weighted = list(zip(strides, maps, strict=True))
    return (
        sum([stride * start for stride, (start, _) in weighted]),
        tuple([sum([stride * steps[digit] for stride, (_, steps) in weighted]) for digit in range(digits)]),
    )
