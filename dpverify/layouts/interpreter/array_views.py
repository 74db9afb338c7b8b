"""Views of an array: those that subscripts, reshaping and splitting give. A view shares its array's storage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import Strided
from dpverify.ir.terms import ONE, TRUE, ZERO, Term, all_of, constant, eq, lift, minimum
from dpverify.layouts.interpreter import arrays, numbers
from dpverify.layouts.interpreter.arrays import NUMPY, TORCH, Index, layout_of
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import position_of, positions, tabulate
from dpverify.layouts.interpreter.values import (
    Array,
    External,
    NumpyScalar,
    Order,
    Seq,
    Slice,
    Value,
    as_real,
    describe,
    is_int,
)

WHOLE = Slice(None, None, None)
SIZES = "torch's sizes stop being exact"


def refusal(library: str) -> type[Exception]:
    """What the library raises for sizes that do not fit."""
    return ValueError if library == NUMPY else RuntimeError


def index_of(run: Run, value: Value, library: str = NUMPY) -> Term:
    """An int that is given as an index or a size. A bool is not one: as an index it adds an axis."""
    if isinstance(value, Array) and value.ndim == 0 and value.dtype in arrays.BITS:
        value = arrays.reader(run, value)(())
    term = value.term if isinstance(value, NumpyScalar) else value
    if not is_int(term):
        raise Unmodelled(f"{describe(value)} in place of an array's index or size is not modelled")
    if library == TORCH and not run.reals:
        run.limit(term, 2**53, SIZES)
    return term


def plain(run: Run, value: Value) -> Value:
    """An int in place of a tensor of no dimensions, as `__index__` gives it. Any other value is itself."""
    return index_of(run, value) if isinstance(value, Array) and value.ndim == 0 else value


def axis_of(run: Run, value: Value, ndim: int) -> int:
    axis = constant(index_of(run, value))
    if axis is None or not -ndim <= axis < ndim:
        raise Unmodelled("an axis that depends on the sizes, or that the array does not have, is not modelled")
    return axis % ndim


def replaced(values: Index, axis: int, *new: Term) -> Index:
    return (*values[:axis], *new, *values[axis + 1 :])


def _viewed(array: Array, layout: Strided, *, whole: bool) -> Array:
    sizes, strides = tuple(map(lift, layout.shape)), tuple(map(lift, layout.strides))
    return replace(array, offset=lift(layout.offset), sizes=sizes, strides=strides, whole=whole)


def narrowed(array: Array, axis: int, start: Term, count: Term, step: Term = ONE) -> Array:
    """The part along one axis that has this start, length and step, all known to be in range."""
    if start is ZERO and step is ONE and count is array.shape[axis]:
        return array
    return _viewed(array, layout_of(array).part(axis, start, count, step), whole=False)


def selected(array: Array, axis: int, position: Term) -> Array:
    whole = array.whole and array.shape[axis] is ONE
    return _viewed(array, layout_of(array).selected(axis, ZERO if whole else position), whole=whole)


def unsqueezed(array: Array, axis: int) -> Array:
    return _viewed(array, layout_of(array).unsqueezed(axis), whole=array.whole)


def permuted(array: Array, axes: Sequence[int]) -> Array:
    is_same = list(axes) == list(range(array.ndim))
    return array if is_same else _viewed(array, layout_of(array).permuted(axes), whole=False)


def sliced(run: Run, array: Array, axis: int, key: Slice) -> Array:
    if key == WHOLE:
        return array
    given = map(run.force, (key.start, key.stop, key.step))
    start, stop, step = (None if end is None else index_of(run, end, array.library) for end in given)
    if array.library == TORCH and step is not None:
        run.require(step > 0, ValueError)
        run.limit(step * array.strides[axis], 2**63, numbers.WORDS)
    part = positions(run, array.shape[axis], start, stop, step)
    return narrowed(array, axis, part.start, part.length, part.step)


def subscripted(run: Run, array: Array, keys: Sequence[Value]) -> Array:
    """The view for a subscript made of ints, slices, None and one `...`."""
    dots = [key for key in keys if key == External(...)]
    spare = array.ndim - sum(key is not None for key in keys) + len(dots)
    if dots[1:] or spare < 0 or (array.library == NUMPY and array.ndim == 0):
        raise Unmodelled("this index into an array is not modelled")
    axis = 0
    for key in keys:
        if key is None:
            array, axis = unsqueezed(array, axis), axis + 1
        elif isinstance(key, Slice):
            array, axis = sliced(run, array, axis, key), axis + 1
        elif key in dots:
            axis += spare
        else:
            array = selected(array, axis, position_of(run, array.shape[axis], index_of(run, key, array.library)))
    return array


def rows(run: Run, array: Array) -> Seq:
    """What iterating over the array gives."""
    if array.ndim == 0:
        raise Unmodelled("iterating over an array of no dimensions is not modelled")
    if array.library == TORCH or array.ndim > 1:
        return arrays.table(run, array.shape[:1], lambda index: selected(array, 0, index[0]))
    if array.dtype not in ("bool", "int64", "real"):
        raise Unmodelled(f"iterating over an array of {array.dtype} is not modelled")
    as_scalar = as_real if run.reals and array.dtype != "bool" else NumpyScalar
    return arrays.changed(run, arrays.elements(run, array), lambda value: as_scalar(arrays.known(value)))


def _long_axes(array: Array) -> list[int]:
    return [axis for axis, size in enumerate(array.shape) if size is not ONE]


def is_contiguous(run: Run, array: Array) -> Term:
    if array.order < Order.ROWS:
        raise Unmodelled("the layout in memory of this array is not modelled")
    if array.whole:
        return TRUE
    each = zip(array.shape, array.strides, arrays.dense_strides(array.shape), strict=True)
    dense = all_of(eq(size, 1) | eq(stride, wanted) for size, stride, wanted in each)
    return run.simplify(dense | eq(arrays.size_of(array), 0))


def contiguous(run: Run, array: Array) -> Array:
    sure = array.order >= Order.ROWS and run.holds(is_contiguous(run, array))
    return array if sure else arrays.copy_or_view(run, array)


def reshaped(run: Run, array: Array, shape: Index, *, may_copy: bool = True) -> Array:
    """A size of -1 stands for what is left."""
    if array.whole and array.ndim == 1 and shape == (-ONE,):
        return array
    shape = _completed(run, arrays.size_of(array), shape, refusal(array.library))
    long_axes, step = _long_axes(array), ONE
    if len(long_axes) == 1:
        step = array.strides[long_axes[0]]
    elif long_axes and not (array.order >= Order.ROWS and run.holds(is_contiguous(run, array))):
        if not may_copy:
            raise Unmodelled("view() of a tensor that may not be contiguous is not modelled")
        array = arrays.copy_or_view(run, array)
    return replace(array, sizes=shape, strides=tuple(stride * step for stride in arrays.dense_strides(shape)))


def _completed(run: Run, total: Term, shape: Index, error: type[Exception]) -> Index:
    run.insist(all_of(size >= -1 for size in shape), "reshape() to a size that may be below -1")
    if (open_axis := next((axis for axis, size in enumerate(shape) if run.decide(size < 0)), None)) is not None:
        others = replaced(shape, open_axis)
        run.require(all_of(size > 0 for size in others), error)
        shape = replaced(shape, open_axis, total // prod(others, start=ONE))
    arrays.limit_shape(run, shape)
    run.require(eq(prod(shape, start=ONE), total), error)
    return shape


def cut(run: Run, array: Array, axis: int, count: Term, start: Callable[[Term], Term]) -> Seq:
    """`count` views along an axis, where part i goes from start(i) to start(i + 1)."""

    def part(number: Term) -> Array:
        first = start(number)
        return narrowed(array, axis, first, start(number + 1) - first)

    return tabulate(run, count, part)


def sections(run: Run, array: Array, axis: int, count: Term, *, even: bool = False) -> Seq:
    """Parts whose lengths differ by at most one, the longer first."""
    size, spare = array.shape[axis] // count, ZERO if even else array.shape[axis] % count
    return cut(run, array, axis, count, lambda part: part * size + (ZERO if even else minimum(part, spare)))
