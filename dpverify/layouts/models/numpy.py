"""Models of NumPy's arrays."""

from __future__ import annotations

import ast
import sys
from dataclasses import replace
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, ZERO, Term, eq, lift
from dpverify.layouts.interpreter import array_conversions, array_math, array_moves, arrays, numbers, sequences
from dpverify.layouts.interpreter import array_views as views
from dpverify.layouts.interpreter.arrays import NUMPY
from dpverify.layouts.interpreter.iteration import held
from dpverify.layouts.interpreter.numbers import FLOATS, integer
from dpverify.layouts.interpreter.objects import MISSING
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.values import (
    Array,
    External,
    NumpyScalar,
    Order,
    Ratio,
    Ref,
    Tuple,
    Value,
    describe,
    is_int,
    pack,
)
from dpverify.layouts.models import array_arguments as given


def array_of(run: Run, values: Value) -> Array:
    array = array_conversions.as_array(run, values, NUMPY)
    if array.ndim == 0:
        raise Unmodelled("a NumPy array of no dimensions is not modelled")
    return array


def arange(run: Run, first: Value, stop: Value = MISSING, /, step: Value = ONE, *, dtype: Value = None) -> Array:
    start, stop, step = map(integer, (ZERO, first, step) if stop is MISSING else (first, stop, step))
    run.insist(~eq(step, 0), "arange() with a step that may be 0")
    for term in (start, stop, step, stop - start):  # NumPy takes the length from a float quotient
        run.limit(term, 2**53, FLOATS)
    steps = sequences.span(run, start, stop, step)
    array = arrays.new(run, NUMPY, "int64", held(run, steps) or (), (steps.length,))
    if (name := given.dtype_named(NUMPY, dtype)) in (None, "int64"):
        return array
    if name == "bool":
        raise Unmodelled("arange() of bools is not modelled")
    for term in (start, start + step):  # these are converted even if the array is shorter
        arrays.cast(run, term, str(name))
    return given.converted(run, array, name)


def _array(run: Run, values: Value, /, dtype: Value = None) -> Array:
    array = array_of(run, values)
    if array is not values and dtype is None:
        return array
    return given.converted(run, array, given.dtype_named(NUMPY, dtype))


def _asarray(run: Run, values: Value, /, dtype: Value = None) -> Array:
    array, name = array_of(run, values), given.dtype_named(NUMPY, dtype)
    if name is None or (name == array.dtype != "real" and run.holds(~array.of_floats)):
        return array
    result = given.converted(run, array, name)
    if array is values and name == array.dtype:  # it is a copy only where the floats' width changes
        arrays.forbid_writes(run, array, result)
    return result


def _astype(run: Run, array: Array, /, dtype: Value) -> Value:
    return arrays.scalar(run, given.converted(run, array, given.dtype_named(NUMPY, dtype) or "real"))


def _full(run: Run, shape: Value, fill_value: Value, dtype: Value = None) -> Array:
    value = array_conversions.as_array(run, fill_value, NUMPY)
    if value.ndim:
        raise Unmodelled("full() with anything but a number is not modelled")
    sides, name = given.shape_of(run, NUMPY, [shape]), given.dtype_named(NUMPY, dtype)
    if name is None:
        return given.filled_like(run, value, sides, array_conversions.item(run, value), None)
    return given.filled(run, NUMPY, sides, array_conversions.item(run, value), name)


def _constant(value: Term, run: Run, shape: Value, dtype: Value = None) -> Array:
    return _full(run, shape, value, dtype or External(float))


def _like(value: Term, run: Run, values: Value, /, dtype: Value = None) -> Array:
    model = array_of(run, values)
    result = given.filled_like(run, model, model.shape, value, given.dtype_named(NUMPY, dtype))
    return replace(result, order=arrays.order_after([model], model.shape))


def _split(even: bool, run: Run, values: Value, sections: Value, /, axis: Value = ZERO) -> Ref:
    array = array_of(run, values)
    along = views.axis_of(run, axis, array.ndim)
    if array is not values:  # each part is then converted by itself
        if even or array.ndim > 1:
            raise Unmodelled(f"this split of a {describe(values)} is not modelled")
        if run.reals:
            arrays.forbid_writes(run, array)
    if (
        cuts := held(run, sections) if isinstance(sections, Array) else array_conversions.sequence_in(run, sections)
    ) is None:
        count = integer(sections)
        run.insist(count > 0, "splitting an array into what may be no parts")
        if even:
            run.require(eq(array.shape[along] % count, 0), ValueError)
        return run.new(list, views.sections(run, array, along, count, even=even))
    return run.new(list, given.split_at(run, array, along, cuts))


def _concatenate(run: Run, parts: Value, /, axis: Value = ZERO) -> Array:
    items = views.rows(run, parts) if isinstance(parts, Array) and parts.ndim > 1 else given.sequence(run, parts)
    return array_conversions.concatenated(run, NUMPY, items, axis)


def _stack(run: Run, parts: Value, /, axis: Value = ZERO) -> Array:
    found = given.few_arrays(run, NUMPY, parts)
    return array_moves.stacked(run, found, views.axis_of(run, axis, found[0].ndim + 1))


def _pad(run: Run, values: Value, widths: Value, /, *, constant_values: Value = ZERO) -> Array:
    array = array_of(run, values)
    ends = given.shape_of(run, NUMPY, [widths]) if isinstance(widths, Tuple) else ()
    if len(ends) != 2 or array.ndim != 1:
        raise Unmodelled("pad() of anything but a vector, by a pair of ints, is not modelled")
    return given.padded(run, array, 0, ends[0], ends[1], constant_values)


def _reshape(run: Run, values: Value, /, *shape: Value) -> Array:
    return views.reshaped(run, array_of(run, values), given.shape_of(run, NUMPY, shape))


def _ravel(run: Run, array: Array, /) -> Array:
    return views.reshaped(run, views.contiguous(run, array_of(run, array)), (-ONE,))


def _flatten(run: Run, array: Array, /) -> Array:
    return views.reshaped(run, _copy(run, array_of(run, array)), (-ONE,))


def _copy(run: Run, array: Array, /) -> Array:
    return replace(arrays.copied(run, array), order=Order.ROWS)


def _flatnonzero(run: Run, values: Value, /) -> Array:
    return array_moves.nonzero(run, array_of(run, values))


def _where(run: Run, mask: Value, yes: Value = MISSING, no: Value = MISSING, /) -> Value:
    if yes is MISSING:
        return pack(_flatnonzero(run, mask))
    if no is MISSING:
        run.fail(ValueError)
    return array_math.where(run, array_of(run, mask), yes, no)


def _reduced(mean: bool, run: Run, values: Value, /, axis: Value = None) -> Value:
    return array_math.summed(run, array_of(run, values), axis, mean=mean)


def _average(run: Run, values: Value, /, *, weights: Value = None) -> Value:
    if weights is None:
        return _reduced(True, run, values)
    array, factors = array_of(run, values), array_of(run, weights)
    if array.shape != factors.shape:
        raise Unmodelled("average() with weights of another shape is not modelled")
    weighted = array_math.arithmetic(run, ast.Mult, array, factors)
    return array_math.arithmetic(run, ast.Div, _reduced(False, run, weighted), _reduced(False, run, factors))


def _dot(run: Run, a: Value, b: Value, /) -> Value:
    return array_math.dot(run, array_of(run, a), array_of(run, b))


def _cumsum(run: Run, values: Value, /) -> Array:
    return array_math.running_sums(run, array_of(run, values))


def _clip(run: Run, values: Value, low: Value, high: Value, /) -> Value:
    return array_math.clipped(run, _own(values), _own(low), _own(high))


def _own(value: Value) -> Value:
    if isinstance(value, Array) and value.library != NUMPY:
        raise Unmodelled("a tensor together with a NumPy array is not modelled")
    return value


def _item(run: Run, value: NumpyScalar, /) -> Term:
    if not is_int(value.term):  # it may be Python's own bool, or a float if an array held it together with floats
        raise Unmodelled("item() of a bool is not modelled")
    return value.term


def _round(how: str, run: Run, value: Value, /) -> Ratio:
    if not isinstance(value, Ratio):
        raise Unmodelled(f"numpy.{how}() of {describe(value)} is not modelled")
    run.findings.numpy = True
    return Ratio(numbers.rounded(run, how, value), ONE)


def _dtype(run: Run, array: Array, /) -> External:
    if arrays.typed(run, array).dtype == "real":
        raise Unmodelled("the dtype of an array of reals is not modelled")
    return External(sys.modules[NUMPY].dtype(array.dtype))


MODELS: Models = {
    "numpy.arange": arange,
    "numpy.array": _array,
    "numpy.asarray": _asarray,
    "numpy._core.numeric.full": _full,
    "numpy.zeros": partial(_constant, ZERO),
    "numpy._core.numeric.ones": partial(_constant, ONE),
    "numpy.zeros_like": partial(_like, ZERO),
    "numpy.ones_like": partial(_like, ONE),
    "numpy.concatenate": _concatenate,
    "numpy.stack": _stack,
    "numpy.pad": _pad,
    "numpy.roll": lambda run, values, shift, /: given.rolled(run, array_of(run, values), shift),
    "numpy.tile": lambda run, values, times, /: given.repeated(run, array_of(run, values), times, each=False),
    "numpy.repeat": lambda run, values, times, /: given.repeated(run, array_of(run, values), times, each=True),
    "numpy.reshape": lambda run, values, shape, /: _reshape(run, values, shape),
    "numpy.array_split": partial(_split, False),
    "numpy.split": partial(_split, True),
    "numpy.flatnonzero": _flatnonzero,
    "numpy.nonzero": lambda run, values, /: pack(_flatnonzero(run, values)),
    "numpy.where": _where,
    "numpy.clip": _clip,
    "numpy.minimum": lambda run, a, b, /: array_math.extreme(ast.LtE, run, _own(a), _own(b)),
    "numpy.maximum": lambda run, a, b, /: array_math.extreme(ast.GtE, run, _own(a), _own(b)),
    "numpy.sum": partial(_reduced, False),
    "numpy.mean": partial(_reduced, True),
    "numpy.average": _average,
    "numpy.dot": _dot,
    "numpy.cumsum": _cumsum,
    "numpy.ceil": partial(_round, "ceil"),
    "numpy.floor": partial(_round, "floor"),
    "int64:item": _item,
    "ndarray::shape": lambda run, array, /: pack(*array.shape),
    "ndarray::size": lambda run, array, /: arrays.size_of(array),
    "ndarray::ndim": lambda run, array, /: lift(array.ndim),
    "ndarray::dtype": _dtype,
    "ndarray::T": lambda run, array, /: views.permuted(array, range(array.ndim)[::-1]),
    "ndarray:astype": _astype,
    "ndarray:copy": _copy,
    "ndarray:reshape": _reshape,
    "ndarray:ravel": _ravel,
    "ndarray:flatten": _flatten,
    "ndarray:nonzero": lambda run, values, /: pack(_flatnonzero(run, values)),
    "ndarray:clip": _clip,
    "ndarray:sum": partial(_reduced, False),
    "ndarray:mean": partial(_reduced, True),
    "ndarray:dot": _dot,
    "ndarray:cumsum": _cumsum,
    "ndarray:item": array_conversions.item,
    "ndarray:tolist": array_conversions.to_list,
}
