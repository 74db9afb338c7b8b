"""Products of two terms, and a term that a flag lets through."""

from __future__ import annotations

from dpverify.parallel.equivalence.rules import regions
from dpverify.parallel.equivalence.rules.table import Table, by_age
from dpverify.parallel.equivalence.values import facts
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.scales import NOUGHT, UNIT, Scale, collected, scale
from dpverify.parallel.equivalence.values.terms import ONE, Term, constant, facts_of, is_factor, operands_of, settled


def mul(table: Table, sizes: Sizes, a: Term, b: Term) -> Term:
    factor = a.scale * b.scale
    if factor is NOUGHT:
        return _times_zero(table, sizes, b if a.scale is NOUGHT else a)
    square = a.node is b.node and a[2:4] == b[2:4]
    factor = _without_roots(table, factor) if square else factor
    if square and a.node.op == "sqrt" and facts_of(a.node.sizes, a.node.operands[0]).low >= 0:
        table.evidence.rules.add("square of a root")
        return operands_of(sizes, a)[0].times(factor)
    if square and a.node.facts.is_flag:
        table.evidence.rules.add("square of a flag")
        return settled(factor, a.node, a.offset, a.strides)
    for single, other in ((a, b), (b, a)):
        if single.node is ONE or is_factor(single.node):
            factor *= UNIT if single.node is ONE else scale(1, ((single.node, 1),))
            return settled(factor, other.node, other.offset, other.strides)
    operands = sorted((a.scaled(UNIT), b.scaled(UNIT)), key=by_age)
    found = table.find("mul", sizes, operands) or (
        table.find("mul", sizes, operands[::-1]) if a.node is b.node else None
    )
    if found is None:
        first, second = (facts_of(sizes, operand) for operand in operands)
        known = facts.squared(first) if square else facts.times(first, second)
        found = regions.or_alike(table, sizes, table.make("mul", sizes, operands, known))
    return found.times(factor)


def _without_roots(table: Table, factor: Scale) -> Scale:
    """A scale may hold the square of a root too, as where a norm was divided before it is squared."""
    for node, power in factor.factors:
        if node.op == "sqrt" and power == 2 and is_factor((inner := node.operands[0]).node):
            table.evidence.rules.add("square of a root")  # a factor is finite, so what is under it is not negative
            factor *= inner.scale * scale(1, collected([(inner.node, 1), (node, -2)]))
    return factor


def _times_zero(table: Table, sizes: Sizes, term: Term) -> Term:
    if term.node.facts.finite:
        table.evidence.rules.add("zero times a finite number")
        return constant(0, len(sizes))
    return table.node("times_zero", sizes, [term.scaled(UNIT)], facts.FUNCTIONS["times_zero"](term.node.facts))


def gate(table: Table, sizes: Sizes, flag: Term, value: Term) -> Term:
    """The value where the flag is 1, and 0 where it is 0, even if the value is NaN there."""
    if flag.rational is not None:
        return value if flag.rational else flag
    known = facts.either(value.node.facts, facts.exactly(0))
    return table.node("gate", sizes, [flag, value.scaled(UNIT)], known).times(value.scale)
