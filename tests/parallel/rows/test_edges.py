"""What torch and the backends check or do on real rows, which the dense tensors that stand for them might not show."""

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F

import dpverify as dv
from dpverify.parallel.certificate.evidence import Certificate
from dpverify.parallel.graph.operations import Branch
from tests.parallel.fake.judging import answer, proved
from tests.parallel.fake.recording import problems, ranks
from tests.parallel.rows import experts
from tests.parallel.rows.test_graphs import assert_faithful, counts_of

pytestmark = pytest.mark.slow
lengthy = pytest.mark.lengthy
KEYED = {"x": dv.reals(6, 4), "keys": dv.integers(6, low=0, high=3)}


def by_columns(x):
    return x.t().contiguous().t()


def asked_its_class(x, keys):
    rows = x[keys > 0]
    return (2 * rows if type(rows) is torch.Tensor and rows.__class__ is torch.Tensor else rows).sum(0)


def given_other_data(x, keys):
    rows = x[keys.argsort()]
    parts = rows.split(counts_of(keys))
    rows.data = 2 * rows
    return parts[1].sum(0)


def laid_out(x, keys):
    (at,), base = torch.where(keys > 0), by_columns(x)
    made = base.index_add(0, at, x[at]), base.index_copy(0, at, x[at]), base.index_put((at,), x[at])
    return [each.stride(0) for each in made]


def sliced_from_the_end(x, keys):
    rows = x.requires_grad_()[keys.argsort()]
    torch.cat([rows, rows])[:-6].square().sum().backward()
    return x.grad


def looked_up(x, keys):
    return F.embedding(keys[keys < 2], x[:2]).sum(0), F.one_hot(keys[keys < 2], 2).sum(0)


@lengthy
@pytest.mark.parametrize("job", [asked_its_class, given_other_data, laid_out, sliced_from_the_end, looked_up])
def test_it_is_recorded_as_it_runs(job):
    routings = [0] * 6, [0, 0, 1, 0, 0, 0], [2, 0, 1, 1, 2, 0]
    assert_faithful(job, KEYED, 1, [{"x": torch.randn(6, 4), "keys": torch.tensor(keys)} for keys in routings])


def indexed_by_itself(x, keys):
    left = keys > 0
    left[left] = x[left][:, 0] > 0


def selected_into_itself(x, keys):
    x[keys > 0]
    torch.index_select(x, 0, keys.argsort(), out=x)


def multiplied_into_itself(x, keys):
    rows = x[keys > 0]
    torch.mm(rows, x[:4], out=rows)


def resized(x, keys):
    torch.add(x[:1], 1, out=x[keys > 0])


def scaled_by_columns(x, keys):
    x[keys > 0]
    by_columns(torch.ones(6, 4)) * x[keys.argsort()]


def negated_lazily(x, keys):
    x[keys > 0]
    x._neg_view().split(counts_of(keys))


def sorted_in_two_copies(x, keys):
    x[keys > 0]
    mixed = keys[keys.argsort()]
    torch.cat([mixed, mixed]).argsort(stable=True)


def exchange(x, keys):
    counts = torch.bincount(keys % 2, minlength=2)
    sent, received = counts.tolist(), experts.exchanged(counts).tolist()
    return x.new_empty(sum(received), 4), x[(keys % 2).argsort()], received, sent


def sent_as_lists(x, keys):
    out, rows, received, sent = exchange(x, keys)
    dist.all_to_all(list(out.split(received)), list(rows.split(sent)))


def exchanged_twice(x, keys, waits=True):
    """On NCCL, waiting for the second call completes the first too. Starting it does not."""
    group = dist.new_group(backend="nccl")
    out, *others = exchange(x.cuda(), keys.cuda())
    second = torch.empty_like(out)
    works = [dist.all_to_all_single(each, *others, group=group, async_op=True) for each in (out, second)]
    if waits:
        works[1].wait()
    total = out.sum(0)
    works[1].wait()
    dist.all_reduce(total, group=group)
    return total


def waited_for_neither(x, keys):
    return exchanged_twice(x, keys, waits=False)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (indexed_by_itself, "index_put_ of rows"),
        pytest.param(selected_into_itself, "index_select.out of rows", marks=lengthy),
        pytest.param(multiplied_into_itself, "mm.out of rows", marks=lengthy),
        pytest.param(resized, "add.out of rows", marks=lengthy),
        pytest.param(scaled_by_columns, "mul.Tensor of rows", marks=lengthy),
        pytest.param(negated_lazily, "lazily", marks=lengthy),
        pytest.param(sorted_in_two_copies, "several copies", marks=lengthy),
        (sent_as_lists, "blocks of one shape"),
        pytest.param(waited_for_neither, "before that call has been waited for", marks=lengthy),
    ],
)
def test_it_gives_no_graph(job, cause):
    found = problems(ranks(job, KEYED, 2 if job in (sent_as_lists, waited_for_neither) else 1))
    assert found
    assert cause in found[0]


@lengthy
def test_whether_contiguous_copies_depends_on_the_number_of_rows():
    def job(x, keys):
        rows = x[keys > 0]
        rows[:, :2].contiguous().mul_(2)
        return rows.sum(0)

    (rank,) = ranks(job, KEYED)
    assert any(isinstance(event, Branch) for event in rank.record.events)


@lengthy
def test_one_hot_of_chosen_labels_may_raise():
    def judged(classes):
        def job(keys):
            F.one_hot(keys[keys > 0], classes)
            return keys

        return answer(job, lambda keys: keys, inputs={"keys": dv.integers(2**12, low=0, high=3)})

    assert proved(judged(3))
    assert not isinstance(judged(2), Certificate)


@lengthy
def test_a_wait_for_the_later_of_two_exchanges_is_enough_on_nccl():
    assert not problems(ranks(lambda x, keys: exchanged_twice(x, keys), KEYED, 2))
