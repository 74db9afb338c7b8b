"""Lists that are too long to build, kept as runs: arithmetic progressions, and repeats of one value."""

from __future__ import annotations

import bisect
import itertools
import math
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self, TypeAlias

from dpverify.python.discover import is_library, is_ours, is_standard
from dpverify.python.limits import NotRun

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
        return type(self)(runs_of(other)) + self

    def __iadd__(self, other: Any) -> Self:
        self.extend(other)
        return self

    def __mul__(self, times: int) -> Self:
        return type(self)(self.runs * times)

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
        return sum(
            run.times * (run.value == value) if isinstance(run, Repeat) else _has(run, value) for run in self.runs
        )

    def find(self, value: Any, start: int = 0) -> int | None:
        offset = start
        for run in self[start:].runs:
            if _has(run, value):
                return offset + (run.index(value) if isinstance(run, range) else 0)
            offset += length(run)
        return None


class _Frozen(Runs):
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
    return (
        (run.value is value or run.value == value) if isinstance(run, Repeat) else type(value) is int and value in run
    )


def clip(run: range, low: int, high: int) -> range:
    """The part of an ascending progression from `low` up to, but without, `high`."""
    return run[max(0, -((run.start - low) // run.step)) : max(0, -((run.start - high) // run.step))]


_RANGE_ITERATORS = (type(iter(range(1))), type(iter(range(2**64))))


def gathered(items: Iterable[Any], most: int = sys.maxsize - 1) -> list[Any] | Runs:
    """All that an iterable gives: as runs if it is made of long ones, else as a list."""
    if type(items) is list:
        return items.copy()
    cursor: Any = iter(items)
    if isinstance(cursor, _Cursor):
        found = Runs(cursor.source[cursor.taken :].runs)
        return found if found.size > SHORT else [*found]
    if type(cursor) in _RANGE_ITERATORS:
        _, (whole,), taken = cursor.__reduce__()
        if length(rest := whole[taken:]) > SHORT:
            return Runs([rest])
    spelt = [*itertools.islice(cursor, most + 1)]
    if len(spelt) > most:
        raise NotRun(f"it was still giving slots after {most} of them")
    return spelt


def runs_of(items: Iterable[Any]) -> list[Run]:
    found = gathered(items)
    if isinstance(found, Runs):
        return found.runs
    runs: list[Run] = []
    for item in found:
        last = runs[-1] if runs else None
        if type(item) is not int:
            if isinstance(last, Repeat) and last.value is item:
                runs[-1] = Repeat(item, last.times + 1)
            else:
                runs.append(Repeat(item, 1))
        elif isinstance(last, range) and last.stop == item:
            runs[-1] = range(last.start, item + 1)
        else:
            runs.append(range(item, item + 1))
    return runs


def thinned(lists: Sequence[list[Any] | Runs], at_least: int = 1) -> list[list[Any]]:
    """Short lists that show every way in which the long ones differ, overlap or stray.

    Between two neighbouring ends of runs, which lists hold an integer repeats with the period
    lcm(steps). So only the integers within one period (or `at_least`) after an end are kept.
    """
    if not any(isinstance(items, Runs) for items in lists):
        return [items for items in lists if isinstance(items, list)]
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


class _StandIn(type):
    """Takes the place of `list` or `tuple` in a module, and gives runs for what is long."""

    real: type
    long: type[Runs]
    used = False

    def __call__(cls, items: Iterable[Any] = ()) -> Any:
        found = gathered(items)
        if isinstance(found, Runs):
            _StandIn.used = True
            return cls.long(found.runs)
        return cls.real(found)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.real) or type(value) is cls.long

    def __getitem__(cls, item: object) -> Any:
        return cls.real[item]  # type: ignore[index]


_STAND_INS = {
    real.__name__: _StandIn(real.__name__, (), {"real": real, "long": long})
    for real, long in ((list, Runs), (tuple, _Frozen))
}


class Unbuilt:
    """While this is entered, `list(range(k))` in the code that is called builds nothing."""

    def __enter__(self) -> Self:
        self._changed: list[tuple[dict[str, Any], str]] = []
        _StandIn.used = False
        sys.setprofile(self._on_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.setprofile(None)
        for namespace, name in self._changed:
            del namespace[name]

    @property
    def used(self) -> bool:
        return _StandIn.used

    def _on_call(self, frame: FrameType, event: str, _: object) -> None:
        code, namespace = frame.f_code, frame.f_globals
        if event != "call" or is_ours(code.co_filename) or is_standard(code.co_filename):
            return
        if is_library(code.co_filename) and (code.co_name == "<module>" or "range" not in code.co_names):
            return
        for name, stand_in in _STAND_INS.items():
            if name in code.co_names and name not in namespace:
                namespace[name] = stand_in
                self._changed.append((namespace, name))
