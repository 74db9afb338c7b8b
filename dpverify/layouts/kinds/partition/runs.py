"""Lists that are too long to build, kept as runs: arithmetic progressions, and repeats of one value."""

from __future__ import annotations

import bisect
import itertools
import math
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from dpverify.loading.core.limits import NotRun

SHORT = 2048  # a range up to this long is simply made a list
_MOST = 2**24  # the most items that are ever spelt out


@dataclass(frozen=True)
class Repeat:
    value: Any
    times: int


Run: TypeAlias = range | Repeat


def length(run: Run) -> int:
    """`len` cannot go past 63 bits."""
    return run.times if isinstance(run, Repeat) else max(0, -((run.start - run.stop) // run.step))


class Runs:
    """As much of `list` as layouts use. What it lacks raises TypeError or AttributeError."""

    __array_ufunc__ = None  # so that NumPy's operators defer to these, and do not build the list

    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self.runs = [run for run in runs if length(run)]

    @property
    def size(self) -> int:
        return sum(map(length, self.runs))

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Any]:
        return _Cursor(self)

    def __getitem__(self, key: Any) -> Any:
        try:
            positions = range(self.size)[key]
        except IndexError:
            raise IndexError("list index out of range") from None
        if isinstance(positions, int):
            return next(iter(self[positions : positions + 1]))
        ascending = positions if positions.step > 0 else positions[::-1]
        picked: list[Run] = []
        offset = 0
        for run in self.runs:
            here = clip(ascending, offset, offset + length(run))
            if isinstance(run, Repeat):
                picked.append(Repeat(run.value, length(here)))
            elif here:
                picked.append(run[here.start - offset : here[-1] - offset + 1 : here.step])
            offset += length(run)
        if positions.step < 0:
            picked = [run[::-1] if isinstance(run, range) else run for run in reversed(picked)]
        return type(self)(picked)

    def __setitem__(self, key: Any, value: Any) -> None:
        positions = range(self.size)[key]
        if isinstance(positions, int):
            positions, value = range(positions, positions + 1), [value]
        if positions.step != 1:
            raise TypeError("cannot assign to a strided slice")
        after = self[max(positions.start, positions.stop) :]
        self.runs = [*self[: positions.start].runs, *runs_of(value), *after.runs]

    def __add__(self, other: Any) -> Self:
        if not isinstance(other, Runs | list | tuple):
            raise TypeError("can only concatenate lists")
        return type(self)([*self.runs, *runs_of(other)])

    def __radd__(self, other: Sequence[Any]) -> Self:
        if not isinstance(other, list | tuple):
            raise TypeError("can only concatenate lists")
        return type(self)(runs_of(other)) + self

    def __iadd__(self, other: Any) -> Self:
        self.extend(other)
        return self

    def __mul__(self, times: int) -> Self:
        return type(self)(self.runs * operator.index(times))

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        raise TypeError("cannot compare lists this long")

    def __contains__(self, value: object) -> bool:
        return self.find(value) is not None

    def extend(self, items: Iterable[Any]) -> None:
        self.runs += runs_of(items)

    def append(self, item: object) -> None:
        self.extend([item])

    def copy(self) -> Self:
        return type(self)(self.runs)

    def count(self, value: object) -> int:
        return sum(_has(run, value) * (run.times if isinstance(run, Repeat) else 1) for run in self.runs)

    def find(self, value: Any, start: int = 0) -> int | None:
        offset = start
        for run in self[start:].runs:
            if _has(run, value):
                return offset + (run.index(int(value)) if isinstance(run, range) else 0)
            offset += length(run)
        return None


class Frozen(Runs):
    """A long tuple."""

    def __iadd__(self, other: Any) -> Self:
        return self.__add__(other)


class _Cursor:
    def __init__(self, source: Runs) -> None:
        self.source, self.taken = source.copy(), 0
        self.items = itertools.chain.from_iterable(
            run if isinstance(run, range) else itertools.repeat(run.value, run.times) for run in self.source.runs
        )

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self.taken += 1
        return next(self.items)


def _has(run: Run, value: Any) -> bool:
    """As `in` does for a list: by equality, so that any kind of number can be among integers."""
    if isinstance(run, Repeat):
        return bool(run.value is value or run.value == value)
    if value is None or isinstance(value, str | tuple | list):
        return False
    try:
        whole = int(value)  # TypeError for anything whose equality cannot be foreseen
    except (ValueError, OverflowError):  # a NaN or an infinity
        return False
    return bool(whole == value) and whole in run


def clip(run: range, low: int, high: int) -> range:
    """The part of an ascending progression from `low` up to, but without, `high`."""
    return run[max(0, -((run.start - low) // run.step)) : max(0, -((run.start - high) // run.step))]


_RANGE_ITERATORS = (type(iter(range(1))), type(iter(range(2**64))))


def long_runs(cursor: Any) -> Runs | None:
    """What an iterator has left, if that is long and can be told without going through it."""
    if isinstance(cursor, _Cursor):
        rest = Runs(cursor.source[cursor.taken :].runs)
    elif type(cursor) in _RANGE_ITERATORS:
        _, (whole,), taken = cursor.__reduce__()
        rest = Runs([whole[taken:]])
    else:
        return None
    return rest if rest.size > SHORT else None


def gathered(items: Iterable[Any], most: int = sys.maxsize - 1) -> list[Any] | Runs:
    """All that an iterable gives: as runs if it is made of long ones, else as a list."""
    if type(items) is list or (type(items) is range and length(items) <= SHORT):
        return [*items]
    cursor = iter(items)
    if (runs := long_runs(cursor)) is not None:
        return runs
    spelt = [*itertools.islice(cursor, most + 1)]
    if len(spelt) > most:
        raise NotRun(f"it was still giving slots after {most} of them")
    return spelt


def runs_of(items: Iterable[Any]) -> list[Run]:
    found = gathered(items)
    return found.runs if isinstance(found, Runs) else [*_runs_in(found)]


def compressed(items: list[Any]) -> list[Any] | Runs:
    """A long list as runs, if it has few."""
    few = len(items) // SHORT
    runs = [*itertools.islice(_runs_in(items), few)]
    return Runs(runs) if len(runs) < few else items


def _runs_in(items: list[Any]) -> Iterator[Run]:
    at = 0
    while at < len(items):
        first, second = items[at], items[min(at + 1, len(items) - 1)]
        step = second - first if type(first) is type(second) is int else 0
        count, stride = 1, 1
        while stride:  # gallops ahead, comparing whole slices
            ahead = items[at + count : at + count + stride]
            expected = range(first + count * step, first + (count + stride) * step, step) if step else [first] * stride
            if ahead == [*expected] and set(map(type, ahead)) == {type(first)}:
                count, stride = count + stride, min(2 * stride, 2**16)
            else:
                stride //= 2
        yield range(first, first + count * step, step) if step else Repeat(first, count)
        at += count


def thinned(lists: Sequence[list[Any] | Runs], at_least: int = 1) -> list[list[Any]]:
    """Short lists that show every way in which the long ones differ, overlap or stray.

    Between two neighbouring ends of runs, which lists hold an integer repeats with the period
    lcm(steps). So only the integers within one period (or `at_least`) after an end are kept.
    """
    spelt = sum(len(items) for items in lists if isinstance(items, list))
    if sum(items.size for items in lists if isinstance(items, Runs)) <= 2 * spelt:
        return [items if isinstance(items, list) else [*items] for items in lists]
    every = [
        [run[::-1] if isinstance(run, range) and run.step < 0 else run for run in runs_of(items)] for items in lists
    ]
    progressions = [run for runs in every for run in runs if isinstance(run, range)]
    period = max(math.lcm(*(run.step for run in progressions if length(run) > 1)), at_least)
    singles = [run.value for runs in every for run in runs if isinstance(run, Repeat) and type(run.value) is int]
    ends = {end for run in progressions for end in (run[0], run[-1], run[-1] + 1)}
    windows: list[list[int]] = []
    for end in sorted(ends.union(singles, [single + 1 for single in singles])):
        if windows and end <= windows[-1][1]:
            windows[-1][1] = end + period
        else:
            windows.append([end, end + period])
    if sum(high - low for low, high in windows) > _MOST:
        raise NotRun("its shards were too long and too irregular to compare")

    def kept(run: Run) -> Iterable[Any]:
        if isinstance(run, Repeat):
            return [run.value] * min(run.times, 2)
        start = bisect.bisect_right(windows, run[0], key=operator.itemgetter(1))
        stop = bisect.bisect_right(windows, run[-1], key=operator.itemgetter(0))
        return (value for low, high in windows[start:stop] for value in clip(run, low, high))

    return [[value for run in runs for value in kept(run)] for runs in every]
