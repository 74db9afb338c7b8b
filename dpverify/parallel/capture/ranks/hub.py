"""Matches the ranks' collectives and computes what each member receives. It knows nothing of processes.

A call completes only when every member has made it, so no send or broadcast is buffered.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import torch

from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.ranks.outcome import Call, Mismatch

_COMBINE: Mapping[str, Callable[[Any, Any], Any]] = {
    "sum": torch.add,
    "avg": torch.add,
    "product": torch.mul,
    "min": torch.minimum,
    "max": torch.maximum,
    "band": torch.bitwise_and,
    "bor": torch.bitwise_or,
    "bxor": torch.bitwise_xor,
}


@dataclass(frozen=True)
class Offer:
    """A call as its rank hands it in."""

    rank: int
    call: Call
    blocks: Sequence[bytes] | None  # one for each of `call.sent`; None if its buffers hold no data
    note: bytes  # the observer's, pickled

    @property
    def key(self) -> tuple[int, int]:
        return self.rank, self.call.number


@dataclass(frozen=True)
class Delivery:
    data: bytes | None  # the received blocks, end to end; None if the rank gets nothing, or a sender has no data
    notes: Sequence[bytes]
    source: int  # for a receive, the sender's position among the members


class Hub:
    def __init__(self) -> None:
        self.deliveries: dict[tuple[int, int], Delivery] = {}  # by rank and number, until they are fetched
        self.meetings: list[tuple[tuple[int, int], ...]] = []
        self._mismatches: list[Mismatch] = []
        self._broken: set[object] = set()  # nothing completes after a mismatch in the same queue
        # A queue for each group and member, and for each end of each (group, sender, receiver, tag).
        self._queues: defaultdict[tuple[Any, int], deque[Offer]] = defaultdict(deque)

    def add(self, offer: Offer) -> None:
        call = offer.call
        if call.kind not in ("send", "recv"):
            self._queues[call.group, offer.rank].append(offer)
            self._meet(call.group, call.members)
            return
        peer = None if call.root is None else call.members[call.root]
        ends = (offer.rank, peer) if call.kind == "send" else (peer, offer.rank)
        self._queues[(call.group, *ends, call.tag), call.kind == "recv"].append(offer)
        self._meet((call.group, *ends, call.tag), (0, 1))

    def match_any_source(self) -> bool:
        """Gives one receive from any source the send of the lowest rank that waits for it. False if there is none."""
        for offer in self._unmet():
            call = offer.call
            if call.kind == "recv" and call.root is None:
                for sender in call.members:
                    route = (call.group, sender, offer.rank, call.tag)
                    if self._queues[route, 0] and route not in self._broken:
                        self._queues[route, 1].append(self._queues[(call.group, None, *route[2:]), 1].popleft())
                        self._meet(route, (0, 1))
                        return True
        return False

    def mismatch(self, waiting: Mapping[int, Call]) -> Mismatch | None:
        """Once no rank can go on, what went wrong. `waiting` has the call at which each unfinished rank is stuck."""
        if self._mismatches:
            return min(self._mismatches, key=lambda found: sorted((n, rank) for rank, n in found.calls))
        unmet = self._unmet()
        if not unmet:
            return None
        first = next((offer for offer in unmet if waiting.get(offer.rank) == offer.call), unmet[0])
        call = first.call
        if call.kind in ("send", "recv"):
            absent = [rank for rank in call.members if rank != first.rank] or [first.rank]
            absent = absent if call.root is None else [call.members[call.root]]
        else:
            position = self._queues[call.group, first.rank].index(first)
            absent = [rank for rank in call.members if len(self._queues[call.group, rank]) <= position]
        other = waiting.get(absent[0])
        instead = f"waits in {other}{_within(other, call)}" if other else "returns without a matching call"
        text = f"rank {first.rank} calls {call}{_within(call, other)}, but rank {absent[0]} {instead}"
        return Mismatch(text, (first.key, *([(absent[0], other.number)] if other else [])))

    def _unmet(self) -> list[Offer]:
        return sorted((offer for queue in self._queues.values() for offer in queue), key=lambda offer: offer.key)

    def _meet(self, name: object, ends: Sequence[int]) -> None:
        queues = [self._queues[name, end] for end in ends]
        while all(queues) and name not in self._broken:
            offers = [queue[0] for queue in queues]
            if found := _disagreement(offers):
                self._mismatches.append(found)
                self._broken.add(name)
                return
            notes, source = [offer.note for offer in offers], offers[0].call.members.index(offers[0].rank)
            for queue, data in zip(queues, _results(offers), strict=True):
                self.deliveries[queue.popleft().key] = Delivery(data, notes, source)
            self.meetings.append(tuple(offer.key for offer in offers))


def _within(call: Call, other: Call | None) -> str:
    return f" in the group of ranks {list(call.members)}" if other and other.group != call.group else ""


def _disagreement(offers: Sequence[Offer]) -> Mismatch | None:
    def terms(call: Call) -> tuple[object, ...]:
        if call.kind in ("send", "recv"):
            return (call.dtype,)
        return call.kind, call.members, call.dtype, call.reduction, call.root, call.detail

    first = offers[0]
    for other in offers[1:]:
        if terms(other.call) != terms(first.call):
            text = f"rank {first.rank} calls {first.call}, but rank {other.rank} calls {other.call}"
            return Mismatch(text, (first.key, other.key))
    for i, sender in enumerate(offers):
        for j, receiver in enumerate(offers):
            if sender.call.sent and receiver.call.received:
                given, wanted = _block(sender.call.sent, j), _block(receiver.call.received, i)
                if given != wanted:
                    gives = f"rank {sender.rank} gives {given} element{'s' * (given != 1)}"
                    text = f"in {sender.call.name}, {gives}, but rank {receiver.rank} expects {wanted} from it"
                    return Mismatch(text, (sender.key, receiver.key))
    return None


def _block(blocks: Sequence[Any], position: int) -> Any:
    return blocks[position if len(blocks) > 1 else 0]


def _results(offers: Sequence[Offer]) -> list[bytes | None]:
    """Each receiver gets a block from each sender, and either reduces them or joins them."""
    if any(offer.blocks is None for offer in offers):
        return [None] * len(offers)
    call, senders = offers[0].call, [offer.blocks for offer in offers if offer.blocks]
    shared = all(len(sender) == 1 for sender in senders)
    results: list[bytes | None] = []
    data = None
    for position, offer in enumerate(offers):
        if not offer.call.received or (call.kind == "reduce" and position != call.root):
            results.append(None)
            continue
        if data is None or not shared:
            blocks = [_block(sender, position) for sender in senders]
            data = _reduced(blocks, call.dtype, call.reduction) if call.reduction else b"".join(blocks)
        results.append(data)
    return results


def _reduced(blocks: Sequence[bytes], dtype: str, reduction: str) -> bytes:
    if len(blocks) == 1:
        return blocks[0]
    total = reduce(_COMBINE[reduction], (memory.from_bytes(block, dtype) for block in blocks))
    if reduction == "avg":
        whole = not (total.is_floating_point() or total.is_complex())
        total = torch.div(total, len(blocks), rounding_mode="trunc" if whole else None)
    return memory.read(total)
