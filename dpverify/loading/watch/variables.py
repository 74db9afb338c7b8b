"""The state that top-level statements share, and what source reads or changes of it other than by a global's name.

It is judged from the source, because a branch that the check did not take may be taken on another rank.
"""

from __future__ import annotations

import ast
import inspect
import logging
from collections.abc import Iterator, Mapping
from types import ClassMethodDescriptorType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any, TypeAlias

from dpverify.loading.watch import generators, sources
from dpverify.loading.watch.callees import TORCH_DRAWS
from dpverify.loading.watch.spellings import name_of

# A variable is (scope, name). A scope is a file, for one of its globals, or else one of these.
Variable: TypeAlias = tuple[str, str]
IMPORTED = "imported"  # a global of that name in any module
MODULE = "module"  # all the globals of a module of that name
LIBRARY = "library"  # an attribute of that name in any library
ENVIRONMENT = "environment"
GENERATOR = "generator"  # the global generator of that module

_LEVELS = LIBRARY, "the loggers' levels"
_SET_LEVELS = ("setLevel", "basicConfig", "dictConfig", "fileConfig", "disable", "set_verbosity")
_GET_LEVELS = {"isEnabledFor", "getEffectiveLevel", "get_verbosity"}
_SEED_EVERYTHING = {"set_seed", "set_random_seed", "seed_everything"}
_METHODS = (FunctionType, MethodDescriptorType, ClassMethodDescriptorType, classmethod, staticmethod)


def value_of(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """What a name or a dotted name stands for now, if that can be told without running any code. Else None."""
    if isinstance(node, ast.Name):
        return names.get(node.id)
    if not isinstance(node, ast.Attribute) or (holder := value_of(node.value, names)) is None:
        return None
    if issubclass(type(holder), ModuleType):
        return vars(holder).get(node.attr)
    found = inspect.getattr_static(holder, node.attr, None)
    return getattr(holder, node.attr) if type(found) in _METHODS else found


def read_by(node: ast.AST, names: Mapping[str, Any]) -> Iterator[Variable]:
    if name_of(node) in _GET_LEVELS:
        yield _LEVELS
    match node:
        case ast.Attribute(holder, "level" | "disabled"):
            if isinstance(holder, ast.Call) or issubclass(type(value_of(holder, names)), logging.Logger):
                yield _LEVELS


def written_by(node: ast.AST, file: str, names: Mapping[str, Any]) -> Iterator[Variable]:
    if isinstance(node, ast.Call):
        yield from ((GENERATOR, module) for module in generators_named(node, names))
        yield from [_LEVELS] * name_of(node.func).startswith(_SET_LEVELS)
    for table, key in _entries_set(node):
        if name_of(table) == "environ":
            yield from [(ENVIRONMENT, key)] if key else ()
        elif _is_own_namespace(table):
            data = (name for name, value in list(names.items()) if not callable(value))
            yield from ((file, name) for name in ([key] if key else data))


def generators_named(call: ast.Call, names: Mapping[str, Any]) -> Iterator[str]:
    """The modules whose global generators the called function itself seeds or draws from."""
    called, name = value_of(call.func, names), name_of(call.func)
    if name in _SEED_EVERYTHING:
        yield from generators.MODULES
    elif sources.is_function(called) and (module := generators.used_by(called)):
        yield module
    elif name in TORCH_DRAWS and not any(word.arg == "generator" for word in call.keywords):
        yield from ["torch"] * (name.endswith("_") or getattr(called, "__module__", None) == "torch")


def _entries_set(node: ast.AST) -> Iterator[tuple[ast.expr, str | None]]:
    """Each table or object in which the node sets an entry, with its key if that is a constant string."""
    match node:
        case ast.Subscript(table, key, ast.Store() | ast.Del()):
            yield table, _text(key)
        case ast.Attribute(table, name, ast.Store() | ast.Del()):
            yield table, name
        case ast.Call(ast.Name("setattr"), [table, key, _]) | ast.Call(
            ast.Attribute(table, "setdefault" | "pop"), [key, *_]
        ):
            yield table, _text(key)
        case ast.Call(ast.Attribute(table, "update"), args, keywords):
            yield from ((table, word.arg) for word in keywords)
            for arg in args:
                yield from ((table, _text(key)) for key in (arg.keys if isinstance(arg, ast.Dict) else [None]))
        case ast.Call(ast.Name("exec"), [_, *tables]):
            yield tables[0] if tables else ast.Call(ast.Name("globals"), [], []), None


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _is_own_namespace(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("globals"), []) | ast.Subscript(ast.Attribute(_, "modules"), ast.Name("__name__")):
            return True
    return False
