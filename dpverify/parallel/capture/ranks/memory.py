"""Reads and writes the memory of tensors as a backend does: unseen by autograd, by modes and by the observer."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import torch

JUNK_BYTE, JUNK_INTEGER = 90, 23456
_BASE = torch._C.TensorBase  # an observer may replace the methods of torch.Tensor, to see data leave


@contextlib.contextmanager
def unseen() -> Iterator[None]:
    with (
        torch._C._DisableTorchDispatch(),
        torch._C.DisableTorchFunction(),
        torch._C._AutoDispatchBelowADInplaceOrView(),
    ):
        yield


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def read(tensor: Any) -> bytes:
    """The elements in row-major order."""
    dense = tensor.resolve_conj().resolve_neg().contiguous()
    return ctypes.string_at(_BASE.data_ptr(dense), dense.nbytes) if dense.numel() else b""


def from_bytes(data: bytes, dtype: str, shape: Sequence[int] = (-1,)) -> Any:
    kind = getattr(torch, dtype)
    if not data:
        return torch.empty([max(size, 0) for size in shape], dtype=kind)
    return torch.frombuffer(bytearray(data), dtype=kind).view(tuple(shape))


def write(buffers: Sequence[Any], data: bytes) -> None:
    """Fills the buffers in turn."""
    start = 0
    for buffer in buffers:
        end = start + buffer.numel() * buffer.element_size()
        buffer.copy_(from_bytes(data[start:end], dtype_name(buffer.dtype), buffer.shape))
        start = end


def poison(tensor: Any, junk: float, rank: int) -> None:
    """Fills it with `junk`, or, unless that is 0, with a conspicuous value of its own type that differs by rank."""
    if tensor.layout is not torch.strided or tensor.is_quantized:
        return
    if tensor.is_floating_point() or tensor.is_complex():
        tensor.fill_(junk if tensor.element_size() > 1 else 1.5)
    else:
        tensor.fill_(junk and (JUNK_BYTE if tensor.element_size() == 1 else JUNK_INTEGER) + rank % 32)


def extent(tensor: Any) -> tuple[int, int]:
    """The first byte of its storage that it uses, and the one past the last."""
    first = tensor.storage_offset()
    last = first + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return first * tensor.element_size(), (last + 1) * tensor.element_size()


def is_backed(tensor: Any) -> bool:
    """False once its storage has been resized to less than it needs."""
    return not tensor.numel() or extent(tensor)[1] <= _BASE.untyped_storage(tensor).nbytes()


def is_dense(tensor: Any) -> bool:
    """Whether it is contiguous for some order of its dimensions."""
    start, end = extent(tensor)
    return not tensor.numel() or end - start == tensor.numel() * tensor.element_size()


def overlap(a: Any, b: Any) -> bool:
    """Whether two tensors share a byte."""
    if not (a.numel() and b.numel() and torch._C._is_alias_of(a, b)):
        return False
    (a_start, a_end), (b_start, b_end) = extent(a), extent(b)
    if a_end <= b_start or b_end <= a_start:
        return False
    if a.is_contiguous() and b.is_contiguous():
        return True
    marks = torch.zeros(max(a_end, b_end), dtype=torch.bool)

    def bytes_of(tensor: Any, start: int) -> Any:
        width = tensor.element_size()
        return marks.as_strided((*tensor.shape, width), (*(width * stride for stride in tensor.stride()), 1), start)

    bytes_of(a, a_start).fill_(True)
    return any(read(bytes_of(b, b_start).any()))
