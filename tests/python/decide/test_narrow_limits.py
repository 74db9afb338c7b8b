"""An open range may end where doubles stop being exact, but not where a narrower type does."""

import pytest

from dpverify.layouts.interpreter.run import Run

SOURCE = """
    @dv.forall(over={"n": "0.."})
    def claim(n):
        return int(n / 1) == n %s
"""


@pytest.fixture
def as_float32(monkeypatch):
    """The interpreter takes floats to be exact only as far as float32 is."""
    limit = Run.limit
    monkeypatch.setattr(Run, "limit", lambda run, term, bound, why: limit(run, term, min(bound, 2**24), why))


def test_a_range_may_end_where_doubles_do(write, check):
    (result,) = check(write(SOURCE % "")).results
    assert (result.verdict, result.scope) == ("proved", {"n": f"0..{2**53 - 1}"})


def test_an_end_from_float32_is_undecided_with_no_range_to_try(write, check, as_float32):
    (result,) = check(write(SOURCE % "")).results
    assert (result.verdict, result.scope) == ("undecided", {"n": f"0..{2**24 - 1}"})
    assert result.reason.endswith("a fault is likely there, though no run showed one")


def test_the_sizes_beyond_such_an_end_are_searched(write, check, as_float32):
    (result,) = check(write(SOURCE % "and n // 3 != 4096 * 4096"), hunt=True).results
    assert result.counterexample.values == {"n": 3 * 2**24}


def test_a_range_that_ends_before_it_is_proved(write, check, as_float32):
    (result,) = check(write((SOURCE % "").replace("0..", "0..1e7"))).results
    assert (result.verdict, result.method) == ("proved", "symbolic")


def test_an_overflow_at_the_first_size_beyond_is_the_smallest(write, check):
    source = """
        import numpy as np

        @dv.forall
        def claim(k):
            return int((np.array([k], dtype=np.int16) * 2)[0]) == 2 * k
    """
    (result,) = check(write(source), hunt=True).results
    assert (result.counterexample.values, result.counterexample.smallest) == ({"k": 16384}, True)
