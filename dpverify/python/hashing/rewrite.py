"""Compiles source so that its values pass through `signs`, and swaps that code into functions and out again."""

from __future__ import annotations

import ast
import contextlib
import dis
import gc
import linecache
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from dpverify.python.functions import nested
from dpverify.python.hashing.signs import HELPERS, ORDER_FREE

_NAMES = ("set", "frozenset", "keys", "hash", "id")
_MENTION = re.compile(rf"\b({'|'.join(_NAMES)}|sorted)\b|\{{".encode())
_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.Set, ast.SetComp, ast.JoinedStr)
_UNEVALUATED = ("annotation", "returns", "pattern", "type_params", "format_spec")


def may_hash(code: CodeType) -> bool:
    """Whether the code itself may make a set, or ask for a hash or an address."""
    named = any(name in _NAMES for name in code.co_names) or frozenset in map(type, code.co_consts)
    return code.co_name != "__hash__" and (named or dis.opmap["BUILD_SET"] in code.co_code[::2])


class _Rewriter(ast.NodeTransformer):
    def __init__(self, wanted: Callable[[ast.stmt], bool] = bool) -> None:
        self._wanted = wanted

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not self._wanted(node):
            return node
        if isinstance(node, ast.Call):
            node = self._call(node)
        kept = {field: vars(node).pop(field) for field in _UNEVALUATED if field in vars(node)}
        vars(self.generic_visit(node)).update(kept)
        if isinstance(node, _VALUES) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load) and not _is_ours(node):
            return _helper(node, "seen", node)
        return node

    def _call(self, node: ast.Call) -> ast.Call:
        for keyword in node.keywords:
            if keyword.arg == "key":
                keyword.value = _helper(keyword.value, "applied", keyword.value)
        match node:
            case ast.Call(ast.Name("map"), [function, *rest]) if not isinstance(function, ast.Starred):
                node.args = [_helper(function, "applied", function), *rest]
            case ast.Call(ast.Name(name), [items]) if name in ORDER_FREE and not isinstance(items, ast.Starred):
                keyed = any(keyword.arg in ("key", None) for keyword in node.keywords)
                match items:
                    case ast.Call(ast.Name("list" | "tuple"), [inner], []) if not isinstance(inner, ast.Starred):
                        items.args = [inner if keyed else _backwards(name, inner)]
                    case ast.GeneratorExp() | ast.ListComp() | ast.SetComp() if not keyed:
                        for loop in items.generators:
                            loop.iter = _backwards(name, loop.iter)
                return _helper(node, "consumed", node.func, items, keywords=node.keywords)
        return node


def _backwards(consumer: str, items: ast.expr) -> ast.expr:
    return _helper(items, "backwards", ast.copy_location(ast.Name(consumer, ast.Load()), items), items)


def _helper(origin: ast.expr, name: str, *args: ast.expr, keywords: Collection[ast.keyword] = ()) -> ast.Call:
    module = ast.copy_location(ast.Name(HELPERS, ast.Load()), origin)
    function = ast.copy_location(ast.Attribute(module, name, ast.Load()), origin)
    function.end_lineno, function.end_col_offset = origin.lineno, origin.col_offset  # a call's line is that of its dot
    return ast.copy_location(ast.Call(function, list(args), list(keywords)), origin)


def _is_ours(node: ast.AST) -> bool:
    name = node.value if isinstance(node, ast.Attribute) else node
    return isinstance(name, ast.Name) and name.id == HELPERS


def _compiled(source: ast.Module | str | bytes, file: str) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(source, file, "exec", dont_inherit=True, optimize=0)


def _key(code: CodeType) -> object:
    return code.co_qualname, code.co_firstlineno, code.co_freevars


class Twins:
    """Pairs the code of each function in a module with that in another compilation of it."""

    def __init__(self, module: CodeType, other: CodeType) -> None:
        self._groups: dict[object, tuple[list[CodeType], list[CodeType]]] = {}
        for side, whole in enumerate((module, other)):
            for code in nested(whole):
                self._groups.setdefault(_key(code), ([], []))[side].append(code)

    def of(self, code: CodeType) -> CodeType | None:
        ours, others = self._groups.get(_key(code), ([], []))
        if len(ours) == len(others) and (len(ours) == 1 or code in ours):  # several are lambdas on one line
            return others[ours.index(code) if len(ours) > 1 else 0]
        return None


def for_import(source: bytes, plain: CodeType) -> tuple[CodeType, Twins | None]:
    """A module's code to run, and the way back to the plain code. Functions that show no sign of hashing stay plain."""
    if not _MENTION.search(source):
        return plain, None
    lines = source.splitlines()
    rewriter = _Rewriter(lambda node: any(map(_MENTION.search, lines[node.lineno - 1 : node.end_lineno])))
    code = _compiled(rewriter.visit(ast.parse(source)), plain.co_filename)
    return code, Twins(code, plain)


@cache
def for_calls(file: str) -> Twins | None:
    """The way from a file's plain code to code in which every function is rewritten."""
    text = "".join(linecache.getlines(file))
    try:
        return Twins(_compiled(text, file), _compiled(_Rewriter().visit(ast.parse(text)), file))
    except (SyntaxError, ValueError, RecursionError):
        return None


def swap(files: dict[str, Twins]) -> list[tuple[FunctionType, CodeType]]:
    """Gives each function from these files its twin's code. Returns those changed, with the code that they had."""
    gc.unfreeze()  # a worker freezes what it inherits, which hides it from get_objects
    changed = []
    for function in [value for value in gc.get_objects() if type(value) is FunctionType] if files else ():
        code = function.__code__
        if code.co_filename in files and (twin := files[code.co_filename].of(code)):
            function.__code__ = twin
            changed.append((function, code))
    return changed


@contextlib.contextmanager
def swapped(files: dict[str, Twins]) -> Iterator[None]:
    changed = swap(files)
    try:
        yield
    finally:
        for function, code in changed:
            function.__code__ = code
