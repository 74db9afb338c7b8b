"""Operators whose meanings or kernels leave the range of a float on the way to an ordinary result."""

import pytest
import torch
import torch.nn.functional as F

import dpverify as dv
from tests.parallel.checking import EQUAL, checked

pytestmark = pytest.mark.slow

FUNCTIONS = {
    "softmax": lambda x: (1000 * x).softmax(0),
    "softmax of large negative numbers": lambda x: (-1000 * (1 + x * x)).softmax(0),
    "log_softmax": lambda x: (1000 * x).log_softmax(0),
    "logsumexp": lambda x: (1000 * x).logsumexp(0),
    "cross_entropy": lambda x: F.cross_entropy(1000 * x[None], torch.tensor([0])),
    "norm of very small numbers": lambda x: (1e-30 * x).norm(),
}


def verdict(reference, on_ranks):
    @dv.distributed(reference, inputs={"x": dv.reals("k")})
    def step(x):
        return on_ranks(x)

    return checked(step, EQUAL, k="3", owners="2").verdict


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_equals_itself(name):
    assert verdict(FUNCTIONS[name], FUNCTIONS[name]) == "proved"


def test_another_temperature_is_refuted_or_undecided():
    assert verdict(FUNCTIONS["softmax"], lambda x: (1001 * x).softmax(0)) != "proved"
