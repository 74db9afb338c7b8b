"""Models of NumPy's arrays of reals, as a mean uses them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce

from dpverify.errors import Unmodelled
from dpverify.ir.terms import constant
from dpverify.python.symbolic import numbers
from dpverify.python.symbolic.iteration import held, is_a
from dpverify.python.symbolic.paths import Paths
from dpverify.python.symbolic.reals import Real
from dpverify.python.symbolic.sequences import spelled_out
from dpverify.python.symbolic.values import Grid, Host, Tuple, Value, describe, is_int


def _reals(run: Paths, value: Value) -> Grid | Real:
    run.numpy = True
    run.assumptions.add("numpy.ndarray")
    if isinstance(value, Grid | Real):
        return value
    if is_int(value):
        return numbers.real(value)
    rows = spelled_out(held(run, value) or ()) if is_a(value, list) or isinstance(value, Tuple) else None
    inner = [_reals(run, run.force(row)) for row in rows or ()]
    if len({row.shape if isinstance(row, Grid) else () for row in inner}) != 1:
        raise Unmodelled(f"an array made from this {describe(value)} is not modelled")
    return Grid(tuple(inner))


def array(run: Paths, values: Value, /, dtype: Value = None) -> Grid:
    if dtype not in (None, Host(float)) or not isinstance(grid := _reals(run, values), Grid):
        raise Unmodelled("this use of array() is not modelled")
    return grid


def paired(run: Paths, operation: Callable[[Real, Real], Real], a: Value, b: Value) -> Value:
    """Element by element, for equal shapes or a scalar."""
    a, b = _reals(run, a), _reals(run, b)
    grids = [side for side in (a, b) if isinstance(side, Grid)]
    if not grids:
        return operation(a, b)
    if grids[0].shape != grids[-1].shape:
        raise Unmodelled("broadcasting between different shapes is not modelled")
    left, right = (side.rows if isinstance(side, Grid) else (side,) * len(grids[0].rows) for side in (a, b))
    return Grid(tuple(paired(run, operation, x, y) for x, y in zip(left, right, strict=True)))


def arithmetic(run: Paths, op: type[ast.operator], a: Value, b: Value) -> Value:
    return paired(run, partial(numbers.arithmetic, run, op), a, b)


def _flat(value: Grid | Real) -> tuple[Real, ...]:
    return sum(map(_flat, value.rows), ()) if isinstance(value, Grid) else (value,)


def _reduced(mean: bool, run: Paths, values: Value, /, axis: Value = None) -> Value:
    def along(grid: Value, depth: int) -> Value:
        if depth:
            return Grid(tuple(along(row, depth - 1) for row in grid.rows))
        total = reduce(partial(paired, run, Real.__add__), grid.rows)
        return paired(run, Real.__mul__, total, Real.of(Fraction(1, len(grid.rows)))) if mean else total

    whole = array(run, values)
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


def _maximum(run: Paths, a: Value, b: Value, /) -> Value:
    return paired(run, lambda x, y: x.where(numbers.compare(run, ast.GtE, x, y), y), a, b)


MODELS: dict[str, Callable[..., Value]] = {
    "numpy.array": array,
    "numpy.asarray": array,
    "numpy.sum": partial(_reduced, False),
    "numpy.mean": partial(_reduced, True),
    "numpy.average": _average,
    "numpy.maximum": _maximum,
    "grid:sum": partial(_reduced, False),
    "grid:mean": partial(_reduced, True),
    "grid:ravel": lambda run, grid, /: Grid(_flat(grid)),
    "grid:flatten": lambda run, grid, /: Grid(_flat(grid)),
}
