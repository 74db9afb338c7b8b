"""Tries the strongest method first: all sizes at once, then each number of owners, then each size in turn.

At a single size, the whole-tensor prover comes before the element prover and before any real run.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import TypeVar

from dpverify.base.ranges import Range
from dpverify.base.results import Counterexample, Method, Origin
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel import whole
from dpverify.parallel.audits import Audits
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.certificate.evidence import Certificate, Failure, OpenProperty, Unclaimed
from dpverify.parallel.declaration import KEEPS_PRECISION, NO_ERROR
from dpverify.parallel.recalling import Recall
from dpverify.parallel.stages import Progress, Stages
from dpverify.parallel.status import Obstacle, Refutation, Status
from dpverify.parallel.witness.confirm import Confirmed

T = TypeVar("T")

_NEAR = {"owners": 4, "k": 6}  # how many of each size's first values are gone through, in a range that is too long
_NEAR_EXTRAS = 4
_MOST_OWNERS, _MOST_POINTS = 256, 4096  # that are gone through in turn
_FEW_POINTS = 16
_AFTER_A_FAULT = 48  # sizes below a fault that are still gone through, to show that it is the smallest
_FEW_PATHS, _MANY_PATHS = 12, 2000
_SECONDS_A_POINT = 0.5  # roughly what a proof at one size takes
_ORIGIN_SECONDS = 20.0
_GRACE = 3.0  # seconds for the whole-tensor prover to answer once its time is up


class Strategy:
    RECALL = Recall

    def __init__(
        self, stages: Stages, space: Box, properties: Sequence[str], options: Options, *, failed: bool = False
    ) -> None:
        """`failed` says that some property has been refuted in another job."""
        self._failed = failed
        self.stages, self.runs, self.space, self._options = stages, stages.runs, space, options
        self._regions = self.runs.declaration.regions(space)
        self.statuses = {prop: Status(prop, space, self._regions, self.runs.job) for prop in properties}
        self.claimed = False  # in some real run, the reference gave something to compare with
        self.beyond_memory = False  # something is claimed of sizes that are too large to run
        self._deadline = stages.deadline
        self._audits = Audits(stages, space)
        self._narrows = False  # the whole-tensor prover found a breach, so keeps-precision cannot be proved
        self._dropped: set[str] = set()  # properties that are no longer tried
        self._offered: set[tuple[int, ...]] = set()  # the points that the whole-tensor prover has had
        self._origins: dict[tuple[int, ...], Origin | None] = {}  # by point
        self._admitting: dict[tuple[int, ...], bool] = {}  # by point
        self.recall = self.RECALL()
        self._proves_many = False  # a method for many sizes has given a certificate
        self.goes_by_size = False  # in the first job, the methods for many sizes gave up
        self.near = {name: boxes.first(sizes, _NEAR.get(name, _NEAR_EXTRAS)) for name, sizes in space.items()}

    @property
    def refuted(self) -> bool:
        return self._failed or any(status.fault for status in self.statuses.values())

    @property
    def fails_anyway(self) -> bool:
        """Then the user is waiting for the counterexample, and the other properties are worth little time."""
        return self.refuted and not self._options.thorough

    def found(self, faults: Iterable[Confirmed]) -> None:
        for fault in faults:
            self._refute(fault.prop, Refutation(fault.run.sizes, fault))

    def _refute(self, prop: str, fault: Refutation) -> None:
        if prop in self.statuses:
            self.statuses[prop].refute(fault)
        if self.fails_anyway:
            self._deadline = min(self._deadline, time.monotonic() + self._options.timeout / 2)

    def _wanted(self, box: Box) -> list[str]:
        tried = {prop: status for prop, status in self.statuses.items() if status.fault or prop not in self._dropped}
        wanted = [prop for prop, status in tried.items() if status.is_left(box)]
        return [] if wanted == [KEEPS_PRECISION] and (self._narrows or self.fails_anyway) else wanted

    def _certify(self, certificate: Certificate, seen: Collection[Failure] = ()) -> Diagnostic | None:
        """Gives the reason if the certificate does not count."""
        status = self.statuses[certificate.prop]
        if certificate.prop != KEEPS_PRECISION:
            return status.certify(certificate, seen)
        found = self._audits.examine(certificate, None if self.fails_anyway or status.fault else self._deadline)
        if isinstance(found, Certificate):
            return status.certify(found, seen)
        if isinstance(found, Diagnostic):
            self._narrows |= certificate.method == "whole-tensor"
            return found
        self.found([found, *([replace(found, prop=NO_ERROR)] if NO_ERROR in found.run.faults else [])])
        return Diagnostic(found.fault.message, found.fault.place)

    def _narrow(self, *names: str) -> None:
        """Once the check has failed, only refuted properties are taken through a long range of these sizes."""
        if self.fails_anyway and any(self.space[name] != self.near[name] for name in names):
            self._dropped.update(self.statuses)

    def follow(self, first: Strategy) -> None:
        """Begins with what the first job has shown."""
        self.runs.follow(first.runs)
        self.recall = first.recall
        self.goes_by_size = not first._proves_many and (boxes.volume(self.space) or math.inf) <= _MOST_POINTS

    def climb(self) -> None:
        if all(boxes.volume(region) == 1 for region in self._regions):  # then no other method has more to give
            self.whole_tensor(self.runs.admitted(list(map(boxes.corner, self._regions))))
        elif self.goes_by_size or self._has_few_large_models():
            self.whole_tensor(self._points())
        if boxes.volume(self.space) != 1 and not self._is_model_too_large():
            self._symbolically("symbolic", [self.space], cross_checks=2, share=1 / 3)
            self._each_owners()
        self._each_size()

    def _has_few_large_models(self) -> bool:
        """The methods for many sizes would then hold a record against real runs, which take longer than all proofs."""
        is_few = self.runs.declaration.modules and (boxes.volume(self.space) or math.inf) <= _FEW_POINTS
        return bool(is_few) and not any(map(self.runs.is_cheap, self.runs.admitted(list(boxes.points(self.space)))))

    def _is_model_too_large(self) -> bool:
        """The element provers hold each weight apart, so they are no use where even the least model does not fit."""
        least = self.runs.admitted([boxes.corner(self._regions[0])]) if self.runs.declaration.modules else []
        return any(not self.runs.fits(point) and boxes.sort_key(self.space, point) in self._offered for point in least)

    def whole_tensor(self, points: Iterable[Point]) -> None:
        """Offers each of these admitted points to the whole-tensor prover, once."""
        for batch in _batches(points, self._options.jobs):
            new = [point for point in batch if boxes.sort_key(self.space, point) not in self._offered]
            if all(map(self.runs.is_cheap, new)):
                self._offer(new, share=1 / 3)
            else:
                for point in new:  # one at a time, for the sake of memory
                    self._offer([point], share=1)

    def _offer(self, points: Sequence[Point], share: float) -> None:
        points = [point for point in points if self._wanted(boxes.around(point))]
        seconds = (self._deadline - time.monotonic()) * share
        found = self.recall.answers(self.runs, points, seconds, partial(self._in_workers, grace=_GRACE))
        for point, answers in zip(points, found, strict=True):
            self._offered.add(boxes.sort_key(self.space, point))
            for prop in self._wanted(boxes.around(point)):
                if isinstance(answers, Stopped):
                    reason = "the time ran out; raise --timeout" if answers.timed_out else answers.reason
                    self._take(point, prop, OpenProperty(reason), answers.timed_out)
                elif prop in answers:
                    self._take(point, prop, answers[prop])

    def _take(
        self, point: Point, prop: str, answer: Certificate | Counterexample | OpenProperty, timed_out: bool = False
    ) -> None:
        status = self.statuses[prop]
        if isinstance(answer, Counterexample):
            self._refute(prop, Refutation(point, answer))
            return
        if isinstance(answer, Certificate):
            if (refusal := self._certify(answer)) is None:
                self.beyond_memory |= answer.compares and not self.runs.is_cheap(point)
                return
            answer = OpenProperty(refusal.text, refusal.place if refusal.place[0] else None)
        if answer.origin and answer.origin.wrong:
            self._origins[boxes.sort_key(self.space, point)] = answer.origin
        said = Diagnostic(f"at {self.runs.declaration.at(point)}, {answer.reason}", answer.place or self.runs.place)
        final = not self.runs.fits(point) or (prop == KEEPS_PRECISION and self._narrows)
        obstacle = Obstacle(said, answer.origin, final, timed_out)
        status.unmatched.append((boxes.around(point), obstacle))

    def origin_at(self, point: Point) -> Origin | None:
        """Where the ranks first leave the reference, at sizes at which a real run has a wrong result."""
        if (key := boxes.sort_key(self.space, point)) not in self._origins:
            seconds = min(self._options.timeout, _ORIGIN_SECONDS)
            (found,) = self._in_workers([partial(whole.origin, self.runs, point, seconds)], seconds)
            self._origins[key] = None if isinstance(found, Stopped) else found
        return self._origins[key]

    def _symbolically(self, method: Method, parts: Sequence[Box], cross_checks: int, share: float) -> None:
        limits = {prop: status.fault.sizes for prop, status in self.statuses.items() if status.fault}
        work = partial(self.stages.symbolic, method=method, limits=limits, cross_checks=cross_checks)
        self._proves_many |= any(progress.certificates for _, progress in self._run(method, parts, work, share))

    def _each_owners(self) -> None:
        owners = self.space["owners"]
        every = (owners.count or _MOST_OWNERS + 1) <= _MOST_OWNERS
        values = [n for n in islice(owners, _MOST_OWNERS if every else _NEAR["owners"]) if n <= 4 * _MOST_OWNERS]
        for n, batch in enumerate(_batches(values, max(self._options.jobs, 2))):
            self._narrow("owners")
            parts = [part for size in batch for part in self._with_owners(size)]
            if not parts:
                continue
            if any(boxes.volume(part) != 1 for part in parts):
                self._symbolically("per-owners", parts, cross_checks=int(n < 2), share=1 / 2)
            if set(self._wanted(self.space)) <= set(self._wanted(parts[-1])):  # more owners will not be easier
                return

    def _with_owners(self, owners: int) -> list[Box]:
        """One box for each mesh of so many ranks."""
        made = self.runs.declaration
        axes = {axis: self.space[axis] & Range.between(1, owners) for axis in made.mesh}
        return (
            made.regions({**self.space, **axes, "owners": Range.between(owners, owners)}) if all(axes.values()) else []
        )

    def _each_size(self) -> None:
        deferred: list[Point] = []
        self._narrow(*self.space)
        for batch in _batches(self._points(), 4 * self._options.jobs):
            self.whole_tensor(batch)
            done = self._enumerate(batch, _FEW_PATHS)
            deferred += [point for point, progress in done if progress.unfinished]
            if any(progress.unrecorded for _, progress in done):  # the user is waiting to hear of it
                self._deadline = min(self._deadline, time.monotonic() + self._options.timeout / 2)
            self._narrow(*self.space)
        for batch in _batches(deferred, self._options.jobs):
            if self._can_finish() or not any("enumerated" in status.obstacles for status in self.statuses.values()):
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
                admitted = self.runs.admitted(batch)
                seen.update(boxes.sort_key(box, point) for point in batch)
                for (prop, status), point in product(self.statuses.items(), batch):
                    if point not in admitted:
                        cases = (Unclaimed("not admitted"),)
                        status.certify(Certificate(prop, boxes.around(point), None, cases, exhaustive=True))
                for point in admitted:
                    if box is self.near or self._can_finish():
                        yield point

    def _can_finish(self) -> bool:
        most = _AFTER_A_FAULT if self.fails_anyway else _MOST_POINTS
        tried = [self.statuses[prop] for prop in self._wanted(self.space)]
        hopeful = [status for status in tried if status.fault or "enumerated" not in status.obstacles]
        volumes = [[boxes.volume(box) for box in status.left] for status in hopeful]
        return any(each and None not in each and sum(filter(None, each)) <= most for each in volumes)

    def _enumerate(self, points: Sequence[Point], most_paths: int) -> list[tuple[Point, Progress]]:
        work = partial(self.stages.enumerated, most_paths=most_paths)
        done = self._run("enumerated", list(map(boxes.around, points)), work, many_paths=most_paths == _MANY_PATHS)
        return [(boxes.corner(box), progress) for box, progress in done]

    def _in_workers(self, tasks: Sequence[Callable[[], T]], seconds: float, grace: float = 0) -> list[T | Stopped]:
        if seconds <= 0:
            return [Stopped("", timed_out=True)] * len(tasks)
        return run_tasks(tasks, jobs=self._options.jobs, timeout=seconds + grace)

    def _run(
        self,
        method: Method,
        parts: Sequence[Box],
        work: Callable[[Box, Sequence[str], float], Progress],
        share: float = 1,
        many_paths: bool = False,
    ) -> list[tuple[Box, Progress]]:
        """Does the work on each box in a worker, within a share of the time that is left."""
        asked = [(box, wanted) for box in parts if (wanted := self._wanted(box))]
        seconds = (self._deadline - time.monotonic()) * share
        if method != "enumerated" and (points := boxes.volume(self.space)):  # then each size in turn is a proof too
            seconds = min(seconds, max(self._options.timeout / 4, points * _SECONDS_A_POINT))
        results = self._in_workers([partial(work, box, wanted, seconds) for box, wanted in asked], seconds)
        done = []
        for (box, wanted), result in zip(asked, results, strict=True):
            timed_out = isinstance(result, Stopped) and result.timed_out
            progress = self._stopped(result, method, box, wanted, many_paths) if isinstance(result, Stopped) else result
            self._enter(progress)
            for prop in wanted:
                status, obstacle = self.statuses[prop], progress.obstacles.get(prop)
                if progress.suspected:
                    status.suspicion = status.suspicion or obstacle
                if obstacle and status.is_left(box) and (many_paths or not progress.unfinished):
                    status.obstacles.setdefault(
                        method, Obstacle(obstacle, timed_out=timed_out, unrecorded=progress.unrecorded)
                    )
            done.append((box, progress))
        return done

    def _enter(self, progress: Progress) -> None:
        self.claimed |= progress.claimed
        self.found(progress.faults)
        for certificate in progress.certificates:
            if refusal := self._certify(certificate, progress.seen):
                progress.obstacles.setdefault(certificate.prop, refusal)
            elif progress.compared and not self.beyond_memory:
                self.beyond_memory = self._admits_some(boxes.corner(certificate.box))

    def _admits_some(self, point: Point) -> bool:
        """A proof says nothing if `requires` admits no input, and at these sizes no real run can show one."""
        if not self.runs.declaration.requires_inputs or self.claimed:
            return True
        if (key := boxes.sort_key(self.space, point)) not in self._admitting:
            seconds = self._deadline - time.monotonic()
            (found,) = self._in_workers([partial(whole.admits_some, self.runs, point, seconds)], seconds)
            self._admitting[key] = found is True
        return self._admitting[key]

    def _stopped(self, stopped: Stopped, method: Method, box: Box, wanted: Sequence[str], many_paths: bool) -> Progress:
        reason = stopped.reason
        if stopped.timed_out:
            reason = "the time ran out"
            if many_paths:
                reason += " among the paths that its branches on data give"
            if method == "enumerated":
                reason += "; raise --timeout"
        if method == "enumerated":
            reason = f"at {self.runs.declaration.at(boxes.corner(box))}, {reason}"
        searching = method == "enumerated" and stopped.timed_out and not self._can_finish()
        return Progress(dict.fromkeys(wanted, Diagnostic(reason, self.runs.place)), unfinished=searching)


def _batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
