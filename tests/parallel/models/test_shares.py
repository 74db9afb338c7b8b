"""Losses with ignored labels, and optimizers that take numbers out of tensors, at sizes that are too large to run."""

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

import dpverify as dv
from dpverify.parallel.certificate.evidence import Certificate
from tests.parallel.checking import summed
from tests.parallel.fake.judging import answer, proved, refuted

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]

TOKENS, WIDTH, WORDS = 512, 256, 1024
LABELS = dv.integers(TOKENS, low=-100, high=WORDS)
MODEL = {
    "model": dv.module(lambda: nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS))),
    "x": dv.reals(TOKENS, WIDTH),
    "y": LABELS,
}


def own(x, dim=0):
    return x.chunk(2, dim)[dist.get_rank()]


def unproved(found):
    return not isinstance(found, Certificate)


def single(model, x, y):
    (loss := F.cross_entropy(model(x), y)).backward()
    return model, loss.detach()


def weighted(weigh):
    def step(model, x, y):
        count = (own(y) != -100).sum()
        (loss := weigh(model(own(x)), own(y), count, summed(count.clone()))).backward()
        for parameter in model.parameters():
            summed(parameter.grad)
        return model, summed(loss.detach())

    return step


def by_share(logits, y, count, total):
    return F.cross_entropy(logits, y) * count / total


def guarded(logits, y, count, total):
    return torch.where(count > 0, F.cross_entropy(logits, y), 0) * (count / total)


def clamped(logits, y, count, total):
    return F.cross_entropy(logits, y, reduction="sum") / count.clamp(min=1) * (count / total.clamp(min=1))


def clamped_too_high(logits, y, count, total):
    return F.cross_entropy(logits, y, reduction="sum") / count.clamp(min=2) * (count / total)


def mean_of_means(logits, y, count, total):
    return F.cross_entropy(logits, y) / 2


def in_rows(y, rows):
    return (y != -100).view(rows, -1)


@pytest.mark.parametrize(
    ("weigh", "requires", "verdict"),
    [
        (guarded, None, proved),
        (clamped, None, proved),
        (clamped_too_high, None, unproved),
        (by_share, None, refuted),
        (by_share, lambda y: in_rows(y, 8).any(1).all(), proved),
        (by_share, lambda y: in_rows(y, 2).sum(1).min() > 0, proved),
        (by_share, lambda y: in_rows(y, 2)[0].any() & in_rows(y, 2)[1].any(), proved),
        (by_share, lambda y: in_rows(y, 2).any(0).all(), refuted),
        (by_share, lambda y: in_rows(y, 2)[1].view(4, -1).any(1).all(), refuted),
        (by_share, lambda y: in_rows(y, 2).any(1).any(), refuted),
        (mean_of_means, lambda y: in_rows(y, 2).any(1).all(), refuted),
    ],
)
def test_a_local_mean_is_weighted_by_its_share_of_the_tokens(weigh, requires, verdict):
    assert verdict(answer(weighted(weigh), single, inputs=MODEL, requires=requires))


@pytest.mark.parametrize(("ignored", "verdict"), [(-100, proved), (-1, unproved)])
def test_torchs_sharded_loss_with_ignored_labels(ignored, verdict):
    from torch.distributed.tensor import DTensor, Shard
    from torch.distributed.tensor.parallel import loss_parallel

    def whole(z, y, rank):
        (loss := F.cross_entropy(z.requires_grad_(), y)).backward()
        return loss, z.grad.chunk(2, 1)[rank]

    def step(z, y):
        z = own(z, 1).clone().requires_grad_()
        logits = DTensor.from_local(z, dist.init_device_mesh("cpu", (2,)), [Shard(1)])
        with loss_parallel():
            (loss := F.cross_entropy(logits, y, ignore_index=ignored)).backward()
        return loss.to_local(), z.grad

    assert verdict(answer(step, whole, inputs={"z": dv.reals(TOKENS, WORDS), "y": LABELS}))


def trained(model, x, kind, reduce=lambda grad: grad):
    optimizer = kind([model[1].weight])
    for _ in range(2):
        model.zero_grad()
        model(x).square().mean().backward()
        reduce(model[1].weight.grad)
        optimizer.step()
    return model[1].weight.detach()


@pytest.mark.parametrize("kind", ["Adafactor", "Muon", "AdamW"])
@pytest.mark.parametrize(("reduces", "verdict"), [(True, proved), (False, unproved)])
def test_two_steps_of_an_optimizer(kind, reduces, verdict):
    def step(model, x):
        return trained(model, own(x), getattr(torch.optim, kind), lambda grad: reduces and summed(grad).div_(2))

    inputs = {name: MODEL[name] for name in ("model", "x")}
    assert verdict(answer(step, lambda model, x: trained(model, x, getattr(torch.optim, kind)), inputs=inputs))


@pytest.mark.parametrize(
    ("step", "finite", "verdict"),
    [
        (lambda x: x[1] * min(max(x[0, 0].item(), -1.0), 1.0), True, proved),
        (lambda x: x[1] * max(x[0, 0].item(), -1.0), True, unproved),
        (lambda x: x[1] * min(1.0, max(-1.0, x[0, 0].item())), False, unproved),
    ],
)
def test_pythons_max_and_min_are_no_branches_and_keep_the_first_of_a_nan(step, finite, verdict):
    def clipped(x):
        return x[1] * x[0, 0].nan_to_num(0.0).clamp(-1, 1)

    assert verdict(answer(step, clipped, inputs={"x": dv.reals(2, 2**20, finite=finite)}))


@pytest.mark.parametrize(("most", "verdict"), [(2.0, proved), (1.0, unproved)])
def test_dividing_by_a_clamped_norm_is_clipping(most, verdict):
    def clipped(x):
        return (x * (2.0 / (x.norm() + 1e-6)).clamp(max=1.0)).tanh()

    def step(x):
        norm = torch.where(x.norm().isfinite(), x.norm(), -1.0)
        return (x / ((norm + 1e-6) / most).clamp(min=1.0)).tanh()

    assert verdict(answer(step, clipped, inputs={"x": dv.reals(2, 2**20)}))


@pytest.mark.parametrize(("start", "end", "verdict"), [(0, 0, proved), (1, 0, refuted), (0, 1, refuted)])
def test_a_shard_of_a_vocabulary_that_misses_one_word(start, end, verdict):
    def step(table, y, rank):
        first = rank * WORDS // 2
        foreign = (y < first + start * rank) | (y >= first + WORDS // 2 - end * rank)
        return summed(F.embedding((y - first).masked_fill(foreign, 0), own(table)).masked_fill(foreign[:, None], 0))

    inputs = {"table": dv.reals(WORDS, 2**16), "y": dv.integers(TOKENS, low=0, high=WORDS)}
    assert verdict(answer(step, lambda table, y: F.embedding(y, table), inputs=inputs))


@pytest.mark.parametrize(("low", "verdict"), [(1, proved), (-1, unproved)])
def test_one_over_a_maximum_is_a_minimum_only_of_positive_numbers(low, verdict):
    def step(x):
        return x * (1 / x.sum().clamp(min=2.0**32))

    def clipped(x):
        return x * (1 / x.sum()).clamp(max=2.0**-32)

    assert verdict(answer(step, clipped, inputs={"x": dv.reals(2, 2**30, low=low)}))
