"""What a rank returns: tensors, numbers and None, in tuples, lists and dicts."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from dpverify.base.errors import InputError
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.ranks.outcome import Path

_DEEPEST = 32


class Recorded:
    """A leaf of an observer's own. If `Observer.result` gives one, it is pickled and goes to the parent as it is."""


def map_with_paths(change: Callable[[Path, Any], Any], value: Any, path: Path = ()) -> Any:
    """The same structure, with a list for each tuple."""
    if len(path) > _DEEPEST:
        raise InputError(f"returns containers that are nested more than {_DEEPEST} deep")
    if isinstance(value, Mapping):
        return {key: map_with_paths(change, item, (*path, key)) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [map_with_paths(change, item, (*path, at)) for at, item in enumerate(value)]
    return change(path, value)


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    return map_with_paths(lambda _, leaf: change(leaf), value)


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each leaf, after the keys and positions that lead to it."""
    if isinstance(value, Mapping | tuple | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def awaited(leaf: Any) -> Any:
    """The output of a functional collective waits by itself when it is used, and returning it is a use."""
    return leaf.trigger_wait() if type(leaf).__name__ == "AsyncCollectiveTensor" else leaf


class _Packed:
    """Unpickles as a tensor. torch's own pickling is slow, and would bring the whole storage."""

    def __init__(self, tensor: Any) -> None:
        self.parts = memory.read(tensor), memory.dtype_name(tensor.dtype), tuple(tensor.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return memory.from_bytes, self.parts


def packed(leaf: Any) -> Any:
    """A leaf as it goes to the parent. Raises InputError if it is none."""
    if (numpy := sys.modules.get("numpy")) and isinstance(leaf, numpy.generic):
        leaf = leaf.item()
    if isinstance(leaf, torch.Tensor):
        if type(leaf).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise InputError(f"returns a {type(leaf).__name__}; return a plain tensor or a DTensor")
        if leaf.is_meta or not (leaf.layout is not torch.strided or memory.is_backed(leaf)):
            raise InputError("returns a tensor that holds no data")
        return _Packed(leaf.to_dense())
    if leaf is None or isinstance(leaf, bool | Recorded):
        return leaf
    if isinstance(leaf, numbers.Real):
        return int(leaf) if isinstance(leaf, numbers.Integral) else float(leaf)
    allowed = "a tensor, a module, a number, None, or tuples, lists and dicts of these"
    raise InputError(f"returns a value of type {type(leaf).__name__}, but a result is {allowed}")
