"""Where segments are kept. A storage may hold them in the place of rows, and a tensor is then a window on those.

A tensor whose sizes are known is a plain one on such a storage. One whose length is data is an `Uneven`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake.storages import Layout, dense_strides
from dpverify.parallel.capture.fake.tape import FakeTape, storage_under
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.rows.counts import Array, Count
from dpverify.parallel.capture.rows.lengths import count_of
from dpverify.parallel.capture.rows.provenance import Provenance
from dpverify.parallel.capture.rows.segments import Filter, Pointers, Rows, Segment, aligned, count_in, cut, spread
from dpverify.parallel.graph.collectives import Collective
from dpverify.parallel.graph.operations import Operation

aten = torch.ops.aten
_FILLING = ("zeros", "zero", "ones", "full", "fill")


@dataclass
class Buffer:
    width: int  # of a row, in elements
    dtype: Any
    segments: list[Segment]  # whose dense tensors are contiguous, and have the rows along their first dimension
    sending: list[int] = field(default_factory=list)  # the numbers of the collectives that use it
    receiving: list[int] = field(default_factory=list)


class Window(NamedTuple):
    anchor: Any  # a plain tensor on the storage
    axis: int
    shape: tuple[Any, ...]
    strides: tuple[int, ...]
    start: Any  # the first row
    column: int

    @property
    def length(self) -> Any:
        return self.shape[self.axis]

    def shaped(self, rows: Any) -> tuple[Any, ...]:
        return *self.shape[: self.axis], rows, *self.shape[self.axis + 1 :]


class Uneven(torch.Tensor):  # type: ignore[misc]
    __torch_function__ = torch._C._disabled_torch_function_impl
    window: Window
    refuse: Callable[[str], Any]  # the recorder's

    @staticmethod
    def of(window: Window) -> Any:
        offset = window.start * window.strides[window.axis] + window.column
        made = torch.Tensor._make_wrapper_subclass(
            Uneven, window.shape, window.strides, offset, dtype=window.anchor.dtype, device=window.anchor.device
        )
        made.window, made.anchor = window, window.anchor
        return made

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """It stands for a plain tensor, so code that asks must not take its way for subclasses."""
        return torch.Tensor

    def __tensor_flatten__(self) -> tuple[list[str], None]:
        return ["anchor"], None

    @classmethod
    def __torch_dispatch__(cls, operation: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if operation._opname == "_wrap_tensor_autograd":
            return torch.distributed._functional_collectives.AsyncCollectiveTensor(args[0])
        return cls.refuse(operation.name())

    def _leave(self, *_: Any, **__: Any) -> Any:
        return Uneven.refuse("handing Python the memory or the elements")

    data = property(torch._C.TensorBase.data.__get__, _leave)
    tolist = numpy = data_ptr = untyped_storage = __repr__ = __format__ = __reduce_ex__ = __deepcopy__ = _leave


def buffer_of(tensor: Any) -> Buffer | None:
    try:
        return getattr(storage_under(tensor.anchor if type(tensor) is Uneven else tensor), "dpverify_rows", None)
    except RuntimeError:  # it has no storage
        return None


def is_ragged(item: Any) -> bool:
    return type(item) is Uneven or (isinstance(item, torch.Tensor) and buffer_of(item) is not None)


def shares_storage(first: Any, second: Any) -> bool:
    return bool(torch._C._is_alias_of(*(each.anchor if type(each) is Uneven else each for each in (first, second))))


def identity(dense: Any) -> Hashable:
    """Dense tensors of one identity are equal, as long as one of them is alive."""
    if isinstance(dense, Pointers):
        return dense
    return storage_under(dense)._cdata, dense.shape, dense.stride(), dense.storage_offset()


class Store:
    """Its methods make operations on dense tensors, so the rank's dispatch mode must be on."""

    def __init__(self, tape: FakeTape, provenance: Provenance, hand_out: Callable[[Any], list[Any]]) -> None:
        self.tape, self.provenance, self.cells, self.hand_out = tape, provenance, provenance.cells, hand_out
        self.has_gpus = True
        self.in_flight: Mapping[int, Collective] = {}

    def filter(self, mask: Any, order: Hashable = None) -> Filter:
        """Nothing may write the mask from now on."""
        cells = self.provenance.of(mask)
        if cells.shape != mask.shape or (count := self.cells.summed(cells)) is None:
            raise Unmodelled("a mask that chooses rows is too large, or may be unwritten")
        return Filter(len(cells), count, self.cells.name(cells), order, mask)

    def constant(self, value: Any) -> Array | None:
        """The integers in a dense tensor, unless they depend on data."""
        if isinstance(value, Pointers) or is_ragged(value) or self.tape.varies(value) or value.is_floating_point():
            return None
        with memory.unseen():
            return np.frombuffer(memory.read(torch._C.TensorBase.to(value, torch.int64)), np.int64).reshape(value.shape)

    def window(self, tensor: Any, axis: int | None = None) -> Window:
        """`axis` is for a plain tensor whose storage holds no segments."""
        if type(tensor) is Uneven:
            return tensor.window
        if tensor.is_conj() or tensor.is_neg():
            raise Unmodelled("rows that data chose are not modelled in a lazily conjugated or negated tensor")
        buffer, shape, strides = buffer_of(tensor), tuple(tensor.shape), tensor.stride()
        if buffer is not None:
            axis = next((dim for dim, size in enumerate(shape) if size > 1 and strides[dim] == buffer.width), None)
        if axis is not None and (width := strides[axis]):
            start, column = divmod(tensor.storage_offset(), width)
            window = Window(tensor, axis, shape, strides, start, column)
            if column + sum((size - 1) * step for size, step in zip(window.shaped(1), strides, strict=True)) < width:
                return window
        raise Unmodelled("a view that regroups rows which data ordered is not modelled")

    def read(self, tensor: Any, axis: int = 0) -> Rows:
        """`axis` is for a tensor that is not ragged."""
        if not is_ragged(tensor):
            length = tensor.shape[axis]
            if length and self._is_uniform(tensor, axis):
                return Rows(axis, length, [Segment(Filter.repeating(Count(length)), tensor.narrow(axis, 0, 1))])
            return Rows(axis, length, [Segment(Filter.whole(length), tensor)] if length else [])
        window = self.window(tensor)
        if not window.strides[window.axis]:
            row = window.anchor.as_strided(window.shaped(1), window.strides, window.column).clone()
            return Rows(window.axis, window.length, [Segment(Filter.repeating(count_of(window.length)), row)])
        _, inside, _ = self._parts(window, writing=False)
        return Rows(window.axis, window.length, [Segment(each.filter, _seen(window, each)) for each in inside])

    def copied(self, tensor: Any) -> Any:
        """A clone, which is still known to have equal rows if the tensor is."""
        plain = not is_ragged(tensor) and tensor.dim() and tensor.numel() and tensor.is_contiguous()
        if plain and self._is_uniform(tensor, 0):
            return tensor[:1].expand_as(tensor).clone(memory_format=torch.contiguous_format)
        return tensor.clone()

    def taken(self, tensor: Any) -> Rows:
        """Its rows, in dense tensors that nothing will write."""
        return self.read(tensor if is_ragged(tensor) else self.copied(tensor))

    def write(self, tensor: Any, rows: Rows) -> None:
        """The rows have the tensor's shape and type, and dense tensors that nothing else will write."""
        window = self.window(tensor, rows.axis)
        if (
            window.axis != rows.axis
            or not window.strides[rows.axis]
            or count_in(rows.segments) != count_of(window.length)
        ):
            raise Unmodelled("rows that data chose are written to a place that is not known to be as long")
        self.adopt(window)
        before, inside, after = self._parts(window, writing=True)
        if _covers_rows(window):
            inside = [Segment(each.filter, _stored(each.value, rows.axis)) for each in rows.segments]
        else:
            pairs, inside = list(aligned(inside, rows.segments)), []
            for common, (old, new) in pairs:
                inside.append(Segment(common, spread(old, common).dense.clone(memory_format=torch.contiguous_format)))
                _seen(window, inside[-1]).copy_(new.dense)
        buffer = buffer_of(window.anchor)
        assert buffer is not None
        buffer.segments = [*before, *inside, *after]

    def refuse_overlap(self, target: Any, sources: Sequence[Any]) -> None:
        """What a kernel gives depends on its order of work, if it reads other elements of what it writes."""

        def place(tensor: Any) -> Hashable:
            window = self.window(tensor)
            return count_of(window.start), window.shaped(count_of(window.length)), window.strides, window.column

        if (buffer := buffer_of(target)) and any(buffer_of(s) is buffer and place(s) != place(target) for s in sources):
            raise Unmodelled("a write to rows that data chose is not modelled if it reads others of them")

    def made(self, rows: Rows, like: Any) -> Any:
        """A new tensor with these rows. `like` has its type and its other sizes."""
        shape = [size for dim, size in enumerate(like.shape) if dim != rows.axis]
        known = type(rows.length) is int
        unfiltered = [(each.name, each.order) for each in rows.filters] == [(None, None)]
        if known and unfiltered and not isinstance(rows.segments[0].value, Pointers):
            return spread(rows.segments[0], Filter.whole(rows.length), rows.axis).dense.clone()
        if not (width := math.prod(shape)):
            raise Unmodelled("rows that have no elements are not modelled")
        strides = list(dense_strides(shape))
        strides.insert(rows.axis, width)
        shape.insert(rows.axis, rows.length)
        with memory.unseen():
            layout = Layout.of(like.dtype, shape, strides) if known else Layout.dense(like.dtype, [1])
            anchor, _ = self.tape.allocator.tensor(layout)
        segments = [Segment(each.filter, _stored(each.value, rows.axis)) for each in rows.segments]
        if segments or not known:
            storage_under(anchor).dpverify_rows = Buffer(width, like.dtype, segments)
        return anchor if known else Uneven.of(Window(anchor, rows.axis, tuple(shape), tuple(strides), 0, 0))

    def adopt(self, window: Window) -> None:
        """Makes its storage hold segments, if it does not yet."""
        anchor, width = window.anchor, window.strides[window.axis]
        if buffer_of(anchor) is None:
            known = self.tape.storage(anchor)
            length, rest = divmod(known.size // anchor.element_size(), width)
            used = (each for call in self.in_flight.values() for each in (*call.sent, *call.received))
            if rest or known.resized or any(torch._C._is_alias_of(anchor, each) for each in used):
                raise Unmodelled("rows that data chose are not modelled in this memory")
            old = self.read(anchor.as_strided((length, width), (width, 1), 0)).segments
            segments = [Segment(each.filter, each.dense.clone()) for each in old]
            with memory.unseen():
                self.tape.hollow_out(anchor, known)
            storage_under(anchor).dpverify_rows = Buffer(width, anchor.dtype, segments)

    def _parts(self, window: Window, *, writing: bool) -> tuple[list[Segment], list[Segment], list[Segment]]:
        buffer = buffer_of(window.anchor)
        assert buffer is not None
        if buffer.dtype is not window.anchor.dtype or buffer.width != window.strides[window.axis]:
            raise Unmodelled("a view that regroups rows which data ordered is not modelled")
        if any(number in self.in_flight for number in buffer.receiving + (buffer.sending if writing else [])):
            raise Unmodelled("a buffer of an all-to-all is used before that call has been waited for")
        before, rest = cut(buffer.segments, count_of(window.start))
        return before, *cut(rest, count_of(window.length))

    def _is_uniform(self, tensor: Any, axis: int) -> bool:
        """Whether its rows are all equal, or all unwritten."""
        if tensor.shape[axis] == 1 or not tensor.stride(axis):
            return True
        if not self.tape.varies(tensor):
            with memory.unseen():
                return bool(aten.equal(tensor, tensor.narrow(axis, 0, 1).expand_as(tensor)))
        known = self.tape.storage(tensor)
        self.tape.told(tensor)
        if not (writes := self.provenance.writes.to(known.number)):
            return True
        event, view = self.tape.events[writes[-1].at], writes[-1].view
        if not isinstance(event, Operation) or view is None or view.dtype is not tensor.dtype:
            return False
        if event.name == "clone.default":
            return view == self.tape.view(tensor, known) and not event.args[0].strides[axis]
        name = event.name.partition(".")[0].removeprefix("new_").removesuffix("_like")
        return name in _FILLING and math.prod(view.shape) * view.dtype.itemsize == known.size and known.hollow


def _covers_rows(window: Window) -> bool:
    steps = [
        (size, step)
        for dim, (size, step) in enumerate(zip(window.shape, window.strides, strict=True))
        if dim != window.axis
    ]
    sizes = [size for size, _ in steps]
    in_order = all(size == 1 or step == dense for (size, step), dense in zip(steps, dense_strides(sizes), strict=True))
    return in_order and math.prod(sizes) == window.strides[window.axis]


def _stored(value: Any, axis: int) -> Any:
    if isinstance(value, Pointers):
        return value
    return value.movedim(axis, 0).contiguous().view(value.shape[axis], -1)


def _seen(window: Window, segment: Segment) -> Any:
    if isinstance(segment.value, Pointers):
        return segment.value
    dense = segment.dense
    return dense.as_strided(
        window.shaped(segment.filter.length), window.strides, dense.storage_offset() + window.column
    )
