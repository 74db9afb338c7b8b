"""Concrete runs over many sizes: a quick probe, every size of a finite range, or a hunt through an open one."""

from __future__ import annotations

import itertools
import mmap
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from dpverify.base.ranges import Range
from dpverify.base.results import assignments
from dpverify.python.core import boxes
from dpverify.python.core.attempt import Undecided
from dpverify.python.core.boxes import Box, Point
from dpverify.python.core.limits import NotRun, blame, limited
from dpverify.python.decide.runner import Extent, Failures, Runner
from dpverify.python.kinds.partition.runner import Outcome, PartitionRunner
from dpverify.python.watch.calls import watched
from dpverify.python.watch.purity import Impure, Watch

Run = Callable[[Point, Collection[str]], Failures]

_PROBE_SECONDS, _CORNER_SECONDS, _HUNT_SECONDS = 2.0, 1.0, 2.0  # of processor time
_CALL_SECONDS, _SLOT_SECONDS = 1e-5, 1e-7  # roughly, for the very cheapest function
_PATIENCE = 10.0  # seconds for one size, unless the timeout is short, or long
_MARKS = 20_000  # sizes that a hunt chooses among
_SCANNED = 300_000  # sizes that are put to a precondition one by one


@dataclass
class Findings:
    failures: Failures = field(default_factory=dict)  # for each property, the smallest seen
    swept: list[Box] = field(default_factory=list)  # every size in these was run
    admitted: Point | None = None  # a size that meets the precondition
    obstacle: Undecided | None = None
    proved: bool = False  # the whole box was run, and the results depend on the arguments alone


class Trail:
    """The size that a worker is running, in memory that outlives the worker."""

    def __init__(self) -> None:
        self._page = mmap.mmap(-1, 512)
        self.mark(None)

    def mark(self, point: Point | None) -> None:
        self._page[:] = (assignments(boxes.k_first(point)).encode() if point else b"")[:512].ljust(512)

    def read(self) -> str:
        return self._page[:].decode(errors="replace").strip()


def cost(runner: Runner[Any], box: Box) -> float:
    """The least seconds that running each size takes; infinite where that would prove nothing."""
    count = boxes.volume(box)
    if count is None or not isinstance(runner, PartitionRunner):
        return float("inf")
    calls, slots = (min(box[name].high or 0, most) for name, most in (("owners", 2**62), ("k", 10**4)))
    return min(count, 2**62) * ((calls + 2) * _CALL_SECONDS + slots * _SLOT_SECONDS) / 2


class Search:
    def __init__(self, runner: Runner[Any], timeout: float, trail: Trail) -> None:
        self.runner, self.timeout, self.trail = runner, timeout, trail
        self.patience = min(timeout / 2, max(_PATIENCE, timeout / 6))  # for one size
        self.deadline = time.monotonic() + 0.9 * timeout  # in time to say how far it got

    def probe(self, box: Box, properties: Collection[str]) -> Findings:
        return self._sweep_corner(box, self.runner.PROBE, properties, self.runner.run, _PROBE_SECONDS)

    def _sweep_corner(
        self, box: Box, extent: Extent, properties: Collection[str], run: Run, seconds: float
    ) -> Findings:
        """Runs the least sizes. If the precondition admits none of them, runs those from one that it does admit."""
        found = self._sweep(self.runner.corner(box, extent), properties, run, seconds)
        if found.admitted or found.obstacle:
            return found
        sizes = box if self.scans(box) else {name: sorted(self._landmarks(name, box[name])) for name in box}
        scanned = itertools.islice(boxes.points(sizes), _SCANNED)
        if start := limited(self.patience, lambda: next(filter(self.runner.admits, scanned), None)):
            beyond = {name: box[name] & Range.between(start[name]) for name in box}
            found = self._sweep(self.runner.corner(beyond, extent), properties, run, seconds)
        return replace(found, admitted=start)

    def scans(self, box: Box) -> bool:
        """Whether the probe tries the precondition at every size before it gives up."""
        return isinstance(self.runner, PartitionRunner) and (boxes.volume(box) or _SCANNED + 1) <= _SCANNED

    def exhaust(self, box: Box, properties: Collection[str]) -> Findings:
        """Runs each size, and each rank again as another process would, under watch. Then watches its hashing."""
        runner = self.runner
        assert isinstance(runner, PartitionRunner)
        made = runner.declaration

        digests: dict[tuple[int, ...], int] = {}

        def differs(point: Point) -> Impure:
            return Impure(f"called twice at {assignments(boxes.k_first(point))}, it gives different results")

        def same(point: Point, outcome: Outcome) -> None:
            digest = hash(repr(outcome.summary()[:-1]))
            if digests.setdefault(tuple(point.values()), digest) != digest:
                raise differs(point)

        def run(point: Point, pending: Collection[str]) -> Failures:
            ranks = range(point["owners"])
            outcome = runner.call_ranks(point, ranks, "round-trip" in pending, after=watch.after_call)
            same(point, outcome)
            for between in watch.repeats():
                same(point, runner.call_ranks(point, reversed(ranks), after=between))
            return runner.judge(point, outcome, pending)

        def rerun(point: Point, pending: Collection[str]) -> Failures:
            outcome = runner.call_ranks(point, range(point["owners"]), "round-trip" in pending)
            same(point, outcome)
            if runner.judge(point, outcome, [p for p in pending if p in ("covered", "round-trip")]):
                raise differs(point)
            return {}

        try:
            watch = Watch([made.function, made.requires, made.must_cover, made.gather], made.file)
            start = next(filter(runner.admits, boxes.points(box)), None)
            if start:
                with watch.following():
                    warm_up = self._sweep(boxes.around(start), properties, runner.run)
                if warm_up.obstacle:
                    return warm_up
            with watch, watch.following():
                found = self._sweep(box, properties, run)
            holding = [prop for prop in properties if prop not in found.failures]
            if holding and found.swept == [box]:
                watch.clear_caches()
                with watched(watch.ran(), watch.sets, made.file):
                    again = self._sweep(box, holding, rerun)
                return replace(again, failures=found.failures, proved=again.swept == [box])
        except Impure as sign:
            reason = f"{sign.reason}, so running each size would prove nothing"
            return Findings(obstacle=Undecided(reason, sign.file, sign.line, impure=True))
        return found

    def hunt(self, box: Box, properties: Collection[str]) -> Findings:
        """Runs the least sizes, then those at which faults tend to begin, the likeliest and cheapest first."""
        runner, run = self.runner, partial(self.runner.run, thorough=True)
        found = self._sweep_corner(box, runner.HUNT, properties, run, _CORNER_SECONDS)
        if found.obstacle:
            return found
        grades = {name: self._landmarks(name, sizes) for name, sizes in box.items()}
        end = time.process_time() + _HUNT_SECONDS

        def visit(point: Point, wanted: Iterable[str]) -> bool:
            here = boxes.rank(box, point)
            pending = [p for p in wanted if p not in found.failures or here < boxes.rank(box, found.failures[p].values)]
            left = end - time.process_time() if time.monotonic() < self.deadline else 0
            try:
                failures = self._visit(point, pending, run, left) if pending and left > 0 else None
            except NotRun:
                failures = None
            found.failures.update(failures or {})
            return bool(failures)

        def priority(point: Point) -> tuple[int, int]:
            return sum(grades[name][size] for name, size in point.items()), point.get("k", 1) * point["owners"]

        marks = boxes.points({name: sorted(grade, key=grade.__getitem__) for name, grade in grades.items()})
        for point in sorted(itertools.islice(marks, _MARKS), key=priority):
            if time.process_time() > end:
                break
            if not runner.settles(boxes.around(point), found.swept) and visit(point, properties) and "k" in box:
                for prop in [p for p, failure in found.failures.items() if failure.values == point]:
                    self._bisect(box["k"], point, partial(visit, wanted=[prop]))
        return found

    @staticmethod
    def _bisect(sizes: Range, point: Point, fails: Callable[[Point], bool]) -> None:
        low, high = sizes.low, point["k"]
        while low < high:
            middle = (low + high) // 2
            if middle in sizes and fails({**point, "k": middle}):
                high = middle
            else:
                low = middle + 1

    def _landmarks(self, name: str, sizes: Range) -> dict[int, int]:
        """Sizes at which faults tend to begin, each with a grade: 0 for the likeliest, else 1."""
        count, ceiling = self.runner.HUNT.get(name, self.runner.HUNT[""])
        mentioned = [int(c) * times for c in self.runner.constants[-24:] if 2 < c < 2**62 for times in (1, 2)]
        round_ = [*(2**n for n in range(5, 41)), *(10**n for n in range(2, 13))] if name in self.runner.HUNT else []
        grades = {}
        for grade, marks, least in ((1, [*round_, sizes.high or 0], min(count, 16)), (0, mentioned, 2)):
            near = [mark + step for mark in marks for step in (-1, 0, 1, 2)]
            grades.update(dict.fromkeys([*itertools.islice(sizes, least), *near], grade))
        return {size: grade for size, grade in grades.items() if size in sizes and size <= (ceiling or size)}

    def _visit(self, point: Point, properties: Collection[str], run: Run, seconds: float) -> Failures | None:
        """None if the precondition rules the size out."""
        self.trail.mark(point)
        return limited(seconds, lambda: run(point, properties) if self.runner.admits(point) else None, self.deadline)

    def _sweep(self, box: Box, properties: Collection[str], run: Run, seconds: float = float("inf")) -> Findings:
        """Runs sizes in order, until each property has failed or time is up."""
        found = Findings(swept=[box] if all(box.values()) else [])
        pending: Sequence[str] = list(properties)
        end = time.process_time() + seconds
        for point in boxes.points(box):
            if not pending or time.monotonic() > self.deadline or time.process_time() > end:
                found.swept = boxes.before(box, point)
                break
            started = time.process_time()
            try:
                failures = self._visit(point, pending, run, self.patience)
            except NotRun as stop:
                reason = f"at {assignments(boxes.k_first(point))}, {stop.reason}"
                if time.monotonic() < self.deadline or time.process_time() - started > self.patience / 4:
                    found.obstacle = Undecided(reason, *blame(stop, self.runner.file, self.runner.line))
                found.swept = boxes.before(box, point)
                break
            if failures is not None:
                found.admitted = found.admitted or point
                found.failures.update(failures)
                pending = [prop for prop in pending if prop not in failures]
        return found
