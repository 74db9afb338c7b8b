"""`proofs export` and `proofs verify` on Python."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dpverify.base.queries import TRIVIAL
from dpverify.proofs.document import queries_in
from dpverify.solver import decide, recheck, smtlib

SHARDS = """
import dpverify as dv
from sizes import block

@dv.partition
def blocks(k, owners, rank):
    size, start = block(k, owners), 0
    for _ in range(rank):
        start += size
    if owners < 0:
        return [0]
    return range(min(start, k), min(start + size, k))
"""
SIZES = "def block(k, owners):\n    return -(-k // owners)\n"
KINDS = """
import dpverify as dv

@dv.mean(owners="1..2")
def mean(sums, counts):
    return sum(map(sum, sums)) / sum(map(sum, counts))

@dv.optimizer
def sgd(params, state, shared, means, rate):
    return params - rate * means, state, shared

@dv.partition(k="1..3", owners="1..2")
def printed(k, owners, rank):
    return eval("range(rank, k, owners)")
"""
LOSING = "\n@dv.partition\ndef losing(k, owners, rank):\n    return range(rank, k - 1, owners)\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    (folder / "shards.py").write_text(SHARDS)
    (folder / "sizes.py").write_text(SIZES)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def proofs(project, command):
    return lambda action, *more: command("proofs", action, "out", *(more or ["shards.py"]), "--jobs", 1)


def scripts(path):
    return {query.script for query in queries_in(Path(path).read_text())}


def test_each_file_has_every_unsat_that_its_proof_alone_would_get(proofs, command, project, monkeypatch):
    assert proofs("export")[0] == 0

    def logged(context, script, *rest, solve=decide._solve):
        answer = solve(context, script, *rest)
        with open(project / "log", "a") as log:
            log.write((json.dumps(script.text) + "\n") * (answer.status == "unsat"))
        return answer

    monkeypatch.setattr(decide, "_solve", logged)
    decide._attempt.cache_clear()
    assert command("check", "shards.py", "--only", "blocks/exclusive")[0] == 0  # the last of four to be exported
    solved = set(map(json.loads, (project / "log").read_text().splitlines()))
    assert solved == scripts("out/blocks.exclusive.smt2") - {TRIVIAL}
    assert any("(assert (>= 0 (+ size.owners 1)))" in script for script in solved), "the branch that is never taken"


@pytest.mark.slow
@pytest.mark.parametrize("use_cvc5", [False, True], ids=["z3", "cvc5"])
def test_a_solver_confirms_the_export(proofs, monkeypatch, use_cvc5):
    if use_cvc5:
        pytest.importorskip("cvc5")
    monkeypatch.setattr(recheck, "has_cvc5", lambda: use_cvc5)
    assert proofs("export")[0] == 0
    code, printed = proofs("verify")
    assert (code, "confirms all" in printed, "cvc5 is not installed" in printed) == (0, True, not use_cvc5)


def test_results_with_no_export_are_named(proofs, project):
    (project / "kinds.py").write_text(KINDS)
    code, printed = proofs("export", "kinds.py")
    assert code == 0
    assert scripts("out/mean.no-error.smt2")
    assert "sgd/coordinate-wise has no export: its proof used no solver" in printed
    assert "printed/covered has no export: it was proved by running each size" in printed
    assert "| printed/covered | it was proved by running each size |" in (project / "out" / "index.md").read_text()


def test_a_refuted_result_fails_the_command_unless_it_is_known(proofs, project):
    (project / "shards.py").write_text(SHARDS + LOSING)
    code, printed = proofs("export")
    assert (code, "losing/covered has no export: it is refuted" in printed) == (1, True)
    (project / "pyproject.toml").write_text('[tool.dpverify]\nknown-failures = ["losing/covered"]\n')
    assert proofs("export")[0] == 0


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("shards.py", "owners < 0", "owners < 1", "shards.py has changed"),
        ("sizes.py", "-(-k // owners)", "(k + owners - 1) // owners", "sizes.py has changed"),
        ("shards.py", "def blocks", "def chunks", "it has nothing on chunks"),
        ("out/blocks.covered.smt2", "(assert", "(assert false)(assert", "blocks.covered.smt2: stale or edited"),
    ],
    ids=["the target", "a module that it imports", "a name", "a proof file"],
)
def test_a_change_makes_it_stale(proofs, project, file, old, new, message):
    assert proofs("export")[0] == 0
    (project / file).write_text((project / file).read_text().replace(old, new))
    code, printed = proofs("verify")
    assert (code, message in printed) == (1, True), printed


def test_it_verifies_in_another_checkout_with_other_line_endings(proofs, project, monkeypatch, unsolved):
    assert proofs("export")[0] == 0
    moved = shutil.copytree(project, project.parent / "moved")
    for file in (*moved.glob("*.py"), *moved.glob("out/*")):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.chdir(moved)
    assert proofs("verify")[0] == 0


@pytest.mark.slow
def test_it_verifies_after_the_prover_changes(proofs, monkeypatch):
    assert proofs("export")[0] == 0
    monkeypatch.setattr(decide, "symbol", lambda name, symbol=smtlib.symbol: symbol("new." + name))
    monkeypatch.setattr(smtlib, "symbol", decide.symbol)
    monkeypatch.setattr(decide, "_attempt", decide._attempt.__wrapped__)
    assert proofs("verify")[0] == 0


def test_a_wrong_answer_in_todays_proof_fails_even_if_the_export_is_right(proofs, monkeypatch):
    assert proofs("export")[0] == 0

    def wrong(formula, how, attempt=decide._attempt):
        return attempt(formula, how)._replace(script="(assert true)\n")

    monkeypatch.setattr(decide, "_attempt", wrong)
    monkeypatch.setattr(recheck, "answers", lambda asked, _: ["sat" if "true" in s else "unsat" for s in asked])
    code, printed = proofs("verify")
    assert (code, "this release's own blocks.covered.smt2" in printed) == (1, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [("[]", "not a manifest"), ('{"what": "dpverify proofs, format 3"}', "a later release")],
    ids=["damaged", "too new"],
)
def test_a_manifest_that_cannot_be_read_is_an_input_error(proofs, project, text, message):
    (project / "out").mkdir()
    (project / "out" / "manifest.json").write_text(text)
    code, printed = proofs("verify")
    assert (code, message in printed) == (2, True)


SUMS = """
import torch.distributed as dist
import dpverify as dv

@dv.distributed(lambda x: x.sum(0), inputs={"x": dv.reals("owners", "k")})
def total(x, rank):
    dist.all_reduce(x[rank])
    return x[rank]
"""


@pytest.mark.slow
def test_a_proof_of_code_with_collectives_is_exported_and_confirmed(project):
    pytest.importorskip("torch")
    (project / "sums.py").write_text(SUMS)
    for action in ("export", "verify"):
        command = [sys.executable, "-m", "dpverify", "proofs", action, "out", "sums.py"]
        run = subprocess.run(command, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
    assert scripts("out/total.equals-reference.smt2") and "confirms all" in run.stdout
    assert "sums.py" in [source["name"] for source in json.loads(Path("out/manifest.json").read_text())["sources"]]
