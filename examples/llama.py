"""A training step of a Llama-like model of 8B parameters, proved equal to one device's for all weights and all tokens.

The ranks use tensor parallelism times FSDP2. The step is backward, clipping and AdamW, on sequences of 8,192 tokens.
No weights are allocated, so the check needs no GPU and little memory. Needs torch.
"""

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import dpverify as dv

LAYERS = 32
WIDTH = 4096
LENGTH = 8192
BATCH, VOCABULARY = 4, 128256
HEAD, QUERIES_PER_KEY, HIDDEN = 128, 4, WIDTH * 7 // 2


def rotate(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query = nn.Linear(WIDTH, WIDTH, bias=False)
        self.key = nn.Linear(WIDTH, WIDTH // QUERIES_PER_KEY, bias=False)
        self.value = nn.Linear(WIDTH, WIDTH // QUERIES_PER_KEY, bias=False)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x, cos, sin):
        # The number of heads is left open, because a rank has only some of them.
        q, k, v = (linear(x).unflatten(2, (-1, HEAD)).transpose(1, 2) for linear in (self.query, self.key, self.value))
        q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        heads = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.out(heads.transpose(1, 2).flatten(2))


class SwiGLU(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.up = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.down = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x):
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.attention = nn.RMSNorm(WIDTH, eps=1e-5), Attention()
        self.mlp_norm, self.mlp = nn.RMSNorm(WIDTH, eps=1e-5), SwiGLU()

    def forward(self, x, cos, sin):
        x = x + self.attention(self.attention_norm(x), cos, sin)
        return x + self.mlp(self.mlp_norm(x))


class Llama(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.norm = nn.RMSNorm(WIDTH, eps=1e-5)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        angles = torch.outer(torch.arange(LENGTH), 500000 ** -(torch.arange(0, HEAD, 2) / HEAD))
        self.register_buffer("cos", angles.cos(), persistent=False)
        self.register_buffer("sin", angles.sin(), persistent=False)

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, self.cos, self.sin)
        return self.head(self.norm(x))


PLAN = {
    "embedding": RowwiseParallel(input_layouts=Replicate()),
    "layers.*.attention.query": ColwiseParallel(),
    "layers.*.attention.key": ColwiseParallel(),
    "layers.*.attention.value": ColwiseParallel(),
    "layers.*.attention.out": RowwiseParallel(),
    "layers.*.mlp.gate": ColwiseParallel(),
    "layers.*.mlp.up": ColwiseParallel(),
    "layers.*.mlp.down": RowwiseParallel(),
    "head": ColwiseParallel(output_layouts=Replicate()),
}


def parallelize(model, mesh):
    parallelize_module(model, mesh["tp"], PLAN)
    for layer in model.layers:
        fully_shard(layer, mesh=mesh["dp"])
    return fully_shard(model, mesh=mesh["dp"])


def norm_of(parameters):
    norm = nn.utils.get_total_norm([each.grad for each in parameters])
    return norm.full_tensor() if isinstance(norm, DTensor) else norm


def train(model, tokens):
    logits = model(tokens[:, :-1])
    F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten()).backward()

    # The matrices are sharded over both axes of the mesh and the gains over one, and torch takes no norm across meshes.
    matrices, gains = ([each for each in model.parameters() if each.ndim == ndim] for ndim in (2, 1))
    norm = nn.utils.get_total_norm([norm_of(matrices), norm_of(gains)])
    for group in (matrices, gains):
        nn.utils.clip_grads_with_norm_(group, 1.0, norm)

    torch.optim.AdamW([{"params": matrices}, {"params": gains, "weight_decay": 0}], lr=3e-4).step()
    return model


@dv.distributed(
    train,
    inputs={"model": dv.module(Llama), "tokens": dv.integers(BATCH, LENGTH + 1, low=0, high=VOCABULARY)},
    mesh={"dp": 2, "tp": 2},
)
def step(model, tokens, mesh, dp):
    return train(parallelize(model, mesh), tokens.chunk(dp)[mesh["dp"].get_local_rank()])
