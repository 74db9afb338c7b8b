"""Mixtures of experts in dense forms, which weigh and select their rows at different places."""

from functools import partial

import pytest

pytest.importorskip("torch")

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed.nn import all_reduce

import dpverify as dv
from dpverify.base.results import Counterexample
from dpverify.loading.core.registry import declared_on
from dpverify.parallel import whole
from dpverify.parallel.certificate.evidence import Certificate, OpenProperty
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.equivalence.lowerings.ranking import SAME_TIES
from tests.parallel.checking import EQUAL, checked, summed

TOKENS, HIDDEN, INNER = 8192, 4096, 14336


def normalised(x, router, top=2, **options):
    gates, chosen = (x @ router).softmax(-1).topk(top, -1, **options)
    return gates / gates.sum(-1, keepdim=True), chosen


def greatest(x, router):
    shares = (x @ router).softmax(-1)
    chosen = shares.argmax(-1, keepdim=True)
    return shares.gather(1, chosen), chosen


def inner(x, w):
    gate, up = (x @ w[:, : 2 * INNER]).chunk(2, -1)
    return F.silu(gate) * up


def expert(x, w):
    return inner(x, w) @ w[:, 2 * INNER :].t()


def by_token(x, gates, chosen, experts):
    return sum((gates * (chosen == e)).sum(-1, keepdim=True) * expert(x, w) for e, w in enumerate(experts))


def by_slot(x, gates, chosen, experts, picks=torch.eq, weighs=torch.clone):
    """Each token has a row for each of its slots, as it has when it is sent to its experts."""
    rows = x[:, None].expand(-1, chosen.shape[1], -1).flatten(0, 1)
    rows = sum(torch.where(picks(chosen.reshape(-1, 1), e), expert(rows, w), 0) for e, w in enumerate(experts))
    return (rows.view(*chosen.shape, -1) * weighs(gates)[..., None]).sum(1)


def batched(x, gates, chosen, experts):
    weights = torch.zeros(len(x), len(experts)).scatter(1, chosen, gates)
    return (expert_of_each(x, experts) * weights.t()[..., None]).sum(0)


def expert_of_each(x, experts):
    gate, up = (x @ experts[..., : 2 * INNER]).chunk(2, -1)
    return (F.silu(gate) * up) @ experts[..., 2 * INNER :].mT


def by_map(x, gates, chosen, experts, is_taken=lambda hits: hits.sum(1).bool()):
    """The weight goes in before an expert's last product, and a map says which tokens it takes."""
    weights = torch.zeros(len(x), len(experts)).scatter(1, chosen, gates)
    taken = is_taken(F.one_hot(chosen, len(experts)))
    parts = ((inner(x, w) * weights[:, e, None]) @ w[:, 2 * INNER :].t() for e, w in enumerate(experts))
    return sum(torch.where(taken[:, e, None], part, 0) for e, part in enumerate(parts))


def overwriting(x, gates, chosen, experts):
    out = torch.zeros_like(x)
    for e, w in enumerate(experts):
        out = torch.where(chosen == e, expert(x, w), out)
    return out * gates


def trained(mix, route, x, routers, experts, reduce=torch.clone):
    hidden, routers, experts = (each.requires_grad_() for each in (x, routers, experts))
    for router, layer in zip(routers, experts, strict=True):
        rows = F.rms_norm(hidden, [HIDDEN], eps=1e-6)
        hidden = hidden + mix(rows, *route(rows, router), layer)
    hidden.square().sum().backward()
    return hidden, x.grad, reduce(routers.grad), reduce(experts.grad)


def answer(theirs, ours, route=normalised, count=4, layers=1, own_route=None):
    def reference(x, routers, experts, rank):
        out, grad, *others = trained(theirs, route, x, routers, experts)
        return out.chunk(2)[rank], grad.chunk(2)[rank], *others

    def function(x, routers, experts):
        return trained(ours, own_route or route, x.chunk(2)[dist.get_rank()], routers, experts, summed)

    inputs = {
        "x": dv.reals(TOKENS, HIDDEN),
        "routers": dv.reals(layers, HIDDEN, count),
        "experts": dv.reals(layers, count, HIDDEN, 3 * INNER),
    }
    return decided(reference, function, inputs)


def decided(reference, function, inputs):
    dv.distributed(reference, inputs=inputs)(function)
    runs = DistributedChecker(declared_on(function)[0], function.__name__)._stages(600).runs
    runs.prepare_to_prove()
    return whole.answers(runs, {"owners": 2}, 600)[EQUAL]


def by_owner(chosen, e):
    return (chosen // 2 == e // 2) & (chosen % 2 == e % 2)


RIGHT = {
    "slots": (by_token, by_slot),
    "tokens": (by_slot, by_token),
    "three layers": (by_token, by_slot, normalised, 4, 3),
    "two experts": (by_token, by_slot, normalised, 2),
    "all experts at once": (batched, by_slot),
    "a map": (by_token, by_map),
    "a map against the same weights": (batched, partial(by_map, is_taken=lambda hits: hits.any(1))),
    "an owner and a place": (by_token, partial(by_slot, picks=by_owner)),
    "a difference": (by_token, partial(by_slot, picks=lambda chosen, e: ~(chosen - e).bool())),
    "no order": (by_token, by_slot, partial(normalised, top=3, sorted=False)),
    "argmax": (by_token, by_slot, greatest),
    "rows that are overwritten": (by_token, overwriting, greatest),
    "many experts": (by_token, by_slot, partial(normalised, top=4), 64),
}
WRONG = {
    "gates in the other order": (by_token, partial(by_slot, weighs=lambda gates: gates.flip(1))),
    "gates with half their gradient": (by_token, partial(by_slot, weighs=lambda gates: (gates + gates.detach()) / 2)),
    "the next expert": (by_token, partial(by_slot, picks=lambda chosen, e: chosen == (e + 1) % 4)),
    "the last expert left out": (by_token, partial(by_slot, picks=lambda chosen, e: (chosen == e) & (chosen < 3))),
    "a place with no owner": (by_token, partial(by_slot, picks=lambda chosen, e: chosen % 2 == e % 2)),
    "a map of the first slot": (by_token, partial(by_map, is_taken=lambda hits: hits[:, 0].bool())),
    "argmax of the next expert": (by_token, partial(by_slot, picks=lambda chosen, e: chosen == e + 1), greatest),
    "two layers": (by_token, partial(by_slot, weighs=lambda gates: gates.flip(1)), normalised, 8, 2),
}


def by_one_hot(chosen):
    return F.one_hot(chosen, 8).float().mean(0).sum(0)


def by_scatter(chosen):
    return torch.zeros(8).scatter_add(0, chosen.flatten(), torch.ones(chosen.numel())) / len(chosen)


def by_flags(chosen):
    return torch.zeros(len(chosen), 8).scatter(1, chosen, 1).bool().sum(0) / len(chosen)


def by_comparing(chosen):
    return torch.stack([(chosen == e).any(1).float().mean() for e in range(8)])


def balanced(x, router, loads, whole_loads, whole_shares):
    """A loss of the gates, and one that balances the experts: the share of the tokens times the mean probability."""
    shares = (x @ router.requires_grad_()).softmax(-1)
    gates, chosen = shares.topk(2)
    loss = gates.square().mean() + 0.01 * 8 * (whole_loads(loads(chosen)) * whole_shares(shares.mean(0))).sum()
    loss.backward()
    return loss.detach(), router.grad


def averaged(x):
    return summed(x.clone()) / 2


def balancing(loads, whole_loads=averaged, whole_shares=torch.clone):
    def reference(x, router):
        return balanced(x, router, by_one_hot, torch.clone, torch.clone)

    def function(x, router):
        return tuple(map(averaged, balanced(x.chunk(2)[dist.get_rank()], router, loads, whole_loads, whole_shares)))

    return decided(reference, function, {"x": dv.reals(TOKENS, HIDDEN), "router": dv.reals(HIDDEN, 8)})


@pytest.fixture(autouse=True)
def _collecting(monkeypatch):
    monkeypatch.setattr(whole.gc, "disable", lambda: None)


def _cases(table, quick):
    return [pytest.param(name, marks=[pytest.mark.slow, *[pytest.mark.lengthy] * (name != quick)]) for name in table]


@pytest.mark.parametrize("name", _cases(RIGHT, "slots"))
def test_it_is_proved(name):
    assert isinstance(found := answer(*RIGHT[name]), Certificate), found


@pytest.mark.parametrize("name", _cases(WRONG, "gates with half their gradient"))
def test_it_is_refuted(name):
    assert isinstance(found := answer(*WRONG[name]), Counterexample), found


@pytest.mark.slow
@pytest.mark.lengthy
@pytest.mark.parametrize("loads", [by_one_hot, by_scatter, by_flags, by_comparing])
def test_a_balancing_loss_needs_the_loads_of_all_ranks(loads):
    assert isinstance(found := balancing(loads), Certificate), found
    assert isinstance(found := balancing(loads, torch.clone), Counterexample), found


@pytest.mark.slow
@pytest.mark.lengthy
def test_a_balancing_loss_may_average_the_probabilities_too():
    assert isinstance(found := balancing(by_one_hot, averaged, lambda x: all_reduce(x) / 2), Certificate), found


@dv.distributed(lambda x: x.topk(2).indices, inputs={"x": dv.reals(TOKENS, 8)}, k=1, owners=1)
def ranked(x):
    return x.topk(2).indices


@pytest.mark.slow
@pytest.mark.lengthy
def test_a_proof_lists_what_it_assumes_of_ties():
    result = checked(ranked, EQUAL)
    assert result.verdict == "proved" and SAME_TIES in result.assumptions


@pytest.mark.slow
@pytest.mark.lengthy
def test_ties_may_be_broken_otherwise_by_another_call():
    unsorted = partial(normalised, sorted=False)
    assert isinstance(answer(by_token, by_slot, own_route=unsorted), OpenProperty)
