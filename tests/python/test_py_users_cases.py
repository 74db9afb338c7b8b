"""The users' own cases, through the command line."""

import json

import pytest

EXACT = "1..9007199254740991"


def refuted(properties):
    return {name: result["counterexample"] for name, result in properties.items() if result["verdict"] == "refuted"}


def test_reported_faults_are_refuted_as_brute_force_found_and_their_fixes_proved(shared, results):
    folder = shared / "python-cases" / "reported"
    found = results(folder, "--k", "1..64", "--owners", "1..16")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        examples = refuted(found[f"{name}.faulty"])
        assert sorted(examples) == sorted(expected["fails"]), name
        for prop, sizes in expected.get("smallest", {}).items():
            assert examples[prop]["values"].items() >= sizes.items(), name
        assert {result["verdict"] for result in found[f"{name}.faulty"].values()} <= {"proved", "refuted"}, name
        assert {result["verdict"] for result in found[f"{name}.mended"].values()} == {"proved"}, name


def test_three_in_four_fixes_are_proved_with_no_range(shared, results):
    folder = shared / "python-cases" / "reported"
    cases = json.loads((folder / "expected.json").read_text())
    # A mean has no k, and its open range of owners is the one checked above.
    found = results(*(f"{folder / name}.py::mended" for name, case in cases.items() if case["kind"] != "mean"))
    verdicts = [{result["verdict"] for result in properties.values()} for properties in found.values()]
    assert not any("refuted" in seen for seen in verdicts)
    assert verdicts.count({"proved"}) >= 0.75 * len(verdicts)


def test_layouts_are_proved_for_all_sizes(shared, results):
    for name, properties in results(shared / "python-cases" / "layouts.py").items():
        sizes = EXACT if name == "ceiling_blocks" else "1.."
        for result in properties.values():
            assert (result["verdict"], result["scope"]["k"], result["scope"]["owners"]) == ("proved", sizes, sizes)


def test_rare_faults_are_refuted(shared, results):
    found = results(shared / "python-cases" / "rare.py", "--timeout", 20)
    examples = {name: refuted(properties) for name, properties in found.items()}
    assert [name for name in found if not examples[name]] == []
    assert examples["offsets_wrap_at_31_bits"]["covered"]["values"] == {"k": 2**32 - 1, "owners": 2}
    assert examples["empty_tail_is_everything"]["exclusive"]["values"] == {"k": 1024, "owners": 1}
    assert examples["first_coordinate_lost_when_large"]["covered"]["values"] == {"k": 10**6 + 1, "owners": 1}
    assert examples["step_shrinks_with_length"]["coordinate-wise"]["values"] == {"k": 1000, "owners": 2}


@pytest.fixture(scope="module")
def torch_file(request):
    from importlib.util import find_spec

    if not find_spec("torch"):
        pytest.skip("torch is not installed")
    return request.config.rootpath / "examples" / "pytorch.py"


def test_torch_is_proved_unchanged_and_its_padding_repeats(torch_file, write, results):
    file = write(
        torch_file.read_text()
        + "\n@dv.partition\ndef repeats(k, owners, rank):\n    return sampler_padding(k, owners, rank)\n"
    )
    found = results(file)
    assert {name: example["values"] for name, example in refuted(found.pop("repeats")).items()} == {
        "exclusive": {"k": 1, "owners": 2}
    }
    assert len(found) == 4
    for name, properties in found.items():
        sizes = EXACT if name.startswith("sampler") else "1.."
        for result in properties.values():
            assert (result["verdict"], result["method"]) == ("proved", "symbolic")
            assert result["scope"] == {"k": sizes, "owners": sizes}
