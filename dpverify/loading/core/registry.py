"""The declarations made so far, and which of them a module or a function stands for.

A decorator hands its function back untouched, so the declarations are kept here, in the one table that the process
has. It keeps a function alive only if importing a module declared it. Any other is forgotten when it is collected.
"""

from __future__ import annotations

import contextlib
import inspect
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from types import FrameType, ModuleType
from typing import Any

from dpverify.base.errors import InputError
from dpverify.loading.core.declarations import Declaration, Function
from dpverify.loading.core.functions import among, code_of, layers_of


@dataclass(eq=False)
class _Record:
    """One use of a decorator. It holds the declaration's other fields, since the declaration holds the function."""

    kind: type[Declaration]
    others: dict[str, Any]
    function: Callable[[], Function | None]
    origins: list[tuple[str, int]]
    # The namespaces that had a hand in it, with their modules' specs, which a reload replaces.
    scopes: list[tuple[dict[str, Any], object]]
    # By the id of what is checked, so that asking twice gives the same declaration.
    in_use: weakref.WeakValueDictionary[int, Declaration] = field(default_factory=weakref.WeakValueDictionary)

    def declaration(self, function: Function) -> Declaration:
        return self.in_use.setdefault(id(function), self.kind(function=function, decorated=function, **self.others))


_records: dict[_Record, None] = {}  # in the order of declaring
_collected: set[tuple[str, int]] = set()  # the lines that declared a function which has since been collected


def register(made: Declaration, caller: FrameType) -> None:
    frames, function = list(_callers(caller)), made.function
    own = getattr(layers_of(function)[-1], "__globals__", {})
    scopes = {id(scope): (scope, scope.get("__spec__")) for scope in (*(frame.f_globals for frame in frames), own)}
    others = {f.name: getattr(made, f.name) for f in fields(made) if f.init and f.name not in ("function", "decorated")}
    lines = [(frame.f_code.co_filename, frame.f_lineno) for frame in frames]
    record = _Record(type(made), others, lambda: function, lines, list(scopes.values()))
    _records[record] = None
    if not _is_module_level(frames):
        with contextlib.suppress(TypeError):  # an object with __slots__ has no weak references
            record.function = weakref.ref(function)
            weakref.finalize(function, _forget, record).atexit = False


def _is_module_level(frames: list[FrameType]) -> bool:
    """Whether a module's own statement declared it, or anything that an import called. A script is not imported."""
    importing = (f for f in frames if f is frames[0] or f.f_globals.get("__name__") != "__main__")
    return any(f.f_code.co_name == "<module>" and (f is frames[0] or "__spec__" in f.f_globals) for f in importing)


def _forget(record: _Record) -> None:
    del _records[record]
    _collected.update(record.origins[:1])


def collected_lines(file: str) -> set[int]:
    return {line for where, line in list(_collected) if where == file}


def _records_of(function: object) -> list[_Record]:
    return [record for record in list(_records) if record.function() is function]


def origins(declaration: Declaration) -> list[tuple[str, int]]:
    """The lines that were running when the function was declared. The last is in the module being imported."""
    return [line for record in _records_of(declaration.decorated) for line in record.origins]


def declared_in(module: ModuleType) -> list[Declaration]:
    """All that the module declared, itself or through a helper, also on functions that it no longer names."""
    namespace = vars(module)
    return [
        checked
        for record in list(_records)
        if any(scope is namespace and spec is namespace.get("__spec__") for scope, spec in record.scopes)
        if (function := record.function()) is not None
        for checked in _as_called(record.declaration(function))
    ]


def declared_on(function: Any) -> list[Declaration]:
    """The latest declaration on the function, and those stacked beneath that one; so too for each that it wraps."""
    stacks = []
    layer: Any
    for layer in layers_of(function):
        found, code = [record.declaration(layer) for record in _records_of(layer)], code_of(layer)
        stack = found[-1:]
        for earlier in reversed(found[:-1]):
            if code and earlier.file == stack[-1].file and code.co_firstlineno <= stack[-1].line < earlier.line:
                stack.append(earlier)
        stacks += stack
    return [_moved_to(function, made) for made in stacks]


def bindings(declaration: Declaration) -> list[tuple[str, Any]]:
    """The names in the modules that had a hand in the declaration, with their values."""
    scopes = _records_of(declaration.decorated)[0].scopes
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
    record = next(record for record in _records_of(made.function) if record.in_use.get(id(made.function)) is made)
    return record.in_use.setdefault(id(wrapper), replace(made, function=wrapper))


def _callers(frame: FrameType | None) -> Iterator[FrameType]:
    """The frame and its callers, back to the module being imported."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        yield frame
        frame = frame.f_back if frame.f_code.co_name != "<module>" or "__spec__" not in frame.f_globals else None
