"""A mask changes nothing of a value that is 0 wherever the mask is, as an expert's weighted rows are."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from dpverify.parallel.equivalence.rules.flattening import unboxed
from dpverify.parallel.equivalence.rules.slots import Slots
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values.addresses import Refine, Sizes
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import Node, Term, constant, operands_of

_MOST_STEPS = 64  # nodes that are looked into


def unmasked(table: Table, sizes: Sizes, a: Term, b: Term) -> tuple[Term, Term]:
    """Two factors with the same product, less a mask of one that the other makes idle."""
    slots = Slots.of(table)
    if not slots.scales:
        return a, b
    if _Supports not in table.memo:
        table.memo[_Supports] = _Supports(table)
    supports: _Supports = table.memo[_Supports]
    for masked, other in ((a, b), (b, a)):
        with contextlib.suppress(Refine):
            for mask, rest in _masks_of(slots, sizes, masked):
                if supports.vanishes(sizes, other, mask):
                    table.evidence.rules.add("idle mask")
                    return rest.times(masked.scale), other
    return a, b


def _masks_of(slots: Slots, sizes: Sizes, term: Term) -> list[tuple[Term, Term]]:
    """The ways to write its node as a mask times the rest."""
    if is_mask(slots, term.scaled(UNIT)):
        return [(term.scaled(UNIT), constant(1, len(sizes)))]
    if term.node.op != "mul" or not any(is_mask(slots, each) for each in term.node.operands):
        return []
    a, b = operands_of(sizes, term)
    return [pair for pair in ((a, b), (b, a)) if is_mask(slots, pair[0])]


def is_mask(slots: Slots, term: Term) -> bool:
    """Whether it is a flag that is a sum of hits of choices."""
    hits = term.node.operands if term.node.op == "sum" else [term]
    return (
        term.node.facts.is_flag
        and not term.box
        and all(slots.is_hit(hit) and hit.scale is term.scale is UNIT for hit in hits)
    )


class _Supports:
    def __init__(self, table: Table) -> None:
        self._table, self._noted, self._steps = table, 0, 0
        self._sparse: set[Node] = set()  # finite, and each of its terms has some hit of a choice as a factor

    def vanishes(self, sizes: Sizes, value: Term, flag: Term) -> bool:
        """Whether each term of the value has one of the flag's hits as a factor."""
        slots = Slots.of(self._table)
        for node in self._table.nodes[self._noted :]:
            if node.op in ("sum", "mul") and node.facts.finite:
                given = [term.node in self._sparse for term in node.operands]
                if all(given) if node.op == "sum" else any(given):
                    self._sparse.add(node)
            elif slots.is_hit(Term(UNIT, node, 0, ())):
                self._sparse.add(node)
        self._noted, self._steps = len(self._table.nodes), 0
        if value.node not in self._sparse:
            return False
        return self._vanishes(sizes, value, operands_of(sizes, flag) if flag.node.op == "sum" else [flag])

    def _vanishes(self, sizes: Sizes, term: Term, hits: Collection[Term]) -> bool:
        if term.node not in self._sparse or self._steps > _MOST_STEPS:
            return False
        if term.box:
            hits = [hit._replace(strides=(*hit.strides, *[0] * len(term.box))) for hit in hits]
            sizes, term = unboxed(sizes, term)
        if term.node.op == "hit":
            return term.scaled(UNIT) in hits
        self._steps += 1
        smallest_first = sorted(operands_of(sizes, term), key=lambda each: each.node.size)
        answers = (self._vanishes(sizes, each, hits) for each in smallest_first)
        return all(answers) if term.node.op == "sum" else any(answers)
