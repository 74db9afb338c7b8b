"""Each row of the tables of meanings and of views says what torch does."""

import pytest
import torch

from dpverify.parallel.ops.meanings.table import MEANINGS
from dpverify.parallel.ops.meanings.views import VIEWS
from tests.parallel.meanings.cases import FIXED_SIZES_ONLY, MEANING_CASES, VIEW_CASES
from tests.parallel.meanings.rows import EDGES, USUAL, at_fixed_sizes, at_symbolic_sizes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DOUBLES, BYTES, FLAGS = [torch.float64], [torch.int8], [torch.bool]
OTHERS = [torch.float32, torch.bfloat16, torch.int64, torch.uint8]


def test_every_row_has_a_case():
    assert MEANING_CASES.keys() == MEANINGS.keys()
    assert VIEW_CASES.keys() == VIEWS.keys()


@pytest.mark.parametrize("row", MEANING_CASES)
def test_at_a_fixed_size(row):
    tally = at_fixed_sizes(MEANING_CASES[row], [(DOUBLES + BYTES + FLAGS, [USUAL], False)])
    assert not tally.wrong, "\n".join(tally.wrong[:4])
    assert row in tally.rows, tally.unmodelled


@pytest.mark.slow
@pytest.mark.parametrize("row", MEANING_CASES)
def test_backward_and_on_other_shapes_and_types(row):
    settings = [(DOUBLES, [USUAL], True), (DOUBLES, EDGES, False), (OTHERS, [USUAL], False)]
    tally = at_fixed_sizes(MEANING_CASES[row], settings)
    assert not tally.wrong, "\n".join(tally.wrong[:4])
    assert row in tally.rows, tally.unmodelled


@pytest.mark.slow
@pytest.mark.parametrize("row", MEANING_CASES)
def test_at_symbolic_sizes(row):
    settings = [(DOUBLES, False, False), (DOUBLES, True, True), (BYTES, True, False)]
    tally = at_symbolic_sizes(MEANING_CASES[row], settings)
    assert not tally.wrong, "\n".join(tally.wrong[:4])
    assert (row in tally.rows) != (row in FIXED_SIZES_ONLY), set(tally.unmodelled)


@pytest.mark.parametrize("row", VIEW_CASES)
def test_a_view_at_symbolic_sizes(row):
    tally = at_symbolic_sizes(VIEW_CASES[row], [(DOUBLES, False, False), (DOUBLES, True, True)])
    assert not tally.wrong, "\n".join(tally.wrong[:4])
    assert row in tally.rows, set(tally.unmodelled)


@pytest.mark.parametrize(("row", "other"), [("maximum", "fmax"), ("floor", "trunc"), ("amax", "amin")])
def test_a_planted_wrong_meaning_is_caught(monkeypatch, row, other):
    monkeypatch.setitem(MEANINGS, row, MEANINGS[other])
    assert at_fixed_sizes(MEANING_CASES[row], [(DOUBLES, [USUAL], False)]).wrong
    assert at_symbolic_sizes(MEANING_CASES[row], [(DOUBLES, False, False)]).wrong
