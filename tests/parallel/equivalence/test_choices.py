"""Flags of the positions that topk finds, and values that they mask, against the numbers that they stand for."""

import math
from functools import reduce
from operator import add, mul

import pytest
import torch

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.equivalence.lowerings.ranking import LOWERINGS
from dpverify.parallel.equivalence.lowerings.step import Step
from dpverify.parallel.equivalence.rules import polynomials
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import blocks, facts, tensors
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import Term
from tests.parallel.equivalence.oracle import Oracle

ROWS, EXPERTS = 256, 4


class _Routing:
    """`first` and `second` are the slots of one topk, and `other` is the first of another."""

    def __init__(self):
        self.step, self._numbers = Step(Table(), (), lambda _: None), {}
        self.first, self.second = self._slots("scores")
        self.other = self._slots("others")[0]
        self.x, self.y = self._input("x", 1), self._input("y", 1)
        self.wild = self._input("wild", 1, facts.ANYTHING)
        self._numbers["wild"][::2] = math.inf
        self.oracle = Oracle(self._numbers)

    def _input(self, name, columns, known=facts.Facts()):  # noqa: B008
        self._numbers[name] = torch.randn(ROWS, columns, generator=torch.Generator().manual_seed(len(self._numbers)))
        node = self.step.table.source("input", (name,), ROWS * columns, known)
        return tensors.dense(blocks.piece((node.size,), Term(UNIT, node, 0, (1,))), (ROWS, columns))

    def _slots(self, name):
        index = LOWERINGS["topk"](self.step, self._input(name, EXPERTS), 2)[1]
        return [index.narrow(1, at, 1) for at in (0, 1)]

    def at(self, index, position):
        return self.step.map(ex.equal, index, position)

    def sum(self, *parts):
        return self.step.map(lambda *each: ex.add(each), *parts)

    def times(self, *parts):
        return reduce(lambda a, b: self.step.map(mul, a, b), parts)

    def node(self, value):
        (piece,) = blocks.pieces(value.elements())
        return piece.term


def _same(routing, value, expected):
    found = routing.oracle.tensor(value)
    assert torch.allclose(found, expected.double().expand_as(found), equal_nan=True)
    assert not routing.oracle.untrue_facts(routing.step.table.nodes)


@pytest.mark.parametrize(
    "function",
    [
        lambda at: at < 1,
        lambda at: at < 3,
        lambda at: (at > 0) & (at < 2),
        lambda at: ~(2 * at - 3 < 1),
        lambda at: at * at < 2 * at,
        lambda at: -at < -1,
    ],
)
def test_a_flag_of_one_choice_is_made_of_its_hits(function):
    r = _Routing()
    flag = r.step.map(function, r.second)
    _same(r, flag, function(r.oracle.tensor(r.second)))
    node = r.node(flag).node
    assert {term.node.op for term in node.operands} <= {"hit", "one"} if node.op == "sum" else node.op == "hit"


def test_a_flag_of_two_choices_or_of_two_rows_is_left_alone():
    r = _Routing()
    for a, b in [(r.first, r.other), (r.first.narrow(0, 0, ROWS - 1), r.first.narrow(0, 1, ROWS - 1))]:
        _same(r, r.step.map(lambda i, j: i < j, a, b), r.oracle.tensor(a) < r.oracle.tensor(b))


def test_a_position_beyond_all_is_not_taken_for_one_of_the_next_row():
    r = _Routing()
    far = r.step.map(lambda at: at * 2**40, tensors.positions(2))
    _same(r, r.at(r.first, far), r.oracle.tensor(r.first) == torch.tensor([0, 2**40]))


def _shifted(flag, start):
    return flag.narrow(0, start, ROWS - 1)


_PAIRS = {
    "two slots": (True, lambda r: (r.at(r.first, 1), r.at(r.second, 1))),
    "two positions": (True, lambda r: (r.at(r.first, 1), r.at(r.first, 2))),
    "two slots at two positions": (False, lambda r: (r.at(r.first, 1), r.at(r.second, 2))),
    "two calls": (False, lambda r: (r.at(r.first, 1), r.at(r.other, 1))),
    "two rows": (False, lambda r: (_shifted(r.at(r.first, 1), 0), _shifted(r.at(r.first, 2), 1))),
    "two slots of two rows": (False, lambda r: (_shifted(r.at(r.first, 1), 0), _shifted(r.at(r.second, 1), 1))),
    "each row with each": (False, lambda r: (r.at(r.first, 1), r.at(r.second, 1).permute([1, 0]))),
}


@pytest.mark.parametrize(("exclusive", "pair"), _PAIRS.values(), ids=_PAIRS)
def test_the_greater_of_two_hits_is_their_sum_only_if_they_exclude_each_other(exclusive, pair):
    r = _Routing()
    a, b = pair(r)
    greater = r.step.map(lambda x, y: ex.maximum([x, y]), a, b)
    _same(r, greater, torch.maximum(r.oracle.tensor(a), r.oracle.tensor(b)))
    assert (r.node(greater) == r.node(r.step.map(add, a, b))) == exclusive


_MASKED = {
    "its own hits": (True, lambda r: r.sum(r.times(r.at(r.first, 1), r.x), r.times(r.at(r.second, 1), r.y))),
    "another position": (False, lambda r: r.sum(r.times(r.at(r.first, 1), r.x), r.times(r.at(r.second, 2), r.y))),
    "a term with no hit": (False, lambda r: r.sum(r.times(r.at(r.first, 1), r.x), r.y)),
    "a sum over rows": (False, lambda r: r.step.sum([0], mul, r.at(r.first, 1), r.x)),
    "an infinity": (False, lambda r: r.times(r.at(r.first, 1), r.wild)),
}


@pytest.mark.parametrize(("idle", "masked"), _MASKED.values(), ids=_MASKED)
def test_a_mask_is_dropped_only_where_the_value_is_0_without_it(idle, masked):
    r = _Routing()
    mask, value = r.sum(r.at(r.first, 1), r.at(r.second, 1)), masked(r)
    kept = r.step.map(lambda flag, v: ex.choose(ex.truth(flag), v, 0), mask, value)
    _same(r, kept, torch.where(r.oracle.tensor(mask) != 0, r.oracle.tensor(value), 0))
    assert (r.node(kept) == r.node(value)) == idle


def _twice_masked(r, a, b):
    return r.times(r.sum(r.times(a, r.x), r.y), r.sum(r.times(b, r.y), r.x))


def _without_both(r, a, b):
    return r.sum(r.times(a, r.times(r.x, r.x)), r.times(b, r.times(r.y, r.y)), r.times(r.x, r.y))


@pytest.mark.parametrize("name", [name for name in _PAIRS if "row" not in name])
def test_a_product_of_two_hits_vanishes_only_if_they_exclude_each_other(name):
    r = _Routing()
    exclusive, (a, b) = _PAIRS[name][0], _PAIRS[name][1](r)
    theirs = _without_both(r, a, b)
    r.step.table.rank = 0
    ours = r.node(_twice_masked(r, a, b))
    edge = frozenset(r.node(each).node for each in (a, b, r.x, r.y))
    found = polynomials.as_part_of(r.step.table, (ROWS,), ours, r.node(theirs).node, edge)
    assert bool(found) == exclusive


_WRITTEN_BACK = {
    "the old rows": (True, lambda r: (r.x, r.x), 1),
    "other rows": (False, lambda r: (r.x, r.y), 1),
    "twice the old rows": (False, lambda r: (r.x, r.times(r.x, 2)), 1),
    "another position": (False, lambda r: (r.x, r.x), 2),
}


@pytest.mark.parametrize(("increments", "olds", "position"), _WRITTEN_BACK.values(), ids=_WRITTEN_BACK)
def test_rows_that_are_written_back_are_an_increment_only_of_what_was_read(increments, olds, position):
    r = _Routing()
    hits, square = [r.at(r.first, 1), r.at(r.second, position)], r.times(r.y, r.y)
    kept = r.times(r.step.map(lambda mask: ~ex.truth(mask), r.sum(hits[0], r.at(r.second, 1))), r.x)
    written = r.sum(*(r.times(hit, r.sum(old, square)) for hit, old in zip(hits, olds(r), strict=True)))
    total = r.sum(kept, written)
    _same(r, total, r.oracle.tensor(kept) + r.oracle.tensor(written))
    assert (r.node(total) == r.node(r.sum(r.x, *(r.times(hit, square) for hit in hits)))) == increments


def test_a_hit_in_a_far_row_is_not_taken_for_one_times_the_next_element():
    r, far = _Routing(), 2**22  # the hits of so many rows have 2**62 addresses
    node = r.step.table.source("input", ("long",), 2 * far * EXPERTS, facts.Facts())
    scores = tensors.dense(blocks.piece((node.size,), Term(UNIT, node, 0, (1,))), (2 * far, EXPERTS))
    hits = r.at(LOWERINGS["topk"](r.step, scores, 1)[1], 1)
    later = r.step.map(lambda v: ex.apply("tanh", v), r.x)
    a, b = (r.times(hits.narrow(0, row, ROWS - 1), _shifted(later, start)) for row, start in ((0, 1), (far, 0)))
    theirs = r.sum(r.times(a, 2), b)
    r.step.table.rank = 0
    ours, edge = r.node(r.sum(a, r.times(b, 2))), frozenset(r.node(each).node for each in (hits, later))
    assert ours.node.rank == 0
    assert not polynomials.as_part_of(r.step.table, (ROWS - 1,), ours, r.node(theirs).node, edge)
