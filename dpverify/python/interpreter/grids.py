"""Models of NumPy's arrays of reals, as a mean uses them."""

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
from dpverify.python.interpreter.paths import Paths
from dpverify.python.interpreter.reals import Real
from dpverify.python.interpreter.sequences import spelled_out
from dpverify.python.interpreter.values import Fixed, Grid, Host, Tuple, Value, describe, is_int
from dpverify.python.interpreter.vectors import array_like


def _reals(run: Paths, value: Value) -> Grid | Real | Fixed:
    run.numpy = True
    run.assumptions.add("numpy.ndarray")
    if isinstance(value, Grid | Real) or (isinstance(value, Fixed) and not is_int(value.term)):
        return value
    if is_int(value):
        return numbers.real(value)
    rows = spelled_out(array_like(run, value) or ()) if is_a(value, list) or isinstance(value, Tuple) else None
    inner = [_reals(run, run.force(row)) for row in rows or ()]
    if len({row.shape if isinstance(row, Grid) else () for row in inner}) != 1:
        raise Unmodelled(f"an array made from this {describe(value)} is not modelled")
    return Grid(tuple(inner))


def array(run: Paths, values: Value, /, dtype: Value = None) -> Grid:
    if dtype not in (None, Host(float)) or not isinstance(grid := _reals(run, values), Grid):
        raise Unmodelled("this use of array() is not modelled")
    return grid if dtype is None else _counted(run, grid)


def _counted(run: Paths, value: Value) -> Any:
    """With 0 and 1 in place of bools."""
    return paired(run, Real.__mul__, value, ONE)


def _broadcast(run: Paths, operation: Callable[..., Value], *operands: Value) -> Value:
    """Element by element, for equal shapes and scalars."""
    sides = [_reals(run, operand) for operand in operands]
    shapes = {side.shape for side in sides if isinstance(side, Grid)}
    if not shapes:
        return operation(*sides)
    if len(shapes) > 1:
        raise Unmodelled("broadcasting between different shapes is not modelled")
    rows = range(shapes.pop()[0])
    return Grid(
        tuple(_broadcast(run, operation, *[s.rows[n] if isinstance(s, Grid) else s for s in sides]) for n in rows)
    )


def paired(run: Paths, operation: Callable[[Real, Real], Value], a: Value, b: Value) -> Value:
    def on_reals(*pair: Real | Fixed) -> Value:
        if all(isinstance(side, Fixed) for side in pair):
            raise Unmodelled("arithmetic on NumPy's bools alone is not modelled")
        return operation(*[numbers.real(side.term) if isinstance(side, Fixed) else side for side in pair])

    return _broadcast(run, on_reals, a, b)


def compare(run: Paths, op: type[ast.cmpop], a: Value, b: Value) -> Value:
    return paired(run, lambda x, y: Fixed(numbers.compare(run, op, x, y)), a, b)


def arithmetic(run: Paths, op: type[ast.operator], a: Value, b: Value) -> Value:
    if op is ast.MatMult:
        return _dot(run, a, b)
    return paired(run, partial(numbers.arithmetic, run, op), a, b)


def _flat(value: Grid | Real) -> tuple[Real, ...]:
    return sum(map(_flat, value.rows), ()) if isinstance(value, Grid) else (value,)


def _reduced(mean: bool, run: Paths, values: Value, /, axis: Value = None) -> Value:
    def along(grid: Value, depth: int) -> Value:
        if depth:
            return Grid(tuple(along(row, depth - 1) for row in grid.rows))
        total = reduce(partial(paired, run, Real.__add__), grid.rows)
        return paired(run, Real.__mul__, total, Real.of(Fraction(1, len(grid.rows)))) if mean else total

    whole = _counted(run, array(run, values))
    if axis is None:
        return along(Grid(_flat(whole)), 0)
    depth = constant(axis) if is_int(axis) else None
    if depth is None or not -len(whole.shape) <= depth < len(whole.shape):
        raise Unmodelled("this axis is not modelled")
    return along(whole, depth % len(whole.shape))


def _average(run: Paths, values: Value, /, *, weights: Value = None) -> Value:
    if weights is None:
        return _reduced(True, run, values)
    weighted = arithmetic(run, ast.Mult, array(run, values), array(run, weights))
    return arithmetic(run, ast.Div, _reduced(False, run, weighted), _reduced(False, run, weights))


def _dot(run: Paths, a: Value, b: Value, /) -> Value:
    a, b = array(run, a), array(run, b)
    if len(a.shape) != 1:
        raise Unmodelled("a product of matrices is not modelled")
    return _reduced(False, run, arithmetic(run, ast.Mult, a, b))


def _extreme(order: type[ast.cmpop], run: Paths, a: Value, b: Value, /) -> Value:
    return paired(run, lambda x, y: x.where(numbers.compare(run, order, x, y), y), a, b)


def _clip(run: Paths, values: Value, low: Value, high: Value, /) -> Value:
    if low is None and high is None:
        raise Unmodelled("clip() with no bound is not modelled")
    values = values if low is None else _extreme(ast.GtE, run, values, low)
    return values if high is None else _extreme(ast.LtE, run, values, high)


def _where(run: Paths, mask: Value, yes: Value, no: Value, /) -> Value:
    def pick(keep: Real | Fixed, x: Value, y: Value) -> Real:
        return numbers.real(x).where(numbers.nonzero(keep), numbers.real(y))

    return _broadcast(run, pick, array(run, mask), yes, no)


def _concatenate(run: Paths, arrays: Value, /) -> Grid:
    whole = array(run, arrays)
    if len(whole.shape) < 2:
        raise Unmodelled("concatenating scalars is not modelled")
    return Grid(tuple(row for part in whole.rows for row in part.rows))


MODELS: dict[str, Callable[..., Value]] = {
    "numpy.array": array,
    "numpy.asarray": array,
    "numpy.sum": partial(_reduced, False),
    "numpy.mean": partial(_reduced, True),
    "numpy.average": _average,
    "numpy.dot": _dot,
    "numpy.maximum": partial(_extreme, ast.GtE),
    "numpy.minimum": partial(_extreme, ast.LtE),
    "numpy.clip": _clip,
    "numpy.where": _where,
    "numpy.concatenate": _concatenate,
    "grid:dot": _dot,
    "grid:clip": _clip,
    "grid:sum": partial(_reduced, False),
    "grid:mean": partial(_reduced, True),
    "grid:ravel": lambda run, grid, /: Grid(_flat(grid)),
    "grid:flatten": lambda run, grid, /: Grid(_flat(grid)),
}
