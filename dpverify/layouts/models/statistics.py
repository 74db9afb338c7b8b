"""Models of statistics."""

from __future__ import annotations

import ast
from dataclasses import replace

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE
from dpverify.layouts.interpreter import numbers
from dpverify.layouts.interpreter.iteration import items_of
from dpverify.layouts.interpreter.objects import special
from dpverify.layouts.interpreter.reals import Real
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import length
from dpverify.layouts.interpreter.values import Tuple, Value, describe
from dpverify.layouts.models.math import fsum


def _mean(run: Run, values: Value, /) -> Value:
    result = _fmean(run, values)
    if run.findings.numpy:  # the result is converted to the elements' type
        raise Unmodelled("statistics.mean() of what may be NumPy integers is not modelled")
    return replace(result, is_float=False) if isinstance(result, Real) else result  # that of ints may be an int


def _fmean(run: Run, values: Value, /) -> Value:
    if special(run, values, "__iter__"):  # it would divide by the object's own __len__
        raise Unmodelled(f"the mean of {describe(values)} is not modelled")
    items = items_of(run, values)
    run.insist(length(run, items) > 0 if run.reals else FALSE, "this use of the statistics module")
    return numbers.arithmetic(run, ast.Div, fsum(run, Tuple(items)), length(run, items))


MODELS: Models = {
    "statistics.mean": _mean,
    "statistics.fmean": _fmean,
}
