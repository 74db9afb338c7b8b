"""Finds the cells of a tensor by following the graph back to the keys, and through collectives."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import torch

from dpverify.parallel.capture.fake.tape import FakeTape
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.recording.events import items_of
from dpverify.parallel.capture.rows.cells import Cells, Parcel
from dpverify.parallel.capture.rows.counting import Counting, added, fits
from dpverify.parallel.capture.rows.counts import Array, Key
from dpverify.parallel.capture.rows.writes import Writes, span
from dpverify.parallel.graph.collectives import SENDS_BLOCKS, Collective
from dpverify.parallel.graph.operations import (
    Completed,
    Constant,
    Given,
    Operation,
    View,
)

_LONGEST, _DEEPEST, _WIDEST = 2**23, 40, 2**10  # elements of a storage, operations in a chain, and values of a key
_UNWRITTEN = -1


class Provenance:
    def __init__(self, tape: FakeTape, bounds: Mapping[str, tuple[int, int]]) -> None:
        """`bounds` has the lowest and the highest value of some inputs."""
        self.cells, self._tape, self._bounds = Cells(), tape, bounds
        self.writes = Writes(tape)
        self._notes: dict[int, Sequence[Any]] = {}
        self._memory: dict[tuple[int, int], Array] = {}  # what each write put in its storage

    def of(self, tensor: Any) -> Array:
        view = self._tape.told(tensor)
        try:
            with memory.unseen():
                return self._read(len(self._tape.events), _DEEPEST, view)
        except Exception as error:  # it is no error of the user's code
            self._tape.obstacle(f"integers from data could not be followed ({type(error).__name__}: {error})")

    def parcels(self, call: Collective) -> list[Parcel] | None:
        """For its peers. Floats are followed only if they are few, as counts are."""
        few = all(each.numel() <= (_WIDEST if each.is_floating_point() else _LONGEST) for each in call.sent)
        return [self.cells.packed(self.of(tensor).ravel()) for tensor in call.sent] if few else None

    def completed(self, call: Collective, parcels: Sequence[Any]) -> None:
        self._notes[call.number] = parcels

    def _read(self, before: int, depth: int, view: View) -> Array:
        if not depth or not _is_followed(view):
            return np.zeros([size if _is_followed(view) else 1 for size in view.shape], np.int64)
        places, found = _places(view), np.full(view.shape, _UNWRITTEN)
        for at, output, written, name in reversed(self.writes.to(view.storage)):
            if at >= before or (written is not None and not all(written.shape)):
                continue
            if written is None or written.dtype is not view.dtype or not _is_followed(written):
                break
            if (at, output) not in self._memory:
                self._memory[at, output] = held = np.full(span(written) + 1, _UNWRITTEN)
                held[_places(written)] = self._written(at, output, written, name, depth - 1)
            found = np.where(found == _UNWRITTEN, self._memory[at, output].take(places, mode="clip"), found)
            if _UNWRITTEN not in found:
                break
        return np.asarray(np.maximum(found, 0))

    def _written(self, at: int, output: int, view: View, name: bytes, depth: int) -> Any:
        event = self._tape.events[at]
        found = None
        bounds: tuple[int, ...] | None = (0, 1) if view.dtype is torch.bool else None
        if isinstance(event, Constant) and not view.dtype.is_complex:
            numbers = memory.from_bytes(event.data, memory.dtype_name(view.dtype), view.shape)
            wide = torch._C.TensorBase.to(numbers, torch.float64 if view.dtype.is_floating_point else torch.int64)
            found = self.cells.constants(torch._C.TensorBase.numpy(wide))
        elif isinstance(event, Given):
            bounds = bounds or self._bounds.get(event.name)
        elif isinstance(event, Completed):
            found = self._received(self.writes.calls[event.number], output)
        elif isinstance(event, Operation):
            step = Counting(self.cells, event, output, partial(self._read, at, depth))
            if all(_is_followed(item) for item in items_of([event.args]) if isinstance(item, View)):
                found = step.cells()
            if not bounds and (found is None or not found.all()):
                bounds = step.bounds()
        if (found is None or not found.all()) and bounds and 0 <= bounds[1] - bounds[0] < _WIDEST:
            return self.cells.of_key(Key(name, math.prod(view.shape), *bounds), view.shape)
        return 0 if found is None else found

    def _received(self, call: Collective, output: int) -> Array | None:
        notes, cells = self._notes.get(call.number), self.cells
        if not notes or None in notes or call.kind == "reduce" or call.reduction not in (None, "sum"):
            return None
        blocks = []
        for parcels in filter(None, notes):
            sent = [cells.unpacked(parcel) for parcel in parcels]
            if call.kind in SENDS_BLOCKS:
                sent = sent if len(sent) > 1 else np.split(sent[0], len(call.members))
            blocks.append(sent[call.members.index(self._tape.process) if call.kind in SENDS_BLOCKS else 0])
        view = call.received[output]
        if call.reduction:
            if view.dtype.is_floating_point:
                return None
            summed = reduce(partial(cells.mapped, added), blocks)
            blocks = [cells.mapped(lambda meaning: meaning if fits(meaning, view.dtype) else None, summed)]
        start = sum(math.prod(each.shape) for each in call.received[:output])
        return np.concatenate(blocks)[start : start + math.prod(view.shape)].reshape(view.shape)


def _is_followed(view: View) -> bool:
    return max(math.prod(view.shape), span(view)) <= _LONGEST


def _places(view: View) -> Array:
    steps = zip(np.indices(view.shape, sparse=True), view.strides, strict=True)
    return np.asarray(sum((index * stride for index, stride in steps), view.offset))
