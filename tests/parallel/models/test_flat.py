"""A result that is wrapped in FullyShardedDataParallel, whose ranks each hold a run of a flat parameter."""

import pytest
import torch
from torch import nn

import dpverify as dv
from tests.parallel.checking import EQUAL, attempted, checked
from tests.parallel.fake.judging import answer, proved, refuted

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]


def inputs(width):
    def build():
        model = nn.Sequential(*(nn.Linear(width, width) for _ in range(3)))
        model[2].weight = model[0].weight
        return model

    return {"model": dv.module(build), "x": dv.reals(2, width)}


def stepped(model, x):
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    model(x).mean().backward()
    optimizer.step()
    return model


def sharded(original, step):
    from torch.distributed.fsdp import FullyShardedDataParallel

    def function(model, x, rank):
        model[1] = FullyShardedDataParallel(model[1], use_orig_params=original)
        return stepped(FullyShardedDataParallel(model, use_orig_params=original), x[rank * step][None])

    return function


@pytest.mark.parametrize("original", [False, True])
@pytest.mark.parametrize(("step", "verdict"), [(1, proved), (0, refuted)])
def test_at_a_size_that_is_too_large_to_run(original, step, verdict):
    assert verdict(answer(sharded(original, step), stepped, inputs=inputs(1023)))


@pytest.mark.parametrize(("step", "verdict"), [(1, "proved"), (0, "refuted")])
def test_element_by_element_and_in_real_runs(step, verdict):
    function = dv.distributed(stepped, inputs=inputs(3), owners=2)(sharded(False, step))
    assert attempted(function, EQUAL)[0] == verdict == checked(function, EQUAL).verdict


def decayed(wrapper):
    for parameter in wrapper.parameters():
        parameter.data = parameter.data * 0.99
    return wrapper


@pytest.mark.parametrize(
    ("original", "finish", "cause"),
    [
        (False, decayed, "was replaced"),
        (False, lambda wrapper: wrapper.module, "return the wrapper"),
        (True, lambda wrapper: wrapper.module, "return the wrapper"),
    ],
)
def test_what_fsdp_does_not_account_for_is_not_modelled(original, finish, cause):
    step = sharded(original, 1)
    found = answer(lambda model, x, rank: finish(step(model, x, rank)), stepped, inputs=inputs(1023))
    assert cause in found.reason
