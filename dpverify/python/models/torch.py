"""Models of torch's index tensors and of its helpers for symbolic shapes."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.python.interpreter import tensors
from dpverify.python.interpreter.iteration import (
    is_a,
)
from dpverify.python.interpreter.run import Model, Models, Run
from dpverify.python.interpreter.values import (
    External,
    Value,
    is_int,
)
from dpverify.python.models.builtins import extreme

_SHAPES = "torch.fx.experimental.symbolic_shapes"


def _from_torch(name: str, meaning: Callable[..., object], run: Run, /, *args: Value) -> Value:
    if name != "torch.arange" and not (args and is_a(args[0], tensors.Tensor)):
        raise Unmodelled(f"this use of {name}() is not modelled")
    run.findings.assumptions.add("torch.Tensor")
    return run.call(External(meaning), *args)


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
    "torch.arange": partial(_from_torch, "torch.arange", tensors.arange),
    "torch.chunk": partial(_from_torch, "torch.chunk", tensors.Tensor.chunk),
    "torch.functional.split": partial(_from_torch, "torch.split", tensors.Tensor.split),
    "torch.tensor_split": partial(_from_torch, "torch.tensor_split", tensors.Tensor.tensor_split),
    "torch.sym_min": _on_scalars("torch.sym_min", partial(extreme, ast.Lt)),
    "torch.sym_max": _on_scalars("torch.sym_max", partial(extreme, ast.Gt)),
    f"{_SHAPES}.guard_or_false": _on_scalars(f"{_SHAPES}.guard_or_false", _guard),
    f"{_SHAPES}.guard_or_true": _on_scalars(f"{_SHAPES}.guard_or_true", _guard),
}
