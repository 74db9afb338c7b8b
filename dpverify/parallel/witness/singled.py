"""The values of inputs of whole numbers that the code treats unlike their neighbours. Random draws would miss them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from dpverify.parallel.equivalence.values.terms import Node


def tested_for(nodes: Sequence[Node]) -> dict[Node, list[int]]:
    """For each input, those that it is tested for, such as a label that is ignored."""
    found: dict[Node, list[int]] = {}
    for source, value, _ in _comparisons(nodes, "equal"):
        found.setdefault(source, []).append(math.floor(value))
    return found


def at_edges(nodes: Sequence[Node]) -> dict[Node, list[int]]:
    """Those with a comparison or a bound on both sides, as where the end of one shard is not the start of the next."""
    starts: dict[Node, set[int | Fraction | float]] = {}  # of the ranges that no comparison cuts
    for source, value, is_below in _comparisons(nodes, "less"):
        known = starts.setdefault(source, {source.facts.low, source.facts.high + 1})
        known.add(math.ceil(value) if is_below else math.floor(value) + 1)
    found = {
        source: sorted(int(start) for start in known if math.isfinite(start) and start + 1 in known)
        for source, known in starts.items()
    }
    return {source: values for source, values in found.items() if values}


def _comparisons(nodes: Sequence[Node], op: str) -> Iterator[tuple[Node, Fraction, bool]]:
    """An input, a number within its bounds, and whether the input is on the lower side of the comparison."""
    for node in nodes:
        for at, term in enumerate(node.operands if node.op == op else ()):
            number, source, factor = node.operands[1 - at].rational, term.node, term.scale.rational
            if number is None or source.op != "input" or not source.facts.whole:
                continue
            if source.facts.low <= number / factor <= source.facts.high:
                yield source, number / factor, (at == 0) == (factor > 0)
