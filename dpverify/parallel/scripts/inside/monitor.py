"""Watches a script's own code as a declaration's is watched, but lets it time itself and log its losses."""

from __future__ import annotations

import ast
import math
from typing import Any

from dpverify.loading.watch import sources, spellings
from dpverify.loading.watch.generators import GlobalGenerators
from dpverify.loading.watch.instrument import Instrumenter
from dpverify.loading.watch.monitor import Monitor
from dpverify.loading.watch.reads import Reads
from dpverify.loading.watch.sets import MONITOR
from dpverify.loading.watch.swapping import helper_call
from dpverify.parallel.capture.recording import conversions
from dpverify.parallel.scripts.inside.texts import Texts
from dpverify.parallel.scripts.inside.timers import Timers

# The methods of a string, and the functions, whose answer depends on what it says.
_READING = {"startswith", "endswith", "find", "rfind", "index", "rindex", "count", "split", "rsplit", "partition"}
_READING |= {"rpartition", "len", "sorted", "min", "max", "match", "fullmatch", "search", "findall", "get"}
_READING |= {name for name in dir(str) if name.startswith("is")}


class ScriptMonitor(Monitor):
    def __init__(self, reads: Reads, timers: Timers, texts: Texts) -> None:
        super().__init__(reads, GlobalGenerators(reads, ("random", "numpy.random")))
        self._timers, self._texts, self.inspected = timers, texts, texts.inspected
        self._math = {"math": math}
        conversions.stand_in(self._math, True)

    def seen(self, value: Any) -> Any:
        return super().seen(self._texts.marked(value) if type(value) is str else value)

    def _function(self, function: Any) -> Any:
        if sources.read_by(function) == sources.CLOCK:
            return self._timers.in_place_of(function)
        if getattr(function, "__module__", None) == "math":
            return getattr(self._math["math"], function.__name__)
        return super()._function(function)


def rewritten(tree: ast.Module) -> ast.Module:
    result: ast.Module = _Inspections().visit(Instrumenter().visit(tree))
    return ast.fix_missing_locations(result)


class _Inspections(ast.NodeTransformer):
    """Shows the monitor each value that code looks into."""

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        node.left, *node.comparators = map(_inspected, (node.left, *node.comparators))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.value, ast.Call):  # an annotation has not been rewritten
            node.value = _inspected(node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in _READING and isinstance(node.value, ast.Call):
            node.value = _inspected(node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node.func:
            case ast.Call(args=[function]) if spellings.name_of(function) in _READING:
                self.generic_visit(node)
                node.args = [each if isinstance(each, ast.Starred) else _inspected(each) for each in node.args]
                return node
        return self.generic_visit(node)

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        node.subject = _inspected(node.subject)
        return node


def _inspected(node: ast.expr) -> ast.expr:
    return helper_call(node, MONITOR, "inspected", node)
