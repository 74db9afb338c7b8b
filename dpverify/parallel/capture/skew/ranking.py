"""An order of arbitrary objects that all forks share. Addresses are none, since each fork has a heap of its own."""

from __future__ import annotations

import gc
import inspect
import weakref
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from itertools import compress, count, islice
from types import FunctionType, MemberDescriptorType
from typing import Any, TypeVar

import torch

from dpverify.loading.watch.sets import hashes_alike
from dpverify.parallel.capture.ranks.patching import Patches

T = TypeVar("T")

_DEPTH = 2  # of the attributes that tell objects apart
_WIDTH = 8  # items of a list or a dict that do so


class Ranking:
    """Objects go by what they held when they were first met, and those that are alike by when they were made.

    Finding out the latter takes a pass over the heap, so tensors and modules are numbered when they are first hashed.
    """

    def __init__(self, patches: Patches) -> None:
        # By address. An entry keeps its object alive, or another could take the address, and with it the place.
        # But when a tensor or a module dies matters, so those give up their entries instead.
        self._keys: dict[int, tuple[str, int, object]] = {}
        self._numbers, forget = count(), self._keys.pop
        for kind in (torch.Tensor, torch.nn.Module):
            patches.set(kind, "__hash__", self._numbering(kind.__hash__))
            patches.add(kind, "__del__", lambda value: forget(id(value), None))
        gc.disable()  # the collector then lists objects in the order in which they were made

    def _numbering(self, original: Callable[[object], int]) -> Callable[[object], int]:
        keys, numbers = self._keys, self._numbers

        def __hash__(value: object) -> int:
            if (address := id(value)) not in keys:
                keys[address] = f"{next(numbers):09}", 0, None
            return original(value)

        return __hash__

    def ascending(self, items: Sequence[T]) -> list[T]:
        keys = self._keys
        new = {id(item): item for item in items if type(item) is not str and id(item) not in keys}
        texts = {address: self._described(item, _DEPTH) for address, item in new.items()}
        for address in new if len({*texts.values()}) == len(new) else _by_age(new):
            keys[address] = texts[address], next(self._numbers), new[address]
        return sorted(items, key=lambda item: (item, 0) if type(item) is str else keys[id(item)][:2])

    def _described(self, value: Any, depth: int) -> str:
        """It calls none of the object's own code."""
        kind = type(value)
        if kind in (str, int, float, bool, torch.dtype, torch.device):
            return str(value)
        if kind is bytes:
            return value.hex()  # type: ignore[no-any-return]
        if issubclass(kind, (torch.Tensor, torch.nn.Module)):
            return self._keys[id(value)][0] if id(value) in self._keys else ""
        if issubclass(kind, (type, FunctionType)):
            return str(value.__qualname__)
        if issubclass(kind, str):
            return str.__str__(value)
        if issubclass(kind, Enum):
            return str(value._name_)
        if issubclass(kind, weakref.ref):
            return self._described(weakref.ref.__call__(value), depth)
        if issubclass(kind, tuple):
            return ",".join([self._described(part, depth) for part in tuple.__iter__(value)])
        if kind is frozenset:
            return ",".join(sorted([self._described(part, depth) for part in value]))
        parts = _parts(value) if depth else []
        return f"{kind.__name__}({','.join([self._described(part, depth - 1) for part in parts])})"


def has_one_hash(value: Any, depth: int = 4) -> bool:
    """Whether every real process gives it the same hash: it is a number, or its hash is that of numbers it holds."""
    kind = type(value)
    if kind is str or not depth:
        return False
    if issubclass(kind, tuple):
        return all(has_one_hash(part, depth - 1) for part in tuple.__iter__(value))
    if kind is torch.device or hashes_alike(value):
        return True
    if type(method := kind.__hash__) is not FunctionType or "hash" not in (code := method.__code__).co_names:
        return False
    parts = [inspect.getattr_static(value, name, None) for name in code.co_names if name != "hash"]
    parts = [part.__get__(value) if type(part) is MemberDescriptorType else part for part in parts]
    parts += [part for part in code.co_consts if part is not None and part != method.__doc__]
    return all(part is not None and has_one_hash(part, depth - 1) for part in parts)


def _by_age(objects: Mapping[int, object]) -> list[int]:
    """Their addresses, oldest first. What the collector does not list is mostly from before the fork."""
    kinds, heap = {*map(type, objects.values())}, gc.get_objects()
    alike = compress(reversed(heap), map(kinds.__contains__, map(type, reversed(heap))))  # most are among the newest
    young = [*islice(filter(objects.__contains__, map(id, alike)), len(objects))][::-1]
    return [*sorted(objects.keys() - young), *young]


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if kind is list:
        return value[:_WIDTH]  # type: ignore[no-any-return]
    if kind is dict:
        return [*value.items()][:_WIDTH]
    parts: list[Any] = []
    for name in ("__dict__", *(name for base in kind.__mro__ for name in vars(base).get("__slots__", ()))):
        try:
            part = object.__getattribute__(value, name)
        except AttributeError:
            continue
        parts += part.values() if name == "__dict__" else [part]
    return parts
