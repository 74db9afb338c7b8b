"""Models of a tensor's shape, and of the views that share its storage."""

from __future__ import annotations

import sys
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, ZERO, Term, eq, lift, minimum
from dpverify.layouts.interpreter import array_math, arrays, sequences
from dpverify.layouts.interpreter import array_views as views
from dpverify.layouts.interpreter.arrays import TORCH
from dpverify.layouts.interpreter.iteration import collect, is_a
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.values import Array, Order, Tuple, Value, describe, is_int, listed, pack
from dpverify.layouts.models import array_arguments as given
from dpverify.layouts.models.torch_arguments import functions_and_methods, of_tensor, whole_number


def _shape(run: Run, tensor: Array, /, dim: Value = None) -> Value:
    if dim is None:
        return Tuple(listed(*tensor.shape), sys.modules[TORCH].Size)
    return tensor.shape[views.axis_of(run, dim, tensor.ndim)]


def _stride(run: Run, tensor: Array, /, dim: Value = None) -> Value:
    if not (tensor.whole and tensor.ndim == 1 and tensor.order is Order.EXACT):
        raise Unmodelled("stride() of anything but a new vector is not modelled")
    return pack(ONE) if dim is None else (ONE,)[views.axis_of(run, dim, 1)]


def _narrow(run: Run, tensor: Array, /, dim: Value, start: Value, length: Value) -> Array:
    axis = views.axis_of(run, dim, tensor.ndim)
    size, first, count = tensor.shape[axis], whole_number(run, start), whole_number(run, length)
    run.require(count >= 0, RuntimeError)
    run.require((first >= -size) & (first <= size), IndexError)
    first = run.pick(first >= 0, first, first + size)
    run.require(first + count <= size, RuntimeError)
    return views.narrowed(tensor, axis, first, count)


def _pieces(run: Run, tensor: Array, axis: int, width: Term, count: Term) -> Tuple:
    def piece(number: Term) -> Array:
        return views.narrowed(tensor, axis, number * width, minimum(width, tensor.shape[axis] - number * width))

    return Tuple(sequences.tabulate(run, count, piece))


def _chunk(run: Run, tensor: Array, /, chunks: Value, dim: Value = ZERO) -> Tuple:
    axis, count = views.axis_of(run, dim, tensor.ndim), whole_number(run, chunks)
    run.require(count > 0, RuntimeError)
    size = tensor.shape[axis]
    width = (size + count - 1) // count
    return _pieces(run, tensor, axis, width, run.pick(size > 0, (size + width - 1) // width, count))


def _split(run: Run, tensor: Array, /, split_size_or_sections: Value, dim: Value = ZERO) -> Tuple:
    axis = views.axis_of(run, dim, tensor.ndim)
    size = tensor.shape[axis]
    if is_int(split_size_or_sections):
        width = whole_number(run, split_size_or_sections)
        run.require((width > 0) | eq(width, 0) & eq(size, 0), RuntimeError)
        return _pieces(run, tensor, axis, width, run.pick(size > 0, (size + width - 1) // width, 1))
    if not (isinstance(split_size_or_sections, Tuple) or is_a(split_size_or_sections, list)):
        raise Unmodelled(f"split() by {describe(split_size_or_sections)} is not modelled")

    def checked(width: Value) -> Term:
        run.require(whole_number(run, width) >= 0, RuntimeError)
        return whole_number(run, width)

    widths = collect(run, given.sequence(run, split_size_or_sections), checked)
    ends = array_math.running_sums(run, arrays.new(run, TORCH, "int64", listed(ZERO) + widths))
    count, end = ends.shape[0] - 1, arrays.reader(run, ends)
    run.require(eq(end((count,)), size), RuntimeError)
    return Tuple(views.cut(run, tensor, axis, count, lambda part: end((part,))))


def _tensor_split(run: Run, tensor: Array, sections: Value, /, dim: Value = ZERO) -> Tuple:
    axis = views.axis_of(run, dim, tensor.ndim)
    if isinstance(sections, Tuple) or is_a(sections, list):
        cuts = collect(run, given.sequence(run, sections), partial(whole_number, run))
        return Tuple(given.split_at(run, tensor, axis, cuts))
    run.require(whole_number(run, sections) > 0, RuntimeError)
    return Tuple(views.sections(run, tensor, axis, whole_number(run, sections)))


def _reshape(may_copy: bool, run: Run, tensor: Array, /, *shape: Value) -> Array:
    return views.reshaped(run, tensor, given.shape_of(run, TORCH, shape), may_copy=may_copy)


def _squeeze(run: Run, tensor: Array, /, dim: Value = None) -> Array:
    for axis in range(tensor.ndim)[::-1] if dim is None else [views.axis_of(run, dim, tensor.ndim)]:
        if tensor.sizes is None and dim is None:
            raise Unmodelled("squeeze() of a vector whose length is not known is not modelled")
        if run.decide(eq(tensor.shape[axis], 1)):
            tensor = views.selected(tensor, axis, ZERO)
    return tensor


def _transpose(run: Run, tensor: Array, /, dim0: Value, dim1: Value) -> Array:
    a, b = (views.axis_of(run, dim, tensor.ndim) for dim in (dim0, dim1))
    return views.permuted(tensor, [b if axis == a else a if axis == b else axis for axis in range(tensor.ndim)])


def _matrix_transpose(run: Run, tensor: Array, /) -> Array:
    if tensor.ndim != 2:
        raise Unmodelled("the transpose of anything but a matrix is not modelled")
    return views.permuted(tensor, (1, 0))


_SHARED: Models = {
    "narrow": _narrow,
    "chunk": _chunk,
    "tensor_split": _tensor_split,
    "flatten": lambda run, tensor, /: views.reshaped(run, tensor, (-ONE,)) if tensor.ndim != 1 else tensor,
    "unsqueeze": lambda run, tensor, /, dim: views.unsqueezed(tensor, views.axis_of(run, dim, tensor.ndim + 1)),
    "squeeze": _squeeze,
    "transpose": _transpose,
    "numel": lambda run, tensor, /: arrays.size_of(tensor),
}

MODELS: Models = {
    **functions_and_methods(_SHARED),
    "torch.functional.split": of_tensor(_split),
    "tensor::shape": _shape,
    "tensor::ndim": lambda run, tensor, /: lift(tensor.ndim),
    "tensor::T": _matrix_transpose,
    "tensor:t": _matrix_transpose,
    "tensor:size": _shape,
    "tensor:dim": lambda run, tensor, /: lift(tensor.ndim),
    "tensor:stride": _stride,
    "tensor:is_contiguous": views.is_contiguous,
    "tensor:contiguous": views.contiguous,
    "tensor:view": partial(_reshape, False),
    "tensor:reshape": partial(_reshape, True),
    "tensor:split": lambda run, tensor, /, split_size, dim=ZERO: _split(run, tensor, split_size, dim),
}
