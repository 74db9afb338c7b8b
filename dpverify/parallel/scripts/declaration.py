"""A script as a declaration: one size, no inputs, and itself on one rank as the reference."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.machinery import PathFinder
from typing import Any

from dpverify.base.errors import InputError, nearest
from dpverify.base.ranges import Range
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.core.discover import ENTRY_POINTS
from dpverify.loading.core.expressions import Expression
from dpverify.parallel.declaration import (
    COLLECTIVES_MATCH,
    EQUALS_REFERENCE,
    KEEPS_PRECISION,
    NO_ERROR,
    REPLICAS_AGREE,
    Distributed,
)
from dpverify.parallel.scripts.command import Command


@dataclass(frozen=True, eq=False, kw_only=True)
class Script(Distributed):
    CHECKER = "dpverify.parallel.scripts.preloading:checker"

    command: Command
    path: tuple[str, ...]  # what sys.path is for it

    @property
    def name(self) -> str:
        program = self.command.program
        return program.rpartition(".")[2] if self.command.is_module else os.path.basename(program).partition(".")[0]

    def shown(self, point: Point) -> dict[str, int]:
        """The command gives them, and no range of the run applies."""
        return {"ranks": self.command.owners}

    def scope(self, box: Box) -> dict[str, str]:
        return {"ranks": str(self.command.owners)}

    def point_of(self, values: Mapping[str, int]) -> dict[str, int]:
        return {"owners": self.command.owners}

    @property
    def claims(self) -> dict[str, str]:
        shared = super().claims
        claims = {name: shared[name] for name in (NO_ERROR, COLLECTIVES_MATCH)}
        claims[REPLICAS_AGREE] = "After each step, all ranks that hold an element of a parameter hold the same value."
        if self.command.against is not None:
            claims[EQUALS_REFERENCE] = "At each step, the gradients and the parameters equal those of one rank."
            claims[KEEPS_PRECISION] = shared[KEEPS_PRECISION]
        return claims


def declared(command: Command) -> Script:
    """It changes to the script's folder, so it is for a process that serves no other target."""
    inherited = list(sys.path)
    if os.path.basename(sys.argv[0]) == "__main__.py" and not sys.flags.safe_path and os.getcwd() in inherited:
        inherited.remove(os.getcwd())  # `python -m dpverify` put it there, and torchrun would not
    try:
        os.chdir(command.directory)
    except OSError as error:
        raise InputError(f"cannot run a script here: {error.strerror}", command.directory) from None
    if command.is_module:
        path = os.getcwd(), *inherited
        file = _file_of_module(command.program, path)
    else:
        file = _file(command.program)
        path = os.path.dirname(os.path.realpath(file)), *inherited
    ENTRY_POINTS.add(file)
    nothing: dict[str, Any] = {"inputs": {}, "modules": {}, "kernels": {}, "mesh": (), "reference": None}
    return Script(
        function=_no_function,
        decorated=_no_function,
        file=file,
        line=1,
        per_node=Expression.parse(command.per_node, "per_node"),
        device="cuda",
        allow_narrowing=False,
        offered={"owners": Range.between(command.owners, command.owners)},
        command=command,
        path=path,
        **nothing,
    )


def _no_function() -> None:
    """A script's ranks run its file, and call nothing."""


def _file(program: str) -> str:
    if os.path.isfile(program):
        return os.path.abspath(program)
    folder, name = os.path.split(program)
    close = nearest(name, os.listdir(folder or "."), cutoff=0.75) if os.path.isdir(folder or ".") else None
    hint = f"; did you mean {os.path.join(folder, close)}?" if close and close != name else ""
    raise InputError(
        "it is a folder; name the script in it" if os.path.isdir(program) else f"no such script{hint}", program
    )


def _file_of_module(name: str, path: tuple[str, ...]) -> str:
    """Found without importing its packages."""
    from importlib.util import find_spec

    first, *parts = name.split(".")
    spec = (PathFinder.find_spec(first, list(path)) or find_spec(first)) if first.isidentifier() else None
    for part in (*parts, "__main__"):
        if spec and spec.submodule_search_locations is not None:
            spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
        elif part != "__main__":
            spec = None
    if spec is None or not (spec.origin or "").endswith(".py"):
        raise InputError(f"no module named {name!r} can be run from {os.getcwd()}")
    return str(spec.origin)
