"""What the user's modules may have read when they were imported before the check began. Only their source can say."""

from __future__ import annotations

import ast
import builtins
import linecache
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from dpverify.python.core.discover import is_own
from dpverify.python.watch import generators, monitor, sources
from dpverify.python.watch.dependencies import Dependencies
from dpverify.python.watch.environment import set_by_launcher
from dpverify.python.watch.reads import Read
from dpverify.python.watch.sets import is_unordered
from dpverify.python.watch.statements import FUNCTIONS, Module, Statement

_SEEDABLE = {"Random", "default_rng", "RandomState", "SeedSequence", "PCG64", "MT19937", "Philox"}
_TORCH_DRAWS = {"rand", "randn", "randint", "randperm", "multinomial", "bernoulli", "normal"}


def modules_behind(files: Iterable[str], namespaces: Iterable[Mapping[str, Any]], declaring: str) -> dict[str, Module]:
    """The user's own modules in these files or with these globals, and those that they import."""
    loaded = {name: vars(module) for name, module in list(sys.modules.items()) if isinstance(module, ModuleType)}
    by_file = {namespace.get("__file__"): namespace for namespace in (*loaded.values(), *namespaces)}
    fileless = next((namespace for namespace in namespaces if "__file__" not in namespace), {})  # as in a notebook
    waiting = [(file, by_file.get(file, fileless)) for file in files]
    found: dict[str, Module] = {}
    while waiting:
        file, namespace = waiting.pop()
        if file in found or not is_own(file, declaring) or not (source := "".join(linecache.getlines(file))):
            continue
        found[file] = Module(source, namespace)
        for name in _imported(source, namespace.get("__package__") or ""):
            if (other := loaded.get(name, {}).get("__file__")) and other.endswith(".py"):
                waiting.append((other, loaded[name]))
    return found


def _imported(source: str, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[:1] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def reads_in(graph: Dependencies, modules: Mapping[str, Module], watched: Collection[str]) -> Iterator[Read]:
    """A read for each mention of a source that a top-level statement of an unwatched module may have run."""
    seeded: set[str] = set()
    for statement in sorted(graph.statements, key=lambda statement: statement.lines.start):
        if statement.file in watched:
            continue
        namespace = modules[statement.file].namespace
        later = {id(node) for node in _deferred(statement.node)}
        for node in ast.walk(statement.node):
            if found := _mention(node, namespace, seeded, id(node) not in later):
                what, variable = found
                starts: list[Statement] = [*graph.callers(statement)] if id(node) in later else [statement]
                for start in starts:
                    place = statement.file, getattr(node, "lineno", statement.lines.start)
                    unset = what in sources.UNSET or set_by_launcher(variable or "")
                    yield Read(what, place, (start.file, start.lines.start), variable, unset)


def _deferred(top: ast.stmt) -> Iterator[ast.AST]:
    """The parts of a definition that run only when it is called."""
    for definition in top.body if isinstance(top, ast.ClassDef) else [top]:
        if isinstance(definition, FUNCTIONS):
            yield from (node for part in definition.body for node in ast.walk(part))


def _mention(
    node: ast.AST, namespace: Mapping[str, Any], seeded: set[str], runs: bool
) -> tuple[str, str | None] | None:
    """What the node reads, and the name if that is an environment variable."""
    match node:
        case (
            ast.Call(ast.Attribute(holder, "get" | "pop" | "setdefault"), [key, *_])
            | ast.Subscript(holder, key, ast.Load())
            | ast.Compare(key, [ast.In() | ast.NotIn()], [holder])
        ) if _value(holder, namespace) is os.environ:
            return _variable(key, namespace)
        case ast.Call(function, [key, *_]) if _value(function, namespace) is os.getenv:
            return _variable(key, namespace)
        case ast.Call(ast.Name("list" | "tuple" | "enumerate" | "iter") | ast.Attribute(attr="join"), [items, *_]):
            return (monitor.ORDER, None) if _is_set(items, namespace) else None
        case ast.For(iter=items) | ast.Starred(items) | ast.ListComp(generators=[ast.comprehension(iter=items), *_]):
            return (monitor.ORDER, None) if _is_set(items, namespace) else None
        case ast.Call(ast.Attribute(parser, "parse_args" | "parse_known_args")):
            return (sources.PARSES_RANK, None) if sources.takes_rank(_value(parser, namespace)) else None
        case ast.Call(function, args, keywords):
            called = _value(function, namespace)
            name, home = getattr(called, "__name__", ""), getattr(called, "__module__", None) or ""
            bare = not keywords and all(isinstance(arg, ast.Constant) and arg.value is None for arg in args)
            module = generators.used_by(called)
            if home == "torch" and name in _TORCH_DRAWS and not any(word.arg == "generator" for word in keywords):
                module = "torch"
            if module and generators.is_seeding(called, module) and not bare:
                seeded.update([module] * runs)
                return None
            if (name in _SEEDABLE and bare and "random" in home) or (module and module not in seeded):
                return sources.UNSEEDED, None
            if called is hash or called is id or getattr(function, "attr", "") == "__hash__":
                return monitor.ADDRESS if called is id else monitor.HASH, None
        case ast.Name() | ast.Attribute() if what := sources.read_by(_value(node, namespace)):
            return what, None
    return None


def _variable(key: ast.expr, namespace: Mapping[str, Any]) -> tuple[str, str | None]:
    name = key.value if isinstance(key, ast.Constant) else _value(key, namespace)
    if isinstance(name, str):
        return f"reads the environment variable {name}", name
    return "reads an environment variable whose name is computed", None


def _is_set(node: ast.expr, namespace: Mapping[str, Any]) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_set(node.left, namespace)
    made = isinstance(node, ast.Call) and any(_value(node.func, namespace) is kind for kind in (set, frozenset))
    held = _value(node, namespace)
    return made or isinstance(node, ast.Set | ast.SetComp) or (isinstance(held, set | frozenset) and is_unordered(held))


def _value(node: ast.expr, namespace: Mapping[str, Any]) -> Any:
    """What a name stands for now, or a dotted name that goes through modules and classes. Else None."""
    if isinstance(node, ast.Name):
        return namespace.get(node.id, vars(builtins).get(node.id, sys.modules.get(node.id)))
    holder = _value(node.value, namespace) if isinstance(node, ast.Attribute) else None
    if isinstance(node, ast.Attribute) and isinstance(holder, ModuleType):
        return vars(holder).get(node.attr)
    return getattr(holder, node.attr, None) if isinstance(node, ast.Attribute) and type(holder) is type else None
