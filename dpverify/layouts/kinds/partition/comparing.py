"""Counts and compares shards exactly, also those that are too long to build."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import chain, pairwise
from typing import Any

from dpverify.layouts.kinds.partition.runs import Repeat, Run, Runs, clip, length, runs_of
from dpverify.loading.core.limits import NotRun

_MOST = 2**24  # integers that are spelt out at once


def repeats(shards: Collection[list[Any] | Runs]) -> int:
    """By how many the slots that hold an integer outnumber the distinct integers."""
    if all(isinstance(shard, list) for shard in shards):
        held = [slot for slot in chain.from_iterable(shards) if type(slot) is int]
        return len(held) - len(set(held))
    runs = [run for shard in shards for run in runs_of(shard) if isinstance(run, range) or type(run.value) is int]
    return sum(map(length, runs)) - _distinct([_ascending(run) for run in runs])


def _ascending(run: Run) -> range:
    return range(run.value, run.value + 1) if isinstance(run, Repeat) else run if run.step > 0 else run[::-1]


def _distinct(progressions: list[range]) -> int:
    """Between two neighbouring ends of progressions, which integers are held repeats with the period lcm(steps)."""
    total = 0
    for low, high in pairwise(sorted({end for run in progressions for end in (run[0], run[-1] + 1)})):
        here = [run for run in progressions if run[0] <= low and high <= run[-1] + 1]
        period = math.lcm(*(run.step for run in here))
        first = [clip(run, low, min(low + period, high)) for run in here]
        if sum(map(length, first)) > _MOST:
            raise NotRun("its shards were too long and too irregular to compare")
        total += sum(length(range(value, high, period)) for value in set(chain.from_iterable(first)))
    return total


def first_difference(one: list[Any] | Runs, other: list[Any] | Runs) -> int | None:
    """The first position at which two lists differ, or at which only one of them ends."""
    if isinstance(one, list) and isinstance(other, list) and one == other:
        return None
    left, right = runs_of(one)[::-1], runs_of(other)[::-1]
    at = 0
    while left and right:
        a, b = left.pop(), right.pop()
        common = min(length(a), length(b))
        for offset in range(min(common, 2)):  # two progressions that start alike go on alike
            if _item(a, offset) != _item(b, offset):
                return at + offset
        for run, rest in ((a, left), (b, right)):
            if length(run) > common:
                rest.append(Repeat(run.value, run.times - common) if isinstance(run, Repeat) else run[common:])
        at += common
    return at if left or right else None


def _item(run: Run, offset: int) -> Any:
    return run.value if isinstance(run, Repeat) else run[offset]
