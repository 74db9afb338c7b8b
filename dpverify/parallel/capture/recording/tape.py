"""The record as it is being made: the storages that it knows, and which of them hold more than constants."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import Strided, plain
from dpverify.ir.terms import Term
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, Index
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.ranks.patching import TORCH, caller
from dpverify.parallel.capture.recording.events import Branch, Drawn, Filled, Pin, Read, Resized, Values, View
from dpverify.parallel.capture.recording.ledger import Ledger
from dpverify.parallel.ops.meanings.arrays import sort_of

BASE = torch._C.TensorBase
# DDP's C++ writes shapes and the order of its buckets straight into new tensors.
_FILL_IN_CPP = tuple(os.path.join(TORCH, *path) for path in (("distributed", "utils.py"), ("nn", "parallel", "")))
_MOST_ELEMENTS, _MOST_EVENTS = 400_000, 400_000
_STATE_BYTES = 5048  # the least that Generator.set_state takes, which reads them straight from memory


@dataclass
class Storage:
    number: int
    real: Any  # kept alive, so that no other takes its address
    varies: bool = False  # its contents may depend on data or sizes
    hollow: bool = False  # it holds no data
    exposed: bool = False  # something that is not torch can read it at any time
    blank: Any = None  # the tensor, if it is of integers and nothing has been written since it was allocated
    contents: bytes = b""  # as the last recorded write left them

    @property
    def shared(self) -> bool:
        """Whether NumPy or another library can reach its memory."""
        return not self.hollow and (self.exposed or not self.real.resizable())


class Tape(Ledger):
    def __init__(self, process: int, sizes: Mapping[str, int] | None, decisions: Sequence[bool]) -> None:
        super().__init__(process, sizes)
        self.storages: dict[int, Storage] = {}
        self._decisions = list(decisions)
        self.may_seed = False  # a tensor that depends on data has been fit to serve as a generator's state

    def obstacle(self, text: str) -> None:
        """The record proves nothing. A run with data goes on unrecorded, since it may still show a fault."""
        self.note_obstacle(text)
        if self.sizes is not None:
            raise Unmodelled(text, *self.place())

    def add(self, event: Any) -> None:
        if self.record.obstacle is None:
            self.record.events.append(event)
            if len(self.record.events) > _MOST_EVENTS:
                self.obstacle("it carries out too many operations to record")

    def branch(self, condition: Expr, value: bool) -> bool:
        """Which way a condition on data goes: as the data says, or without data as this run was told."""
        if condition.op == "const":
            return value
        if self.sizes is not None:
            value = self._decisions.pop(0) if self._decisions else False
        self.add(Branch(condition, value, self.place()))
        return value

    def pin_number(self, number: Expr, value: int | float, how: str) -> None:
        if self.sizes is not None:
            self.obstacle(f"{how} needs the value of a number from a tensor")
        self.add(Pin(number, value, self.place(), how))

    def storage(self, tensor: Any, new: bool = False) -> Storage:
        """What a storage holds when it is first seen is constant, unless it is the `new` output of an operation."""
        real = BASE.untyped_storage(tensor)
        if (found := self.storages.get(real._cdata)) is None:
            found = self.storages[real._cdata] = Storage(len(self.storages), real)
            if not new:
                with memory.unseen():
                    whole = BASE.as_strided(tensor, (real.nbytes() // tensor.element_size(),), (1,), 0)
                self.add(Filled(self.view(whole), self.values(whole) or ()))
                self.written(found, False)
        return found

    def view(self, tensor: Any, new: bool = False) -> View:
        if tensor.layout is not torch.strided or tensor.is_nested or BASE.is_neg(tensor) or tensor._is_zerotensor():
            self.obstacle("a tensor that is sparse, nested or lazily negated is not modelled")
        sort_of(tensor.dtype)
        shape, strides, offset = tensor.shape, tensor.stride(), tensor.storage_offset()
        if self.sizes is None:
            return View(self.storage(tensor, new).number, tensor.dtype, Strided(tuple(shape), strides, offset))
        layout = Strided(tuple(map(_size, shape)), tuple(map(_size, strides)), _size(offset))
        return View(self.storage(tensor, new).number, tensor.dtype, layout)

    def values(self, tensor: Any) -> Values:
        storage = self.storage(tensor, True)
        if self.sizes is not None and (storage.varies or storage.hollow):
            return None
        if tensor.numel() > _MOST_ELEMENTS:
            raise Unmodelled(f"a tensor of {tensor.numel():,} elements is too large to record")
        if not memory.is_backed(tensor):
            raise Unmodelled("a tensor is used after its storage was freed")
        with memory.unseen():
            listed: list[Any] = BASE.tolist(tensor if tensor.dim() == 1 else BASE.reshape(tensor, -1))
        return listed

    def written(self, storage: Storage, varies: bool, tensor: Any = None) -> None:
        """After a recorded write, of `tensor` if it may have been of a part of the storage."""
        whole = tensor is None or (not storage.hollow and self.sizes is None and _fills(tensor, storage))
        storage.varies, storage.blank = varies or (storage.varies and not whole), None
        if not storage.hollow:
            storage.contents = _contents(storage)
            if varies and tensor is not None and tensor.dtype is torch.uint8:
                self.may_seed |= len(storage.contents) >= _STATE_BYTES
            if varies and tensor is not None and storage.shared:
                self.expose(tensor, "a write to memory that NumPy or another library shares")

    def verify(self, storages: Iterable[Storage]) -> None:
        for storage in storages:
            if storage.hollow or storage.contents == _contents(storage):
                continue
            if storage.blank is not None and caller().f_code.co_filename.startswith(_FILL_IN_CPP):
                self.add(Filled(self.view(storage.blank), self.values(storage.blank) or ()))
                self.written(storage, False)
            else:
                self.obstacle("a tensor was changed by something other than torch's operations")

    def varies(self, tensor: Any) -> bool:
        found = self.storages.get(BASE.untyped_storage(tensor)._cdata) if tensor.layout is torch.strided else None
        return found is not None and (found.varies or found.hollow) and self.record.obstacle is None

    def read(self, tensor: Any) -> list[tuple[Expr, Any]]:
        view, name = self.view(tensor), (self.process, len(self.record.events))
        self.verify([self.storage(tensor)])
        self.add(Read(view, name))
        sort, blank = sort_of(tensor.dtype), (False, 0, 0.0)
        count = 1
        for size in view.layout.shape:
            count *= self.pin(size, "a list of a tensor's elements")
        values = self.values(tensor) or [blank[sort]] * count
        return [(Expr("hole", sort, (), (*name, at)), value) for at, value in enumerate(values)]

    def fill(self, tensor: Any, cells: Sequence[Any]) -> None:
        storage = self.storage(tensor)
        self.add(Filled(self.view(tensor), cells, self.values(tensor) if self.sizes is None else None))
        self.written(
            storage,
            any(isinstance(cell, Term) or isinstance(cell, Expr) and not ex.is_rational(cell) for cell in cells),
        )

    def storage_varies(self, storage: Any) -> bool:
        known = self.storages.get(storage._cdata)
        return known is not None and (known.varies or known.hollow)

    def forget(self, tensor: Any) -> None:
        self.add(Drawn(self.view(tensor, new=True), None, False, self.values(tensor) if self.sizes is None else None))
        self.written(self.storage(tensor), True)

    def share(self, tensor: Any) -> None:
        self.storage(tensor).exposed = True

    def resize(self, storage: Any, size: int, original: Callable[[Any, int], Any]) -> Any:
        known = self.storages.get(storage._cdata)
        if known is None or self.sizes is not None:
            self.obstacle("this way of resizing a storage is not modelled")
            return original(storage, size)
        self.verify([known])
        grows = size > storage.nbytes()
        result = original(storage, size)
        self.add(Resized(known.number, size))
        self.written(known, known.varies or grows)
        return result


def _size(size: Any) -> Index:
    return size if type(size) is int else plain(size.node.size())


def _fills(tensor: Any, storage: Storage) -> bool:
    return bool(tensor.is_contiguous() and tensor.numel() * tensor.element_size() == storage.real.nbytes())


def _contents(storage: Storage) -> bytes:
    size = storage.real.nbytes()
    return ctypes.string_at(torch._C.StorageBase.data_ptr(storage.real), size) if size else b""
