"""A step of training on one device, or under data, tensor or sequence parallelism, with a fault if one is asked for.

With `owners` ranks and the size k, all of the batch, the sequence, the vocabulary and the hidden features have
owners * k elements. There is one key head for each rank, with two query heads.
"""

import math
from typing import NamedTuple

import torch
import torch.distributed as dist
import torch.nn.functional as F

WIDTH, HEAD, LAYERS, IGNORED = 3, 2, 3, -1


class Stack(NamedTuple):
    split: str | None  # data, tensor or sequence
    first: str  # features or embedding
    layers: tuple[str, ...]
    loss: str
    clipping: str | None
    optimizer: str | None
    fault: str | None = None
    owners: int = 2
    k: int = 1


def shapes(owners, many):
    """Of the parameters."""
    return {
        "table": (many, WIDTH),
        "up": (LAYERS, many, WIDTH),
        "down": (LAYERS, WIDTH, many),
        "qkv": (LAYERS, owners, 4 * HEAD, WIDTH),
        "out": (LAYERS, WIDTH, owners, 2 * HEAD),
        "gain": (LAYERS, WIDTH),
        "bias": (LAYERS, WIDTH),
    }


_SHARDED = {"table": 0, "up": 0, "down": 1, "qkv": 0, "out": 1}  # the dimension, in one layer's parameter
_OPTIMIZERS = {
    "sgd": lambda params: torch.optim.SGD(params, 0.25, momentum=0.5, weight_decay=0.125),
    "adamw": lambda params: torch.optim.AdamW(params, 0.25, foreach=True),
    "fused adam": lambda params: torch.optim.Adam(params, 0.25, fused=True),
    "fused adagrad": lambda params: torch.optim.Adagrad(params, 0.25, fused=True),
}


class _Exchange(torch.autograd.Function):
    @staticmethod
    def forward(context, x, forward, backward):
        context.going_back = backward
        return forward(x)

    @staticmethod
    def backward(context, grad):
        return context.going_back(grad), None, None


def summed(x, op=dist.ReduceOp.SUM):
    x = x.detach().clone(memory_format=torch.contiguous_format)
    dist.all_reduce(x, op)
    return x


class Training:
    def __init__(self, stack, inputs, rank=0):
        self._stack, self._inputs, self._rank = stack, inputs, rank
        self._shards_weights = stack.split in ("tensor", "sequence")
        self._params = {}

    def run(self):
        """The loss, and then each parameter's gradient and new value."""
        h = self._first()
        for at, layer in enumerate(self._stack.layers):
            h = self._norm(layer, at, h) if layer.endswith("norm") else h + self._block(layer, at, h)
        loss, count = self._loss(h)
        (loss / count).backward()
        if self._stack.split in ("data", "sequence"):
            loss = summed(loss) / count
            self._sum_gradients()
        if self._stack.clipping:
            self._clip()
        if self._stack.optimizer:
            _OPTIMIZERS[self._stack.optimizer](list(self._params.values())).step()
        results = [self._whole(name, each) for (name, _), p in self._params.items() for each in (p.grad, p.detach())]
        return [loss.detach(), *results]

    def _has(self, fault):
        return self._stack.fault == fault

    def _own(self, x, dim, fault=None):
        rank = 0 if fault and self._has(fault) else self._rank
        return x.chunk(self._stack.owners, dim)[rank]

    def _gathered(self, x, dim=1):
        parts = [x.new_empty(x.shape) for _ in range(self._stack.owners)]
        dist.all_gather(parts, x.detach().contiguous())
        return torch.cat(parts, dim)

    def _scattered(self, x):
        parts = [part.contiguous() for part in x.chunk(self._stack.owners, 1)]
        dist.reduce_scatter(own := torch.empty_like(parts[0]), parts)
        return own

    def _is_shard(self, name):
        return self._shards_weights and name in _SHARDED

    def _param(self, name, at=None):
        if (name, at) not in self._params:
            whole = self._inputs[name] if at is None else self._inputs[name][at]
            own = self._own(whole, _SHARDED[name]) if self._is_shard(name) else whole
            self._params[name, at] = own.clone(memory_format=torch.contiguous_format).requires_grad_()
        return self._params[name, at]

    def _whole(self, name, x):
        return self._gathered(x, _SHARDED[name]) if self._is_shard(name) else x

    def _samples(self, name, fault=None):
        """Those that the rank holds between blocks."""
        dim = {"data": 0, "sequence": 1}.get(self._stack.split)
        return self._inputs[name] if dim is None else self._own(self._inputs[name], dim, fault)

    def _enter(self, h):
        if self._stack.split == "sequence":
            sliced = self._has("a gradient is not summed")
            return _Exchange.apply(h, self._gathered, (lambda grad: self._own(grad, 1)) if sliced else self._scattered)
        if self._shards_weights and not self._has("a gradient is not summed"):
            return _Exchange.apply(h, torch.clone, summed)
        return h

    def _leave(self, h):
        if self._has("partial sums are averaged"):
            h = h / self._stack.owners
        if self._stack.split == "sequence":
            return _Exchange.apply(h, self._scattered, self._gathered)
        if self._shards_weights:
            return _Exchange.apply(h, summed, summed if self._has("a gradient is summed twice") else torch.clone)
        return h

    def _first(self):
        if self._stack.first == "features":
            return self._samples("x", "every rank has the first samples")
        table = self._param("table")
        if not self._shards_weights:
            return F.embedding(self._samples("tokens", "every rank has the first samples"), table)
        tokens, start = self._inputs["tokens"], self._rank * len(table)
        others = (tokens < start + self._has("a shard loses its first token")) | (tokens >= start + len(table))
        found = F.embedding((tokens - start).masked_fill(others, 0), table)
        return self._leave(found if self._has("no mask") else found.masked_fill(others[..., None], 0))

    def _norm(self, kind, at, h):
        eps = 1e-2 if self._has("another epsilon") and self._rank else 1e-3
        if kind == "layer norm":
            return F.layer_norm(h, [WIDTH], self._param("gain", at), self._param("bias", at), eps)
        return h * (h.pow(2).mean(-1, keepdim=True) + eps).rsqrt() * self._param("gain", at)

    def _block(self, kind, at, h):
        bias, h = self._param("bias", at), self._enter(h)
        if kind.endswith("attention"):
            h = F.linear(self._attention(kind, at, h), self._param("out", at).flatten(1))
        else:
            h = F.linear(getattr(F, kind)(F.linear(h, self._param("up", at))), self._param("down", at))
        return self._leave(h + bias) if self._has("each rank adds the bias") else self._leave(h) + bias

    def _attention(self, kind, at, h):
        heads = F.linear(h, self._param("qkv", at).flatten(0, 1)).unflatten(-1, (-1, 4, HEAD))
        q, k, v = (each.flatten(2, 3).transpose(1, 2) for each in heads.split([2, 1, 1], 3))
        causal, length = not (self._has("a rank sees ahead") and self._rank), h.shape[1]
        seen = torch.ones(length, length, dtype=torch.bool).tril(0 if causal else 1)
        if kind == "plain attention":
            k, v = (each.repeat_interleave(2, 1) for each in (k, v))
            mixed = (q @ k.mT / math.sqrt(HEAD)).masked_fill(~seen, -math.inf).softmax(-1) @ v
        elif kind == "window attention":
            mixed = F.scaled_dot_product_attention(q, k, v, seen.triu(-1), enable_gqa=True)
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)
        return mixed.transpose(1, 2).flatten(2)

    def _loss(self, h):
        """Where the ranks hold different samples, their losses add up to the whole, times the count."""
        shared = self._stack.split in ("data", "sequence")
        parts = self._stack.owners if shared and not self._has("means are summed") else 1
        if self._stack.loss == "squares":
            return F.mse_loss(h, self._samples("x").flip(-1)), parts
        logits, labels = h.flatten(0, 1), self._samples("labels").flatten()
        if self._stack.loss == "all labels":
            return F.cross_entropy(logits, labels.clamp(min=0)), parts
        if not shared or self._has("means are averaged"):
            return F.cross_entropy(logits, labels, ignore_index=IGNORED), parts
        count = summed((labels != IGNORED).sum())
        return F.cross_entropy(logits, labels, ignore_index=IGNORED, reduction="sum"), count

    def _sum_gradients(self):
        params = [param for (name, _), param in self._params.items() if not self._is_shard(name)]
        params = params[: len(params) - self._has("the last gradient is not summed")]
        if params:
            bucket = summed(torch.cat([param.grad.reshape(-1) for param in params]))
            for param, part in zip(params, bucket.split([param.numel() for param in params]), strict=True):
                param.grad = part.view_as(param)

    def _clip(self):
        shards, others = (
            [param.grad for (name, _), param in self._params.items() if self._is_shard(name) == wanted]
            for wanted in (True, False)
        )
        order = math.inf if self._stack.clipping == "largest" else 2
        if self._has("copies count in the norm"):
            shards, others = shards + others, []
        if shards and not self._has("the norm is local"):
            own = torch.nn.utils.get_total_norm(shards, order)
            shards = [summed(own**2).sqrt() if order == 2 else summed(own, dist.ReduceOp.MAX)]
        norm = torch.nn.utils.get_total_norm([*shards, *others], order)
        torch.nn.utils.clip_grads_with_norm_(list(self._params.values()), 0.125, norm)
