"""Calls the models in a run's table, and finds the methods of built-in values there."""

from __future__ import annotations

import inspect
from functools import cache, partial
from math import prod

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import lift
from dpverify.python.interpreter.objects import MISSING
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import length
from dpverify.python.interpreter.values import (
    Array,
    Bound,
    Closure,
    External,
    Grid,
    Matrix,
    NumpyScalar,
    RangeValue,
    Slice,
    Value,
    kind_of,
    pack,
)

_signature = cache(inspect.signature)


def apply(run: Run, name: str, /, *args: Value, **keywords: Value) -> Value:
    """Calls a model, if it takes these arguments."""
    function = run.models[name]
    try:
        _signature(function).bind(run, *args, **keywords)
    except TypeError:
        shown = name.removeprefix("builtins.").replace(":", ".")
        raise Unmodelled(f"{shown}() with these arguments is not modelled") from None
    return function(run, *args, **keywords)


def method(run: Run, value: Value, name: str) -> Value:
    """An attribute of a built-in value, or MISSING."""
    if isinstance(value, RangeValue | Slice) and name in ("start", "stop", "step"):
        return getattr(value, name)
    if isinstance(value, Array) and name in ("size", "shape"):
        return length(run, value.items) if name == "size" else pack(length(run, value.items))
    if isinstance(value, Grid) and name in ("size", "shape"):
        return lift(prod(value.shape)) if name == "size" else pack(*map(lift, value.shape))
    if isinstance(value, Matrix) and name in ("T", "shape"):
        return Matrix(value.flat, value.shape[::-1], value.strides[::-1]) if name == "T" else pack(*value.shape)
    owner = {Array: "ndarray", NumpyScalar: "int64", Grid: "grid"}.get(type(value))
    if owner is None and (kind := kind_of(value)) in (list, dict, slice) and not isinstance(value, External):
        owner = kind.__name__
    if f"{owner}:{name}" not in run.models:
        return MISSING
    return Bound(Closure((), partial(apply, run, f"{owner}:{name}")), (value,))
