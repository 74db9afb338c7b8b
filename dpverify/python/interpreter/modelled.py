"""Calls the models in a run's table, and finds the methods of built-in values there."""

from __future__ import annotations

import inspect
from functools import cache, partial

from dpverify.base.errors import Unmodelled
from dpverify.python.interpreter.objects import MISSING
from dpverify.python.interpreter.run import Model, Run
from dpverify.python.interpreter.values import (
    Array,
    Bound,
    Closure,
    External,
    Generator,
    NumpyScalar,
    RangeValue,
    Slice,
    Value,
    kind_of,
)

_signature = cache(inspect.signature)


def apply(run: Run, name: str, /, *args: Value, **keywords: Value) -> Value:
    """Calls a model, if it takes these arguments."""
    return call(run, f"{name.removeprefix('builtins.').replace(':', '.')}()", run.models[name], *args, **keywords)


def call(run: Run, shown: str, model: Model, /, *args: Value, **keywords: Value) -> Value:
    try:
        _signature(model).bind(run, *args, **keywords)
    except TypeError:
        raise Unmodelled(f"{shown} with these arguments is not modelled") from None
    return model(run, *args, **keywords)


def method(run: Run, value: Value, name: str) -> Value:
    """An attribute of a built-in value, or MISSING."""
    if isinstance(value, RangeValue | Slice) and name in ("start", "stop", "step"):
        return getattr(value, name)
    owner = value.kind if isinstance(value, Generator) else "int64" if isinstance(value, NumpyScalar) else None
    if isinstance(value, Array):
        owner = "tensor" if value.library == "torch" else "ndarray"
        if f"{owner}::{name}" in run.models:
            return apply(run, f"{owner}::{name}", value)
    if owner is None and (kind := kind_of(value)) in (list, dict, slice) and not isinstance(value, External):
        owner = kind.__name__
    if f"{owner}:{name}" not in run.models:
        return MISSING
    return Bound(Closure((), partial(apply, run, f"{owner}:{name}")), (value,))
