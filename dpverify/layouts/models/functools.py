"""Models of functools."""

from __future__ import annotations

from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, ZERO
from dpverify.layouts.interpreter.iteration import reading, stream
from dpverify.layouts.interpreter.objects import MISSING, inherited
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import between, element, length
from dpverify.layouts.interpreter.values import Bound, Closure, Value, describe, kind_of
from dpverify.layouts.models.builtins import fold


def _partial(run: Run, function: Value, /, *args: Value, **keywords: Value) -> Bound:
    if not isinstance(function, Closure | Bound) and inherited(kind_of(function) or object, "__call__") is MISSING:
        raise Unmodelled(f"calling {describe(function)} is not modelled")
    return Bound(function, args, tuple(keywords.items()))


def _reduce(run: Run, function: Value, values: Value, start: Value = MISSING, /) -> Value:
    with reading(run, stream(run, values)) as items:
        if start is MISSING:
            run.require(length(run, items) > 0, TypeError)
            start, items = element(run, items, ZERO), between(run, items, ONE, length(run, items))
        return fold(run, items, start, partial(run.call, function))


def _wraps(run: Run, _wrapped: Value, /) -> Closure:
    """No attribute of a function that the run made is modelled, so there is nothing to copy."""

    def decorate(wrapper: Value, /) -> Value:
        if not isinstance(wrapper, Closure):
            raise Unmodelled(f"functools.wraps() on {describe(wrapper)} is not modelled")
        return wrapper

    return Closure((), decorate)


MODELS: Models = {
    "functools.wraps": _wraps,
    "functools.partial": _partial,
    "_functools.reduce": _reduce,
}
