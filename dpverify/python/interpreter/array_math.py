"""Operations that give a new array or write to one, with the meaning that NumPy and torch share."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from math import prod

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term, all_of, below, constant, eq, lift
from dpverify.python.interpreter import array_views as views
from dpverify.python.interpreter import arrays, numbers
from dpverify.python.interpreter.arrays import BITS, NUMPY, TORCH, Index, cast, known, reader
from dpverify.python.interpreter.guesses import closed_sum
from dpverify.python.interpreter.iteration import collect, held, is_a
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.reals import Real
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import length, position_of, total, unrolled
from dpverify.python.interpreter.values import (
    Array,
    External,
    NumpyScalar,
    One,
    Order,
    Seq,
    Tuple,
    Value,
    as_real,
    describe,
    listed,
    put,
)

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.Div)
_LOGIC = (ast.BitAnd, ast.BitOr, ast.BitXor)


def sequence_in(run: Run, value: Value) -> Seq | None:
    """The elements of a list, tuple or range. NumPy would ask a named tuple for its own `sum` and the like."""
    if isinstance(value, Tuple) and hasattr(value.kind, "_fields"):
        raise Unmodelled("a named tuple in place of an array is not modelled")
    return None if isinstance(value, Array) else held(run, value)


def as_array(run: Run, value: Value, library: str) -> Array:
    """The array itself, or a new one with the numbers or nested sequences given."""
    if isinstance(value, Array):
        if value.library != library:
            raise Unmodelled("a tensor together with a NumPy array is not modelled")
        return value
    if (items := sequence_in(run, value)) is None:
        dtype = arrays.dtype_of(_number(value))
        array = arrays.new(run, library, dtype, listed(cast(run, _number(value), dtype)), ())
        return replace(array, may_be_ints=dtype == "real" and not _is_float(value))
    plain = unrolled(items)
    if plain and not isinstance(run.force(plain[0]), Term | NumpyScalar | Real):
        inner = [as_array(run, run.force(row), library) for row in plain]
        if library == TORCH and any(isinstance(row, Array) and row.ndim for row in map(run.force, plain)):
            raise Unmodelled("a tensor made from a list of tensors is not modelled")
        for row in inner[1:]:
            same = row.ndim == inner[0].ndim and run.holds(all_of(map(eq, row.shape, inner[0].shape)), thorough=True)
            run.insist(TRUE if same else FALSE, "an array made from rows whose lengths may differ")
        return replace(stacked(run, inner, 0), order=Order.ROWS)
    dtypes = set()

    def converted(entry: Value) -> Value:
        if library == TORCH and isinstance(entry, NumpyScalar):
            raise Unmodelled("a tensor made from NumPy's scalars is not modelled")
        dtypes.add(arrays.dtype_of(_number(entry)))
        return _number(entry)

    items = listed(*[converted(run.force(entry)) for entry in plain]) if plain else collect(run, items, converted)
    if not plain and dtypes - {"int64"}:  # the dtype then depends on which elements are there
        run.insist(length(run, items) > 0 if dtypes == {"bool"} else FALSE, "an array made from this list")
    dtype = _promoted(dtypes or {"int64"})
    result = arrays.new(run, library, dtype, arrays.changed(run, items, lambda n: cast(run, known(n), dtype)))
    empty = TRUE if result.sizes is None else run.simplify(eq(result.shape[0], 0))
    has_float = any(_is_float(run.force(entry)) for entry in plain or ())
    return replace(result, of_floats=empty, may_be_ints=dtype == "real" and not has_float)


def _is_float(value: Value) -> bool:
    return isinstance(value, Real) and value.is_float


def _number(value: Value) -> Value:
    if not isinstance(value, Term | NumpyScalar | Real):
        raise Unmodelled(f"{describe(value)} in or together with an array is not modelled")
    return value.term if isinstance(value, NumpyScalar) else value


def _promoted(dtypes: set[str]) -> str:
    return max(dtypes, key=["bool", *BITS, "real"].index)


def _operands(run: Run, given: Sequence[Value], library: str) -> tuple[list[Array], str]:
    """Each as an array, and the dtype in which they are combined. Python's ints take the width of the others."""
    library = next((value.library for value in given if isinstance(value, Array)), library)
    if library == TORCH and not all(isinstance(value, Array | Term | Real) for value in given):
        raise Unmodelled("a tensor together with anything but a tensor or a number is not modelled")
    found = [as_array(run, value, library) for value in given]
    fixed = [a for a, value in zip(found, given, strict=True) if a.dtype in BITS and not isinstance(value, Term)]
    if len({a.dtype for a in fixed}) > 1 and not all(a.ndim for a in fixed):
        raise Unmodelled("a scalar and an array of ints of different widths are not modelled")
    dtype = _promoted({a.dtype for a in found})
    return found, _promoted({a.dtype for a in fixed}) if fixed and dtype != "real" else dtype


def _stretched(run: Run, shapes: Sequence[Index]) -> Index:
    """The shape to which these broadcast."""
    result = []
    for axis in range(-max(map(len, shapes)), 0):
        first, *others = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] is not ONE] or [ONE]
        run.insist(all_of(eq(first, other) for other in others), "combining arrays whose lengths may differ")
        result.append(first)
    return tuple(result)


def _broadcast_reader(run: Run, array: Array) -> Callable[[Index], Value]:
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
        shape, reads = _stretched(run, [a.shape for a in operands]), [_broadcast_reader(run, a) for a in operands]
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


def concatenated(run: Run, library: str, parts: Seq, axis: Value) -> Array:
    run.require(length(run, parts) > 0, ValueError)
    if (plain := unrolled(parts)) is not None:
        return _joined(run, [arrays.typed(run, _part(run, run.force(part), library)) for part in plain], axis)
    out, seen = run.new(list, ()), []

    def add(part: Value) -> None:
        seen.append(array := arrays.typed(run, _part(run, run.force(part), library)))
        if array.ndim != 1 or array.dtype != seen[0].dtype:
            raise Unmodelled("joining any number of arrays is modelled only for vectors of one dtype")
        run.extend(out, arrays.elements(run, array))

    views.axis_of(run, axis, 1)
    each(run, parts, add)
    return arrays.new(run, library, seen[0].dtype if seen else "int64", held(run, out) or ())


def _part(run: Run, value: Value, library: str) -> Array:
    if library == TORCH and not isinstance(value, Array):
        raise Unmodelled(f"joining a tensor and {describe(value)} is not modelled")
    return as_array(run, value, library)


def _joined(run: Run, parts: Sequence[Array], axis: Value) -> Array:
    first, dtype = parts[0], _promoted({part.dtype for part in parts})
    along = views.axis_of(run, axis, first.ndim)
    if any(part.ndim != first.ndim for part in parts):
        raise Unmodelled("joining arrays with different numbers of dimensions is not modelled")
    parts = [p if p.dtype == dtype else replace(arrays.copied(run, p, dtype), may_be_ints=True) for p in parts]
    if first.ndim == 1:
        return arrays.derived(run, parts, dtype, tuple(node for part in parts for node in arrays.elements(run, part)))
    across = [eq(part.shape[n], first.shape[n]) for part in parts for n in range(first.ndim) if n != along]
    run.insist(all_of(across), "joining arrays whose other sides may differ")

    def row(index: Index) -> Seq:
        pieces = [reduce(lambda view, at: views.selected(view, 0, at), index, part) for part in parts]
        return tuple(node for piece in pieces for node in arrays.elements(run, piece))

    shape = (*first.shape[:along], sum((part.shape[along] for part in parts), ZERO), *first.shape[along + 1 :])
    return arrays.derived(run, parts, dtype, arrays.joined_rows(run, first.shape[:along], row), shape)


def stacked(run: Run, parts: Sequence[Array], axis: int) -> Array:
    return _joined(run, [views.unsqueezed(arrays.typed(run, part), axis) for part in parts], lift(axis))


def filled(run: Run, library: str, dtype: str, shape: Index, value: Value) -> Array:
    for size in shape:
        run.require(size >= 0, views.refusal(library))
    arrays.limit_shape(run, shape)
    entry = cast(run, _number(value), dtype)
    return arrays.new(run, library, dtype, arrays.table(run, shape, lambda _: entry), shape)


def rearranged(run: Run, array: Array, count: Term, source: Callable[[Term], Term]) -> Array:
    """A new array of `count` rows, of which row i is the array's row source(i)."""
    shape, read = (count, *array.shape[1:]), reader(run, array)
    items = arrays.table(run, shape, lambda index: read((source(index[0]), *index[1:])))
    return arrays.derived(run, [array], array.dtype, items, shape)


def masked(run: Run, array: Array, mask: Array) -> Array:
    if mask.ndim != 1 or array.ndim != 1:
        raise Unmodelled("a mask of more than one dimension is not modelled")
    run.insist(eq(array.shape[0], mask.shape[0]), "a mask whose length may differ from its array's")
    keep, read = reader(run, mask), reader(run, array)
    items = arrays.joined_rows(run, array.shape, lambda index: (One(keep(index), read(index)),))
    return arrays.derived(run, [array], array.dtype, items)


def nonzero(run: Run, array: Array) -> Array:
    """The positions of a vector's elements that are not 0."""
    if array.ndim != 1:
        raise Unmodelled("nonzero() of anything but a vector is not modelled")
    read = reader(run, array)
    items = arrays.joined_rows(run, array.shape, lambda index: (One(numbers.nonzero(read(index)), index[0]),))
    return arrays.new(run, array.library, "int64", items)


def _index_array(run: Run, array: Array, key: Value) -> Array | None:
    """The key as a mask or a vector of positions, if it is one."""
    if not (is_a(key, list) or (isinstance(key, Array) and key.ndim)):
        return None
    found = as_array(run, key, array.library)
    if found.ndim != 1 or array.ndim == 0 or found.dtype not in ("bool", "int32", "int64"):
        raise Unmodelled("this index into an array is not modelled")
    if isinstance(key, Array):
        run.insist(~found.of_floats, "an index made from what may be an empty list, and so of floats,")
    return found


def _keys(run: Run, key: Value) -> list[Value]:
    keys = unrolled(key.items) if isinstance(key, Tuple) else [key]
    if keys is None:
        raise Unmodelled("an index with any number of parts is not modelled")
    return [run.force(part) for part in keys]


def _positions(run: Run, array: Array, index: Array) -> Seq:
    return collect(run, arrays.elements(run, index), lambda at: position_of(run, array.shape[0], at))


def subscript(run: Run, array: Array, key: Value) -> Value:
    if (index := _index_array(run, array, key)) is None:
        view = views.subscripted(run, array, keys := _keys(run, key))
        if array.library == NUMPY and view.ndim == 0 and External(...) in keys:
            raise Unmodelled("a NumPy array of no dimensions is not modelled")
        return arrays.scalar(run, view)
    if index.dtype == "bool":
        return masked(run, array, index)
    read = reader(run, array)
    if array.ndim == 1:
        items = arrays.changed(run, _positions(run, array, index), lambda at: read((known(at),)))
        return arrays.derived(run, [array], array.dtype, items, index.sizes)
    run.insist(prod(array.shape[1:], start=ONE) > 0, "taking rows that may be empty")
    at = reader(run, arrays.new(run, array.library, "int64", _positions(run, array, index), index.shape))
    return replace(rearranged(run, array, index.shape[0], lambda row: at((row,))), order=Order.ANY)


def store(run: Run, array: Array, key: Value, value: Value) -> None:
    """array[key] = value"""
    if (index := _index_array(run, array, key)) is None:
        assign(run, views.subscripted(run, array, _keys(run, key)), value)
        return
    source = _source(run, array, value)
    if array.ndim != 1 or source.dtype != array.dtype and isinstance(value, Array):
        raise Unmodelled("this write to an array is not modelled")
    if index.storage.cell is array.storage.cell:
        raise Unmodelled("a write to an array that is its own index is not modelled")
    if index.dtype != "bool":
        at = reader(run, arrays.new(run, array.library, "int64", _positions(run, array, index), index.shape))
        arrays.update(run, array, index.shape, lambda i: arrays.address(array, (at(i),)), _fitted(run, source, index))
    elif source.ndim == 0:
        run.insist(eq(array.shape[0], index.shape[0]), "a mask whose length may differ from its array's")
        keep, old, new = reader(run, index), reader(run, array), cast(run, reader(run, source)(()), array.dtype)
        arrays.update(run, array, array.shape, partial(arrays.address, array), lambda i: merge(keep(i), new, old(i)))
    else:
        raise Unmodelled("writing anything but a number through a mask is not modelled")


def _source(run: Run, target: Array, value: Value) -> Array:
    if target.library == TORCH and not isinstance(value, Array | Term | Real):
        raise Unmodelled(f"writing {describe(value)} to a tensor is not modelled")
    source = as_array(run, value, target.library)
    if target.library == TORCH and source.storage.cell is target.storage.cell and (source.ndim or target.ndim):
        raise Unmodelled("a write to a tensor from its own storage is not modelled")
    if source.ndim == 0:
        cast(run, reader(run, source)(()), target.dtype)
    return source


def _fitted(run: Run, source: Array, target: Array) -> Callable[[Index], Value]:
    """The source's elements, broadcast to the target's shape."""
    if source.ndim > target.ndim:
        raise Unmodelled("writing an array to one with fewer dimensions is not modelled")
    sides = zip(source.shape[::-1], target.shape[::-1], strict=False)
    fits = all_of(eq(size, wanted) for size, wanted in sides if size is not ONE)
    run.insist(fits, "writing an array to one whose length may differ")
    return _broadcast_reader(run, source)


def assign(run: Run, target: Array, value: Value) -> None:
    """target[...] = value"""
    if value != target:  # as `x[1:] += 1` ends
        new = _fitted(run, _source(run, target, value), target)
        arrays.update(run, target, target.shape, partial(arrays.address, target), new)


def in_place(run: Run, op: type[ast.operator], target: Array, value: Value) -> Value:
    """What `target op= value` assigns. NumPy's scalars cannot change."""
    result = arithmetic(run, op, target, value)
    if target.library == NUMPY and target.ndim == 0:
        return result
    if op is ast.MatMult or result.dtype != target.dtype:
        raise Unmodelled("an augmented assignment that changes an array's type is not modelled")
    if isinstance(value, Array):
        run.insist(~value.of_floats, "an augmented assignment that may change an array's type")
        if value != target:
            _source(run, target, value)
    assign(run, target, result)
    return target


def item(run: Run, array: Array) -> Value:
    """The one element, as Python's number."""
    if array.ndim:
        run.insist(eq(arrays.size_of(array), 1), "taking as a number an array that may not have one element")
    return reader(run, array)((ZERO,) * array.ndim)


def number(run: Run, value: Value) -> Value:
    """What int(), float() or bool() converts: the element of an array that has no dimensions, or any other value."""
    if isinstance(value, Array) and value.ndim:
        raise Unmodelled(f"the truth or the value of a whole {describe(value)} is not modelled")
    return item(run, value) if isinstance(value, Array) else value


def to_list(run: Run, array: Array) -> Value:
    if array.ndim == 0:
        return item(run, array)
    if array.ndim == 1:
        return run.new(list, arrays.changed(run, arrays.elements(run, array), known))
    return run.new(list, collect(run, views.rows(run, array), partial(to_list, run)))
