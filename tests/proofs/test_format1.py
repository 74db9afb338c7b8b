"""An export by release 0.1.0, which does not say what it was made from, against today's prover and a changed one."""

import tarfile
from pathlib import Path

import pytest

from dpverify.base.ranges import EVERY
from dpverify.listings.language import source
from dpverify.listings.prover import summary
from dpverify.proofs import format1
from dpverify.smt import Scope

RELEASE = Path(__file__).parents[1] / "release"
PADDING = "dpoProject.padding-zero.smt2"


@pytest.fixture(scope="module")
def exported():
    with tarfile.open(RELEASE / "proofs.tar.xz") as archive:
        files = [member for member in archive if member.isfile() and "of-step/" in member.name]
        return {Path(member.name).name: archive.extractfile(member).read().decode() for member in files}


@pytest.fixture(params=["today's prover", "other summaries"])
def damaged(request, tmp_path, monkeypatch):
    """The names of the files that are found wanting, for the release's listing after an edit."""
    if request.param == "other summaries":
        monkeypatch.setattr(summary.Summary, "_fresh", lambda self, kind, f=summary.Summary._fresh: f(self, kind) + "x")

    def find(files, old="", new=""):
        text = (RELEASE / "project" / "step.txt").read_text()
        assert old in text
        (tmp_path / "step.txt").write_text(text.replace(old, new))
        return [
            name for name, _ in format1.damage(files, source.load([str(tmp_path / "step.txt")]), Scope(EVERY, EVERY))
        ]

    return find


def test_it_is_the_proof_of_the_same_source(exported, damaged):
    assert damaged(exported) == []


def test_it_is_stale_once_a_command_changes(exported, damaged):
    assert "dpoProject.in-bounds.smt2" in damaged(exported, "(fill theirs per", "(fill theirs (succ per)")


def test_missing_extra_and_edited_files_are_named(exported, damaged):
    files = dict(exported)
    files[PADDING] = files[PADDING].replace("(push 1)\n", "(push 1)\n(assert false)\n")
    files["binary64.counting.smt2"] += "\n"
    files["other.smt2"] = files.pop("dpoMeans.total-mass.smt2")
    assert set(damaged(files)) == {PADDING, "binary64.counting.smt2", "other.smt2", "dpoMeans.total-mass.smt2"}
