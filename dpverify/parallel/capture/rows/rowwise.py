"""Operators that treat each row by itself act on the dense tensors. Those that add rows up first clear the others.

A row that does not pass may hold anything, so no operator here raises on any data.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.recording.events import each, items_of
from dpverify.parallel.capture.rows.lengths import count_of
from dpverify.parallel.capture.rows.segments import Rows, Segment, aligned, cut, kept, spread
from dpverify.parallel.capture.rows.store import Store, identity, is_ragged
from dpverify.parallel.capture.rows.views import bounds_of

aten = torch.ops.aten
_DIVIDING = ("div", "floor_divide", "remainder", "fmod")


def _mapped(store: Store, function: Callable[..., Any], operands: Sequence[Rows], axis: int = 0) -> Any:
    """The function takes a dense tensor of each operand. What it gives has the rows along `axis`."""
    done: dict[Hashable, Any] = {}
    filters, results = [], []
    for common, segments in aligned(*(rows.segments for rows in operands)):
        key = common.length, *(identity(segment.dense) for segment in segments)
        if key not in done:
            pairs = zip(segments, operands, strict=True)
            done[key] = function(*(spread(segment, common, rows.axis).dense for segment, rows in pairs))
        filters.append(common)
        results.append(items_of(done[key]))
    if not results:
        raise Unmodelled("an operation on a part of such rows that is always empty is not modelled")
    made = []
    for parts in zip(*results, strict=True):
        if not all(part.movedim(axis, 0).is_contiguous() for part in parts):
            raise Unmodelled("rows that data chose are modelled only where each lies in one piece")
        made.append(store.made(Rows(axis, operands[0].length, [*map(Segment, filters, parts)]), parts[0]))
    return made[0] if len(made) == 1 else tuple(made)


def _applied(
    store: Store, operation: Any, args: Any, kwargs: Any, axis_of: Callable[[Any], int | None], axis: int
) -> Any:
    """`axis_of` gives the dimension along which an argument has the rows, if it has one."""
    tensors = [item for item in items_of([args, kwargs]) if isinstance(item, torch.Tensor)]
    axes = {id(tensor): found for tensor in tensors if (found := axis_of(tensor)) is not None}
    operands = {id(tensor): store.read(tensor, axes[id(tensor)]) for tensor in tensors if id(tensor) in axes}
    if any(is_ragged(tensor) and id(tensor) not in axes for tensor in tensors):
        return NotImplemented
    if any(rows.axis != axes[key] for key, rows in operands.items()):
        return NotImplemented
    if any(_is_interleaved(tensor, axes[id(tensor)]) for tensor in tensors if id(tensor) in axes):
        return NotImplemented

    def function(*parts: Any) -> Any:
        dense = dict(zip(operands, parts, strict=True))
        given, options = each(lambda item: dense.get(id(item), item), [args, kwargs])
        return operation(*given, **options)

    return _mapped(store, function, list(operands.values()), axis)


def _is_interleaved(tensor: Any, axis: int) -> bool:
    """Torch may lay out a result in that way too, which one row that stands for all would not show."""
    steps = [step for size, step in zip(tensor.shape, tensor.stride(), strict=True) if type(size) is int and size > 1]
    return bool(0 < tensor.stride(axis) < max(steps, default=0))


def pointwise(store: Store, operation: Any, *args: Any, **kwargs: Any) -> Any:
    tensors = [item for item in items_of([args, kwargs]) if isinstance(item, torch.Tensor)]
    first = next(filter(is_ragged, tensors), None)
    if first is None or (operation._opname in _DIVIDING and _may_divide_by_zero(*args[:2])):
        return NotImplemented
    from_end = first.dim() - store.window(first).axis

    def axis_of(tensor: Any) -> int | None:
        axis = tensor.dim() - from_end
        return axis if is_ragged(tensor) or (axis >= 0 and tensor.shape[axis] != 1) else None

    return _applied(store, operation, args, kwargs, axis_of, max(tensor.dim() for tensor in tensors) - from_end)


def _may_divide_by_zero(dividend: Any, divisor: Any) -> bool:
    floats = (type(x) is float or (isinstance(x, torch.Tensor) and x.is_floating_point()) for x in (dividend, divisor))
    return not any(floats) and not (type(divisor) is int and divisor)


def _clone(store: Store, operation: Any, x: Any, **kwargs: Any) -> Any:
    """A copy shares the dense tensors, since nothing writes those."""
    rows = store.read(x)
    if kwargs.get("dtype") not in (None, x.dtype):
        return pointwise(store, operation, x, **kwargs)
    if not x.is_contiguous() and (rows.axis or kwargs.get("memory_format") is not torch.contiguous_format):
        return pointwise(store, operation, x, **kwargs)
    return store.made(rows, x)


def copy(store: Store, target: Any, source: Any) -> Any:
    store.refuse_overlap(target, [source])
    if not is_ragged(source):
        source = source.clone().expand(target.shape)
    if source.dim() != target.dim():
        return NotImplemented
    rows = store.read(source, store.window(target).axis if is_ragged(target) else 0)
    if any(a != b for dim, (a, b) in enumerate(zip(source.shape, target.shape, strict=True)) if dim != rows.axis):
        return NotImplemented
    if source.dtype is not target.dtype:
        rows = rows._replace(segments=[Segment(one.filter, one.dense.to(target.dtype)) for one in rows.segments])
    store.write(target, rows)
    return target


def _fill(store: Store, _: Any, x: Any, value: Any = 0) -> Any:
    return copy(store, x, aten.new_empty(x, []).fill_(value))


def _dims(operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any], count: int) -> list[int]:
    arguments = operation._schema.arguments
    at = next((at for at, argument in enumerate(arguments) if argument.name == "dim"), None)
    dims = None if at is None else args[at] if at < len(args) else kwargs.get("dim", arguments[at].default_value)
    return [*range(count)] if dims is None or dims == [] else [dim % count for dim in items_of(dims)]


def _within_rows(store: Store, operation: Any, *args: Any, **kwargs: Any) -> Any:
    first = items_of(args[0])[0]
    if 0 in _dims(operation, args, kwargs, first.dim() + (operation is aten.stack.default)):
        return NotImplemented
    return _applied(store, operation, args, kwargs, lambda _: 0, 0)


def _sum(store: Store, operation: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    rows = store.read(x)
    if rows.axis not in _dims(operation, (x, *args), kwargs, x.dim()):
        return _within_rows(store, operation, x, *args, **kwargs)
    parts = [operation(segment.masked(rows.axis), *args, **kwargs) for segment in rows.segments]
    return reduce(add, parts) if parts else NotImplemented


def _embedding(store: Store, operation: Any, table: Any, index: Any, *options: Any) -> Any:
    """A row that does not pass looks up the first entry, so the dense operation raises only if a real one does."""
    if is_ragged(table) or (rows := store.read(index)).axis:
        return NotImplemented
    cleared = [Segment(each.filter, kept(each.filter.mask, each.dense)) for each in rows.segments]
    return _mapped(store, lambda dense: operation(table, dense, *options), [rows._replace(segments=cleared)])


def _cat(store: Store, operation: Any, tensors: Sequence[Any], dim: int = 0) -> Any:
    if dim % tensors[0].dim():
        return _within_rows(store, operation, tensors, dim)
    parts = [store.taken(tensor) for tensor in tensors]
    if any(rows.axis for rows in parts) or len({(each.dtype, each.shape[1:]) for each in tensors}) > 1:
        return NotImplemented
    segments = [segment for rows in parts for segment in rows.segments]
    return store.made(Rows(0, sum(rows.length for rows in parts), segments), tensors[0])


def _padded(store: Store, operation: Any, grad: Any, sizes: Sequence[Any], dim: int, *where: Any) -> Any:
    """The gradient of a slice or of a selection."""
    rows = store.read(grad)
    if rows.axis == 0 and dim % len(sizes):
        return _mapped(store, lambda dense: operation(dense, [len(dense), *sizes[1:]], dim, *where), [rows])
    if rows.axis or operation is not aten.slice_backward.default or where[2] != 1:
        return NotImplemented
    start, end = bounds_of(sizes[0], *where[:2])
    if all(type(each) is int for each in (start, end, sizes[0])):  # these may count from the end, or lie beyond it
        start, end, _ = slice(start, end).indices(sizes[0])
    return aten.cat(
        [aten.new_zeros(grad, [start, *sizes[1:]]), grad, aten.new_zeros(grad, [sizes[0] - end, *sizes[1:]])]
    )


def _contracted(first: Sequence[Segment], second: Sequence[Segment]) -> Any:
    """The rows are the columns of the first."""
    pairs = ((spread(a, common, 1), spread(b, common)) for common, (a, b) in aligned(first, second))
    products = [aten.mm(a.masked(1), b.masked()) for a, b in pairs]
    if not products:
        raise Unmodelled("an operation on a part of such rows that is always empty is not modelled")
    return reduce(add, products)


def _product(store: Store, operation: Any, *args: Any, **kwargs: Any) -> Any:
    *bias, first, second = args
    if is_ragged(first) and store.window(first).axis == 0 and not any(map(is_ragged, [*bias, second])):
        if all(each.dim() < 2 or each.shape[0] == 1 for each in bias):
            return _mapped(store, lambda dense: operation(*bias, dense, second, **kwargs), [store.read(first)])
    elif operation is aten.mm.default:
        left, right = store.read(first, 1), store.read(second, 0)
        if (left.axis, right.axis) == (1, 0):
            return _contracted(left.segments, right.segments)
    return NotImplemented


def _grouped(store: Store, _: Any, first: Any, second: Any, ends: Any = None, *more: Any) -> Any:
    """`_grouped_mm`: a product for each group of rows. `ends` has the position after each."""
    if ends is None or any(option is not None for option in more) or first.dim() != 2 or ends.dim() != 1:
        return NotImplemented
    across = second.dim() == 2
    left, right = store.read(first, int(across)), store.read(second) if across else None
    if left.axis != across or (right.axis if right else is_ragged(second) or len(second) != len(ends)):
        return NotImplemented
    if ends.dtype is not torch.int32 or first.dtype not in (torch.float32, torch.bfloat16, torch.float16):
        return NotImplemented
    if not all(map(_is_aligned, (first, second))):
        return NotImplemented
    borders = [count_of(0), *(store.cells.meaning(cell) for cell in store.provenance.of(ends))]
    if borders[-1] != count_of(left.length) or any(type(each) is not type(borders[0]) for each in borders):
        raise Unmodelled("the groups of a grouped product are not known to be those of the rows, and to take them all")

    def groups(rows: Rows) -> list[list[Segment]]:
        found, rest = [], list(rows.segments)
        for start, end in zip(borders, borders[1:], strict=False):
            group, rest = cut(rest, end - start)  # type: ignore[operator]
            found.append(group)
        return found

    if right:
        return aten.stack([*map(_contracted, groups(left), groups(right))])
    segments = [
        Segment(one.filter, aten.mm(one.dense, second[at])) for at, own in enumerate(groups(left)) for one in own
    ]
    return store.made(Rows(0, left.length, segments), segments[0].dense)


def _is_aligned(matrix: Any) -> bool:
    """Else a kernel raises, or pads the rows of its result."""
    steps = [step for step in matrix.stride() if step != 1]
    sizes = [size for size in matrix.shape[-2:] if type(size) is int and not is_ragged(matrix)]
    return len(steps) == matrix.dim() - 1 and all(n and n * matrix.element_size() % 16 == 0 for n in (*steps, *sizes))


_WITHIN_ROWS = (
    *(
        "mean",
        "amax",
        "amin",
        "any",
        "all",
        "logsumexp",
        "linalg_vector_norm",
        "cumsum",
        "stack",
        "glu",
        "glu_backward",
    ),
    *("_softmax", "_log_softmax", "_softmax_backward_data", "_log_softmax_backward_data"),
)
_POINTWISE = ("floor_divide", "masked_fill", "leaky_relu_backward", "softplus_backward", "hardtanh_backward")
RULES: Mapping[str, Callable[..., Any]] = {
    **dict.fromkeys(_WITHIN_ROWS, _within_rows),
    **dict.fromkeys(_POINTWISE, pointwise),
    **dict.fromkeys(("clone", "_to_copy"), _clone),
    "copy_": lambda store, _, target, source, *__: copy(store, target, source),
    **dict.fromkeys(("fill_", "zero_"), _fill),
    "sum": _sum,
    "embedding": _embedding,
    "cat": _cat,
    **dict.fromkeys(("slice_backward", "select_backward"), _padded),
    **dict.fromkeys(("mm", "addmm"), _product),
    "_grouped_mm": _grouped,
}
