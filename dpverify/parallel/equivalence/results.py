"""Holds the ranks' results against the reference's."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.capture.ranks.outcome import Reduction
from dpverify.parallel.equivalence.lowerings.step import Function, Step
from dpverify.parallel.equivalence.replay import Process
from dpverify.parallel.equivalence.rules import counts, flattening, regions
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import blocks, tensors
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.tensors import Complex, Tensor
from dpverify.parallel.equivalence.values.terms import Term, constant, settled
from dpverify.parallel.runs.pairing import Comparison

_REDUCTIONS: Mapping[str, Function] = {
    "sum": lambda *parts: ex.add(parts),
    "max": lambda *parts: ex.maximum(parts),
    "min": lambda *parts: ex.minimum(parts),
    "product": lambda *parts: math.prod(parts, start=ex.ONE),
    "norm": lambda *parts: ex.apply("sqrt", ex.add(part * part for part in parts)),
}


class Unmatched(NamedTuple):
    """A box of a result in which a rank was not shown to equal the reference."""

    comparison: Comparison
    sizes: Sizes
    ours: Term
    theirs: Term
    positions: Term  # in the rank's tensor, in row-major order


def unmatched(
    table: Table, comparison: Comparison, ranks: Sequence[Process], reference: Process, thorough: bool
) -> Unmatched | None:
    """Only a thorough comparison asks the algebra."""
    table.rank = comparison.rank
    held = [
        _parts(ranks[rank].value(leaf.value)) for rank, leaf in zip(comparison.ranks, comparison.leaves, strict=True)
    ]
    expected = _parts(reference.value(comparison.expected.value))
    if any(len(parts) != len(expected) for parts in held):
        raise Unmodelled("a complex result is compared with a real one")
    for at, theirs in enumerate(expected):
        ours = _reduced(table, [parts[at] for parts in held], comparison.reduction)
        if comparison.flat:
            theirs = theirs.reshape(theirs.size)
        for dim, runs in enumerate(comparison.part or ()):
            slices = [theirs.narrow(dim, *run) for run in runs]
            theirs = slices[0] if len(slices) == 1 else tensors.cat(slices, dim)
        if found := _first_unmatched(table, comparison, ours, theirs, thorough):
            return found
    return None


def _parts(value: Tensor | Complex) -> Sequence[Tensor]:
    return value if isinstance(value, Complex) else [value]


def _reduced(table: Table, parts: Sequence[Tensor], reduction: Reduction | None) -> Tensor:
    if reduction is None:
        return parts[0]
    step = Step(table, (), lambda _: None)
    return step.map(lambda *each: _REDUCTIONS[reduction.operation](*each) / reduction.divisor, *parts)


def _first_unmatched(
    table: Table, comparison: Comparison, ours: Tensor, theirs: Tensor, thorough: bool
) -> Unmatched | None:
    assert ours.shape == theirs.shape
    found: list[Unmatched] = []

    def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
        a, b = (settled(*term[:4]) for term in terms[:2])
        provers = [flattening.are_equal, counts.are_equal_or_nan, regions.are_equal][: 2 + thorough]
        if a != b and not found and not any(are_equal(table, sizes, a, b) for are_equal in provers):
            found.append(Unmatched(comparison, sizes, a, b, terms[2]))
        return constant(0, kept)

    if ours.size:
        places = tensors.positions(ours.size).unflatten(0, *ours.shape)
        accesses = [(tensor.block, tensor.offset, tensor.strides) for tensor in (ours, theirs, places)]
        blocks.over(ours.shape, ours.dims, accesses, leaf)
    return found[0] if found else None
