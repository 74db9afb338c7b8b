"""`proofs export` and `proofs verify` on a whole-tensor proof."""

import json
import shutil
import subprocess
import sys

import pytest

from dpverify.base.queries import digest
from dpverify.proofs.document import queries_in

pytest.importorskip("torch")
pytestmark = pytest.mark.slow

SOURCE = """
import torch.distributed as dist
import dpverify as dv

INPUTS = {"x": dv.reals(4, 6000), "w": dv.reals(6000, 5000)}

@dv.distributed(lambda x, w: (x @ w).square().sqrt(), inputs=INPUTS, owners=2)
def rows(x, w, rank):
    y = x.chunk(2, 1)[rank] @ w.chunk(2)[rank]
    dist.all_reduce(y)
    return y.square().sqrt()
"""
STEPS = "rows.equals-reference.smt2"


def proofs(action, project):
    command = [sys.executable, "-m", "dpverify", "proofs", action, "out", "rows.py", "--jobs", "1"]
    run = subprocess.run(command, cwd=project, capture_output=True, text=True)
    return run.returncode, run.stdout + run.stderr


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / ".git").mkdir()
    (project / "rows.py").write_text(SOURCE)
    code, printed = proofs("export", project)
    assert (code, "has no export" in printed) == (0, False), printed
    return project


def test_it_holds_the_steps_once_with_the_lemmas_that_they_need_and_says_what_is_trusted(exported):
    texts = {path.name: path.read_text() for path in (exported / "out").iterdir()}
    assert all(words in texts[STEPS] for words in ("; An embedding.", "; A tiling by", "trusted", "scale_of_a_root"))
    assert not queries_in(texts["rows.no-error.smt2"]) and "rows/equals-reference" in texts["rows.no-error.smt2"]
    assert {query.status for query in queries_in(texts["rules.scale_of_a_root.smt2"])} == {"sat", "unsat"}
    assert "rules.regrouped_sum.smt2" in texts and "rules.masked_lookup.smt2" not in texts


def test_a_solver_confirms_it(exported):
    code, printed = proofs("verify", exported)
    assert (code, "confirms all" in printed) == (0, True), printed


def test_wrong_steps_fail_even_if_the_manifest_is_made_to_fit(exported, tmp_path):
    project = shutil.copytree(exported, tmp_path / "copy")
    steps, manifest = project / "out" / STEPS, project / "out" / "manifest.json"
    text = steps.read_text()
    text = text.replace("(< (- 1) a0 ", "(< 0 a0 ", 1)
    steps.write_text(text.replace("(assert (distinct 0 (+ 0 0 (* 1 ", "(assert (distinct 0 (+ 0 0 (* 2 ", 1))
    stored = json.loads(manifest.read_text())
    stored["files"][STEPS] = digest(steps.read_bytes())
    manifest.write_text(json.dumps(stored))
    code, printed = proofs("verify", project)
    assert (code, printed.count("is sat, not unsat")) == (1, 2), printed
