"""Records `requires`, the reference and the ranks at their real sizes, on tensors with no data."""

from __future__ import annotations

import time
from collections.abc import Container
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from dpverify.loading.core.boxes import Point
from dpverify.parallel.capture.fake.caches import SharedCache
from dpverify.parallel.capture.fake.observer import GraphObserver, Report, Task
from dpverify.parallel.capture.fake.storages import Layout
from dpverify.parallel.capture.ranks import launch
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.outcome import Diagnostic, Outcome, RankResult
from dpverify.parallel.capture.ranks.rank import Settings
from dpverify.parallel.capture.recording import extensions
from dpverify.parallel.capture.rows.observer import RowsObserver
from dpverify.parallel.graph.operations import Completed, Graph
from dpverify.parallel.graph.reinterpreting import send_elements
from dpverify.parallel.runs.concrete import ConcreteRuns


@dataclass(frozen=True)
class Recording:
    """Each process has a Graph as its `record`, and a `Returned` for each leaf of its `result` that is not None.

    A graph proves nothing if its process has `obstacles` or was `stopped`.
    """

    references: tuple[RankResult, ...] = ()  # one for each rank if the reference names `rank`, else one for all
    requires: RankResult | None = None  # if it names inputs
    outcome: Outcome | None = None  # None if `requires` or a reference did not return

    @property
    def rank_results(self) -> list[RankResult]:
        return [*filter(None, [self.requires]), *self.references, *(self.outcome.ranks if self.outcome else ())]


class Kept:
    """What the recordings of several jobs share, at the sizes that were last recorded."""

    def __init__(self) -> None:
        self.sizes: Point | None = None
        self.cache = SharedCache()
        self.converters: frozenset[str] = frozenset()  # with which the references were recorded
        self.references: dict[Job, tuple[RankResult, ...]] = {}

    def turn_to(self, sizes: Point) -> None:
        if self.sizes not in (None, sizes):
            self.cache, self.references = SharedCache(), {}
        self.sizes = sizes

    def references_in(self, job: Job) -> tuple[RankResult, ...]:
        """Those of another job, if they cannot differ. One process has no nodes, and says if it read what is skewed."""
        for other, references in self.references.items():
            changes: dict[str, Any] = {"per_node": job.per_node}
            named = (each for ran in references for each in ran.other_jobs)
            if not any(each.mirrored for each in (other, *named)) and not any(ran.skew for ran in references):
                changes["mirrored"] = job.mirrored
            if replace(other, **changes) == job:
                return tuple(
                    replace(ran, other_jobs={replace(each, **changes) for each in ran.other_jobs}) for ran in references
                )
        return ()


def record(
    runs: ConcreteRuns,
    sizes: Point,
    lowered: Container[str],
    seconds: float,
    kept: Kept | None = None,
    *,
    needs_two_calls: bool = False,
) -> Recording:
    """The sizes must be admitted. `lowered` names the operators that need no decomposing, as "add" or "max.dim"."""
    deadline, kept = time.monotonic() + seconds, kept or Kept()
    inputs = {name: Layout.dense(getattr(torch, each.dtype), each.shape) for name, each in runs.tensors(sizes).items()}
    settings = replace(runs.settings(sizes), needs_two_calls=needs_two_calls)
    extensions.prepare()
    kept.turn_to(sizes)
    task = Task(inputs, lowered, settings, kept.cache, runs.own_modules, frozenset())
    recording, chose_rows = _settled(runs, sizes, task, deadline, kept)
    if chose_rows:  # following them is slower, and may stop where the plain recorder goes on
        second, _ = _settled(runs, sizes, task, deadline, Kept(), rows=True)
        recording = second if _is_whole(second) or not _is_whole(recording) else recording
    elif recording.outcome and not any(ran.called_once for ran in recording.references):  # another job may make two
        kept.references[runs.job] = recording.references
    send_elements([each.record for each in recording.outcome.ranks] if recording.outcome else [])
    for reference in recording.references:  # it may be the function on one rank, with a group of its own
        send_elements([reference.record])
    return recording


def _is_whole(recording: Recording) -> bool:
    return not any(each.stopped or each.error for each in recording.rank_results)


def _settled(
    runs: ConcreteRuns, sizes: Point, task: Task, deadline: float, kept: Kept, *, rows: bool = False
) -> tuple[Recording, bool]:
    """With whether data chose or ordered the rows of a tensor. `rows` says whether such tensors are followed."""
    while True:
        task = replace(task, converters=kept.converters)
        recording = _run(runs, sizes, task, deadline, rows, kept.references_in(runs.job))
        chose_rows = any(getattr(each.record, "chose_rows", False) for each in recording.rank_results)
        converters = {name for rank_result in recording.rank_results for name in _unpack(rank_result)}
        if converters <= kept.converters:
            return recording, chose_rows
        kept.converters, kept.references = kept.converters | converters, {}  # their float() is then followed


def _ranges(runs: ConcreteRuns, sizes: Point) -> dict[str, tuple[int, int]]:
    """The lowest and the highest value of each input of integers that has both bounds."""
    tensors = runs.tensors(sizes).items()
    bounds = {name: each.declared.bounds_at(sizes) for name, each in tensors if "int" in each.dtype}
    return {name: (low, high - 1) for name, (low, high) in bounds.items() if low is not None and high is not None}


def _run(
    runs: ConcreteRuns, sizes: Point, task: Task, deadline: float, rows: bool, known: tuple[RankResult, ...]
) -> Recording:
    """`known` are the records of the reference, if another job has made them."""

    def settings() -> Settings:
        return replace(task.settings, seconds=max(deadline - time.monotonic(), 0.0), ahead=not rows)

    made, recording = runs.declaration, Recording(known)
    observer = partial(RowsObserver, _ranges(runs, sizes), task) if rows else partial(GraphObserver, task)
    if made.requires_inputs:
        requires = runs.single("requires", sizes, {}, 0, observer, settings())
        if not requires.returned:
            return Recording(requires=requires)
        recording = replace(recording, requires=requires)
    for rank in range(len(known), sizes["owners"] if made.reference_names_rank else 1):
        reference = runs.single("reference", sizes, {}, rank, observer, settings())
        runs.refuse_misuse([reference], "the reference of " if made.reference else "", sizes)
        recording = replace(recording, references=(*recording.references, reference))
        if not reference.returned:
            return recording
    outcome = launch.run_ranks(runs.program("rank", sizes, {}, observer), sizes["owners"], settings())
    runs.refuse_misuse(outcome.ranks, "", sizes)
    return replace(recording, outcome=outcome)


def _unpack(rank_result: RankResult) -> set[str]:
    """Leaves the graph as the record, and gives the modules that passed a number from data to float() or int()."""
    if isinstance(report := rank_result.record, Graph):  # of another job
        return set()
    if not isinstance(report, Report):
        if rank_result.error:  # compiled code followed the address of a tensor, as it may in a real run
            text = f"a process {rank_result.error.text} on tensors with no data, so something reads them unseen"
            rank_result.stopped, rank_result.error = Diagnostic(text, rank_result.error.place), None
        report = Report(Graph(), rank_result.stopped, set())
    rank_result.record = report.graph
    _name_peers(report.graph, rank_result)
    if report.obstacle:
        rank_result.obstacles.append(report.obstacle)
        if rank_result.error:  # it may come of the obstacle
            rank_result.error, rank_result.stopped = None, report.obstacle
    return report.converters


def _name_peers(graph: Graph, rank_result: RankResult) -> None:
    """Only the hub knows them. The graph ends where its process would have hung."""
    for at, event in enumerate(graph.events):
        if type(event) is Completed:
            if event.number == rank_result.waiting or event.number not in rank_result.meetings:
                del graph.events[at:]
                return
            graph.events[at] = Completed(event.number, rank_result.meetings[event.number])
