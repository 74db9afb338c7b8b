"""`proofs export` and `proofs verify`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dpverify.base.suite import Options
from dpverify.proofs import export, folder
from dpverify.proofs.document import Document, Query
from dpverify.solver import recheck

COMMITTED = Path(__file__).parents[2] / "proofs"
PADDING = "dpoProject.padding-zero.smt2"


def contents(path):
    return {file.name: file.read_text() for file in path.iterdir()}


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_committed_proofs_are_todays_export(tmp_path, command, jobs):
    assert command("proofs", "export", tmp_path, "--jobs", jobs)[0] == 0
    assert contents(tmp_path) == contents(COMMITTED)


def test_the_z3_program_gives_each_stated_answer():
    z3 = shutil.which("z3", path=Path(sys.executable).parent) or shutil.which("z3") or pytest.skip("no z3 program")
    for file in COMMITTED.glob("*.smt2"):
        answers = subprocess.run([z3, file], capture_output=True, text=True, timeout=300).stdout.split()
        assert answers == re.findall(r"\(set-info :status (\w+)\)\n\(check-sat\)", file.read_text()) != [], file.name


def test_verify_says_when_it_has_no_second_solver(command, monkeypatch):
    monkeypatch.setattr(recheck, "has_cvc5", lambda: False)
    code, printed = command("proofs", "verify", COMMITTED)
    assert code == 0
    assert "cvc5 is not installed" in printed


def test_a_missing_extra_or_edited_file_fails_even_if_it_is_still_unsatisfiable(tmp_path, command):
    copy = shutil.copytree(COMMITTED, tmp_path / "proofs")
    (copy / PADDING).write_text((copy / PADDING).read_text().replace("(push 1)", "(push 1)(assert false)"))
    (copy / "dpoMeans.total-mass.smt2").rename(copy / "other.smt2")
    code, printed = command("proofs", "verify", copy)
    assert code == 1
    assert re.search(f"{PADDING}:\\d+: stale or edited", printed)
    assert "total-mass.smt2: missing" in printed and "other.smt2: not an obligation" in printed


def test_the_proof_of_other_source_is_stale(listing, command):
    code, printed = command("proofs", "verify", COMMITTED, listing())
    assert code == 1
    assert "stale" in printed


def test_an_export_claims_no_more_than_the_check_does(listing, tmp_path, command):
    path = listing("(word all k)", "(word all (naturalMultiply k (naturalLess k 100)))")
    code, printed = command("proofs", "export", tmp_path / "out", path, "--k", "1..64")
    assert code == 0 and "for k 1..64" in printed
    assert "; For k 1..64, owners 1.., " in (tmp_path / "out" / "step.equals-replicated.smt2").read_text()


def test_wrong_source_has_no_proof_to_export(listing, tmp_path, command):
    assert command("proofs", "export", tmp_path / "out", listing("(fill theirs per", "(fill theirs 0"))[0] == 1
    assert not (tmp_path / "out").exists()


def test_export_removes_only_its_own_old_files(tmp_path):
    (tmp_path / "theirs.smt2").write_text("(check-sat)")
    folder.write(str(tmp_path), [Document("a/old", "a claim", [])])
    folder.write(str(tmp_path), export.lemmas()[:1])
    assert sorted(contents(tmp_path)) == ["binary64.adding-zero.smt2", "index.md", "theirs.smt2"]


@pytest.mark.parametrize("use_cvc5", [False, True])
def test_a_solver_that_disagrees_is_reported(use_cvc5):
    if use_cvc5:
        pytest.importorskip("cvc5")
    false = Document("a/b", "a false claim", [Query(["no"], "(declare-const x Int)(assert (> x 0))\n")])
    assert list(folder.solve([false], Options(), use_cvc5)) == [
        (false, "expected unsat, but the answers are sat", True)
    ]
