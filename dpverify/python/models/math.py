"""Models of math."""

from __future__ import annotations

import ast
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.python.interpreter import numbers, operators
from dpverify.python.interpreter.iteration import (
    items_of,
)
from dpverify.python.interpreter.objects import from_python
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.values import (
    Ratio,
    Value,
    describe,
)
from dpverify.python.models.builtins import fold


def _plain(value: Value) -> Term:
    if not isinstance(value, Term):
        raise Unmodelled(f"math.trunc() of {describe(value)} is not modelled")
    return value


def fsum(run: Run, values: Value, /) -> Value:
    return numbers.to_float(
        run, run.force(fold(run, items_of(run, values), from_python(run, 0.0), partial(operators.binary, run, ast.Add)))
    )


MODELS: Models = {
    "math.fsum": fsum,
    "math.trunc": lambda run, x, /: numbers.rounded(run, "trunc", x if isinstance(x, Ratio) else _plain(x)),
    "math.floor": lambda run, x, /: numbers.rounded(run, "floor", x),
    "math.ceil": lambda run, x, /: numbers.rounded(run, "ceil", x),
}
