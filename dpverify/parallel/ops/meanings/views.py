"""Where the elements of a view lie in its storage. At fixed sizes torch says so itself; these serve symbolic sizes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import cast

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import Strided, count, plain
from dpverify.parallel.algebra.expressions import Index, known
from dpverify.parallel.ops.meanings.arrays import Condition, Position, Step, both, quotient, same

UNBOUNDED = 2**63 - 1  # the end that torch gives a slice that has none


def contiguous(step: Step, x: Strided) -> bool:
    pairs = zip(x.shape, x.strides, Strided.dense(x.shape).strides, strict=True)
    fits = (step.holds(same(stride, wanted)) or step.holds(same(size, 1)) for size, stride, wanted in pairs)
    return x.is_dense or all(fits) or step.holds(same(count(x.shape), 0))


def locator(step: Step, layout: Strided) -> Callable[[Index], tuple[Condition, Position]]:
    """For a view that is written: whether an address lies in it, and if so at which index."""
    shape, strides = layout.shape, layout.strides
    order = layout.dense_order()
    if order is None:
        order, reach = [], cast("Index", 1)
        rest = [at for at, size in enumerate(shape) if not step.holds(size <= 1)]
        while rest:  # from the innermost, each stride must step over all that lies within
            inner = next((at for at in rest if all(step.holds(strides[at] <= strides[b]) for b in rest)), rest[0])
            if not step.holds(strides[inner] >= reach):
                raise Unmodelled("a write to a tensor whose elements may share memory is not modelled")
            rest.remove(inner)
            order, reach = [inner, *order], reach + (shape[inner] - 1) * strides[inner]

    def locate(address: Index) -> tuple[Condition, Position]:
        left, index = plain(address - layout.offset), dict.fromkeys(range(len(shape)), cast("Index", 0))
        inside: list[Condition] = [left >= 0, left < count(shape)] if dense else [left >= 0]
        for at in order:
            index[at], left = (plain(left // strides[at]), plain(left % strides[at])) if strides[at] != 0 else (0, 0)
        if not dense:
            inside += [same(left, 0), *(index[at] < size for at, size in enumerate(shape))]
        return both(*inside), tuple(index.values())

    dense = layout.dense_order() is not None
    return locate


def wrapped(step: Step, index: Index, size: Index) -> Index:
    """An index that may count from the end."""
    index = index if step.holds(index >= 0) else index + size
    step.need(index >= 0)
    step.need(index < size)
    return plain(index)


def sliced(step: Step, size: Index, start: Index | None, end: Index | None, stride: Index) -> tuple[Index, Index]:
    """The first index and the length of [start:end:stride]."""

    def clamped(bound: Index, low: Index) -> Index:
        bound = bound if step.holds(bound >= 0) else bound + size
        return size if not step.holds(bound <= size) else bound if step.holds(bound >= low) else low

    step.need(stride > 0)
    first = 0 if start is None or known(start) == 0 else clamped(start, 0)
    last = size if end is None or known(end) == UNBOUNDED else clamped(end, first)
    return plain(first), plain((last - first + stride - 1) // stride)


def _axis(step: Step, x: Strided, dim: int, extra: int = 0) -> int:
    dimensions = max(len(x.shape) + extra, 1)
    step.need(-dimensions <= dim < dimensions)
    return x.axis(dim, extra)


def _slice(
    step: Step, x: Strided, dim: int = 0, start: Index | None = None, end: Index | None = None, stride: Index = 1
) -> Strided:
    at = _axis(step, x, dim)
    return x.part(at, *sliced(step, x.shape[at], start, end, stride), stride)


def _select(step: Step, x: Strided, dim: int, index: Index) -> Strided:
    at = _axis(step, x, dim)
    return x.selected(at, wrapped(step, index, x.shape[at]))


def _permute(step: Step, x: Strided, dims: Sequence[int]) -> Strided:
    order = [_axis(step, x, dim) for dim in dims]
    step.need(sorted(order) == list(range(len(x.shape))))
    return x.permuted(order)


def _matrix_transpose(step: Step, x: Strided) -> Strided:
    step.need(len(x.shape) <= 2)
    return _transpose(step, x, 0, -1)


def _transpose(step: Step, x: Strided, first: int, second: int) -> Strided:
    swap = {_axis(step, x, first): _axis(step, x, second), _axis(step, x, second): _axis(step, x, first)}
    return _permute(step, x, [swap.get(at, at) for at in range(len(x.shape))])


def _squeeze(step: Step, x: Strided, dims: int | Sequence[int] | None = None) -> Strided:
    asked = (
        range(len(x.shape))
        if dims is None
        else [_axis(step, x, dim) for dim in ([dims] if isinstance(dims, int) else dims)]
    )
    step.need(len(set(asked)) == len(asked))
    return x.permuted([at for at, size in enumerate(x.shape) if at not in asked or not step.holds(same(size, 1))])


def _unsqueeze(step: Step, x: Strided, dim: int) -> Strided:
    return x.unsqueezed(_axis(step, x, dim, 1))


def _expand(step: Step, x: Strided, size: Sequence[Index], *, implicit: bool = False) -> Strided:
    new = len(size) - len(x.shape)
    step.need(new >= 0)
    shape, strides = list(size), [0] * new + list(x.strides)
    for at, wanted in enumerate(size):
        if at >= new and (known(wanted) == -1 or step.holds(same(wanted, x.shape[at - new]))):
            shape[at] = x.shape[at - new]
        else:
            step.need(at < new or same(x.shape[at - new], 1))
            step.need(wanted >= 0)
            strides[at] = 0
    return Strided(tuple(shape), tuple(strides), x.offset)


def _view(step: Step, x: Strided, size: Sequence[Index]) -> Strided:
    shape, elements = [plain(each) for each in size], count(x.shape)
    for each in shape:
        step.need(known(each) == -1 or each >= 0)
    if -1 in shape:
        step.need(shape.count(-1) == 1)
        others = count([each for each in shape if each != -1])
        step.need(others > 0)
        shape[shape.index(-1)] = quotient(elements, others)
    step.need(same(count(shape), elements))
    if contiguous(step, x):
        return Strided.dense(shape, x.offset)
    # Each run of dimensions that lie end to end is cut into some of the new ones.
    runs: list[tuple[Index, Index]] = []
    for length, stride in zip(reversed(x.shape), reversed(x.strides), strict=True):
        if runs and step.holds(same(stride, runs[-1][0] * runs[-1][1])):
            runs[-1] = runs[-1][0] * length, runs[-1][1]
        elif not step.holds(same(length, 1)):
            runs.append((length, stride))
    strides: list[Index] = []
    used: Index = 1
    for length in reversed(shape):
        if len(runs) > 1 and step.holds(same(used, runs[0][0])):
            runs, used = runs[1:], 1
        strides.append(plain(used * runs[0][1]))
        used = used * length
    step.need(len(runs) == 1 and same(used, runs[0][0]))
    return Strided(tuple(shape), tuple(reversed(strides)), x.offset)


def _split_with_sizes(step: Step, x: Strided, sizes: Sequence[Index], dim: int = 0) -> list[Strided]:
    at, starts = _axis(step, x, dim), [0, *accumulate(sizes)]
    step.need(same(starts[-1], x.shape[at]))
    for size in sizes:
        step.need(size >= 0)
    return [x.part(at, start, size) for start, size in zip(starts, sizes, strict=False)]


def _split(step: Step, x: Strided, size: Index, dim: int = 0) -> list[Strided]:
    length = x.shape[_axis(step, x, dim)]
    if not step.holds(size > 0):
        raise Unmodelled("a split into empty pieces is modelled only at fixed sizes")
    whole = step.pin((length - 1) // size) if step.holds(length > 0) else 0
    return _split_with_sizes(step, x, [*[size] * whole, length - whole * size], dim)


def _unbind(step: Step, x: Strided, dim: int = 0) -> list[Strided]:
    return [_select(step, x, dim, at) for at in range(step.pin(x.shape[_axis(step, x, dim)]))]


VIEWS: Mapping[str, Callable[..., Strided | list[Strided]]] = {
    **dict.fromkeys(("alias", "detach", "lift_fresh"), lambda step, x: x),
    **dict.fromkeys(("view.default", "_unsafe_view"), _view),
    "t": _matrix_transpose,
    "transpose": _transpose,
    **dict.fromkeys(("split.Tensor", "unsafe_split"), _split),
    "permute": _permute,
    "slice": _slice,
    "select": _select,
    "squeeze": _squeeze,
    "unsqueeze": _unsqueeze,
    "expand": _expand,
    "split_with_sizes": _split_with_sizes,
    "unbind": _unbind,
}
