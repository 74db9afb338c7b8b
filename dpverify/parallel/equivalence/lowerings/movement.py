"""Operators that only put elements in other places."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.equivalence.lowerings.elementwise import converted
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step
from dpverify.parallel.equivalence.values import tensors
from dpverify.parallel.equivalence.values.tensors import Tensor


def _cat(step: Step, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    kept = [converted(step, part, step.output.dtype).expand(part.shape) for part in parts if part.size]
    return tensors.cat(kept, dim) if kept else tensors.zeros(step.output.shape)


def _stack(step: Step, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    return _cat(step, [part.unsqueeze(dim) for part in parts], dim)


def _with_part(base: Tensor, part: Tensor, dim: int, start: int, length: int, stride: int = 1) -> Tensor:
    base = base.reshape(*base.shape)
    return base._replace(block=tensors.written(base.narrow(dim, start, length, stride), part))


def _require_fit(fits: bool) -> None:
    """The meta kernels do not check this, and the real ones raise at shrunk sizes in any case."""
    if not fits:
        raise Unmodelled("a tensor is scattered into a slice that does not exist or has another shape")


def _slice_scatter(
    step: Step,
    base: Tensor,
    part: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    stride: int = 1,
) -> Tensor:
    chosen = range(base.shape[dim])[start:end:stride]
    _require_fit(stride > 0 and part.shape == base.narrow(dim, 0, len(chosen)).shape)
    return _with_part(base, converted(step, part, step.output.dtype), dim, chosen.start, len(chosen), stride)


def _select_scatter(step: Step, base: Tensor, part: Tensor, dim: int, index: int) -> Tensor:
    _require_fit(-base.shape[dim] <= index < base.shape[dim])
    start = index % base.shape[dim]
    return _slice_scatter(step, base, part.unsqueeze(dim), dim, start, start + 1)


def _pad(step: Step, x: Tensor, pad: Sequence[int], value: Any = 0) -> Tensor:
    filler = converted(step, value, step.output.dtype)
    for dim, before, after in zip(reversed(range(x.dims)), pad[::2], pad[1::2], strict=False):
        x = x.narrow(dim, max(-before, 0), x.shape[dim] + min(before, 0) + min(after, 0))
        sides = [filler.expand((*x.shape[:dim], max(width, 0), *x.shape[dim + 1 :])) for width in (before, after)]
        x = tensors.cat([sides[0], x, sides[1]], dim)
    return x


def _repeat(step: Step, x: Tensor, counts: Sequence[int]) -> Tensor:
    x = x.unsqueeze(0, len(counts) - x.dims)
    for dim in reversed(range(x.dims)):
        x = x.unsqueeze(dim)
    shape = tuple(size for count, length in zip(counts, x.shape[1::2], strict=True) for size in (count, length))
    return x.expand(shape).reshape(*step.output.shape)


def _flip(step: Step, x: Tensor, dims: Sequence[int]) -> Tensor:
    """Strides are never negative, so each row becomes a piece."""
    for dim in dims if x.size > 1 else ():
        x = tensors.cat([x.narrow(dim, at, 1) for at in reversed(range(x.shape[dim]))], dim)
    return x


def _triangle(upper: bool, step: Step, x: Tensor, diagonal: int = 0) -> Tensor:
    rows, columns = tensors.positions(x.shape[-2], 0, 2), tensors.positions(x.shape[-1])

    def kept(value: ex.Expr, row: ex.Expr, column: ex.Expr) -> ex.Expr:
        row, column = row + max(diagonal, 0), column + max(-diagonal, 0)
        return ex.choose(column < row if upper else row < column, 0, value)

    return step.map(kept, x, rows, columns)


LOWERINGS: Mapping[str, Lowering] = {
    "cat": _cat,
    "stack": _stack,
    "constant_pad_nd": _pad,
    "slice_scatter": _slice_scatter,
    "select_scatter": _select_scatter,
    "slice_backward": lambda step, grad, size, *where: _slice_scatter(step, tensors.zeros(tuple(size)), grad, *where),
    "select_backward": lambda step, grad, size, *where: _select_scatter(step, tensors.zeros(tuple(size)), grad, *where),
    "repeat": _repeat,
    "flip": _flip,
    "tril": partial(_triangle, False),
    "triu": partial(_triangle, True),
}
