"""Images that ranks cut along their height, and interpolation, at sizes that are too large to run."""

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

IMAGES = dv.reals(2, 8, 128, 96)


def own(x, dim):
    return x.chunk(2, dim)[dist.get_rank()]


def unproved(found):
    return not isinstance(found, Certificate)


def swapped(x):
    both = [torch.empty(x.shape), torch.empty(x.shape)]
    dist.all_gather(both, x.contiguous())
    return both[1 - dist.get_rank()]


class Swap(torch.autograd.Function):
    forward = backward = staticmethod(lambda context, x: swapped(x))


def with_halo(x, rows, fault):
    rank = dist.get_rank()
    edge = x[:, :, :rows] if rank != (fault == "far edge") else x[:, :, -rows:]
    halo = Swap.apply(edge)
    halo = {"no gradient": halo.detach(), "zeros": halo * 0}.get(fault, halo)
    outside = halo if fault == "periodic" else torch.zeros_like(halo)
    return torch.cat([halo, x, outside] if rank else [outside, x, halo], 2)


def loss_of(model, x, convolve=lambda layer, x: layer(x)):
    for layer in model:
        x = convolve(layer, x).tanh()
    x.square().sum().backward()
    return model


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"kernel_size": 3, "padding": 1}, None),
        ({"kernel_size": 3, "padding": 1, "stride": 2}, None),
        ({"kernel_size": 3, "padding": 2, "dilation": 2, "groups": 2}, None),
        *(({"kernel_size": 3, "padding": 1}, fault) for fault in ("far edge", "no gradient", "zeros", "periodic")),
    ],
    ids=str,
)
def test_a_halo_exchange(options, fault):
    def convolve(layer, x):
        x = with_halo(x, layer.padding[0], fault)
        return F.conv2d(x, layer.weight, layer.bias, layer.stride, (0, layer.padding[1]), layer.dilation, layer.groups)

    def step(model, x):
        for parameter in loss_of(model, own(x, 2), convolve).parameters():
            summed(parameter.grad)
        return model

    model = dv.module(lambda: nn.Sequential(*(nn.Conv2d(8, 8, **options) for _ in range(3))))
    assert (unproved if fault else proved)(answer(step, loss_of, inputs={"model": model, "x": IMAGES}))


@pytest.mark.parametrize(("reduce", "verdict"), [(summed, proved), (torch.clone, refuted)])
def test_interpolation_in_a_data_parallel_model(reduce, verdict):
    def build():
        larger = nn.Upsample(scale_factor=2), nn.Upsample((300, 200), mode="bilinear")
        return nn.Sequential(nn.Conv2d(8, 8, 1), *larger, nn.Conv2d(8, 8, 1))

    def step(model, x):
        for parameter in loss_of(model, own(x, 0)).parameters():
            reduce(parameter.grad)
        return model

    assert verdict(answer(step, loss_of, inputs={"model": dv.module(build), "x": IMAGES}))


@pytest.mark.parametrize(("mode", "verdict"), [("nearest", proved), ("bilinear", unproved)])
def test_only_the_nearest_position_needs_no_halo(mode, verdict):
    def whole(x, rank):
        return F.interpolate(x, scale_factor=2, mode=mode).chunk(2, 2)[rank]

    assert verdict(answer(lambda x: F.interpolate(own(x, 2), scale_factor=2, mode=mode), whole, inputs={"x": IMAGES}))
