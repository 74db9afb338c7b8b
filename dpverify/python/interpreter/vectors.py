"""NumPy's operators and subscripts on arrays of int64s or bools."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, Term, any_of, below, eq
from dpverify.python.interpreter import numbers
from dpverify.python.interpreter.iteration import collect, held
from dpverify.python.interpreter.numbers import integer
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import element, length, position_of, select, tabulate, unrolled
from dpverify.python.interpreter.values import (
    Array,
    Loop,
    Matrix,
    NumpyScalar,
    One,
    RangeValue,
    Seq,
    Slice,
    Tuple,
    Value,
    describe,
    is_int,
    pack,
)

_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
_LOGIC = (ast.BitAnd, ast.BitOr, ast.BitXor)


def array_like(run: Run, value: Value) -> Seq | None:
    """The elements that NumPy finds in an argument. It would ask a subclass of tuple for its own `sum` and the like."""
    if isinstance(value, Tuple) and value.kind is not tuple:
        raise Unmodelled("a named tuple in place of an array is not modelled")
    return held(run, value)


def is_mask(value: Value) -> bool:
    return isinstance(value, Array) and value.of_bools


def _counts(value: Value) -> bool:
    """Whether the operand makes NumPy compute in int64, and take the other operands' bools for 0 and 1."""
    return not value.of_bools if isinstance(value, Array) else is_int(_term(value))


def _term(value: Value) -> Term:
    if not isinstance(value, Term | NumpyScalar):
        raise Unmodelled(f"{describe(value)} together with an array is not modelled")
    return value.term if isinstance(value, NumpyScalar) else value


def broadcast(run: Run, change: Callable[..., Term], *operands: Value, of_bools: bool = False) -> Array | NumpyScalar:
    """Element by element, for scalars and arrays of one length. A scalar is converted even if there is no element."""
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    for scalar in operands:
        if not isinstance(scalar, Array):
            numbers.fixed(run, integer(_term(scalar)))

    def result(row: Value) -> NumpyScalar:
        taken = iter([run.force(node.value) for node in row.items] if arrays[1:] else [row])
        return NumpyScalar(change(*[_term(next(taken) if isinstance(v, Array) else v) for v in operands]))

    if not arrays:
        return result(None)
    rows = arrays[0].items
    if arrays[1:]:
        count = length(run, rows)
        for other in arrays[1:]:
            run.insist(eq(length(run, other.items), count), "combining arrays whose lengths may differ")
        rows = tabulate(run, count, lambda j: pack(*[element(run, array.items, j) for array in arrays]))
    of_floats = FALSE if of_bools else any_of(array.of_floats for array in arrays)
    return Array(collect(run, rows, result), of_floats, of_bools)


def on_integers(run: Run, change: Callable[..., Term], *operands: Value) -> Array | NumpyScalar:
    if not any(map(_counts, operands)):
        raise Unmodelled("arithmetic on NumPy's bools alone is not modelled")
    return broadcast(run, lambda *terms: change(*map(integer, terms)), *operands)


def where(run: Run, mask: Value, yes: Value, no: Value) -> Array | NumpyScalar:
    if not (is_mask(mask) and _counts(yes) and _counts(no)):
        raise Unmodelled("this use of where() is not modelled")
    return broadcast(run, run.pick, mask, yes, no)


def arithmetic(run: Run, op: type[ast.operator], a: Value, b: Value) -> Array | NumpyScalar:
    if op in _LOGIC and is_mask(a) and is_mask(b):
        return broadcast(run, lambda x, y: numbers.arithmetic(run, op, x, y), a, b, of_bools=True)
    if op not in _ARITHMETIC:
        raise Unmodelled(
            "an array of floats is not modelled" if op is ast.Div else f"{op.__name__} on an array is not modelled"
        )
    return on_integers(run, lambda x, y: numbers.arithmetic(run, op, NumpyScalar(x), NumpyScalar(y)).term, a, b)


def compare(run: Run, op: type[ast.cmpop], a: Value, b: Value) -> Array | NumpyScalar:
    return broadcast(run, lambda x, y: numbers.compare(run, op, x, y), a, b, of_bools=True)


def taken(run: Run, array: Array, key: Array) -> Array:
    """array[key], for a mask or an array of positions."""
    count = length(run, array.items)
    if not key.of_bools:
        run.insist(~key.of_floats, "an index made from what may be an empty list, and so of floats,")
        items = collect(run, key.items, lambda at: element(run, array.items, position_of(run, count, at)))
        return replace(array, items=items)
    run.insist(eq(count, length(run, key.items)), "a mask whose length may differ from its array's")
    index = run.fresh()
    with run.assuming(below(index, count)):
        keep, value = element(run, key.items, index), element(run, array.items, index)
    if not isinstance(keep, NumpyScalar):
        raise Unmodelled("this mask is not modelled")
    return replace(array, items=(Loop(index, count, (One(keep.term, value),)),))


def reshaped(run: Run, array: Array, rows: Term, columns: Term) -> Matrix:
    """A size of -1 stands for what is left."""
    total = length(run, array.items)
    run.insist((rows >= -1) & (columns >= -1), "reshape() to a size that may be below -1")
    if run.decide(rows < 0):
        run.require(columns > 0, ValueError)
        rows = total // columns
    elif run.decide(columns < 0):
        run.require(rows > 0, ValueError)
        columns = total // rows
    for side in (rows, columns):  # NumPy refuses a shape of 2**63 bytes, even for no elements
        run.limit(side, 2**60, numbers.WORDS)
    run.require(eq(rows * columns, total), ValueError)
    return Matrix(array, (rows, columns), (columns, ONE))


def line(run: Run, matrix: Matrix, key: Value) -> Array:
    """matrix[i], matrix[i, :] or matrix[:, j]"""
    whole = Slice(None, None, None)
    keys = unrolled(key.items) if isinstance(key, Tuple) else [key, whole]
    for across, along in ((0, 1), (1, 0)) if keys and len(keys) == 2 else ():
        if keys and keys[along] == whole and isinstance(at := keys[across], Term | NumpyScalar) and _counts(at):
            start = position_of(run, matrix.shape[across], at) * matrix.strides[across]
            step, count = matrix.strides[along], matrix.shape[along]
            items = select(run, matrix.flat.items, RangeValue(start, start + step * count, step, count))
            return replace(matrix.flat, items=items)
    raise Unmodelled("this index into an array of two dimensions is not modelled")
