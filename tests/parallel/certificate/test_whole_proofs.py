"""What the steps of a real whole-tensor proof add to its result."""

import pytest

pytest.importorskip("torch")

import torch
import torch.nn.functional as F

import dpverify as dv
from dpverify.loading.core.registry import declared_on
from dpverify.parallel import whole
from dpverify.parallel.certificate import steps, tilings
from dpverify.parallel.certificate.evidence import Certificate
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.equivalence.rules.lookups import POSITIONS
from tests.parallel.checking import EQUAL, checked, summed

pytestmark = pytest.mark.slow

PAIR = {"a": dv.reals(4), "b": dv.reals(4)}


@dv.distributed(lambda a, b: torch.tanh(1 / (b - a)), inputs=PAIR, owners=1)
def divides_by_the_other_zero(a, b):
    return torch.tanh(1 / -(a - b))


@dv.distributed(lambda a, b: (a / b.exp()).sum(), inputs=PAIR, owners=2)
def never_divides_by_zero(a, b, rank):
    return summed((a / b.exp()).chunk(2)[rank].sum())


@dv.distributed(lambda a, b: torch.tanh(a / b.square().sum()), inputs=PAIR, owners=2)
def divides_by_a_sum_of_squares(a, b, rank):
    return torch.tanh(a / summed(b.chunk(2)[rank].square().sum()))


def test_a_divisor_may_be_zero_but_not_minus_zero():
    assert checked(divides_by_the_other_zero, EQUAL).verdict != "proved"
    assert checked(divides_by_a_sum_of_squares, EQUAL).method == "whole-tensor"


def test_a_check_makes_no_queries_of_the_steps(monkeypatch):
    monkeypatch.setattr(steps, "queries", lambda _: pytest.fail("queries were made"))
    assert checked(never_divides_by_zero, EQUAL).method == "whole-tensor"


def test_a_step_that_the_checker_rejects_is_no_whole_tensor_proof(monkeypatch):
    monkeypatch.setattr(tilings, "holds", lambda _: False)
    assert checked(never_divides_by_zero, EQUAL).method != "whole-tensor"


TABLE = {"w": dv.reals(4, 2), "t": dv.integers(4, low=0, high=2 * POSITIONS)}


@dv.distributed(lambda w, t: F.embedding(t, w)[1:3], inputs=TABLE, owners=1)
def shard_past_the_last_position(w, t):
    t = t[:2]
    outside = (t < POSITIONS) | (t >= POSITIONS + 4)
    return F.embedding((t - POSITIONS).masked_fill(outside, 0), w) * (~outside).unsqueeze(-1)


def test_the_hits_of_one_index_do_not_run_on_into_those_of_the_next():
    runs = DistributedChecker(declared_on(shard_past_the_last_position)[0], "shard")._stages(600).runs
    runs.prepare_to_prove()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whole.gc, "disable", lambda: None)
        assert not isinstance(whole.answers(runs, {"owners": 1}, 600)[EQUAL], Certificate)
