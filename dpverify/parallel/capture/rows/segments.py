"""An axis that data orders or shortens is a row of segments. Each is a dense tensor with a filter.

The rows of `x[keys.argsort()]`, for keys from 0 to 2, are three segments. Each has all of x as its dense tensor, and
the filters are `keys == 0`, `keys == 1` and `keys == 2`. Nothing writes a segment's dense tensor.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.rows.counts import Count, total

aten = torch.ops.aten


@dataclass(frozen=True)
class Filter:
    """Which rows of a dense tensor a segment has. Segments with equal filters pair the same dense rows."""

    length: int  # of the dense tensor
    count: Count
    name: Hashable = None  # of the mask; None if all rows pass
    # None if the rows keep their order. Else it names an order that is not known, and in which the rows of neighbours
    # with that name are mixed.
    order: Hashable = None
    mask: Any = field(default=None, compare=False)

    @staticmethod
    def whole(length: int) -> Filter:
        return Filter(length, Count(length))

    @staticmethod
    def repeating(count: Count) -> Filter:
        """One dense row stands for so many."""
        return Filter(1, count)

    @property
    def repeats(self) -> bool:
        return self.name is None and self.length == 1


class Pointers(NamedTuple):
    """Positions along an axis. Each row holds that of the row with its own dense number in one of the targets."""

    axis: tuple[Filter, ...]
    targets: tuple[int, ...]  # just one of these segments has such a row


class Segment(NamedTuple):
    filter: Filter
    value: Any  # a dense tensor, or Pointers

    @property
    def dense(self) -> Any:
        if isinstance(self.value, Pointers):
            raise Unmodelled("positions among rows that data chose are modelled only as an index into those rows")
        return self.value

    def masked(self, axis: int = 0) -> Any:
        """With zeros in the rows that do not pass."""
        if self.filter.repeats and self.filter.count != Count(1):
            raise Unmodelled("a sum over copies of a row, whose number depends on data, is not modelled")
        return kept(self.filter.mask, self.dense, axis)


class Rows(NamedTuple):
    """What a tensor holds."""

    axis: int
    length: Any  # as Python sees it
    segments: Sequence[Segment]

    @property
    def filters(self) -> tuple[Filter, ...]:
        return tuple(segment.filter for segment in self.segments)


def kept(mask: Any, dense: Any, axis: int = 0, other: Any = None) -> Any:
    if mask is None:
        return dense
    flags = mask.view([-1 if dim == axis else 1 for dim in range(dense.dim())])
    if other is None and dense.dtype is torch.bool:
        return flags & dense
    return aten.where.self(flags, dense, aten.new_zeros(dense, []) if other is None else other)


def cut(segments: Sequence[Segment], count: Count) -> tuple[list[Segment], list[Segment]]:
    """The segments of the first so many rows, and the others."""
    before, after = list[Segment](), list(segments)
    while count and after:
        first = after.pop(0)
        rest = first.filter.count - count
        if first.filter.repeats and rest and rest.low >= 0 and count.low >= 0:
            after.insert(0, Segment(Filter.repeating(rest), first.value))
            first = Segment(Filter.repeating(count), first.value)
        before.append(first)
        count -= first.filter.count
    if count:
        raise Unmodelled("rows that data chose are cut at a position that is not known to be the end of a group")
    if before and after and before[-1].filter.order is not None and before[-1].filter.order == after[0].filter.order:
        raise Unmodelled("rows are cut among equal keys, whose order a sort that is not stable leaves open")
    return before, after


def aligned(*operands: Sequence[Segment]) -> Iterator[tuple[Filter, list[Segment]]]:
    """Goes through several axes together. A repeated row goes with any filter."""
    left = [list(segments) for segments in operands]
    mixing, ended = None, False  # the order of the latest rows, and whether copies of a row ended with them
    while all(left):
        heads = [segments[0].filter for segments in left]
        fitting = (one for one in heads if all(_holds(other, one) for other in heads))
        if (common := next(fitting, None)) is None or (ended and mixing is not None and common.order == mixing):
            break
        mixing, ended = common.order, any(head.repeats and head.count == common.count for head in heads)
        yield common, [segments[0] for segments in left]
        for segments, head in zip(left, heads, strict=True):
            rest = head.count - common.count
            segments[:1] = [Segment(Filter.repeating(rest), segments[0].value)] if rest else []
    if any(left):
        raise Unmodelled("tensors are paired row by row, but data chose or ordered their rows in different ways")


def _holds(head: Filter, part: Filter) -> bool:
    return head == part or (head.repeats and (head.count - part.count).low >= 0)


def spread(segment: Segment, common: Filter, axis: int = 0) -> Segment:
    """An aligned segment, under the common filter."""
    if segment.filter.length == common.length:
        return Segment(common, segment.value)
    shape = [common.length if dim == axis else -1 for dim in range(segment.dense.dim())]
    return Segment(common, segment.dense.expand(shape))


def count_in(segments: Sequence[Segment]) -> Count:
    return total(segment.filter.count for segment in segments)
