"""Shadow memory at fixed sizes: an expression at each address that has been used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import Strided
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, Sort
from dpverify.parallel.capture.recording.events import View
from dpverify.parallel.ops.meanings.arrays import Array


@dataclass
class _Storage:
    dtype: Any  # uint8 once it has been viewed as two types
    cells: dict[int, Expr] = field(default_factory=dict)


def addresses(layout: Any) -> Sequence[int]:
    """In row-major order."""
    found: Sequence[int] = [layout.offset]
    for size, stride in zip(layout.shape, layout.strides, strict=True):
        found = [start + at * stride for start in found for at in range(size)]
    return found


class Cells:
    def __init__(self, unwritten: Callable[[Any], Expr]) -> None:
        """`unwritten` gives a new unknown of a dtype."""
        self._unwritten = unwritten
        self._storages: dict[int, _Storage] = {}

    def _storage(self, view: View) -> _Storage:
        storage = self._storages.setdefault(view.storage, _Storage(view.dtype))
        if storage.dtype not in (view.dtype, torch.uint8):
            width, whole = storage.dtype.itemsize, storage.cells.items()
            pieces = {at * width + n: part for at, cell in whole for n, part in enumerate(_bytes(cell, storage.dtype))}
            storage.dtype, storage.cells = torch.uint8, pieces
        return storage

    def read(self, view: View) -> Array:
        storage, wanted = self._storage(view), addresses(view.layout)
        cells, width = storage.cells, view.dtype.itemsize
        if storage.dtype is not view.dtype:
            found = [self._joined([cells.get(at * width + n) for n in range(width)], view.dtype) for at in wanted]
            return Array.listed(view.layout.shape, found, view.dtype)
        for at in wanted:
            if at not in cells:
                cells[at] = self._unwritten(view.dtype)
        return Array.listed(view.layout.shape, [cells[at] for at in wanted], view.dtype)

    def _joined(self, pieces: Sequence[Expr | None], dtype: Any) -> Expr:
        known = [piece for piece in pieces if piece is not None]
        if len(known) == len(pieces):
            if all(piece.op == "const" and piece.data == 0 for piece in known):
                return ex.ZERO
            if all(p.op == "byte" and p.data == (dtype, n) and p.args == known[0].args for n, p in enumerate(known)):
                return known[0].args[0]
        if all(piece.op == "cell" and not piece.data[0].given for piece in known):
            return self._unwritten(dtype)
        raise Unmodelled("memory that is read as another type than it was written as is not modelled")

    def write(self, view: View, array: Array) -> None:
        storage, wanted, cells = self._storage(view), addresses(view.layout), array.cells()
        if len(set(wanted)) < len(wanted):
            raise Unmodelled("a write to a tensor whose elements share memory is not modelled")
        if storage.dtype is view.dtype:
            storage.cells.update(zip(wanted, cells, strict=True))
            return
        for at, cell in zip(wanted, cells, strict=True):
            storage.cells.update(enumerate(_bytes(cell, view.dtype), at * view.dtype.itemsize))

    def resize(self, number: int, size: int) -> None:
        if storage := self._storages.get(number):
            storage.cells = {at: cell for at, cell in storage.cells.items() if at < size // storage.dtype.itemsize}


def overlap(a: View, b: View) -> bool:
    """Whether two views share some memory without being the same."""

    def used(view: View) -> set[int]:
        width = view.dtype.itemsize
        return {at * width + n for at in addresses(view.layout) for n in range(width)}

    def placed(layout: Strided) -> list[int]:
        return list(addresses(layout))

    if a.storage != b.storage or a == b or (a.dtype is b.dtype and placed(a.layout) == placed(b.layout)):
        return False
    return not used(a).isdisjoint(used(b))


def _bytes(cell: Expr, dtype: Any) -> list[Expr]:
    """A byte can only be moved, and put together again with the others."""
    if cell.op == "const" and cell.data == 0 and not dtype.is_floating_point:
        return [ex.ZERO] * dtype.itemsize
    return [Expr("byte", Sort.INT, (cell,), (dtype, n)) for n in range(dtype.itemsize)]
