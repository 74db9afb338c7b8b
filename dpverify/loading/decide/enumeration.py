"""Proves a finite range by running each size, under a watch for anything that the sizes do not determine."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from dpverify.base.ranges import Range
from dpverify.base.results import assignments
from dpverify.loading.core import boxes, lists
from dpverify.loading.core.attempt import Undecided
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.decide.runner import EnumerableRunner, Failures, Run, Runner
from dpverify.loading.decide.search import Findings, Search, Visit
from dpverify.loading.watch.calls import hashing_refused
from dpverify.loading.watch.purity import Impure, Watch, refuse

_REHEARSED = {"owners": 2, "k": 4}  # values of each size; 2 of any other
_REHEARSAL_COST = 0.05


def cost(runner: Runner[Any], box: Box) -> float:
    """The least seconds that running each size takes; infinite where that would prove nothing."""
    count = boxes.volume(box)
    if count is None or not isinstance(runner, EnumerableRunner) or not lists.are_bounded(runner.declaration.lists):
        return float("inf")
    count *= lists.count(runner.declaration.lists, {name: sizes.high or 0 for name, sizes in box.items()}) or 1
    return min(count, 2**62) * runner.seconds(box)


def rehearse(search: Search, box: Box, properties: Collection[str], admitted: Point | None) -> Findings:
    """Enumerates a few sizes, to see whether anything but their number stands in the way of enumerating them all."""
    start = admitted if admitted is not None and boxes.holds(box, admitted) else {}
    few = {
        name: boxes.first(sizes & Range.between(start.get(name, 0)), _REHEARSED.get(name, 2))
        for name, sizes in box.items()
    }
    if cost(search.runner, few) > _REHEARSAL_COST:
        return Findings()
    return Findings(obstacle=exhaust(search, few, properties).obstacle, rehearsed=True)


def exhaust(search: Search, box: Box, properties: Collection[str]) -> Findings:
    """Runs each size, and again as another process would, under watch. Then watches its hashing."""
    runner = search.runner
    assert isinstance(runner, EnumerableRunner)
    made = runner.declaration

    digests: dict[tuple[int, ...], int] = {}
    raised = False

    def cases(sizes: Point) -> Iterator[Point]:
        return filter(runner.admits, lists.every(made.lists, sizes) if made.lists else [sizes])

    def on_each(run: Run) -> Visit:
        return lambda sizes, pending: runner.run_cases(cases(sizes), pending, run)

    def differs(point: Point) -> Impure:
        return Impure(f"called twice at {assignments(boxes.k_first(point))}, it gives different results")

    def same(point: Point, outcome: object) -> None:
        digest = hash(repr(runner.fingerprint(outcome)))
        if digests.setdefault(tuple(point.values()), digest) != digest:
            raise differs(point)

    def run(point: Point, pending: Collection[str]) -> Failures:
        nonlocal raised
        outcome = runner.call(point, pending, watch.after_call)
        raised = raised or runner.raises(outcome)
        same(point, outcome)
        for between in watch.repeats():
            same(point, runner.call(point, (), between, backwards=True))
        return runner.judge(point, outcome, pending)

    def rerun(point: Point, pending: Collection[str]) -> Failures:
        outcome = runner.call(point, pending)
        same(point, outcome)
        if runner.judge(point, outcome, [p for p in pending if p in runner.JUDGED_BY_CALLS]):
            raise differs(point)
        return {}

    try:
        watch = Watch(runner.functions, made.file)
        start = next((sizes for sizes in boxes.points(box) for _ in cases(sizes)), None)
        if start is not None:
            with watch.following():
                warm_up = search.sweep(boxes.around(start), properties, on_each(runner.run))
            if warm_up.obstacle:
                return warm_up
        with watch, watch.following():
            found = search.sweep(box, properties, on_each(run))
            refuse(runner.environment.reads.varying)
        holding = [prop for prop in properties if prop not in found.failures]
        if holding and found.swept == [box]:
            watch.clear_caches()
            with hashing_refused(watch.ran(), made.file):
                again = search.sweep(box, holding, on_each(rerun))
            return replace(again, failures=found.failures, proved=again.swept == [box], raised=raised)
    except Impure as impure:
        reason = f"{impure.reason}, so running each size would prove nothing"
        return Findings(obstacle=Undecided(reason, impure.file, impure.line, impure=True))
    return found
