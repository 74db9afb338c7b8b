"""A running count gives each token a slot of its own. On coarse positions it gives all the tokens of a block one slot.

A program may rely on slots being distinct. So such a run shows a difference only if both sides use them alike.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from dpverify.parallel.equivalence.values.terms import Node, inputs_of


def used_alike(ours: set[Node], theirs: set[Node], coarse: set[Node]) -> bool:
    """For the cones of two values, and the constants that were made coarser.

    Both must have the same flags of slots. Where they differ, they must read the same counts and the same tensors of
    tokens by slots. If they read any of the latter, they must also do the same kinds of operation in the same order:
    a norm may be taken before a dispatch or after it only because each slot holds one token.
    """
    masked, counts, flags, placed = set(coarse), set[Node](), set[Node](), set[Node]()
    nodes = sorted(ours | theirs, key=lambda node: node.number)
    for node in nodes:
        given, sums = inputs_of(node), any(term.box for term in node.operands)
        if node.facts.whole and not node.is_constant:
            if not masked.isdisjoint(given) and (node.op == "sum" or not sums):
                (counts if sums else masked).add(node)
            if not counts.isdisjoint(given):
                (flags if node.op in ("hit", "equal") else counts).add(node)
        if node in flags or not (sums or placed.isdisjoint(given)):
            placed.add(node)
    shared = ours & theirs
    read, others = (_read(side - shared, (placed | counts) & shared) for side in (ours, theirs))
    if not flags <= shared or read != others:
        return False
    kinds = {} if placed.isdisjoint(read) else _kinds(nodes, flags)
    return {kinds[node] for node in kinds.keys() & ours} == {kinds[node] for node in kinds.keys() & theirs}


def _kinds(nodes: Sequence[Node], flags: set[Node]) -> dict[Node, int]:
    """A number for how each node is made from the flags, whichever elements it reads and however sums are grouped."""
    numbers: dict[Hashable, int] = {}
    kinds: dict[Node, int] = {}
    summands: dict[Node, frozenset[int | None]] = {}  # None is whatever rests on no flag
    for node in nodes:
        if node in flags or any(term.node in summands for term in node.operands):
            given = [summands.get(term.node, frozenset([None])) for term in node.operands]
            if node.op == "sum":
                summands[node] = frozenset().union(*given)
            else:
                kinds[node] = numbers.setdefault((node.op, frozenset(given)), len(numbers))
                summands[node] = frozenset([kinds[node]])
    return kinds


def _read(readers: set[Node], among: set[Node]) -> set[Node]:
    """A side may sum a part of a product that both have, so a sum reads that product's factors."""
    found = set()
    for node in readers:
        for each in among.intersection(inputs_of(node)):
            is_summed = each.op == "mul" and any(term.box for term in node.operands)
            found |= among.intersection(inputs_of(each)) if is_summed else {each}
    return found
