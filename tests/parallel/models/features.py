"""What training steps use, on a model that is far too large to run."""

from functools import partial

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel
from torch.utils.checkpoint import checkpoint

import dpverify as dv

WIDTH, HEAD, WORDS, LENGTH, BATCH = 8192, 128, 50257, 4096, 12


class Block(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.first, self.second, self.dropout = nn.RMSNorm(WIDTH), nn.LayerNorm(WIDTH), nn.Dropout(dropout)
        self.q, self.o = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.k, self.v = nn.Linear(WIDTH, WIDTH // 8, bias=False), nn.Linear(WIDTH, WIDTH // 8, bias=False)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x, turns, mask):
        normal = self.first(x)
        q, k, v = (linear(normal).unflatten(2, (-1, HEAD)) for linear in (self.q, self.k, self.v))
        q, k = (torch.view_as_real(torch.view_as_complex(t.unflatten(3, (-1, 2))) * turns).flatten(3) for t in (q, k))
        q, k, v = (t.transpose(1, 2) for t in (q, k, v))
        mixed = F.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None, enable_gqa=True)
        x = x + self.dropout(self.o(mixed.transpose(1, 2).flatten(2)))
        return x + self.down(F.gelu(self.up(self.second(x))))


class Model(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.words, self.head = nn.Embedding(WORDS, WIDTH, padding_idx=0), nn.Linear(WIDTH, WORDS)
        self.blocks = nn.ModuleList(Block(dropout) for _ in range(2))
        angles = torch.outer(torch.arange(LENGTH).float(), 10000 ** -(torch.arange(0, HEAD, 2) / HEAD))
        self.register_buffer("turns", torch.polar(torch.ones_like(angles), angles)[:, None], persistent=False)

    def forward(self, tokens, window=None, call=lambda block, *args: block(*args)):
        x, mask = self.words(tokens), None
        if window:
            mask = torch.ones(LENGTH, LENGTH, dtype=torch.bool).tril().triu(1 - window)
        for block in self.blocks:
            x = call(block, x, self.turns, mask)
        return self.head(x)


INPUTS = {"model": dv.module(Model), "tokens": dv.integers(BATCH, LENGTH + 1, low=0, high=WORDS)}
PLAN = {"blocks.*.[qkv]": ColwiseParallel(), "blocks.*.o": RowwiseParallel()}
PLAN |= {"blocks.*.up": ColwiseParallel(), "blocks.*.down": RowwiseParallel()}


def loss_of(model, tokens, **options):
    return F.cross_entropy(model(tokens[:, :-1], **options).flatten(0, 1), tokens[:, 1:].flatten())


def gradients(model, tokens, **options):
    loss_of(model, tokens, **options).backward()
    return model


def plain(model, tokens):
    return gradients(model, tokens)


def trained(model, tokens, optimizer, steps=1):
    optimizer = optimizer(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        nn.utils.clip_grad_norm_(gradients(model, tokens).parameters(), 1.0)
        optimizer.step()
    return model


def adam(model, tokens):
    return trained(model, tokens, partial(torch.optim.AdamW, foreach=False), steps=2)


def momentum(model, tokens):
    return trained(model, tokens, partial(torch.optim.SGD, lr=0.1, momentum=0.9, foreach=False), steps=2)


def in_shards(model):
    for block in model.blocks:
        fully_shard(block)
    return fully_shard(model)


@dv.distributed(adam, inputs=INPUTS, owners=3)
def uneven_shards_and_foreach(model, tokens, rank):
    return trained(in_shards(model), tokens.chunk(3)[rank], partial(torch.optim.AdamW, foreach=True), steps=2)


@dv.distributed(adam, inputs=INPUTS, owners=2)
def buckets_and_fused(model, tokens, rank):
    return trained(DistributedDataParallel(model), tokens[rank::2], partial(torch.optim.AdamW, fused=True), steps=2)


@dv.distributed(momentum, inputs=INPUTS, owners=2)
def sharded_optimizer(model, tokens, rank):
    optimizer = partial(ZeroRedundancyOptimizer, optimizer_class=torch.optim.SGD, lr=0.1, momentum=0.9, fused=True)
    return trained(DistributedDataParallel(model), tokens.chunk(2)[rank], optimizer, steps=2)


@dv.distributed(plain, inputs=INPUTS, owners=2)
def accumulation_and_checkpoints(model, tokens, rank):
    model = in_shards(model)
    for part in tokens.chunk(2)[rank].chunk(6):
        (loss_of(model, part, call=partial(checkpoint, use_reentrant=False)) / 6).backward()
    return model


@dv.distributed(plain, inputs=INPUTS, owners=2)
def faulty_accumulation(model, tokens, rank):
    model = in_shards(model)
    for part in tokens.chunk(2)[rank].chunk(3):
        gradients(model, part)
    return model


def seeded(model, tokens, seed=0):
    torch.manual_seed(seed)
    return gradients(model, tokens, window=1024)


DROPPING = {**INPUTS, "model": dv.module(lambda: Model(dropout=0.1))}


@dv.distributed(seeded, inputs=DROPPING, mesh={"tp": 8})
def dropout_and_window(model, tokens, mesh):
    return seeded(parallelize_module(model, mesh, PLAN), tokens)


@dv.distributed(seeded, inputs=DROPPING, mesh={"tp": 2})
def faulty_dropout(model, tokens, mesh, rank):
    return seeded(parallelize_module(model, mesh, PLAN), tokens, seed=rank)


@dv.distributed(plain, inputs=INPUTS, owners=2)
def from_the_meta_device(model, tokens, rank):
    with torch.device("meta"):
        empty = Model()
    empty.to_empty(device="cpu").load_state_dict(model.state_dict())
    empty.turns.copy_(model.turns)
    return gradients(in_shards(empty), tokens.chunk(2)[rank])


@dv.distributed(plain, inputs=INPUTS, owners=2)
def faulty_buffer_left_empty(model, tokens, rank):
    with torch.device("meta"):
        empty = Model()
    empty.to_empty(device="cpu").load_state_dict(model.state_dict())
    return gradients(in_shards(empty), tokens.chunk(2)[rank])


@dv.distributed(plain, inputs=INPUTS, owners=3)
def flat_buffer(model, tokens, rank):
    grads = [parameter.grad for parameter in gradients(model, tokens.chunk(3)[rank]).parameters()]
    flat = torch.cat([grad.flatten() for grad in grads])
    flat = F.pad(flat, (0, -len(flat) % 3))
    dist.reduce_scatter_single(shard := flat.new_empty(len(flat) // 3), flat)
    dist.all_gather_single(flat, shard / 3)
    for grad, part in zip(
        grads, flat.split([*(grad.numel() for grad in grads), len(flat) - sum(map(torch.numel, grads))])
    ):
        grad.copy_(part.view_as(grad))
    return model
