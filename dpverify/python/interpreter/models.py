"""The table of modelled functions and methods. `library`, `arrays` and `iterators` fill it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache, partial
from math import prod
from typing import TypeVar

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import lift
from dpverify.python.interpreter import grids
from dpverify.python.interpreter.objects import MISSING
from dpverify.python.interpreter.paths import Paths
from dpverify.python.interpreter.sequences import length
from dpverify.python.interpreter.values import (
    Array,
    Bound,
    Fixed,
    Function,
    Grid,
    Host,
    Matrix,
    Slice,
    Span,
    Value,
    kind_of,
    pack,
)

Model = Callable[..., Value]  # takes the run, then Python's arguments
M = TypeVar("M", bound=Model)
_signature = cache(inspect.signature)
# By `objects.identity`, with * for any number of arguments. A method is `class:name`, which no module can be taken for.
MODELS: dict[str, Model] = {}


def model(*names: str) -> Callable[[M], M]:
    def register(function: M) -> M:
        MODELS.update(dict.fromkeys(names, function))
        return function

    return register


def find(run: Paths, name: str) -> Model | None:
    return (grids.MODELS.get(name) if run.reals else None) or MODELS.get(name)


def apply(run: Paths, name: str, /, *args: Value, **keywords: Value) -> Value:
    """Calls a model, if it takes these arguments."""
    function = find(run, name) or MODELS[name]
    try:
        _signature(function).bind(run, *args, **keywords)
    except TypeError:
        shown = name.removeprefix("builtins.").replace(":", ".")
        raise Unmodelled(f"{shown}() with these arguments is not modelled") from None
    return function(run, *args, **keywords)


def method(run: Paths, value: Value, name: str) -> Value:
    """An attribute of a built-in value, or MISSING."""
    if isinstance(value, Span | Slice) and name in ("start", "stop", "step"):
        return getattr(value, name)
    if isinstance(value, Array) and name in ("size", "shape"):
        return length(run, value.items) if name == "size" else pack(length(run, value.items))
    if isinstance(value, Grid) and name in ("size", "shape"):
        return lift(prod(value.shape)) if name == "size" else pack(*map(lift, value.shape))
    if isinstance(value, Matrix) and name in ("T", "shape"):
        return Matrix(value.flat, value.shape[::-1], value.strides[::-1]) if name == "T" else pack(*value.shape)
    owner = {Array: "ndarray", Fixed: "int64", Grid: "grid"}.get(type(value))
    if owner is None and (kind := kind_of(value)) in (list, dict, slice) and not isinstance(value, Host):
        owner = kind.__name__
    if not find(run, f"{owner}:{name}"):
        return MISSING
    return Bound(Function((), partial(apply, run, f"{owner}:{name}")), (value,))
