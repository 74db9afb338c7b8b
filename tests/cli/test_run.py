"""`dpverify run` in one process."""

import json
import re
import shlex
import tracemalloc
from pathlib import Path

import pytest

from dpverify.cli import main
from dpverify.cli import run as command
from dpverify.listings.training import footprint

DOCS = Path(__file__).parents[2] / "docs" / "running.md"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(arguments):
        return main(["run", *shlex.split(arguments)]), *capsys.readouterr()

    return invoke


def rows(out):
    return [re.split(r"\s{2,}", line) for line in out.splitlines() if re.match(r"g=\d p=\d  ", line)]


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
def test_every_mode_learns_alike(run, optimizer):
    status, out, _ = run(f"--k 101 --owners 3 --steps 10 --optimizer {optimizer} --set s=4")
    assert status == 0
    assert [row[0] for row in rows(out)] == ["g=0 p=0", "g=0 p=1", "g=1 p=0", "g=1 p=1"]
    ((first, last),) = {(float(row[1]), float(row[2])) for row in rows(out)}
    assert last < first
    assert "bit for bit" in out


def test_partitioning_parameters_shrinks_the_state(run):
    _, out, _ = run("--k 1e5 --owners 4 --steps 1 --set g=1")
    assert [(row[0], row[3]) for row in rows(out)] == [("g=1 p=0", "1.2 MB"), ("g=1 p=1", "600.0 kB")]


def test_the_seed_decides_the_run(run):
    first, again, other = (rows(run(f"--k 9 --set g=0 --set p=0 --seed {seed}")[1]) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "arguments",
    ["--k 0", "--k 1 --owners 5", "--set q=0 --set s=0", "--set q=5 --set shared=4 --set samples=0 --set role=3"],
)
def test_edge_sizes(run, arguments):
    assert run(f"--k 7 {arguments}")[0] == 0


def test_a_wrong_helper_exits_1_with_the_first_word(run, tmp_path):
    (tmp_path / "owns.txt").write_text(
        "def dpoOwns = (lambda unrestricted n : Nat . (lambda unrestricted r : Nat .\n"
        "(lambda unrestricted c : Nat . 1)))"
    )
    status, out, _ = run("owns.txt --k 4 --owners 2 --set g=0 --set p=1")
    assert status == 1
    assert out.splitlines()[-1] == (
        "g=0 p=1, in step 1, dpoOffer: owner 0's assemble.leaf[5], the ownership word of coordinate 1, "
        "should be +0 but is the integer 1"
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--k 1..4", "one whole number"),
        ("--owners 0", "1 or more"),
        ("--steps 0", "1 or more"),
        ("--set g=2", "0 or 1"),
        ("--set sampels=2", "samples"),
        ("--set role=4", "below --owners"),
        ("--optimizer adam --set q=1", "needs q of at least 2"),
        ("--owners 1 --set samples=0", "total mass is 0"),
    ],
)
def test_bad_usage(run, arguments, cause):
    status, out, err = run(arguments)
    assert (status, out) == (2, "")
    assert cause in err


@pytest.mark.parametrize("size", ["--k 7e13", "--k 1e90", "--owners 1e12", "--set samples=1e15", "--set q=1e15"])
def test_what_will_not_fit_is_refused_before_it_is_allocated(run, monkeypatch, size):
    monkeypatch.setattr(command.Job, "train", None)
    status, _, err = run(size)
    assert status == 2
    assert "is available" in err


def test_a_process_limit_counts_as_the_memory_available(monkeypatch):
    monkeypatch.setattr(footprint.resource, "getrlimit", lambda kind: (12345, 12345))
    assert footprint.available_bytes() == 12345


@pytest.mark.parametrize("arguments", ["--owners 1", "--owners 5", "--owners 2 --set q=9"])
def test_the_estimate_bounds_the_memory_used(run, monkeypatch, arguments):
    estimates, estimate = [], command.Job.needed_bytes
    monkeypatch.setattr(command.Job, "needed_bytes", lambda *args: estimates.append(estimate(*args)) or 0)
    run("--k 1 --steps 1")  # imports all that a run needs
    tracemalloc.start()
    try:
        assert run(f"--k 1e5 --steps 1 {arguments}")[0] == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= estimates[-1] <= 1.5 * peak


@pytest.mark.slow
def test_every_edit_of_the_listings_gets_its_exit_status(run, shared, tmp_path):
    listings = {path.name: path.read_bytes().decode() for path in (shared / "listings").iterdir()}
    wrong = []
    cases = [json.loads(line) for line in (shared / "listing-edits.jsonl").read_text().splitlines()]
    for case in cases:
        files = listings | case.get("extra", {})
        if edit := case.get("edit"):
            text = files[edit["file"]]
            files[edit["file"]] = text[: edit["start"]] + edit["new"] + text[edit["end"] :]
        (tmp_path / case["name"]).mkdir()
        for name, text in files.items():
            (tmp_path / case["name"] / name).write_bytes(text.encode())
        at = case.get("fails_at", {"k": 3, "owners": 2})
        more = "--set samples=502 --steps 1" if case["name"].startswith("samples-past") else ""
        if run(f"{case['name']} --k {at['k']} --owners {at['owners']} {more}")[0] != (case["verdict"] == "refuted"):
            wrong.append(case["name"])
    assert cases and wrong == []


def test_the_manuals_examples(run, tmp_path):
    """Losses are left out: NumPy does not promise the same random numbers in every release."""

    def without_losses(text):
        return re.sub(r"(?m)^(g=\d p=\d)  +\S+ +\S+ +", r"\1 ", text)

    page = DOCS.read_text()
    (tmp_path / "per.txt").write_text(re.search(r"```text\n(def .*?)```", page, re.DOTALL)[1])
    examples = re.findall(r"```console\n\$ dpverify run (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 2
    for arguments, shown in examples:
        assert without_losses(run(arguments)[1]) == without_losses(shown)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
