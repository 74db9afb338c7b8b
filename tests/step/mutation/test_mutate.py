"""`mutate`, shown to catch a contract that is too weak."""

import json

import pytest

from dpverify import model
from dpverify.listings.mutation import judge
from dpverify.listings.mutation.edits import edits

EDITS = {"dpContribute": 94, "dpoProject": 74, "dpoMeans": 63, "dpoUpdate": 209, "dpoOffer": 62}


@pytest.mark.parametrize("routine", model.ROUTINES)
def test_each_edit_of_a_routine_changes_it(routine):
    body = model.program(routine).body
    assert [edit.block != body for edit in edits(body)] == [True] * EDITS[routine]


@pytest.mark.slow
def test_mutate_says_what_catches_each_edit_and_runs_the_survivors(command):
    code, printed = command("mutate", "--only", "dpoProject", "--format", "json")
    fates = {(edit["edit"], edit["fate"], edit["detail"]) for edit in json.loads(printed)["edits"]}
    assert code == 0
    assert ("command dropped", "caught", "dpoProject/padding-zero") in fates
    assert {fate for _, fate, _ in fates} == {"caught", "harmless"}


@pytest.mark.slow
def test_mutate_shows_a_contract_that_is_too_weak(command, monkeypatch):
    monkeypatch.setattr(judge, "CONTRACTS", [p for p in judge.CONTRACTS if p.full_name != "dpoProject/mass"])
    code, printed = command("mutate", "--only", "dpoProject", "--owners", "1..2", "--k", "1..2")
    assert code == 1
    assert any(line.startswith("SURVIVING") and "command dropped" in line for line in printed.splitlines())
