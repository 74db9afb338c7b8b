"""The partitioned step beside the replicated one, on the built-in routines and on wrong ones."""

import importlib.util
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpverify import model
from dpverify.exec import POISON
from dpverify.ir.build import Builder, word
from dpverify.ir.terms import eq
from dpverify.listings.language.source import load
from dpverify.listings.training import collectives
from dpverify.listings.training.compare import step_difference
from dpverify.listings.training.job import Job
from dpverify.listings.training.probe import Probe
from dpverify.listings.training.workload import State

SIZES = {"k": 5, "owners": 3, "role": 0, "q": 2, "shared": 1, "s": 2, "samples": 2, "g": 1, "p": 1}
builtin = cache(model.program)


def builtin_at(name, sizes):
    return builtin(name)


def followed_by(routine, extra):
    """The built-in routines, with more commands at the end of one."""
    out = Builder()
    extra(out)
    edited = replace(builtin(routine), body=builtin(routine).body + out.block)
    return lambda name, sizes: edited if name == routine else builtin(name)


@settings(max_examples=60)
@given(
    sizes=st.fixed_dictionaries(
        {"k": st.integers(0, 9) | st.just(200), "owners": st.integers(1, 5), "role": st.integers(0, 4)}
        | dict.fromkeys(("q", "shared", "s", "samples"), st.integers(0, 3))
        | dict.fromkeys("gp", st.integers(0, 1))
    )
)
def test_the_builtin_step_equals_the_replicated_one(sizes):
    assert step_difference(builtin_at, {**sizes, "role": sizes["role"] % sizes["owners"]}, contracts=True) is None


def test_it_does_so_across_blocks():
    assert step_difference(builtin_at, {**SIZES, "k": 70_001}, contracts=True) is None


def test_the_first_wrong_word_is_named():
    wrong = followed_by("dpoProject", lambda out: out.store(word("gradient[].leaf", 1, 1), 0))
    found = step_difference(wrong, SIZES)
    assert (found.owner, found.coordinate, found.cell, found.at) == (1, 4, "owned[1]", None)
    assert found.message == (
        f"after step 1: owner 1's owned[1], parameter 4, should be {found.expected} but is {found.found}"
    )


def test_a_fault_is_a_difference_with_its_line():
    found = step_difference(followed_by("dpoOffer", lambda out: out.store(word("leaf", model.k + 1), 0)), SIZES)
    assert (found.cell, found.found) == ("leaf[6]", "writes leaf[6], but leaf has 6 words")
    assert found.at.file.endswith("test_whole_step.py")


@pytest.mark.parametrize(("claim", "claimants"), [(0, "no owner"), (2, "no owner"), (1, "owners 0, 1, 2")])
def test_assembly_needs_exactly_one_owner(claim, claimants):
    wrong = followed_by("dpoOffer", lambda out: out.store(word("assemble.leaf", model.k + 2), claim))
    found = step_difference(wrong, SIZES)
    assert (found.coordinate, found.found) == (2, claimants)


def test_state_that_only_the_second_step_needs_is_noticed():
    found = step_difference(followed_by("dpoUpdate", lambda out: out.store(word("one"), 0)), SIZES)
    assert found.message.startswith("after step 2")


def test_what_a_callback_may_overwrite_cannot_be_relied_on():
    wrong = followed_by("dpContribute", lambda out: out.copy(word("parameters"), word("contribution"), model.k))
    assert step_difference(wrong, {**SIZES, "owners": 1, "p": 0}) is not None


def test_another_order_of_addition_is_noticed(monkeypatch):
    add_up = collectives._add_up
    monkeypatch.setattr(collectives, "_add_up", lambda owners, *rest: add_up(owners[::-1], *rest))
    assert step_difference(builtin_at, {**SIZES, "k": 50, "owners": 5}) is not None


def negative_zero_for_others(out):
    with out.when(eq(model.role, 1)):
        out.store(word("assemble.leaf"), 2**63)


@pytest.mark.parametrize(
    ("routine", "extra", "cell", "expected"),
    [
        ("dpoProject", lambda out: out.store(word("gradient[].leaf", 1, 2), 2**63), "gradient[2].leaf[1]", "+0"),
        ("dpoOffer", negative_zero_for_others, "assemble.leaf[0]", "+0"),
        ("dpoUpdate", lambda out: out.store(word("assemble.result", 3), 7), "assemble.result[3]", "+0"),
        ("dpoProject", lambda out: out.store(word("leaf", model.k), 0), "leaf[5]", "2.0"),
    ],
    ids=["padding is -0", "an offer is -0", "gathered parameters are left", "the mass is cleared"],
)
def test_contracts_notice_what_the_result_hides(routine, extra, cell, expected):
    assert step_difference(followed_by(routine, extra), SIZES) is None
    found = step_difference(followed_by(routine, extra), SIZES, contracts=True)
    assert (found.cell, found.expected) == (cell, expected)
    assert found.message.startswith(f"in step 1, {routine}")


def test_the_probe_is_sensitive_to_every_input_and_no_other_coordinate():
    def updated(words):
        table, shared = words[:6].reshape(3, 2).copy(), words[6:8].copy()
        Probe().update(State(table[0], table[1:], shared), words[8:10], words[10], range(2))
        return table, shared

    def gradient(words):
        Probe().gradient(words[:4], words[4:], out := np.empty(4))
        return out

    words = np.zeros(11)
    for index in range(11):
        other = words.copy()
        other[index] = -0.0
        common = index in (6, 7, 10)
        table, shared = (a != b for a, b in zip(updated(words), updated(other), strict=True))
        assert table.tolist() == [[common or c == index % 2 for c in range(2)]] * 3
        assert shared.tolist() == [common] * 2
        assert (gradient(words) != gradient(other)).all()
    assert (gradient(np.full(5, np.nan)) == gradient(np.full(5, POISON, np.uint64).view(np.float64))).all()


@pytest.mark.parametrize("owners", [2, 3, 7])
def test_sample_counts_are_uneven_and_some_are_zero(owners):
    job = Job({**SIZES, "owners": owners}, model.MODES, "sgd", 4, 0)
    counts = [job.counts(step) for step in range(4)]
    assert len({sum(step) for step in counts}) == 1
    assert all(len(set(step)) > 1 for step in counts)
    assert 0 in counts[1]


@pytest.mark.parametrize(("g", "p"), model.MODES)
def test_the_benchmarks_baselines_do_the_same_work(g, p):
    spec = importlib.util.spec_from_file_location("executor", Path(__file__).parents[3] / "bench" / "executor.py")
    spec.loader.exec_module(bench := importlib.util.module_from_spec(spec))
    assert len(bench.time_step(load([]), {**SIZES, "g": g, "p": p}, 1)) == 4  # each asserts that memory ends alike
    assert len(bench.time_project(load([]), 101, 8, 1)) == 2
