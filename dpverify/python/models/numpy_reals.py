"""Models of NumPy's functions for arrays of reals, as a mean uses them."""

from __future__ import annotations

import ast
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.python.interpreter import numbers
from dpverify.python.interpreter.grids import arithmetic, array, broadcast, dot, flat, paired, reduced
from dpverify.python.interpreter.reals import Real
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.values import Grid, NumpyScalar, Value


def _average(run: Run, values: Value, /, *, weights: Value = None) -> Value:
    if weights is None:
        return reduced(True, run, values)
    weighted = arithmetic(run, ast.Mult, array(run, values), array(run, weights))
    return arithmetic(run, ast.Div, reduced(False, run, weighted), reduced(False, run, weights))


def _extreme(order: type[ast.cmpop], run: Run, a: Value, b: Value, /) -> Value:
    return paired(run, lambda x, y: x.where(numbers.compare(run, order, x, y), y), a, b)


def _clip(run: Run, values: Value, low: Value, high: Value, /) -> Value:
    if low is None and high is None:
        raise Unmodelled("clip() with no bound is not modelled")
    values = values if low is None else _extreme(ast.GtE, run, values, low)
    return values if high is None else _extreme(ast.LtE, run, values, high)


def _where(run: Run, mask: Value, yes: Value, no: Value, /) -> Value:
    def pick(keep: Real | NumpyScalar, x: Value, y: Value) -> Real:
        return numbers.real(x).where(numbers.nonzero(keep), numbers.real(y))

    return broadcast(run, pick, array(run, mask), yes, no)


def _concatenate(run: Run, arrays: Value, /) -> Grid:
    whole = array(run, arrays)
    if len(whole.shape) < 2:
        raise Unmodelled("concatenating scalars is not modelled")
    return Grid(tuple(row for part in whole.rows for row in part.rows))


MODELS: Models = {
    "numpy.array": array,
    "numpy.asarray": array,
    "numpy.sum": partial(reduced, False),
    "numpy.mean": partial(reduced, True),
    "numpy.average": _average,
    "numpy.dot": dot,
    "numpy.maximum": partial(_extreme, ast.GtE),
    "numpy.minimum": partial(_extreme, ast.LtE),
    "numpy.clip": _clip,
    "numpy.where": _where,
    "numpy.concatenate": _concatenate,
    "grid:dot": dot,
    "grid:clip": _clip,
    "grid:sum": partial(reduced, False),
    "grid:mean": partial(reduced, True),
    "grid:ravel": lambda run, grid, /: Grid(flat(grid)),
    "grid:flatten": lambda run, grid, /: Grid(flat(grid)),
}
