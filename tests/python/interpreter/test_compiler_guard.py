"""A function behind torch's guard against its compiler is the one that torch calls, whatever name it has taken."""

import pytest

pytest.importorskip("torch")
pytestmark = pytest.mark.slow

SOURCE = """
import functools, torch
import dpverify as dv

def whole(k, owners, rank):
    return range(rank, k, owners)

def capped(k, owners, rank):
    return range(rank, min(k, 100_000), owners)

{made}
guarded(1, 1, 0)

@dv.partition
def f(k, owners, rank):
    return guarded(k, owners, rank)
"""
CASES = {
    "plain": ("guarded = torch._disable_dynamo(whole)", "proved"),
    "renamed": ("guarded = functools.wraps(whole)(torch._disable_dynamo(capped))", "refuted"),
    "calls_what_another_guard_kept": (
        "torch._disable_dynamo(capped)(1, 1, 0)\nguarded = torch._disable_dynamo(functools.wraps(capped)(whole))",
        "refuted",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_about_the_function_that_runs(write, results, name):
    made, verdict = CASES[name]
    assert results(write(SOURCE.format(made=made)), "--only", "f/covered")["f"]["covered"]["verdict"] == verdict
