"""No parameter and no step of a script goes uncompared without a word."""

import pytest

from tests.parallel.scripts.training import check, failures

pytestmark = pytest.mark.slow
lengthy = pytest.mark.lengthy

LOOSE = {
    "setup": """
        scale = torch.ones(4, device="cuda", requires_grad=True)
        model.register_forward_hook(lambda module, x, y: y * scale)
    """,
    "optimizer": "torch.optim.SGD([*model.parameters(), scale], lr=0.1)",
}


def test_a_tensor_of_no_module_may_drift(tmp_path):
    assert failures(check(tmp_path, **LOOSE))["replicas-agree"].startswith("refuted: after step 1, on rank 1, scale[")


@lengthy
def test_a_tensor_of_no_module_is_proved(tmp_path):
    reduce = "for p in [*model.parameters(), scale]:\n    dist.all_reduce(p.grad, op=dist.ReduceOp.AVG)"
    assert not failures(check(tmp_path, "--against ''", reduce=reduce, **LOOSE))


@lengthy
def test_a_shard_of_master_weights_is_no_replica(tmp_path):
    parts = {
        "setup": """
            flat = nn.utils.parameters_to_vector(model.parameters()).detach()
            mine = nn.Parameter(flat.chunk(world)[rank].clone())
        """,
        "optimizer": "torch.optim.SGD([mine], lr=0.1)",
        "reduce": """
            mine.grad, whole = torch.empty_like(mine), torch.cat([p.grad.flatten() for p in model.parameters()])
            dist.reduce_scatter_tensor(mine.grad, whole, op=dist.ReduceOp.AVG)
        """,
        "after": """
            dist.all_gather_into_tensor(flat, mine.data)
            nn.utils.vector_to_parameters(flat.clone(), model.parameters())
            model.zero_grad()
        """,
    }
    assert not failures(check(tmp_path, "--against ''", **parts))


@lengthy
def test_a_script_with_no_parameter_is_undecided(tmp_path):
    model = "weight = torch.ones(6, device='cuda', requires_grad=True)\nmodel = lambda x: x @ weight"
    said = failures(
        check(tmp_path, "--against ''", model=model, optimizer="torch.optim.SGD([torch.ones(6)])", reduce="")
    )
    assert "no parameter was found" in said["replicas-agree"] and "equals-reference" in said


@lengthy
def test_a_module_around_the_model_on_one_rank_hides_no_drift(tmp_path):
    said = failures(check(tmp_path, ready="keeper = rank or nn.ModuleDict({'net': model})", reduce=""))
    assert "net.0.bias, which may be the one that rank 1 calls 0.bias" in said["replicas-agree"]


@lengthy
def test_steps_before_the_first_backward_pass_do_not_count(tmp_path):
    said = failures(check(tmp_path, ready="optimizer.step()\noptimizer.step()", reduce=""))
    assert said["replicas-agree"].startswith("refuted: after step 1,")


@lengthy
def test_an_optimizer_that_takes_no_step_is_named(tmp_path):
    results = check(tmp_path, ready="critic = nn.Linear(2, 2).cuda()\nlater = torch.optim.SGD(critic.parameters())")
    assert any("takes none of the steps" in text for text in results["replicas-agree"].assumptions)
