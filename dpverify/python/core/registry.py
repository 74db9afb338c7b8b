"""Every declaration made so far, and which of them a module or a function stands for."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import replace
from types import FrameType, ModuleType
from typing import Any

from dpverify.base.errors import InputError
from dpverify.python.core.declarations import Declaration, Function
from dpverify.python.core.functions import among, code_of, layers_of

# Each declaration with the namespaces that had a hand in it, and their modules' specs, which a reload replaces.
_declared: dict[Declaration, list[tuple[dict[str, Any], object]]] = {}
_origins: dict[int, list[tuple[str, int]]] = {}  # by the decorated function's id
_moved: dict[tuple[Declaration, int], Declaration] = {}  # by the wrapper's id


def register(made: Declaration, caller: FrameType) -> None:
    own = getattr(layers_of(made.function)[-1], "__globals__", {})
    namespaces = [*(frame.f_globals for frame in _callers(caller)), own]
    scopes = {id(scope): (scope, scope.get("__spec__")) for scope in namespaces}
    _declared[made] = list(scopes.values())
    lines = ((frame.f_code.co_filename, frame.f_lineno) for frame in _callers(caller))
    _origins.setdefault(id(made.decorated), []).extend(lines)


def origins(declaration: Declaration) -> list[tuple[str, int]]:
    """The lines that were running when the function was declared. The last is in the module being imported."""
    return _origins[id(declaration.decorated)]


def declared_in(module: ModuleType) -> list[Declaration]:
    """All that the module declared, itself or through a helper, also on functions that it no longer names."""
    namespace = vars(module)
    return [
        checked
        for made, scopes in list(_declared.items())
        if any(scope is namespace and spec is namespace.get("__spec__") for scope, spec in scopes)
        for checked in _as_called(made)
    ]


def declared_on(function: Any) -> list[Declaration]:
    """The latest declaration on the function, and those stacked beneath that one; so too for each that it wraps."""
    stacks = []
    for layer in layers_of(function):
        found, code = [made for made in _declared if made.function is layer], code_of(layer)
        stack = found[-1:]
        for earlier in reversed(found[:-1]):
            if code and earlier.file == stack[-1].file and code.co_firstlineno <= stack[-1].line < earlier.line:
                stack.append(earlier)
        stacks += stack
    return [_moved_to(function, made) for made in stacks]


def bindings(declaration: Declaration) -> list[tuple[str, Any]]:
    """The names in the modules that had a hand in the declaration, with their values."""
    scopes = next(scopes for made, scopes in _declared.items() if made.decorated is declaration.decorated)
    return [binding for scope, _ in scopes for binding in list(scope.items())]


def _as_called(made: Declaration) -> list[Declaration]:
    """A verdict is read as being about a name, so it must hold of what the name stands for after the import."""
    layers = layers_of(made.function)
    first, *rest = getattr(made.function, "__qualname__", "<").split(".")
    named: Any = getattr(layers[-1], "__globals__", {}).get(first)
    for part in rest:
        named = getattr(named, part, None)
    if among(made.function, layers_of(named)):
        return [_moved_to(named, made)]
    if not inspect.ismethod(made.function) and layers_of(named) and not among(named, layers) and not declared_on(named):
        return [_moved_to(named, made), made]  # a wrapper that does not say what it wraps, or a replacement
    values = [value for _, value in bindings(made)]
    if among(made.function, values):
        return [made]
    return [_moved_to(value, made) for value in values if among(made.function, layers_of(value))] or [made]


def _moved_to(wrapper: Function, made: Declaration) -> Declaration:
    if wrapper is made.function:
        return made
    try:
        made.require_signature(wrapper, "it")
    except InputError as error:
        cause = f"callers get a wrapper in place of {made.name}, and {error.cause.partition(';')[0]}"
        raise InputError(f"{cause}; give the wrapper a name of its own", made.file, made.line) from None
    return _moved.setdefault((made, id(wrapper)), replace(made, function=wrapper))


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    """The frame and its callers, back to the module being imported."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        yield frame
        frame = frame.f_back if frame.f_code.co_name != "<module>" or "__spec__" not in frame.f_globals else None
