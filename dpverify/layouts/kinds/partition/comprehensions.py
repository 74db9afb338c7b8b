"""Evaluates a comprehension over a long progression without visiting each item.

The user's own element and condition are run once on a `Line`, which stands for the whole progression. Where a
comparison or a division does not come out alike for all of it, the progression is split and each part run again.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dpverify.layouts.kinds.partition.runs import Repeat, Run, length, runs_of

Step = Callable[[Any], tuple[Any, ...]]  # from an item to its element, or to nothing if it is filtered out

_MOST_PARTS = 50_000


class _Split(BaseException):
    def __init__(self, *, at: int = 0, period: int = 0) -> None:
        self.at, self.period = at, period


@dataclass(frozen=True, eq=False)
class Line:
    """first + i * step, for each i below count. The step is not 0. What it lacks raises TypeError."""

    first: int
    step: int
    count: int

    def _with(self, first: int, step: int) -> Line | int:
        return Line(first, step, self.count) if step else first

    def __add__(self, other: Line | int) -> Line | int:
        first, step = (other.first, other.step) if isinstance(other, Line) else (operator.index(other), 0)
        return self._with(self.first + first, self.step + step)

    def __mul__(self, other: int) -> Line | int:
        return self._with(self.first * operator.index(other), self.step * operator.index(other))

    def __neg__(self) -> Line | int:
        return self * -1

    def __sub__(self, other: Line | int) -> Line | int:
        return self + -other

    def __rsub__(self, other: int) -> Line | int:
        return -self + other

    def __floordiv__(self, other: int) -> Line | int:
        divisor = operator.index(other)
        quotient = self.first // divisor
        changes = abs((self.first + (self.count - 1) * self.step) // divisor - quotient)
        period = abs(divisor) // math.gcd(self.step, divisor)
        if not changes or period == 1:
            return self._with(quotient, self.step // divisor if changes else 0)
        if period < changes:
            raise _Split(period=period)
        return self._uniform(lambda value: value // divisor == quotient)

    def __mod__(self, other: int) -> Line | int:
        return self - self // other * other

    def __divmod__(self, other: int) -> tuple[Line | int, Line | int]:
        return self // other, self % other

    def __and__(self, mask: int) -> Line | int:
        if mask < 0 or mask & (mask + 1):
            raise TypeError("only a mask of low bits is a remainder")
        return self % (mask + 1)

    def __rshift__(self, bits: int) -> Line | int:
        return self // (1 << bits)

    def __lshift__(self, bits: int) -> Line | int:
        return self * (1 << bits)

    def __lt__(self, other: Line | int) -> bool:
        difference = self - other
        return difference._uniform(lambda value: value < 0) if isinstance(difference, Line) else difference < 0

    def __le__(self, other: Line | int) -> bool:
        return self < other + 1

    def __gt__(self, other: Line | int) -> bool:
        return not self <= other

    def __ge__(self, other: Line | int) -> bool:
        return not self < other

    def __eq__(self, other: Any) -> bool:
        return other is not None and self <= other <= self

    def __bool__(self) -> bool:
        return self != 0

    __radd__, __rmul__ = __add__, __mul__

    def _uniform(self, test: Callable[[int], bool]) -> bool:
        """What a test gives all along the line. It may change once, and then the line is split there."""
        answer, low, high = test(self.first), 0, self.count - 1
        if test(self.first + high * self.step) == answer:
            return answer
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if test(self.first + middle * self.step) == answer else (low, middle)
        raise _Split(at=high)


def mapped(step: Step, runs: list[Run]) -> list[Run]:
    """The runs of the comprehension's result. TypeError if it is not made of a few."""
    parts = 0

    def each(whole: Run) -> list[Run]:
        nonlocal parts
        found: list[Run] = []
        waiting = [whole]
        while waiting:
            run = waiting.pop()
            if (parts := parts + 1) > _MOST_PARTS:
                raise TypeError("the comprehension falls into too many parts")
            if isinstance(run, Repeat):
                found += [Repeat(element, run.times) for element in step(run.value)]
            elif length(run) < 3:
                found += runs_of([element for item in run for element in step(item)])
            else:
                try:
                    found += _along(step, run)
                except _Split as split:
                    if split.at:
                        waiting += [run[split.at :], run[: split.at]]
                        continue
                    classes = [kept for start in range(split.period) if (kept := each(run[start :: split.period]))]
                    if len(classes) > 1:
                        raise TypeError("the comprehension interleaves several progressions") from None
                    found += classes[0] if classes else []
        return found

    return [part for run in runs for part in each(run)]


def _along(step: Step, run: range) -> list[Run]:
    count = length(run)
    samples = {at: step(run[at]) for at in (0, count // 2, count - 1)}
    try:
        elements = step(Line(run.start, run.step, count))
    except Exception as error:  # all along the line, and yet not at its samples
        raise TypeError("the comprehension needs plain integers") from error
    found: list[Run] = [
        range(item.first, item.first + count * item.step, item.step) if isinstance(item, Line) else Repeat(item, count)
        for item in elements
    ]
    for at, sample in samples.items():  # the code might tell a Line from an integer
        if sample != tuple(part[at] if isinstance(part, range) else part.value for part in found):
            raise TypeError("the comprehension does not treat its items as plain integers")
    return found
