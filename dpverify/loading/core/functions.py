"""Looks into functions: their code, their wrappers and their closures."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any


def code_of(function: object) -> CodeType | None:
    """The code that a call enters first, past wrappers and partial applications."""
    while callable(function) and isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def layers_of(function: object) -> list[object]:
    """A function, what it wraps, and so on. A proxy that answers to every attribute is not asked."""
    layers: list[object] = []
    while callable(function) and not issubclass(type(function), type) and not among(function, layers):
        layers.append(function)
        says = inspect.ismethod(function) or inspect.getattr_static(function, "__wrapped__", None) is not None
        function = getattr(function, "__wrapped__", None) if says else None
    return layers


def among(value: object, values: Iterable[object]) -> bool:
    return any(value is other for other in values)


def closed_over(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of each function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)
