"""A tensor is a block with a shape and strides. As in torch, a view of it costs nothing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from dpverify.parallel.equivalence.values import blocks
from dpverify.parallel.equivalence.values.addresses import Sizes, coalesced, reach, row_major
from dpverify.parallel.equivalence.values.blocks import Block
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import IOTA, Term, constant, settled


class Tensor(NamedTuple):
    block: Block
    shape: Sizes
    strides: Sizes
    offset: int = 0
    dtype: Any = None  # torch's; or bool, int or float for a Python number that was made from data

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dims(self) -> int:
        return len(self.shape)

    def axis(self, dim: int, extra: int = 0) -> int:
        return dim % max(self.dims + extra, 1)

    def elements(self) -> Block:
        """In row-major order."""
        return blocks.read(self.block, self.shape, self.offset, self.strides)

    def single(self) -> Term:
        """Its first element."""
        return settled(*blocks.resolve((), self.block, self.offset, ())[:4])

    def reshape(self, *shape: int) -> Tensor:
        assert math.prod(shape) == self.size
        return dense(self.elements(), shape, self.dtype)

    def expand(self, shape: Sizes) -> Tensor:
        if shape == self.shape:
            return self
        lead = len(shape) - self.dims
        assert lead >= 0 and all(own in (1, size) for own, size in zip(self.shape, shape[lead:], strict=True))
        strides = [stride * (size > 1) for size, stride in zip(self.shape, self.strides, strict=True)]
        return Tensor(self.block, shape, (*[0] * lead, *strides), self.offset, self.dtype)

    def permute(self, order: Sequence[int]) -> Tensor:
        shape, strides = (tuple([each[dim] for dim in order]) for each in (self.shape, self.strides))
        return Tensor(self.block, shape, strides, self.offset, self.dtype)

    def moved(self, source: int, target: int) -> Tensor:
        order = [dim for dim in range(self.dims) if dim != self.axis(source)]
        order.insert(self.axis(target), self.axis(source))
        return self.permute(order)

    def narrow(self, dim: int, start: int, length: int, step: int = 1) -> Tensor:
        dim = self.axis(dim)
        return self._with(dim, dim + 1, (length,), (self.strides[dim] * step,), start * self.strides[dim])

    def unsqueeze(self, dim: int, count: int = 1) -> Tensor:
        dim = self.axis(dim, 1)
        return self._with(dim, dim, (1,) * count, (0,) * count)

    def unflatten(self, dim: int, *sizes: int) -> Tensor:
        dim = self.axis(dim)
        assert math.prod(sizes) == self.shape[dim]
        return self._with(dim, dim + 1, sizes, tuple([self.strides[dim] * step for step in row_major(sizes)]))

    def _with(self, first: int, end: int, sizes: Sizes, strides: Sizes, skipped: int = 0) -> Tensor:
        shape, steps = self.shape, self.strides
        shape, steps = (*shape[:first], *sizes, *shape[end:]), (*steps[:first], *strides, *steps[end:])
        return Tensor(self.block, shape, steps, self.offset + skipped, self.dtype)


class Complex(NamedTuple):
    real: Tensor
    imag: Tensor


def dense(block: Block, shape: Sizes, dtype: Any = None) -> Tensor:
    return Tensor(block, shape, row_major(shape), 0, dtype)


def of_numbers(block: Block, shape: Sizes, dtype: Any) -> Tensor | Complex:
    """As a storage holds it, with two numbers for a complex element."""
    if not dtype.is_complex:
        return dense(block, shape, dtype)
    return Complex(*(dense(block, (*shape, 2)).narrow(-1, at, 1).reshape(*shape) for at in (0, 1)))


def in_pairs(value: Complex) -> Tensor:
    """The other way round. It has one more dimension."""
    return cat([part.unsqueeze(-1) for part in value], -1)


def single(term: Term, dtype: Any = None) -> Tensor:
    return dense(blocks.piece((), term), (), dtype)


def zeros(shape: Sizes) -> Tensor:
    return single(constant(0, 0)).expand(shape)


def positions(count: int, dim: int = 0, dims: int = 1) -> Tensor:
    """0, 1, 2 and so on, along one of so many dimensions."""
    row = dense(blocks.piece((count,), Term(UNIT, IOTA, 0, (1,))) if count else blocks.EMPTY, (count,), int)
    return row.unsqueeze(1, dims - dim - 1).unsqueeze(0, dim)


def broadcast(shapes: Sequence[Sizes]) -> Sizes:
    first = shapes[0] if shapes else ()
    if all(shape == first for shape in shapes):
        return first
    dims = max(map(len, shapes))
    columns = zip(*[(*[1] * (dims - len(shape)), *shape) for shape in shapes], strict=True)
    return tuple([0 if 0 in sizes else max(sizes) for sizes in columns])


def cat(parts: Sequence[Tensor], dim: int) -> Tensor:
    first, dim = parts[0], parts[0].axis(dim)
    shape = (*first.shape[:dim], sum(part.shape[dim] for part in parts), *first.shape[dim + 1 :])
    return dense(blocks.stack(math.prod(shape[:dim]), [part.elements() for part in parts]), shape, first.dtype)


def written(target: Tensor, value: Tensor) -> Block:
    """The target's block, once the value has been copied into the target."""
    if not target.size:
        return target.block
    assert target.offset + reach(target.shape, target.strides) < target.block.size
    order = sorted((dim for dim, size in enumerate(target.shape) if size > 1), key=lambda dim: -target.strides[dim])
    sizes, strides = coalesced(*target.permute(order)[1:3])
    elements = value.expand(target.shape).permute(order).elements()
    return blocks.assign(target.block, target.offset, tuple(zip(sizes, strides, strict=True)), elements)
