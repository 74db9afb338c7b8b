"""A running count gives each token a slot of its own. On coarse positions it gives all the tokens of a block one slot.

A program may rely on slots being distinct. So such a run shows a difference only if both sides use them alike.
"""

from __future__ import annotations

from dpverify.parallel.equivalence.values.terms import Node, inputs_of


def used_alike(ours: set[Node], theirs: set[Node], coarse: set[Node]) -> bool:
    """For the cones of two values, and the constants that were made coarser.

    Both must have the same flags of slots. Where they differ, they must read the same tensors of tokens by slots.
    """
    masked, counts, flags, placed = set(coarse), set[Node](), set[Node](), set[Node]()
    for node in sorted(ours | theirs, key=lambda node: node.number):
        given, sums = inputs_of(node), any(term.box for term in node.operands)
        if node.facts.whole and not node.is_constant:
            if not masked.isdisjoint(given) and (node.op == "sum" or not sums):
                (counts if sums else masked).add(node)
            if not counts.isdisjoint(given):
                (flags if node.op in ("hit", "equal") else counts).add(node)
        if node in flags or not (sums or placed.isdisjoint(given)):
            placed.add(node)
    shared = ours & theirs
    return flags <= shared and _read(ours - shared, placed & shared) == _read(theirs - shared, placed & shared)


def _read(readers: set[Node], placed: set[Node]) -> set[Node]:
    """A side may sum a part of a product that both have, so a sum reads that product's factors."""
    found = set()
    for node in readers:
        for each in placed.intersection(inputs_of(node)):
            is_summed = each.op == "mul" and any(term.box for term in node.operands)
            found |= placed.intersection(inputs_of(each)) if is_summed else {each}
    return found
