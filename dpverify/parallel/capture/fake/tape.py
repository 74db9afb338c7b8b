"""The graph as it is being made. It says what a constant holds only when something recorded reads it."""

from __future__ import annotations

import hashlib
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra.expressions import Expr, Sort
from dpverify.parallel.capture.fake import guesses
from dpverify.parallel.capture.fake.sites import Sites
from dpverify.parallel.capture.fake.storages import Allocator, Blanks, Layout, Storage, contents
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.recording import conversions
from dpverify.parallel.capture.recording.ledger import Ledger
from dpverify.parallel.graph.operations import Branch, Constant, Drawn, Graph, Operation, Read, Resized, View
from dpverify.parallel.ops.meanings.arrays import sort_of

BASE = torch._C.TensorBase
storage_under = BASE.untyped_storage
_MOST_READ = 2**16  # elements that Python takes at once


class FakeTape(Ledger):
    saves = True

    def __init__(self, process: int, graph: Graph, sites: Sites) -> None:
        super().__init__(process, None)
        self.events, self.sites, self.allocator = graph.events, sites, Allocator()
        self._tuples: dict[tuple[int, ...], tuple[int, ...]] = {}

    def obstacle(self, text: str) -> NoReturn:
        self.note_obstacle(text)
        raise Unmodelled(text, *self.place())

    def storage(self, tensor: Any) -> Storage:
        """One that was not seen before holds constants."""
        try:
            known: Storage = storage_under(tensor).dpverify
        except (AttributeError, RuntimeError):
            if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized or tensor._is_zerotensor():
                self.obstacle("a tensor that is sparse, nested or quantized is not modelled")
            known = self.allocator.register(storage_under(tensor), tensor.dtype, tensor.is_meta)
        return known

    def view(self, tensor: Any, known: Storage) -> View:
        key = tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset()
        if (view := known.views.get(key)) is None:
            dtype, shape, strides, offset = key
            shape, strides = self._tuples.setdefault(shape, tuple(shape)), self._tuples.setdefault(strides, strides)
            view = known.views[key] = View(known.number, dtype, shape, strides, offset)
        if known.resized and not memory.is_backed(tensor):
            self.obstacle("a tensor is used after its storage was freed")
        return view

    def told(self, tensor: Any) -> View:
        """Its view, once the graph says what it holds."""
        known = self.storage(tensor)
        self.tell(tensor, known)
        view = self.view(tensor, known)
        return self.resolved(tensor, view) if tensor.is_conj() or tensor.is_neg() else view

    def resolved(self, tensor: Any, view: View) -> View:
        """Torch conjugates and negates lazily, by flags of the tensor. The graph does so by operations."""
        for name, flagged in (("_conj_physical.default", tensor.is_conj()), ("neg.default", tensor.is_neg())):
            if flagged:
                with memory.unseen():
                    _, copy = self.allocator.tensor(Layout.dense(view.dtype, view.shape))
                self.events.append(Operation(name, [view], {}, [copy], self.sites.here()))
                view = copy
        return view

    def tell(self, tensor: Any, known: Storage) -> None:
        """Brings the graph up to date with the bytes of its storage."""
        if not known.hollow:
            self._tell(storage_under(tensor), known, tensor.dtype)

    def _tell(self, real: Any, known: Storage, dtype: Any) -> None:
        if (now := contents(real)) == known.said:
            return
        width, blanks = dtype.itemsize, self._blanks(real, known)
        for start, end in blanks.known(width) if blanks else [(0, len(now) // width)]:
            if start < end:
                view = View(known.number, dtype, (end - start,), (1,), start)
                self.events.append(Constant(view, now[start * width : end * width]))
        known.said = now

    def _blanks(self, real: Any, known: Storage) -> Blanks | None:
        if known.blanks is not None:
            with memory.unseen():
                known.blanks.notice_writes(real, known.dtype.itemsize)
            known.blanks = known.blanks or None
        return known.blanks

    def is_blank(self, tensor: Any, known: Storage) -> bool:
        """Whether some of its elements are, in a storage that has memory."""
        blanks = self._blanks(storage_under(tensor), known)
        if blanks is None or not tensor.numel():
            return False
        with memory.unseen():
            return blanks.within(self.view(tensor, known))

    def varies(self, tensor: Any) -> bool:
        if tensor.layout is not torch.strided or tensor.is_meta:
            return False
        try:
            known = storage_under(tensor).dpverify
        except (AttributeError, RuntimeError):  # a wrapper of torch.func has no storage
            return False
        return bool(tensor.numel()) and (known.hollow or self.is_blank(tensor, known))

    def storage_varies(self, storage: Any) -> bool:
        known = getattr(storage, "dpverify", None)
        return known is not None and (known.hollow or self._blanks(storage, known) is not None)

    def allocated(self, tensor: Any) -> None:
        """It has memory of its own, which holds junk."""
        known, real = self.storage(tensor), storage_under(tensor)
        known.blanks, known.said = Blanks(real, 0), contents(real)

    def follow_size(self, real: Any, known: Storage) -> None:
        """Torch may have made a storage with memory longer, and the new bytes hold junk."""
        if not known.hollow and real.nbytes() > known.size:
            if known.blanks is None:
                known.blanks = Blanks(real, known.size)
            else:
                known.blanks.grow(real)
            known.size = real.nbytes()

    def wrote(self, tensor: Any, known: Storage, *, recorded: bool) -> None:
        """Constants were written to its memory. If that is `recorded`, the graph was up to date just before."""
        real = storage_under(tensor)
        self.follow_size(real, known)
        if known.blanks is not None and tensor.numel():
            with memory.unseen():
                known.blanks.clear(self.view(tensor, known))
        known.said = contents(real) if recorded else None

    def forget(self, tensor: Any) -> None:
        known, real = self.storage(tensor), storage_under(tensor)
        if not known.hollow and tensor.numel():
            if known.blanks is None:
                known.blanks = Blanks(real, known.size)
            with memory.unseen():
                known.blanks.mark(self.view(tensor, known), real)
            known.said = contents(real)

    def hide_state(self, tensor: Any) -> None:
        """Equal states get equal unknowns, so that code can tell that nothing was drawn between them."""
        self.forget(tensor)
        name = hashlib.blake2b(contents(storage_under(tensor)), digest_size=16).hexdigest()
        self.events.append(Drawn(self.view(tensor, self.storage(tensor)), name, self.sites.here(), (0, 255), True))

    def hollow_out(self, tensor: Any, known: Storage) -> None:
        """It is about to hold more than constants."""
        if not known.hollow:
            self._hollow_out(storage_under(tensor), known, tensor.dtype, known.size)

    def _hollow_out(self, real: Any, known: Storage, dtype: Any, size: int) -> None:
        if self.is_shared(real, known):
            self.obstacle("a write of data to memory that NumPy or another library shares is not modelled")
        if not known.hollow:
            self._tell(real, known, dtype)
        self.allocator.hollow_out(real, size)

    def is_shared(self, real: Any, known: Storage) -> bool:
        return not known.hollow and (known.exposed or not real.resizable())

    def share(self, tensor: Any) -> None:
        self.storage(tensor).exposed = True

    def resize(self, storage: Any, size: int, original: Callable[[Any, int], Any] | None = None) -> Any:
        if original and (storage.device.type != "cpu" or size < 0):
            return original(storage, size)
        known = getattr(storage, "dpverify", None) or self.allocator.register(storage, torch.uint8, False)
        self._hollow_out(storage, known, known.dtype, size)
        self.events.append(Resized(known.number, size))
        return storage

    def expose(self, tensor: Any, how: str) -> None:
        if self.varies(tensor):
            self.obstacle(f"{how} needs the values of a tensor")

    def read(self, tensor: Any) -> list[tuple[Expr, Any]]:
        if tensor.is_complex() or tensor.numel() > _MOST_READ:
            self.obstacle(f"handing Python {tensor.numel():,} {memory.dtype_name(tensor.dtype)} is not modelled")
        view, sort = self.told(tensor), sort_of(tensor.dtype)
        name, value = (self.process, len(self.events)), guesses.guess(self.events, view)
        self.events.append(Read(view, name))
        return [(Expr("hole", sort, (), (*name, at)), value) for at in range(math.prod(view.shape))]

    def fill(self, tensor: Any, cells: Sequence[Any]) -> None:
        data = [(at, cell) for at, cell in enumerate(cells) if isinstance(cell, Expr)]
        if data:
            known, site = self.storage(tensor), self.sites.here()
            self.hollow_out(tensor, known)
            for at, cell in data:
                if sort_of(tensor.dtype) is Sort.INT and tensor.dtype is not torch.int64:  # or else torch.tensor raises
                    limits = torch.iinfo(tensor.dtype)
                    self.branch((cell >= limits.min) & (cell <= limits.max), True)
                view = View(known.number, tensor.dtype, (), (), at)
                self.events.append(Operation("fill.Scalar", [view, cell], {}, [view], site))

    def branch(self, condition: Expr, value: bool) -> bool:
        if condition.op != "const":
            self.events.append(Branch(condition if value else ~condition, self.sites.here()))
            self.record.converters.update(conversions.taking_extremes(sys._getframe()))
        return value

    def pin_number(self, number: Expr, value: int | float, how: str) -> None:
        self.obstacle(f"{how} needs the value of a number from a tensor")
