"""Models of operator."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.layouts.interpreter import containers, modelled, operators
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.values import Bound, Closure, Value, pack


def _binary(op: type[ast.operator], run: Run, a: Value, b: Value, /) -> Value:
    return operators.binary(run, op, a, b)


def _getter(get: Callable[[Run, Value, Value], Value], run: Run, first: Value, /, *others: Value) -> Bound:
    """itemgetter or attrgetter. The keys are bound as arguments, so that they can leave a loop."""

    def getter(*keys_then_owner: Value) -> Value:
        if len(keys_then_owner) != len(others) + 2:
            run.fail(TypeError)
        found = [get(run, keys_then_owner[-1], key) for key in keys_then_owner[:-1]]
        return pack(*found) if others else found[0]

    if get is _dotted and not all(isinstance(name, str) for name in (first, *others)):
        raise Unmodelled("attrgetter() of anything but constant strings is not modelled")
    return Bound(Closure((), getter), (first, *others))


def _dotted(run: Run, owner: Value, path: str) -> Value:
    for name in path.split("."):
        owner = modelled.attribute(run, run.force(owner), name)
    return owner


MODELS: Models = {
    "operator.itemgetter": partial(_getter, containers.subscript),
    "operator.attrgetter": partial(_getter, _dotted),
    "_operator.index": lambda run, x, /: integer(x),
    "_operator.add": partial(_binary, ast.Add),
    "_operator.sub": partial(_binary, ast.Sub),
    "_operator.mul": partial(_binary, ast.Mult),
    "_operator.mod": partial(_binary, ast.Mod),
    "_operator.truediv": partial(_binary, ast.Div),
    "_operator.getitem": lambda run, container, key, /: containers.subscript(run, container, key),
    "_operator.floordiv": partial(_binary, ast.FloorDiv),
}
