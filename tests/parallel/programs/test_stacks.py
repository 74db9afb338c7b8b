"""What the whole-tensor prover says of random parallel models is what real runs show.

DPVERIFY_STACKS sets how many there are, and DPVERIFY_SEED which. With `pytest -s`, the tally is printed.
"""

import os

import pytest

from tests.parallel.programs.layers import Stack
from tests.parallel.programs.stacks import generate, judge

pytestmark = pytest.mark.slow


def test_verdicts_on_random_stacks_agree_with_real_runs(tmp_path):
    count = int(os.environ.get("DPVERIFY_STACKS", 24))
    report = judge(generate(count, int(os.environ.get("DPVERIFY_SEED", 0))), tmp_path)
    print(report)
    assert not report.disagreements, "\n".join(report.disagreements)
    assert report.verdicts["right", "proved"] >= 0.8 * count / 2, "\n".join(report.unproved)
    assert report.verdicts["wrong", "refuted"] >= 0.5 * count / 2, report


def test_the_rounding_that_a_cancelling_sum_leaves_is_no_difference(tmp_path):
    stacks = [
        Stack("sequence", "features", ("relu",), "some labels", None, "sgd"),
        Stack("data", "features", ("silu",), "some labels", "length", "sgd", k=5),
    ]
    report = judge(stacks, tmp_path)
    assert not report.disagreements, "\n".join(report.disagreements)
    assert report.verdicts["right", "proved"] == len(stacks)
