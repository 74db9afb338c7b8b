"""What becomes of constants, unwritten memory, random numbers, numbers from data, errors and hangs."""

import ctypes
import pickle
import sys
import threading

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

import dpverify as dv
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.fake import shapes
from dpverify.parallel.graph.operations import Branch, Completed, Constant, Drawn, Operation, Read
from tests.parallel.fake.recording import HUGE, assert_faithful, events, names, problems, ranks, recording

SMALL, LARGE = {"x": dv.reals(4)}, {"x": dv.reals(HUGE, HUGE)}


def test_views_and_allocation_make_no_event():
    assert names(lambda x: torch.empty_like(x).copy_(x.t()[1:].unsqueeze(0)[0, :1]), LARGE) == ["copy.default"]


def test_float_constants_keep_their_formula_and_integers_only_their_bytes():
    found = events(lambda x: x * ((torch.arange(4) * 2 + 1) / 3).cos(), SMALL)
    assert [event.name for event in found if isinstance(event, Operation)] == [
        "div.Tensor",
        "cos.default",
        "mul.Tensor",
    ]
    assert [event.data for event in found if isinstance(event, Constant)] == [np.array([1, 3, 5, 7]).tobytes()]


def test_a_large_constant_is_made_by_operations():
    assert names(lambda x: x * torch.ones(HUGE, HUGE).tril(), LARGE) == ["ones.default", "tril.default", "mul.Tensor"]


def test_python_may_branch_on_constants():
    def function(x):
        return x + 1 if torch.arange(8192).diff().eq(1).all() and torch.ones(3).sum() == 3 else x

    assert not events(function, SMALL, Branch | Read)


def test_writes_by_numpy_are_seen():
    def function(x):
        weights = torch.ones(4)
        before = x * weights
        weights.numpy()[1] = 5
        return before, x * weights

    assert_faithful(function, SMALL)


def test_unwritten_bytes_are_no_constant():
    def function(x):
        counts = torch.empty(4, dtype=torch.int64)
        counts[1:3] = 7
        return x * (counts + 1)

    (constant,) = events(function, SMALL, Constant)
    assert (constant.view.offset, constant.data) == (1, np.array([7, 7]).tobytes())


def test_constants_survive_when_data_joins_them():
    def function(x):
        counts, floats = torch.arange(6), torch.empty(8)
        counts[:4] = x > 0
        floats[4:] = 0.25
        floats[:4] = x
        grown = torch.ones(2).resize_(6)
        grown[2:] = x
        return counts, floats, grown, torch.add(x, 1, out=torch.empty(0)), x[torch.tensor([True, False, True, True])]

    assert_faithful(function, SMALL)


def test_an_operator_that_is_not_lowered_is_opened_or_decomposed_or_else_kept():
    def function(x):
        return torch._foreach_neg([x, x]), F.softplus(x), x.cummax(0)[0]

    found = names(function, SMALL, lowered={"neg", "mul", "exp", "log1p", "div", "gt", "where", "copy"})
    assert found[:2] == ["neg.default"] * 2
    assert "log1p.default" in found and "softplus.default" not in found
    assert found[-1] in ("cummax.default", "_cummax_helper.default")


def test_draws_share_a_name_only_if_state_and_call_agree():
    def function(rank):
        unseeded = torch.randn(HUGE, HUGE)
        torch.manual_seed(0)
        seeded = [torch.randn(HUGE, HUGE), torch.randn(HUGE, HUGE), torch.rand(3 + rank), torch.rand(3)]
        return unseeded, seeded, torch.initial_seed()

    first, second = ([e.name for e in rank.record.events if isinstance(e, Drawn)] for rank in ranks(function, {}, 2))
    assert len(set(first)) == 5
    assert [ours == theirs for ours, theirs in zip(first, second, strict=True)] == [False, True, True, False, False]


def test_a_seeded_integer_draw_is_a_constant_only_while_the_generator_is_where_it_would_be():
    def function():
        torch.manual_seed(0)
        torch.randn(5)
        known = torch.randperm(9)
        torch.randn(HUGE, HUGE)
        return known, torch.randint(2, 7, (3,))

    generator = torch.Generator().manual_seed(0)
    torch.randn(5, generator=generator)
    found = events(function, {}, Constant | Drawn)
    assert found[-1].data == torch.randperm(9, generator=generator).numpy().tobytes()
    assert (found[-2].bounds, found[-2].whole) == ((2, 6), True)


@pytest.mark.parametrize("drop", [F.dropout, lambda x, p: torch.native_dropout(x, p, True)[0]])
def test_dropout_is_a_drawn_mask(drop):
    (mask,) = events(lambda x: drop(x, 0.25), LARGE, Drawn)
    assert (mask.bounds, mask.whole, mask.view.shape) == ((0, 1), True, (HUGE, HUGE))


def test_checkpointing_draws_the_same_mask_again():
    def function(x):
        torch.utils.checkpoint.checkpoint(F.dropout, x.requires_grad_(), use_reentrant=False).sum().backward()
        return x.grad, F.dropout(x)

    first, again, other = (event.name for event in events(function, LARGE, Drawn))
    assert first == again != other


def test_a_number_from_data_is_an_expression(monkeypatch):
    monkeypatch.setattr(sys, "stdout", sys.__stdout__)

    def function(x):
        print(x, f"{x[0, 0]:.3f}")
        return x / (float(x.sum()) + 1), torch.tensor([x[0, 0].item(), 2.0])

    found = events(function, LARGE)
    reads = [event for event in found if isinstance(event, Read)]
    division, fill = (e for e in found if isinstance(e, Operation) and isinstance(e.args[-1], Expr))
    assert [each.data for each in division.args[1].args if each.op == "hole"] == [(*reads[0].name, 0)]
    assert fill.args[1].data == (*reads[1].name, 0)


@pytest.mark.parametrize(
    ("condition", "usual"),
    [
        (lambda x: x.isnan().any(), False),
        (lambda x: x.isfinite().all(), True),
        (lambda x: x.norm() == 0, False),
        (lambda x: x.sum().item() > 0, True),
        (lambda x: (x != -100).sum() > 0, True),
    ],
)
def test_a_branch_goes_the_usual_way(condition, usual):
    found = events(lambda x: x.sin() if condition(x) else x.cos(), LARGE)
    assert isinstance(found[-2], Branch)
    assert found[-1].name == ("sin.default" if usual else "cos.default")


def on_another_thread(x):
    thread = threading.Thread(target=x.neg)
    thread.start()
    thread.join()


def swallowed(x):
    try:
        x.nonzero()
    except Exception:
        return x


def freed(x):
    x.untyped_storage().resize_(0)
    return x + 1


def into_numpy(x):
    torch.from_numpy(np.zeros(4, "float32")).copy_(x[0, :4])


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda x: x.numpy(), "needs the values"),
        (lambda x: pickle.dumps(x), "data leaves"),
        (lambda x: str(x), "a string"),
        (lambda x: x[: (x[0, 0] > 0).long().item()], "needs the value"),
        (lambda x: x[x > 0], "depends on data"),
        (swallowed, "depends on data"),
        (lambda x: x[1:].add_(x[:-1]), "also reads"),
        (lambda x: torch.mm(x, x, out=x), "also reads"),
        (lambda x: x[0].expand(2, HUGE).zero_(), "share memory"),
        (lambda x: torch.bernoulli(x), "not modelled"),
        (lambda x: x.to_sparse(), "sparse|not known"),
        (lambda x: ctypes.c_float.from_address(x.data_ptr()).value, "address"),
        (on_another_thread, "another thread"),
        (lambda x: torch.Generator().set_state(x.view(torch.uint8)[0, :5056]), "crashes"),
        (freed, "freed"),
        (into_numpy, "NumPy"),
    ],
)
def test_obstacles(function, says):
    (rank,) = ranks(lambda x: function(x), LARGE)
    assert rank.error is None
    assert any(word in text for text in problems([rank]) for word in says.split("|"))


def test_interleaved_columns_do_not_overlap():
    assert names(lambda x: x[:, ::2].add_(x[:, 1::2]), LARGE) == ["add.Tensor"]


@pytest.mark.parametrize("inputs", [{"x": dv.reals(6, 6)}, LARGE], ids=["small", "large"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ x.double(),
        lambda x: x @ x[1:],
        lambda x: x.long().add_(x),
        lambda x: x.long().softmax(0),
        lambda x: -(x > 0),
        lambda x: F.embedding(x, x),
        lambda x: F.layer_norm(x, x.shape[1:], x[0].double()),
        lambda x: x.half().fill_(1e9),
    ],
)
def test_errors_that_any_data_would_cause(function, inputs):
    with pytest.raises((RuntimeError, NotImplementedError)):
        function(torch.ones(6, 6))
    (rank,) = ranks(lambda x: function(x), inputs)
    assert rank.error and not rank.stopped


def test_a_fault_of_the_recorder_is_not_the_users_error(monkeypatch):
    monkeypatch.delattr(shapes, "_on_meta")
    (rank,) = ranks(lambda x: x + 1, SMALL)
    assert rank.error is None
    assert "could not be recorded (NameError" in rank.stopped.text


def test_ranks_that_run_ahead_still_hang_where_real_ones_would():
    def crossed(x, rank):
        groups = [dist.new_group(), dist.new_group()]
        for group in groups[:: 1 if rank else -1]:
            dist.all_reduce(x, group=group)
        raise ValueError("never reached")

    outcome = recording(crossed, LARGE, 2).outcome
    assert "waits in all_reduce" in outcome.mismatch.text
    assert [(rank.waiting, rank.error) for rank in outcome.ranks] == [(2, None)] * 2
    assert [e.number for e in outcome.ranks[0].record.events if isinstance(e, Completed)] == [0, 1]


def test_a_write_to_a_buffer_in_flight_is_a_race():
    def function(x):
        work = dist.all_reduce(x[:8], async_op=True)
        x[8:].zero_()
        x[:, 5].zero_()
        work.wait()

    assert [rank.race.place[1] - function.__code__.co_firstlineno for rank in ranks(function, LARGE, 2)] == [3, 3]


def test_one_sender_of_data_makes_the_result_data():
    def function(x, rank):
        total = x.clone() if rank else torch.ones(4)
        dist.all_reduce(total)
        return total * 2

    recorded = assert_faithful(function, SMALL, 3)
    assert [e.peers for e in recorded[0].record.events if isinstance(e, Completed)] == [((0, 0), (1, 0), (2, 0))]


def test_requires_and_a_reference_for_each_rank_are_recorded():
    @dv.distributed(lambda x, rank: x[rank], inputs=SMALL, owners="2", requires=lambda x: (x > 0).all())
    def function(x, rank):
        return x[rank]

    found = recording(function, None)
    assert [reference.result.value.offset for reference in found.references] == [0, 1]
    assert found.requires.result.value.dtype is torch.bool


class Inner(nn.Module):
    def forward(self, x):
        return x.sin()


def test_sites():
    def function(model, x):
        torch.utils.checkpoint.checkpoint(model, x.requires_grad_(), use_reentrant=False).sum().backward()
        return nn.Sequential(nn.Identity(), Inner())(x.grad)

    inputs = {"model": dv.module(lambda: nn.Sequential(nn.Sequential(nn.Identity(), Inner()))), **LARGE}
    sites = [(e.name, e.site.line, e.site.module, e.site.phase) for e in events(function, inputs, Operation)]
    inner, outer = Inner.forward.__code__.co_firstlineno + 1, function.__code__.co_firstlineno + 1
    assert sites[:2] == [("sin.default", inner, "0.1", "forward"), ("sum.default", outer, "", "")]
    assert ("cos.default", inner, "0.1", "backward") in sites
    assert sites[-1] == ("sin.default", inner, "1", "forward")
