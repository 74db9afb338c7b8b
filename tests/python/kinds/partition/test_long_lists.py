"""Lists that are kept as runs behave as real ones, and a failure is confirmed with real ones where they fit."""

from fractions import Fraction

import numpy as np
import pytest

import dpverify as dv
from dpverify.layouts.kinds.partition.runs import Repeat, Runs
from dpverify.layouts.kinds.partition.shards import shard_of

VALUES = {
    "NumPy integer": np.int32(4),
    "absent NumPy integer": np.int64(5),
    "float": 4.0,
    "float between": 4.5,
    "fraction": Fraction(6),
    "boolean": False,
    "NaN": float("nan"),
    "text": "4",
    "padding": None,
    "repeated NumPy integer": np.int8(11),
}


@pytest.mark.parametrize("name", VALUES)
def test_runs_find_what_a_list_finds(name):
    runs, value = Runs([range(0, 10, 2), Repeat(11, 3)]), VALUES[name]
    real = [*runs]
    assert (value in runs, runs.count(value)) == (value in real, real.count(value))
    assert runs.find(value) == (real.index(value) if value in real else None)


def test_numpy_integers_repeat_runs_and_arrays_do_not_join_them():
    runs = Runs([range(3)])
    assert [*(np.int64(2) * runs)] == [*(runs * np.int64(2))] == [0, 1, 2] * 2
    with pytest.raises(TypeError):
        np.arange(3) + runs


def test_numpy_integers_in_a_long_shard_are_coordinates():
    shard = shard_of(Runs([range(5000), Repeat(np.int64(5000), 1)]), 5001)
    assert type(shard[5000]) is int


def covered(file, k):
    (result,) = dv.check(file, k=k, owners=1, only="*/covered", jobs=1, timeout=600).results
    return result


@pytest.mark.slow
@pytest.mark.lengthy
def test_a_failure_that_only_the_stand_ins_have_is_not_reported(write, check):
    file = write("""
        import pickle

        @dv.partition
        def shard(k, owners, rank):
            mine = list(range(k))
            return mine[1:] if k > 2_100_000 and b"Runs" in pickle.dumps(type(mine)) else mine
    """)
    (result,) = check(file, hunt=True, k="2100001..", owners=1, only="*/covered").results
    assert result.verdict == "undecided"
    assert "fails with stand-ins for its long lists, but not with the real ones" in result.reason


@pytest.mark.slow
@pytest.mark.lengthy
@pytest.mark.parametrize(("k", "notes"), [pytest.param(2_100_001, 0, id="fits"), pytest.param(2**32, 1, id="too long")])
def test_the_report_says_when_the_real_lists_were_not_built(write, k, notes):
    result = covered(write("@dv.partition\ndef shard(k, owners, rank):\n    return list(range(k))[1:]\n"), k)
    assert result.verdict == "refuted"
    assert sum("stand-ins" in note for note in result.notes) == notes
