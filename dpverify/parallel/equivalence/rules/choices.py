"""A flag that depends on one choice alone is written in one way: as the sum of the hits at which it is 1.

So `chosen == e`, a column of `one_hot(chosen)` and `(chosen // n == r) & (chosen % n == i)` are the same term.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

from dpverify.parallel.equivalence.rules import folds, functions, lookups
from dpverify.parallel.equivalence.rules.slots import POSITIONS, Slots
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values.addresses import Sizes, reach
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import IOTA, ONE, Term, facts_of, operands_of

Exact: TypeAlias = int | Fraction

_MOST_VALUES, _MOST_STEPS = 1024, 256  # of a choice, and of the operations between it and a flag
_MEANINGS: Mapping[str, Callable[..., Exact]] = {
    "sum": lambda *parts: sum(parts),
    "max": max,
    "mul": operator.mul,
    "less": operator.lt,
    "equal": operator.eq,
    "hit": operator.eq,
    "floor": math.floor,
    "abs": abs,
}


class _Unrelated(Exception):
    pass


def equal(table: Table, sizes: Sizes, a: Term, b: Term) -> Term:
    """A comparison of any two terms."""
    scales = Slots.of(table).scales
    for choice, other in ((a, b), (b, a)):
        is_index = scales.get(choice.node) is choice.scale or (bool(scales) and _is_slot(sizes, choice, other))
        at = lookups.affine(other) if is_index else None
        if at and at[0] <= facts_of(sizes, choice).high and at[0] + reach(sizes, at[1]) < POSITIONS:
            return lookups.hit(table, sizes, choice, at)
    return as_hits(table, sizes, functions.equal(table, sizes, a, b))


def _is_slot(sizes: Sizes, term: Term, position: Term) -> bool:
    """Whether a sum of whole numbers from data is compared with each position, as a token's slot is by `one_hot`."""
    known, summed = facts_of(sizes, term), term.node.op == "sum" and not term.node.is_constant
    return summed and known.finite and known.whole and not term.scale.factors and position.node is IOTA


def as_hits(table: Table, sizes: Sizes, flag: Term) -> Term:
    """The same flag. Where it is 1 at most values of its choice, the hits are those at which it is 0."""
    slots = Slots.of(table)
    if not slots.scales or flag.node.is_constant:
        return flag
    cases = _Cases(slots, sizes)
    try:
        values = cases.of(flag)
    except _Unrelated:
        return flag
    if cases.choice is None or not set(values) <= {0, 1}:
        return flag
    table.evidence.rules.add("cases of a choice")
    rare = int(2 * sum(values) <= len(values))
    places = [(at, (0,) * len(sizes)) for at, value in enumerate(values) if value == rare]
    total = folds.fold(table, "sum", sizes, [lookups.hit(table, sizes, cases.choice, place) for place in places])
    return total if rare else functions.negation(table, sizes, total)


class _Cases:
    """Works a term out at each value of its choice, from 0 up. A constant has one value for all."""

    def __init__(self, slots: Slots, sizes: Sizes) -> None:
        self._slots, self._sizes = slots, sizes
        self._known: dict[Term, Sequence[Exact]] = {}
        self._steps = 0
        self.choice: Term | None = None

    def of(self, term: Term) -> Sequence[Exact]:
        if term.box or term.scale.factors or not (term.node.facts.finite and term.node.facts.whole):
            raise _Unrelated
        own, factor = term.scaled(UNIT), term.scale.rational
        if own not in self._known:
            self._known[own] = self._of_node(own)
        return self._known[own] if factor == 1 else [factor * value for value in self._known[own]]

    def _of_node(self, term: Term) -> Sequence[Exact]:
        node = term.node
        if node is ONE or (node is IOTA and not any(term.strides)):
            return [1 if node is ONE else term.offset]
        if node in self._slots.scales:
            return self._of_choice(term.scaled(self._slots.scales[node]))
        self._steps += 1
        if node.op not in _MEANINGS or self._steps > _MOST_STEPS or any(each.box for each in node.operands):
            raise _Unrelated
        columns = [self.of(each) for each in operands_of(self._sizes, term)]
        count = max(map(len, columns))
        return list(map(_MEANINGS[node.op], *[[*each] * (count // len(each)) for each in columns]))

    def _of_choice(self, choice: Term) -> Sequence[Exact]:
        known = facts_of(self._sizes, choice)
        if self.choice not in (None, choice) or not (known.whole and known.low >= 0 and known.high < _MOST_VALUES):
            raise _Unrelated
        self.choice, values = choice, range(int(known.high) + 1)
        return values if choice.scale is UNIT else [value / choice.scale.rational for value in values]
