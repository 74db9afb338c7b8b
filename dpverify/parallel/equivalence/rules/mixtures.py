"""Sums of products that flags of the data select, such as a mixture of experts and its gradients.

A rank may weigh and select rows before a linear operation where the reference does so after it, and add them up in
another order. Then both values are multiplied out, down to the nodes that they share. This file only suggests the
reference's node and those shared ones; `polynomials` decides.
"""

from __future__ import annotations

import heapq
import math
import sys
from collections.abc import Sequence

from dpverify.parallel.equivalence.rules import polynomials
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import prints
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.prints import Print
from dpverify.parallel.equivalence.values.scales import PRIME
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, inputs_of

_MOST_NODES = 100_000  # in which two values differ
_STEPS_A_NODE = 40  # products of monomials, for each of those
_MOST_LOST = 500_000  # nodes and products, from one match to the next
_DEEPEST = 20_000  # Python's frames; a loop over experts adds a few in each round


def as_reference(table: Table, sizes: Sizes, term: Term) -> Term | None:
    """For a node that a rank has just made. Raises Refine if the box must be cut."""
    if _Mixtures not in table.memo:
        table.memo[_Mixtures] = _Mixtures(table)
    mixtures: _Mixtures = table.memo[_Mixtures]
    return mixtures.match(sizes, term)


def _is_polynomial(node: Node) -> bool:
    return node.op in ("sum", "mul") and node.facts.finite


class _Mixtures:
    def __init__(self, table: Table) -> None:
        self._table, self._noted, self._lost = table, 0, 0
        self._coefficients: set[Node] = set()  # flags of the data, their products that are no larger, and sums of those
        self._selects: dict[
            Node, bool
        ] = {}  # of a rank's polynomials in the reference's nodes: if it multiplies by one
        self._prints: dict[Node, Print] = {}
        self._by_print: dict[int | None, list[Node]] = {}
        self._found: dict[tuple[Sizes, Term], Term | None] = {}

    def match(self, sizes: Sizes, term: Term) -> Term | None:
        for node in self._table.nodes[self._noted :]:
            self._note(node)
        self._noted = len(self._table.nodes)
        if not self._selects.get(term.node):
            return None
        if (sizes, term) not in self._found:
            count = math.prod(size for size, stride in zip(sizes, term.strides, strict=True) if stride)
            parts = (self._as_part_of(sizes, term, node) for node in self._candidates(term.node) if node.size >= count)
            self._found[sizes, term] = next(filter(None, parts), None)
        return self._found[sizes, term]

    def _note(self, node: Node) -> None:
        if node.facts.is_flag and not node.is_constant:
            self._coefficients.add(node)
        if not _is_polynomial(node):
            return
        given = [term for term in node.operands if term.node in self._coefficients]
        as_large = [term for term in given if all(term.strides) and not term.box]
        if len(as_large) >= (1 if node.op == "mul" else len(node.operands)):
            self._coefficients.add(node)
        if node.rank is not None:
            own = [self._selects.get(each) for each in inputs_of(node) if each.rank is not None]
            if None not in own:
                self._selects[node] = any(own) or (node.op == "mul" and bool(given))

    def _candidates(self, ours: Node) -> Sequence[Node]:
        for node in self._table.nodes[len(self._prints) :]:
            self._prints[node] = self._print(node)
            if node.rank is None and _is_polynomial(node):
                self._by_print.setdefault(prints.up_to_scale(self._prints[node]), []).append(node)
        return self._by_print.get(prints.up_to_scale(self._prints[ours]), ())

    def _print(self, node: Node) -> Print:
        """As in `prints`, but with 1 for each flag of whole numbers, since it may be applied twice.

        What is no polynomial must be the same node on both sides. So its own number tells experts apart.
        """
        if node.facts.is_flag and all(term.node.facts.whole for term in node.operands):
            return 1, 1
        if _is_polynomial(node):
            combined = sum if node.op == "sum" else math.prod
            first, second = (combined([self._value(at, term) for term in node.operands]) % PRIME for at in (0, 1))
            if first and second:
                return first, second
        return prints.arbitrary(node.number)

    def _value(self, at: int, term: Term) -> int:
        factors = [pow(self._prints[node][at], power, PRIME) for node, power in term.scale.factors]
        return term.count * term.scale.residue * self._prints.get(term.node, term.node.print)[at] * math.prod(factors)

    def _as_part_of(self, sizes: Sizes, term: Term, node: Node) -> Term | None:
        if self._lost > _MOST_LOST:
            return None
        count, edge = self._shared(term.node, node)
        self._lost += count
        if edge is None:
            return None
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST))
        expansion = polynomials.Expansion(self._table, edge, {}, _STEPS_A_NODE * count)
        found = expansion.as_part_of(sizes, term, node)
        self._lost = 0 if found else self._lost + expansion.steps
        return found

    def _shared(self, ours: Node, theirs: Node) -> tuple[int, frozenset[Node] | None]:
        """How many nodes were looked at, and the newest on which both rest. Coefficients are opened to their flags."""
        sides, edge = {ours: 1, theirs: 2}, set[Node]()
        waiting = sorted((-node.number, node) for node in sides)
        while waiting and len(sides) < _MOST_NODES:
            node = heapq.heappop(waiting)[1]
            if _is_polynomial(node) and (sides[node] != 3 or node in self._coefficients):
                for each in inputs_of(node):
                    if each not in sides:
                        heapq.heappush(waiting, (-each.number, each))
                    sides[each] = sides.get(each, 0) | sides[node]
            elif sides[node] == 3 or node.facts.is_flag or node is ONE:
                edge.add(node)
            else:
                return len(sides), None
        return len(sides), None if waiting else frozenset(edge)
