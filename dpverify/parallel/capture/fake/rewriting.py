"""Operators that are others in disguise. Each function makes the calls that one stands for, through `call`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

aten = torch.ops.aten
Call = Callable[..., Any]  # takes an operation and its arguments, and records it

_MASKS = (torch.bool, torch.uint8)


def _dropout(call: Call, x: Any, p: float, train: bool | None) -> Any:
    if train is False or not x.numel():
        return call(aten.clone.default, x), call(aten.ones_like.default, x, dtype=torch.bool)
    mask = call(aten.bernoulli_.float, call(aten.empty_like.default, x, dtype=torch.bool), 1 - p)
    return _dropout_backward(call, x, mask, 1 / (1 - p) if p != 1 else 0.0), mask


def _dropout_backward(call: Call, grad: Any, mask: Any, scale: float) -> Any:
    return call(aten.mul.Tensor, call(aten.mul.Tensor, grad, mask), scale)


def _split_into(call: Call, whole: Any, sizes: Sequence[int], dim: int = 0, *, out: Sequence[Any]) -> Any:
    parts = whole.split_with_sizes(sizes, dim)
    if [(part.shape, part.dtype) for part in parts] != [(target.shape, target.dtype) for target in out]:
        return NotImplemented
    for part, target in zip(parts, out, strict=True):
        call(aten.copy_.default, target, part)
    return None


def _chunk_cat(call: Call, tensors: Sequence[Any], dim: int, chunks: int, *, out: Any) -> Any:
    """Row n of the output has chunk n of each tensor, which is padded with zeros to a multiple of `chunks` rows."""
    if (
        dim
        or chunks < 1
        or not tensors
        or not all(t.dim() and t.numel() and t.dtype == tensors[0].dtype for t in tensors)
    ):
        return NotImplemented
    rows = [-(-tensor.size(0) // chunks) for tensor in tensors]
    widths = [count * math.prod(tensor.shape[1:]) for count, tensor in zip(rows, tensors, strict=True)]
    if out.shape != (chunks, sum(widths)) or not torch.can_cast(tensors[0].dtype, out.dtype):
        return NotImplemented
    if not out.is_contiguous() or any(torch._C._is_alias_of(out, tensor) for tensor in tensors):
        return NotImplemented
    for tensor, count, block in zip(tensors, rows, out.split_with_sizes(widths, 1), strict=True):
        target = block.view(chunks, count, *tensor.shape[1:])
        full, rest = divmod(tensor.size(0), count)
        if full == chunks:
            call(aten.copy_.default, target, tensor.unflatten(0, (full, count)))
            continue
        call(aten.zero_.default, target[full:])
        call(aten.copy_.default, target[:full], tensor[: full * count].unflatten(0, (full, count)))
        if rest:
            call(aten.copy_.default, target[full, :rest], tensor[full * count :])
    return out


def _foreach_copy(call: Call, targets: Sequence[Any], sources: Sequence[Any], non_blocking: bool = False) -> Any:
    if not targets or len(targets) != len(sources):
        return NotImplemented
    for target, source in zip(targets, sources, strict=True):
        call(aten.copy_.default, target, source)
    return None


def by_positions(tensor: Any, indices: Sequence[Any]) -> list[Any] | None:
    """The indices, with the positions that each mask selects in its place. None if a mask has the wrong shape."""
    found: list[Any] = []
    for index in indices:
        if index is None or index.dtype not in _MASKS:
            found.append(index)
        elif index.dim() and index.shape == tensor.shape[len(found) : len(found) + index.dim()]:
            found += [column.clone() for column in index.nonzero().unbind(1)]
        else:
            return None
    return found


# One that gives NotImplemented has made no call, and leaves the case to torch's kernel.
REWRITTEN: Mapping[Any, Callable[..., Any]] = {
    aten.native_dropout.default: _dropout,
    aten.native_dropout_backward.default: _dropout_backward,
    aten.split_with_sizes_copy.out: _split_into,
    aten._chunk_cat.out: _chunk_cat,
    aten._foreach_copy_.default: _foreach_copy,
}
