"""`proofs export` and `proofs verify` on listings and on the built-in model."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

COMMITTED = Path(__file__).parents[2] / "proofs"
PADDING = "dpoProject.padding-zero.smt2"


def contents(path):
    return {file.name: file.read_text() for file in path.iterdir()}


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_committed_proofs_are_todays_export(tmp_path, command, jobs):
    assert command("proofs", "export", tmp_path, "--jobs", jobs)[0] == 0
    assert contents(tmp_path) == contents(COMMITTED)


@pytest.mark.slow
def test_the_z3_program_gives_each_stated_answer():
    z3 = shutil.which("z3", path=Path(sys.executable).parent) or shutil.which("z3") or pytest.skip("no z3 program")
    files = sorted(COMMITTED.glob("*.smt2"))
    assert files
    for file in files:
        answers = subprocess.run([z3, file], capture_output=True, text=True, timeout=300).stdout.split()
        assert answers == re.findall(r"\(set-info :status (\w+)\)\n\(check-sat\)", file.read_text()) != [], file.name


def test_a_missing_extra_or_edited_file_fails_even_if_it_is_still_unsatisfiable(tmp_path, command):
    copy = shutil.copytree(COMMITTED, tmp_path / "proofs")
    (copy / PADDING).write_text((copy / PADDING).read_text().replace("(push 1)", "(push 1)(assert false)"))
    (copy / "dpoMeans.total-mass.smt2").rename(copy / "other.smt2")
    code, printed = command("proofs", "verify", copy)
    assert code == 1
    assert f"{PADDING}: stale or edited" in printed
    assert "total-mass.smt2: missing" in printed and "other.smt2: not an obligation" in printed


def test_the_proof_of_other_source_is_stale(listing, command):
    code, printed = command("proofs", "verify", COMMITTED, listing())
    assert code == 1
    assert "stale: the step's code has changed" in printed


@pytest.mark.slow
def test_an_export_follows_the_code_and_not_its_layout(listing, tmp_path, command, unsolved):
    assert command("proofs", "export", tmp_path / "out", listing())[0] == 0
    spaced = listing("(fill theirs per", "(fill   theirs per", extra="Some prose.")
    assert command("proofs", "verify", tmp_path / "out", spaced)[0] == 0
    changed = listing("(word all k)", "(word all (naturalAdd k 0))")
    assert command("proofs", "verify", tmp_path / "out", changed)[0] == 1


@pytest.mark.slow
def test_an_export_claims_no_more_than_the_check_does(listing, tmp_path, command):
    path = listing("(word all k)", "(word all (naturalMultiply k (naturalLess k 100)))")
    code, printed = command("proofs", "export", tmp_path / "out", path, "--k", "1..64")
    assert code == 0 and "for k 1..64" in printed
    assert "; For k 1..64, owners 1.., " in (tmp_path / "out" / "step.equals-replicated.smt2").read_text()
    code, printed = command("proofs", "verify", tmp_path / "out", path, "--k", "1..80")
    assert code == 1 and "stale: it was made for k 1..64" in printed


def test_wrong_source_has_no_proof_to_export(listing, tmp_path, command):
    assert command("proofs", "export", tmp_path / "out", listing("(fill theirs per", "(fill theirs 0"))[0] == 1
    assert not (tmp_path / "out").exists()
