"""Makes the graph of one process: gives it inputs with no data, and notes its collectives and its result."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import sys
import uuid
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from dpverify.base.errors import InputError
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.capture.fake import saving, sharding
from dpverify.parallel.capture.fake.caches import SharedCache
from dpverify.parallel.capture.fake.recorder import OperationRecorder
from dpverify.parallel.capture.fake.sites import Sites
from dpverify.parallel.capture.fake.storages import CPU, FACTORIES, Layout, is_float
from dpverify.parallel.capture.fake.tape import FakeTape, storage_under
from dpverify.parallel.capture.ranks import memory, values
from dpverify.parallel.capture.ranks.observer import Role
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.capture.ranks.rank import Settings
from dpverify.parallel.capture.recording.exits import is_plain, replace
from dpverify.parallel.capture.recording.numbers import Number
from dpverify.parallel.graph.collectives import Collective
from dpverify.parallel.graph.operations import Completed, Given, Graph, Issued, Returned

_YOUNG_OBJECTS = 200_000  # between collections; events are many, and are never garbage


@dataclasses.dataclass(frozen=True)
class Task:
    """What all processes of one recording share."""

    inputs: Mapping[str, Layout]
    lowered: Container[str]  # the operators that the prover knows
    settings: Settings
    cache: SharedCache
    own: Collection[str]  # the user's modules
    converters: Collection[str]  # the modules that pass numbers from data to float() or int()
    name: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)


class Report(NamedTuple):
    graph: Graph
    obstacle: Diagnostic | None
    converters: set[str]
    chose_rows: bool = False


class _Leaf(values.Recorded):
    """Unpickles as a Returned, which is a tuple and so would be taken for a container here."""

    def __init__(self, value: Any, shape: tuple[int, ...]) -> None:
        self._fields = value, shape

    def __reduce__(self) -> tuple[Any, ...]:
        return Returned, self._fields


class GraphObserver(OperationRecorder):
    tape_type = FakeTape

    def __init__(self, task: Task, role: Role) -> None:
        self._task, self._graph = task, Graph()
        sites = Sites(self._graph, task.settings.is_own, task.settings.place)
        super().__init__(
            role, task.own, task.converters, self.tape_type(role.rank, self._graph, sites), task.lowered, task.cache
        )

    def arguments(self, inputs: Mapping[str, Any], sizes: Mapping[str, int]) -> dict[str, Any]:
        tensors = {}
        for name, layout in self._task.inputs.items():
            tensors[name], view = self.tape.allocator.tensor(layout)
            self.tape.events.append(Given(view, name))
        self.tape.sites.install(sys._getframe(1))
        replace(torch.UntypedStorage, "clone", self._clone)
        sharding.install(self._task.cache)
        saving.install(self.tape, self._task.name)
        gc.set_threshold(_YOUNG_OBJECTS)
        return {**tensors, **sizes}

    def _clone(self, original: Callable[..., Any], storage: Any) -> Any:
        """A deep copy of a tensor begins so. Torch would take memory for the copy, and fill it byte by byte."""
        if storage.device.type != "cpu" or not self.tape.storage_varies(storage):
            return original(storage)
        whole = FACTORIES.empty(0, dtype=storage.dpverify.dtype, device=CPU).set_(storage)
        return storage_under(whole.clone()) if whole.nbytes == storage.nbytes() else original(storage)

    def built(self, modules: Mapping[str, Any]) -> None:
        self.tape.sites.name_inputs(modules)

    def issued(self, call: Collective) -> Any:
        """Tells the peers whether it sends constants."""
        tape = self.tape
        buffers = (*call.sent, *call.received)
        if not all(map(memory.is_backed, buffers)):
            return None  # the rank raises
        if any(tensor.is_conj() or tensor.is_neg() for tensor in buffers):
            tape.obstacle("a collective on a lazily conjugated or negated tensor is not modelled")
        tape.sites.follow_autograd()
        sent, received = (tuple(map(tape.told, side)) for side in (call.sent, call.received))
        for tensor in filter(tape.varies, call.sent):
            tape.hollow_out(tensor, tape.storage(tensor))  # some of its bytes are junk, so none are sent
        if any(tape.is_shared(storage_under(tensor), tape.storage(tensor)) for tensor in buffers):
            self._issued_on_shared(call)
        tape.events.append(Issued(dataclasses.replace(call, sent=sent, received=received), tape.sites.here()))
        return not any(map(memory.is_hollow, call.sent))

    def poisoned(self, call: Collective) -> None:
        for tensor in call.received:
            self.tape.forget(tensor)

    def completed(self, call: Collective, notes: Sequence[Any]) -> None:
        tape = self.tape
        self._completed_on_shared(call)
        filled = call.kind != "reduce" or call.members[call.root or 0] == self.role.rank
        constant = filled and bool(notes) and all(notes)
        for tensor in call.received:
            known = tape.storage(tensor)
            if not constant:
                tape.hollow_out(tensor, known)
            elif not known.hollow:
                told = known.said is not None and not tape.is_shared(storage_under(tensor), known)  # the rest of it
                tape.wrote(tensor, known, recorded=told and is_float(tensor.dtype))
        tape.events.append(Completed(call.number, ()))  # the parent fills in the peers

    def result(self, value: Any) -> Any:
        return values.map_leaves(self._leaf, value)

    def _leaf(self, leaf: Any) -> Any:
        """One that is no result is left as it is, for the rank to refuse."""
        if isinstance(leaf, Number):
            return _Leaf(leaf.node.expr, ())
        if isinstance(leaf, torch.Tensor):
            if not is_plain(leaf) or leaf.is_meta or (leaf.layout is torch.strided and not memory.is_backed(leaf)):
                return leaf
            view = self.tape.told(leaf)
            return _Leaf(view, view.shape)
        with contextlib.suppress(InputError):
            if (number := values.packed(leaf)) is not None:
                return _Leaf(ex.lift(number), ())
        return leaf

    def record(self) -> Report:
        self._refuse_shared_in_flight()
        return Report(self._graph, self.tape.record.obstacle, self.tape.record.converters, self.chose_rows)
