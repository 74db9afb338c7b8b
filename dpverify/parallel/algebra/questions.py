"""The questions by which values are sorted into cases: comparisons of data, and the values of inputs that have few."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.cases import Cases, Casework
from dpverify.parallel.algebra.diagrams import Level
from dpverify.parallel.algebra.expressions import Expr, Sort
from dpverify.parallel.algebra.polynomials import ONE, Poly

TESTS = ("less", "equal", "nan", "infinite")
_FEW_VALUES = 64


class Question(NamedTuple):
    term: Expr
    answers: range


def reached(roots: Iterable[Expr], highest: Sort = Sort.REAL) -> list[Expr]:
    """The nodes up to a sort that are reached through such nodes, each after its arguments."""
    found: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        for arg in node.args:
            if arg.sort <= highest and arg not in found:
                visit(arg)
        found[node] = None

    for root in roots:
        if root.sort <= highest:
            visit(root)
    return list(found)


def deciding(paths: Sequence[Expr], nodes: Sequence[Expr]) -> list[Expr]:
    """The tests and cells that decide the paths, and comparisons and products of integers. None if no count decides."""
    whole = [node for node in nodes if node.sort < Sort.REAL and all(arg.sort < Sort.REAL for arg in node.args)]
    below = reached([*paths, *(node for node in whole if node.op in ("less", "equal"))], Sort.INT)
    if not any(map(_is_count, below)):
        return []
    below = reached([*below, *(node for node in whole if node.op == "mul")], Sort.INT)
    return [node for node in below if node.op in (*TESTS, "cell")]


def _is_count(node: Expr) -> bool:
    return node.op == "add" and sum(arg.sort is Sort.BOOL and arg.op != "const" for arg in node.args) > 1


class Questions:
    """Those that rest on the same cells, as a token's do, form a group. Keeping it together keeps diagrams small.

    The latest group comes first, so that a token's expert is known before the tokens ahead of it there are counted.
    """

    def __init__(self, work: Casework) -> None:
        self._work, self._terms = work, work.terms
        self.asked: dict[Level, Question] = {}
        self.groups: dict[frozenset[Expr], int] = {}
        self._answers: dict[Poly, Cases] = {}  # by the normal form of what is asked

    def group_of(self, node: Expr) -> int:
        below = reached([node])
        self._work.diagrams.spend(len(below) // 8)
        cells = frozenset(self._terms.leaf(each) for each in below if each.op == "cell")
        return self.groups.setdefault(cells, -len(self.groups))

    def settled(self, value: Cases, group: int | None) -> Cases:
        """A test or a cell, with answers in place of the terms that are asked about. With a group, it asks anew."""
        work, result = self._work, value
        for term in value.terms:
            if term.op != "const" and (answer := self._answer(term, group)):
                result = work.each(lambda row, term=term: row[1] if row[0] is term else row[0], (result, answer))  # type: ignore[misc]
        return result

    def _answer(self, term: Expr, group: int | None) -> Cases | None:
        answers = range(2) if term.sort is Sort.BOOL else _values(term)
        if not answers:
            return None
        work, key = self._work, self._terms.normal(term).poly
        if key not in self._answers and group is not None:
            if term.sort is Sort.BOOL and ONE - key in self._answers:
                return work.operate("not", (self._answers[ONE - key],))
            level = group, len(self.asked)
            self.asked[level] = Question(term, answers)
            diagram = work.diagrams.fork(level, tuple(range(len(answers))))
            self._answers[key] = work.of(diagram, [self._terms.leaf(ex.const(each)) for each in answers])
            if others := [self._answer(rival, group) for rival in self._rivals(term)]:
                none = (work.operate("not", (each,)) for each in (self._answers[key], *others) if each)
                forced = work.operate("all", tuple(none))
                self._answers[key] = work.operate("max", (self._answers[key], forced))
        return self._answers.get(key)

    def _rivals(self, test: Expr) -> list[Expr]:
        """Some part of a maximum equals it. If this test asks that of the last part, the tests of the others."""
        terms = self._terms
        for part, whole in (test.args, test.args[::-1]) if test.op == "equal" else ():
            parts = [arg for arg in whole.args if arg.op != "const" or arg.data != -math.inf]
            if whole.op == "max" and parts and part is parts[-1] and all(map(terms.is_finite, parts)):
                return [terms.make("equal", (other, whole)) for other in parts[:-1]]
        return []


def _values(term: Expr) -> range:
    source = term.data[0] if term.op == "cell" and term.sort is Sort.INT else None
    if source and isinstance(source.low, int) and isinstance(source.high, int):
        return range(source.low, source.high) if source.high - source.low <= _FEW_VALUES else range(0)
    return range(0)
