"""Choices: the positions that `topk` or `argmax` found in each row. Two slots of one `topk` never hold the same."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.scales import Scale
from dpverify.parallel.equivalence.values.terms import Node, Term

POSITIONS = 2**40  # in the node of an index's hits; no dimension is longer


class Slots:
    def __init__(self) -> None:
        self.scales: dict[Node, Scale] = {}  # by which each node is a choice
        self._apart: set[tuple[Node, Scale, Node, Scale]] = set()  # they differ at each address

    @staticmethod
    def of(table: Table) -> Slots:
        if Slots not in table.memo:
            table.memo[Slots] = Slots()
        return table.memo[Slots]  # type: ignore[no-any-return]

    def note(self, sizes: Sizes, slots: Sequence[Term]) -> None:
        """At each point of the box, no two of the terms are equal."""
        slots = [term for term in slots if not (term.node.is_constant or term.scale.factors)]
        for term in slots:
            self.scales.setdefault(term.node, term.scale)
        for a, b in combinations([term for term in slots if _reads_all(sizes, term)], 2):
            if a.strides == b.strides:
                self._apart |= {(a.node, a.scale, b.node, b.scale), (b.node, b.scale, a.node, a.scale)}

    def exclude(self, a: Node, first: int, b: Node, second: int) -> bool:
        """Whether two hits, which are read from these offsets with the same strides, are never both 1."""
        if a.op != "hit" or b.op != "hit":
            return False
        if a is b:
            return first != second and first // POSITIONS == second // POSITIONS
        ours, theirs = a.operands[0], b.operands[0]
        return first == second and (ours.node, ours.scale, theirs.node, theirs.scale) in self._apart

    def is_hit(self, term: Term) -> bool:
        return term.node.op == "hit" and term.node.operands[0].node in self.scales and not term.box

    def are_exclusive(self, terms: Sequence[Term]) -> bool:
        """Whether they are hits of choices, of which one at most is 1."""
        if not all(map(self.is_hit, terms)):
            return False
        pairs = combinations(terms, 2)
        return all(a.strides == b.strides and self.exclude(a.node, a.offset, b.node, b.offset) for a, b in pairs)


def _reads_all(sizes: Sizes, term: Term) -> bool:
    digits = addresses.unordered(tuple(digit for digit in zip(sizes, term.strides, strict=True) if digit[1]))
    return term.offset == 0 and digits == (((term.node.size, 1),) if term.node.size > 1 else ())
