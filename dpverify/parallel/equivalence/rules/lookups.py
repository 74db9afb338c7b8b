"""Indices that are data. A lookup is a sum over all positions, of which a flag lets through the one that is hit.

So a table that is cut into shards gives partial sums, as any other product of matrices does.
"""

from __future__ import annotations

from collections.abc import Sequence

from dpverify.parallel.equivalence.rules import folds, functions, products, regions, runs, supports
from dpverify.parallel.equivalence.rules.flattening import unboxed
from dpverify.parallel.equivalence.rules.slots import POSITIONS
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses, facts
from dpverify.parallel.equivalence.values.addresses import Address, Refine, Sizes, reach
from dpverify.parallel.equivalence.values.scales import MINUS, UNIT
from dpverify.parallel.equivalence.values.terms import (
    IOTA,
    ONE,
    Node,
    Term,
    constant,
    facts_of,
    inputs_of,
    operands_of,
    settled,
)

_MOST_STEPS = 32  # from an index of the whole table to that of a shard


def matched(table: Table, sizes: Sizes, kept: int, index: Term, position: Term, value: Term) -> Term:
    """The sum, over the digits after the first `kept`, of the values where the index equals the position."""
    ours, theirs = affine(runs.simplified(table, sizes, index)), affine(position)
    assert theirs
    if ours and (found := _substituted(table, sizes, kept, ours, theirs, value)):
        return found
    if ours and index.node.op == "table":
        runs.take_apart(sizes, kept, ours[1], theirs[1])
    if value.is_minus_infinity and _is_below(table, sizes, index, theirs[0]):  # no label is in the padding
        table.evidence.rules.add("minus infinity")
        return constant(0, kept)
    product = gate(table, sizes, hit(table, sizes, index, theirs), value)
    once = not any(index.strides[kept:]) and _run(sizes, kept, theirs[1]) is not None
    known = facts.either(facts_of(sizes, value), facts.exactly(0)) if once else None
    if once and _is_always_hit(sizes, kept, index, theirs):
        known = facts_of(sizes, value)
    return folds.reduced(table, "sum", sizes, kept, [product], known)


def _is_below(table: Table, sizes: Sizes, index: Term, bound: int) -> bool:
    below = functions.less(table, sizes, index, constant(bound, len(sizes)))
    return regions.are_equal(table, sizes, below, constant(1, len(sizes)), edge=())


def hit(table: Table, sizes: Sizes, index: Term, position: Address) -> Term:
    """Whether the index is the position. One node serves all parts of the index's node, and all positions."""
    whole = [Term(index.scale, index.node, 0, (int(index.node.size > 1), 0)), Term(UNIT, IOTA, 0, (0, 1))]
    made = table.make("hit", (index.node.size, POSITIONS), whole, facts.FLAG, extend=False)
    return Term(UNIT, made.node, *addresses.through((index[2:4], position), made.strides, len(sizes)))


def affine(term: Term) -> Address | None:
    """The value of a term that is made of positions alone."""
    factor = term.scale.rational
    if term.node not in (ONE, IOTA) or term.scale.factors or factor < 0 or factor.denominator > 1:
        return None
    return int(factor) * (term.offset + (term.node is ONE)), tuple(int(factor) * stride for stride in term.strides)


def _run(sizes: Sizes, kept: int, strides: Sizes) -> int | None:
    """How many positions the summed digits step through, if they reach each of a run once."""
    summed = tuple(zip(sizes[kept:], strides[kept:], strict=True))
    digits = addresses.unordered(summed) if all(strides[kept:]) else None
    return 1 if digits == () else digits[0][0] if digits and len(digits) == 1 and digits[0][1] == 1 else None


def _is_always_hit(sizes: Sizes, kept: int, index: Term, position: Address) -> bool:
    known, count = facts_of(sizes, index), _run(sizes, kept, position[1])
    if count is None or any(index.strides[kept:]) or any(position[1][:kept]):
        return False
    return known.finite and known.whole and position[0] <= known.low and known.high < position[0] + count


def _substituted(table: Table, sizes: Sizes, kept: int, a: Address, b: Address, value: Term) -> Term | None:
    """Where both are positions, and one is a summed digit of its own, the other takes that digit's place."""
    for (start, own), (offset, strides) in ((b, a), (a, b), ((b[0], (*b[1], 1)), a), ((a[0], (*a[1], 1)), b)):
        digit = max(range(len(own)), key=own.__getitem__, default=0)  # one past the last stands for a length of 1
        if sum(own) != 1 or digit < kept or any(strides[digit : digit + 1]):
            continue
        table.evidence.rules.add("lookup by position")
        count, step = (*sizes, 1)[digit], (*value.strides, 0)[digit]
        first, last = offset - start, offset - start + reach(sizes, strides)
        if last < 0 or first >= count:
            return constant(0, kept)
        if first < 0 or last >= count:
            raise addresses.cut_before(sizes, first, strides, 0 if first < 0 else count)
        others = [at for at in range(len(sizes)) if at != digit]
        moved = tuple(value.strides[at] + step * strides[at] for at in others)
        rest = settled(value.scale, value.node, value.offset + step * first, moved)
        try:
            return folds.reduced(table, "sum", tuple(sizes[at] for at in others), kept, [rest])
        except Refine as asked:
            raise type(asked)(others[asked.digit], asked.at) from None
    return None


def total(table: Table, sizes: Sizes, kept: int, term: Term) -> Term:
    """A sum over the digits after the first `kept`. Of all the positions, an index hits one."""
    if term.node.op == "hit" or (term.node.op == "mul" and any(each.node.op == "hit" for each in term.node.operands)):
        factors = operands_of(sizes, term) if term.node.op == "mul" else [term.scaled(UNIT), constant(1, len(sizes))]
        for flag, other in (factors, factors[::-1]):
            if flag.node.op == "hit" and other.node.facts.finite and not any(other.strides[kept:]):
                index, position = operands_of(sizes, flag)
                if _is_always_hit(sizes, kept, index, position[2:4]):
                    table.evidence.rules.add("one hit")
                    return settled(term.scale * other.scale, other.node, other.offset, other.strides[:kept])
    return folds.reduced(table, "sum", sizes, kept, [term])


def mul(table: Table, sizes: Sizes, a: Term, b: Term) -> Term:
    """A product. A rank that holds a shard of a table shifts the indices, and masks those that are not its own."""
    a, b = supports.unmasked(table, sizes, a, b)
    if table.rank is not None:
        for ours, other in ((a, b), (b, a)):
            if ours.node.rank is not None and (found := _unmasked(table, sizes, ours, other)):
                return found
    return products.mul(table, sizes, a, b)


def gate(table: Table, sizes: Sizes, flag: Term, value: Term) -> Term:
    """The value where the flag is 1, and 0 where it is 0."""
    if value.node.facts.finite:
        table.evidence.rules.add("gate of a finite number")
        return mul(table, sizes, flag, value)
    return products.gate(table, sizes, flag, value)


def _unmasked(table: Table, sizes: Sizes, ours: Term, other: Term) -> Term | None:
    if ours.node.op == "hit":  # the mask is in the other factor
        factors = operands_of(sizes, other) if other.node.op == "mul" and other.node.rank is not None else []
        for mask, rest in [(other, constant(1, len(sizes))), *([factors, factors[::-1]] if factors else [])]:
            if whole := _of_whole_table(table, sizes, ours, mask):
                factor = other.scale * mask.scale if mask is not other else other.scale
                return products.mul(table, sizes, whole[0], rest).times(ours.scale * factor / whole[1].scale)
    elif _is_own_lookup(ours.node):  # the mask is the other factor
        box, product = unboxed(sizes, operands_of(sizes, ours)[0])
        mask = other._replace(strides=(*other.strides, *[0] * (len(box) - len(sizes))))
        try:
            flag, rest = sorted(operands_of(box, product), key=lambda factor: factor.node.op != "hit")
            if rest.node.facts.finite and (whole := _of_whole_table(table, box, flag, mask)):
                factor = ours.scale * product.scale * other.scale / whole[1].scale
                return total(table, box, len(sizes), products.mul(table, box, whole[0], rest)).times(factor)
        except Refine as asked:
            if asked.digit < len(sizes):
                raise
    return None


def _is_own_lookup(node: Node) -> bool:
    inner = node.operands[0].node if node.op == "sum" and len(node.operands) == 1 else node
    return (
        inner is not node
        and inner.op == "mul"
        and any(t.node.op == "hit" and t.node.rank is not None for t in inner.operands)
    )


def _of_whole_table(table: Table, sizes: Sizes, flag: Term, scaled: Term) -> tuple[Term, Term] | None:
    """The hits of the index that was shifted, if they are this flag times the mask; and the mask as a flag."""
    mask = scaled.scaled(UNIT) if scaled.node.facts.low >= 0 else scaled.scaled(UNIT).times(MINUS)
    index, position = operands_of(sizes, flag)
    if not facts_of(sizes, mask).is_flag or (found := _unshifted(sizes, index)) is None:
        return None
    whole, shift = found
    digits, first, last = len(sizes), position.offset, position.offset + reach(sizes, position.strides)
    if shift + first < 0 or shift + last >= POSITIONS:
        return None
    start, end = (constant(shift + at, digits) for at in (first, last + 1))
    below, above = functions.less(table, sizes, whole, start), functions.less(table, sizes, whole, end)
    inside = products.mul(table, sizes, functions.negation(table, sizes, below), above)
    shifted = folds.add(table, sizes, whole, constant(-shift, digits))
    claims = [
        (products.mul(table, sizes, mask, inside), inside),
        (products.mul(table, sizes, mask, index), products.mul(table, sizes, mask, shifted)),
    ]
    if not all(regions.are_equal(table, sizes, *claim, edge=[whole.node]) for claim in claims):
        return None
    table.evidence.rules.add("masked lookup")
    return hit(table, sizes, whole, (first + shift, position.strides)), mask


def _unshifted(sizes: Sizes, index: Term) -> tuple[Term, int] | None:
    """A guess at the index of the whole table from which this one was made, and at what was taken off it."""
    waiting: list[Term] = [index]
    found: tuple[Term, int] | None = None
    for term in waiting:
        if len(waiting) > _MOST_STEPS:
            return None
        if term.node.rank is None or not regions.is_elementwise(term.node):
            if term.node is not ONE and term.node.facts.whole and not term.node.facts.is_flag:
                found = found or (term.scaled(UNIT), 0)
        elif term.node.op == "sum" and (shifted := _less_a_constant(operands_of(sizes, term))):
            return shifted
        elif inputs_of(term.node):
            waiting += [each for each in operands_of(sizes, term) if each not in waiting]
    return found


def _less_a_constant(operands: Sequence[Term]) -> tuple[Term, int] | None:
    if len(operands) != 2 or operands[0].rational is None or operands[1].node.facts.is_flag:
        return None
    shift = -operands[0].rational / operands[1].scale.rational
    whole = operands[1].node.rank is None and operands[1].node.facts.whole and shift.denominator == 1
    return (operands[1].scaled(UNIT), int(shift)) if whole else None
