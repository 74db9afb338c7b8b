"""Tries the strongest method first: all sizes at once, then each number of owners, then each size in turn."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, product
from typing import TypeVar

from dpverify.base.errors import Unmodelled
from dpverify.base.queries import Query
from dpverify.base.ranges import Range
from dpverify.base.results import Method
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.ir import terms
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel.algebra.polynomials import TooLarge
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.elements.all_owners import AllOwners
from dpverify.parallel.elements.attempt import Attempt, Outcome, Setup
from dpverify.parallel.elements.fixed import AtOneSize
from dpverify.parallel.elements.per_owners import PerOwners
from dpverify.parallel.witness.confirm import Confirmed
from dpverify.solver.record import recording

T = TypeVar("T")

_NEAR = {"owners": 4, "k": 6}  # how many of each size's first values are gone through, in a range that is too long
_NEAR_EXTRAS = 4
_MOST_OWNERS, _MOST_POINTS = 256, 4096  # that are gone through in turn
_AFTER_A_FAULT = 48  # sizes below a fault that are still gone through, to show that it is the smallest
_FEW_PATHS, _MANY_PATHS = 12, 2000
_SECONDS_A_POINT = 0.5  # roughly what a proof at one size takes
_DEEPEST = 20_000  # Python's frames; a value may be the end of a long chain of operations


@dataclass
class Status:
    """What is known of one property."""

    left: list[Box]  # the sizes at which it is neither proved, nor above its fault
    fault: Confirmed | None = None
    method: Method = "symbolic"  # the weakest that was needed
    doubts: dict[Method, Diagnostic] = field(default_factory=dict)  # the first obstacle to each method
    outcomes: list[Outcome] = field(default_factory=list)  # those that the proof rests on
    suspicion: Diagnostic | None = None  # of a fault at sizes that could not be run

    def settle(self, box: Box) -> None:
        self.left = [part for rest in self.left for part in boxes.without(rest, box)]

    @property
    def queries(self) -> tuple[Query, ...]:
        return tuple(dict.fromkeys(query for outcome in self.outcomes for query in outcome.queries))


class Strategy:
    def __init__(self, setup: Setup, space: Box, properties: Sequence[str], options: Options) -> None:
        self.setup, self.space, self._options = setup, space, options
        self.statuses = {prop: Status(setup.trials.declaration.regions(space)) for prop in properties}
        self.claimed = False
        self._deadline = setup.deadline
        self._dropped: set[str] = set()  # properties that are no longer tried
        self.near = {name: boxes.first(sizes, _NEAR.get(name, _NEAR_EXTRAS)) for name, sizes in space.items()}

    @property
    def refuted(self) -> bool:
        return any(status.fault for status in self.statuses.values())

    @property
    def fails_anyway(self) -> bool:
        """Then the user is waiting for the counterexample, and the other properties are worth little time."""
        return self.refuted and not self._options.thorough

    @property
    def beyond_memory(self) -> bool:
        """Whether something is claimed, but only of sizes that are too large to run."""
        return any(outcome.compared for status in self.statuses.values() for outcome in status.outcomes)

    def found(self, faults: Iterable[Confirmed]) -> None:
        for fault in faults:
            status = self.statuses.get(fault.prop)
            if status and self._is_below_fault(status, sizes := fault.trial.sizes):
                status.fault, status.left = fault, [part for box in status.left for part in boxes.before(box, sizes)]
        if self.fails_anyway:
            self._deadline = min(self._deadline, time.monotonic() + self._options.timeout / 2)

    def _is_below_fault(self, status: Status, point: Point) -> bool:
        return not status.fault or boxes.sort_key(self.space, point) < boxes.sort_key(
            self.space, status.fault.trial.sizes
        )

    def _wanted(self, box: Box) -> list[str]:
        tried = {prop: status for prop, status in self.statuses.items() if status.fault or prop not in self._dropped}
        return [prop for prop, status in tried.items() if any(boxes.meet(box, part) for part in status.left)]

    def _narrow(self, *names: str) -> None:
        """Once the check has failed, only refuted properties are taken through a long range of these sizes."""
        if self.fails_anyway and any(self.space[name] != self.near[name] for name in names):
            self._dropped.update(self.statuses)

    def climb(self) -> None:
        if boxes.volume(self.space) != 1:
            self._run("symbolic", [self.space], partial(self._symbolically, AllOwners, 2), share=1 / 3)
            self._each_owners()
        self._each_size()

    def _each_owners(self) -> None:
        owners = self.space["owners"]
        whole = (owners.count or _MOST_OWNERS + 1) <= _MOST_OWNERS
        values = [n for n in islice(owners, _MOST_OWNERS if whole else _NEAR["owners"]) if n <= 4 * _MOST_OWNERS]
        for n, batch in enumerate(_batches(values, max(self._options.jobs, 2))):
            self._narrow("owners")
            parts = [part for size in batch for part in self._with_owners(size)]
            if not parts:
                continue
            if any(boxes.volume(part) != 1 for part in parts):
                self._run("per-owners", parts, partial(self._symbolically, PerOwners, int(n < 2)), share=1 / 2)
            if set(self._wanted(self.space)) <= set(self._wanted(parts[-1])):  # more owners will not be easier
                return

    def _with_owners(self, owners: int) -> list[Box]:
        """One box for each mesh of so many ranks."""
        made = self.setup.trials.declaration
        axes = {axis: self.space[axis] & Range.between(1, owners) for axis in made.mesh}
        return (
            made.regions({**self.space, **axes, "owners": Range.between(owners, owners)}) if all(axes.values()) else []
        )

    def _each_size(self) -> None:
        deferred: list[Point] = []
        self._narrow(*self.space)
        for batch in _batches(self._points(), 4 * self._options.jobs):
            for point, outcome in self._enumerate(batch, _FEW_PATHS):
                deferred += [point] * outcome.unfinished
            self._narrow(*self.space)
        for batch in _batches(deferred, self._options.jobs):
            if self._can_finish() or not any("enumerated" in status.doubts for status in self.statuses.values()):
                self._enumerate(batch, _MANY_PATHS)

    def _points(self) -> Iterator[Point]:
        """Those in question. Where they cannot all be proved, the first few serve as a search."""
        seen: set[tuple[int, ...]] = set()
        for box in (self.near, self.space):
            points = (
                point for point in islice(boxes.points(box), _MOST_POINTS) if boxes.sort_key(box, point) not in seen
            )
            for batch in _batches(points, 64):
                if time.monotonic() > self._deadline or (box is self.space and not self._can_finish()):
                    return
                batch = [point for point in batch if self._wanted(boxes.around(point))]
                admitted = self.setup.trials.admitted(batch)
                seen.update(boxes.sort_key(box, point) for point in batch)
                for status, point in product(self.statuses.values(), batch):
                    if point not in admitted:
                        status.settle(boxes.around(point))
                for point in admitted:
                    if box is self.near or self._can_finish():
                        yield point

    def _can_finish(self) -> bool:
        most = _AFTER_A_FAULT if self.fails_anyway else _MOST_POINTS
        tried = [self.statuses[prop] for prop in self._wanted(self.space)]
        hopeful = [status for status in tried if status.fault or "enumerated" not in status.doubts]
        volumes = [[boxes.volume(box) for box in status.left] for status in hopeful]
        return any(each and None not in each and sum(filter(None, each)) <= most for each in volumes)

    def _enumerate(self, points: Sequence[Point], most_paths: int) -> list[tuple[Point, Outcome]]:
        def work(attempt: Attempt, box: Box) -> None:
            point = _corner(box)
            try:
                AtOneSize(attempt, point, most_paths).prove()
            except Unmodelled as obstacle:
                attempt.doubt(obstacle)
                if attempt.trials.fits(point):
                    findings = self.setup.search.at(point, attempt.outcome.doubts, self.setup.deadline)
                    attempt.outcome.claimed |= findings.claimed
                    attempt.outcome.faults |= findings.faults
            finally:
                doubts = attempt.outcome.doubts
                doubts |= {
                    prop: Diagnostic(f"at {attempt.declaration.at(point)}, {doubt.text}", doubt.place)
                    for prop, doubt in doubts.items()
                }

        done = self._run("enumerated", list(map(boxes.around, points)), work, many_paths=most_paths == _MANY_PATHS)
        return [(_corner(box), outcome) for box, outcome in done]

    def _symbolically(self, kind: type[AllOwners | PerOwners], cross_checks: int, attempt: Attempt, box: Box) -> None:
        made = attempt.declaration
        fixed = [*made.build_sizes, *made.mesh, "owners"] if kind is PerOwners else made.build_sizes
        sizes = {name: box[name].low if name in fixed and box[name].count == 1 else terms.var(name) for name in box}
        limits = {prop: status.fault.trial.sizes for prop, status in self.statuses.items() if status.fault}
        kind(attempt, sizes, limits).prove(cross_checks)

    def _run(
        self,
        method: Method,
        parts: Sequence[Box],
        work: Callable[[Attempt, Box], None],
        share: float = 1,
        many_paths: bool = False,
    ) -> list[tuple[Box, Outcome]]:
        """Does the work on each box in a worker, within a share of the time that is left."""
        asked = [(box, wanted) for box in parts if (wanted := self._wanted(box))]
        seconds = (self._deadline - time.monotonic()) * share
        if method != "enumerated" and (points := boxes.volume(self.space)):  # then each size in turn is a proof too
            seconds = min(seconds, max(self._options.timeout / 4, points * _SECONDS_A_POINT))
        tasks = [partial(self._attempt, work, box, wanted) for box, wanted in asked]
        results = (
            run_tasks(tasks, jobs=self._options.jobs, timeout=seconds)
            if seconds > 0
            else [Stopped("", True)] * len(tasks)
        )
        done = []
        for (box, wanted), result in zip(asked, results, strict=True):
            outcome = result
            if isinstance(outcome, Stopped):
                where = f"at {self.setup.trials.declaration.at(_corner(box))}, " * (method == "enumerated")
                late = f"the time ran out{' among the paths that its branches on data give' * many_paths}"
                reason = where + (late + "; raise --timeout" * bool(where) if outcome.timed_out else outcome.reason)
                searching = method == "enumerated" and outcome.timed_out and not self._can_finish()
                outcome = Outcome(dict.fromkeys(wanted, Diagnostic(reason, self.setup.place)), unfinished=searching)
            self.claimed |= outcome.claimed
            self.found(outcome.faults.values())
            for prop in wanted:
                status = self.statuses[prop]
                if outcome.suspected:
                    status.suspicion = status.suspicion or outcome.doubts.get(prop)
                if prop not in outcome.doubts:
                    status.settle(box)
                    status.outcomes.append(outcome)
                    status.method = method
                elif many_paths or not outcome.unfinished:
                    status.doubts.setdefault(method, outcome.doubts[prop])
            done.append((box, outcome))
        return done

    def _attempt(self, work: Callable[[Attempt, Box], None], box: Box, properties: Sequence[str]) -> Outcome:
        sys.setrecursionlimit(_DEEPEST)
        attempt = Attempt(self.setup, box, properties)
        with recording() as queries:
            try:
                work(attempt, box)
            except Unmodelled as obstacle:
                attempt.doubt(obstacle)
            except (RecursionError, TooLarge):
                attempt.doubt("its values are too long to compare")
        attempt.outcome.queries = tuple(queries) if self._options.keep_queries else ()
        return attempt.outcome


def _corner(box: Box) -> Point:
    return {name: sizes.low for name, sizes in box.items()}


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
