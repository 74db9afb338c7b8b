"""What each member of a collective receives, once all have made their calls."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra.expressions import Expr, Index, Sort
from dpverify.parallel.equivalence import nans
from dpverify.parallel.equivalence.lowerings.step import Step
from dpverify.parallel.equivalence.values import blocks, tensors
from dpverify.parallel.equivalence.values.blocks import Block
from dpverify.parallel.equivalence.values.tensors import Complex, Tensor
from dpverify.parallel.graph.collectives import SENDS_BLOCKS, Collective
from dpverify.parallel.graph.operations import Graph
from dpverify.parallel.ops.meanings.arrays import cast, concrete
from dpverify.parallel.ops.meanings.collectives import REDUCTIONS, reduced

Key = tuple[int, int]  # a rank, and the number of one of its calls


class _Offer(NamedTuple):
    call: Collective
    blocks: Sequence[Block]  # one, or one for each member


class Meetings:
    """The hub has matched the calls already, so their kinds, types and sizes agree."""

    def __init__(self, graphs: Sequence[Graph] | None = None) -> None:
        """Given the ranks' graphs, it may find that a NaN which MAX or MIN loses cannot matter."""
        self._loses_nans = graphs is None or nans.may_matter(graphs)
        self._offers: dict[Key, _Offer] = {}
        self._results: dict[Hashable, Block] = {}

    def offer(self, rank: int, call: Collective, sent: Sequence[Tensor | Complex]) -> None:
        parts = [_numbers(buffer) for buffer in sent]
        if len(parts) == 1 and call.kind in SENDS_BLOCKS:
            width = parts[0].size // len(call.members)
            parts = [blocks.columns(parts[0], 1, at * width, (at + 1) * width) for at in range(len(call.members))]
        self._offers[rank, call.number] = _Offer(call, parts)

    def are_all_here(self, peers: Sequence[Key]) -> bool:
        return all(peer in self._offers for peer in peers)

    def received(self, step: Step, own: Key, peers: tuple[Key, ...]) -> list[Tensor | Complex]:
        """For each of the call's buffers; or nothing, if it leaves them undefined."""
        call, position = self._offers[own].call, peers.index(own)
        if not call.received or (call.kind == "reduce" and position != call.root):
            return []
        senders = [offer.blocks for peer in peers if (offer := self._offers[peer]).call.sent]
        key = peers, position if any(len(sent) > 1 for sent in senders) else None
        if key not in self._results:
            parts = [sent[position if len(sent) > 1 else 0] for sent in senders]
            reduces = call.reduction and len(parts) > 1
            self._results[key] = _reduced(step, call, parts, self._loses_nans) if reduces else blocks.stack(1, parts)
        start, buffers = 0, []
        for view in call.received:
            end = start + math.prod(view.shape) * (1 + view.dtype.is_complex)
            buffers.append(
                tensors.of_numbers(blocks.columns(self._results[key], 1, start, end), view.shape, view.dtype)
            )
            start = end
        return buffers


def _reduced(step: Step, call: Collective, parts: Sequence[Block], loses_nans: bool) -> Block:
    dtype, reduction = call.received[0].dtype, call.reduction or ""
    if dtype.is_complex and reduction not in ("sum", "avg"):
        raise Unmodelled(f"a reduction of complex numbers by {reduction} is not modelled")
    dtype = dtype.to_real() if dtype.is_complex else dtype
    operands = [tensors.dense(part, (part.size,), dtype) for part in parts]

    def combined(*values: Expr) -> Expr:
        def part(member: Index) -> Expr:
            return values[concrete(member, "a member")]

        if not loses_nans:
            return cast(REDUCTIONS[reduction](len(values), part), dtype)
        return cast(reduced(reduction, len(values), part, lambda: Expr("unknown", Sort.REAL)), dtype)

    return step.map(combined, *operands).elements()


def _numbers(buffer: Tensor | Complex) -> Block:
    return (tensors.in_pairs(buffer) if isinstance(buffer, Complex) else buffer).elements()
