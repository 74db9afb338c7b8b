"""The index arithmetic of views: a shape, strides and an offset into a storage.

The interpreter's arrays use it too, so it needs no torch. Every argument is known to be in range.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from dpverify.ir.terms import Term

Index: TypeAlias = "int | Term"


def plain(size: Index) -> Index:
    return size if isinstance(size, int) or size.op != "const" else size.data


def count(shape: Sequence[Index]) -> Index:
    return plain(math.prod(shape))


def replaced(index: Sequence[Index], dim: int, *parts: Index) -> tuple[Index, ...]:
    """The index with these parts in place of one."""
    return (*index[:dim], *map(plain, parts), *index[dim + 1 :])


class Strided(NamedTuple):
    shape: tuple[Index, ...]
    strides: tuple[Index, ...]
    offset: Index = 0

    @staticmethod
    def dense(shape: Sequence[Index], offset: Index = 0, order: Sequence[int] | None = None) -> Strided:
        """Row-major, or with the dimensions in this order from the outermost."""
        order = range(len(shape)) if order is None else order
        strides = {at: count([shape[inner] for inner in order[n + 1 :]]) for n, at in enumerate(order)}
        return Strided(tuple(map(plain, shape)), tuple(strides[at] for at in range(len(shape))), offset)

    @property
    def is_dense(self) -> bool:
        """Whether it is row-major at every size."""
        pairs = zip(self.shape, self.strides, Strided.dense(self.shape).strides, strict=True)
        return all(plain(size) == 1 or plain(stride) == wanted for size, stride, wanted in pairs)

    def dense_order(self) -> list[int] | None:
        """If it has no gaps at any size, its dimensions from the outermost, but for those of length 1."""
        rest = [at for at, size in enumerate(self.shape) if plain(size) != 1]
        order: list[int] = []
        while rest:
            stride = count([self.shape[at] for at in order])
            if (inner := next((at for at in reversed(rest) if plain(self.strides[at]) == stride), None)) is None:
                return None
            rest.remove(inner)
            order.insert(0, inner)
        return order

    def address(self, index: Sequence[Index]) -> Index:
        return plain(sum([part * stride for part, stride in zip(index, self.strides, strict=True)], self.offset))

    def end(self) -> Index:
        """The address after the last, unless it is empty."""
        return self.address([size - 1 for size in self.shape]) + 1

    def axis(self, dim: int, extra: int = 0) -> int:
        return dim % max(len(self.shape) + extra, 1)

    def part(self, at: int, first: Index, length: Index, step: Index = 1) -> Strided:
        """Every step-th position along one dimension."""
        strides = replaced(self.strides, at, self.strides[at] * step)
        return Strided(replaced(self.shape, at, length), strides, plain(self.offset + first * self.strides[at]))

    def selected(self, at: int, position: Index) -> Strided:
        """Without one dimension, along which this position is taken."""
        return Strided(replaced(self.shape, at), replaced(self.strides, at), self.part(at, position, 1).offset)

    def permuted(self, dims: Sequence[int]) -> Strided:
        return Strided(tuple(self.shape[at] for at in dims), tuple(self.strides[at] for at in dims), self.offset)

    def unsqueezed(self, at: int) -> Strided:
        stride = plain(self.shape[at] * self.strides[at]) if at < len(self.shape) else 1
        shape, strides = (*self.shape[:at], 1, *self.shape[at:]), (*self.strides[:at], stride, *self.strides[at:])
        return Strided(shape, strides, self.offset)
