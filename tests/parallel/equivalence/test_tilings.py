"""A tiling's polynomial doubles with each stride, so the rule gives up on too many."""

from fractions import Fraction

import pytest

from dpverify.parallel.equivalence.rules import tilings
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.graph.evidence import Tile


@pytest.mark.parametrize(("strides", "is_shown"), [(12, True), (13, False), (60, False)])
def test_a_box_and_its_halves_cancel_within_the_budget(strides, is_shown):
    digits, table = tuple((2, 3**at) for at in range(strides)), Table()
    halves = [Tile(Fraction(-1), offset, digits[1:]) for offset in (0, 1)]
    assert tilings.cancels(table, [Tile(Fraction(1), 0, digits), *halves]) is is_shown
    assert len(table.evidence.tilings) == is_shown
