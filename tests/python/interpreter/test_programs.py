"""Random programs: whatever the interpreter accepts must agree with Python."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.python.interpreter.random_programs import WRITERS, agreeing_runs

PROGRAMS = 30


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
def test_random_programs_mean_what_python_does(writer):
    if writer == "torch":
        pytest.importorskip("torch")
    compared = []

    @settings(max_examples=PROGRAMS, phases=[Phase.generate])  # a smaller seed gives no smaller program
    @given(st.integers(0, 2**32))
    def hold(seed):
        compared.append(agreeing_runs(writer, seed))

    hold()
    assert sum(map(bool, compared)) >= PROGRAMS // 5, "too few programs are modelled for this test to mean much"
