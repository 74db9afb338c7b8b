"""The users' own code with collectives, and the project's example."""

import json
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[4] / "examples" / "sharded_step.py"
MANY_PATHS = ("expert_return_not_unsorted", "variance_merge_assumes_halves")
FOR_ALL_SIZES = (
    "empty_padding_in_norm",
    "masked_rank_zero_over_zero",
    "short_last_shard_in_all_gather",
    "zero_pads_by_remainder",
)


@pytest.fixture
def cases(shared):
    return shared / "python-cases" / "distributed"


@pytest.mark.lengthy
def test_the_example_is_proved_for_all_sizes_and_cvc5_agrees(command, tmp_path):
    exported = command("proofs", "export", tmp_path / "proofs", EXAMPLE, "--timeout", 300)
    assert exported.returncode == 0, exported.stdout + exported.stderr
    verified = command("proofs", "verify", tmp_path / "proofs", EXAMPLE, "--timeout", 300)
    assert verified.returncode == 0 and "confirms all" in verified.stdout, verified.stdout + verified.stderr


@pytest.mark.lengthy
def test_faults_are_refuted_where_gloo_first_fails(cases, results):
    expected = json.loads((cases / "faults" / "expected.json").read_text())
    smallest = {
        (f"{name}.faulty", prop): sizes
        for name, case in expected.items()
        for prop, sizes in case["smallest"].items()
        if name not in MANY_PATHS
    }
    files = [cases / "faults" / f"{name}.py" for name in expected if name not in MANY_PATHS]
    only = [word for subject, prop in smallest for word in ("--only", f"{subject}/{prop}")]
    found = results(*files, *only, "--k", "1..6", "--owners", "1..4", "--timeout", 300)
    assert smallest and {key: found[key[0]][key[1]]["counterexample"]["values"] for key in smallest} == smallest


def test_fixes_are_proved_for_all_sizes(cases, results):
    found = results(*(f"{cases}/faults/{name}.py::mended" for name in FOR_ALL_SIZES), "--timeout", 300)
    assert [{result.get("method") for result in each.values()} for each in found.values()] == [{"symbolic"}] * 4


def test_torchs_own_wrappers(cases, results):
    names = ("ddp_backward", "fsdp2_sgd_step", "dtensor_mean", "torch_bug_uneven_mse_loss")
    found = results(
        *(f"{cases}/installed_torch.py::{name}" for name in names), "--k", 3, "--owners", 2, "--timeout", 300
    )
    verdicts = {f"{name}/{prop}": result["verdict"] for name, each in found.items() for prop, result in each.items()}
    assert verdicts.pop("torch_bug_uneven_mse_loss/equals-reference") == "refuted"
    assert set(verdicts.values()) == {"proved"}
