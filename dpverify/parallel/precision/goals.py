"""Sums that are to be bounded from above, and the ways to open one of their summands.

A maximum that is added must be bounded for each of its operands, and one that is subtracted for any one. The logarithm
of a total of n weights lies between the greatest of their logarithms and that plus log(n), so it is opened in the same
way.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from dpverify.parallel.equivalence.rules.flattening import boxed, refined, unboxed
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Refine, Sizes, Split
from dpverify.parallel.equivalence.values.scales import MINUS, UNIT, scale
from dpverify.parallel.equivalence.values.terms import INFINITY, ONE, Term, facts_of, operands_of, scale_facts

_MOST_STEPS, _DEEPEST = 5000, 300  # for one search


class Summand(NamedTuple):
    """If the term has a box, any point of that may be chosen. No other summand depends on the choice."""

    term: Term
    power: Fraction | None = None  # if there is one, it is so many times the logarithm of the term, which is not < 0

    @property
    def sign(self) -> int:
        """1 if it grows with its node, -1 if it falls, and 0 if that depends on data."""
        known = scale_facts(self.term.scale)
        sign = 1 if known.low >= 0 else -1 if known.high <= 0 else 0
        return -sign if self.power and self.power < 0 else sign

    def high(self, sizes: Sizes) -> float:
        known = facts_of(sizes, self.term)
        if self.power is None:
            return float(known.high)
        bound = known.high if self.power > 0 else known.low
        return float(self.power) * (math.log(bound) if bound > 0 else -math.inf)


Goal = Sequence[Summand]


class Spent(Exception):
    pass


class Budget:
    def __init__(self) -> None:
        self._steps = 0

    def spend(self, depth: int) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS or depth > _DEEPEST:
            raise Spent


def is_within(sizes: Sizes, goal: Goal, bound: float) -> bool:
    """Whether the facts alone bound it."""
    is_hidden = any(each.term.is_minus_infinity and each.power is None for each in goal)
    return is_hidden or sum(each.high(sizes) for each in goal) <= bound


def refined_goals(sizes: Sizes, goal: Goal, asked: Refine) -> list[tuple[Sizes, Goal]]:
    digit, at = asked.digit, asked.at
    if isinstance(asked, Split):
        terms = [each.term._replace(strides=addresses.split_strides(each.term.strides, digit, at)) for each in goal]
        boxes = [(addresses.split_sizes(sizes, digit, at), terms)]
    else:
        later = [each.term._replace(offset=each.term.offset + at * each.term.strides[digit]) for each in goal]
        halves = (at, [each.term for each in goal]), (sizes[digit] - at, later)
        boxes = [((*sizes[:digit], size, *sizes[digit + 1 :]), terms) for size, terms in halves]
    return [(box, [each._replace(term=term) for each, term in zip(goal, terms, strict=True)]) for box, terms in boxes]


def with_box(sizes: Sizes, rest: Goal, operand: Summand) -> tuple[Sizes, Goal]:
    """The goal at each point of the operand's box."""
    wider, term = unboxed(sizes, operand.term)
    still = (0,) * len(operand.term.box)
    others = [each._replace(term=each.term._replace(strides=(*each.term.strides, *still))) for each in rest]
    return wider, [*others, operand._replace(term=term)]


def cancelled(sizes: Sizes, goal: Goal) -> Goal:
    for at, ours in enumerate(goal):
        for other, theirs in enumerate(goal):
            if _cancels(sizes, ours, theirs):
                return cancelled(sizes, [each for place, each in enumerate(goal) if place not in (at, other)])
    return goal


def _cancels(sizes: Sizes, ours: Summand, theirs: Summand) -> bool:
    """Whether some point of their box always gives the negative of ours."""
    a, b = ours.term, theirs.term
    if a.node is not b.node or a.box or ours is theirs:
        return False
    if ours.power is None:
        opposite = theirs.power is None and a.scale is b.scale * MINUS
    else:
        opposite = theirs.power == -ours.power and a.scale is b.scale
    gaps = tuple([(x - y) * (size > 1) for size, x, y in zip(sizes, a.strides, b.strides, strict=True)])
    axes, chosen = unboxed((), b._replace(strides=()))
    return opposite and addresses.embed(sizes, [(a.offset - b.offset, gaps)], axes, [(0, chosen.strides)]) is not None


def _is_total(sizes: Sizes, each: Summand, operands: Sequence[Term]) -> bool:
    """Whether it is the logarithm of a sum of weights."""
    is_sum = each.power is not None and each.term.node.op == "sum"
    return is_sum and all(facts_of(sizes, operand).low >= 0 for operand in operands)


def _scaled(each: Summand, operands: Sequence[Term]) -> list[Summand]:
    return [each._replace(term=operand.scaled(operand.scale * each.term.scale)) for operand in operands]


def at_most_one_of(sizes: Sizes, each: Summand) -> tuple[Goal, float] | None:
    """For a summand that grows with its node: it is at most the greatest of these, over their boxes, plus a number."""
    operands = operands_of(sizes, each.term) if each.term.node.op in ("max", "sum") else []
    if each.term.node.op == "max" and each.power is None:
        return _scaled(each, operands), 0
    if each.power and each.power > 0 and _is_total(sizes, each, operands):
        return _scaled(each, operands), float(each.power) * math.log(sum(operand.count for operand in operands))
    return None


def choices(sizes: Sizes, each: Summand) -> Iterator[Goal]:
    """Sums, each of which is at least the summand at some point of its box."""
    if not each.term.node.operands:
        return
    wider, term = unboxed(sizes, each.term)
    try:
        found = list(_not_below(wider, each._replace(term=term)))
    except Refine as asked:
        if asked.digit < len(sizes):
            raise
        yield from ([each._replace(term=part)] for part in refined(each.term, asked.digit - len(sizes), asked))
        return
    for goal in found:
        if sum(any(new.term.strides[len(sizes) :]) for new in goal) < 2:
            yield [new._replace(term=boxed("max", new.term, len(sizes), wider)) for new in goal]


def _not_below(sizes: Sizes, each: Summand) -> Iterator[Goal]:
    term, power, op = each.term, each.power, each.term.node.op
    operands = operands_of(sizes, term)
    if power is None:
        if op == "sum" and not any(operand.box for operand in operands):
            yield _scaled(each, operands)
        elif op == "log" and not term.scale.factors and facts_of(sizes, operands[0]).low >= 0:
            yield [Summand(operands[0], term.scale.rational)]
        elif op == "max" and each.sign < 0:
            yield from ([new] for new in _scaled(each, operands))
        elif op == "gate" and each.sign < 0 and hides_minus_infinity(sizes, *operands):
            yield _scaled(each, operands[1:])
    elif term.scale.rational <= 0 or any(node.facts.low < 0 for node, _ in term.scale.factors):
        return
    elif term.scale is not UNIT:
        still = (0,) * len(term.strides)
        singles = [Summand(Term(UNIT, node, 0, still), power * times) for node, times in term.scale.factors]
        number = Term(scale(term.scale.rational), ONE, 0, still)
        yield [Summand(number, power), *singles, Summand(term.scaled(UNIT), power)]
    elif op == "exp":
        yield [Summand(operands[0].scaled(operands[0].scale * scale(power)))]
    elif op == "mul" and all(facts_of(sizes, operand).low >= 0 for operand in operands):
        yield [Summand(operand, power) for operand in operands]
    elif power < 0 and op in ("sum", "max", "one_for_zero") and all(facts_of(sizes, t).low >= 0 for t in operands):
        yield from ([Summand(operand, power)] for operand in operands)


def hides_minus_infinity(sizes: Sizes, flag: Term, value: Term) -> bool:
    """Whether the flag is 0 only where the value is -inf, as where a row with no key is given a maximum of 0."""
    parts = [part.times(flag.scale) for part in operands_of(sizes, flag) if not part.box]
    if flag.node.op != "sum" or len(flag.node.operands) != 2 or len(parts) != 2 or parts[0].rational != 1:
        return False
    test = parts[1]
    if test.scale is not MINUS or test.node.op not in ("equal", "infinite") or value.node.facts.up:
        return False
    tested = [operand[1:] for operand in operands_of(sizes, test) if operand.node is not INFINITY]
    return tested == [value[1:]]
