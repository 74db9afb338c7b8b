"""Numbers the nodes of a neighbourhood by how they are made, so that each layer of a model gets the same numbers.

An outline is a formula over unknowns, with the facts of each node in it. An expansion reads no more than that. So what
it shows of two terms holds of any two with the same outlines, if those were drawn in one neighbourhood too.
"""

from __future__ import annotations

from collections.abc import Hashable

from dpverify.parallel.equivalence.rules.neighbourhoods import Neighbourhood
from dpverify.parallel.equivalence.values.terms import Node, Term


class Outlines:
    def __init__(self, around: Neighbourhood, numbers: dict[Hashable, int]) -> None:
        """All neighbourhoods share `numbers`."""
        self._around, self._numbers = around, numbers
        self._known: dict[Node, int] = {}
        self._unknowns: set[Node] = set()
        self._starts: dict[Node, int] = {}  # where each was first read, since the layers' weights may share one tensor
        leaves = [
            (self.of_node(leaf), leaf in around.gridded) for leaf in sorted(around.leaves, key=lambda n: n.number)
        ]
        self.whole = self._number((tuple(leaves), tuple([self.of_node(goal) for goal in around.goals])))

    def of_term(self, term: Term) -> Hashable:
        factors = tuple([(self.of_node(node), power) for node, power in term.scale.factors])
        number = self.of_node(term.node)
        start = self._starts.setdefault(term.node, term.offset) if term.node in self._unknowns else 0
        return term.scale.rational.as_integer_ratio(), factors, number, term.offset - start, term.strides, term.box

    def of_node(self, node: Node) -> int:
        if node not in self._known:
            self._known[node] = self._number((node.sizes, node.facts, self._definition(node)))
        return self._known[node]

    def _definition(self, node: Node) -> Hashable:
        if node.is_constant:
            return node
        if self._around.opens(node):
            return node.op, *[self.of_term(operand) for operand in node.operands]
        self._unknowns.add(node)
        return len(self._unknowns)

    def _number(self, outline: Hashable) -> int:
        return self._numbers.setdefault(outline, len(self._numbers))
