"""Shows that an exponent is bounded from above, since what is subtracted in it is at least what it is subtracted from.

A goal is a sum. Its newest node is opened, until opposite terms cancel and the facts bound the rest. A maximum that is
added must be bounded for each of its operands, and one that is subtracted for any one. The logarithm of a total of n
weights lies between the greatest of their logarithms and that plus log(n), so it is opened in the same way.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from dpverify.parallel.equivalence.rules.flattening import boxed, refined, unboxed
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Refine, Sizes, Split
from dpverify.parallel.equivalence.values.scales import MINUS, UNIT, scale
from dpverify.parallel.equivalence.values.terms import INFINITY, ONE, Node, Term, facts_of, operands_of, scale_facts

_SAFE_EXPONENT = 80  # float32 overflows at 88.7
_MOST_STEPS, _DEEPEST = 5000, 300  # for one exponent


class _Summand(NamedTuple):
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


Goal = Sequence[_Summand]


def is_bounded(table: Table, sizes: Sizes, exponent: Term) -> bool:
    """Whether its exponential stays within float32 wherever it is not NaN."""
    try:
        return _Search(table).everywhere(sizes, [_Summand(exponent)], _SAFE_EXPONENT, 0, 0)
    except _Spent:
        return False


def is_shifted_too_far(total: Node) -> bool:
    """Whether it adds a rank's exponentials, less a maximum that several such totals share. Then one may vanish."""
    for operand in total.operands if total.op == "sum" else ():
        if operand.box and operand.node.op == "exp" and operand.node.rank is not None:
            with contextlib.suppress(Refine):
                sizes, weight = unboxed(total.sizes, operand)
                (exponent,) = operands_of(sizes, weight)
                parts = operands_of(sizes, exponent) if exponent.node.op == "sum" else []
                shifts = [part for part in parts if part.node.op == "max"]
                rows = [digit for digit in range(len(total.sizes)) if exponent.strides[digit]]
                if any(not shift.strides[digit] for shift in shifts for digit in rows):
                    return True
    return False


class _Spent(Exception):
    pass


class _Search:
    def __init__(self, table: Table) -> None:
        self._table, self._steps = table, 0

    def everywhere(self, sizes: Sizes, goal: Goal, bound: float, depth: int, outer: int) -> bool:
        """The first `outer` digits are the caller's to refine."""
        try:
            return self._holds(sizes, goal, bound, depth + 1)
        except Refine as asked:
            if asked.digit < outer:
                raise
            parts = _parts(sizes, goal, asked)
        return all(self.everywhere(*part, bound, depth + 1, outer) for part in parts)

    def _holds(self, sizes: Sizes, goal: Goal, bound: float, depth: int) -> bool:
        self._steps += 1
        if self._steps > _MOST_STEPS or depth > _DEEPEST:
            raise _Spent
        goal = _cancelled(sizes, goal)
        is_hidden = any(each.term.is_minus_infinity and each.power is None for each in goal)
        if is_hidden or sum(each.high(sizes) for each in goal) <= bound:
            return True
        if not goal:
            return False
        for at, each in enumerate(goal):
            for other in self._restated(sizes, each):
                if self._holds(sizes, [*goal[:at], other, *goal[at + 1 :]], bound, depth + 1):
                    return True
        *rest, newest = sorted(goal, key=self._urgency)
        if newest.sign > 0 and not newest.term.box and (found := _at_most_one_of(sizes, newest)):
            operands, slack = found
            cases = (_with_box(sizes, rest, each) for each in operands)
            return all(self.everywhere(*case, bound - slack, depth, len(sizes)) for case in cases)
        if any(self._holds(sizes, [*rest, *new], bound, depth + 1) for new in _choices(sizes, newest)):
            return True
        return math.isfinite(high := newest.high(sizes)) and self._holds(sizes, rest, bound - high, depth + 1)

    def _urgency(self, each: _Summand) -> tuple[bool, int, int]:
        """The logarithm of a total that a rank has restated is as new as that."""
        node = each.term.node
        while node.op in ("log", "one_for_zero") and node.operands[0].node not in self._table.restated:
            node = node.operands[0].node
        return each.sign < 0 and node.op in ("log", "one_for_zero"), each.term.node.number, each.sign

    def _restated(self, sizes: Sizes, each: _Summand) -> Iterator[_Summand]:
        """A subtracted node of the reference's, in the words of the first rank that arrived at it by other algebra."""
        term = each.term
        for axes, found, own in self._table.restated.get(term.node, ()) if each.sign < 0 and not term.box else ():
            if (maps := addresses.embed(sizes, [term[2:4]], axes, [found[2:4]])) is not None:
                offset, strides = addresses.through(maps, own.strides, len(sizes))
                factor = term.scale * own.scale / found.scale
                yield each._replace(term=Term(factor, own.node, own.offset + offset, strides))
                return


def _parts(sizes: Sizes, goal: Goal, asked: Refine) -> list[tuple[Sizes, Goal]]:
    digit, at = asked.digit, asked.at
    if isinstance(asked, Split):
        terms = [each.term._replace(strides=addresses.split_strides(each.term.strides, digit, at)) for each in goal]
        boxes = [(addresses.split_sizes(sizes, digit, at), terms)]
    else:
        later = [each.term._replace(offset=each.term.offset + at * each.term.strides[digit]) for each in goal]
        halves = (at, [each.term for each in goal]), (sizes[digit] - at, later)
        boxes = [((*sizes[:digit], size, *sizes[digit + 1 :]), terms) for size, terms in halves]
    return [(box, [each._replace(term=term) for each, term in zip(goal, terms, strict=True)]) for box, terms in boxes]


def _with_box(sizes: Sizes, rest: Goal, operand: _Summand) -> tuple[Sizes, Goal]:
    """The goal at each point of the operand's box."""
    wider, term = unboxed(sizes, operand.term)
    still = (0,) * len(operand.term.box)
    others = [each._replace(term=each.term._replace(strides=(*each.term.strides, *still))) for each in rest]
    return wider, [*others, operand._replace(term=term)]


def _cancelled(sizes: Sizes, goal: Goal) -> Goal:
    for at, ours in enumerate(goal):
        for other, theirs in enumerate(goal):
            if _cancels(sizes, ours, theirs):
                return _cancelled(sizes, [each for place, each in enumerate(goal) if place not in (at, other)])
    return goal


def _cancels(sizes: Sizes, ours: _Summand, theirs: _Summand) -> bool:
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


def _is_total(sizes: Sizes, each: _Summand, operands: Sequence[Term]) -> bool:
    """Whether it is the logarithm of a sum of weights."""
    is_sum = each.power is not None and each.term.node.op == "sum"
    return is_sum and all(facts_of(sizes, operand).low >= 0 for operand in operands)


def _scaled(each: _Summand, operands: Sequence[Term]) -> list[_Summand]:
    return [each._replace(term=operand.scaled(operand.scale * each.term.scale)) for operand in operands]


def _at_most_one_of(sizes: Sizes, each: _Summand) -> tuple[Goal, float] | None:
    """For a summand that grows with its node: it is at most the greatest of these, over their boxes, plus a number."""
    operands = operands_of(sizes, each.term) if each.term.node.op in ("max", "sum") else []
    if each.term.node.op == "max" and each.power is None:
        return _scaled(each, operands), 0
    if each.power and each.power > 0 and _is_total(sizes, each, operands):
        return _scaled(each, operands), float(each.power) * math.log(sum(operand.count for operand in operands))
    return None


def _choices(sizes: Sizes, each: _Summand) -> Iterator[Goal]:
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


def _not_below(sizes: Sizes, each: _Summand) -> Iterator[Goal]:
    term, power, op = each.term, each.power, each.term.node.op
    operands = operands_of(sizes, term)
    if power is None:
        if op == "sum" and not any(operand.box for operand in operands):
            yield _scaled(each, operands)
        elif op == "log" and not term.scale.factors and facts_of(sizes, operands[0]).low >= 0:
            yield [_Summand(operands[0], term.scale.rational)]
        elif op == "max" and each.sign < 0:
            yield from ([new] for new in _scaled(each, operands))
        elif op == "gate" and each.sign < 0 and _hides_minus_infinity(sizes, *operands):
            yield _scaled(each, operands[1:])
    elif term.scale.factors or term.scale.sign <= 0:
        return
    elif term.scale is not UNIT:
        number = Term(term.scale, ONE, 0, (0,) * len(term.strides))
        yield [_Summand(number, power), _Summand(term.scaled(UNIT), power)]
    elif op == "exp":
        yield [_Summand(operands[0].scaled(operands[0].scale * scale(power)))]
    elif op == "mul" and all(facts_of(sizes, operand).low >= 0 for operand in operands):
        yield [_Summand(operand, power) for operand in operands]
    elif power < 0 and op in ("sum", "max", "one_for_zero") and all(facts_of(sizes, t).low >= 0 for t in operands):
        yield from ([_Summand(operand, power)] for operand in operands)


def _hides_minus_infinity(sizes: Sizes, flag: Term, value: Term) -> bool:
    """Whether the flag is 0 only where the value is -inf, as where a row with no key is given a maximum of 0."""
    parts = [part.times(flag.scale) for part in operands_of(sizes, flag) if not part.box]
    if flag.node.op != "sum" or len(flag.node.operands) != 2 or len(parts) != 2 or parts[0].rational != 1:
        return False
    test = parts[1]
    if test.scale is not MINUS or test.node.op not in ("equal", "infinite") or value.node.facts.up:
        return False
    tested = [operand[1:] for operand in operands_of(sizes, test) if operand.node is not INFINITY]
    return tested == [value[1:]]
