"""Judges what the ranks of a partition returned at one size, and draws it."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from dpverify.base.results import Mark, Row, Slot, SlotTable, window
from dpverify.layouts.kinds.partition.comparing import repeats
from dpverify.layouts.kinds.partition.runs import SHORT, Repeat, Runs, compressed, gathered, thinned

Shard: TypeAlias = list[Any] | Runs
Call: TypeAlias = Callable[[int | str], str]  # the code that calls the function for a rank

_PLAIN = {int, type(None)}


def shard_of(returned: Any, k: int) -> Shard:
    """The slots in what a function returned. Integers of any type become Python's."""
    if isinstance(getattr(type(returned), "__len__", None), FunctionType) and not isinstance(returned, Runs):
        operator.length_hint(returned)  # as list() does, so that a sampler of negative length fails here too
    slots = gathered(returned.tolist() if hasattr(returned, "tolist") else returned, most=16 * k + 2**22)
    if isinstance(slots, Runs):
        return Runs(Repeat(_integer(run.value), run.times) if isinstance(run, Repeat) else run for run in slots.runs)
    if not set(map(type, slots)) <= _PLAIN:
        slots = [_integer(slot) for slot in slots]
    return compressed(slots) if len(slots) > SHORT else slots


def _integer(slot: Any) -> Any:
    try:
        return int(operator.index(slot))
    except TypeError:
        return None if slot is None else Stray(f"{slot!r:.40}", type(slot).__name__)


class Stray(NamedTuple):
    """A slot that is neither padding nor an integer."""

    text: str
    kind: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Fault:
    message: str
    ranks: tuple[int, ...]  # those to draw, the most to blame first
    test: str  # code that fails
    coordinate: Any = None
    expected: str | None = None
    found: str | None = None


def size_of(shard: Shard) -> int:
    return shard.size if isinstance(shard, Runs) else len(shard)


def position(shard: Shard, value: Any, start: int = 0) -> int | None:
    if isinstance(shard, Runs):
        return shard.find(value, start)
    return shard.index(value, start) if value in shard[start:] else None


def _slots(count: int, noun: str = "slot") -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


class Shards:
    """Each property is a method that gives its first fault, or None."""

    def __init__(self, k: int, owners: int, shards: Mapping[int, Shard], wanted: Shard, call: Call) -> None:
        self.k, self.owners, self.shards, self.call = k, owners, shards, call
        *held, self.wanted = thinned([*shards.values(), wanted], SlotTable.SLOTS + 1)
        self.held = dict(zip(shards, held, strict=True))
        self.all = [slot for slot in chain.from_iterable(held) if slot is not None]
        self.seen = set(self.all)

    def in_bounds(self) -> Fault | None:
        if set(map(type, self.seen)) <= {int} and (not self.seen or 0 <= min(self.seen) <= max(self.seen) < self.k):
            return None
        rank, slot = next((r, slot) for r, slots in self.held.items() for slot in slots if self._strays(slot))
        bounds = f"coordinates lie in range({self.k})"
        if type(slot) is int:
            message, test = f"rank {rank} holds {slot}, but {bounds}", f"0 <= c < {self.k}"
        else:
            kind = slot.kind if isinstance(slot, Stray) else type(slot).__name__
            message, test = f"rank {rank} holds {slot}, a {kind} and not an integer", "isinstance(c, int)"
        return Fault(message, (rank,), f"assert all(c is None or {test} for c in {self.call(rank)})", slot)

    def _strays(self, slot: Any) -> bool:
        return slot is not None and not (type(slot) is int and 0 <= slot < self.k)

    @cached_property
    def lost(self) -> list[Any]:
        if len(self.shards) < self.owners:
            return []
        return [c for c in self.wanted if c not in self.seen and c is not None]

    def covered(self) -> Fault | None:
        if not self.lost:
            return None
        c = self.lost[0]
        beside = [r for r, shard in self.shards.items() if type(c) is int and (c - 1 in shard or c + 1 in shard)]
        test = f"assert any({c} in {self.call('rank')} for rank in range({self.owners}))"
        return Fault(f"coordinate {c} is lost: no rank holds it", tuple(beside[:2]), test, c)

    @cached_property
    def doubled(self) -> set[int]:
        if len(self.seen) == len(self.all):
            return set()
        return {c for c, times in Counter(self.all).items() if times > 1 and type(c) is int}

    def exclusive(self) -> Fault | None:
        if not self.doubled:
            return None
        c = min(self.doubled)
        first, *others = islice((rank for rank, slots in self.held.items() if c in slots), 2)
        if not others:
            test = f"assert list({self.call(first)}).count({c}) == 1"
            return Fault(f"coordinate {c} is doubled: rank {first} holds it more than once", (first,), test, c)
        test = f"assert not ({c} in {self.call(first)} and {c} in {self.call(others[0])})"
        return Fault(
            f"coordinate {c} is doubled: ranks {first} and {others[0]} both hold it", (others[0], first), test, c
        )

    def few_repeats(self, allowed: int) -> Fault | None:
        if len(self.shards) < self.owners or (count := repeats(self.shards.values())) <= allowed:
            return None
        message = f"{_slots(count)} repeat{'s' * (count == 1)} a coordinate, but allow_repeats allows {allowed}"
        test = (
            f"held = [c for rank in range({self.owners}) for c in {self.call('rank')} if c is not None]\n"
            f"assert len(held) - len(set(held)) <= {allowed}"
        )
        return replace(self.exclusive() or Fault("", (), ""), message=message, test=test)

    def equal_lengths(self) -> Fault | None:
        lengths = {rank: size_of(shard) for rank, shard in self.shards.items()}
        if len(lengths) < self.owners or len(set(lengths.values())) == 1:
            return None
        short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
        message = f"rank {long} has {_slots(lengths[long])}, but rank {short} has {lengths[short]}"
        return Fault(message, (short, long), f"assert len(list({self.call(short)})) == len(list({self.call(long)}))")

    @cached_property
    def counts(self) -> dict[int, int]:
        return {rank: size_of(shard) - shard.count(None) for rank, shard in self.shards.items()}

    def _counting(self, rank: int) -> str:
        return f"sum(c is not None for c in {self.call(rank)})"

    def balanced(self) -> Fault | None:
        if not self.counts or max(self.counts.values()) - min(self.counts.values()) <= 1:
            return None
        few, many = min(self.counts, key=self.counts.__getitem__), max(self.counts, key=self.counts.__getitem__)
        message = (
            f"rank {many} holds {_slots(self.counts[many], 'coordinate')}, but rank {few} holds {self.counts[few]}"
        )
        return Fault(message, (many, few), f"assert {self._counting(many)} - {self._counting(few)} <= 1")

    def non_empty(self) -> Fault | None:
        rank = next((rank for rank, count in self.counts.items() if not count), None)
        if rank is None:
            return None
        return Fault(f"rank {rank} holds no coordinate", (rank,), f"assert {self._counting(rank)} > 0")

    def layout(self, fault: Fault, prop: str, raised: Iterable[int], mark_repeats: bool = True) -> SlotTable:
        """Ranks by slots, around the fault."""
        known = sorted({*self.shards, *raised})
        room = SlotTable.ROWS - bool(self.lost)
        near = window(known.index(fault.ranks[0]) if fault.ranks else 0, len(known), room)
        ranks = sorted([*dict.fromkeys([*fault.ranks, *(known[at] for at in near)])][:room])
        centres = {rank: self._centre(self.shards[rank], fault, prop) for rank in ranks if rank in self.shards}
        common = next((centres[rank] for rank in fault.ranks if centres.get(rank) is not None), 0) or 0
        longest = max((size_of(self.shards[rank]) for rank in centres), default=0)
        width = max(3, min(SlotTable.SLOTS, 72 // (len(str(self.k)) + 2)))  # to fit a terminal
        rows = []
        for rank in ranks:
            if rank not in self.shards:
                rows.append(Row(f"rank {rank}", (Slot("raises", "", "wrong"),)))
                continue
            shard, centre = self.shards[rank], centres[rank]
            total = longest if prop == "equal-lengths" else size_of(shard)
            shown = window(common if centre is None else centre, total, width)
            slots = [self._slot(value, mark_repeats) for value in shard[shown.start : shown.stop]]
            slots += [Slot("-", "", "lost")] * (len(shown) - len(slots))
            rows.append(Row(f"rank {rank}", tuple(slots), shown.start, shown.stop < total))
        if self.lost:
            missing = tuple(Slot(str(c), str(c), "lost") for c in self.lost[:width])
            rows.append(Row("no rank", missing, more=len(self.lost) > width))
        return SlotTable("the coordinates that each rank holds", tuple(rows), self.owners - len(ranks))

    def _centre(self, shard: Shard, fault: Fault, prop: str) -> int | None:
        c = fault.coordinate
        if c is None:
            return size_of(self.shards[fault.ranks[0]]) if prop == "equal-lengths" else None
        found = (position(shard, near) for near in ((c, c - 1, c + 1) if type(c) is int and self.lost else (c,)))
        return next((at for at in found if at is not None), None)

    def _slot(self, value: Any, mark_repeats: bool) -> Slot:
        if value is None:
            return Slot("pad", "pad", "padding")
        mark: Mark = "wrong" if self._strays(value) else "doubled" if mark_repeats and self._is_doubled(value) else "ok"
        return Slot(f"{value!s:.20}", str(value) if mark == "ok" else "", mark)

    def _is_doubled(self, value: int) -> bool:
        return bool(self.doubled) and sum(shard.count(value) for shard in self.shards.values()) > 1
