"""Concrete runs over many sizes: a quick probe, a sweep through them in order, or a hunt through an open range."""

from __future__ import annotations

import itertools
import math
import mmap
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from dpverify.base.ranges import Range
from dpverify.base.results import assignments
from dpverify.loading.core import boxes
from dpverify.loading.core.attempt import Undecided
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.core.limits import NotRun, blame
from dpverify.loading.decide.runner import EnumerableRunner, Extent, Failures, Runner

Visit = Callable[[Point, Collection[str]], Failures | None]  # None if the precondition rules the sizes out

_PROBE_SECONDS, _CORNER_SECONDS, _HUNT_SECONDS = 2.0, 1.0, 2.0  # of processor time
_PATIENCE = 10.0  # seconds for one size, unless the timeout is short, or long
_MARKS = 20_000  # sizes that a hunt chooses among
_RAYS = 27  # settings of the other sizes, at which a hunt takes one size far
_SLOW = 0.05  # seconds for a run, after which it takes that size no further
_SCANNED = 300_000  # sizes that are put to a precondition one by one


@dataclass
class Findings:
    failures: Failures = field(default_factory=dict)  # for each property, the smallest seen
    swept: list[Box] = field(default_factory=list)  # every size in these was run
    admitted: Point | None = None  # a size that meets the precondition
    obstacle: Undecided | None = None
    proved: bool = False  # the whole box was run, and the results depend on the arguments alone
    raised: bool = False  # in such a proof, some call raised
    rehearsed: bool = False  # a few sizes were run as for such a proof


class CurrentSize:
    """The size that a worker is running, in memory that outlives the worker."""

    def __init__(self) -> None:
        self._page = mmap.mmap(-1, 512)
        self.mark(None)

    def mark(self, point: Point | None) -> None:
        self._page[:] = (assignments(boxes.k_first(point)).encode() if point else b"")[:512].ljust(512)

    def read(self) -> str:
        return self._page[:].decode(errors="replace").strip()


class Search:
    def __init__(self, runner: Runner[Any], timeout: float, current: CurrentSize) -> None:
        self.runner, self.timeout, self.current = runner, timeout, current
        self.patience = min(timeout / 2, max(_PATIENCE, timeout / 6))  # for one size
        self.deadline = time.monotonic() + 0.9 * timeout  # in time to say how far it got

    def probe(self, box: Box, properties: Collection[str]) -> Findings:
        return self._sweep_corner(box, self.runner.PROBE, properties, self.runner.visit, _PROBE_SECONDS)

    def _sweep_corner(
        self, box: Box, extent: Extent, properties: Collection[str], run: Visit, seconds: float
    ) -> Findings:
        """Runs the least sizes. If the precondition admits none of them, runs those from one that it does admit."""
        found = self.sweep(self.runner.corner(box, extent), properties, run, seconds)
        if found.admitted is not None or found.obstacle:
            return found
        sizes = box if self.scans(box) else {name: sorted(self._landmarks(name, box[name])) for name in box}
        scanned = itertools.islice(boxes.points(sizes), _SCANNED // (100 if self.runner.declaration.lists else 1))
        admitted = (point for point in scanned for _ in self.runner.cases(point))
        if start := self.runner.limited(self.patience, lambda: next(admitted, None)):
            beyond = {name: box[name] & Range.between(start[name]) for name in box}
            found = self.sweep(self.runner.corner(beyond, extent), properties, run, seconds)
        return replace(found, admitted=start)

    def scans(self, box: Box) -> bool:
        """Whether the probe tries the precondition at every size before it gives up."""
        plain = isinstance(self.runner, EnumerableRunner) and not self.runner.declaration.lists
        return plain and (boxes.volume(box) or _SCANNED + 1) <= _SCANNED

    def hunt(self, box: Box, properties: Collection[str], suspected: Collection[int] = ()) -> Findings:
        """Runs the least sizes, those just past the suspected magnitudes, and those at which faults tend to begin.

        The last are taken in two orders, which share the time: the likeliest and cheapest first, and one size as far
        as it is cheap to go while the others stay small.
        """
        runner, run = self.runner, partial(self.runner.visit, thorough=True)
        found = self._sweep_corner(box, runner.HUNT, properties, run, _CORNER_SECONDS)
        if found.obstacle:
            return found

        def fails(point: Point, wanted: Iterable[str], seconds: float) -> bool:
            here = boxes.sort_key(box, point)
            known = {prop: boxes.sort_key(box, failure.values) for prop, failure in found.failures.items()}
            pending = [prop for prop in wanted if prop not in known or here < known[prop]]
            left = min(seconds, end - time.process_time()) if time.monotonic() < self.deadline else 0
            try:
                failures = self._visit(point, pending, run, left) if pending and left > 0 else None
            except NotRun:
                failures = None
            found.failures.update(failures or {})
            return bool(failures)

        def visit(point: Point, seconds: float = math.inf) -> float:
            """Gives the time that the size took, not counting the search for a smaller failure."""
            start = time.process_time()
            failed = not runner.settles(boxes.around(point), found.swept) and fails(point, properties, seconds)
            took = time.process_time() - start
            for prop in [p for p, failure in found.failures.items() if failed and point and failure.values == point]:
                name = "k" if "k" in box else max(point, key=point.__getitem__)
                self._bisect(name, box[name], point, partial(fails, wanted=[prop], seconds=seconds))
            return took

        def far(rays: Iterable[list[Point]], slow: float) -> Iterator[None]:
            for ray in rays:
                for point in ray:
                    took = visit(point, 5 * slow)
                    yield
                    if took > slow:
                        break

        def near() -> Iterator[None]:
            for point in self._likely(box):
                visit(point)
                yield

        beyond = sorted({mark * times + step for mark in suspected for times in (1, 2, 3, 4) for step in range(4)})
        end = time.process_time() + _HUNT_SECONDS
        self._share_time([far(self._rays(box, lambda _: beyond), _HUNT_SECONDS / 2)], end)
        end = time.process_time() + _HUNT_SECONDS
        rays = self._rays(box, lambda name: self._landmarks(name, box[name], True))
        self._share_time([near(), far(rays, _SLOW)], end)
        return found

    def _likely(self, box: Box) -> list[Point]:
        grades = {name: self._landmarks(name, sizes) for name, sizes in box.items()}

        def priority(point: Point) -> tuple[int, int]:
            return sum(grades[name][size] for name, size in point.items()), point.get("k", 1) * point.get("owners", 1)

        marks = boxes.points({name: sorted(grade, key=grade.__getitem__) for name, grade in grades.items()})
        return sorted(itertools.islice(marks, _MARKS), key=priority)

    @staticmethod
    def _rays(box: Box, marks: Callable[[str], Iterable[int]]) -> Iterator[list[Point]]:
        """In each, one size rises through its marks while the others stay at one of their least values."""
        for name in sorted(box, key=lambda name: (name != "k", name == "owners")):
            rising = sorted(size for size in marks(name) if size in box[name])
            least = boxes.points({other: boxes.first(sizes, 3) for other, sizes in box.items() if other != name})
            for fixed in itertools.islice(least, _RAYS):
                yield [{other: fixed.get(other, size) for other in box} for size in rising]

    @staticmethod
    def _bisect(name: str, sizes: Range, point: Point, fails: Callable[[Point], bool]) -> None:
        low, high = sizes.low, point[name]
        while low < high:
            middle = (low + high) // 2
            if middle in sizes and fails({**point, name: middle}):
                high = middle
            else:
                low = middle + 1

    def _landmarks(self, name: str, sizes: Range, far: bool = False) -> dict[int, int]:
        """Sizes at which faults tend to begin, each with a grade: 0 for the likeliest, else 1."""
        count, ceiling = self.runner.HUNT.get(name, self.runner.HUNT[""])
        mentioned = [int(c) * times for c in self.runner.constants[-24:] if 2 < c < 2**62 for times in (1, 2)]
        round_ = (
            [*(2**n for n in range(5, 41)), *(10**n for n in range(2, 13))] if far or name in self.runner.HUNT else []
        )
        grades = {}
        for grade, marks, least in ((1, [*round_, sizes.high or 0], min(count, 16)), (0, mentioned, 2)):
            near = [mark + step for mark in marks for step in (-1, 0, 1, 2)]
            grades.update(dict.fromkeys([*itertools.islice(sizes, least), *near], grade))
        return {size: grade for size, grade in grades.items() if size in sizes and size <= (ceiling or size)}

    def _visit(self, point: Point, properties: Collection[str], run: Visit, seconds: float) -> Failures | None:
        self.current.mark(point)
        return self.runner.limited(seconds, lambda: run(point, properties), self.deadline)

    def sweep(self, box: Box, properties: Collection[str], run: Visit, seconds: float = float("inf")) -> Findings:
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
                found.admitted = point if found.admitted is None else found.admitted
                found.failures.update(failures)
                pending = [prop for prop in pending if prop not in failures]
        return found

    def _share_time(self, searches: Sequence[Iterator[None]], end: float) -> None:
        """Keeps advancing whichever search has had the least processor time, until all are done or the time is up."""
        spent = dict.fromkeys(searches, 0.0)
        while spent and (start := time.process_time()) < end and time.monotonic() < self.deadline:
            search = min(spent, key=spent.__getitem__)
            if next(search, True):
                del spent[search]
            else:
                spent[search] += time.process_time() - start
