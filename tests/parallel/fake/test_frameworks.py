"""The graphs of torch's own parallel wrappers and optimizers compute what those do on real data."""

import copy

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

import dpverify as dv
from dpverify.parallel.graph.operations import Issued, Operation, Resized
from tests.parallel.fake.recording import assert_faithful, problems, ranks

pytestmark = pytest.mark.slow


def mlp(width=7, hidden=6):
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width), nn.LayerNorm(width))


INPUTS = {"model": dv.module(lambda: mlp()), "x": dv.reals(4, 3, 7)}


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}, {"amsgrad": True}], ids=str)
def test_fsdp_with_uneven_shards_and_an_optimizer(options):
    def step(model, x, rank):
        fully_shard(model[0])
        fully_shard(model)
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.1, **options)
        for _ in range(2):
            optimizer.zero_grad()
            model(x[rank]).sin().sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
        return model

    recorded = assert_faithful(step, INPUTS, 3)
    assert any(isinstance(event, Resized) and not event.size for event in recorded[0].record.events)


def test_fsdp_in_mixed_precision_with_accumulation():
    def step(model, x, rank):
        fully_shard(model, mp_policy=MixedPrecisionPolicy(torch.float64, torch.float64))
        for part in range(2):
            model.set_requires_gradient_sync(part == 1)
            model(x[2 * rank + part]).sin().sum().backward()
        return model

    assert_faithful(step, INPUTS, 2)


@pytest.mark.parametrize("options", [{}, {"gradient_as_bucket_view": True}, {"find_unused_parameters": True}], ids=str)
def test_ddp_rebuilds_its_buckets(options):
    def step(model, x, rank):
        wrapped = DistributedDataParallel(model, bucket_cap_mb=1e-4, **options)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            with wrapped.no_sync():
                wrapped(x[rank]).sin().sum().backward()
            wrapped(x[2 + rank]).sin().sum().backward()
            optimizer.step()
        return wrapped

    assert_faithful(step, INPUTS, 2)


def test_tensor_parallelism_under_checkpointing():
    def step(model, x, mesh):
        parallelize_module(model, mesh["tp"], {"0": ColwiseParallel(), "2": RowwiseParallel()})
        fully_shard(model, mesh=mesh["dp"])
        checkpoint(model, x[mesh["dp"].get_local_rank()], use_reentrant=False).sin().sum().backward()
        return model

    recorded = assert_faithful(step, INPUTS, mesh={"dp": 2, "tp": 2})
    assert recorded[3].record.axes == {(1, 3): "dp", (2, 3): "tp"}
    assert recorded[0].record.modules == ["", "0", "1", "2", "3"]


def test_foreach_on_many_alike_dtensors():
    def step(model, x, rank):
        fully_shard(model)
        model(x[rank]).sin().sum().backward()
        norms = torch._foreach_norm([parameter.grad for parameter in model.parameters()])
        torch.optim.Adam(model.parameters(), lr=0.1, foreach=True).step()
        return model, [norm.full_tensor() for norm in norms]

    assert_faithful(step, {**INPUTS, "model": dv.module(lambda: nn.Sequential(mlp(), mlp(), mlp(hidden=5)))}, 2)


def test_a_module_made_on_meta_and_copied():
    def step(model, x):
        with torch.device("meta"):
            other = mlp()
        other.to_empty(device="cpu").load_state_dict(model.state_dict())
        return copy.deepcopy(other)(copy.deepcopy(x))

    assert_faithful(step, INPUTS)


def test_complex_rotary_tables():
    def step(x):
        x.requires_grad_()
        table = torch.polar(torch.ones(3, 2), torch.outer(torch.arange(3.0), torch.tensor([1.0, 0.1])))
        torch.view_as_real(torch.view_as_complex(x.view(3, 2, 2)) * table).sin().sum().backward()
        return x.grad

    assert_faithful(step, {"x": dv.reals(3, 4)})


def test_batch_norm_writes_its_statistics():
    def step(model, x):
        model(x).sin().sum().backward()
        return model

    model = dv.module(lambda: nn.Sequential(nn.Conv1d(3, 2, 2), nn.BatchNorm1d(2)))
    (rank,) = assert_faithful(step, {**INPUTS, "model": model})
    (norm,) = [e for e in rank.record.events if isinstance(e, Operation) and e.name == "native_batch_norm.default"]
    assert list(norm.outputs[:2]) == list(norm.args[3:5])


def test_every_kind_of_collective():
    def exchange(x, rank):
        mine, parts, flat = x[rank].clone(), [torch.empty(3, 7) for _ in range(2)], torch.empty(21)
        dist.all_gather(parts, mine)
        dist.reduce_scatter_single(flat, x[2 * rank : 2 * rank + 2].flatten(), dist.ReduceOp.MAX)
        swapped, counts, scale = torch.empty(4, 3, 7), torch.tensor([rank + 1]), torch.full((2,), 0.1 * rank)
        dist.all_to_all_single(swapped, x * (rank + 1))
        dist.all_reduce(counts)
        dist.all_reduce(scale)
        dist.send(mine, 1) if rank == 0 else dist.recv(mine, 0)
        names = [None, None]
        dist.all_gather_object(names, "rank" * (rank + 1))
        return parts, flat, swapped, mine * counts, scale, len(names[1]) if counts.item() == 3 else None

    assert_faithful(exchange, {"x": INPUTS["x"]}, 2)


def test_attention_and_a_loss_at_a_size_that_fits_no_machine():
    def step(q, kv, labels):
        q.requires_grad_()
        out = F.scaled_dot_product_attention(q, kv, kv, is_causal=True, enable_gqa=True)
        F.cross_entropy(out.flatten(0, 2), labels.flatten()).backward()
        dist.all_reduce(q.grad)
        return q.grad

    inputs = {"q": dv.reals(64, 96, 2**20, 128), "kv": dv.reals(64, 8, 2**20, 128)}
    recorded = ranks(step, {**inputs, "labels": dv.integers(64, 96, 2**20, low=0, high=128)}, 2)
    assert not problems(recorded)
    (issued,) = [event for event in recorded[1].record.events if isinstance(event, Issued)]
    assert issued.call.sent == (recorded[1].result.value,)
    assert recorded[1].result.shape == (64, 96, 2**20, 128)
