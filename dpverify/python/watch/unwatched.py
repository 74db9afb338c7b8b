"""What the user's modules may have read when they were imported before the check began. Only their source can say."""

from __future__ import annotations

import ast
import linecache
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from dpverify.python.core.discover import is_own
from dpverify.python.watch import sources, spellings
from dpverify.python.watch.dependencies import Dependencies
from dpverify.python.watch.environment import set_by_launcher
from dpverify.python.watch.mentions import Mentions
from dpverify.python.watch.reads import Read
from dpverify.python.watch.statements import ENVIRONMENT, FUNCTIONS, Module, Statement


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
    statements = sorted((each for each in graph.statements if each.file not in watched), key=lambda s: s.lines.start)
    spelled: dict[ast.expr, str] = {}
    for file in {statement.file for statement in statements}:
        spelled |= spellings.reads_in(ast.Module([each.node for each in statements if each.file == file], []))
    for statement in statements:
        later = {id(node) for node in _deferred(statement.node)}
        callers: list[Statement] = [*graph.callers(statement)] if later else []
        source = Mentions(statement.node, modules[statement.file].namespace, seeded)
        for node in (node for node in ast.walk(statement.node) if isinstance(node, ast.expr)):
            starts = callers if id(node) in later else [statement]
            if not starts:
                continue
            found = (spelled[node], None) if node in spelled else source.read(node, id(node) not in later)
            for place in ((start.file, start.lines.start) for start in starts):
                if found:
                    what, variable = found
                    unset = what in sources.UNSET or set_by_launcher(variable or "")
                    yield Read(what, (statement.file, node.lineno), place, variable, unset)
                if name := source.variable_set(node):
                    graph.add_effect(place, (ENVIRONMENT, name))


def _deferred(top: ast.stmt) -> Iterator[ast.AST]:
    """The parts of a definition that run only when it is called."""
    for definition in top.body if isinstance(top, ast.ClassDef) else [top]:
        if isinstance(definition, FUNCTIONS):
            yield from (node for part in definition.body for node in ast.walk(part))
