"""Models of torch's helpers for symbolic shapes."""

from __future__ import annotations

import ast
import sys
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, Term
from dpverify.layouts.interpreter import numbers
from dpverify.layouts.interpreter.containers import like
from dpverify.layouts.interpreter.iteration import held, is_a
from dpverify.layouts.interpreter.run import Model, Models, Run
from dpverify.layouts.interpreter.values import Tuple, Value, describe, is_int
from dpverify.layouts.models.builtins import extreme, fold

_NO_SIDES = Tuple(())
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


def _size(run: Run, sides: Value = _NO_SIDES, /) -> Value:
    if not (isinstance(sides, Tuple) or is_a(sides, list)):
        raise Unmodelled(f"torch.Size() of {describe(sides)} is not modelled")
    return like(run, Tuple((), sys.modules["torch"].Size), held(run, sides) or ())


def _numel(run: Run, size: Tuple, /) -> Value:
    def times(total: Term, side: Term) -> Term:
        return numbers.fixed(run, total * numbers.fixed(run, side).term).term

    return fold(run, size.items, ONE, times)


MODELS: Models = {
    "torch.Size": _size,
    "Size:numel": _numel,
    "torch.sym_min": _on_scalars("torch.sym_min", partial(extreme, ast.Lt)),
    "torch.sym_max": _on_scalars("torch.sym_max", partial(extreme, ast.Gt)),
    f"{_SHAPES}.guard_or_false": _on_scalars(f"{_SHAPES}.guard_or_false", _guard),
    f"{_SHAPES}.guard_or_true": _on_scalars(f"{_SHAPES}.guard_or_true", _guard),
}
