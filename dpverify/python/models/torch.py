"""Models of torch's helpers for symbolic shapes."""

from __future__ import annotations

import ast
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.python.interpreter.run import Model, Models, Run
from dpverify.python.interpreter.values import (
    Value,
    is_int,
)
from dpverify.python.models.builtins import extreme

_SHAPES = "torch.fx.experimental.symbolic_shapes"


def _on_scalars(name: str, meaning: Model) -> Model:
    """torch's helpers for symbolic shapes do the plain thing on plain values."""

    def checked(run: Run, /, *args: Value) -> Value:
        if not all(isinstance(arg, Term) for arg in args) or len(args) != (2 if "sym_m" in name else 1):
            raise Unmodelled(f"{name}() with these arguments is not modelled")
        run.findings.assumptions.add(name)
        return meaning(run, *args)

    return checked


def _guard(run: Run, condition: Term) -> Term:
    if is_int(condition):
        raise Unmodelled("a guard on an int is not modelled")
    return condition


MODELS: Models = {
    "torch.sym_min": _on_scalars("torch.sym_min", partial(extreme, ast.Lt)),
    "torch.sym_max": _on_scalars("torch.sym_max", partial(extreme, ast.Gt)),
    f"{_SHAPES}.guard_or_false": _on_scalars(f"{_SHAPES}.guard_or_false", _guard),
    f"{_SHAPES}.guard_or_true": _on_scalars(f"{_SHAPES}.guard_or_true", _guard),
}
