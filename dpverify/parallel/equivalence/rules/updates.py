"""Rows that are read, added to and written back, as `out[rows] += y` does, are the old rows plus what was added.

With finite numbers, (1 - f - g) * v + f * (v + y) + g * (v + z) is v + f * y + g * z.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from dpverify.parallel.equivalence.rules import folds, products, supports
from dpverify.parallel.equivalence.rules.slots import Slots
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values.addresses import Refine, Sizes
from dpverify.parallel.equivalence.values.scales import MINUS, UNIT
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, operands_of

_MOST_TERMS = 128  # of the sum, once those among them are opened


def as_increment(table: Table, sizes: Sizes, terms: Sequence[Term]) -> Sequence[Term]:
    """Terms with the same sum."""
    slots = Slots.of(table)
    if not (slots.scales and all(term.node.facts.finite for term in terms)):
        return terms
    for at, term in enumerate(terms):
        if term.node.op == "mul" and any(_is_rest(slots, each.node) for each in term.node.operands):
            with contextlib.suppress(Refine):
                rest, old = sorted(operands_of(sizes, term), key=lambda each: not _is_rest(slots, each.node))
                hits = [hit for each in operands_of(sizes, rest)[1:] for hit in _parts(sizes, each.scaled(UNIT), old)]
                if found := _added(table, sizes, hits, old.times(term.scale), [*terms[:at], *terms[at + 1 :]]):
                    table.evidence.rules.add("polynomial")
                    return found
    return terms


def _is_rest(slots: Slots, node: Node) -> bool:
    """Whether it is 1 less some masks."""
    if node.op != "sum" or node.operands[0].node is not ONE or node.operands[0].scale is not UNIT:
        return False
    return all(term.scale is MINUS and supports.is_mask(slots, term.scaled(UNIT)) for term in node.operands[1:])


def _added(table: Table, sizes: Sizes, hits: list[Term], old: Term, others: list[Term]) -> list[Term] | None:
    """None unless each of the hits multiplies the old value in one of the other terms."""
    kept, changes = [old], []
    for term in others:
        factors = operands_of(sizes, term) if term.node.op == "mul" else []
        if flag := next((each for each in factors if each in hits), None):
            factors.remove(flag)
            hits.remove(flag)
            parts = _parts(sizes, factors[0].times(term.scale), old)
            if old not in parts:
                return None
            parts.remove(old)
            changes.append((flag, parts))
        elif hits and len(others) < _MOST_TERMS and (parts := _parts(sizes, term, old)) != [term]:
            others += parts
        else:
            kept.append(term)
    if hits:
        return None
    return [*kept, *(products.mul(table, sizes, flag, folds.add(table, sizes, *parts)) for flag, parts in changes)]


def _parts(sizes: Sizes, term: Term, whole: Term) -> list[Term]:
    """Terms that add up to it. One is not taken apart."""
    if term == whole or term.node.op != "sum" or any(each.box for each in term.node.operands):
        return [term]
    return [each.times(term.scale) for each in operands_of(sizes, term)]
