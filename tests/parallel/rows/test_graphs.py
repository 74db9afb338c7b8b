"""The dense graph of code whose rows depend on data gives what that code gives, or else there is no graph."""

import pytest
import torch
import torch.distributed as dist

import dpverify as dv
from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from dpverify.parallel.graph.operations import Branch
from dpverify.parallel.runs.graphs import record
from tests.parallel.fake.executing import assert_same, execute
from tests.parallel.fake.recording import problems, ranks, runs_of
from tests.parallel.rows import experts

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]
KEYED = {"x": dv.reals(6, 4), "keys": dv.integers(6, low=0, high=3), "others": dv.integers(6, low=0, high=3)}


def assert_faithful(function, inputs, owners, samples):
    runs, sizes = runs_of(function, inputs, owners)
    outcome = record(runs, sizes, LOWERINGS, 300).outcome
    assert not problems(outcome.ranks)
    assert not any(isinstance(event, Branch) for each in outcome.ranks for event in each.record.events)
    for data in samples:
        real = [each.result for each in runs.run(sizes, data).outcome.ranks]
        assert_same(execute(outcome.ranks, data), real, rtol=1e-4, atol=1e-4)


def routings():
    """The last sends every token to the same two experts."""
    torch.manual_seed(0)
    found = [{"x": torch.randn(12, 4), "router": torch.randn(4, 4), "up": torch.randn(4, 4, 4)} for _ in range(3)]
    found[-1].update(x=torch.rand(12, 4) + 0.1, router=torch.arange(4.0).expand(4, 4).clone())
    return found


@pytest.mark.parametrize("layer", experts.SHARDED + experts.LOCAL)
def test_a_mixture_is_recorded_as_it_runs(layer):
    assert_faithful(experts.parallel(layer, layer in experts.SHARDED), experts.inputs(12, 4), 2, routings())


def test_rows_that_do_not_pass_may_hold_nans():
    def job(x, keys):
        chosen = x[keys > 0]
        logs = chosen.log()
        return logs.sum(0), logs.t() @ logs

    keys = torch.tensor([0, 1, 2, 0, 1, 1])
    data = {"x": (torch.rand(6, 4) + 1) * torch.where(keys > 0, 1, -1)[:, None], "keys": keys, "others": keys}
    assert_faithful(job, KEYED, 1, [data])


def counts_of(keys):
    return torch.bincount(keys, minlength=3).tolist()


def halves(rows, counts):
    first, *rest = rows.split(counts)
    return torch.cat([2 * first, *rest])


def unsorted(rows, order):
    return torch.empty_like(rows).index_copy(0, order, rows)


def sorted_twice(x, keys):
    order = keys.argsort(stable=True)
    return x[order][order]


def left_sorted(x, keys):
    return x[keys.argsort(stable=True)]


def counts_of_others(x, keys, others):
    order = keys.argsort()
    return unsorted(halves(x[order], counts_of(others)), order)


def counts_reversed(x, keys):
    order = keys.argsort()
    return unsorted(halves(x[order], counts_of(keys)[::-1]), order)


def off_by_one(x, keys):
    order, (a, b, c) = keys.argsort(), counts_of(keys)
    return unsorted(halves(x[order], [a + 1, b - 1, c]), order)


def counts_of_a_part(x, keys):
    order = keys.argsort()
    return unsorted(halves(x[order], counts_of(torch.cat([keys[:3], keys[:3]]))), order)


def keys_changed(x, keys, others):
    order = keys.argsort()
    keys[0] = others[0]
    return unsorted(halves(x[order], counts_of(keys)), order)


def two_unstable_sorts(x, keys):
    return unsorted(x[keys.argsort()], keys.argsort())


def other_order(x, keys, others):
    return unsorted(x[keys.argsort(stable=True)], others.argsort(stable=True))


def cut_among_equal_keys(x, keys):
    order = keys.argsort(stable=True)
    again = (keys[order] // 2).argsort()
    return unsorted(unsorted(halves(x[order][again], counts_of(keys)), again), order)


def scaled_among_equal_keys(x, keys):
    order = keys.argsort(stable=True)
    again = (keys[order] // 2).argsort()
    scales = torch.cat([x.new_full((count, 1), e) for e, count in enumerate(counts_of(keys))])
    return unsorted(unsorted(x[order][again] * scales, again), order)


def first_rows(x, keys):
    return x[keys > 0][:2].sum(0)


def running_sums(x, keys):
    order = keys.argsort(stable=True)
    return unsorted(x[order].cumsum(0), order)


def written_twice(x, keys):
    order = keys.argsort(stable=True)
    return torch.zeros(3, 4).index_copy(0, order // 2, x[order])


def flattened_when_empty(x, keys):
    rows = x[keys > 0]
    return rows.view(rows.size(0), -1).sum(0)


def divided_by_keys(keys):
    return (6 // keys[keys > 0]).sum()


def columns_by_count(x, keys):
    rows = x[keys > 0]
    return rows[:, : rows.size(0)].sum()


def listed(x, keys):
    return len(x[keys > 0].tolist())


def looped_over(x, keys):
    return sum(row for row in x[keys > 0])


def asked_its_type(x, keys):
    rows = x[keys > 0]
    assert rows.__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def too_few_bins(keys):
    return torch.bincount(keys, minlength=2)


def sent_as_received(x, keys, others, rank):
    keys = (others if rank else keys) % 2
    counts = torch.bincount(keys, minlength=2).tolist()
    return experts.AllToAll.apply(x[keys.argsort()], counts, counts).sum(0)


def used_in_flight(x, keys):
    counts = torch.bincount(keys % 2, minlength=2)
    sent, received = counts.tolist(), experts.exchanged(counts).tolist()
    out = x.new_empty(sum(received), 4)
    work = dist.all_to_all_single(out, x[(keys % 2).argsort()], received, sent, async_op=True)
    copy = out.clone()
    work.wait()
    return copy.sum(0)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (sorted_twice, "different ways"),
        (left_sorted, "a result made of rows"),
        (counts_of_others, "not known to be the end of a group"),
        (counts_reversed, "not known to be the end of a group"),
        (off_by_one, "not known to ascend"),
        (counts_of_a_part, "not known to be the end of a group"),
        (keys_changed, "not known to be the end of a group"),
        (two_unstable_sorts, "different ways"),
        (other_order, "different ways"),
        (cut_among_equal_keys, "not stable"),
        (scaled_among_equal_keys, "different ways"),
        (first_rows, "not known to ascend"),
        (running_sums, "cumsum of rows"),
        (written_twice, "not known to differ"),
        (flattened_when_empty, "raises if there are no rows"),
        (divided_by_keys, "of rows that data chose"),
        (columns_by_count, "regroups"),
        (listed, "handing Python"),
        (looped_over, "a loop over rows"),
        (asked_its_type, "as a real run may not"),
        (too_few_bins, "depends on data"),
        (sent_as_received, "not known to send as many rows"),
        (used_in_flight, "before that call has been waited for"),
    ],
)
def test_what_depends_on_positions_gives_no_graph(job, cause):
    def whole(x, keys, others, rank):
        x[keys > 0]  # so that the plain recorder has no graph to fall back on
        given = {"x": x, "keys": keys, "others": others, "rank": rank}
        return job(*(given[name] for name in job.__code__.co_varnames[: job.__code__.co_argcount]))

    found = problems(ranks(whole, KEYED, 2 if job in (sent_as_received, used_in_flight) else 1))
    assert found
    assert cause in found[0]
