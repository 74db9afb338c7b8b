"""Compiles source so that its values pass through `signs`, and swaps that code into functions and out again."""

from __future__ import annotations

import ast
import dis
import linecache
import warnings
from collections.abc import Callable, Collection, Iterable
from types import CodeType, FunctionType
from typing import Any

from dpverify.python.core.functions import nested
from dpverify.python.watch.monitor import HELPERS, ORDER_FREE

_NAMES = ("set", "frozenset", "keys", "hash", "id")
_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Set, ast.SetComp, ast.JoinedStr)
_OPERATORS = (ast.BitAnd, ast.BitOr, ast.BitXor, ast.Sub, ast.Mod)  # those that give a set, or text
_UNEVALUATED = ("annotation", "returns", "pattern", "type_params", "format_spec")


def may_hash(code: CodeType) -> bool:
    """Whether the code itself may make a set, or ask for a hash or an address."""
    named = any(name in _NAMES for name in code.co_names) or frozenset in map(type, code.co_consts)
    return code.co_name != "__hash__" and (named or dis.opmap["BUILD_SET"] in code.co_code[::2])


class _Rewriter(ast.NodeTransformer):
    """Leaves alone the body of a function that neither is nor holds any of the code wanted."""

    def __init__(self, wanted: Iterable[CodeType]) -> None:
        self._starts = {code.co_firstlineno for code in wanted}

    def _wanted(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        first = min(node.lineno for node in (function, *function.decorator_list))
        return not self._starts.isdisjoint(range(first, (function.end_lineno or first) + 1))

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not self._wanted(node):
            node.args, node.decorator_list = self.visit(node.args), [*map(self.visit, node.decorator_list)]
            return node
        if isinstance(node, ast.Call):
            node = self._call(node)
        # An operator reads no order, so a name beside one is left bare, for speed.
        operands = [field for field in ("left", "right") if isinstance(getattr(node, field, None), ast.Name)]
        kept = {field: vars(node).pop(field) for field in (*_UNEVALUATED, *operands) if field in vars(node)}
        vars(self.generic_visit(node)).update(kept)
        loaded = isinstance(node, _VALUES) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        derived = isinstance(node, ast.BinOp) and isinstance(node.op, _OPERATORS)
        return _helper(node, "seen", node) if (loaded or derived) and not _is_ours(node) else node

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
    wanted = [code for code in nested(plain) if may_hash(code) or "sorted" in code.co_names]
    if not wanted:
        return plain, None
    code = _compiled(_Rewriter(wanted).visit(ast.parse(source)), plain.co_filename)
    return code, Twins(code, plain)


def for_calls(file: str, wanted: Iterable[CodeType]) -> Twins:
    """The way from a file's plain code to that with the code wanted rewritten. Without the source, it leads nowhere."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
        return Twins(_compiled(tree, file), _compiled(_Rewriter(wanted).visit(tree), file))
    except (SyntaxError, ValueError, RecursionError):
        return Twins(*[_compiled("", file)] * 2)


def swap(values: Iterable[object], twin_of: Callable[[CodeType], CodeType | None]) -> dict[FunctionType, CodeType]:
    """Gives each function among the values its code's twin. Returns those changed, with the code that they had."""
    changed = {}
    for value in values:
        if type(value) is FunctionType and (twin := twin_of(value.__code__)):
            changed[value], value.__code__ = value.__code__, twin
    return changed
