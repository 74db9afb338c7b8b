"""An ordinary training script: a small language model under DDP, with gradient accumulation.

Check it as it is launched: dpverify torchrun --nproc-per-node 2 --against '' examples/train.py
"""

import argparse
import contextlib
import os

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel

parser = argparse.ArgumentParser()
for name, default in {"vocabulary": 32000, "width": 2048, "length": 2048, "batch": 16, "micro": 4}.items():
    parser.add_argument(f"--{name}", type=int, default=default)
args = parser.parse_args()

dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))

layers = nn.Embedding(args.vocabulary, args.width), nn.LayerNorm(args.width), nn.Linear(args.width, args.vocabulary)
model = DistributedDataParallel(nn.Sequential(*layers).cuda())
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
data = torch.Generator().manual_seed(0)

for step in range(1000):
    batch = torch.randint(args.vocabulary, (args.batch, args.length + 1), generator=data)
    micros = batch.chunk(world)[rank].cuda().split(args.micro)
    for at, micro in enumerate(micros, 1):
        with contextlib.nullcontext() if at == len(micros) else model.no_sync():
            loss = F.cross_entropy(model(micro[:, :-1]).flatten(0, 1), micro[:, 1:].flatten())
            (loss / len(micros)).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    if rank == 0:
        print(f"step {step}: loss {loss.item():.3f}")
        torch.save(model.module.state_dict(), "model.pt")

dist.destroy_process_group()
