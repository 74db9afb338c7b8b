"""Carries out each operation: for real on small constants, and otherwise only by adding it to the graph."""

from __future__ import annotations

import math
import os
import traceback
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch.distributed import distributed_c10d

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake import draws, shapes
from dpverify.parallel.capture.fake.caches import SharedCache
from dpverify.parallel.capture.fake.calls import Arguments
from dpverify.parallel.capture.fake.operators import Operator
from dpverify.parallel.capture.fake.rewriting import REWRITTEN, by_positions
from dpverify.parallel.capture.fake.storages import Layout, is_float, is_small
from dpverify.parallel.capture.fake.tape import FakeTape, storage_under
from dpverify.parallel.capture.ranks.mode import ALLOCATING
from dpverify.parallel.capture.ranks.observer import Role
from dpverify.parallel.capture.ranks.patching import caller
from dpverify.parallel.capture.recording.events import each, items_of
from dpverify.parallel.capture.recording.opening import Key, decomposition_of, kernel_to_open
from dpverify.parallel.capture.recording.watcher import (
    DRAWS,
    QUESTIONS,
    Run,
    Watcher,
    check_numbers,
    not_modelled,
    tensors_of,
)
from dpverify.parallel.graph.operations import Drawn, Operation, View

aten = torch.ops.aten
Args: TypeAlias = Sequence[Any]
Kwargs: TypeAlias = Mapping[str, Any]
Handler = Callable[[Operator, Args, Kwargs, Run], Any]

# These touch no element, though their schemas do not say so.
_LOOKING = (
    *QUESTIONS,
    *(
        "_unsafe_view",
        "unsafe_split",
        "unsafe_split_with_sizes",
        "lift",
        "_fused_sdp_choice",
        "_assert_tensor_metadata",
    ),
)
_GROWING = ("resize_", "resize_as_", "set_")
_ANSWERING = ("equal", "allclose")
_MOST_PERMUTED = {torch.int64: 2**63, torch.int32: 2**31}  # randperm raises if its dtype cannot hold each number
_FLAG = Layout.dense(torch.bool, ())


class OperationRecorder(Watcher[FakeTape]):
    def __init__(
        self,
        role: Role,
        own: Collection[str],
        converters: Collection[str],
        tape: FakeTape,
        lowered: Container[str],
        cache: SharedCache,
    ) -> None:
        """`lowered` names the operators that the prover knows."""
        super().__init__(role, own, converters, tape)
        self.lowered = lowered
        self.chose_rows = False  # by data
        self._handlers: dict[Any, tuple[Handler, Operator]] = {}  # by the compiled function, which is quick to hash
        self._cache = cache  # of shapes, by signature

    def operate(self, operation: Any, args: Args, kwargs: Kwargs, run: Run) -> Any:
        if (found := self._handlers.get(operation._op)) is None:
            operator = Operator(operation, self.lowered)
            found = self._handlers[operation._op] = self._handler(operator), operator
        self.tape.sites.follow_autograd()
        try:
            return found[0](found[1], args, kwargs, run)
        except Unmodelled as error:
            self.tape.note_obstacle(error.cause)  # the user's code may catch it
            raise
        except Exception as error:
            for tensor in tensors_of([args, dict(kwargs)]):
                self.tape.storage(tensor)  # a kind of tensor that is not modelled may be to blame
            if _is_our_doing(error):
                self.tape.obstacle(f"{operation.name()} could not be recorded ({type(error).__name__}: {error})")
            raise

    def _handler(self, operator: Operator) -> Handler:
        operation, packet = operator.operation, operator.packet
        key = kernel_to_open(operation)
        looks = operation.is_view or torch.Tag.inplace_view in operation.tags or packet in _LOOKING
        if operation.namespace == "profiler":
            return self._look
        if operation in REWRITTEN:
            return self._rewrite
        composite = key == Key.CompositeImplicitAutograd and not operation.has_kernel_for_dispatch_key(Key.CPU)
        if composite or (key is not None and not operator.lowered):
            return self._look_inside
        if operation.namespace != "aten":
            return self._compute if operator.lowered else self._refuse
        if looks:
            return self._grow if packet in _GROWING else self._look
        if packet in ALLOCATING:
            return self._allocate
        if operator.random:
            return self._draw
        special = {"_local_scalar_dense": self._item, "index": self._index, **dict.fromkeys(_ANSWERING, self._answer)}
        return special.get(packet, self._compute)

    def _refuse(self, operator: Operator, *_: object) -> Any:
        self.tape.obstacle(not_modelled(operator.operation))

    def _look(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        if self.tape.traced:  # a number that comes from data may be among its sizes
            args, kwargs = self._sizes_pinned(operator.operation, args, kwargs)
        return operator.operation._op(*args, **kwargs)

    def _look_inside(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        if (key := kernel_to_open(operator.operation)) is None:
            return self._compute(operator, args, kwargs, run)
        return self._open(operator.operation, key, args, kwargs)

    def _call(self, run: Run, operation: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self.operate(operation, args, kwargs, run)

    def _rewrite(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        result = REWRITTEN[operator.operation](partial(self._call, run), *args, **kwargs)
        return self._look_inside(operator, args, kwargs, run) if result is NotImplemented else result

    def _item(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        return self.hand_out(args[0])[0] if self.tape.varies(args[0]) else run(operator.operation, args, kwargs)

    def _index(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        """A constant mask selects a known number of elements."""
        if operator.shape_depends_on_data(args):
            masks = [index for index in args[1] if index is not None and index.element_size() == 1]
            if not any(map(self.tape.varies, masks)) and (indices := by_positions(*args)) is not None:
                args = args[0], indices
        return self._compute(operator, args, kwargs, run)

    def _answer(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        """It gives Python a truth value. In the graph, it gives a tensor of one."""
        tape, given = self.tape, Arguments(self.tape, operator, args, kwargs)
        if not given.vary():
            return run(operator.operation, args, kwargs)
        if operator.packet == "equal" and args[0].shape != args[1].shape:
            return False
        if operator.packet == "allclose":
            shapes.layouts(Operator(aten.isclose.default, self.lowered), args, kwargs)
        given.tell()
        flag, view = tape.allocator.tensor(_FLAG)
        tape.events.append(Operation(operator.name, given.args, given.kwargs, [view], tape.sites.here()))
        return bool(self.hand_out(flag)[0])

    def _grow(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        """It points a tensor at other memory, and makes the storage longer if that is too short."""
        tape, operation = self.tape, operator.operation
        args, kwargs = self._sizes_pinned(operation, args, kwargs)
        if operator.packet != "set_":
            self._make_room(args[0], math.prod(args[1] if operator.packet == "resize_" else args[1].shape))
        elif len(args) > 2 and not hasattr(args[1], "dpverify") and not isinstance(args[1], torch.Tensor):
            tape.allocator.register(args[1], args[0].dtype, False)
        held = args[0].numel()
        result = run(operation, args, kwargs)
        known = tape.storage(result)
        tape.follow_size(storage_under(result), known)
        if known.blanks and caller().f_code.co_filename == distributed_c10d.__file__:
            tape.wrote(result[held:].zero_(), known, recorded=False)  # it pads a pickle, and never reads the padding
        return result

    def _make_room(self, tensor: Any, elements: int) -> None:
        known, size = self.tape.storage(tensor), (tensor.storage_offset() + elements) * tensor.element_size()
        if elements > 0 and size > known.size and (known.hollow or not is_small(tensor.dtype, elements)):
            self.tape.resize(storage_under(tensor), size)

    def _allocate(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        if self.tape.traced:
            args, kwargs = self._sizes_pinned(operator.operation, args, kwargs)
        if operator.outs:
            self._refuse(operator)
        # A freed or a meta tensor may lend its shape.
        signature = (operator, *map(_form_of, args), *kwargs.items(), torch.get_default_dtype())
        layout = self._cache.get(signature, lambda: shapes.layouts(operator, args, kwargs, checked=False))
        if not is_small(layout.dtype, layout.span // layout.dtype.itemsize):
            return self.tape.allocator.tensor(layout)[0]
        result = run(operator.operation, args, kwargs)
        self.tape.allocated(result)
        return result

    def _compute(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        tape = self.tape
        if tape.traced:
            args, kwargs = self._sizes_pinned(operator.operation, args, kwargs)
        given = Arguments(tape, operator, args, kwargs)
        written = operator.written(args, kwargs) if operator.mutates else ()
        if not given.vary() and self._has_room(operator, given, written, args, kwargs):
            return self._compute_constants(operator, given, written, args, kwargs, run)
        self.chose_rows |= operator.chooses_rows(args)
        if any(operand.tensor.is_meta for operand in given.read):
            tape.obstacle(f"{operator.operation.name()} of a meta tensor and a real one is not modelled")
        result, outputs = self._outputs(operator, given, written, args, kwargs)
        if given.has_numbers and outputs and outputs[0]:
            check_numbers(operator.operation, args, kwargs, outputs[0].dtype)
        if operator.lowered or not self._decomposed(operator, args, kwargs, written or items_of(result), run):
            site, guarded = tape.sites.here(), self._is_guarded(operator, given)
            tape.events.append(Operation(operator.name, given.args, given.kwargs, outputs, site, guarded))
        return result

    def _is_guarded(self, operator: Operator, given: Arguments) -> bool:
        """Only an index or a divisor that is an integer makes a modelled operation raise on some data."""
        may_raise = not operator.lowered or not all(is_float(each.view.dtype) for each in given.read)
        return may_raise and self.is_in_handler()

    def _has_room(self, operator: Operator, given: Arguments, written: Args, args: Args, kwargs: Kwargs) -> bool:
        """Whether all that it writes has memory, or is small enough to get some."""
        if any(self.tape.storage(tensor).hollow for tensor in written):
            return False
        return bool(self._cache.get(("small", given.signature), lambda: shapes.gives_small(operator, args, kwargs)))

    def _compute_constants(
        self, operator: Operator, given: Arguments, written: Args, args: Args, kwargs: Kwargs, run: Run
    ) -> Any:
        """Floats are recorded too, so that the graph has their formula and not only their rounded values."""
        tape = self.tape
        recorded = operator.lowered and any(is_float(tensor.dtype) for tensor in written)
        if recorded:
            given.check_writes(operator, written)
            given.tell()
        result = run(operator.operation, args, kwargs)
        outputs = [*written, *(item for item in items_of(result) if not any(item is each for each in written))]
        tensors = tensors_of(outputs)
        if operator.lowered and not written and any(is_float(tensor.dtype) for tensor in tensors):
            recorded = True
            given.tell()
        for tensor in tensors if recorded or written else ():
            tape.wrote(tensor, tape.storage(tensor), recorded=recorded)
        if recorded:
            outputs = outputs if operator.returns else tensors
            views = [None if tensor is None else tape.view(tensor, tape.storage(tensor)) for tensor in outputs]
            tape.events.append(Operation(operator.name, given.args, given.kwargs, views, tape.sites.here()))
        return result

    def _layouts_of(self, operator: Operator, given: Arguments, args: Args, kwargs: Kwargs) -> Any:
        return self._cache.get(given.signature, lambda: shapes.layouts(operator, args, kwargs))

    def _outputs(
        self, operator: Operator, given: Arguments, written: Args, args: Args, kwargs: Kwargs
    ) -> tuple[Any, list[View | None]]:
        """What it returns, with no data in it; and the views of all that it writes."""
        tape, layouts = self.tape, self._layouts_of(operator, given, args, kwargs)
        given.tell()
        if type(layouts) is Layout and not written:
            tensor, view = tape.allocator.tensor(layouts)
            return tensor, [view]
        for out, layout in zip(written, items_of(layouts), strict=True) if operator.outs else ():
            if out.shape != layout.shape:
                tape.hollow_out(out, tape.storage(out))
                self._make_room(out, math.prod(layout.shape))
                out.as_strided_(layout.shape, layout.strides)
        given.check_writes(operator, written)
        views: list[View | None] = []
        for tensor in written:
            known = tape.storage(tensor)
            tape.hollow_out(tensor, known)
            views.append(tape.view(tensor, known))
        if operator.returns_written:
            return written[0] if operator.returns == 1 else tuple(written[: operator.returns]) or None, views

        def made(layout: Any) -> Any:
            if layout is not None and type(layout) is not Layout:
                self._refuse(operator)
            tensor, view = tape.allocator.tensor(layout) if layout else (None, None)
            views.append(view)
            return tensor

        result = each(made, layouts)
        return tuple(result) if operator.returns > 1 else result, views

    def _decomposed(self, operator: Operator, args: Args, kwargs: Kwargs, outputs: Args, run: Run) -> bool:
        """Records torch's decomposition of it, if there is one, and copies what that gives to the outputs."""
        if (decompose := decomposition_of(operator.functional)) is None:
            return False
        obstacle = self.tape.record.obstacle
        try:
            with self._mode:
                parts = decompose(args, {name: value for name, value in kwargs.items() if name not in operator.outs})
        except Exception:
            self.tape.record.obstacle = obstacle  # the user's operation is the one to name
            return False
        if parts is NotImplemented:
            return False
        pairs = list(zip(outputs, tuple(parts) if isinstance(parts, tuple) else [parts], strict=True))
        if any(output is not None and (part is None or part.shape != output.shape) for output, part in pairs):
            return False
        for output, part in pairs:
            if output is not None:
                self._call(run, aten.copy_.default, output, part)
        return True

    def _draw(self, operator: Operator, args: Args, kwargs: Kwargs, run: Run) -> Any:
        tape, operation = self.tape, operator.operation
        kind = operator.packet.rstrip("_").removesuffix("_like")
        if "attention" in kind and not operator.argument("dropout_p", args, kwargs):
            return self._compute(operator, args, kwargs, run)
        self._refuse_compiled_draw()
        given, written = Arguments(tape, operator, args, kwargs), operator.written(args, kwargs)
        if operator.packet.endswith("_") or operation is aten.bernoulli.p:
            given.read = given.read[1:]
        if kind not in DRAWS or given.vary():
            self._refuse(operator)
        layout = self._layouts_of(operator, given, args, kwargs)
        draw = draws.Draw(kwargs.get("generator"), f"{operation} {each(_form_of, [args, dict(kwargs)])} {layout}")
        small = draw.real and is_small(layout.dtype, math.prod(layout.shape))
        if (
            small
            and draw.seeded
            and not (is_float(layout.dtype) or kind == "bernoulli")
            and self._has_room(operator, given, written, args, kwargs)
        ):
            result = run(operation, args, kwargs)
            tape.wrote(result, tape.storage(result), recorded=False)
            return result
        if small:  # so that the generator is where it would be in a real run
            operation(*each(_with_memory(given), args), **each(_with_memory(given), dict(kwargs)))
        elif given.read or (kind == "randperm" and layout.shape[0] > _MOST_PERMUTED.get(layout.dtype, 0)):
            self._refuse(operator)  # its parameters may be such that it raises
        else:
            draw.skip()
        result, (view,) = self._outputs(operator, given, written, args, kwargs)
        assert view is not None

        def argument(name: str) -> Any:
            return operator.argument(name, args, kwargs)

        bounds, whole = draws.range_of(kind, argument, view.dtype)
        name, free = (None, False) if given.read else (draw.name, draws.is_free(kind, argument, bounds))
        tape.events.append(Drawn(view, name, tape.sites.here(), bounds, whole, draw.seed, free))
        return result


def _is_our_doing(error: Exception) -> bool:
    """Whether a real run would not have raised it. A kernel's error comes from torch's code, or from `_look`."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    ours = os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__) and frame.f_code.co_name != "_look"
    return ours or "storage that is not resizable" in str(error)


def _form_of(item: Any) -> Any:
    if isinstance(item, torch.Tensor):
        return item.dtype, item.shape, item.stride()
    if isinstance(item, list):
        return tuple(item)
    return None if isinstance(item, torch.Generator) else item


def _with_memory(given: Arguments) -> Callable[[Any], Any]:
    """Replaces each tensor whose elements are not read by a new one like it."""

    def change(item: Any) -> Any:
        if isinstance(item, torch.Tensor) and not any(item is operand.tensor for operand in given.read):
            return item.new_empty_strided(item.shape, item.stride())
        return item

    return change
