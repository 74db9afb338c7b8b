"""A check of listings written for these tests: a correct step, and wrong ones with their smallest counterexamples."""

import pytest

import dpverify as dv
from dpverify import smt
from dpverify.base.results import name_of
from dpverify.listings import verdicts
from dpverify.solver import decide

WIDE = {"k": "1..", "owners": "1.."}
LEAST = {"k": 1, "owners": 1, "role": 0, "q": 0, "shared": 0, "s": 0, "samples": 0, "g": 0, "p": 0}
GUARD = "(naturalLess coordinate k)"


def one(path, name, **options):
    (result,) = dv.check(path, only=name, **options).results
    return result


@pytest.mark.parametrize("own", [False, True], ids=["built-in model", "listing"])
def test_a_correct_step_is_proved_for_all_sizes(listing, own):
    report = dv.check(listing() if own else None, k="1..64", owners="1..16")
    assert {(r.verdict, r.method) for r in report.results} == {("proved", "symbolic")}
    assert all(r.scope == WIDE for r in report.results)
    fixed = {"ownership/owned-exactly-once", "dpoProject/padding-zero", "dpoMeans/total-mass", "step/equals-replicated"}
    assert fixed < {name_of(r) for r in report.results}


def test_k_may_be_zero():
    assert {r.scope["k"] for r in dv.check(k="0..").results} == {"0.."}


@pytest.mark.parametrize(
    ("old", "new", "name", "sizes", "line", "cell", "expected", "found"),
    [
        (
            "(fill theirs per",
            "(fill theirs (naturalDivideUnchecked k owners)",
            "dpoProject/padding-zero",
            {"owners": 2, "g": 1},
            55,
            "gradient[1].leaf[0]",
            "+0",
            "its old contents",
        ),
        (
            GUARD,
            "(naturalLess coordinate (succ k))",
            "dpoProject/padding-zero",
            {"owners": 2, "g": 1},
            59,
            "gradient[1].leaf[0]",
            "+0",
            "leaf[1], the mass",
        ),
        (
            "(word mine (dpoPerOwner k owners))",
            "(word mine (naturalDivideUnchecked k owners))",
            "dpoMeans/total-mass",
            {"owners": 2, "g": 1},
            77,
            "update[1]",
            "gradient[0].result[0] / gradient[0].result[1]",
            "gradient[0].result[0] / gradient[0].result[0]",
        ),
        (
            "(naturalMultiply j s)",
            "j",
            "dpContribute/frame-holds-sample",
            {"s": 2, "samples": 2},
            38,
            "contribution[1]",
            "samples[2]",
            "samples[1]",
        ),
        (
            "(fill sums (succ k)",
            "(fill sums k",
            "dpContribute/mass",
            {},
            35,
            "leaf[1]",
            "+0",
            "its old contents",
        ),
        (
            "(naturalMultiply row (dpoPerOwner k owners))",
            "row",
            "dpoUpdate/results-kept",
            {"k": 2, "q": 1, "p": 1},
            105,
            "owned[2]",
            "update[2] after call 0",
            "update[3] after call 0",
        ),
        (
            "(dpoWhen p (dpoRetire",
            "(dpoWhen 1 (dpoRetire",
            "dpoUpdate/changes-nothing-else",
            {},
            104,
            "assemble.result[0]",
            "as it was",
            "+0",
        ),
        (
            "coordinate) 1\n",
            "coordinate) (succ index)\n",
            "dpoOffer/ownership-words",
            {"k": 2},
            120,
            "assemble.leaf[3]",
            "the integer 1",
            "the integer 2",
        ),
    ],
    ids=[
        "padding not cleared",
        "guard too wide",
        "mass read from a slot",
        "sample stride dropped",
        "mass not cleared",
        "row stride dropped",
        "retired without p",
        "wrong ownership word",
    ],
)
def test_a_wrong_cell_is_found_at_the_smallest_sizes(listing, old, new, name, sizes, line, cell, expected, found):
    example = one(listing(old, new), name).counterexample
    assert example.values == LEAST | sizes
    assert (example.line, example.cell, example.expected, example.found) == (line, cell, expected, found)
    assert example.replayed and example.smallest
    assert any(slot.mark not in ("ok", "padding") for row in example.layout.rows for slot in row.slots)


@pytest.mark.parametrize(
    ("old", "new", "sizes", "message"),
    [
        ("(word theirs per)", "(word theirs (succ per))", {"g": 1}, "writes gradient[0].leaf[2], but"),
        ("(word theirs per)", "(succ theirs)", {"g": 1}, "not word-aligned"),
        ("(word theirs per)", "(naturalAdd theirs theirs)", {"g": 1}, "not one region's base plus an offset"),
        ("(word theirs per)", "per", {"g": 1}, "not one region's base plus an offset"),
        ("layout) k) dpWord", "layout) k) 4", {"g": 1}, "not a whole number of words"),
        ("(dpoGradientAt layout owner)", "(dpoGradientAt layout (succ owner))", {"g": 1}, "the list has 1 entry"),
        ("(fill theirs per", "(fill theirs (naturalDivideUnchecked per owner)", {"g": 1}, "divides by zero"),
    ],
    ids=["past the end", "unaligned", "two bases", "no base", "half a word", "past the list", "division by zero"],
)
def test_a_fault_refutes_every_property_of_its_routine(listing, old, new, sizes, message):
    results = dv.check(listing(old, new), only="dpoProject").results
    assert {r.verdict for r in results} == {"refuted"}
    assert results[0].counterexample.values == LEAST | sizes
    assert message in results[0].counterexample.message


def test_a_fault_shows_even_when_only_another_property_is_asked_for(listing):
    path = listing("(word theirs per)", "(word theirs (succ per))")
    assert one(path, "dpoProject/padding-zero").verdict == "refuted"


def test_the_counterexample_is_the_smallest_in_the_range(listing):
    path = listing(GUARD, "(naturalLess coordinate (succ k))")
    values = one(path, "dpoProject/padding-zero", k="6..", owners="3,6").counterexample.values
    assert (values["owners"], values["k"]) == (3, 7)


def test_a_late_fault_is_refuted_and_a_range_below_it_is_proved_with_a_note(listing):
    path = listing(GUARD, f"(naturalMultiply {GUARD} (naturalLess coordinate 4000))")
    assert one(path, "dpoProject/numerators").counterexample.values == LEAST | {"k": 4001, "g": 1}
    result = one(path, "dpoProject/numerators", k="1..64")
    assert (result.verdict, result.scope) == ("proved", {"k": "1..64", "owners": "1.."})
    assert "k=4001" in result.notes[0]


def test_a_fault_too_large_to_run_is_undecided_and_named(listing):
    path = listing(GUARD, f"(naturalMultiply {GUARD} (naturalLess coordinate {2**40}))")
    result = one(path, "dpoProject/numerators")
    assert result.verdict == "undecided"
    assert f"k={2**40 + 1}" in result.reason


def test_another_owners_sample_count_is_not_this_ones(listing):
    path = listing("SamplesOf c u system me", "SamplesOf c u system 0")
    assert one(path, "dpContribute/in-bounds").counterexample.values == LEAST | {"owners": 2, "role": 1, "s": 1}


def test_a_sum_that_skips_its_plus_zero_is_told_by_minus_zero(listing):
    gradient = "(word (word (word frame k) s) i)"
    path = listing(
        f"(dpAdd (word sums i) (word sums i) {gradient})",
        f"(nat-eliminate Commands (dpCopy (word sums i) {gradient} dpWord) (lambda unrestricted a : Nat ."
        f" (lambda unrestricted b : Nat . (dpAdd (word sums i) (word sums i) {gradient}))) j)",
    )
    assert one(path, "dpContribute/numerators").counterexample.values == LEAST | {"samples": 1}


def test_a_property_about_nothing_is_not_a_pass(command):
    assert one(None, "dpoProject/mass", owners="1").verdict == "proved"
    verdicts = {r.property: r.verdict for r in dv.check(only="dpoProject", k="4,8", owners="1,2,4").results}
    assert verdicts["padding-zero"] == "vacuous"
    assert command("check", "--only", "dpoProject/padding-zero", "--owners", "1")[0] == 2


def test_unknown_is_not_a_proof(monkeypatch):
    monkeypatch.setattr(decide, "_solve", lambda *_: decide.Answer("unknown"))
    decide._attempt.cache_clear()
    assert {r.verdict for r in dv.check(only="dpoMeans", k="1..2", owners="1..2").results} == {"undecided"}


@pytest.mark.slow
def test_a_model_that_runs_correctly_is_not_a_refutation(monkeypatch):
    monkeypatch.setattr(smt.goals, "holds", lambda *_: smt.Goal.of("a false alarm", smt.TRUE))
    assert one(None, "dpoMeans/total-mass").verdict == "undecided"


def test_a_solver_that_overruns_is_killed(monkeypatch, command):
    monkeypatch.setattr(verdicts, "goals", lambda *_: [None for _ in iter(int, 1) if False])
    code, printed = command("check", "--only", "dpoMeans/in-bounds", "--timeout", "0.2")
    assert code == 3
    assert "stopped after 0.2 s" in printed
