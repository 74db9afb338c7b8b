"""What training steps use, on a model that is far too large to run."""

from functools import partial

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.tensor import Partial, Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, SequenceParallel, parallelize_module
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
    counts = [grad.numel() for grad in grads]
    for grad, part in zip(grads, flat[: sum(counts)].split(counts), strict=True):
        grad.copy_(part.view_as(grad))
    return model


def attended(x, diagonal=0):
    """Attention by hand, with one mask that is short enough to be a table of constants, and one that is not."""
    for length in (1024, LENGTH):
        x = x.reshape(-1, length, HEAD)
        hidden = torch.ones(length, length).tril(diagonal).triu(-512) == 0
        x = F.layer_norm((x @ x.mT).masked_fill(hidden, -torch.inf).softmax(-1) @ x, (HEAD,))
    return x


SEQUENCES = {"x": dv.reals(2**16, LENGTH, HEAD)}


@dv.distributed(lambda x: attended(x).sum(0), inputs=SEQUENCES, owners=2)
def masks_of_minus_infinity(x, rank):
    dist.all_reduce(total := attended(x.chunk(2)[rank]).sum(0))
    return total


@dv.distributed(lambda x: torch.zeros_like(x), inputs=SEQUENCES, owners=1)
def faulty_mask_of_a_whole_row(x):
    hidden = torch.ones(LENGTH, LENGTH).tril(-1) == 0
    return 0 * ((x @ x.mT).masked_fill(hidden, -torch.inf).softmax(-1) @ x)


def normed_mlp():
    return nn.Sequential(nn.Linear(2**16, 2**17), nn.Linear(2**17, 2**16), nn.LayerNorm(2**16), nn.Linear(2**16, 2**16))


def clipped(model, x):
    model(x).square().mean().backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    return model


MLP = {"model": dv.module(normed_mlp), "x": dv.reals(2, LENGTH, 2**16)}


@dv.distributed(clipped, inputs=MLP, mesh={"dp": 2, "tp": 2})
def sequence_parallel_clipping(model, x, mesh):
    plan = {"0": ColwiseParallel(), "1": RowwiseParallel(output_layouts=Shard(1)), "2": SequenceParallel()}
    plan["3"] = ColwiseParallel(input_layouts=Shard(1), output_layouts=Replicate())
    model = fully_shard(parallelize_module(model, mesh["tp"], plan), mesh=mesh["dp"])
    return clipped(model, x.chunk(2)[mesh["dp"].get_local_rank()])


@dv.distributed(clipped, inputs=MLP, mesh={"dp": 2, "tp": 2})
def faulty_unreduced(model, x, mesh):
    plan = {"0": ColwiseParallel(), "1": RowwiseParallel(output_layouts=Partial())}
    model = fully_shard(parallelize_module(model, mesh["tp"], plan), mesh=mesh["dp"])
    model(x.chunk(2)[mesh["dp"].get_local_rank()]).square().mean().backward()
    return model
