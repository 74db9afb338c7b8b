"""Lets a script time itself. Each comparison of a time is a branch that may go either way."""

from __future__ import annotations

import operator
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import torch

from dpverify.parallel.capture.ranks.cuda.measurements import is_high
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.capture.ranks.values import leaves
from dpverify.parallel.capture.recording import printing
from dpverify.parallel.capture.recording.exits import replace
from dpverify.parallel.capture.recording.numbers import Number
from dpverify.parallel.scripts.inside.observer import ScriptObserver

_TIMERS = (time.time, time.monotonic, time.perf_counter, time.process_time)
_SAMPLED = "Where a date, or a time as a plain number, is more than shown, a slow clock and a fast one stand for all"
_OF_TENSORS = ("setitem", "add", "iadd", "sub", "isub", "mul", "imul", "truediv", "itruediv", "lt", "le", "gt", "ge")
_EPOCH, _TICK, _MONTH = 1.7e9, 0.37, 2.6e6  # in seconds


class Timers:
    def __init__(self, rank: Rank, observer: ScriptObserver) -> None:
        self.rank, self.observer = rank, observer
        self._now = _EPOCH + 2 * rank.role.rank + (rank.role.part != "rank")
        # Ranks differ in both, so that a time which reaches a parameter shows there.
        self._tick = _MONTH if rank.settings.job.fast_timers and is_high(rank) else _TICK + (self._now - _EPOCH) / 4096
        self._was_read = False
        for name in ("tensor", "as_tensor"):
            replace(torch, name, self._make_tensor)

    def in_place_of(self, clock: Any) -> Any:
        """What the user's code gets for a function that reads a clock."""
        if any(clock is timer for timer in _TIMERS):
            return self._read
        self.rank.assume(_SAMPLED)
        return clock

    def _read(self) -> Time:
        if not self._was_read:
            self._was_read = True
            for name in _OF_TENSORS:
                replace(torch.Tensor, f"__{name}__", self._operate)
        self._now += self._tick
        return Time(self._now, self)

    def _operate(self, original: Callable[..., Any], *args: Any) -> Any:
        if type(args[-1]) is Time:
            self.sampled()
        return original(*args)

    def _make_tensor(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        if args and type(args[0]) in (Time, list, tuple) and any(type(leaf) is Time for _, leaf in leaves(args[0])):
            self.observer.forget(made)
        return made

    def passed(self, value: Any) -> Any:
        """For an argument of a call. Compiled code reads a time as a plain number, and tells nobody."""
        items: tuple[Any, ...] = (value,)
        if type(value) in (list, tuple, deque) and value:
            items = value[0], value[-1]
        if any(type(item) is Time for item in items):
            self.sampled()
        return value

    def sampled(self) -> None:
        if not printing.is_shown():
            self.rank.assume(_SAMPLED)
            if self.rank.role.part == "rank":  # it names the job in which its own timers are fast
                self.rank.also_check(fast_timers=True, mirrored=self.rank.settings.job.mirrored == is_high(self.rank))


class Time(float):
    """A reading of a clock, or a number that was computed from one."""

    timers: Timers
    takes_numbers = True

    def __new__(cls, value: float, timers: Timers) -> Time:
        made = super().__new__(cls, value)
        made.timers = timers
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)

    def __deepcopy__(self, _: object) -> Time:
        return self

    def __bool__(self) -> bool:
        return self.timers.observer.either_way(self.real != 0)

    def __round__(self, digits: Any = None) -> Any:
        return (
            int(Time(self.real + 0.5, self.timers)) if digits is None else Time(round(self.real, digits), self.timers)
        )


def _plain(value: Any) -> Any:
    if issubclass(type(value), Number):
        return value.node.value
    return value.real if isinstance(value, int | float) else None


def _computing(function: Callable[..., Any], *, swapped: bool = False) -> Callable[..., Any]:
    def method(self: Time, *others: Any) -> Any:
        values = [self.real, *map(_plain, others)]
        if None in values:
            self.timers.sampled()  # the other operand may take it as a plain number
            return NotImplemented
        return Time(function(*(reversed(values) if swapped else values)), self.timers)

    return method


def _comparing(function: Callable[..., bool]) -> Callable[..., Any]:
    def method(self: Time, other: Any) -> Any:
        if (value := _plain(other)) is None:
            self.timers.sampled()
            return NotImplemented
        return self.timers.observer.either_way(function(self.real, value))

    return method


def _converting(name: str) -> Callable[..., Any]:
    def method(self: Time, *args: Any) -> Any:
        self.timers.sampled()
        return getattr(float, name)(self, *args)

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Time, f"__{_name}__", _computing(getattr(operator, _name)))
    setattr(Time, f"__r{_name}__", _computing(getattr(operator, _name), swapped=True))
for _name in ("neg", "pos", "abs"):
    setattr(Time, f"__{_name}__", _computing(getattr(operator, _name)))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Time, f"__{_name}__", _comparing(getattr(operator, _name)))
for _name in ("int", "float", "trunc", "floor", "ceil", "divmod", "rdivmod"):
    setattr(Time, f"__{_name}__", _converting(f"__{_name}__"))
