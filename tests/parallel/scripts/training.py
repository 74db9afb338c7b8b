"""A small training script with places for a test's own lines, and a way to check it."""

import shlex
import textwrap

import torch  # noqa: F401 - imported here, each check need not

import dpverify as dv

TEMPLATE = """\
import argparse, csv, json, logging, math, os, shutil, sys, time
import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
{model}
{setup}
optimizer = {optimizer}
{ready}
data = torch.Generator().manual_seed(1)
for step in range(100):
    x = torch.randn(8, 6, generator=data).chunk(world)[rank].cuda()
    loss = model(x).square().mean()
    loss.backward()
{reduce}
    optimizer.step()
    optimizer.zero_grad()
{after}
"""
PARTS = {
    "model": "torch.manual_seed(0)\nmodel = nn.Sequential(nn.Linear(6, 4), nn.LayerNorm(4)).cuda()",
    "setup": "",
    "optimizer": "torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)",
    "ready": "",
    "reduce": "for p in model.parameters():\n    dist.all_reduce(p.grad, op=dist.ReduceOp.AVG)",
    "after": "",
}


def write(folder, **parts):
    parts = {name: textwrap.dedent(text).strip("\n") for name, text in (PARTS | parts).items()}
    parts |= {name: textwrap.indent(parts[name], "    ") for name in ("reduce", "after")}
    (folder / "train.py").write_text(TEMPLATE.format(**parts))


def run(folder, words="train.py", flags="", **options):
    """The results by property."""
    command = f"torchrun --directory {shlex.quote(str(folder))} --nproc-per-node 2 {flags} {words}"
    return {result.property: result for result in dv.check(command, **options).results}


def check(folder, flags="", **parts):
    write(folder, **parts)
    return run(folder, flags=flags)


def failures(results):
    """What is said of each property that is not proved."""
    return {
        name: f"{result.verdict}: {result.counterexample.message if result.counterexample else result.reason}"
        for name, result in results.items()
        if result.verdict != "proved"
    }
