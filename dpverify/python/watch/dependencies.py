"""Which top-level statements of the user's modules may depend on the outcome of a given one.

Values are not traced. A statement is taken to read every global that it names, and to change every one that can be
changed and that it reaches, itself or through functions. An imported name stands for all its namesakes.
"""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

Place: TypeAlias = tuple[str, int]
Variable: TypeAlias = tuple[str, str]  # (file, name)

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_ANYWHERE = ""  # the file of an imported name


@dataclass(frozen=True, eq=False)
class _Statement:
    lines: range
    reads: set[Variable]
    binds: set[Variable]
    runs: bool  # false for a plain definition
    mutable: bool  # whether what it binds can be changed later


class Spread:
    def __init__(self, sources: Mapping[str, bytes]) -> None:
        own = {part for file in sources for part in file.removesuffix(".py").split(os.sep)}
        self._files = {file: list(_statements(file, ast.parse(source), own)) for file, source in sources.items()}
        self._readers: dict[Variable, list[_Statement]] = defaultdict(list)
        self._binders: dict[Variable, list[_Statement]] = defaultdict(list)
        for statement in (statement for statements in self._files.values() for statement in statements):
            for variable in statement.reads:
                self._readers[variable].append(statement)
            for file, name in statement.binds:
                self._binders[file, name].append(statement)
                self._binders[_ANYWHERE, name].append(statement)
        self._causes: dict[_Statement, Place] = {}
        self._reached: set[Variable] = set()

    def cause(self, place: Place) -> Place | None:
        """The start, of those added, on which the statement at this place may depend."""
        return next(filter(None, map(self._causes.get, self._at(place))), None)

    def add(self, start: Place) -> None:
        first = self._at(start)
        changed = [variable for statement in first for variable in self._changes(statement, True)]
        self._causes.update(dict.fromkeys(first, start))
        while changed:
            file, name = changed.pop()
            for statement in (*self._readers.pop((file, name), ()), *self._readers.pop((_ANYWHERE, name), ())):
                if statement not in self._causes:
                    self._causes[statement] = start
                    changed += self._changes(statement, statement.runs)

    def _at(self, place: Place) -> list[_Statement]:
        return [statement for statement in self._files.get(place[0], ()) if place[1] in statement.lines]

    def _changes(self, statement: _Statement, runs: bool) -> Iterator[Variable]:
        """Leaves out what an earlier statement has reached, so that all of them together take linear time."""
        yield from statement.binds
        waiting = [*statement.reads] if runs else []
        while waiting:
            if (variable := waiting.pop()) not in self._reached:
                self._reached.add(variable)
                for binder in self._binders.get(variable, ()):
                    waiting += binder.reads
                    yield from binder.binds if binder.mutable else ()


def _statements(file: str, tree: ast.Module, own: set[str]) -> Iterator[_Statement]:
    walked = [(top, list(ast.walk(top))) for top in tree.body]
    aliases = [alias for _, nodes in walked for node in nodes for alias in _imported(node, own)]
    imported = {alias.asname or alias.name.partition(".")[0]: alias.name.rpartition(".")[2] for alias in aliases}
    for top, nodes in walked:
        shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        stored = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
        stored |= {node.name for node in nodes if isinstance(node, (*_FUNCTIONS, ast.ClassDef))}
        if isinstance(top, (*_FUNCTIONS, ast.ClassDef)):
            names -= _locals(top) - shared
            stored = {top.name, *shared}
        foreign = {imported.get(name, name) for name in names if name in imported or "*" in imported}
        for node in nodes:
            if isinstance(node, ast.Attribute) and _root(node) in imported:
                foreign.add(node.attr)
                stored |= set() if isinstance(node.ctx, ast.Load) else {node.attr}
            elif isinstance(node, ast.alias) and node.asname and isinstance(top, ast.ImportFrom):
                yield _Statement(range(0), {(_ANYWHERE, node.name)}, {(file, node.asname)}, False, False)
        decorators = getattr(top, "decorator_list", [])
        yield _Statement(
            range(min(node.lineno for node in (top, *decorators)), (top.end_lineno or 0) + 1),
            {(file, name) for name in names} | {(_ANYWHERE, name) for name in foreign},
            {(file, name) for name in stored},
            runs=not _only_defines(top),
            mutable=bool(shared) or not _only_defines(top),
        )


def _imported(node: ast.AST, own: set[str]) -> list[ast.alias]:
    """What a statement imports from the user's own modules and packages, which have these names."""
    if isinstance(node, ast.ImportFrom):
        return node.names if node.level or (node.module or "").partition(".")[0] in own else []
    return (
        [alias for alias in node.names if alias.name.partition(".")[0] in own] if isinstance(node, ast.Import) else []
    )


def _locals(definition: ast.stmt) -> set[str]:
    """Names that mean no global anywhere in a function: those of its own, unless a default or a decorator has them."""
    if not isinstance(definition, _FUNCTIONS):
        return set()
    own = {node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg)}
    outside = (node for part in (definition.args, *definition.decorator_list) for node in ast.walk(part))
    return own - {node.id for node in outside if isinstance(node, ast.Name)}


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _only_defines(node: ast.stmt) -> bool:
    """Whether it makes nothing but functions and constants."""
    if isinstance(node, ast.ClassDef):
        return all(map(_only_defines, node.body))
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr):
        return node.value is None or isinstance(node.value, ast.Constant)
    return isinstance(node, (*_FUNCTIONS, ast.Pass))
