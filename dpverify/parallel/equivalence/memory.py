"""What each storage of one process holds."""

from __future__ import annotations

from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.rules import formulas
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import blocks, tensors
from dpverify.parallel.equivalence.values.addresses import reach, row_major
from dpverify.parallel.equivalence.values.blocks import Block
from dpverify.parallel.equivalence.values.tensors import Complex, Tensor
from dpverify.parallel.graph.operations import View
from dpverify.parallel.ops.meanings.arrays import sort_of


class Memory:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._storages: dict[int, tuple[Any, Block]] = {}  # the type of its elements, and as many as have been used

    def read(self, view: View) -> Tensor | Complex:
        if view.dtype.is_complex:
            return Complex(*map(self.real, _parts(view)))
        return self.real(view)

    def real(self, view: View) -> Tensor:
        storage, dtype, shape, strides, offset = view
        if 0 in shape:
            return tensors.zeros(shape)._replace(dtype=dtype)
        held, block = self._storages.get(storage) or (dtype, blocks.EMPTY)
        if held is not dtype:
            if any(piece.term.node.op != "junk" for piece in blocks.pieces(block)):
                raise Unmodelled(f"memory that holds {held} is used as {dtype}, which is not modelled")
            block = blocks.EMPTY
        if (missing := offset + reach(shape, strides) + 1 - block.size) > 0:
            block = blocks.stack(1, [block, self.junk(missing, dtype)])
            self._storages[storage] = dtype, block
        return Tensor(block, shape, strides, offset, dtype)

    def junk(self, count: int, dtype: Any) -> Block:
        return blocks.piece(
            (count,), formulas.unknown(self._table, (count,), formulas.ANY_VALUE[sort_of(dtype)], "unwritten")
        )

    def write(self, view: View, value: Tensor | Complex) -> None:
        if isinstance(value, Complex):  # both parts at once, since the first alone would end in the middle of a pair
            real = _parts(view)[0]
            pairs = real._replace(shape=(*real.shape, 2), strides=(*real.strides, 1))
            self.write(pairs, tensors.in_pairs(Complex(*(part.expand(view.shape) for part in value))))
        elif 0 in view.shape:
            return
        elif self._is_replaced(view):
            self._storages[view.storage] = view.dtype, value.expand(view.shape).elements()
        else:
            self._storages[view.storage] = view.dtype, tensors.written(self.real(view), value)

    def _is_replaced(self, view: View) -> bool:
        """Whether the view is, in order, all that the storage holds."""
        if view.offset or view.strides != row_major(view.shape):
            return False
        held, block = self._storages.get(view.storage) or (view.dtype, blocks.EMPTY)
        count = view.shape[0] * view.strides[0] if view.shape else 1
        return bool(block.size * held.itemsize <= count * view.dtype.itemsize)

    def resize(self, storage: int, size: int) -> None:
        if storage in self._storages:
            dtype, block = self._storages[storage]
            self._storages[storage] = dtype, blocks.columns(block, 1, 0, min(size // dtype.itemsize, block.size))


def _parts(view: View) -> list[View]:
    """Of a complex tensor. Its storage holds real numbers."""
    strides = tuple(2 * stride for stride in view.strides)
    return [View(view.storage, view.dtype.to_real(), view.shape, strides, 2 * view.offset + at) for at in (0, 1)]
