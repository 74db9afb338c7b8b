"""The checks on dpverify itself: random programs, `crosscheck` and `mutate`, each shown to catch a planted bug."""

import json

import numpy as np
import pytest

from dpverify import model
from dpverify.ir.terms import FALSE
from dpverify.ir.vector import sweeps
from dpverify.prover import goals, summary
from dpverify.step.mutation import judge
from dpverify.step.mutation.edits import edits
from tests.step import random_programs

# Each slot takes its left neighbour's word, which an earlier round has just written.
RACE = (
    "(fill theirs per",
    "(dpEach per (lambda unrestricted i : Nat . (dpCopy (word theirs (succ i)) (word theirs i) dpWord))",
)


def skip_races(monkeypatch):
    """The planted bug: a round is taken to read memory as it was before the loop."""
    monkeypatch.setattr(summary.Summary, "round_start", lambda self, loop, rounds, j, before: before)


def test_the_prover_agrees_with_exhaustive_execution_of_random_programs():
    verdicts = random_programs.search(200, 0)
    assert verdicts["proved"] > 25 and verdicts["refuted"] > 25


def test_random_programs_catch_a_prover_that_skips_races(monkeypatch):
    skip_races(monkeypatch)
    with pytest.raises(AssertionError, match="false proof|summary of"):
        random_programs.search(500, 0, shrink=False)


def test_crosscheck_finds_no_disagreement_on_right_or_wrong_source(listing, command):
    assert command("crosscheck", "--examples", 8)[0] == 0
    code, printed = command("crosscheck", listing(*RACE), "--examples", 8)
    assert code == 0
    assert "Not proved, and so not run" in printed


def test_crosscheck_catches_and_shrinks_a_prover_that_skips_bounds(listing, command, monkeypatch):
    monkeypatch.setattr(goals, "_legal", lambda *_: ~FALSE)
    code, printed = command("crosscheck", listing("(fill offer (naturalAdd k k)", "(fill offer (naturalMultiply 3 k)"))
    assert code == 1
    assert "dpoOffer/in-bounds at k=1, owners=1, role=0, q=0" in printed and "a bug in dpverify" in printed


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


def test_mutate_makes_over_300_edits_of_the_model():
    inlined = len(list(edits(model.program("dpoMeans").body)))
    assert sum(len(list(edits(model.program(name).body))) for name in model.ROUTINES) - inlined > 300


def test_mutate_says_what_catches_each_edit_and_runs_the_survivors(command):
    code, printed = command("mutate", "--only", "dpoProject", "--format", "json")
    fates = {(edit["edit"], edit["fate"], edit["detail"]) for edit in json.loads(printed)["edits"]}
    assert code == 0
    assert ("command dropped", "caught", "dpoProject/padding-zero") in fates
    assert {fate for _, fate, _ in fates} == {"caught", "harmless"}


def test_mutate_shows_a_contract_that_is_too_weak(command, monkeypatch):
    monkeypatch.setattr(judge, "CONTRACTS", [p for p in judge.CONTRACTS if p.full_name != "dpoProject/mass"])
    code, printed = command("mutate", "--only", "dpoProject", "--owners", "1..2", "--k", "1..2")
    assert code == 1
    assert any(line.startswith("SURVIVING") and "command dropped" in line for line in printed.splitlines())
