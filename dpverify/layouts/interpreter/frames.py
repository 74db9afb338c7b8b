"""The variables of a call, and how a name is found among them."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from dpverify.layouts.interpreter import equivalents, objects
from dpverify.layouts.interpreter.objects import from_python
from dpverify.layouts.interpreter.run import Place, Run
from dpverify.layouts.interpreter.values import UNBOUND, Cell, Unknown, Value


@dataclass(frozen=True)
class Frame:
    """The variables of one call or comprehension. `origin` is the real function whose source this is part of."""

    origin: FunctionType
    cells: dict[str, Cell]
    outer: Frame | None = None
    globals: frozenset[str] = frozenset()
    emit: Callable[[Value], None] | None = None  # what `yield` does
    first: str | None = None  # the name of the first parameter, for super()
    inlined: bool = False  # a generator whose yield runs the body of a with statement
    handling: type[BaseException] | None = None  # what the except clause around this code has caught

    def place(self, node: ast.stmt | ast.expr) -> Place:
        is_hidden = self.origin.__globals__ is vars(equivalents)
        return (None, None) if is_hidden else (self.origin.__code__.co_filename, node.lineno)

    def find(self, name: str) -> Cell | None:
        if name in self.cells or name in self.globals:
            return self.cells.get(name)
        return self.outer.find(name) if self.outer else None

    def is_global(self, name: str) -> bool:
        return name in self.globals or (self.outer is not None and self.outer.is_global(name))


def lookup(run: Run, name: str, frame: Frame) -> Value:
    if cell := frame.find(name):
        run.context.reads.add(cell)
        return cell.value
    origin: Any = frame.origin
    captured = dict(zip(origin.__code__.co_freevars, origin.__closure__ or (), strict=True))
    if name in captured and not frame.is_global(name):
        try:
            return from_python(run, captured[name].cell_contents)
        except ValueError:
            return UNBOUND
    for namespace in (origin.__globals__, origin.__builtins__):
        if name in namespace:
            return from_python(run, namespace[name])
    return Unknown(f"the name {name}, which is not defined, is not modelled")


def bind(run: Run, name: str, value: Value, frame: Frame) -> None:
    if (cell := frame.find(name)) is None:
        raise objects.outside(name)
    run.store(cell, value)
