"""What a script's process reports besides its operations: where its steps began, and how its branches went."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dpverify.parallel.capture.ranks.outcome import Holding, RankResult, Runs
from dpverify.parallel.graph.collectives import Place
from dpverify.parallel.graph.operations import Graph, Site, View

# A result is {step: {section: {name: tensor}}}. It has the parameters after each step, and as step 0 those before all.
PARAMETERS, GRADIENTS = "parameters", "gradients"


class Start(NamedTuple):
    """A parameter, when an optimizer is made. The event at that position of the graph reads it."""

    names: tuple[str, ...]  # several if it is tied
    position: int
    view: View
    holding: Holding | None
    site: Site


class Began(NamedTuple):
    """Of an optimizer step."""

    place: Place
    calls: int  # how many collectives came before it


@dataclass
class Progress:
    starts: list[Start] = field(default_factory=list)
    steps: list[Began] = field(default_factory=list)
    is_cut: bool = False  # it was stopped at a step, and would have gone on
    decisions: list[bool] = field(default_factory=list)  # for each Branch of the graph, which way the code went
    # The optimizers' tensors that no module has, and whether each is trained: the others may be copies or shards.
    loose: dict[str, bool] = field(default_factory=dict)
    hides_draws: bool = False  # seeded integers were taken as unknowns
    last_words: str = ""  # the last line that it wrote, if it exited


@dataclass
class ScriptGraph(Graph):
    progress: Progress = field(default_factory=Progress)


def progress_of(ran: RankResult) -> Progress:
    return ran.record.progress if isinstance(ran.record, ScriptGraph) else Progress()


def drop_copies(processes: Sequence[RankResult]) -> None:
    """An optimizer's own tensor, such as a master weight, is no parameter unless some process differentiates by it."""
    trained = {name for ran in processes for name, is_trained in progress_of(ran).loose.items() if is_trained}
    for ran in processes:
        progress = progress_of(ran)
        copies = progress.loose.keys() - trained
        progress.starts = [start for start in progress.starts if start.names[0] not in copies]
        for sections in (ran.result or {}).values():
            for section, named in sections.items():
                sections[section] = {name: leaf for name, leaf in named.items() if name not in copies}


class Part(NamedTuple):
    """Some elements of a parameter."""

    shape: tuple[int, ...]  # of the whole, which is flattened if the part is a run of its elements
    runs: tuple[Runs, ...]


def part_of(local: tuple[int, ...], holding: Holding | None) -> Part:
    if holding is None:
        return Part(local, tuple(((0, size),) for size in local))
    if holding.flat and holding.runs:
        return Part((math.prod(holding.shape),), holding.runs)
    return Part(holding.shape, ((),) if holding.runs is None else holding.runs)


def overlap(one: Part, other: Part) -> bool:
    """Parts of wholes with other shapes may."""
    if not all(one.runs) or not all(other.runs):
        return False
    sides = zip(one.runs, other.runs, strict=False)
    meet = (any(a < b + m and b < a + n for a, n in ours for b, m in theirs) for ours, theirs in sides)
    return one.shape != other.shape or all(meet)
