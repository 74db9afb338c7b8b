"""`crosscheck`, shown to catch bugs planted in the prover and in the executor."""

import numpy as np
import pytest

from dpverify.ir.terms import FALSE
from dpverify.ir.vector import sweeps
from dpverify.listings.prover import goals
from tests.prover.random_programs import skip_races

# Each slot takes its left neighbour's word, which an earlier round has just written.
RACE = (
    "(fill theirs per",
    "(dpEach per (lambda unrestricted i : Nat . (dpCopy (word theirs (succ i)) (word theirs i) dpWord))",
)


@pytest.mark.slow
def test_crosscheck_finds_no_disagreement_on_right_or_wrong_source(listing, command):
    assert command("crosscheck", "--examples", 8)[0] == 0
    code, printed = command("crosscheck", listing(*RACE), "--examples", 8)
    assert code == 0
    assert "Not proved, and so not run" in printed


@pytest.mark.slow
def test_crosscheck_catches_and_shrinks_a_prover_that_skips_bounds(listing, command, monkeypatch):
    monkeypatch.setattr(goals, "_legal", lambda *_: ~FALSE)
    code, printed = command("crosscheck", listing("(fill offer (naturalAdd k k)", "(fill offer (naturalMultiply 3 k)"))
    assert code == 1
    assert "dpoOffer/in-bounds at k=1, owners=1, role=0, q=0" in printed and "a bug in dpverify" in printed


@pytest.mark.slow
def test_crosscheck_catches_a_prover_that_skips_races(listing, command, monkeypatch):
    skip_races(monkeypatch)
    code, printed = command("crosscheck", listing(*RACE), "--k", "1..4", "--owners", "1..2")
    assert code == 1
    assert "the prover's summary of" in printed


def test_crosscheck_catches_an_executor_that_computes_wrongly(command, monkeypatch):
    monkeypatch.setitem(sweeps._OPERATIONS, "divide", np.multiply)
    code, printed = command("crosscheck", "--k", "1..4", "--owners", "1..2")
    assert code == 1
    assert "two paths" in printed
