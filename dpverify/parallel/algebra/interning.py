"""Expressions of which each exists once, so that the same computation on both sides is one object."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, Sort, Source
from dpverify.parallel.algebra.normalise import Normaliser

_UNORDERED = ("add", "mul", "max", "equal", "all")
_KEEP_FINITE = ("add", "mul", "pow", "max", "if", "exp", "abs", "floor", "tanh", "erf", "sin", "cos")


class Interner:
    """It takes -0 for 0, which only a division can tell apart. So a quotient that may not be finite is an unknown."""

    def __init__(self) -> None:
        self.normal = Normaliser()
        self._made: dict[Hashable, Expr] = {}
        self._ages: dict[Expr, int] = {}
        self._finite: set[Expr] = set()  # those that are plainly so
        self.zero, self.one = self.leaf(ex.ZERO), self.leaf(ex.ONE)

    def leaf(self, node: Expr) -> Expr:
        """A constant or a cell."""
        if (found := self._made.get((node.op, node.data))) is None:
            found = self._made[node.op, node.data] = node
            self._note(node, node.data[0].finite if node.op == "cell" else ex.is_rational(node))
        return found

    def unknown(self, sort: Sort) -> Expr:
        return self.leaf(ex.cell(Source(f"unknown#{len(self._ages)}", (), sort, finite=sort < Sort.REAL), ()))

    def is_finite(self, term: Expr) -> bool:
        if term not in self._finite and self.normal(term).finite:
            self._finite.add(term)
        return term in self._finite

    def make(self, op: str, args: Sequence[Expr], data: Any = None) -> Expr:
        """The arguments must be interned."""
        ordered = tuple(sorted(args, key=self._ages.__getitem__) if op in _UNORDERED else args)
        if (found := self._made.get((op, ordered, data))) is None:
            found = self._made[op, ordered, data] = self._simplified(op, ordered, data)
        if op == "div" and not self.is_finite(found):
            return self.unknown(Sort.REAL)
        return found

    def _simplified(self, op: str, args: tuple[Expr, ...], data: Any) -> Expr:
        if op == "mul" and args[0] is self.zero and self.is_finite(args[1]):  # it is the oldest
            return self.zero
        if op in ("max", "all"):
            args = tuple(dict.fromkeys(args))
        made = ex.wrap(args[0], *data) if op == "wrap" else ex.constructed(op, args, data)
        if made.op == "const":
            return self.leaf(made)
        if made in self._ages:
            return made
        if (made.op, made.args) != (op, args):
            return self._interned(made)
        keeps = (data if op == "apply" else op) in _KEEP_FINITE and self._finite.issuperset(args)
        self._note(made, keeps or made.sort is Sort.BOOL)
        if op in ("less", "equal", "nan", "infinite") and (known := self.normal(made).poly.constant) is not None:
            return self.one if known else self.zero
        return made

    def _interned(self, node: Expr) -> Expr:
        if node in self._ages:
            return node
        return self.make(node.op, list(map(self._interned, node.args)), node.data) if node.args else self.leaf(node)

    def _note(self, term: Expr, finite: bool) -> None:
        self._ages[term] = len(self._ages)
        if finite:
            self._finite.add(term)
