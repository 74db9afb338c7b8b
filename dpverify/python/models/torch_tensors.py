"""Models of torch's tensors on the CPU. Each function that is also a method has one model."""

from __future__ import annotations

import ast
import sys
from dataclasses import replace
from functools import partial
from math import prod

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term, all_of, eq, lift, minimum
from dpverify.python.interpreter import array_math, arrays, modelled, sequences
from dpverify.python.interpreter import array_views as views
from dpverify.python.interpreter.arrays import TORCH
from dpverify.python.interpreter.iteration import collect, held, is_a
from dpverify.python.interpreter.objects import MISSING
from dpverify.python.interpreter.run import Model, Models, Run
from dpverify.python.interpreter.values import Array, External, Order, Tuple, Value, describe, is_int, listed, pack
from dpverify.python.models import array_arguments as given


def _tensor(value: Value) -> Array:
    if not (isinstance(value, Array) and value.library == TORCH):
        raise Unmodelled(f"{describe(value)} in place of a tensor is not modelled")
    return value


def whole_number(run: Run, value: Value) -> Term:
    if isinstance(value, Array):
        _tensor(value)
    return views.index_of(run, value, TORCH)


def _cpu() -> External:
    return External(sys.modules[TORCH].device("cpu"))


def on_cpu(device: Value) -> None:
    is_device = isinstance(device, External) and type(device.obj) is type(_cpu().obj)
    if not (device is None or device == "cpu" or (is_device and device.obj == _cpu().obj)):
        raise Unmodelled("a tensor on any device but the CPU is not modelled")


def created(run: Run, array: Array, dtype: Value, device: Value) -> Array:
    """A new tensor, converted if a dtype is given."""
    on_cpu(device)
    name = given.dtype_named(TORCH, dtype)
    return replace(array if name is None else given.converted(run, array, name), order=Order.EXACT)


def _arange(
    run: Run, first: Value, stop: Value = MISSING, step: Value = ONE, /, *, dtype: Value = None, device: Value = None
) -> Array:
    ends = (ZERO, first, step) if stop is MISSING else (first, stop, step)
    if not all(map(is_int, ends)) or given.dtype_named(TORCH, dtype) == "bool":
        raise Unmodelled("arange() of anything but ints is not modelled")
    start, stop, step = (whole_number(run, end) for end in ends)
    run.require((step > 0) & (stop >= start) | (step < 0) & (stop <= start), RuntimeError)
    whole_number(run, stop - start)
    if (name := given.dtype_named(TORCH, dtype)) in arrays.BITS:
        for end in (start, stop, step):
            arrays.cast(run, end, str(name))
    steps = sequences.span(run, start, stop, step)
    return created(run, arrays.new(run, TORCH, "int64", held(run, steps) or (), (steps.length,)), dtype, device)


def _from_data(run: Run, data: Value, /, *, dtype: Value = None, device: Value = None) -> Array:
    if isinstance(data, Array):
        array = arrays.copied(run, replace(data, library=TORCH))
        if data.library != TORCH:  # torch refuses a negative stride
            run.insist(all_of(stride >= 0 for stride in data.strides), "a tensor made from a reversed array")
        return replace(created(run, array, dtype, device), order=array.order)
    return created(run, array_math.as_array(run, data, TORCH), dtype, device)


def _as_tensor(run: Run, data: Value, /, *, dtype: Value = None, device: Value = None) -> Array:
    if isinstance(data, Array):
        on_cpu(device)
        return _to(run, data if data.library == TORCH else _from_numpy(run, data), dtype=dtype)
    return _from_data(run, data, dtype=dtype, device=device)


def _from_numpy(run: Run, array: Value, /) -> Array:
    if not isinstance(array, Array) or array.library == TORCH or array.ndim == 0:
        raise Unmodelled(f"from_numpy() of {describe(array)} is not modelled")
    run.insist(all_of(stride >= 0 for stride in array.strides), "a tensor made from a reversed array")
    run.findings.assumptions.add("torch.Tensor")
    return replace(array, library=TORCH, order=min(array.order, Order.ROWS))


def _numpy(run: Run, tensor: Array, /) -> Array:
    if tensor.ndim == 0 or tensor.dtype == "real":  # NumPy has no bfloat16
        raise Unmodelled("numpy() of this tensor is not modelled")
    run.findings.numpy |= run.reals
    return replace(tensor, library=arrays.NUMPY)


def _full(run: Run, size: Value, fill_value: Value, *, dtype: Value = None, device: Value = None) -> Array:
    on_cpu(device)
    if not isinstance(fill_value, Term) or is_int(size):
        raise Unmodelled("full() with anything but a shape and an int or a bool is not modelled")
    name = given.dtype_named(TORCH, dtype) or arrays.dtype_of(fill_value)
    return replace(given.filled(run, TORCH, given.shape_of(run, TORCH, [size]), fill_value, name), order=Order.EXACT)


def _constant(value: Term | None, run: Run, /, *size: Value, dtype: Value = None, device: Value = None) -> Array:
    return _new(value, run, None, *size, dtype=dtype, device=device)


def _new(
    value: Term | None, run: Run, model: Array | None, /, *size: Value, dtype: Value = None, device: Value = None
) -> Array:
    """A tensor full of the value, with the model's dtype unless one is given. A value of None leaves it unset."""
    on_cpu(device)
    is_scalar = len(size) == 1 and (isinstance(size[0], Tuple) or is_a(size[0], list)) and held(run, size[0]) == ()
    shape, name = () if is_scalar else given.shape_of(run, TORCH, size), given.dtype_named(TORCH, dtype)
    if value is None:
        run.insist(prod(shape, start=ONE) <= 0, "a tensor whose elements are not set")
    value = ZERO if value is None else value
    if model is None:
        return replace(given.filled(run, TORCH, shape, value, name or "real"), order=Order.EXACT)
    return replace(given.filled_like(run, model, shape, value, name), order=Order.EXACT)


def _new_full(run: Run, model: Array, /, size: Value, fill_value: Value, *, dtype: Value = None) -> Array:
    if not is_int(fill_value) or is_int(size):
        raise Unmodelled("new_full() with anything but a shape and an int is not modelled")
    return _new(fill_value, run, model, size, dtype=dtype)


def _like(value: Term, run: Run, model: Array, /, *, dtype: Value = None) -> Array:
    result = given.filled_like(run, model, model.shape, value, given.dtype_named(TORCH, dtype))
    return replace(result, order=arrays.order_after([model], model.shape))


def _to(run: Run, tensor: Array, /, *args: Value, dtype: Value = None, device: Value = None) -> Array:
    if args[1:] or (args and (dtype is not None or device is not None)):
        raise Unmodelled("to() with these arguments is not modelled")
    if args and isinstance(args[0], External) and isinstance(args[0].obj, sys.modules[TORCH].dtype):
        dtype = args[0]
    else:
        on_cpu(args[0] if args else device)
    return _cast(given.dtype_named(TORCH, dtype), run, tensor)


def _cast(name: str | None, run: Run, tensor: Array, /) -> Array:
    if name is None or (name == tensor.dtype != "real" and run.holds(~tensor.of_floats)):
        return tensor
    result = given.converted(run, tensor, name)
    if name == tensor.dtype:  # it is a copy only where the floats' width changes
        arrays.forbid_writes(run, tensor, result)
    return result


def _shape(run: Run, tensor: Array, /, dim: Value = None) -> Value:
    if dim is None:
        return Tuple(listed(*tensor.shape), sys.modules[TORCH].Size)
    return tensor.shape[views.axis_of(run, dim, tensor.ndim)]


def _stride(run: Run, tensor: Array, /, dim: Value = None) -> Value:
    if not (tensor.whole and tensor.ndim == 1 and tensor.order is Order.EXACT):
        raise Unmodelled("stride() of anything but a new vector is not modelled")
    return pack(ONE) if dim is None else (ONE,)[views.axis_of(run, dim, 1)]


def _dtype(run: Run, tensor: Array, /) -> External:
    if arrays.typed(run, tensor).dtype == "real":
        raise Unmodelled("the dtype of a tensor of reals is not modelled")
    return External(getattr(sys.modules[TORCH], tensor.dtype))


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


def _flip(run: Run, tensor: Array, dims: Value, /) -> Array:
    axes = [views.axis_of(run, dim, tensor.ndim) for dim in given.shape_of(run, TORCH, [dims])]
    if len(axes) != 1:
        raise Unmodelled("flip() along several dimensions is not modelled")
    size = tensor.shape[axes[0]]
    return arrays.copied(run, views.narrowed(tensor, axes[0], size - 1, size, -ONE))


def _cat(run: Run, tensors: Value, /, dim: Value = ZERO) -> Array:
    return array_math.concatenated(run, TORCH, given.sequence(run, tensors), dim)


def _stack(run: Run, tensors: Value, /, dim: Value = ZERO) -> Array:
    found = given.few_arrays(run, TORCH, tensors)
    return array_math.stacked(run, found, views.axis_of(run, dim, found[0].ndim + 1))


def _pad(run: Run, tensor: Array, pad: Value, /, mode: Value = "constant", value: Value = None) -> Array:
    widths = () if is_int(pad) else given.shape_of(run, TORCH, [pad])
    if mode != "constant" or not widths or len(widths) % 2 or len(widths) > 2 * tensor.ndim:
        raise Unmodelled("pad() with these arguments is not modelled")
    run.insist(all_of(width >= 0 for width in widths), "pad() by a width that may be negative")
    filler = ZERO if value is None else whole_number(run, value)
    for number, (before, after) in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        tensor = given.padded(run, tensor, tensor.ndim - 1 - number, before, after, filler)
    return tensor


def _sum(run: Run, tensor: Array, /, dim: Value = None) -> Value:
    return array_math.summed(run, tensor, dim)


def _mean(run: Run, tensor: Array, /, dim: Value = None) -> Value:
    if tensor.dtype != "real" or tensor.may_be_ints:  # torch refuses those
        raise Unmodelled("mean() of a tensor that may hold ints is not modelled")
    return array_math.summed(run, tensor, dim, mean=True)


def _cumsum(run: Run, tensor: Array, /, dim: Value) -> Array:
    views.axis_of(run, dim, 1)
    return array_math.running_sums(run, tensor)


def _nonzero(run: Run, tensor: Array, /, *, as_tuple: Value = FALSE) -> Value:
    if as_tuple not in (TRUE, FALSE):
        raise Unmodelled("nonzero() with these arguments is not modelled")
    found = array_math.nonzero(run, tensor)
    return pack(found) if as_tuple is TRUE else views.unsqueezed(found, 1)


def _where(run: Run, mask: Array, yes: Value = MISSING, no: Value = MISSING, /) -> Value:
    if yes is MISSING:
        return pack(array_math.nonzero(run, mask))
    if mask.dtype != "bool":
        raise Unmodelled("where() on anything but a mask is not modelled")
    return array_math.where(run, mask, yes, no)


def _clamp(run: Run, tensor: Array, /, min: Value = None, max: Value = None) -> Value:
    if min is not None and max is not None and isinstance(min, Array) != isinstance(max, Array):
        raise Unmodelled("clamp() between a tensor and a number is not modelled")
    return array_math.clipped(run, tensor, min, max)


def _extreme(order: type[ast.cmpop], run: Run, a: Array, b: Value, /) -> Value:
    return array_math.extreme(order, run, a, _tensor(b))


def _compare(op: type[ast.cmpop], run: Run, a: Array, b: Value, /) -> Value:
    return array_math.compare(run, op, a, b)


def _arithmetic(op: type[ast.operator], run: Run, a: Array, other: Value, /) -> Value:
    return array_math.arithmetic(run, op, a, other)


def _in_place(op: type[ast.operator], run: Run, a: Array, other: Value, /) -> Value:
    return array_math.in_place(run, op, a, other)


def _assign(run: Run, tensor: Array, source: Value, /) -> Array:
    array_math.assign(run, tensor, _tensor(source))
    return tensor


def _fill(run: Run, tensor: Array, value: Value, /) -> Array:
    array_math.assign(run, tensor, whole_number(run, value))
    return tensor


def _of_tensor(model: Model) -> Model:
    """The function of torch that does what a method does."""

    def function(run: Run, tensor: Value, /, *args: Value, **keywords: Value) -> Value:
        return modelled.call(run, "this function of torch", model, _tensor(tensor), *args, **keywords)

    return function


_OPERATORS = {"add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "div": ast.Div}
# Each of these is both torch.name(tensor, ...) and tensor.name(...).
_SHARED: Models = {
    "narrow": _narrow,
    "chunk": _chunk,
    "tensor_split": _tensor_split,
    "flatten": lambda run, tensor, /: views.reshaped(run, tensor, (-ONE,)) if tensor.ndim != 1 else tensor,
    "unsqueeze": lambda run, tensor, /, dim: views.unsqueezed(tensor, views.axis_of(run, dim, tensor.ndim + 1)),
    "squeeze": _squeeze,
    "transpose": _transpose,
    "roll": lambda run, tensor, /, shifts: given.rolled(run, tensor, shifts),
    "repeat_interleave": lambda run, tensor, /, repeats: given.repeated(run, tensor, repeats, each=True),
    "clone": lambda run, tensor, /: arrays.copied(run, tensor),
    "numel": lambda run, tensor, /: arrays.size_of(tensor),
    "sum": _sum,
    "mean": _mean,
    "cumsum": _cumsum,
    "nonzero": _nonzero,
    "clamp": _clamp,
    "clamp_min": lambda run, tensor, /, min: _clamp(run, tensor, min),
    **{name: partial(_arithmetic, op) for name, op in _OPERATORS.items()},
    "minimum": partial(_extreme, ast.LtE),
    "maximum": partial(_extreme, ast.GtE),
    "eq": partial(_compare, ast.Eq),
    "ne": partial(_compare, ast.NotEq),
}

MODELS: Models = {
    **{f"tensor:{name}": model for name, model in _SHARED.items()},
    **{f"torch.{name}": _of_tensor(model) for name, model in _SHARED.items()},
    "torch.arange": _arange,
    "torch.tensor": _from_data,
    "torch.as_tensor": _as_tensor,
    "torch.from_numpy": _from_numpy,
    "torch.full": _full,
    "torch.zeros": partial(_constant, ZERO),
    "torch.ones": partial(_constant, ONE),
    "torch.empty": partial(_constant, None),
    "torch.zeros_like": _of_tensor(partial(_like, ZERO)),
    "torch.ones_like": _of_tensor(partial(_like, ONE)),
    "torch.cat": _cat,
    "torch.stack": _stack,
    "torch.where": _of_tensor(_where),
    "torch.functional.split": _of_tensor(_split),
    "torch.nn.functional.pad": _of_tensor(_pad),
    "tensor::shape": _shape,
    "tensor::ndim": lambda run, tensor, /: lift(tensor.ndim),
    "tensor::dtype": _dtype,
    "tensor::device": lambda run, tensor, /: _cpu(),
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
    "tensor:flip": _flip,
    "tensor:repeat": lambda run, tensor, times, /: given.repeated(run, tensor, times, each=False),
    "tensor:new_zeros": partial(_new, ZERO),
    "tensor:new_ones": partial(_new, ONE),
    "tensor:new_empty": partial(_new, None),
    "tensor:new_full": _new_full,
    "tensor:to": _to,
    "tensor:long": partial(_cast, "int64"),
    "tensor:int": partial(_cast, "int32"),
    "tensor:float": partial(_cast, "real"),
    "tensor:double": partial(_cast, "real"),
    **{f"tensor:{name}_": partial(_in_place, op) for name, op in _OPERATORS.items()},
    "tensor:cpu": lambda run, tensor, /: tensor,
    "tensor:detach": lambda run, tensor, /: tensor,
    "tensor:numpy": _numpy,
    "tensor:copy_": _assign,
    "tensor:fill_": _fill,
    "tensor:item": array_math.item,
    "tensor:tolist": array_math.to_list,
}
