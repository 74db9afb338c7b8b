"""The replays of `requires`, the reference and the ranks for one choice of sizes and branches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import count, plain
from dpverify.ir.terms import Term, ite, lift
from dpverify.loading.core.inputs import Input
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.evaluate import Cells
from dpverify.parallel.algebra.expressions import Expr, Index, Source
from dpverify.parallel.capture.ranks.outcome import RankResult, Runs
from dpverify.parallel.capture.ranks.values import leaves
from dpverify.parallel.elements.replay.peers import EachRank, run_together
from dpverify.parallel.elements.replay.process import PathCondition, Replay, Shared
from dpverify.parallel.ops.meanings.arrays import Array, Position, concrete, sort_of
from dpverify.parallel.ops.meanings.collectives import REDUCTIONS
from dpverify.parallel.runs.concrete import ConcreteRun, Inputs
from dpverify.parallel.runs.pairing import Comparison, Misfit, pair


def sources(inputs: Mapping[str, Input], sizes: Mapping[str, Index]) -> dict[str, Source]:
    """The unknowns that the inputs stand for."""
    made = {}
    for name, each in inputs.items():
        dtype = getattr(torch, each.dtype)
        try:
            low, high = (plain(end) if isinstance(end, Term) else end for end in each.bounds_at(sizes))
        except TypeError:  # a fraction of a symbolic size; a proof can do without a bound
            low = high = None
        if each.kind == "integers" and dtype is not torch.int64:
            limits = torch.iinfo(dtype)
            low = limits.min if low is None else max(low, limits.min) if isinstance(low, int) else low
            high = limits.max + 1 if high is None else min(high, limits.max + 1) if isinstance(high, int) else high
        shape = tuple(map(plain, each.shape_at(sizes)))
        made[name] = Source(name, shape, sort_of(dtype), low, high, each.finite, given=True)
    return made


def cells_of(inputs: Inputs) -> Cells:
    """The values of the unknowns in a real run. What is no input is NaN."""

    def value(source: Source, index: tuple[int, ...]) -> Any:
        return inputs[source.name][index].item() + 0 if source.given else float("nan")

    return value


class Group:
    """Some processes that ran together, replayed as far as they got."""

    def __init__(self, rank_results: Sequence[RankResult], run: Shared) -> None:
        self.run, self.peers = run, EachRank()
        self.replays = [Replay(rank_result, number, run) for number, rank_result in enumerate(rank_results)]

    def replay(self) -> Group:
        run_together(self.replays, self.peers)
        for replay in self.replays:
            if replay.ended and (obstacle := replay.record.obstacle):
                raise Unmodelled(obstacle.text, *obstacle.place)
        return self

    @property
    def requirements(self) -> list[Expr]:
        return [condition for replay in self.replays for condition, _ in replay.requirements]

    @property
    def path(self) -> list[Expr]:
        """The data on which it runs as it did."""
        return [*conditions(self.run.branches), *self.requirements]


def conditions(branches: Sequence[PathCondition]) -> list[Expr]:
    return [branch.condition for branch in branches if branch.condition.op != "const"]


@dataclass(frozen=True)
class Replayed:
    """A real run, with expressions for all that it computed."""

    requires: Group | None
    references: Sequence[Group]
    ranks: Group | None

    @staticmethod
    def of(run: ConcreteRun, declared: Mapping[str, Input]) -> Replayed:
        inputs, given = sources(declared, run.sizes), dict[str, Array]()

        def group(part: str, rank_results: Sequence[RankResult]) -> Group:
            return Group(rank_results, Shared(part, inputs, given=given)).replay()

        return Replayed(
            group("requires", [run.requires]) if run.requires else None,
            [group(f"reference{at}", [rank_result]) for at, rank_result in enumerate(run.references)],
            group("rank", run.outcome.ranks) if run.outcome else None,
        )

    def paired(self) -> list[Comparison] | Misfit:
        assert self.ranks
        return paired(self.ranks.replays, [group.replays[0] for group in self.references])


def admits(result: Any) -> Expr:
    """Whether `requires`, having returned this, holds."""
    if result is None:
        return ex.ZERO
    if not isinstance(result, Array) or count(result.shape) != 1:
        raise Unmodelled("a precondition that returns more than one value is not modelled")
    return ex.truth(result.flat(0))


def arrays(result: Any) -> Iterator[Array]:
    return (leaf for _, leaf in leaves(result) if leaf is not None)


def paired(ranks: Sequence[Replay], references: Sequence[Replay]) -> list[Comparison] | Misfit:
    """Lengths that are symbolic pass, so the caller must compare those."""
    ours, theirs = ([replace(each.ran, result=each.result) for each in side] for side in (ranks, references))
    return pair(ours, theirs, differ=lambda a, b: isinstance(a, int) and isinstance(b, int) and a != b)


def sides(comparison: Comparison) -> tuple[Array, Array]:
    """What the ranks have, and the part of the reference's leaf that it must equal."""
    leaves, reduction, part = comparison.leaves, comparison.reduction, comparison.part
    found, expected = leaves[0], comparison.expected

    def reduced(index: Position) -> Expr:
        assert reduction
        parts = [leaf[index] for leaf in leaves]
        if reduction.operation == "norm":
            return ex.apply("sqrt", ex.add(each * each for each in parts))
        total = REDUCTIONS[reduction.operation](len(parts), lambda member: parts[concrete(member, "a reduction")])
        return total / reduction.divisor if reduction.divisor > 1 else total

    def selected(index: Position) -> Expr:
        place = tuple(map(_within, part or (), index))
        element: Expr = comparison.expected.flat(*place) if comparison.flat else comparison.expected[place]
        return element

    return (
        Array(found.shape, reduced) if reduction else found,
        Array(found.shape, selected) if part else expected,
    )


def _within(runs: Runs, position: Index) -> Index:
    """The index that stands at a position among the runs."""
    (start, length), *rest = runs
    if not rest or (isinstance(position, int) and position < length):
        return start + position
    later = _within(tuple(rest), position - length)
    return later if isinstance(position, int) else ite(position < length, start + position, lift(later))
