"""Lists of integers among a declaration's extras, as in `over={"n": "1..4", "numels": dv.integers("n", low=0)}`.

A box holds only the sizes. A point of it is completed by an entry for each element: `numels[0]`, `numels[1]`, ...
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Point
from dpverify.loading.core.inputs import Input

Lists: TypeAlias = Mapping[str, Input]

_LONGEST = 4096  # elements in all; longer lists are not sampled
_COMBINATIONS = 81  # of the plainest values


class Element(NamedTuple):
    name: str  # such as "numels[2]"
    low: int | None
    high: int | None  # excluded

    def admits(self, value: int) -> bool:
        return (self.low is None or self.low <= value) and (self.high is None or value < self.high)

    @property
    def plainest(self) -> list[int]:
        """Its three least values or, without a low end, the three nearest 0."""
        near = self.low if self.low is not None else 0 if self.high is None else min(0, self.high - 1)
        return [value for step in (0, 1, -1, 2, -2) if self.admits(value := near + step)][:3]


def element_names(name: str, made: Input, sizes: Point) -> Iterator[str]:
    return (f"{name}[{at}]" for at in range(*made.shape_at(sizes)))


def elements(lists: Lists, sizes: Point) -> Iterator[Element]:
    for name, made in lists.items():
        low, high = made.bounds_at(sizes)
        yield from (Element(element, low, high) for element in element_names(name, made, sizes))


def arguments(lists: Lists, point: Point) -> dict[str, Any]:
    """The point as the user's functions take it: with a new list in place of each list's elements."""
    values: dict[str, Any] = {name: value for name, value in point.items() if "[" not in name}
    for name, made in lists.items():
        values[name] = [point[element] for element in element_names(name, made, point)]
    return values


def holds(lists: Lists, point: Point) -> bool:
    return all(element.name in point and element.admits(point[element.name]) for element in elements(lists, point))


def are_bounded(lists: Lists) -> bool:
    return all(made.low and made.high for made in lists.values())


def count(lists: Lists, sizes: Point) -> int:
    """How many ways there are to complete the sizes, up to about 2**64. The lists must be bounded."""
    return math.prod(len(range(e.low or 0, e.high or 0)[: 2**62]) for e in itertools.islice(elements(lists, sizes), 64))


def every(lists: Lists, sizes: Point) -> Iterator[Point]:
    """Each completion of the sizes, smallest first. The lists must be bounded."""
    ranges = {}
    for name, low, high in elements(lists, sizes):
        assert low is not None and high is not None
        ranges[name] = range(low, high)
    return ({**sizes, **values} for values in boxes.points(ranges))


def samples(lists: Lists, sizes: Point, marks: Iterable[int] = ()) -> Iterator[Point]:
    """Some completions of the sizes: plain values, then the sizes and the marks, in all places or in one."""
    found = list(itertools.islice(elements(lists, sizes), _LONGEST + 1))
    if not found:
        yield sizes
    if not found or len(found) > _LONGEST or not all(element.plainest for element in found):
        return
    plain = [element.plainest for element in found]
    rows = list(itertools.islice(itertools.product(*plain), _COMBINATIONS))
    rows.append(tuple(values[0] + at for at, values in enumerate(plain)))
    for mark in dict.fromkeys([1, *sizes.values(), *marks]):
        rows.append((mark,) * len(found))
        for odd, usual in itertools.product((0, len(found) - 1), (0, 1)):
            rows.append(tuple(mark if at == odd else values[usual % len(values)] for at, values in enumerate(plain)))
    for row in dict.fromkeys(rows):
        if all(element.admits(value) for element, value in zip(found, row, strict=True)):
            yield {**sizes, **{element.name: value for element, value in zip(found, row, strict=True)}}


def sentence(name: str, made: Input) -> str:
    bounds = [f"at least {made.low}"] * bool(made.low) + [f"below {made.high}"] * bool(made.high)
    each = f", each {' and '.join(bounds)}" if bounds else ""
    return f"`{name}` is any list of integers of length {made.shape[0]}{each}."
