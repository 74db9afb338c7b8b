"""The replays of `requires`, the reference and the ranks for one choice of sizes and branches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import count, plain
from dpverify.ir.terms import Term
from dpverify.loading.core.inputs import Input
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.evaluate import Cells
from dpverify.parallel.algebra.expressions import Expr, Index, Source
from dpverify.parallel.capture.ranks.values import leaves
from dpverify.parallel.capture.recording.events import Record
from dpverify.parallel.elements.replay.peers import EachRank, run_together
from dpverify.parallel.elements.replay.process import PathCondition, Replay, Shared
from dpverify.parallel.ops.meanings.arrays import Array, sort_of
from dpverify.parallel.runs.concrete import ConcreteRun, Inputs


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

    def __init__(self, records: Sequence[Record], run: Shared) -> None:
        self.run, self.peers = run, EachRank()
        self.replays = [Replay(record, number, run) for number, record in enumerate(records)]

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
        return [*conditions(self.run.turns), *self.requirements]


def conditions(turns: Sequence[PathCondition]) -> list[Expr]:
    return [turn.condition for turn in turns if turn.condition.op != "const"]


@dataclass(frozen=True)
class Replayed:
    """A real run, with expressions for all that it computed."""

    requires: Group | None
    references: Sequence[Group]
    ranks: Group | None

    @staticmethod
    def of(trial: ConcreteRun, declared: Mapping[str, Input]) -> Replayed:
        inputs, given = sources(declared, trial.sizes), dict[str, Array]()

        def group(part: str, endings: Sequence[Any]) -> Group:
            return Group([ending.record for ending in endings], Shared(part, inputs, given=given)).replay()

        return Replayed(
            group("requires", [trial.requires]) if trial.requires else None,
            [group(f"reference{at}", [ending]) for at, ending in enumerate(trial.references)],
            group("rank", trial.outcome.ranks) if trial.outcome else None,
        )

    def reference(self, rank: int) -> Replay:
        return self.references[rank % len(self.references)].replays[0]


def admits(result: Any) -> Expr:
    """Whether `requires`, having returned this, holds."""
    if result is None:
        return ex.ZERO
    if not isinstance(result, Array) or count(result.shape) != 1:
        raise Unmodelled("a precondition that returns more than one value is not modelled")
    return ex.truth(result.flat(0))


def arrays(result: Any) -> Iterator[Array]:
    return (leaf for _, leaf in leaves(result) if leaf is not None)


def paired(ours: Any, theirs: Any) -> list[tuple[Array, Array]] | None:
    """The arrays at the same places of two results. None if their structures or numbers of dimensions differ."""
    if isinstance(ours, Array) and isinstance(theirs, Array):
        return [(ours, theirs)] if len(ours.shape) == len(theirs.shape) else None
    if ours is None or type(ours) is not type(theirs):
        return [] if ours is theirs else None
    keys = [list(side) if isinstance(side, dict) else list(range(len(side))) for side in (ours, theirs)]
    if set(keys[0]) != set(keys[1]):
        return None
    parts = [paired(ours[key], theirs[key]) for key in keys[0]]
    return None if None in parts else [pair for part in parts for pair in part or ()]
