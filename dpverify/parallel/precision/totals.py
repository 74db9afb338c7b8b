"""Shows that a total of exponentials does not vanish, since one of its exponents is never far below 0.

Which one that is depends on where the maxima are. So a goal is kept for each, all of them are told of each case of a
maximum, and in each case it is enough to bound one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction

from dpverify.parallel.equivalence.values.addresses import Refine, Sizes
from dpverify.parallel.equivalence.values.terms import Node, Term, inputs_of, nodes_of, operands_of
from dpverify.parallel.precision import goals
from dpverify.parallel.precision.goals import Goal, Summand

_JOINING = ("sum", "mul", "max", "gate", "one_for_zero")
_AS_MINUS_INFINITY = -(10**20)  # a running maximum may start at such a constant, below any score


def exponentials_in(total: Term) -> Iterator[Node]:
    """Those that it adds up or multiplies, as weights that are not negative."""
    waiting, seen = list(nodes_of(total)), set[Node]()
    while waiting:
        if (node := waiting.pop()).op == "exp":
            yield node
        elif node.op in _JOINING and node.facts.low >= 0:
            waiting += (new := set(inputs_of(node)) - seen)
            seen |= new


def is_substantial(sizes: Sizes, total: Term, bound: float) -> bool:
    """Whether it is at least exp(-bound), unless all of its scores are -inf."""
    try:
        return _everywhere(goals.Budget(), sizes, [[Summand(total, Fraction(-1))]], bound, 0)
    except goals.Spent:
        return False


def _everywhere(budget: goals.Budget, sizes: Sizes, any_of: Sequence[Goal], bound: float, depth: int) -> bool:
    try:
        while any_of:
            budget.spend(depth)
            any_of = [goals.cancelled(sizes, goal) for goal in any_of]
            if any(goals.is_within(sizes, goal, bound) for goal in any_of):
                return True
            newest = max((each for goal in any_of for each in goal), key=_age, default=None)
            if newest is None or not newest.term.node.operands:
                return False
            if newest.sign > 0 and not newest.term.box and (found := goals.at_most_one_of(sizes, newest)):
                cases = (_in_case(sizes, any_of, newest, each) for each in found[0] if not _is_start(each))
                return all(_everywhere(budget, *case, bound - found[1], depth + 1) for case in cases)
            any_of = [new for goal in any_of for new in _opened(budget, sizes, goal, newest)]
    except Refine as asked:
        parts = zip(*(goals.refined_goals(sizes, goal, asked) for goal in any_of), strict=True)
        return all(_everywhere(budget, part[0][0], [goal for _, goal in part], bound, depth + 1) for part in parts)
    return False


def _age(each: Summand) -> tuple[bool, int, int]:
    return bool(each.term.node.operands), each.term.node.number, each.sign


def _is_start(each: Summand) -> bool:
    value = each.term.rational
    return each.power is None and value is not None and value <= _AS_MINUS_INFINITY


def _in_case(sizes: Sizes, any_of: Sequence[Goal], greatest: Summand, operand: Summand) -> tuple[Sizes, list[Goal]]:
    """The goals where a maximum is this operand, at some point of the operand's box."""
    found: list[Goal] = []
    for goal in any_of:
        wider, (*rest, chosen) = goals.with_box(sizes, goal, operand)
        found.append([chosen if old == greatest else new for old, new in zip(goal, rest, strict=True)])
    return wider, found


def _opened(budget: goals.Budget, sizes: Sizes, goal: Goal, each: Summand) -> Iterator[Goal]:
    if each not in goal:
        yield goal
        return
    rest = [*goal]
    rest.remove(each)
    for new in [*goals.choices(sizes, each), *_unguarded(sizes, each)]:
        budget.spend(0)
        yield [*rest, *new]


def _unguarded(sizes: Sizes, each: Summand) -> Iterator[Goal]:
    """Code may put a number in the place of a maximum of -inf or a total of 0, which a row with no score has."""
    if each.term.node.op == "gate" and not each.term.box:
        flag, value = operands_of(sizes, each.term)
        if goals.hides_minus_infinity(sizes, flag, value) if each.power is None else _tests(flag.node, value.node):
            yield [each._replace(term=value.times(each.term.scale))]


def _tests(flag: Node, total: Node) -> bool:
    """Whether it compares the total with 0, or is the negation of that."""
    tests = inputs_of(flag) if flag.op == "sum" else [flag]
    compared = [{term.rational if term.node is not total else total for term in test.operands} for test in tests]
    return {0, total} in compared
