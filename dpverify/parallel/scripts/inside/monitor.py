"""Watches a script's own code as a declaration's is watched, but lets it time itself and log its losses."""

from __future__ import annotations

import ast
import math
from collections.abc import Container
from functools import partial
from typing import Any

from dpverify.loading.watch import sources, spellings
from dpverify.loading.watch.generators import GlobalGenerators
from dpverify.loading.watch.instrument import Instrumenter
from dpverify.loading.watch.monitor import Monitor
from dpverify.loading.watch.reads import Reads
from dpverify.loading.watch.sets import MONITOR
from dpverify.loading.watch.swapping import helper_call
from dpverify.parallel.capture.recording import conversions
from dpverify.parallel.scripts.inside.evaluating import Evaluator
from dpverify.parallel.scripts.inside.texts import Texts
from dpverify.parallel.scripts.inside.timers import Timers

# The methods of a string, and the functions, whose answer depends on what it says.
_READING = {"startswith", "endswith", "find", "rfind", "index", "rindex", "count", "split", "rsplit", "partition"}
_READING |= {"rpartition", "len", "sorted", "min", "max", "match", "fullmatch", "search", "findall", "get"}
_READING |= {"float", "int", "loads", "literal_eval", "eval"}  # the script may catch what these raise of a mark
_READING |= {name for name in dir(str) if name.startswith("is")}
# The functions through which a time stays one, or is only written.
_KEEPING_TIMES = {"print", "format", "str", "int", "float", "round", "abs", "min", "max", "sum", "len", "append"}
_KEEPING_TIMES |= {"dict", "tensor", "as_tensor", "debug", "info", "warning", "writerow"}
# The built-in functions that must take a number from a tensor, with how many arguments they then have.
_ON_NUMBERS: dict[str, Container[int]] = {"float": [1], "int": [1], "type": [1], "isinstance": [2]}
_ON_NUMBERS |= dict.fromkeys(("max", "min"), range(2, 9))
_IS_FOREIGN = "is_foreign"  # marks a call of any other function that the module does not define


class ScriptMonitor(Monitor):
    def __init__(self, reads: Reads, timers: Timers, texts: Texts, evaluator: Evaluator) -> None:
        super().__init__(reads, GlobalGenerators(reads, ("random", "numpy.random")))
        self._timers, self._texts, self.inspected = timers, texts, texts.inspected
        self._evaluator, self.passed = evaluator, timers.passed
        self.called = conversions.in_place_of
        self._math = {"math": math}
        conversions.stand_in(self._math, True)

    def seen(self, value: Any) -> Any:
        return super().seen(self._texts.marked(value) if type(value) is str else value)

    def _function(self, function: Any) -> Any:
        if function is exec or function is eval:
            return partial(self._evaluator.run, function)
        if sources.read_by(function) == sources.CLOCK:
            return self._timers.in_place_of(function)
        if getattr(function, "__module__", None) == "math":
            return getattr(self._math["math"], function.__name__)
        return super()._function(function)


def rewritten(tree: ast.Module) -> ast.Module:
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for call in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        if spellings.name_of(call.func) not in _KEEPING_TIMES and getattr(call.func, "id", None) not in own:
            vars(call)[_IS_FOREIGN] = True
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
        self.generic_visit(node)
        match node.func:
            case ast.Call(args=[function]) if spellings.name_of(function) in _READING:
                node.args = [each if isinstance(each, ast.Starred) else _inspected(each) for each in node.args]
        match node.func:
            case ast.Call(args=[ast.Name(name)]) if len(node.args) in _ON_NUMBERS.get(name, ()):
                if not node.keywords and not any(isinstance(each, ast.Starred) for each in node.args):
                    node.func = helper_call(node.func, MONITOR, "called", node.func)
        if vars(node).get(_IS_FOREIGN):
            node.args = list(map(_passed, node.args))
            for keyword in node.keywords:
                keyword.value = _passed(keyword.value)
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        node.subject = _inspected(node.subject)
        return node


def _passed(node: ast.expr) -> ast.expr:
    return node if isinstance(node, ast.Starred | ast.Constant) else helper_call(node, MONITOR, "passed", node)


def _inspected(node: ast.expr) -> ast.expr:
    return helper_call(node, MONITOR, "inspected", node)
