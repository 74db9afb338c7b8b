"""Windows that slide along one dimension, as those of a convolution or a pooling do.

Reading them is a product with constant flags, which say for each tap of each window what position it reads. So the
result is one node, whereas padding with pieces would cut each layer's border into more parts than the last's. The
prover knows only that they are flags, and that equal windows have the same ones.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.lowerings.step import Step
from dpverify.parallel.equivalence.values import blocks, facts, tensors
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.equivalence.values.terms import Term


class Windows(NamedTuple):
    """Tap k of window o reads position `o * stride + k * dilation - padding`, if there is one.

    With no stride, window o reads from `floor(o * length / number)` to before `ceil((o + 1) * length / number)`.
    """

    number: int
    taps: int
    length: int
    stride: int | None
    padding: int = 0
    dilation: int = 1
    clamped: bool = False  # a tap that has no position reads that of the nearest tap which has
    weights: tuple[tuple[int, float], ...] = ()  # if given, they replace the flags: each that is not 0, with its place

    @property
    def are_tiles(self) -> bool:
        """Whether they lie side by side and cover all, so that a view reads them."""
        dense = self.stride in (None, self.taps) and not self.padding and (self.dilation == 1 or self.taps == 1)
        return dense and not self.weights and self.number * self.taps == self.length


def sliding(
    lengths: Sequence[int],
    numbers: Sequence[int],
    taps: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> list[Windows]:
    """Those of each dimension. An option that is given once holds for all."""
    options = [[*each] * (len(lengths) // len(each)) for each in (taps, stride, padding, dilation)]
    return [Windows(*each) for each in zip(numbers, options[0], lengths, *options[1:], strict=True)]


def adaptive(lengths: Sequence[int], numbers: Sequence[int]) -> list[Windows]:
    """No window is longer than the first of these, which starts as late within a position as any does."""
    return [
        Windows(number, -(-(length + number - math.gcd(length, number)) // number), length, None)
        for length, number in zip(lengths, numbers, strict=True)
    ]


def require_elements(step: Step, what: str, *operands: Tensor) -> None:
    """The operands must be finite too. Kernels differ in what they multiply by padding, and in which NaN they pick."""
    if not step.output.dtype.is_floating_point or not all(operand.size for operand in operands):
        raise Unmodelled(f"{what} is not modelled on integers, or on a tensor that has no elements")
    step.require_finite(what, *operands)


def gathered(step: Step, x: Tensor, dim: int, windows: Windows) -> Tensor:
    """The dimension becomes two: the windows, and their taps. A tap that has no position reads 0."""
    if windows.are_tiles:
        return x.unflatten(dim, windows.number, windows.taps)
    return _product(step, x.unsqueeze(dim, 2), dim, windows, [dim + 2])


def scattered(step: Step, x: Tensor, dim: int, windows: Windows) -> Tensor:
    """The other way round: each position gets the sum of the taps that read it."""
    before, after = x.shape[:dim], x.shape[dim + 2 :]
    if windows.are_tiles:
        return x.expand((*before, windows.number, windows.taps, *after)).reshape(*before, windows.length, *after)
    return _product(step, x.unsqueeze(dim + 2), dim, windows, [dim, dim + 1])


def arriving(step: Step, x: Tensor, dim: int, windows: Windows) -> Tensor:
    """x has a value for each window. For each position and tap, gives that of the window whose tap reads there."""
    return _product(step, x.unsqueeze(dim + 1, 2), dim, windows, [dim]).moved(dim, dim + 1)


def _product(step: Step, x: Tensor, dim: int, windows: Windows, summed: Sequence[int]) -> Tensor:
    """x has three dimensions from this one on: for the windows, the taps and the positions."""
    shape = windows[:3]
    size = math.prod(shape)
    node = step.table.source("windows", windows, size, facts.Facts(0) if windows.weights else facts.FLAG)
    flags = tensors.dense(blocks.piece((size,), Term(UNIT, node, 0, (1,))), shape)
    total = step.sum(summed, mul, flags.unsqueeze(3, x.dims - dim - 3), x)
    return total.reshape(*[length for at, length in enumerate(total.shape) if at not in summed])
