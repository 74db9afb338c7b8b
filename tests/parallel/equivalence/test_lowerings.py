"""Each row of the table of lowerings says what torch's kernel does."""

import random

import pytest
import torch

from dpverify.parallel.equivalence.lowerings.table import LOWERINGS, lowering_of
from tests.parallel.equivalence.budget import ROUNDS, SEED
from tests.parallel.equivalence.calls import of_cases
from tests.parallel.equivalence.cases import CASES
from tests.parallel.equivalence.kernels import Tally
from tests.parallel.meanings.rows import EDGES, USUAL

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DOUBLES, NARROW = [torch.float64], [torch.int8, torch.bool]
OTHERS = [torch.float32, torch.bfloat16, torch.int64, torch.uint8]


def tally_of(row, calls, rounds):
    rng, tally = random.Random(f"{row} {SEED}"), Tally()
    for call in calls:
        tally.check(rng, call, rounds * ROUNDS)
    return tally


def own_calls(row, dtypes, points):
    """For a complex number, all that is done with it."""
    return [call for call in of_cases(CASES[row], dtypes, points) if row in (call.row, "complex")]


@pytest.mark.parametrize("row", LOWERINGS)
def test_on_other_data_layouts_and_shards(row):
    tally = tally_of(row, own_calls(row, DOUBLES + NARROW, [USUAL]), 4)
    assert not tally.wrong, "\n".join(tally.wrong[:3])
    assert tally.compared[row], f"no case is modelled: {tally.unmodelled}"


@pytest.mark.slow
@pytest.mark.parametrize("row", LOWERINGS)
def test_on_other_shapes_and_types(row):
    tally = tally_of(row, own_calls(row, DOUBLES, EDGES) + own_calls(row, OTHERS, [USUAL]), 1)
    assert not tally.wrong, "\n".join(tally.wrong[:3])
    assert tally.compared[row], f"no case is modelled: {tally.unmodelled}"


@pytest.mark.parametrize("row", [row for row in LOWERINGS if "attention" in row])
def test_attention_is_modelled_with_each_mask(row):
    calls = [call for call in own_calls(row, DOUBLES, [USUAL]) if call.kwargs.get("scale", 1) > 0]
    tally = tally_of(row, calls, 0)
    assert (tally.wrong, tally.unmodelled) == ([], {})
    assert tally.compared[row] >= len(calls) > 0


@pytest.mark.parametrize(("row", "other"), [("maximum", "fmax"), ("amax", "amin"), ("tril", "triu")])
def test_a_planted_wrong_lowering_is_caught(monkeypatch, request, row, other):
    request.addfinalizer(lowering_of.cache_clear)
    monkeypatch.setitem(LOWERINGS, row, LOWERINGS[other])
    lowering_of.cache_clear()
    assert tally_of(row, own_calls(row, DOUBLES, [USUAL]), 9).wrong
