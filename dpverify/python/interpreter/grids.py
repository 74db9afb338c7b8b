"""NumPy's arrays of reals, as a mean uses them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, constant
from dpverify.python.interpreter import numbers
from dpverify.python.interpreter.iteration import is_a
from dpverify.python.interpreter.reals import Real
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import unrolled
from dpverify.python.interpreter.values import External, Grid, NumpyScalar, Tuple, Value, describe, is_int
from dpverify.python.interpreter.vectors import array_like


def as_reals(run: Run, value: Value) -> Grid | Real | NumpyScalar:
    run.findings.numpy = True
    run.findings.assumptions.add("numpy.ndarray")
    if isinstance(value, Grid | Real) or (isinstance(value, NumpyScalar) and not is_int(value.term)):
        return value
    if is_int(value):
        return numbers.real(value)
    rows = unrolled(array_like(run, value) or ()) if is_a(value, list) or isinstance(value, Tuple) else None
    inner = [as_reals(run, run.force(row)) for row in rows or ()]
    if len({row.shape if isinstance(row, Grid) else () for row in inner}) != 1:
        raise Unmodelled(f"an array made from this {describe(value)} is not modelled")
    return Grid(tuple(inner))


def array(run: Run, values: Value, /, dtype: Value = None) -> Grid:
    if dtype not in (None, External(float)) or not isinstance(grid := as_reals(run, values), Grid):
        raise Unmodelled("this use of array() is not modelled")
    return grid if dtype is None else _counted(run, grid)


def _counted(run: Run, value: Value) -> Any:
    """With 0 and 1 in place of bools."""
    return paired(run, Real.__mul__, value, ONE)


def broadcast(run: Run, operation: Callable[..., Value], *operands: Value) -> Value:
    """Element by element, for equal shapes and scalars."""
    sides = [as_reals(run, operand) for operand in operands]
    shapes = {side.shape for side in sides if isinstance(side, Grid)}
    if not shapes:
        return operation(*sides)
    if len(shapes) > 1:
        raise Unmodelled("broadcasting between different shapes is not modelled")
    rows = range(shapes.pop()[0])
    return Grid(
        tuple(broadcast(run, operation, *[s.rows[n] if isinstance(s, Grid) else s for s in sides]) for n in rows)
    )


def paired(run: Run, operation: Callable[[Real, Real], Value], a: Value, b: Value) -> Value:
    def on_reals(*pair: Real | NumpyScalar) -> Value:
        if all(isinstance(side, NumpyScalar) for side in pair):
            raise Unmodelled("arithmetic on NumPy's bools alone is not modelled")
        return operation(*[numbers.real(side.term) if isinstance(side, NumpyScalar) else side for side in pair])

    return broadcast(run, on_reals, a, b)


def compare(run: Run, op: type[ast.cmpop], a: Value, b: Value) -> Value:
    return paired(run, lambda x, y: NumpyScalar(numbers.compare(run, op, x, y)), a, b)


def arithmetic(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    if op is ast.MatMult:
        return dot(run, a, b)
    return paired(run, partial(numbers.arithmetic, run, op), a, b)


def flat(value: Grid | Real) -> tuple[Real, ...]:
    return sum(map(flat, value.rows), ()) if isinstance(value, Grid) else (value,)


def reduced(mean: bool, run: Run, values: Value, /, axis: Value = None) -> Value:
    def along(grid: Value, depth: int) -> Value:
        if depth:
            return Grid(tuple(along(row, depth - 1) for row in grid.rows))
        total = reduce(partial(paired, run, Real.__add__), grid.rows)
        return paired(run, Real.__mul__, total, Real.of(Fraction(1, len(grid.rows)))) if mean else total

    whole = _counted(run, array(run, values))
    if axis is None:
        return along(Grid(flat(whole)), 0)
    depth = constant(axis) if is_int(axis) else None
    if depth is None or not -len(whole.shape) <= depth < len(whole.shape):
        raise Unmodelled("this axis is not modelled")
    return along(whole, depth % len(whole.shape))


def dot(run: Run, a: Value, b: Value, /) -> Value:
    a, b = array(run, a), array(run, b)
    if len(a.shape) != 1:
        raise Unmodelled("a product of matrices is not modelled")
    return reduced(False, run, arithmetic(run, ast.Mult, a, b))
