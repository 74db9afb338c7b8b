"""An all-to-all of rows that data chose, as three collectives: of the segments' lengths, their masks and their rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake.storages import CPU
from dpverify.parallel.capture.ranks.backends import KINDS
from dpverify.parallel.capture.ranks.collectives import Collectives
from dpverify.parallel.capture.ranks.cuda import marks
from dpverify.parallel.capture.ranks.groups import Group
from dpverify.parallel.capture.rows.counts import Count, total
from dpverify.parallel.capture.rows.lengths import count_of
from dpverify.parallel.capture.rows.segments import Filter, Rows, Segment
from dpverify.parallel.capture.rows.store import Store, buffer_of, is_ragged

aten = torch.ops.aten
_DETAIL = "(of rows that data chose)"


class Outline(NamedTuple):
    """What a receiver is told of one segment."""

    length: int
    rows: Count
    order: Hashable
    shape: tuple[int, ...]  # of one row


class Exchange:
    def __init__(
        self, store: Store, collectives: Collectives, dense: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        """Operations are recorded within `dense`."""
        self._store, self._collectives, self._dense = store, collectives, dense
        self.told: list[list[Outline]] | None = None  # to each member, while the others are awaited
        self.heard: Sequence[Any] = ()  # what each member told

    def start(self, name: str, group: Group, sent: Sequence[Any], received: Sequence[Any], **options: Any) -> int:
        starter, size = self._collectives.starter, len(group.members)
        if KINDS[name] != "all_to_all" or len(sent) != size or len(received) != size:
            raise Unmodelled(
                f"{name} of rows that data chose is modelled only as an all-to-all with a split for each rank"
            )
        if starter.order.in_batch or self._collectives.devices.order.active:
            raise Unmodelled(
                "an all-to-all of rows that data chose is not modelled in a batch, or beside other streams"
            )
        if not all(block.is_contiguous() for block in (*sent, *received)):
            raise Unmodelled("an all-to-all of rows that data chose is modelled only for contiguous tensors")
        device = starter.device_of(group, (*sent, *received))
        for backend in starter.backends(name, group, device):
            if name in backend.same_shapes:  # the dense blocks may have one shape where the real ones do not
                raise Unmodelled(f"{name} on {backend.title} takes blocks of one shape, but data decides these shapes")
        # Not the order's, which on NCCL would complete earlier calls too, and so hide that one is never waited for.
        wait = self._collectives.rank.wait

        def begin(name: str, given: Sequence[Any], wanted: Sequence[Any]) -> int:
            for tensor in (*given, *wanted):
                marks.put(tensor, device)
            return starter.start(name, group, given, wanted, detail=_DETAIL)

        with self._dense():
            blocks = [self._segments(block) for block in sent]
            flags = [_joined([each.filter.mask for each in some], torch.bool) for some in blocks]
            rows = [
                _joined([each.dense for each in some], block.dtype) for some, block in zip(blocks, sent, strict=True)
            ]
            own, everyone = aten.zeros([1], dtype=torch.uint8, device=CPU), _empty(size, torch.uint8)
        self.told = [[Outline(*_facts(each.filter), tuple(each.dense.shape[1:])) for each in some] for some in blocks]
        wait(begin("all_gather_single", [own], [everyone]))
        self.told = None
        coming = [told[group.position] for told in self.heard]
        for source, block, some in zip(group.members, received, coming, strict=True):
            if count_of(block.shape[0]) != total(each.rows for each in some) or any(
                o.shape != block.shape[1:] for o in some
            ):
                raise Unmodelled(f"in {name}, rank {source} is not known to send as many rows as this rank expects")
        with self._dense():
            masks = [_empty(sum(each.length for each in some), torch.bool) for some in coming]
            data = [_empty(len(m) * math.prod(b.shape[1:]), b.dtype) for m, b in zip(masks, received, strict=True)]
        wait(begin("all_to_all_single", flags, masks))
        number = begin(name, rows, data)
        for block in filter(is_ragged, sent):
            buffer_of(block).sending.append(number)  # type: ignore[union-attr]
        with self._dense():
            filled = [
                block for block, *its in zip(received, coming, masks, data, strict=True) if self._fill(block, *its)
            ]
        for block in filled:
            buffer_of(block).receiving.append(number)  # type: ignore[union-attr]
        return number

    def _segments(self, block: Any) -> Sequence[Segment]:
        rows = self._store.read(block)
        if rows.axis or any(each.mask is None for each in rows.filters):
            raise Unmodelled("an all-to-all that sends rows that data chose together with others is not modelled")
        return rows.segments

    def _fill(self, block: Any, outlines: Sequence[Outline], masks: Any, data: Any) -> bool:
        if not outlines:
            return False
        lengths, segments = [each.length for each in outlines], []
        parts = data.view(-1, *block.shape[1:]).split(lengths)
        for outline, mask, dense in zip(outlines, masks.split(lengths), parts, strict=True):
            segments.append(Segment(self._store.filter(mask, outline.order), dense))
        self._store.write(block, Rows(0, block.shape[0], segments))
        return True


def _facts(own: Filter) -> tuple[int, Count, Hashable]:
    return own.length, own.count, own.order


def _empty(length: int, dtype: Any) -> Any:
    return aten.empty.memory_format([length], dtype=dtype, device=CPU)


def _joined(parts: Sequence[Any], dtype: Any) -> Any:
    return aten.cat(parts).flatten() if parts else _empty(0, dtype)
