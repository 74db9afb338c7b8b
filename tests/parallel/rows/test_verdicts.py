"""Mixtures of experts at sizes that no run can have."""

from functools import partial

import pytest
from torch.utils.checkpoint import checkpoint

from dpverify.parallel.certificate.evidence import OpenProperty
from tests.parallel.fake.judging import answer, proved, refuted
from tests.parallel.rows import experts

pytestmark = pytest.mark.slow
lengthy = pytest.mark.lengthy


def judged(layer, sharded=True, reference=experts.dense):
    return answer(experts.parallel(layer, sharded), experts.single(reference), inputs=experts.inputs(2**16, 2**12))


@pytest.mark.parametrize(
    "layer",
    [
        partial(experts.by_source, send=experts.AllToAll.apply),
        *(pytest.param(each, marks=lengthy) for each in experts.SHARDED),
    ],
)
def test_experts_on_several_ranks_are_proved(layer):
    assert proved(judged(layer))


@lengthy
@pytest.mark.parametrize("layer", experts.LOCAL)
def test_experts_on_each_rank_are_proved(layer):
    assert proved(judged(layer, sharded=False))


@lengthy
def test_the_reference_may_choose_rows_too():
    assert proved(judged(experts.sorted_twice, reference=experts.looped))


@lengthy
def test_a_router_that_is_run_again_picks_the_same_experts():
    def layer(x, gates, chosen, up):
        return checkpoint(lambda x: experts.by_source(x, gates, chosen.clone(), up), x, use_reentrant=False)

    assert proved(judged(layer))


@lengthy
def test_a_wrong_expert_is_refuted():
    assert "result" in refuted(judged(lambda x, gates, chosen, up: experts.by_source(x, gates, chosen, up.flip(0))))


@lengthy
def test_splits_that_are_not_reversed_on_the_way_back_are_not_proved():
    found = judged(partial(experts.by_source, back=lambda sent, received: (received, sent)))
    assert isinstance(found, OpenProperty)


@lengthy
def test_a_branch_on_a_count_is_named():
    def layer(x, gates, chosen, up):
        return x if x[chosen[:, 0] == 0].size(0) == 0 else experts.by_source(x, gates, chosen, up)

    assert "branches on data" in judged(layer).reason
