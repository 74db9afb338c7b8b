"""The recorder for code whose shapes depend on data. Its graph has only dense tensors and ordinary collectives."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake.observer import GraphObserver, Report, Task
from dpverify.parallel.capture.fake.storages import Storage
from dpverify.parallel.capture.fake.tape import FakeTape, storage_under
from dpverify.parallel.capture.ranks.collectives import Collectives
from dpverify.parallel.capture.ranks.observer import Role
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.capture.recording import conversions, numbers
from dpverify.parallel.capture.recording.events import items_of
from dpverify.parallel.capture.recording.exits import replace
from dpverify.parallel.capture.recording.opening import Key, kernel_to_open
from dpverify.parallel.capture.recording.watcher import Run, tensors_of
from dpverify.parallel.capture.rows import choosing, indexing, rowwise, views
from dpverify.parallel.capture.rows.counts import Count
from dpverify.parallel.capture.rows.exchange import Exchange
from dpverify.parallel.capture.rows.lengths import Length, count_of, is_length
from dpverify.parallel.capture.rows.provenance import Provenance
from dpverify.parallel.capture.rows.store import Store, Uneven, is_ragged, shares_storage
from dpverify.parallel.graph.collectives import Collective, Place
from dpverify.parallel.graph.operations import View
from dpverify.parallel.ops.meanings.table import Form, form_of

aten = torch.ops.aten
_FUNCTIONAL, _DTENSOR = "torch.distributed._functional_collectives", "torch.distributed.tensor"
_RULES = {**views.RULES, **rowwise.RULES, **choosing.RULES, **indexing.RULES}


class RowsTape(FakeTape):
    """The graph knows nothing of a storage that holds segments, so no event may name one."""

    def view(self, tensor: Any, known: Storage) -> View:
        if is_ragged(tensor):
            self.refuse("this use")
        return super().view(tensor, known)

    def varies(self, tensor: Any) -> bool:
        return type(tensor) is Uneven or super().varies(tensor)

    def _hollow_out(self, real: Any, known: Storage, dtype: Any, size: int) -> None:
        if hasattr(real, "dpverify_rows"):
            self.refuse("resizing the storage")
        super()._hollow_out(real, known, dtype, size)

    def refuse(self, what: str) -> NoReturn:
        self.obstacle(f"{what} of rows that data chose or ordered is not modelled")


class RowsObserver(GraphObserver):
    tensor_types = (Uneven,)
    tape_type = RowsTape
    tape: RowsTape

    def __init__(self, bounds: Mapping[str, tuple[int, int]], task: Task, role: Role) -> None:
        """`bounds` has the lowest and the highest value of some inputs."""
        super().__init__(task, role)
        self._provenance = Provenance(self.tape, bounds)
        self._store = Store(self.tape, self._provenance, self.hand_out)
        self._store.has_gpus = task.settings.device != "cpu"
        self._exchange: Exchange | None = None
        Uneven.refuse = self.tape.refuse

    @contextlib.contextmanager
    def watching(self, place: Callable[[], Place]) -> Iterator[None]:
        # Autograd then makes a view again by its operations, and not from strides and an offset.
        with super().watching(place), torch.autograd._force_original_view_tracking(True):
            conversions.symbolic_lengths()
            try:
                yield
            except Exception as error:  # torch refuses a subclass some things that it allows a plain tensor
                *_, (frame, line) = traceback.walk_tb(error.__traceback__)
                if any(type(value) is Uneven for value in frame.f_locals.values()):
                    cause = f"it raises {type(error).__name__} on rows that data chose, as a real run may not ({error})"
                    record = self.tape.record
                    record.obstacle = record.obstacle or Diagnostic(cause[:400], (frame.f_code.co_filename, line))
                raise

    def hand_out(self, tensor: Any) -> list[Any]:
        given = super().hand_out(tensor)
        if tensor.dtype is torch.bool or (cells := self._provenance.of(tensor)).size != len(given):
            return given
        counts = map(self._store.cells.meaning, cells.flat)
        return [self._counted(number, count) for number, count in zip(given, counts, strict=True)]

    def _counted(self, number: Any, count: Any) -> Any:
        if not isinstance(count, Count) or not number.node.is_int():
            return number
        if not count.terms:
            return count.constant
        return numbers.number(Length(self.tape, count.typical, number.node.meaning, count))

    def storage_of(self, tensor: Any) -> object:
        return storage_under(tensor.anchor)._cdata if type(tensor) is Uneven else super().storage_of(tensor)

    def operate(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Run) -> Any:
        ragged = _involves_rows(operation, args, kwargs)
        if not ragged and not self._chooses(operation, args):
            return super().operate(operation, args, kwargs, run)
        self.tape.sites.follow_autograd()
        with self._dense():
            result = self._rewritten(operation, args, kwargs)
        if result is not NotImplemented:
            return result
        if ragged:
            self.tape.refuse(operation.name())
        return super().operate(operation, args, kwargs, run)

    def _chooses(self, operation: Any, args: Sequence[Any]) -> bool:
        """Whether it may make a ragged tensor of plain ones."""
        if operation._opname in ("index", "masked_select"):
            return any(each.dtype is torch.bool and self.tape.varies(each) for each in tensors_of([args[1]]))
        return operation._opname in choosing.RULES

    @contextlib.contextmanager
    def _dense(self) -> Iterator[None]:
        """An error that dense tensors cause need not be one of a real run. All are noted, so none is traced."""
        tracer = sys.gettrace()
        try:
            sys.settrace(None)
            with self._mode:
                yield
        except Unmodelled as error:
            self.tape.obstacle(error.cause)
        except Exception as error:
            text = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
            self.tape.obstacle(f"an operation on rows that data chose could not be recorded ({text})")
        finally:
            sys.settrace(sys.gettrace() or tracer)

    def _rewritten(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        store, name, form = self._store, operation._opname, form_of(operation)
        if operation.namespace != "aten" or torch.Tag.nondeterministic_seeded in operation.tags:
            return NotImplemented
        if form.outs:
            target, *others = (kwargs[out] for out in form.outs)
            overlaps = any(shares_storage(target, each) for each in tensors_of([args]))
            if others or (overlaps and torch.Tag.pointwise not in operation.tags):
                return NotImplemented
            return self._into(target, form, args, kwargs)
        if kernel_to_open(operation) == Key.CompositeImplicitAutograd and name not in _RULES:
            return operation._op_dk(Key.CompositeImplicitAutograd, *args, **kwargs)
        if views.is_view(operation):
            return views.view(store, operation, *args, **kwargs)
        if rule := indexing.WRITES.get(name.removesuffix("_")):
            target = args[0] if name.endswith("_") else indexing.output_for(store, name, args[0])
            return rule(store, operation, target, *args[1:], **kwargs)
        if rule := _RULES.get(name):
            return rule(store, operation, *args, **kwargs)
        if form.in_place:
            return self._into(args[0], form, args, kwargs)
        if torch.Tag.pointwise in operation.tags:
            return rowwise.pointwise(store, operation, *args, **kwargs)
        return NotImplemented

    def _into(self, target: Any, form: Form, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if form.functional is None:
            return NotImplemented
        self._store.refuse_overlap(target, tensors_of([args]))
        result = form.functional(*args, **{name: value for name, value in kwargs.items() if name not in form.outs})
        if result.dtype is not target.dtype or [*map(count_of, result.shape)] != [*map(count_of, target.shape)]:
            return NotImplemented  # torch would resize an `out`, and not broadcast to it
        if is_ragged(result) or is_ragged(target):
            return rowwise.copy(self._store, target, result)
        return target.copy_(result)

    def joined(self, collectives: Collectives) -> None:
        if _FUNCTIONAL in sys.modules and _DTENSOR not in sys.modules:
            collectives.rank.restart_with(_DTENSOR)  # torch would import it while errors are traced, which is slow
        self._store.in_flight = collectives.rank.in_flight
        exchange = self._exchange = Exchange(self._store, collectives, self._dense)
        plain = collectives.begin

        def begin(name: str, group: Any, sent: Sequence[Any] = (), received: Sequence[Any] = (), **options: Any) -> int:
            if not any(map(is_ragged, (*sent, *received))):
                return plain(name, group, sent, received, **options)
            try:
                return exchange.start(name, group, sent, received, **options)
            except Unmodelled as error:
                self.tape.obstacle(error.cause)

        def all_to_all_single(original: Callable[..., Any], group: Any, *args: Any, **kwargs: Any) -> Any:
            """Its splits reach the dispatcher as plain integers, so counts must go around it."""
            if len(args) < 4 or not any(map(is_length, items_of(list(args[2:4])))):
                return original(group, *args, **kwargs)
            collectives.splits = list(args[2]), list(args[3])
            try:
                return original(group, *args[:2], [], [], *args[4:], **kwargs)
            finally:
                collectives.splits = None

        collectives.begin = begin
        for name in {"all_to_all_single", "alltoall_base"} & vars(dist.ProcessGroup).keys():
            replace(dist.ProcessGroup, name, all_to_all_single)

    def issued(self, call: Collective) -> Any:
        parcels = self._provenance.parcels(call)
        return super().issued(call), parcels, self._exchange and self._exchange.told

    def completed(self, call: Collective, notes: Sequence[Any]) -> None:
        constants, parcels, told = zip(*notes, strict=True)
        assert self._exchange is not None
        self._exchange.heard = told
        self._provenance.completed(call, parcels)
        super().completed(call, constants)

    def _leaf(self, leaf: Any) -> Any:
        if is_ragged(leaf):
            self.tape.refuse("a result made")
        return super()._leaf(leaf)

    def record(self) -> Report:
        record = self.tape.record
        if self._exchange and self._exchange.told is not None:
            # A real rank might have gone on, and met its peers later.
            cause = "an all-to-all of rows that data chose does not meet a like call of each peer"
            record.obstacle = record.obstacle or Diagnostic(cause, self.tape.place())
        return super().record()


def _involves_rows(operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """A view of a plain tensor at plain positions needs nothing of us, whatever its storage holds."""
    looks = views.is_view(operation)
    for value in (*args, *kwargs.values()):
        listed = type(value) in (list, tuple)
        for item in value if listed else (value,):
            if type(item) is Uneven or (not looks and is_ragged(item)):
                return True
            if is_length(item) and (listed or looks or operation._opname == "arange"):  # else it is no size
                return True
    return False
