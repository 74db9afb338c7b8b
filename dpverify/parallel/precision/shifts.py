"""Shows that an exponent is bounded from above, since what is subtracted in it is at least what it is subtracted from.

The newest node of the goal is opened, until opposite terms cancel and the facts bound the rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Refine, Sizes
from dpverify.parallel.equivalence.values.terms import Term
from dpverify.parallel.precision import goals
from dpverify.parallel.precision.goals import Goal, Summand


def is_bounded(table: Table, sizes: Sizes, exponent: Term, bound: float) -> bool:
    """Whether it is at most the bound wherever it is not NaN."""
    try:
        return _Search(table).everywhere(sizes, [Summand(exponent)], bound, 0, 0)
    except goals.Spent:
        return False


class _Search:
    def __init__(self, table: Table) -> None:
        self._table, self._budget = table, goals.Budget()

    def everywhere(self, sizes: Sizes, goal: Goal, bound: float, depth: int, outer: int) -> bool:
        """The first `outer` digits are the caller's to refine."""
        try:
            return self._holds(sizes, goal, bound, depth + 1)
        except Refine as asked:
            if asked.digit < outer:
                raise
            parts = goals.refined_goals(sizes, goal, asked)
        return all(self.everywhere(*part, bound, depth + 1, outer) for part in parts)

    def _holds(self, sizes: Sizes, goal: Goal, bound: float, depth: int) -> bool:
        self._budget.spend(depth)
        goal = goals.cancelled(sizes, goal)
        if goals.is_within(sizes, goal, bound):
            return True
        if not goal:
            return False
        for at, each in enumerate(goal):
            for other in self._restated(sizes, each):
                if self._holds(sizes, [*goal[:at], other, *goal[at + 1 :]], bound, depth + 1):
                    return True
        *rest, newest = sorted(goal, key=self._urgency)
        if newest.sign > 0 and not newest.term.box and (found := goals.at_most_one_of(sizes, newest)):
            operands, slack = found
            cases = (goals.with_box(sizes, rest, each) for each in operands)
            return all(self.everywhere(*case, bound - slack, depth, len(sizes)) for case in cases)
        if any(self._holds(sizes, [*rest, *new], bound, depth + 1) for new in goals.choices(sizes, newest)):
            return True
        return math.isfinite(high := newest.high(sizes)) and self._holds(sizes, rest, bound - high, depth + 1)

    def _urgency(self, each: Summand) -> tuple[bool, int, int]:
        """The logarithm of a total that a rank has restated is as new as that."""
        node = each.term.node
        while node.op in ("log", "one_for_zero") and node.operands[0].node not in self._table.restated:
            node = node.operands[0].node
        return each.sign < 0 and node.op in ("log", "one_for_zero"), each.term.node.number, each.sign

    def _restated(self, sizes: Sizes, each: Summand) -> Iterator[Summand]:
        """A subtracted node of the reference's, in the words of the first rank that arrived at it by other algebra."""
        term = each.term
        for axes, found, own in self._table.restated.get(term.node, ()) if each.sign < 0 and not term.box else ():
            if (maps := addresses.embed(sizes, [term[2:4]], axes, [found[2:4]])) is not None:
                offset, strides = addresses.through(maps, own.strides, len(sizes))
                factor = term.scale * own.scale / found.scale
                yield each._replace(term=Term(factor, own.node, own.offset + offset, strides))
                return
