"""An operator with no meaning is named at once, and collectives-match is proved where it cannot affect them."""

import contextlib
import time

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F

import dpverify as dv
from dpverify.parallel import whole
from dpverify.parallel.witness.search import Search
from tests.parallel.checking import EQUAL, ERROR, MATCH, checked, rare, summed

pytestmark = pytest.mark.slow
any_data = dv.distributed(lambda: 0, inputs={"x": dv.reals(2, 3)}, owners=2)


@pytest.fixture(autouse=True)
def only_the_element_provers(monkeypatch):
    monkeypatch.setattr(whole, "answers", lambda *_: {})


@any_data
def apart_from_the_collectives(x, rank):
    summed(x[rank].erfinv())
    return 0


@any_data
def attends(x, rank):
    q = x[rank].view(1, 1, 3, 1).requires_grad_()
    F.scaled_dot_product_attention(q, q, q).sum().backward()
    summed(q.grad)
    return 0


@any_data
def branches_on_it(x, rank):
    if x[rank].lgamma().sum() != rare():
        dist.barrier()
    return 0


@any_data
def branches_on_its_nan(x, rank):
    if not (x[rank] - rare()).clamp(min=0).erfinv().isnan().any():
        dist.barrier()
    return 0


@any_data
def branches_on_its_statistics(x, rank):
    mean = torch.zeros(1)
    F.batch_norm((x[rank] == rare()).float().view(3, 1), mean, torch.zeros(1), training=True)
    if mean == 0:
        dist.barrier()
    return 0


@any_data
def catches_its_error(x, rank):
    with contextlib.suppress(IndexError, RuntimeError):
        F.max_unpool1d(x[:1], 9 * (x[rank, None] == rare()).long(), 1)
        dist.barrier()
    return 0


@any_data
def takes_a_shape_from_it(x, rank):
    summed((x[rank] == rare()).float().unique(dim=0))
    return 0


@pytest.mark.parametrize("function", [apart_from_the_collectives, attends])
def test_collectives_that_it_cannot_affect_are_proved(function):
    assert checked(function, MATCH).verdict == "proved"


@pytest.mark.parametrize(
    "function",
    [branches_on_it, branches_on_its_nan, branches_on_its_statistics, catches_its_error, takes_a_shape_from_it],
)
def test_collectives_that_it_may_affect_are_not(function):
    result = checked(function, MATCH)
    assert result.verdict == "undecided" and "is not modelled" in result.reason


@pytest.mark.parametrize("prop", [ERROR, EQUAL])
def test_it_is_named_with_its_line_however_long_the_search_takes(monkeypatch, prop):
    monkeypatch.setattr(Search, "at", lambda *_: time.sleep(600))
    reason = checked(apart_from_the_collectives, prop, timeout=16).reason
    line = apart_from_the_collectives.__code__.co_firstlineno + 2
    assert reason.endswith(f"test_unmodelled.py:{line}: at owners=2, aten::erfinv is not modelled")
