"""Watches the user's modules while they are imported, and follows each sign to the functions that it may affect.

What a module computes once is a constant to the prover, but each rank computes it afresh. Values are not traced:
a top-level statement is taken to read and to change every variable that it names, itself or through a function.
"""

from __future__ import annotations

import ast
import contextlib
import dis
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import CodeType

from dpverify.python.attempt import Undecided
from dpverify.python.functions import nested
from dpverify.python.hashing import rewrite, signs

Place = tuple[str, int]


@dataclass(frozen=True, eq=False)
class _Statement:
    file: str
    lines: range
    names: frozenset[str]  # the globals and attributes that it mentions. Namesakes count as one.
    binds: frozenset[str]
    kind: type[ast.stmt]


class ImportWatch:
    def __init__(self) -> None:
        self._sources: dict[str, bytes] = {}
        self._twins: dict[str, rewrite.Twins] | None = None  # while watching
        self._signs: dict[signs.Sign, None] = {}
        self._affected: dict[signs.Sign, set[_Statement]] = {}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """After the outermost of these, every function has the code that its source gives, as the prover demands."""
        if self._twins is not None:
            yield
            return
        self._twins = {}
        try:
            with signs.collected() as found:
                yield
        finally:
            rewrite.swap(self._twins)
            self._twins = None
            self._signs.update(found)
        places = {sign: sign.statement for sign in self._signs if sign.statement}
        statements = [s for file, source in self._sources.items() for s in _statements(file, source)] if places else []
        self._affected = {sign: _spread(statements, place) for sign, place in places.items()}

    def code(self, source: bytes, plain: CodeType) -> CodeType:
        """What to run in place of a module's plain code."""
        if self._twins is None:
            return plain
        self._sources[plain.co_filename] = source
        code, twins = rewrite.for_import(source, plain)
        if twins:
            self._twins[plain.co_filename] = twins
        return code

    def doubt(self, places: Collection[Place]) -> Undecided | None:
        """Why nothing can be proved of what is defined at these places, if there is a reason."""
        for sign, affected in self._affected.items():
            if any(_holds(statement, place) for statement in affected for place in places):
                reason = f"when imported, this line {sign.reason}, which differs from one process to the next"
                file, line = sign.place or (None, None)
                return Undecided(f"{reason}; the function may depend on that", file, line, impure=True)
        return None


IMPORTS = ImportWatch()


def _holds(statement: _Statement, place: Place) -> bool:
    return place[0] == statement.file and place[1] in statement.lines


def _statements(file: str, source: bytes) -> Iterator[_Statement]:
    for node in ast.parse(source).body:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        lines = range(first, (node.end_lineno or first) + 1)
        if isinstance(node, ast.ImportFrom):
            for old, new in ((alias.name, alias.asname) for alias in node.names if alias.asname):
                yield _Statement(file, lines, frozenset({old, new}), frozenset({new}), ast.ImportFrom)
        elif not isinstance(node, ast.Import):
            top = compile(ast.Module([node], []), file, "exec", dont_inherit=True)
            stores = {step.argval for step in dis.get_instructions(top) if step.opname.startswith("STORE_")}
            steps = [step for code in nested(top) for step in dis.get_instructions(code)]
            stores |= {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
            names = frozenset(name for code in nested(top) for name in code.co_names)
            yield _Statement(file, lines, names, names & stores, type(node))


def _spread(statements: list[_Statement], start: Place) -> set[_Statement]:
    """The statements whose outcome may depend on that of the one at `start`."""
    naming: dict[str, list[_Statement]] = {}
    binding: dict[str, list[_Statement]] = {}
    for statement in statements:
        for index, names in ((naming, statement.names), (binding, statement.binds)):
            for name in names:
                index.setdefault(name, []).append(statement)

    def changes(statement: _Statement) -> set[str]:
        names, waiting = set(), [*statement.names]
        while waiting:
            if (name := waiting.pop()) not in names and name in binding:
                names.add(name)
                waiting += [used for binder in binding[name] for used in binder.names]
        return {name for name in names if any(binder.kind is not ast.FunctionDef for binder in binding[name])}

    first = [statement for statement in statements if _holds(statement, start)]
    affected: set[_Statement] = set()
    waiting = [*first]
    while waiting:
        if (statement := waiting.pop()) not in affected:
            affected.add(statement)
            runs = statement in first or statement.kind is not ast.FunctionDef
            for name in statement.binds | (changes(statement) if runs else set()):
                waiting += naming[name]
    return affected
