"""What a script's properties come to."""

import pytest

from tests.parallel.scripts.training import check, failures, run

pytestmark = pytest.mark.slow
lengthy = pytest.mark.lengthy

AGAINST = "--against ''"
UNSEEDED = "model = nn.Sequential(nn.Linear(6, 4), nn.LayerNorm(4)).cuda()"
BROADCAST = "for p in model.parameters():\n    dist.broadcast(p.data, 0)"
SPLIT = """
    class Split(nn.Module):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.up = nn.Parameter(torch.randn(6, 8).chunk(world, 1)[{position}].clone())
            self.down = nn.Parameter(torch.randn(8, 3).chunk(world, 0)[{position}].clone())

        def forward(self, x):
            whole = torch.randn(8, 6, generator=torch.Generator().manual_seed(step)).cuda()
            out = (whole @ self.up).tanh() @ self.down
            if {reduces}:
                dist.all_reduce(out.data)
            return out

    model = Split().cuda()
"""


def test_a_right_script_is_proved_from_any_start(tmp_path):
    results = check(tmp_path, AGAINST, model=UNSEEDED, ready=BROADCAST)
    assert not failures(results) and len(results) == 5
    assert any("first 2 steps" in text for text in results["equals-reference"].assumptions)


def test_a_gradient_that_is_never_reduced_drifts(tmp_path):
    results = check(tmp_path, reduce="for p in model[0].parameters():\n    dist.all_reduce(p.grad)")
    assert list(failures(results)) == ["replicas-agree"]
    found = results["replicas-agree"].counterexample
    assert found.message.startswith("after step 1, on rank 1, 1.") and "but rank 0 has" in found.message
    assert (found.origin.module, found.origin.phase, found.origin.wrong) == ("1", "backward", ("1.weight", "1.bias"))


def test_a_sum_in_the_place_of_a_mean_is_not_what_one_rank_trains(tmp_path):
    results = check(tmp_path, AGAINST, reduce="for p in model.parameters():\n    dist.all_reduce(p.grad)")
    assert list(failures(results)) == ["equals-reference"]
    found = results["equals-reference"].counterexample
    assert found.message.startswith("in step 1, on rank 0") and "2 times" in found.origin.relation


def test_a_hang_shows_the_step_and_the_collectives(tmp_path):
    found = check(tmp_path, after="if rank == 0 and step == 1:\n    dist.barrier()")["collectives-match"].counterexample
    assert found.message.startswith("after step 2, rank 0 calls barrier")
    assert [lane.end for lane in found.timeline.lanes] == ["hangs", "hangs"]


def test_replicas_that_differ_from_the_start_give_both_causes(tmp_path):
    said = failures(check(tmp_path, model=UNSEEDED))
    assert list(said) == ["replicas-agree"] and said["replicas-agree"].startswith("undecided")
    assert "--sharded" in said["replicas-agree"] and "one seed or a broadcast" in said["replicas-agree"]


@lengthy
def test_a_parameter_that_starts_as_a_constant_is_any_number(tmp_path):
    """With a bias of zeros, adding it on each rank would change nothing in the one step that is checked."""
    results = check(
        tmp_path,
        f"{AGAINST} --steps 1",
        ready="model.register_forward_hook(lambda m, x, y: y + (world - 1) * m[1].bias.detach())",
    )
    assert results["equals-reference"].verdict == "refuted"


@lengthy
def test_a_copy_from_before_the_broadcast_keeps_its_own_values(tmp_path):
    results = check(
        tmp_path,
        model=UNSEEDED,
        ready=f"anchor = model[0].weight.detach().clone()\n{BROADCAST}",
        after="model[0].weight.data.lerp_(anchor, 0.1)",
    )
    assert results["replicas-agree"].verdict == "refuted"


@lengthy
def test_a_rate_that_differs_between_ranks_is_found_in_the_optimizer(tmp_path):
    results = check(tmp_path, after="optimizer.param_groups[0]['lr'] = 0.1 / (1 + rank)")
    found = results["replicas-agree"].counterexample
    assert found.message.startswith("after step 2") and found.origin.phase == "optimizer"


@lengthy
@pytest.mark.parametrize("position", ["rank", "world - 1 - rank"])
def test_shards_are_located_by_their_values(tmp_path, position):
    flags = f"{AGAINST} --sharded up --sharded 'd*'"
    assert not failures(check(tmp_path, flags, model=SPLIT.format(position=position, reduces=True), reduce=""))
    results = check(tmp_path, flags, model=SPLIT.format(position=position, reduces=False), reduce="")
    assert results["equals-reference"].verdict == "refuted"


@lengthy
def test_each_shard_is_located_by_itself(tmp_path):
    """The rows of the second weight belong to the other rank's columns of the first."""
    model = SPLIT.replace("{position}", "rank", 1).format(position="world - 1 - rank", reduces=True)
    results = check(tmp_path, f"{AGAINST} --sharded up --sharded down", model=model, reduce="")
    assert results["equals-reference"].verdict == "refuted"


@lengthy
def test_a_shard_that_is_not_named_is_undecided(tmp_path):
    said = failures(check(tmp_path, AGAINST, model=SPLIT.format(position="rank", reduces=True), reduce=""))
    assert all(text.startswith("undecided") and "--sharded" in text for text in said.values())
    assert {"replicas-agree", "equals-reference"} <= said.keys()


@lengthy
def test_an_optimizer_may_reduce_the_gradients_itself(tmp_path):
    setup = """
        class Reducing(torch.optim.Optimizer):
            def step(self):
                for p in self.param_groups[0]["params"]:
                    dist.all_reduce(p.grad, op=dist.ReduceOp.{})
                    p.data -= 0.1 * p.grad
    """
    parts = {"optimizer": "Reducing(model.parameters(), {})", "reduce": ""}
    assert not failures(check(tmp_path, AGAINST, setup=setup.format("AVG"), **parts))
    assert check(tmp_path, AGAINST, setup=setup.format("SUM"), **parts)["equals-reference"].verdict == "refuted"


@lengthy
def test_a_wait_for_what_comes_after_the_last_step_is_no_hang(tmp_path):
    meet = "if step == 2 and rank == {}:\n    dist.barrier()"
    said = failures(check(tmp_path, reduce=meet.format(0), after=meet.format(1)))
    assert said["collectives-match"].startswith("undecided") and "raise --steps" in said["collectives-match"]


@lengthy
def test_a_rank_that_exits_is_a_fault(tmp_path):
    said = failures(check(tmp_path, after="if rank == 1:\n    sys.exit('out of data')"))
    assert said["no-error"] == "refuted: after step 1, rank 1 exits with 'out of data'"
    assert check(tmp_path, after="if rank == 1:\n    sys.exit()")["collectives-match"].verdict != "proved"
    assert not failures(check(tmp_path, AGAINST, after="sys.exit()"))


@lengthy
def test_mixed_precision_with_a_scaler_and_a_compiled_model(tmp_path):
    (tmp_path / "train.py").write_text("""
import os, torch, torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
dist.init_process_group("nccl")
torch.cuda.set_device(local := int(os.environ["LOCAL_RANK"]))
model = torch.compile(torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(6, 4).cuda(), device_ids=[local]))
optimizer, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.amp.GradScaler()
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
data = TensorDataset(torch.randn(32, 6), torch.randint(4, (32,)))
for x, y in DataLoader(data, 2, sampler=DistributedSampler(data), num_workers=2, pin_memory=True):
    with torch.autocast("cuda"):
        loss = torch.nn.functional.cross_entropy(model(x.cuda(non_blocking=True)), y.cuda(non_blocking=True))
    scaler.scale(loss).backward()
    scaler.step(optimizer), scaler.update(), optimizer.zero_grad(), schedule.step()
""")
    assert not failures(run(tmp_path))
