"""The release's reports still open whole and replay, and its proofs still verify."""

import json
import tarfile
from importlib import resources

import pytest

from dpverify.report import reader, render

REPORTS = ["listings.json", "python.json"]
FAULTS_OF_STEP = [
    "dpContribute/in-bounds",
    "dpContribute/frame-holds-sample",
    "dpContribute/numerators",
    "dpContribute/mass",
    "dpContribute/changes-nothing-else",
    "dpoProject/padding-zero",
    "step/equals-replicated",
]
FAULTS_OF_EXAMPLES = [
    "aligned_buckets.faulty/covered",
    "blocks.faulty/covered",
    "evaluation_loss.faulty/total-mass",
    "trust_ratio.faulty/coordinate-wise",
]


def listed(output, state):
    return [line.removeprefix(state).split()[0] for line in output.splitlines() if line.startswith(f"{state}  ")]


def with_keys_of(old, new):
    """The new document without the keys that the format has gained."""
    if isinstance(old, dict):
        return {key: with_keys_of(old[key], new[key]) for key in old}
    if isinstance(old, list):
        return [with_keys_of(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_opens_whole(released, name):
    stored = json.loads((released / name).read_text())
    rewritten = json.loads(render(reader.read(name), "json")) | {"version": stored["version"]}
    assert with_keys_of(stored, rewritten) == stored


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_meets_the_schema(released, name):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(resources.files("dpverify.report").joinpath("schema.json").read_text())
    jsonschema.validate(json.loads((released / name).read_text()), schema)


def test_a_report_of_listings_replays(released, break_step, command):
    status, output = command("replay", "listings.json")
    assert (status, listed(output, "mended")) == (0, FAULTS_OF_STEP)
    break_step()
    status, output = command("replay", "listings.json")
    assert (status, listed(output, "still fails")) == (1, FAULTS_OF_STEP)


def test_a_report_of_python_replays(released, command):
    status, output = command("replay", "python.json")
    assert (status, listed(output, "still fails")) == (1, FAULTS_OF_EXAMPLES)
    blocks = released / "blocks.py"
    blocks.write_text(blocks.read_text().replace("range(rank * size, (rank + 1) * size)", "range(rank, k, owners)"))
    assert listed(command("replay", "python.json")[1], "mended") == ["blocks.faulty/covered"]


@pytest.fixture
def exports(released):
    with tarfile.open("proofs.tar.xz") as archive:
        archive.extractall(filter="data")


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["of-step", "step.txt"], ["of-model"]], ids=["a listing", "the built-in model"])
def test_an_export_verifies(exports, command, arguments):
    status, output = command("proofs", "verify", *arguments, "--timeout", 600)
    assert (status, "confirms all" in output) == (0, True), output


@pytest.mark.slow
def test_an_export_is_stale_once_the_source_changes(released, exports, command):
    step = released / "step.txt"
    step.write_text(step.read_text().replace("(fill theirs per", "(fill theirs (succ per)"))
    assert command("check", "step.txt", "--timeout", 600)[0] == 0
    status, output = command("proofs", "verify", "of-step", "step.txt", "--timeout", 600)
    assert (status, "dpverify proofs export" in output) == (1, True), output
