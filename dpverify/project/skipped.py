"""Finds declarations that are written down but cannot be checked, so that none is passed over in silence."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dpverify.base.errors import InputError
from dpverify.loading.core import discover
from dpverify.loading.core.declarations import DECORATORS, Declaration
from dpverify.loading.core.registry import collected_lines, origins

_DECORATED = re.compile(rf"^[ \t]*@\w+\.({'|'.join(DECORATORS)})\b".encode(), re.MULTILINE)


class Skipped(NamedTuple):
    file: str
    cause: str
    line: int
    nested: bool = False  # inside a function, which importing need not call


def in_file(path: str, made: Sequence[Declaration]) -> Iterator[Skipped]:
    """What an imported file failed to declare, or declared and then let go."""
    collected = collected_lines(path)
    for line in sorted(collected):
        yield Skipped(path, "a function declared here was not checked: nothing refers to it any more", line, True)
    try:
        nodes = list(ast.walk(ast.parse(discover.source_of(path))))
    except (SyntaxError, ValueError, InputError):
        return
    spellings = _spellings(nodes)
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    lines = collected | {line for declaration in made for file, line in origins(declaration) if file == path}

    def missed(use: ast.expr, last: int | None) -> bool:
        return _callee(use) in spellings and not any(use.lineno <= line <= (last or 0) for line in lines)

    def is_nested(line: int) -> bool:
        return any(outer.lineno < line <= (outer.end_lineno or 0) for outer in functions)

    for function in functions:
        if any(missed(mark, function.lineno) for mark in function.decorator_list):
            cause = f"{function.name} was not checked: importing the file does not define it"
            yield Skipped(path, cause, function.lineno, is_nested(function.lineno))
    discarded = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for call in (node for node in nodes if isinstance(node, ast.Call) and not is_nested(node.lineno)):
        if call.args and missed(call, call.end_lineno):
            name = ast.unparse(call.args[0])
            yield Skipped(path, f"{name:.60} was not checked: importing the file does not declare it", call.lineno)
        elif call in discarded and missed(call, call.end_lineno):
            yield Skipped(path, f"{_callee(call)}(...) declares nothing: is the @ missing?", call.lineno)


def in_folder(folder: str) -> Iterator[Skipped]:
    """The first of our decorators in each file that is not imported, since it gets them from another module."""
    for path in discover.python_files(folder):
        source = discover.source_of(path)
        if b"dpverify" not in source and (found := _DECORATED.search(source)):
            cause = "it was not checked, since it does not mention dpverify; name the file as a target"
            yield Skipped(path, cause, source.count(b"\n", 0, found.start()) + 1)


def _callee(use: ast.expr) -> str:
    while isinstance(use, ast.Call):
        use = use.func
    return ast.unparse(use) if isinstance(use, ast.Name | ast.Attribute) else ""


def _spellings(nodes: Sequence[ast.AST]) -> set[str]:
    """The names by which a file knows our decorators."""
    spellings: set[str] = set()
    for node in nodes:
        match node:
            case ast.Import(aliases):
                names = [alias.asname or alias.name for alias in aliases if alias.name == "dpverify"]
                spellings.update(f"{name}.{decorator}" for name in names for decorator in DECORATORS)
            case ast.ImportFrom("dpverify", [ast.alias("*")]):
                spellings.update(DECORATORS)
            case ast.ImportFrom("dpverify", aliases):
                spellings.update(alias.asname or alias.name for alias in aliases if alias.name in DECORATORS)
            case ast.Assign([ast.Name(name)], value) if _callee(value) in spellings and not getattr(value, "args", ()):
                spellings.add(name)  # such as `balanced = dv.partition(balanced=True)`
    return spellings
