"""Runs the user's real code at sizes whose lists would not fit in memory, by keeping long lists as runs.

`list` and `tuple` are replaced in the modules that are called. In the user's own functions, comprehensions,
`[*items]` and `[item] * n` are also rewritten. Short lists stay real lists throughout.
"""

from __future__ import annotations

import ast
import builtins
import gc
import linecache
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from types import CodeType, FrameType, FunctionType
from typing import Any, Self

from dpverify.python.core.discover import is_library, is_ours, is_own, is_standard
from dpverify.python.core.functions import nested
from dpverify.python.kinds.partition.comprehensions import Step, mapped
from dpverify.python.kinds.partition.runs import SHORT, Frozen, Repeat, Runs, gathered, long_runs

_HELPERS = "__dpverify_unbuilt__"  # the name under which rewritten code finds this module


class Unbuilt:
    """A context. Code that needs more of a list than runs offer fails in it with one of LACKING."""

    LACKING = (TypeError, AttributeError, OverflowError)
    used = False  # whether any list was kept as runs since the context was last entered

    def __init__(self, file: str) -> None:
        self._functions = _rewritten(file)
        self._shadowed: list[tuple[dict[str, Any], str]] = []

    def __enter__(self) -> Self:
        Unbuilt.used = False
        vars(builtins)[_HELPERS] = sys.modules[__name__]
        for function, _, code in self._functions:
            function.__code__ = code
        self._earlier = sys.gettrace()
        sys.settrace(self._on_call)
        return self

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._earlier)
        for function, original, _rewrite in self._functions:
            function.__code__ = original
        for namespace, name in self._shadowed:
            del namespace[name]

    def _on_call(self, frame: FrameType, *_: object) -> None:
        code, namespace = frame.f_code, frame.f_globals
        if is_ours(code.co_filename) or is_standard(code.co_filename):
            return
        if is_library(code.co_filename) and (code.co_name == "<module>" or "range" not in code.co_names):
            return
        for name, stand_in in _STAND_INS.items():
            if name in code.co_names and name not in namespace:
                namespace[name] = stand_in
                self._shadowed.append((namespace, name))


class _StandIn(type):
    real: Any
    long: type[Runs]

    def __call__(cls, items: Iterable[Any] = ()) -> Any:
        found = gathered(items)
        if isinstance(found, Runs):
            Unbuilt.used = True
            return cls.long(found.runs)
        return cls.real(found)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.real) or type(value) is cls.long

    def __getitem__(cls, item: object) -> Any:
        return cls.real[item]


_STAND_INS = {
    real.__name__: _StandIn(real.__name__, (), {"real": real, "long": long})
    for real, long in ((list, Runs), (tuple, Frozen))
}
listed = _StandIn("list", (), {"real": list, "long": Runs})


def comprehension(step: Step, items: Iterable[Any]) -> Iterator[Any]:
    cursor = iter(items)
    if (source := long_runs(cursor)) is None:
        return (element for item in cursor for element in step(item))
    Unbuilt.used = True
    return iter(Runs(mapped(step, source.runs)))


def repeated(item: object, times: Any) -> Any:
    if type(times) is not int or times <= SHORT:
        return [item] * times
    Unbuilt.used = True
    return Runs([Repeat(item, times)])


class _Rewriter(ast.NodeTransformer):
    def visit_GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp) -> ast.expr:
        self.generic_visit(node)
        loop, *others = node.generators
        scoped = any(isinstance(part, ast.NamedExpr | ast.Await) for part in ast.walk(node))
        if others or loop.is_async or scoped or not isinstance(loop.target, ast.Name):
            return node
        body: ast.expr = ast.Tuple([node.elt], ast.Load())
        for test in reversed(loop.ifs):
            body = ast.IfExp(test, body, ast.Tuple([], ast.Load()))
        step = ast.Lambda(ast.arguments([], [ast.arg(loop.target.id)], None, [], [], None, []), body)
        items = _helper(node, "comprehension", step, loop.iter)
        return _helper(node, "listed", items) if isinstance(node, ast.ListComp) else items

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        return self.visit_GeneratorExp(node)

    def visit_List(self, node: ast.List) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.List([ast.Starred(items), *rest], ast.Load()):
                more = self.visit_List(ast.List(rest, ast.Load()))
                return ast.copy_location(ast.BinOp(_helper(node, "listed", items), ast.Add(), more), node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.List([ast.Constant() as item]), ast.Mult(), times):
                return _helper(node, "repeated", item, times)
        return node


def _helper(origin: ast.expr, name: str, *args: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_HELPERS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(args), []), origin)


@cache
def _rewritten(declaring: str) -> list[tuple[FunctionType, CodeType, CodeType]]:
    """Each of the user's functions, with its code and the rewritten code."""
    gc.unfreeze()  # a worker freezes what it inherits, which hides it from get_objects
    own = (f for f in gc.get_objects() if type(f) is FunctionType and is_own(f.__code__.co_filename, declaring))
    pairs = ((function, _codes(function.__code__.co_filename).get(_key(function.__code__))) for function in own)
    return [(function, function.__code__, code) for function, code in pairs if code]


def _key(code: CodeType) -> object:
    return code.co_qualname, code.co_firstlineno, code.co_freevars, code.co_varnames[: code.co_argcount]


@cache
def _codes(file: str) -> dict[object, CodeType]:
    try:
        tree = ast.fix_missing_locations(_Rewriter().visit(ast.parse("".join(linecache.getlines(file)))))
        codes = list(nested(compile(tree, file, "exec", dont_inherit=True, optimize=0)))
    except (SyntaxError, ValueError):
        return {}
    times = Counter(map(_key, codes))
    return {_key(code): code for code in codes if times[_key(code)] == 1}
