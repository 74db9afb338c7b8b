"""The users' own cases."""

import json

import pytest

EXACT = "1..9007199254740991"


def refuted(properties):
    return {name: result["counterexample"] for name, result in properties.items() if result["verdict"] == "refuted"}


@pytest.fixture(scope="module")
def reported(shared):
    """Each case's file, with what brute force found."""
    folder = shared / "python-cases" / "reported"
    return {folder / f"{name}.py": case for name, case in json.loads((folder / "expected.json").read_text()).items()}


@pytest.mark.parametrize("means", [False, True])
def test_reported_faults_are_refuted_as_brute_force_found_and_their_fixes_proved(reported, results, means):
    cases = {file: case for file, case in reported.items() if (case["kind"] == "mean") == means}
    # Each number of owners is a proof of its own for a mean, and the later ones differ only in taking longer.
    found = results(*cases, "--k", "1..64", "--owners", "1..6" if means else "1..16")
    for file, expected in cases.items():
        name = file.stem
        examples = refuted(found[f"{name}.faulty"])
        assert sorted(examples) == sorted(expected["fails"]), name
        for prop, sizes in expected.get("smallest", {}).items():
            assert examples[prop]["values"].items() >= sizes.items(), name
        assert {result["verdict"] for result in found[f"{name}.faulty"].values()} <= {"proved", "refuted"}, name
        assert {result["verdict"] for result in found[f"{name}.mended"].values()} == {"proved"}, name


def test_three_in_four_fixes_are_proved_with_no_range(reported, check):
    files = [file for file, case in reported.items() if case["kind"] != "mean"]  # a mean has no k
    verdicts = {}
    for result in check([f"{file}::mended" for file in files]).results:
        verdicts.setdefault(result.subject, set()).add(result.verdict)
    assert not any("refuted" in seen for seen in verdicts.values())
    assert [*verdicts.values()].count({"proved"}) >= 0.75 * len(files)


def test_layouts_are_proved_for_all_sizes(shared, results):
    for name, properties in results(shared / "python-cases" / "layouts.py").items():
        sizes = EXACT if name == "ceiling_blocks" else "1.."
        for result in properties.values():
            assert (result["verdict"], result["scope"]["k"], result["scope"]["owners"]) == ("proved", sizes, sizes)


@pytest.mark.slow
@pytest.mark.lengthy
def test_rare_faults_are_refuted(shared, check):
    broken = [
        *("offsets_wrap_at_31_bits/covered", "empty_tail_is_everything/exclusive", "float_boundaries/covered"),
        *("first_coordinate_lost_when_large/covered", "counts_saturate/total-mass", "*/coordinate-wise"),
    ]
    results = check(shared / "python-cases" / "rare.py", hunt=True, only=broken).results
    assert [result.verdict for result in results] == ["refuted"] * 7
    sizes = {result.subject: result.counterexample.values for result in results}
    assert sizes["offsets_wrap_at_31_bits"] == {"k": 2**32 - 1, "owners": 2}
    assert sizes["empty_tail_is_everything"] == {"k": 1024, "owners": 1}
    assert sizes["first_coordinate_lost_when_large"] == {"k": 10**6 + 1, "owners": 1}
    assert sizes["step_shrinks_with_length"] == {"k": 1000, "owners": 2}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "failures"),
    [
        pytest.param(
            "forall.py",
            {
                "wrong_padded_to_the_lcm/holds": {"owners": 2, "size": 1, "alignment": 2},
                "wrong_empty_shard_starts_inside/holds": {"k": 1, "owners": 3, "rank": 2},
            },
            id="forall",
        ),
        pytest.param(
            "contracts.py",
            {
                "wrong_forgot_to_shard/few-repeats": {"k": 2, "owners": 2},
                "wrong_seed_differs_by_rank/covered": {"k": 2, "owners": 2},
                "wrong_seed_differs_by_rank/few-repeats": {"k": 2, "owners": 2},
                "wrong_resumes_in_reverse/same-as": {"k": 1, "owners": 2, "saved": 1},
                "wrong_empty_tensor_takes_a_slot/covered": {
                    "k": 1,
                    "owners": 1,
                    "tensors": 2,
                    "numels[0]": 0,
                    "numels[1]": 1,
                },
            },
            id="contracts",
        ),
    ],
)
def test_wrong_claims_are_refuted_at_their_smallest_and_all_else_is_proved(shared, check, file, failures):
    pytest.importorskip("torch")
    results = check(shared / "python-cases" / file).results
    examples = {f"{r.subject}/{r.property}": r.counterexample for r in results if r.counterexample}
    assert {name: example.values for name, example in examples.items() if example.smallest} == failures
    assert {result.method for result in results if not result.counterexample} == {"symbolic"}
