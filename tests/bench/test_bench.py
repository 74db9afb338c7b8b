import importlib.util
import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def bench(monkeypatch):
    """Imports a module of bench/, which is not installed."""
    pytest.importorskip("psutil")
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"bench.{name}")


@pytest.fixture
def python(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return lambda *words: subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("peer", "package", "more"),
    [
        ("loop", "sys", []),
        ("per_size", "z3", []),
        ("per_size", "z3", ["fresh"]),
        ("sampled", "hypothesis", []),
        ("concolic", "crosshair", []),
    ],
    ids=["plain loop", "one solver", "a solver a size", "Hypothesis", "CrossHair"],
)
def test_a_peer_passes_right_code_and_catches_a_fault(python, peer, package, more):
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    assert python(f"bench.peers.{peer}", "5", "3", "none", *more).returncode == 0
    caught = python(f"bench.peers.{peer}", "5", "3", "common", *more)
    assert (caught.returncode, caught.stderr) == (1, "")
    k, owners = map(int, re.findall(r"\d+", caught.stdout))
    assert k % owners


SUMS = """
import torch.distributed as dist
import dpverify as dv

INPUTS = {"x": dv.reals("owners", "k")}

def single(x):
    return x.mean(0)

def halved(x, rank):
    dist.all_reduce(x[rank])
    return x[rank] / min(dist.get_world_size(), 2)
"""


@pytest.mark.slow
@pytest.mark.lengthy
@pytest.mark.parametrize("peer", ["threaded", "forked", "torchrun"])
def test_a_peer_with_ranks_catches_a_fault_only_where_it_is(python, tmp_path, peer):
    pytest.importorskip("torch")
    (tmp_path / "sums.py").write_text(SUMS)
    passed, caught = (python(f"bench.peers.{peer}", "sums.py", "halved", "1", owners) for owners in "23")
    assert (passed.returncode, passed.stdout) == (0, ""), passed.stderr
    assert (caught.returncode, "differs from the reference" in caught.stdout) == (1, True), caught.stderr


@pytest.mark.parametrize(
    ("status", "seconds", "verdict"),
    [(0, 4, "met"), (0, 6, "**MISSED**"), (3, 1, "**MISSED**")],
    ids=["a quick proof", "a slow proof", "quickly undecided"],
)
def test_only_a_proof_can_beat_the_threaded_tests(bench, status, seconds, verdict):
    ours, theirs = bench("processes").Run(status, seconds, seconds, ""), bench("processes").Run(0, 10, 10, "")
    stage = SimpleNamespace(
        race=lambda names, *_, **__: dict(zip(names, (ours, ours, theirs), strict=True)), run=lambda *_: theirs
    )
    assert bench("distributed").on_the_grid(stage, Path("case.py"), (64, 16), 1)[0][-1] == f"at least 2: {verdict}"


@pytest.mark.parametrize(
    ("status", "cpu", "verdict"),
    [(0, 6.5, "met"), (0, 7, "**MISSED**"), (3, 3, "**MISSED**")],
    ids=["the same cost", "growth that the import would hide", "quickly undecided"],
)
def test_a_wider_model_must_be_proved_at_the_same_cost(bench, status, cpu, verdict):
    run = bench("processes").Run
    runs = {"import": run(0, 3, 3, ""), "base": run(0, 6, 6, ""), "WIDTH": run(status, cpu, cpu, "")}
    assert bench("models").growth(runs, "WIDTH", 4096)[-1] == f"at most 1.2: {verdict}"


@pytest.mark.parametrize(
    ("name", "status", "peak", "met"),
    [("mended", 0, 1e9, True), ("faulty", 1, 1e9, True), ("faulty", 0, 1e9, False), ("mended", 0, 5e9, False)],
)
def test_a_kind_needs_its_verdict_within_the_memory(bench, name, status, peak, met):
    stage = SimpleNamespace(peak_memory=lambda *_, **__: (status, peak))
    assert bench("kinds").measured(stage, Path("case.py"), name)[-1].endswith(": met") == met


def test_each_size_of_the_example_can_be_changed(bench):
    models = bench("models")
    lines = models.resized(dict.fromkeys(models.BASE, 7)).splitlines()
    assert {f"{name} = 7" for name in models.BASE} <= set(lines)
    with pytest.raises(ValueError, match="DEPTH"):
        models.resized({"DEPTH": 1})


@pytest.mark.slow
def test_the_rare_fault_is_the_same_for_the_peers_and_for_dpverify(bench, python):
    routines = bench("peers.routines")
    sizes = [(k, owners) for k in range(1, 65) for owners in range(1, 17)]
    assert [size for size in sizes if not routines.holds(*size, routines.PER_OWNER["rare"])] == [(61, 13)]

    check = "dpverify", "check", str(ROOT / "bench/faults/rare.txt"), "--only", "dpoMeans/total-mass", "--format=json"
    (result,) = json.loads(python(*check, "--k", "1..64", "--owners", "1..16").stdout)["results"]
    assert {"k": 61, "owners": 13}.items() <= result["counterexample"]["values"].items()
    assert python(*check, "--k", "1..60,62..64", "--owners", "1..16").returncode == 0


def test_writing_a_part_replaces_that_part_alone(bench):
    page = bench("page")
    text = page.PAGE.read_text(encoding="utf-8")
    for part in bench("__main__").PARTS:
        before, after = text.split(f"<!-- {part} -->")[0], text.split(f"<!-- end of {part} -->")[1]
        twice = page.splice(page.splice(text, part, "old"), part, r"new \1")
        assert twice == f"{before}<!-- {part} -->\nnew \\1\n<!-- end of {part} -->{after}"
    with pytest.raises(ValueError, match="found them 0 times"):
        page.splice(text, "absent", "")


def test_reports_are_compared_on_all_but_their_times(bench):
    def report(k, seconds):
        return bench("targets").without_times(json.dumps({"results": [{"values": {"k": k}, "seconds": seconds}]}))

    assert report(1, 0.1) == report(1, 0.2) != report(2, 0.2)


def test_a_stage_counts_children_and_takes_no_crash_for_a_verdict(bench, tmp_path):
    stage = bench("processes").Stage(tmp_path)
    child = "import time; words = b'x' * 10**8; time.sleep(0.5)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert stage.peak_memory([sys.executable, "-c", parent])[1] > 10**8
    forking = "import os, time; words = b'x' * 10**8; os.fork(); time.sleep(0.5)"
    assert 10**8 < stage.peak_memory([sys.executable, "-c", forking], proportional=True)[1] < 1.5 * 10**8
    assert stage.run([sys.executable, "-c", "import time; time.sleep(60)"], cap=0.1).status is None
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        stage.run([sys.executable, "-c", "1 / 0"])
