"""The prover's verdicts on random loop nests, held against running every small size."""

import pytest

from tests.prover import random_programs


@pytest.mark.slow
def test_the_prover_agrees_with_exhaustive_execution_of_random_programs():
    assert set(random_programs.search(200, 0)) >= {"proved", "refuted"}  # each program's verdict is checked as it runs


@pytest.mark.slow
def test_random_programs_catch_a_prover_that_skips_races(monkeypatch):
    random_programs.skip_races(monkeypatch)
    with pytest.raises(AssertionError, match="false proof|summary of"):
        random_programs.search(500, 0, shrink=False)
