"""Mixtures of experts, each written in another common way. All compute what `dense` does."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed._functional_collectives import all_to_all_single, all_to_all_single_autograd

import dpverify as dv

EXPERTS, TOP = 4, 2


def inputs(tokens, hidden):
    return {"x": dv.reals(tokens, hidden), "router": dv.reals(hidden, EXPERTS), "up": dv.reals(EXPERTS, hidden, hidden)}


def route(x, router):
    return (x @ router).softmax(-1).topk(TOP, -1)


def expert(rows, weight):
    return F.silu(rows @ weight)


def dense(x, gates, chosen, up):
    return sum((gates * (chosen == e)).sum(-1, keepdim=True) * expert(x, up[e]) for e in range(EXPERTS))


def single(layer):
    def reference(x, router, up, rank, owners):
        x, router, up = (t.requires_grad_() for t in (x, router, up))
        out = layer(x, *route(x, router), up)
        out.square().sum().backward()
        return router.grad, [t.chunk(owners)[rank] for t in (out, x.grad, up.grad)]

    return reference


def parallel(layer, sharded=True):
    def job(x, router, up, rank, owners):
        x, router = x.chunk(owners)[rank].requires_grad_(), router.requires_grad_()
        up = (up.chunk(owners)[rank] if sharded else up).requires_grad_()
        out = layer(x, *route(x, router), up)
        out.square().sum().backward()
        dist.all_reduce(router.grad)
        if not sharded:
            dist.all_reduce(up.grad)
        return router.grad, [out, x.grad, up.grad if sharded else up.grad.chunk(owners)[rank]]

    return job


class AllToAll(torch.autograd.Function):
    @staticmethod
    def forward(ctx, rows, received, sent):
        ctx.splits = sent, received
        out = rows.new_empty([sum(received), *rows.shape[1:]])
        dist.all_to_all_single(out, rows.contiguous(), output_split_sizes=received, input_split_sizes=sent)
        return out

    @staticmethod
    def backward(ctx, grad):
        return AllToAll.apply(grad, *ctx.splits), None, None


def functional(rows, received, sent):
    return all_to_all_single_autograd(rows, received, sent, dist.group.WORLD)


def exchanged(counts):
    arriving = torch.empty_like(counts)
    dist.all_to_all_single(arriving, counts)
    return arriving


def by_rank(counts):
    return counts.view(dist.get_world_size(), -1).sum(1).tolist()


def by_source(x, gates, chosen, up, send=functional, back=lambda sent, received: (sent, received)):
    order = chosen.flatten().argsort(stable=True)
    counts = torch.bincount(chosen.flatten(), minlength=EXPERTS)
    arriving = exchanged(counts)
    sent, received = by_rank(counts), by_rank(arriving)
    pieces = send(x[order // TOP], received, sent).split(arriving.tolist())
    rows = torch.cat([expert(piece, up[i % len(up)]) for i, piece in enumerate(pieces)])
    rows = send(rows, *back(sent, received))
    return torch.zeros_like(x).index_add(0, order // TOP, rows * gates.flatten()[order, None])


def regrouped(x, gates, chosen, up):
    """As Megatron does it: a map of flags, gathered counts, and chunks that are put in the order of the experts."""
    world, rank, local = dist.get_world_size(), dist.get_rank(), len(up)
    flags = torch.zeros(len(x), EXPERTS).int().scatter(1, chosen, 1).bool()
    weights = torch.zeros(len(x), EXPERTS).scatter(1, chosen, gates)
    counts = flags.sum(0).long()
    everyone = counts.new_empty(world * EXPERTS)
    dist.all_gather_single(everyone, counts)
    arriving = everyone.view(world, world, local)[:, rank].contiguous()
    sent, received = by_rank(counts), arriving.sum(1).tolist()
    tokens = torch.arange(len(x)).unsqueeze(0).expand(EXPERTS, -1).masked_select(flags.T.contiguous())
    chunks = AllToAll.apply(x.index_select(0, tokens), received, sent).split(arriving.ravel().tolist())
    rows = torch.cat([chunks[i] for i in torch.arange(EXPERTS).view(world, local).T.ravel().tolist()])
    rows = torch.cat([expert(piece, w) for piece, w in zip(rows.split(arriving.sum(0).tolist()), up, strict=True)])
    chunks = rows.split(arriving.T.ravel().tolist())
    rows = torch.cat([chunks[i] for i in torch.arange(EXPERTS).view(local, world).T.ravel().tolist()])
    rows = AllToAll.apply(rows, sent, received) * weights.T.contiguous().masked_select(flags.T).unsqueeze(-1)
    return torch.zeros_like(x).scatter_add_(0, tokens.unsqueeze(1).expand(-1, x.size(1)), rows)


def with_ids(x, gates, chosen, up):
    """Sorted by rank alone. The experts' numbers travel too, and masks pick each one's rows."""
    ids = chosen.view(-1)
    owners, order = (ids // len(up)).sort()
    counts = F.one_hot(ids // len(up), dist.get_world_size()).sum(0)
    sent, received = counts.tolist(), exchanged(counts).tolist()
    rows = AllToAll.apply(x.repeat_interleave(TOP, 0)[order], received, sent)
    own = AllToAll.apply(ids[order], received, sent) % len(up)
    results = torch.zeros_like(rows)
    for e in range(len(up)):
        results[own == e] = expert(rows[own == e], up[e])
    rows = AllToAll.apply(results, sent, received)
    return (rows[order.argsort()].view(len(x), TOP, -1) * gates.unsqueeze(-1)).sum(1)


def sorted_twice(x, gates, chosen, up):
    """As DeepSeek does it: the receiver sorts again, and slices by running totals."""
    ids, order = chosen.flatten().sort()
    counts = torch.zeros(EXPERTS, dtype=torch.long).scatter_add_(0, chosen.flatten(), torch.ones_like(order))
    arriving = all_to_all_single(counts, None, None, dist.group.WORLD)
    sent, received = by_rank(counts), by_rank(arriving)
    rows = functional(x[order // TOP], received, sent)
    again = functional(ids, received, sent).argsort()
    rows, results, start = rows[again], [], 0
    for weight, count in zip(up, arriving.view(-1, len(up)).sum(0), strict=True):
        end = start + int(count)
        results.append(expert(rows[start:end], weight))
        start = end
    back = torch.empty_like(rows)
    back[again] = torch.cat(results)
    rows = functional(back, sent, received)
    unsorted = torch.empty_like(rows)
    unsorted[order] = rows
    return (unsorted.view(*chosen.shape, -1) * gates.unsqueeze(-1)).sum(1)


def in_slices(x, gates, chosen, up):
    """Each expert writes its part of a buffer."""
    order = chosen.flatten().argsort()
    ends = torch.bincount(chosen.flatten(), minlength=EXPERTS).cumsum(0).tolist()
    rows = x.index_select(0, order // TOP)
    results = torch.empty_like(rows)
    for e, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        results[start:end] = expert(rows[start:end], up[e])
    inverse = torch.empty_like(order)
    inverse[order] = torch.arange(len(order))
    return (results[inverse] * gates.view(-1, 1)).view(len(x), TOP, -1).sum(1)


def looped(x, gates, chosen, up):
    """As Mixtral does it."""
    out, masks = torch.zeros_like(x), F.one_hot(chosen, EXPERTS).permute(2, 1, 0)
    for e in range(EXPERTS):
        slots, tokens = torch.where(masks[e])
        out.index_add_(0, tokens, F.silu(F.linear(x[tokens], up[e].T)) * gates[tokens, slots, None])
    return out


def incremented(x, gates, chosen, up):
    out = torch.zeros_like(x)
    for e in range(EXPERTS):
        tokens, slots = torch.where(chosen == e)
        out[tokens] += expert(x[tokens], up[e]) * gates[tokens, slots, None]
    return out


def grouped(x, gates, chosen, up):
    """As transformers and torchtitan do it."""
    ids, order = torch.sort(chosen.reshape(-1))
    ends = torch.histc(ids.float(), bins=EXPERTS, min=0, max=EXPERTS - 1).cumsum(0, dtype=torch.int32)
    rows = F.silu(torch._grouped_mm(x[order // TOP], up, offs=ends)) * gates.reshape(-1)[order, None]
    return rows.new_zeros(rows.shape).index_copy(0, order, rows).view(len(x), TOP, -1).sum(1)


SHARDED = (by_source, regrouped, with_ids, sorted_twice)
LOCAL = (in_slices, looped, incremented, grouped)
