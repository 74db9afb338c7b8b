"""Views whose length is data, and new tensors of such a length. None touches an element."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake.storages import CPU, FACTORIES
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.recording.events import each, items_of
from dpverify.parallel.capture.rows.lengths import MANY, count_of, is_length
from dpverify.parallel.capture.rows.segments import Filter, Pointers, Rows, Segment
from dpverify.parallel.capture.rows.store import Store, Uneven, Window, is_ragged

aten = torch.ops.aten
_RESHAPING = ("view", "_unsafe_view", "_reshape_alias")
# What these do to the rows shows in the sizes and the strides that they give for one great length.
_LOOKING = (
    *("alias", "detach", "t", "transpose", "permute", "unsqueeze", "squeeze", "expand", "select", "slice"),
    *("split", "split_with_sizes", "unbind", *_RESHAPING[:2]),
)


_APART = {"unbind": 0, "split": 1}  # where each takes its dimension


def is_view(operation: Any) -> bool:
    return bool(operation.is_view or operation._opname in _RESHAPING or torch.Tag.inplace_view in operation.tags)


def view(store: Store, operation: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    if operation._opname not in _LOOKING or kwargs or operation is aten.view.dtype:
        return NotImplemented
    if (cutting := _CUTS.get(operation)) and (found := cutting(store, x, *args)) is not None:
        return found
    if type(x) is not Uneven:
        return _expanded(x, args[0]) if operation is aten.expand.default and not is_ragged(x) else NotImplemented
    window: Window = x.window
    name = operation._opname

    def typical(item: Any) -> Any:
        if is_length(item) and (name not in (*_RESHAPING, "expand") or count_of(item) != count_of(window.length)):
            raise Unmodelled("a view that regroups rows which data chose is not modelled")
        return MANY if is_length(item) else item

    given = each(typical, list(args))
    if name in _RESHAPING and {-1, MANY} <= {*given[0]}:
        raise Unmodelled("a view with a size of -1 raises if there are no rows, as there may be")
    if name in _APART and (given[_APART[name] :] or [0])[0] % x.dim() == window.axis:
        raise Unmodelled("a loop over rows whose number depends on data is not modelled")
    if name == "squeeze" and (not given or window.axis in (dim % x.dim() for dim in items_of(given))):
        raise Unmodelled("whether squeeze drops a dimension depends on data")
    with memory.unseen():
        whole = FACTORIES.empty(2**60 // 16, dtype=torch.uint8, device="meta")
        result = operation(whole.as_strided(window.shaped(MANY), window.strides, window.column), *given)
    return each(lambda part: _like(window, part), result)


def _like(window: Window, part: Any) -> Any:
    shape, strides = tuple(part.shape), part.stride()
    if shape.count(MANY) != 1 or strides[shape.index(MANY)] != window.strides[window.axis]:
        raise Unmodelled("a view that picks or regroups rows which data chose is not modelled")
    axis = shape.index(MANY)
    shape = *shape[:axis], window.length, *shape[axis + 1 :]
    return Uneven.of(Window(window.anchor, axis, shape, strides, window.start, part.storage_offset()))


def _expanded(x: Any, sizes: Sequence[Any]) -> Any:
    axis, length = _long_dimension(sizes)
    row = x.expand([1 if dim == axis else size for dim, size in enumerate(sizes)])
    strides = tuple(0 if dim == axis else step for dim, step in enumerate(row.stride()))
    shape = tuple(length if dim == axis else size for dim, size in enumerate(row.shape))
    return Uneven.of(Window(row, axis, shape, strides, 0, row.storage_offset()))


def _long_dimension(sizes: Sequence[Any]) -> tuple[int, Any]:
    (axis, length), *others = ((dim, size) for dim, size in enumerate(sizes) if type(size) is not int)
    if others or not 0 <= count_of(length).low <= count_of(length).high < MANY:
        raise Unmodelled("a shape is modelled only if just one of its sizes is data, and that is a count of rows")
    return axis, length


def _between(store: Store, x: Any, dim: int, borders: Sequence[Any]) -> list[Any] | None:
    """None if the dimension is not that of the rows."""
    window = store.window(x, dim % x.dim())
    if window.axis != dim % x.dim():
        return None
    if any(count_of(end - start).low < 0 for start, end in itertools.pairwise([0, *borders, window.length])):
        raise Unmodelled("rows that data chose are cut at positions that are not known to ascend within them")
    if window.strides[window.axis]:
        store.adopt(window)
    with memory.unseen():  # the parts keep their storage, even if x is given another by `x.data = ...`
        window = window._replace(anchor=aten.alias.default(window.anchor))
    parts = [(window.shaped(end - start), window.start + start) for start, end in itertools.pairwise(borders)]
    return [Uneven.of(window._replace(shape=shape, start=start)) for shape, start in parts]


def bounds_of(length: Any, start: Any, end: Any) -> tuple[Any, Any]:
    """Of a slice."""
    return 0 if start is None else start, length if end is None or (type(end) is int and end == sys.maxsize) else end


def _slice(store: Store, x: Any, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Any:
    parts = _between(store, x, dim, bounds_of(x.shape[dim], start, end)) if step == 1 else None
    return parts and parts[0]


def _split(store: Store, x: Any, sizes: Sequence[Any], dim: int = 0) -> Any:
    if count_of(sum(sizes)) != count_of(x.shape[dim]):
        raise Unmodelled("the sizes of a split are not known to add up to the number of rows")
    return _between(store, x, dim, [0, *itertools.accumulate(sizes)])


_CUTS: Mapping[Any, Callable[..., Any]] = {aten.slice.Tensor: _slice, aten.split_with_sizes.default: _split}


def filled(store: Store, operation: Any, *args: Any, **kwargs: Any) -> Any:
    """`zeros`, `new_empty`, `ones_like` and their kin."""
    name, given = operation._opname, list(args)
    if "out" in kwargs or name.endswith("_strided") and (is_length(args[2][0]) or args[2][-1] != 1):
        return NotImplemented
    if name.endswith("_like"):
        sizes, at = list(args[0].shape), None
        if not args[0].is_contiguous() and kwargs.get("memory_format") is not torch.contiguous_format:
            return NotImplemented
    else:
        at = int(name.startswith("new_"))
        sizes = list(args[at])
    axis, length = _long_dimension(sizes) if any(type(size) is not int for size in sizes) else (None, None)
    if axis is not None:
        sizes[axis] = 1
    if at is not None:
        given[at] = sizes
    if at != 0:
        given[0] = aten.empty.memory_format([] if at else sizes, dtype=args[0].dtype, device=CPU)
    row = operation(*given, **kwargs)
    if axis is None:
        return row
    if axis or not row.is_contiguous():
        return NotImplemented
    return store.made(Rows(0, length, [Segment(Filter.repeating(count_of(length)), row)]), row)


def counting(store: Store, length: Any, dtype: Any) -> Any:
    """The numbers from 0 up to the length."""
    if type(length) is int:
        return aten.arange.default(length, dtype=dtype, device=CPU)
    every = Filter.repeating(count_of(_long_dimension([length])[1]))
    like = aten.empty.memory_format([1], dtype=dtype, device=CPU)
    return store.made(Rows(0, length, [Segment(every, Pointers((every,), (0,)))]), like)


def _arange(store: Store, _: Any, *args: Any, dtype: Any = None, **__: Any) -> Any:
    start, length, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    if dtype not in (None, torch.int64) or [type(start), type(step), start, step] != [int, int, 0, 1]:
        return NotImplemented
    return counting(store, length, torch.int64)


RULES: Mapping[str, Callable[..., Any]] = {
    **{
        form.format(name): filled for name in ("empty", "zeros", "ones", "full") for form in ("{}", "new_{}", "{}_like")
    },
    "new_empty_strided": filled,
    "arange": _arange,
}
