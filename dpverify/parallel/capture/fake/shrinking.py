"""Makes small real arguments for an operation, on which its kernel behaves as it would on the large ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from dpverify.parallel.capture.fake.storages import CPU, FACTORIES, is_float
from dpverify.parallel.capture.recording.events import each, items_of

_ELEMENTS = 2**14  # a call with no more than these needs no shrinking
_TRIED = 256


class Shrunk:
    """Each size becomes a small one. Whether one equals, exceeds or divides another stays as it was."""

    def __init__(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any], outputs: Sequence[Any]) -> None:
        self._args, self._kwargs = args, kwargs
        named = list(enumerate(operation._schema.arguments))
        self._sizing = {key for at, a in named if _is_size(a) for key in (at, a.name)}
        tensors = [item for item in items_of([args, kwargs]) if isinstance(item, torch.Tensor)]
        given = [value for key, value in (*enumerate(args), *kwargs.items()) if key in self._sizing]
        sizes = {size for tensor in tensors for size in tensor.shape} | {n for n in items_of(given) if type(n) is int}
        self.exact = sum(tensor.numel() for tensor in (*tensors, *outputs)) <= _ELEMENTS
        self._small = {} if self.exact else _smaller(sizes)

    def size(self, size: Any) -> Any:
        return self._small.get(size, size) if type(size) is int else size

    def arguments(self, integer: int, device: Any = CPU) -> tuple[list[Any], dict[str, Any]]:
        """Floats hold a half, and other tensors that integer."""

        def tensor(like: Any) -> Any:
            if not isinstance(like, torch.Tensor):
                return like
            shape = [self.size(size) for size in like.shape]
            strides = like.stride() if self.exact else _strides(like, shape)
            made = FACTORIES.empty_strided(shape, strides, dtype=like.dtype, device=device)
            return made.fill_(0.5 if is_float(like.dtype) else integer) if device == CPU else made

        given = {
            key: each(self.size if key in self._sizing else tensor, value)
            for key, value in (*enumerate(self._args), *self._kwargs.items())
        }
        return [given[at] for at in range(len(self._args))], {name: given[name] for name in self._kwargs}


def _is_size(argument: Any) -> bool:
    return _holds_sizes(argument.real_type) or argument.name in ("size", "steps", "k")


def _holds_sizes(kind: Any) -> bool:
    return kind.kind() == "SymIntType" or any(map(_holds_sizes, kind.containedTypes()))


def _smaller(sizes: Iterable[int]) -> dict[int, int]:
    small: dict[int, int] = {}
    last = 1
    for size in sorted(size for size in sizes if size > 1):
        candidates = range(last + 1, min(size + 1, last + _TRIED))
        alike = (n for n in candidates if all((n % new == 0) == (size % old == 0) for old, new in small.items()))
        last = small[size] = next(alike, last + 1)
    return small


def _strides(like: Any, shape: Sequence[int]) -> list[int]:
    """In the same order, and with a gap or a stride of 0 wherever the tensor has one."""
    strides, step, dense = [0] * len(shape), 1, 1
    for dim in order_of(like):
        stride, size = like.stride(dim), like.size(dim)
        if stride and size == 1:
            strides[dim] = step
        elif stride:
            strides[dim] = step * (2 if stride != dense else 1)
            step, dense = strides[dim] * max(shape[dim], 1), stride * max(size, 1)
    return strides


def order_of(tensor: Any) -> list[int]:
    """Its dimensions, from the innermost on."""
    return sorted(range(tensor.dim()), key=lambda dim: (tensor.stride(dim), tensor.size(dim) != 1, -dim))
