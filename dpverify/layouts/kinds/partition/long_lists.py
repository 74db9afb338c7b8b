"""Runs the user's real code at sizes whose lists would not fit in memory, by keeping long lists as runs.

`list` and `tuple` are replaced in the modules that are called. In the user's own functions, comprehensions,
`[*items]` and `[item] * n` are also rewritten. Short lists stay real lists throughout.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import numbers
import operator
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from dpverify.layouts.kinds.partition.comprehensions import Step, mapped
from dpverify.layouts.kinds.partition.runs import SHORT, Frozen, Repeat, Runs, gathered, long_runs
from dpverify.loading.core.discover import is_library, is_ours, is_own, is_standard
from dpverify.loading.watch.swapping import CodePairs, helper_call, live_functions, replacements, swapped

LACKING = (TypeError, AttributeError, OverflowError)  # what code raises that needs more of a list than runs offer
_HELPERS = "__dpverify_long_lists__"  # the name, among the builtins, under which rewritten code finds its LongLists


class LongLists:
    """Making one goes through the whole heap, to find the user's functions."""

    def __init__(self, declaring: str) -> None:
        functions = live_functions(lambda code: is_own(code.co_filename, declaring))
        files = {function.__code__.co_filename for function in functions}
        self._codes = replacements(functions, {file: CodePairs.of_file(file, _Rewriter()) for file in files})
        self._stand_ins = {
            real.__name__: _StandIn(real.__name__, (), {"real": real, "long": long, "lists": self})
            for real, long in ((list, Runs), (tuple, Frozen))
        }
        self.listed = self._stand_ins["list"]
        self.used = False  # whether any list was kept as runs since `as_runs` was last entered

    @contextlib.contextmanager
    def as_runs(self) -> Iterator[None]:
        shadowed: list[tuple[dict[str, Any], str]] = []

        def on_call(frame: FrameType, *_: object) -> None:
            code, namespace = frame.f_code, frame.f_globals
            if is_ours(code.co_filename) or is_standard(code.co_filename):
                return
            if is_library(code.co_filename) and (code.co_name == "<module>" or "range" not in code.co_names):
                return
            for name, stand_in in self._stand_ins.items():
                if name in code.co_names and name not in namespace:
                    namespace[name] = stand_in
                    shadowed.append((namespace, name))

        self.used = False
        vars(builtins)[_HELPERS] = self
        earlier = sys.gettrace()
        with swapped(self._codes):
            sys.settrace(on_call)
            try:
                yield
            finally:
                sys.settrace(earlier)
                for namespace, name in shadowed:
                    del namespace[name]

    def comprehension(self, step: Step, items: Iterable[Any]) -> Iterator[Any]:
        cursor = iter(items)
        if (source := long_runs(cursor)) is None:
            return (element for item in cursor for element in step(item))
        self.used = True
        return iter(Runs(mapped(step, source.runs)))

    def repeated(self, item: object, times: Any) -> Any:
        if not isinstance(times, numbers.Integral) or int(times) <= SHORT:
            return [item] * times
        self.used = True
        return Runs([Repeat(item, operator.index(times))])


class _StandIn(type):
    real: Any
    long: type[Runs]
    lists: LongLists

    def __call__(cls, items: Iterable[Any] = ()) -> Any:
        found = gathered(items)
        if isinstance(found, Runs):
            cls.lists.used = True
            return cls.long(found.runs)
        return cls.real(found)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.real) or type(value) is cls.long

    def __getitem__(cls, item: object) -> Any:
        return cls.real[item]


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
    return helper_call(origin, _HELPERS, name, *args)
