"""Whole checks: which method proves a function, where a fault is first, and what is said when neither is known."""

import pytest

pytest.importorskip("torch")

import torch
import torch.distributed as dist
import torch.nn.functional as F

import dpverify as dv
from dpverify.parallel.witness.search import Search
from tests.parallel.checking import EQUAL, MATCH, ROWS, checked, rare, summed, total

pytestmark = pytest.mark.slow

VECTOR = {"x": dv.reals("k")}


def block(x, rank, owners):
    size = -(-len(x) // owners)
    return x[rank * size : (rank + 1) * size]


@dv.distributed(lambda x: x.sum(), inputs=VECTOR)
def strided_sum(x, rank, owners):
    return summed(x[rank::owners].sum())


@dv.distributed(lambda x: x.abs().max(), inputs=VECTOR)
def largest_of_padded_blocks(x, rank, owners):
    largest = F.pad(block(x, rank, owners), (0, 1)).abs().max()
    dist.all_reduce(largest, dist.ReduceOp.MAX)
    return largest


def weight_gradient(w, x):
    (x @ w.requires_grad_()).square().sum().backward()
    return w.grad


@dv.distributed(weight_gradient, inputs={"w": dv.reals(2), "x": dv.reals("k", 2)})
def gradient_of_blocks(w, x, rank, owners):
    return summed(weight_gradient(w, block(x, rank, owners)))


@dv.distributed(lambda x: x.flatten(), inputs=ROWS)
def gathered_into_a_list(x, rank, owners):
    parts = [torch.empty_like(x[rank]) for _ in range(owners)]
    dist.all_gather(parts, x[rank])
    return torch.cat(parts)


@dv.distributed(total, inputs=ROWS)
def one_call_for_each_element(x, rank, k):
    return torch.stack([summed(x[rank, at]) for at in range(k)])


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("function", "k", "owners", "method", "note"),
    [
        (strided_sum, "1..", "1..", "symbolic", ""),
        (largest_of_padded_blocks, "1..", "1..", "symbolic", ""),
        (gradient_of_blocks, "1..", "1..", "symbolic", ""),
        (gathered_into_a_list, "1..", "1..2", "per-owners", "pins owners"),
        (one_call_for_each_element, "1,40", "2", "whole-tensor", "pins k"),
    ],
    ids=["sum", "maximum", "gradient", "list_of_ranks", "loop_over_k"],
)
def test_the_strongest_method_that_the_code_allows(function, k, owners, method, note):
    result = checked(function, EQUAL, k, owners)
    assert (result.verdict, result.method, result.scope) == ("proved", method, {"k": k, "owners": owners})
    assert note in " ".join(result.notes)


@pytest.mark.lengthy
def test_an_open_range_of_owners_is_not_cut_short(monkeypatch):
    monkeypatch.setattr(Search, "hunt", lambda *_: {})
    result = checked(gathered_into_a_list, EQUAL)
    line = gathered_into_a_list.__code__.co_firstlineno + 2
    assert result.verdict == "undecided" and f"test_proofs.py:{line}:" in result.reason


@dv.distributed(lambda x: x.sum(), inputs=VECTOR)
def drops_what_is_past_a_cap(x, rank, owners):
    return summed(x[: rare()][rank::owners].sum())


@dv.distributed(lambda: 0, inputs={})
def one_rank_skips_a_call(rank, k):
    if rank != 2 or k < 70:
        dist.barrier()
    return 0


@dv.distributed(lambda x: x.sum(), inputs=VECTOR)
def wrong_beyond_memory(x):
    return x[: rare() ** 2].sum()


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("function", "prop", "sizes"),
    [
        (drops_what_is_past_a_cap, EQUAL, {"k": rare() + 1, "owners": 1}),
        (one_rank_skips_a_call, MATCH, {"k": 70, "owners": 3}),
    ],
    ids=["cap", "hang"],
)
def test_the_solver_gives_the_least_sizes_of_a_fault(function, prop, sizes):
    example = checked(function, prop).counterexample
    assert example.values == sizes


def test_a_fault_that_cannot_be_run_is_undecided_with_its_sizes(monkeypatch):
    monkeypatch.setattr(Search, "hunt", lambda *_: {})
    result = checked(wrong_beyond_memory, EQUAL, owners="1")
    assert result.verdict == "undecided" and f"k={rare() ** 2}" in result.reason and "memory" in result.reason


@dv.distributed(lambda x: x, inputs={"x": dv.reals(1, 2, 3)})
def resamples(x):
    return x + 0 * F.interpolate(x[None], (2, 3), mode="bicubic", antialias=True)[0]


def test_an_operation_without_a_meaning_is_named_with_its_line():
    result = checked(resamples, EQUAL, "1", "1")
    line = resamples.__code__.co_firstlineno + 2
    assert result.verdict == "undecided"
    assert f"test_proofs.py:{line}:" in result.reason and "bicubic2d_aa is not modelled" in result.reason
