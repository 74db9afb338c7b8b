"""The arguments of one operation, as the graph has them, and the signature under which its shapes are cached."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from dpverify.parallel.capture.fake.operators import Operator
from dpverify.parallel.capture.fake.storages import Storage
from dpverify.parallel.capture.fake.tape import FakeTape
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.recording.numbers import Number
from dpverify.parallel.capture.recording.watcher import meaning_of
from dpverify.parallel.graph.operations import View

PLAIN = frozenset(
    (int, float, bool, complex, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format)
)
_NO_OPTIONS: Mapping[str, Any] = {}  # one object, which is pickled once


class Operand(NamedTuple):
    tensor: Any
    storage: Storage
    view: View


class Arguments:
    __slots__ = ("_key", "_tape", "args", "has_numbers", "kwargs", "operands", "read", "signature")

    def __init__(self, tape: FakeTape, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._tape, self._key = tape, [operator]
        self.operands: list[Operand] = []
        self.has_numbers = False  # some come from data
        self.args = self._described(args)
        options = {name: value for name, value in kwargs.items() if name not in operator.outs} if kwargs else None
        self.kwargs = dict(zip(options, self._described(options.values()), strict=True)) if options else _NO_OPTIONS
        self.read = self.operands[operator.ignores_first :]  # those whose elements it uses
        if operator.outs:
            self._described([kwargs[name] for name in operator.outs])
        self.signature = (*self._key, *kwargs, torch.get_default_dtype())

    def _described(self, values: Any) -> list[Any]:
        tape, found = self._tape, []
        key: list[Any] = self._key
        for value in values:
            kind = type(value)
            if kind in PLAIN:
                key += kind, value
            elif isinstance(value, torch.Tensor):
                storage = tape.storage(value)
                view = tape.view(value, storage)
                self.operands.append(Operand(value, storage, view))
                key.append(view[1:4])
                if value.is_neg() or value.is_conj():
                    tape.tell(value, storage)
                    view = tape.resolved(value, view)
                value = view
            elif isinstance(value, list | tuple):
                key += list, len(value)
                value = self._described(value)
            elif issubclass(kind, Number):
                key += kind, value.node.value
                value, self.has_numbers = meaning_of(value), True
            else:  # a generator
                key.append(kind)
                value = None
            found.append(value)
        return found

    def vary(self) -> bool:
        """Whether it reads more than constants."""
        for tensor, storage, view in self.read:
            if (storage.hollow and all(view.shape)) or (storage.blanks and self._tape.is_blank(tensor, storage)):
                return True
        return self.has_numbers

    def tell(self) -> None:
        for tensor, storage, _ in self.operands:
            if not storage.hollow:
                self._tape.tell(tensor, storage)

    def check_writes(self, operator: Operator, written: Sequence[Any]) -> None:
        """The graph reads all arguments before it writes. A kernel does not, which matters if they overlap."""
        tape, name = self._tape, operator.operation.name
        for target in written:
            storage = tape.storage(target)
            if target.is_neg() or target.is_conj():
                tape.obstacle(f"{name()} on a lazily conjugated or negated tensor is not modelled")
            if not target.is_contiguous() and _overlaps_itself(target):
                tape.obstacle(f"{name()} writes a tensor whose elements share memory")
            sharing = [each for each in self.operands if each.storage is storage]
            if len(sharing) > 1:
                view = tape.view(target, storage)
                own = next(at for at, each in enumerate(sharing) if each.tensor is target)
                for other in sharing[:own] + sharing[own + 1 :]:
                    if not (operator.pointwise and other.view == view) and memory.overlap(target, other.tensor):
                        tape.obstacle(f"{name()} writes memory that it also reads, so its result depends on its kernel")


def _overlaps_itself(tensor: Any) -> bool:
    """True too for the rare interleaved layouts that do not."""
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return bool(tensor.numel())
        reach += stride * (size - 1)
    return False
