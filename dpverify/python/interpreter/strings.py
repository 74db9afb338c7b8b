"""Strings."""

from __future__ import annotations

from dpverify.base.errors import Unmodelled
from dpverify.python.interpreter.iteration import (
    is_a,
)
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.values import (
    External,
    Ref,
    Tuple,
    Unknown,
    Value,
    describe,
    parts,
)


def printable(run: Run, value: Value) -> None:
    """Turning the value into text must not run any of the user's code."""
    for part in parts(value):
        if is_a(part, list) or is_a(part, dict):
            printable(run, run.read(part))
        elif isinstance(part, Ref | External | Unknown) or (isinstance(part, Tuple) and part.kind is not tuple):
            raise Unmodelled(f"turning {describe(part)} into text is not modelled")
