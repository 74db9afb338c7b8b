"""Models of operator."""

from __future__ import annotations

import ast
from functools import partial

from dpverify.python.interpreter import operators
from dpverify.python.interpreter.numbers import integer
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.values import (
    Value,
)


def _binary(op: type[ast.operator], run: Run, a: Value, b: Value, /) -> Value:
    return operators.binary(run, op, a, b)


MODELS: Models = {
    "_operator.index": lambda run, x, /: integer(x),
    "_operator.add": partial(_binary, ast.Add),
    "_operator.sub": partial(_binary, ast.Sub),
    "_operator.mul": partial(_binary, ast.Mult),
    "_operator.floordiv": partial(_binary, ast.FloorDiv),
}
