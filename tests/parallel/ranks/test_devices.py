"""Code that names CUDA devices runs on the CPU, and each tensor keeps the device that it would have."""

import os

import pytest

pytest.importorskip("torch")

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

from tests.parallel.ranks.running import offset, results, run

MOVES = {  # whether the result is a copy
    "cuda": (lambda x: x.cuda(), True),
    "to_a_name": (lambda x: x.to("cuda"), True),
    "to_an_index": (lambda x: x.to(1), True),
    "to_by_keyword": (lambda x: x.to(device=torch.device("cuda", 0), non_blocking=True), True),
    "to_with_its_dtype": (lambda x: x.to("cuda", torch.float32), True),
    "to_another_tensor": (lambda x: x.to(torch.ones(1, device="cuda")), True),
    "type_as": (lambda x: x.type_as(torch.ones(1).cuda()), True),
    "as_tensor": (lambda x: torch.as_tensor(x, device="cuda"), True),
    "there_and_back": (lambda x: x.cuda().cpu(), True),
    "cpu": (lambda x: x.cpu(), False),
    "to_the_cpu": (lambda x: x.to("cpu"), False),
}
MOVES_ON_CUDA = {
    "cuda_again": (lambda x: x.cuda(), False),
    "a_view": (lambda x: x.view(1, 1).to("cuda:0"), False),
    "to_its_own_device": (lambda x: x.to(x.device), False),
    "to_the_current_device": (lambda x: x.to(torch.cuda.current_device()), False),
    "to_another_gpu": (lambda x: x.to("cuda:1"), True),
    "to_the_cpu": (lambda x: x.to("cpu"), True),
}


@pytest.mark.parametrize("moves", [MOVES, MOVES_ON_CUDA], ids=["from_the_cpu", "from_cuda"])
def test_moving_copies_and_staying_does_not(moves):
    def function(rank):
        copies = {}
        for name, (move, _) in moves.items():
            x = torch.ones(1, device="cpu" if moves is MOVES else "cuda") * 1
            dist.all_reduce(move(x))
            copies[name] = x.item() == 1
        return copies

    assert results(function)[0] == {name: copies for name, (_, copies) in moves.items()}


def test_a_training_step_on_cuda_runs():
    def function(rank):
        torch.cuda.set_device(local := int(os.environ["LOCAL_RANK"]))
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1).cuda(), device_ids=[local])
        model(torch.full((1,), rank + 1.0, device=torch.cuda.current_device())).backward()
        torch.cuda.current_stream().synchronize()
        gradient = model.module.weight.grad
        whole = distribute_tensor(gradient.new_ones(2), init_device_mesh("cuda", (2,)), [Shard(0)]).full_tensor()
        return gradient.item(), gradient.device == torch.device("cuda", rank), whole.sum().item()

    assert results(function) == [[1.5, True, 2]] * 2


def test_a_branch_on_the_device_or_the_backend_is_an_assumption():
    def function(rank):
        x = torch.ones(1).cuda()
        y = torch.zeros(1, device=x.device)
        on_gpu = y.is_cuda
        on_gloo = dist.get_backend() == "gloo"
        return on_gpu, on_gloo, torch.cuda.is_available()

    ending = run(function, 1).ranks[0]
    assert ending.result == [True, True, False]
    assert [offset(function, each.place) for each in ending.assumptions] == [3, 4, 5]


def insists_on_a_gpu(rank):
    if not torch.cuda.is_available():
        raise RuntimeError("no GPU")


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda rank: torch.cuda.Stream(), "side streams"),
        (lambda rank: torch.cuda.get_device_capability(), "needs a real GPU"),
        (lambda rank: torch.cuda.FloatTensor([1]), "needs a real GPU"),
        (insists_on_a_gpu, "needs a real GPU"),
    ],
    ids=["side_stream", "capability", "legacy_constructor", "insists"],
)
def test_what_needs_a_real_gpu_gives_no_verdict(function, words):
    ending = run(function, 1).ranks[0]
    assert not ending.error and words in ending.stopped.text


def test_random_numbers_on_cuda_neither_prove_nor_refute():
    ending = run(lambda rank: torch.rand(1, device="cuda"), 1).ranks[0]
    assert ending.returned and ending.obstacles == [ending.unreal]


def test_torchs_own_default_device_still_works():
    def function(rank):
        with torch.device("meta"):
            return torch.zeros(1).is_meta

    assert results(function, 1) == [True]
