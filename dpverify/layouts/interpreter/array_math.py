"""Arithmetic, comparisons and sums on arrays, with the meaning that NumPy and torch share."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, ZERO, Term, all_of, below, constant, eq
from dpverify.layouts.interpreter import array_views as views
from dpverify.layouts.interpreter import arrays, numbers
from dpverify.layouts.interpreter.array_conversions import as_array
from dpverify.layouts.interpreter.array_moves import promoted
from dpverify.layouts.interpreter.arrays import BITS, NUMPY, TORCH, Index, cast, known, reader
from dpverify.layouts.interpreter.guesses import closed_sum
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.reals import Real
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import total, unrolled
from dpverify.layouts.interpreter.values import Array, Seq, Value, as_real, listed, put

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.Div)


_LOGIC = (ast.BitAnd, ast.BitOr, ast.BitXor)


def _operands(run: Run, given: Sequence[Value], library: str) -> tuple[list[Array], str]:
    """Each as an array, and the dtype in which they are combined. Python's ints take the width of the others."""
    library = next((value.library for value in given if isinstance(value, Array)), library)
    if library == TORCH and not all(isinstance(value, Array | Term | Real) for value in given):
        raise Unmodelled("a tensor together with anything but a tensor or a number is not modelled")
    found = [as_array(run, value, library) for value in given]
    fixed = [a for a, value in zip(found, given, strict=True) if a.dtype in BITS and not isinstance(value, Term)]
    if len({a.dtype for a in fixed}) > 1 and not all(a.ndim for a in fixed):
        raise Unmodelled("a scalar and an array of ints of different widths are not modelled")
    dtype = promoted({a.dtype for a in found})
    return found, promoted({a.dtype for a in fixed}) if fixed and dtype != "real" else dtype


def _stretched(run: Run, shapes: Sequence[Index]) -> Index:
    """The shape to which these broadcast."""
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        first, *others = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] is not ONE] or [ONE]
        run.insist(all_of(eq(first, other) for other in others), "combining arrays whose lengths may differ")
        result.append(first)
    return tuple(result)


def broadcast_reader(run: Run, array: Array) -> Callable[[Index], Value]:
    read = reader(run, array)
    return lambda index: read(
        tuple(ZERO if n is ONE else at for n, at in zip(array.shape, index[len(index) - array.ndim :], strict=True))
    )


def elementwise(run: Run, change: Callable[..., Value], dtype: str, operands: Sequence[Array]) -> Value:
    """change(a, b, ...) for the operands' elements at each index, as an array of this dtype."""
    shaped = [array for array in operands if array.ndim]
    if len(shaped) == 1:  # this needs no length
        fixed = [None if array.ndim else reader(run, array)(()) for array in operands]

        def one(value: Value) -> Value:
            return cast(run, change(*[known(value) if own is None else own for own in fixed]), dtype)

        items, shape = arrays.changed(run, arrays.elements(run, shaped[0]), one), shaped[0].sizes
    else:
        shape, reads = _stretched(run, [a.shape for a in operands]), [broadcast_reader(run, a) for a in operands]
        items = arrays.table(run, shape, lambda index: cast(run, change(*[read(index) for read in reads]), dtype))
    return arrays.scalar(run, arrays.derived(run, operands, dtype, items, shape))


def _combined(run: Run, given: Sequence[Value], library: str, *, bools: bool = False) -> tuple[list[Array], str]:
    """As `_operands`. A scalar is converted even if there is no element to combine it with."""
    found, dtype = _operands(run, given, library)
    if dtype == "bool" and not bools:
        raise Unmodelled("arithmetic on an array's bools alone is not modelled")
    for array in found:
        if array.ndim == 0 and dtype in BITS:
            cast(run, reader(run, array)(()), dtype)
    return found, dtype


def arithmetic(run: Run, op: type[ast.operator], a: Value, b: Value, library: str = NUMPY) -> Value:
    if op is ast.MatMult:
        return dot(run, a, b)
    found, dtype = _combined(run, (a, b), library, bools=op in _LOGIC)
    if op in _LOGIC and dtype == "bool":
        return elementwise(run, partial(numbers.arithmetic, run, op), dtype, found)
    if op is ast.Div and not run.reals:
        raise Unmodelled("an array of floats is not modelled")
    with_bools = found[0].library == TORCH and any(array.dtype == "bool" for array in found)
    if op not in _ARITHMETIC or (with_bools and op not in (ast.Add, ast.Mult)):
        raise Unmodelled(f"{op.__name__} on these arrays is not modelled")

    def apply(x: Value, y: Value) -> Value:
        if op in (ast.Div, ast.FloorDiv, ast.Mod):
            run.insist(numbers.nonzero(y), "an array's division by what may be zero")
            if op is ast.Div or dtype == "real":
                return as_real(x) * as_real(y).inverse() if op is ast.Div else numbers.arithmetic(run, op, x, y)
            x, y = numbers.integer(x), numbers.integer(y)
            return x // y if op is ast.FloorDiv else x % y
        return numbers.arithmetic(run, op, x, y)

    result = elementwise(run, apply, "real" if op is ast.Div else dtype, found)
    return replace(result, may_be_ints=False) if op is ast.Div and isinstance(result, Array) else result


def compare(run: Run, op: type[ast.cmpop], a: Value, b: Value, library: str = NUMPY) -> Value:
    return elementwise(run, partial(numbers.compare, run, op), "bool", _combined(run, (a, b), library, bools=True)[0])


def unary(run: Run, op: type[ast.unaryop], array: Array) -> Value:
    if op is ast.Invert and array.dtype == "bool":
        return elementwise(run, Term.__invert__, "bool", [array])
    if op is not ast.USub or array.dtype == "bool":
        raise Unmodelled(f"{op.__name__} of this array is not modelled")
    return elementwise(run, lambda value: -value, array.dtype, [array])


def extreme(order: type[ast.cmpop], run: Run, a: Value, b: Value, /) -> Value:
    """The maximum for GtE, the minimum for LtE."""
    found, dtype = _combined(run, (a, b), NUMPY)
    widened = as_real if dtype == "real" else numbers.integer
    return elementwise(run, lambda x, y: merge(numbers.compare(run, order, x, y), widened(x), widened(y)), dtype, found)


def clipped(run: Run, values: Value, low: Value, high: Value, /) -> Value:
    if low is None and high is None:
        raise Unmodelled("clip() with no bound is not modelled")
    values = values if low is None else extreme(ast.GtE, run, values, low)
    return values if high is None else extreme(ast.LtE, run, values, high)


def where(run: Run, mask: Array, yes: Value, no: Value) -> Value:
    found, dtype = _combined(run, (yes, no), mask.library)
    found = [as_array(run, array, mask.library) for array in found]

    def pick(keep: Value, x: Value, y: Value) -> Value:
        return merge(numbers.nonzero(keep), cast(run, x, dtype), cast(run, y, dtype))

    return elementwise(run, pick, dtype, [mask, *found])


def _added(run: Run, items: Seq, dtype: str) -> Value:
    if dtype != "real":  # partial sums may wrap round and come back
        return cast(run, total(run, items, lambda value: numbers.integer(known(value))), "int64")
    if (plain := unrolled(items)) is None:
        raise Unmodelled("a sum of any number of reals is not modelled")
    return reduce(Real.__add__, map(known, plain), Real.of(ZERO))


def summed(run: Run, array: Array, axis: Value = None, *, mean: bool = False) -> Value:
    """The sum or mean along an axis, or with None of all elements."""
    dtype = "real" if arrays.typed(run, array).dtype == "real" else "int64"
    if axis is None or array.ndim == 1 and views.axis_of(run, axis, 1) == 0:
        shape: Index = ()
        items = listed(_added(run, arrays.elements(run, array), dtype))
        count = arrays.size_of(array) if mean else ONE
    else:
        along = views.axis_of(run, axis, array.ndim)
        moved = views.permuted(array, [*(other for other in range(array.ndim) if other != along), along])
        shape, count, read = moved.shape[:-1], moved.shape[-1], reader(run, moved)
        items = arrays.table(
            run, shape, lambda index: _added(run, arrays.table(run, (count,), lambda j: read(index + j)), dtype)
        )
    if mean:
        if not (run.reals and (size := constant(count))):
            raise Unmodelled("the mean of this array is not modelled")
        dtype, items = "real", arrays.changed(run, items, lambda value: as_real(value) * Real.of(Fraction(1, size)))
    return arrays.scalar(run, arrays.derived(run, [array], dtype, items, shape))


def dot(run: Run, a: Value, b: Value, /) -> Value:
    (a, b), _ = _combined(run, (a, b), NUMPY)
    allowed = {"int64"} if a.library == TORCH else {"bool", "int64", "real"}  # torch wants one dtype
    if a.ndim != 1 or b.ndim != 1 or not {a.dtype, b.dtype} <= allowed:
        raise Unmodelled("a product of anything but two vectors is not modelled")
    run.insist(eq(a.shape[0], b.shape[0]), "combining arrays whose lengths may differ")
    return summed(run, arithmetic(run, ast.Mult, a, b))


def running_sums(run: Run, array: Array) -> Array:
    if array.ndim != 1 or array.dtype == "real":
        raise Unmodelled("cumsum() of anything but a vector of ints is not modelled")
    count, read, index = array.shape[0], reader(run, array), run.fresh()
    if unrolled(entries := arrays.elements(run, array)) is not None:
        items = listed(*[_added(run, entries[: end + 1], "int64") for end in range(len(entries))])
    else:
        with run.assuming(below(index, count)):
            step = numbers.integer(read((index,)))
        if (before := closed_sum(run, index, step, count)) is None:
            raise Unmodelled("running sums that have no closed form are not modelled")
        items = arrays.table(run, (count,), lambda at: cast(run, put(before, {index: at[0] + 1}), "int64"))
    return arrays.derived(run, [array], "int64", items, (count,))
