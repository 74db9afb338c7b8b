"""Mixtures of experts with a capacity: slots from a running count, and an all-to-all of buffers of one size."""

from typing import NamedTuple

import pytest

pytest.importorskip("torch")

import torch
import torch.distributed as dist
import torch.nn.functional as F

import dpverify as dv
from dpverify.base.results import Counterexample
from dpverify.loading.core.registry import declared_on
from dpverify.parallel import whole
from dpverify.parallel.certificate.evidence import Certificate, OpenProperty
from dpverify.parallel.checker import DistributedChecker
from tests.parallel.checking import EQUAL, MATCH, checked

OWNERS = 2
VERDICTS = {Certificate: "proved", Counterexample: "refuted", OpenProperty: "undecided"}


class Sizes(NamedTuple):
    tokens: int
    hidden: int
    experts: int
    capacity: int


SMALL, REAL = Sizes(4, 2, 4, 2), Sizes(8192, 4096, 8, 1280)


class AllToAll(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        x = x.contiguous()
        out = torch.empty_like(x)
        dist.all_to_all_single(out, x)
        return out

    @staticmethod
    def backward(ctx, grad):
        return AllToAll.apply(grad)


def routed(x, router, top):
    logits = x @ router
    masks = [F.one_hot(logits.argmax(-1), router.shape[1])]
    if top == 2:
        masks.append(F.one_hot(logits.masked_fill(masks[0].bool(), -torch.inf).argmax(-1), router.shape[1]))
    return logits.softmax(-1), masks


def placed(masks, capacity):
    """For each choice, its mask without the tokens that are dropped, and each token's slot."""
    before = 0
    for mask in masks:
        places = mask.cumsum(0) - 1 + before
        before = before + mask.sum(0)
        kept = mask * (places < capacity)
        yield kept, (places * kept).sum(1)


def dense(x, gates, masks, capacity, weights):
    combine = sum(gates * kept for kept, _ in placed(masks, capacity))
    return torch.einsum("se,esm->sm", combine, (x @ weights).tanh())


def by_einsum(x, gates, masks, capacity, experts, weighs_buffers=False):
    dispatch = sum(kept[:, :, None] * F.one_hot(slot, capacity)[:, None] for kept, slot in placed(masks, capacity))
    dispatch = dispatch.float()
    combine = dispatch * gates[:, :, None]
    returned = experts(torch.einsum("sec,sm->ecm", dispatch, x))
    if weighs_buffers:
        return torch.einsum("sec,ecm->sm", dispatch, returned * combine.sum(0)[:, :, None])
    return torch.einsum("sec,ecm->sm", combine, returned)


def by_index(x, gates, masks, capacity, experts):
    count = gates.shape[1]
    buffers, rows = x.new_zeros(count * capacity, x.shape[1]), []
    for kept, slot in placed(masks, capacity):
        row = ((kept * torch.arange(count)).sum(1) * capacity + slot).clamp(0, count * capacity - 1)
        buffers = buffers.index_add(0, row, x * kept.sum(1, keepdim=True))
        rows.append((row, (gates * kept).sum(1, keepdim=True)))
    returned = experts(buffers.view(count, capacity, -1)).flatten(0, 1)
    return sum(returned[row] * weight for row, weight in rows)


def grouped(layer):
    return lambda *args: layer(*args[:-1], lambda buffers: (buffers @ args[-1]).tanh())


def verdict(sizes, theirs, ours, top=1, trains=False, dropless=False, fault=None, prop=EQUAL):
    def reference(x, router, weights, rank):
        router, weights = router.requires_grad_(trains), weights.requires_grad_(trains)
        capacity = top * sizes.tokens if dropless else sizes.capacity
        outs = [theirs(rows, *routed(rows, router, top), capacity, weights) for rows in x]
        if not trains:
            return outs[rank]
        (sum(out.square().mean() for out in outs) / OWNERS).backward()
        return router.grad, weights.grad.chunk(OWNERS)[rank]

    def function(x, router, weights, rank):
        router, mine = router.requires_grad_(trains), weights.chunk(OWNERS)[rank].requires_grad_(trains)

        def experts(buffers):
            arrived = AllToAll.apply(buffers)
            if fault == "layout":
                done = (arrived.unflatten(0, (-1, OWNERS)) @ mine[:, None]).tanh()
            else:
                done = (arrived.unflatten(0, (OWNERS, -1)) @ mine).tanh()
            return AllToAll.apply(done.flatten(0, 1))

        (gates, masks), capacity = routed(x[rank], router, top), sizes.capacity
        if dropless:
            load = sum(masks).sum(0).max()
            if fault != "local":
                dist.all_reduce(load, op=dist.ReduceOp.MAX)
            capacity = min(int(load), sizes.tokens - 1) if fault == "capped" else int(load)
        out = ours(x[rank], gates, masks, capacity, experts)
        if not trains:
            return out
        out.square().mean().backward()
        dist.all_reduce(router.grad, op=dist.ReduceOp.AVG)
        if fault == "group":
            dist.all_reduce(mine.grad)
        return router.grad, mine.grad / OWNERS

    inputs = {
        "x": dv.reals(OWNERS, sizes.tokens, sizes.hidden),
        "router": dv.reals(sizes.hidden, sizes.experts),
        "weights": dv.reals(sizes.experts, sizes.hidden, sizes.hidden),
    }
    dv.distributed(reference, inputs=inputs, owners=OWNERS)(function)
    if sizes is SMALL:
        return checked(function, prop).verdict
    runs = DistributedChecker(declared_on(function)[0], function.__name__)._stages(600).runs
    runs.prepare_to_prove()
    return VERDICTS[type(whole.answers(runs, {"owners": OWNERS}, 600)[prop])]


def weighing_buffers(*args):
    return by_einsum(*args, weighs_buffers=True)


def losing_a_token(x, gates, masks, capacity, experts):
    """Only on one routing in 256."""
    lost = (masks[0] * F.one_hot(torch.tensor([3, 1, 3, 0]))).sum() == 4
    return by_einsum(x, gates * ~lost, masks, capacity, experts)


def normed_before(x, *args):
    return by_einsum(F.rms_norm(x, x.shape[-1:], eps=1e-6), *args)


def normed_after(x, gates, masks, capacity, experts):
    return by_einsum(x, gates, masks, capacity, lambda buffers: experts(F.rms_norm(buffers, x.shape[-1:], eps=1e-6)))


def times_kept(x, gates, masks, capacity, experts):
    ((kept, _),) = placed(masks, capacity)
    return by_einsum(x, gates, masks, capacity, experts) * kept.sum()


def times_capped_loads(x, gates, masks, capacity, experts):
    return by_einsum(x, gates, masks, capacity, experts) * masks[0].sum(0).clamp(max=capacity).sum()


CASES = {
    "largest load": ("proved", SMALL, dense, by_einsum, {"dropless": True}),
    "largest load, gradients": ("proved", SMALL, dense, by_index, {"dropless": True, "trains": True}),
    "top 2": ("proved", SMALL, dense, by_index, {"top": 2}),
    "top 2, largest load": ("proved", SMALL, dense, by_einsum, {"top": 2, "dropless": True}),
    "dropping, gradients": ("proved", SMALL, dense, weighing_buffers, {"trains": True}),
    "local load": ("refuted", SMALL, dense, by_einsum, {"dropless": True, "fault": "local", "prop": MATCH}),
    "a cap on the load": ("refuted", SMALL, dense, by_einsum, {"dropless": True, "fault": "capped"}),
    "one routing": ("refuted", SMALL, dense, losing_a_token, {}),
    "real": ("proved", REAL, grouped(by_einsum), by_einsum, {"top": 2, "trains": True}),
    "real, by index": ("proved", REAL, grouped(by_index), by_index, {"top": 2, "trains": True}),
    "real layout": ("refuted", REAL, grouped(by_einsum), by_einsum, {"fault": "layout"}),
    "real group": ("refuted", REAL, grouped(by_einsum), by_einsum, {"fault": "group", "trains": True}),
    # These are right, but only because no two tokens share a slot.
    "real against dense": ("undecided", REAL, dense, by_index, {}),
    "real, weighed in the buffers": ("undecided", REAL, grouped(by_einsum), weighing_buffers, {}),
    "real, normed in the buffers": ("undecided", REAL, grouped(normed_before), normed_after, {}),
    "real, kept tokens from the loads": ("undecided", REAL, grouped(times_kept), times_capped_loads, {}),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name if name == "largest load" else pytest.param(name, marks=pytest.mark.lengthy) for name in CASES]
)
def test_its_verdict(name, monkeypatch):
    monkeypatch.setattr(whole.gc, "disable", lambda: None)
    expected, *args, options = CASES[name]
    assert verdict(*args, **options) == expected
