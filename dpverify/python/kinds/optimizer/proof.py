"""Follows every path through an optimizer. Branches read only scalars that all owners share, so all take the same."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from dpverify.base.errors import Unmodelled
from dpverify.python.core.attempt import Proof, Undecided
from dpverify.python.core.limits import blame, describe, is_deliberate
from dpverify.python.kinds.optimizer.arrays import LENGTH, Path, Traced, refuse, shape_of
from dpverify.python.kinds.optimizer.declaration import Optimizer
from dpverify.python.kinds.optimizer.guard import Guard

_PATHS = 4096
_ASSUMED = "NumPy's element-wise operations give an element the same result wherever in an array it stands."


def attempt(declaration: Optimizer, scope: Mapping[str, str]) -> Proof | Undecided:
    forced: list[bool] = []
    returned = False
    try:
        for _ in range(_PATHS):
            function = Guard(declaration.file).admit(declaration.function, declaration.name)  # no path sees another's
            path = Path(forced)
            returned |= _returns(function, declaration)
            while path.taken and not path.taken[-1]:
                path.taken.pop()
            if not path.taken:
                return Proof("symbolic", scope, (_ASSUMED,)) if returned else Undecided("every path through it raises")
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
        if is_deliberate(error, declaration.file):
            return False
        raise
    if not isinstance(results, tuple | list) or len(results) != len(shapes):
        refuse("one path does not return (params, state, shared)")
    for name, result, shape in zip(("params", "state", "shared"), results, shapes, strict=True):
        found = shape_of(result)
        if found != shape and (0 not in found or 0 not in shape):
            refuse(f"one path returns {name} in the wrong shape")
    return True
