"""What the provers say of random per-rank programs is what real runs show.

DPVERIFY_PROGRAMS sets how many there are, and DPVERIFY_SEED which. With `pytest -s`, the tally is printed as it grows.
"""

import os

import pytest

from dpverify.parallel.ops.meanings.table import MEANINGS
from tests.parallel.programs.generating import generate
from tests.parallel.programs.judging import Report, judge

pytestmark = pytest.mark.slow

_BATCH = 250


def test_verdicts_on_random_programs_agree_with_real_runs(tmp_path):
    programs = generate(int(os.environ.get("DPVERIFY_PROGRAMS", 60)), int(os.environ.get("DPVERIFY_SEED", 0)))
    report = Report()
    for start in range(0, len(programs), _BATCH):
        judge(programs[start : start + _BATCH], tmp_path, report)
        print(f"\n{report}\n{sum(os.times()[:4]):.0f} s of CPU", flush=True)
    assert not report.disagreements, "\n\n".join(report.disagreements[:3])
    assert all((report.count("proved"), report.count("refuted"), report.runs, report.evaluated))


def test_a_planted_wrong_meaning_is_caught(tmp_path, monkeypatch):
    monkeypatch.setitem(MEANINGS, "sum", MEANINGS["mean"])
    report = Report()
    judge(generate(8, 0), tmp_path, report)
    assert report.disagreements
