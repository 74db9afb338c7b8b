"""Follows every path through an optimizer. Branches read only scalars that all owners share, so all take the same."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from dpverify.base.errors import Unmodelled
from dpverify.layouts.kinds.optimizer.arrays import Traced, shape_of
from dpverify.layouts.kinds.optimizer.declaration import Optimizer
from dpverify.layouts.kinds.optimizer.guard import Guard
from dpverify.layouts.kinds.optimizer.paths import LENGTH, TracedPath, refuse
from dpverify.loading.core.attempt import Proof, Undecided
from dpverify.loading.core.limits import blame, describe, is_deliberate, places

_PATHS = 4096
_ASSUMED = (
    "Each element-wise operation gives an element the same result wherever in an array it stands, "
    "as it did on sample values on this machine."
)
_TORCH_ASSUMED = "torch's own Python code keeps no state between calls, and does not ask for a number's exact type."


def attempt(declaration: Optimizer, scope: Mapping[str, str]) -> Proof | Undecided:
    forced: list[bool] = []
    tested: set[str] = set()
    assumed = {_ASSUMED: None}
    returned = False
    try:
        for _ in range(_PATHS):
            with TracedPath(forced, tested) as path:
                guard = Guard(declaration.file)  # a new one, so that no path sees what another has left
                returned |= _returns(guard.admit(declaration.function, declaration.name), declaration)
            if path.refusal:
                raise path.refusal
            assumed.update({_TORCH_ASSUMED: None} if path.torch else {})
            while path.taken and not path.taken[-1]:
                path.taken.pop()
            if not path.taken:
                return (
                    Proof("symbolic", scope, tuple(assumed)) if returned else Undecided("every path through it raises")
                )
            forced = [*path.taken[:-1], False]
        return Undecided(f"there are more than {_PATHS} paths through it")
    except Exception as error:
        if isinstance(error, Unmodelled) and error.file:
            return Undecided(error.cause, error.file, error.line)
        reason = error.cause if isinstance(error, Unmodelled) else f"tracing it failed with {describe(error)}"
        return Undecided(reason, *blame(error, declaration.file, declaration.line))


def _returns(function: Any, declaration: Optimizer) -> bool:
    """Runs the current path: true if it gives results of the right shapes, false if it ends in `raise` or `assert`."""
    shapes = ((LENGTH,), (declaration.state, LENGTH), (declaration.shared,))
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            results = function(*(Traced(np.ones(shape)) for shape in (*shapes, (LENGTH,))), Traced(1.0))
    except Exception as error:
        if is_deliberate(error, declaration.file) or _is_rejection(error):
            return False
        raise
    if not isinstance(results, tuple | list) or len(results) != len(shapes):
        refuse("one path does not return (params, state, shared)")
    for name, result, shape in zip(("params", "state", "shared"), results, shapes, strict=True):
        found = shape_of(result)
        if found != shape and (0 not in found or 0 not in shape):
            refuse(f"one path returns {name} in the wrong shape")
    return True


def _is_rejection(error: Exception) -> bool:
    """Whether torch.optim has turned down a setting, such as a negative rate."""
    return type(error) is ValueError and f"torch{os.sep}optim{os.sep}" in places(error.__traceback__)[-1][0]
