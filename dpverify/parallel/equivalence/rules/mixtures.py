"""Sums of products that flags of the data select, such as a mixture of experts and its gradients.

A rank may weigh and select rows before a linear operation where the reference does so after it, and add them up in
another order. Then both values are multiplied out, down to the nodes that they share. This file only suggests the
reference's node and those shared ones; `polynomials` decides.
"""

from __future__ import annotations

import heapq
import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from dpverify.parallel.equivalence.rules import polynomials
from dpverify.parallel.equivalence.rules.slots import Slots
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import prints
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.prints import Print
from dpverify.parallel.equivalence.values.scales import PRIME
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, inputs_of, nodes_of

_MOST_NODES = 100_000  # in which two values differ
_STEPS_A_NODE = 40  # products of monomials, for each of those
_LOST_A_NODE = 20  # nodes and products from one match of a rank's to its next, for each node that the reference has
_MOST_COUNTED = 2**4096  # terms; squares of squares would have endlessly many
_MOST_REPEATS = 40  # of each of the reference's terms, among a rank's
_DEEPEST = 20_000  # Python's frames; a loop over experts adds a few in each round


def as_reference(table: Table, sizes: Sizes, term: Term) -> Term | None:
    """For a node that a rank has just made. Raises Refine if the box must be cut."""
    return _Mixtures.of(table).match(sizes, term)


def are_routed(table: Table, terms: Sequence[Term]) -> bool:
    """Whether the model makes choices, and a sum of these terms will be multiplied out."""
    return bool(Slots.of(table).scales and _Mixtures.of(table).selects(node for t in terms for node in nodes_of(t)))


def _is_polynomial(node: Node) -> bool:
    return node.op in ("sum", "mul") and node.facts.finite


def _is_lookup(node: Node) -> bool:
    """Whether it picks from what was there before the index, as a gate is picked from the router's scores."""
    inner = node.operands[0].node
    if not node.operands[0].box or inner.op != "mul":
        return False
    table, flags = (term.node for term in inner.operands)
    return flags.op == "hit" and table.number < flags.operands[0].node.number


class _Mixtures:
    def __init__(self, table: Table) -> None:
        self._table, self._noted = table, 0
        self._lost = Counter[int | None]()
        self._budget = _LOST_A_NODE * sum(node.rank is None for node in table.nodes)
        self._coefficients: set[Node] = set()  # flags of the data, their products that are no larger, and sums of those
        # For each of a rank's polynomials in the reference's nodes, whether it multiplies by one of those coefficients.
        self._selects: dict[Node, bool] = {}
        self._prints: dict[Node, Print] = {}
        self._counts: dict[Node, int] = {}  # of the terms in an element, once it is multiplied out
        self._by_print: dict[int | None, list[Node]] = {}
        self._found: dict[tuple[Sizes, Term], Term | None] = {}

    @staticmethod
    def of(table: Table) -> _Mixtures:
        if _Mixtures not in table.memo:
            table.memo[_Mixtures] = _Mixtures(table)
        found: _Mixtures = table.memo[_Mixtures]
        for node in table.nodes[found._noted :]:
            found._note(node)
        found._noted = len(table.nodes)
        return found

    def selects(self, nodes: Iterable[Node]) -> bool | None:
        """None unless all are polynomials in the reference's nodes."""
        own = [self._selects.get(node) for node in nodes if node.rank is not None]
        return None if None in own else any(own)

    def match(self, sizes: Sizes, term: Term) -> Term | None:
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
        if node.rank is not None and (before := self.selects(inputs_of(node))) is not None:
            self._selects[node] = before or (node.op == "mul" and bool(given))

    def _candidates(self, ours: Node) -> Sequence[Node]:
        """One with more terms is the whole of which ours is a share."""
        for node in self._table.nodes[len(self._prints) :]:
            self._prints[node], self._counts[node] = self._summary(node)
            if node.rank is None and _is_polynomial(node):
                self._by_print.setdefault(prints.up_to_scale(self._prints[node]), []).append(node)
        alike = self._by_print.get(prints.up_to_scale(self._prints[ours]), ())
        return [
            node for node in alike if self._counts[node] <= self._counts[ours] <= _MOST_REPEATS * self._counts[node]
        ]

    def _summary(self, node: Node) -> tuple[Print, int]:
        """A print and a count. A flag of whole numbers is taken as 1, since it may be applied twice.

        What is no polynomial must be the same node on both sides. So its own number tells experts apart.
        """
        if node.facts.is_flag and all(term.node.facts.whole for term in node.operands):
            return (1, 1), 1
        if _is_polynomial(node) and not _is_lookup(node):
            combined = sum if node.op == "sum" else math.prod
            first, second = (combined([self._value(at, term) for term in node.operands]) % PRIME for at in (0, 1))
            if first and second:
                count = combined([self._count(term) for term in node.operands])
                return (first, second), min(count, _MOST_COUNTED)
        return prints.arbitrary(node.number), 1

    def _count(self, term: Term) -> int:
        factors = [self._counts[node] ** power for node, power in term.scale.factors if power > 0]
        return term.count * self._counts.get(term.node, 1) * math.prod(factors)

    def _value(self, at: int, term: Term) -> int:
        factors = [pow(self._prints[node][at], power, PRIME) for node, power in term.scale.factors]
        return term.count * term.scale.residue * self._prints.get(term.node, term.node.print)[at] * math.prod(factors)

    def _as_part_of(self, sizes: Sizes, term: Term, node: Node) -> Term | None:
        rank = self._table.rank
        if self._lost[rank] > self._budget:
            return None
        count, edge = self._shared(term.node, node)
        self._lost[rank] += count
        if edge is None:
            return None
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST))
        expansion = polynomials.Expansion(self._table, edge, {}, _STEPS_A_NODE * count)
        found = expansion.as_part_of(sizes, term, node)
        self._lost[rank] = 0 if found else self._lost[rank] + expansion.steps
        return found

    def _shows_flags(self, node: Node) -> bool:
        """Whether it is opened even if both sides have it, since one of them may mask it again."""
        return node in self._coefficients or (node.op == "mul" and any(t.node.facts.is_flag for t in node.operands))

    def _shared(self, ours: Node, theirs: Node) -> tuple[int, frozenset[Node] | None]:
        """How many nodes were looked at, and the newest on which both rest."""
        sides, edge = {ours: 1, theirs: 2}, set[Node]()
        waiting = sorted((-node.number, node) for node in sides)
        while waiting and len(sides) < _MOST_NODES:
            node = heapq.heappop(waiting)[1]
            if _is_polynomial(node) and (sides[node] != 3 or self._shows_flags(node)):
                for each in inputs_of(node):
                    if each not in sides:
                        heapq.heappush(waiting, (-each.number, each))
                    sides[each] = sides.get(each, 0) | sides[node]
            elif sides[node] == 3 or node.facts.is_flag or node is ONE:
                edge.add(node)
            else:
                return len(sides), None
        return len(sides), None if waiting else frozenset(edge)
