"""Which exponents the whole-tensor prover takes to be bounded, where no run can try them."""

import math

import pytest
import torch

import dpverify as dv
from tests.parallel.checking import PRECISION
from tests.parallel.fake.judging import answer
from tests.parallel.models import test_context as ring

pytestmark = pytest.mark.slow

N = 2**10
INPUTS = {"x": dv.reals(N, N), "y": dv.reals(N, N)}


def top(x):
    return x.amax(1, keepdim=True)


def total(x):
    return x.logsumexp(1, keepdim=True)


def masked(x):
    return x.masked_fill(torch.ones(N, N, dtype=torch.bool).triu(1), -math.inf)


def online(x):
    a, b = x.chunk(2, 1)
    first = top(a)
    both = torch.maximum(first, top(b))
    mass = (a - first).exp().sum(1, keepdim=True) * (first - both).exp() + (b - both).exp().sum(1, keepdim=True)
    return both + mass.log()


def merged(x):
    return torch.logaddexp(*map(total, x.chunk(2, 1)))


BOUNDED = {
    "its maximum": lambda x, y: x - top(x),
    "scaled": lambda x, y: x / 8 - top(x) / 8,
    "a maximum of halves": lambda x, y: x - torch.maximum(*map(top, x.chunk(2, 1))),
    "with another tensor's": lambda x, y: x - torch.maximum(top(x), top(y)),
    "its logarithm": lambda x, y: x - total(x),
    "an online logarithm": lambda x, y: x - online(x),
    "a masked online logarithm": lambda x, y: masked(x) - online(masked(x)),
    "merged logarithms": lambda x, y: x - merged(x),
    "a part's logarithm": lambda x, y: total(x[:, :8]) - total(x),
    "the first of an online softmax": lambda x, y: torch.full((N, 1), -math.inf) - top(masked(x)),
    "a guarded maximum": lambda x, y: masked(x) - top(masked(x)).masked_fill(top(masked(x)) == -math.inf, 0),
}
UNBOUNDED = {
    "another tensor's maximum": lambda x, y: x - top(y),
    "another tensor's logarithm": lambda x, y: x - total(y),
    "another row's maximum": lambda x, y: x - top(x).T,
    "all but the last": lambda x, y: x - top(x[:, :-1]),
    "all but the first": lambda x, y: x - top(x[:, 1:]),
    "before the scale": lambda x, y: 2 * x - top(x),
    "a bias added afterwards": lambda x, y: x - top(x) + y,
    "a constant added afterwards": lambda x, y: x - top(x) + 100,
    "hidden scores": lambda x, y: x - online(masked(x)),
    "one logarithm less another": lambda x, y: total(x[:, :8]) - total(x[:, 8:]),
    "the whole less a part": lambda x, y: merged(x) - total(x[:, : N // 2]),
    "the logarithm of a plain sum": lambda x, y: x.abs() - x.abs().sum(1, keepdim=True).log(),
    "positions": lambda x, y: torch.arange(2.0**20),
    "a minimum": lambda x, y: x + top(-x),
}


def unbounded(exponents):
    def step(x, y):
        for exponent in exponents:
            exponent(x, y).exp()
        return x

    return answer(step, lambda x, y: x, PRECISION, inputs=INPUTS).cases[0].audit.unbounded


def test_a_shift_that_takes_in_the_scores_bounds_them():
    assert not unbounded(BOUNDED.values())


def mass(x, shift):
    return (x - shift).exp().sum(1, keepdim=True)


def running(x, start):
    most, found = torch.full((N, 1), start), 0
    for block in x.chunk(4, 1):
        new = torch.maximum(most, top(block))
        most, found = new, found * (most - new).exp() + mass(block, new)
    return found


def guarded(x):
    found = mass(x, top(x).masked_fill(top(x) == -math.inf, 0))
    return torch.where(found > 0, found, 1)


SUBSTANTIAL = {
    "its maximum": lambda x, y: mass(x, top(x)),
    "a little lower": lambda x, y: mass(x, top(x) + 10),
    "its logarithm": lambda x, y: mass(x, total(x)),
    "of all elements": lambda x, y: (x - x.amax()).exp().sum(),
    "online": lambda x, y: running(x, -math.inf),
    "online and masked": lambda x, y: running(masked(x), -math.inf),
    "online from a low number": lambda x, y: running(x, -1e30),
    "guarded": lambda x, y: guarded(x.masked_fill(y > 0, -math.inf)),
    "with a 1": lambda x, y: 1 + (-x.abs()).exp(),
}
VANISHING = {
    "far too low": lambda x, y: mass(x, top(x) + 1000),
    "with another tensor's": lambda x, y: mass(x, torch.maximum(top(x), top(y))),
    "the maximum of all rows": lambda x, y: mass(x, x.amax()),
    "the maximum of columns": lambda x, y: mass(x, x.amax(0)),
    "the greatest magnitude": lambda x, y: mass(x, torch.maximum(top(x), top(-x))),
    "a maximum before the mask": lambda x, y: mass(masked(x), top(x)),
    "all but the last": lambda x, y: mass(x[:, :-1], top(x)),
    "online from 0": lambda x, y: running(x, 0.0),
    "scores that are never positive": lambda x, y: mass(-x.square(), 0),
    "below its logarithm": lambda x, y: mass(x - 1000, total(x)),
}


def may_vanish(totals, use=torch.log):
    def step(x, y):
        for each in totals:
            use(each(x, y))
        return x

    return answer(step, lambda x, y: x, PRECISION, inputs=INPUTS).cases[0].audit.unbounded


@pytest.mark.lengthy
@pytest.mark.parametrize("name", SUBSTANTIAL)
def test_a_total_that_takes_in_its_greatest_score_does_not_vanish(name):
    assert not may_vanish([SUBSTANTIAL[name]])


@pytest.mark.lengthy
@pytest.mark.parametrize("name", VANISHING)
def test_any_other_total_may(name):
    assert may_vanish([VANISHING[name]])


def test_a_divisor_must_not_vanish():
    assert may_vanish([VANISHING["far too low"]], torch.reciprocal)


@pytest.mark.lengthy
def test_float16_overflows_sooner():
    def step(x):
        return (x - top(x) + 20).exp()[:0]

    found = answer(step, lambda x: x[:0], PRECISION, inputs={"x": dv.reals(N, N, dtype=torch.float16)})
    assert found.cases[0].audit.unbounded


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("function", "reference"),
    [(ring.zigzag_by_autograd, ring.whole_in_zigzag), (ring.merged_logarithms, ring.whole_forward)],
)
def test_a_ring_of_attention_is_bounded(function, reference):
    found = answer(lambda x, rank: function(x, rank), reference, PRECISION, inputs=ring.INPUTS)
    assert found.cases[0].audit.exponential and not found.cases[0].audit.unbounded


@pytest.mark.lengthy
def test_a_fault_in_a_ring_has_the_first_merge_for_its_origin():
    found = answer(lambda x, rank: ring.blocks_that_count_alike(x, rank), ring.whole_forward, inputs=ring.INPUTS)
    assert found.origin.operation == "add" and "merges blocks" in found.origin.relation


@pytest.mark.lengthy
@pytest.mark.parametrize("name", UNBOUNDED)
def test_no_other_shift_does(name):
    assert unbounded([UNBOUNDED[name]])
