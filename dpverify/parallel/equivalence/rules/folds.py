"""Sums and maxima, of several terms and over digits of a box."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from fractions import Fraction
from functools import reduce

from dpverify.parallel.equivalence.rules import flattening, mixtures, products, regions, ties
from dpverify.parallel.equivalence.rules.flattening import Side, boxed, unboxed
from dpverify.parallel.equivalence.rules.slots import Slots
from dpverify.parallel.equivalence.rules.table import Table, by_age
from dpverify.parallel.equivalence.values import facts, prints, scales
from dpverify.parallel.equivalence.values.addresses import Refine, Sizes, Split
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.scales import NOUGHT, UNIT
from dpverify.parallel.equivalence.values.terms import (
    IOTA,
    ONE,
    Node,
    Term,
    constant,
    facts_of,
    operands_of,
    scale_facts,
    settled,
)

_DEEPEST = 12  # linear operations that a partial sum is followed through
_FEW = 3  # candidates that are simply tried in turn


def add(table: Table, sizes: Sizes, *terms: Term) -> Term:
    return fold(table, "sum", sizes, terms)


def reduced(table: Table, op: str, sizes: Sizes, kept: int, terms: Sequence[Term], known: Facts | None = None) -> Term:
    """The sum or the maximum of the terms, over the digits after the first `kept` too."""
    return fold(table, op, sizes[:kept], [boxed(op, term, kept, sizes) for term in terms], known)


def fold(
    table: Table, op: str, sizes: Sizes, terms: Sequence[Term], known: Facts | None = None, depth: int = 0
) -> Term:
    """`known` is what the caller knows of the result, beyond what follows from the operands' facts."""
    if any(term.is_minus_infinity for term in terms):  # as in the logits of a vocabulary's padding
        table.evidence.rules.add("minus infinity")
        terms = [term for term in terms if not term.is_minus_infinity] if op == "max" else terms
        if not terms or (op == "sum" and all(term.is_minus_infinity or term.node.facts.finite for term in terms)):
            return constant(-math.inf, len(sizes))
    terms = _summands(terms) if op == "sum" else _contenders(sizes, terms)
    if len(terms) < 2 and not (terms and terms[0].box):
        return settled(*terms[0][:4]) if terms else constant(0, len(sizes))
    terms.sort(key=by_age)
    if all(term.scale is UNIT for term in terms) and Slots.of(table).are_exclusive(terms):
        table.evidence.rules.add("exclusive hits")
        op, known = "sum", facts.FLAG
    given, whole = tuple([term.scale for term in terms]), all(term.node.facts.whole for term in terms)
    outside, inside = (scales.common if op == "sum" else scales.magnitude)(given, whole)
    operands = [term.scaled(factor) for term, factor in zip(terms, inside, strict=True)]
    found = table.find(op, sizes, operands) or _regrouped(table, op, sizes, operands, depth)
    if found is None:
        if op == "sum" and ties.counts_greatest(table, sizes, operands):
            known = facts.times(facts.tidy(_facts(op, sizes, operands)._replace(low=1)), scale_facts(outside))
        if known and not outside.factors:
            made = table.make(op, sizes, operands, facts.times(known, scale_facts(UNIT / outside)), extend=False)
        else:
            made = table.make(op, sizes, operands, _facts(op, sizes, operands))
        found = regions.or_alike(table, sizes, made)
    return found.times(outside)


def _facts(op: str, sizes: Sizes, operands: Sequence[Term]) -> Facts:
    if op == "max":
        return reduce(facts.greater, [facts_of(sizes, term) for term in operands])
    return reduce(facts.plus, [facts.repeated(facts_of(sizes, term), term.count) for term in operands])


def _summands(terms: Sequence[Term]) -> list[Term]:
    """Like terms are added, unless that would cancel what may be infinite."""
    like: dict[Hashable, Term] = {}
    for term in terms:
        if term.scale is not NOUGHT:
            key = term[1:], term.scale.factors, term.node.facts.finite or term.scale.sign > 0
            like[key] = term.scaled(scales.plus(like[key].scale, term.scale)) if key in like else term
    kept = [term for term in like.values() if term.scale is not NOUGHT]
    return [position] if len(kept) > 1 and (position := _as_position(kept)) else kept


def _as_position(terms: Sequence[Term]) -> Term | None:
    """A sum of positions and constants is a position again, unless it would run backwards or start below 0."""
    if any(term.node not in (ONE, IOTA) or term.box or term.scale.factors for term in terms):
        return None
    unit = scales.content([term.scale for term in terms if term.node is IOTA])
    rows = [
        [term.scale.rational / unit * n for n in (term.offset + (term.node is ONE), *term.strides)] for term in terms
    ]
    numbers = [sum(column, Fraction()) for column in zip(*rows, strict=True)]
    if any(number < 0 or number.denominator > 1 for number in numbers):
        return None
    return settled(scales.scale(unit), IOTA, int(numbers[0]), tuple(map(int, numbers[1:])))


def _contenders(sizes: Sizes, terms: Sequence[Term]) -> list[Term]:
    """Drops each term that is never NaN and never above another."""
    known = {term: facts_of(sizes, term) for term in terms}
    best = max(known, key=lambda term: known[term].low)
    return [term for term, own in known.items() if term is best or own.nan or own.high > known[best].low]


def _regrouped(table: Table, op: str, sizes: Sizes, operands: Sequence[Term], depth: int) -> Term | None:
    candidates = table.alike(prints.of_operation(op, operands))
    for node in _within_reach(table, operands, candidates) if op == "sum" and len(candidates) > _FEW else candidates:
        if not _has_other_count(op, operands, node) and (
            found := flattening.as_part_of(table, op, sizes, operands, node)
        ):
            return found
    if candidates and op == "sum" and table.rank is not None and len(operands) > 1 and depth < _DEEPEST:
        return None if mixtures.are_routed(table, operands) else _factored(table, sizes, operands, depth)
    return None


def _within_reach(table: Table, operands: Sequence[Term], candidates: Sequence[Node]) -> list[Node]:
    """Those with the same newest summand, unless ours may cancel. The experts in one input have one fingerprint."""
    known: dict[Node, tuple[int, bool]] = table.memo.setdefault(_within_reach, {})

    def newest(terms: Sequence[Term]) -> tuple[int, bool]:
        below = [known.get(term.node, (term.node.number, False)) for term in terms]
        return max(below)[0], any(subtracts for _, subtracts in below) or any(term.scale.sign < 0 for term in terms)

    for node in table.nodes[len(known) :]:
        known[node] = newest(node.operands) if node.op == "sum" else (node.number, False)
    ours, subtracts = newest(operands)
    return [node for node in candidates if known[node][0] == ours or (subtracts and known[node][0] < ours)]


def _has_other_count(op: str, operands: Sequence[Term], node: Node) -> bool:
    """A quick way past the commonest candidate that fails: the whole of which this is a share."""
    if len(operands) > 1 or operands[0].node.op == op:
        return False
    theirs = node.operands if node.op == op else [Term(UNIT, node, 0, ())]
    return len(theirs) == 1 and theirs[0].node is operands[0].node and theirs[0].count != operands[0].count


def _factored(table: Table, sizes: Sizes, operands: Sequence[Term], depth: int) -> Term | None:
    """Writes a * y + b * y as (a + b) * y, which completes a partial sum that has passed through a linear operation."""
    side = Side("sum", sizes, operands, own_box=False)
    while own := [node for node in side.groups if node.rank is not None and side.can_open(node)]:
        if not flattening.open_all(side, own):
            return None
    terms = side.terms
    while True:
        try:
            fewer = _with_common_factors(table, sizes, terms, depth)
            break
        except _InBox as found:
            terms = [new for term in terms for new in found.applied_to(term)]
    if len(fewer) == len(terms):
        return None
    table.evidence.rules.add("common factor")
    result = fold(table, "sum", sizes, fewer, depth=depth + 1)
    return result if result.node.rank is None else None


class _InBox(Exception):
    """A digit of the box of each of these operands must be split."""

    def __init__(self, terms: Sequence[Term], at: int, asked: Split) -> None:
        self.terms, self.at, self.asked = terms, at, asked

    def applied_to(self, term: Term) -> list[Term]:
        return flattening.refined(term, self.at, self.asked) if term in self.terms else [term]


def _with_common_factors(table: Table, sizes: Sizes, terms: Sequence[Term], depth: int) -> list[Term]:
    groups: dict[tuple[str, Sizes, Term], dict[int, Term]] = {}  # for a factor, what it multiplies in each term
    for at, term in enumerate(terms):
        if term.node.rank is not None and term.node.op in ("mul", "gate"):
            box, flat = unboxed(sizes, term)
            try:
                a, b = operands_of(box, flat)
            except Refine as asked:
                _pass_on(asked, sizes, [term])
                continue
            for factor, other in ((a, b), (b, a)) if term.node.op == "mul" else ((a, b),):
                if factor.node.facts.finite:
                    groups.setdefault((term.node.op, box, factor), {})[at] = other.times(term.scale)
    left, made = dict(enumerate(terms)), []
    for (op, box, factor), members in groups.items():
        if len(members) > 1 and members.keys() <= left.keys():
            try:
                inner = fold(table, "sum", box, list(members.values()), depth=depth + 1)
                product = (products.mul if op == "mul" else products.gate)(table, box, factor, inner)
            except Refine as asked:
                _pass_on(asked, sizes, [terms[at] for at in members])
                continue
            made.append(boxed("sum", product, len(sizes), box))
            left = {at: term for at, term in left.items() if at not in members}
    return [*left.values(), *made]


def _pass_on(asked: Refine, sizes: Sizes, terms: Sequence[Term]) -> None:
    """Returns only where a box would have to be cut. Those terms are then left as they are."""
    if asked.digit < len(sizes):
        raise asked
    if isinstance(asked, Split):
        raise _InBox(terms, asked.digit - len(sizes), asked)
