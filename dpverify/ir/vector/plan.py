"""Turns iterations of a loop nest into sweeps over strided views, if their order cannot matter.

Planning reads and writes no memory, so a nest that is given up on can still be run word by word.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dpverify.ir.evaluate import Values
from dpverify.ir.program import WORD, Address, Arithmetic, Block, Copy, If, Loop, Statement, Store
from dpverify.ir.terms import var
from dpverify.ir.vector.boxes import Affine, Box, Split
from dpverify.ir.vector.sweeps import Sweep, Words

_COPIED_WORD = var("word of a copy")
_OVERLAP_WORK = 2000  # candidates that NumPy may try before it gives up on whether two views share a word
_MOST_AXES = 32  # NumPy's limit before version 2


class Unsure(Exception):
    """The iterations may fault, leave, call or depend on each other. Fewer of them may not."""


class Irregular(Exception):
    """The iterations split into so many boxes that sweeps would gain nothing."""


class _Access(NamedTuple):
    view: Words
    box: Box
    place: Affine  # bytes from the start of the region's first copy
    writes: bool


def plan(loop: Loop, rounds: range, values: Values, memory: Mapping[str, Words], splits: int) -> list[Sweep]:
    """Sweeps that do what these rounds of the loop do. Raises Unsure, or Irregular after `splits` splits."""
    planner = _Planner(memory, splits)
    planner.block(loop.body, Box(values, (), {}).inside(loop.variable, rounds.start, rounds.stop - rounds.start))
    return planner.sweeps


class _Planner:
    def __init__(self, memory: Mapping[str, Words], splits: int) -> None:
        self.memory, self.splits = memory, splits
        self.sweeps: list[Sweep] = []
        self.accesses: defaultdict[str, list[_Access]] = defaultdict(list)

    def block(self, block: Block, box: Box) -> None:
        for statement in block:
            parts = [box]
            while parts:
                try:
                    self.statement(statement, parts.pop())
                except Split as split:
                    self.splits -= 1
                    if self.splits < 0:
                        raise Irregular from None
                    parts += reversed(split.parts)

    def statement(self, s: Statement, box: Box) -> None:
        """Records nothing before the last point at which the box may split."""
        match s:
            case If():
                self.block(s.then if box.holds(s.condition) else s.otherwise, box)
            case Loop() if s.variable not in box.variables:
                if (count := box.constant(box.value(s.count))) > 0:
                    self.block(s.body, box.inside(s.variable, 0, count))
            case Store():
                value = box.value(s.value)
                (to,) = self.views(box, s.to)
                self.sweeps.append(Sweep("copy", to, (_table(value, box),)))
            case Arithmetic():
                to, *reads = self.views(box, s.to, s.a, s.b)
                self.sweeps.append(Sweep(s.op, to.view(np.float64), tuple(read.view(np.float64) for read in reads)))
            case Copy():
                words, part = divmod(box.constant(box.value(s.size)), WORD)
                if part or words < 0:
                    raise Unsure
                if words:
                    to, source = self.views(box, s.to, s.source, words=words)
                    self.sweeps.append(Sweep("copy", to, (source,)))
            case _:
                raise Unsure

    def views(self, box: Box, *addresses: Address, words: int = 1) -> list[Words]:
        """The words that a command writes (the first address) and reads, each with one axis for each of the box's."""
        places = [(box.value(address.index), box.value(address.offset)) for address in addresses]
        if words > 1:
            box = box.inside(_COPIED_WORD, 0, words)
            places = [(Affine(i.start, (*i.steps, 0)), Affine(o.start, (*o.steps, WORD))) for i, o in places]
        views: list[Words] = []
        for address, (index, offset) in zip(addresses, places, strict=True):
            access = _locate(self.memory[address.region], box, index, offset, writes=not views)
            earlier = self.accesses[address.region]
            if any(_clash(access, other) for other in earlier):
                raise Unsure
            earlier.append(access)
            views.append(access.view)
        return views


def _locate(region: Words, box: Box, index: Affine, offset: Affine, writes: bool) -> _Access:
    copies, length = region.shape
    (first_copy, last_copy), (first_byte, last_byte) = box.ends(index), box.ends(offset)
    aligned = not any(part % WORD for part in (offset.start, *offset.steps))
    in_bounds = first_copy >= 0 and last_copy < copies and first_byte >= 0 and last_byte < length * WORD
    place = offset.plus(index.times(length * WORD))
    if not (aligned and in_bounds) or (writes and _repeats(place, box)):
        raise Unsure
    if not region.flags.c_contiguous or len(box.shape) > _MOST_AXES:
        raise Unsure
    return _Access(np.ndarray(box.shape, np.uint64, region.data, place.start, place.steps), box, place, writes)


def _repeats(place: Affine, box: Box) -> bool:
    """Whether two positions may be one word. They are not if each stride clears all the smaller ones together."""
    reach = 0
    for stride, extent in sorted(zip(map(abs, place.steps), box.shape, strict=True)):
        if extent > 1 and stride <= reach:
            return True
        reach += stride * (extent - 1)
    return False


def _clash(a: _Access, b: _Access) -> bool:
    """Whether the order of two accesses may matter, other than within one iteration, where sweeps keep it."""
    if not (a.writes or b.writes) or (a.place == b.place and a.box == b.box):
        return False
    try:
        return np.shares_memory(a.view, b.view, _OVERLAP_WORK)  # type: ignore[arg-type, unused-ignore]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def _table(value: Affine, box: Box) -> Words:
    """The form's value modulo 2^64 at each position."""
    table = np.full((1,) * len(box.shape), value.start % 2**64, np.uint64)
    for axis, (step, extent) in enumerate(zip(value.steps, box.shape, strict=True)):
        if step:
            along = np.arange(extent, dtype=np.uint64) * np.uint64(step % 2**64)
            table = table + along.reshape(-1, *[1] * (len(box.shape) - axis - 1))
    return np.broadcast_to(table, box.shape)
