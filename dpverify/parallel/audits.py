"""Acts on what the provers' audits found: a breach is looked for in real runs, and so is an exponential's overflow."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, product

from dpverify.base.ranges import Range
from dpverify.base.results import Counterexample
from dpverify.base.workers import Stopped, run_tasks
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel import whole
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic
from dpverify.parallel.certificate.evidence import Audit, Case, Certificate
from dpverify.parallel.declaration import EQUALS_REFERENCE, KEEPS_PRECISION
from dpverify.parallel.graph.collectives import Place
from dpverify.parallel.runs.concrete import ConcreteRun
from dpverify.parallel.stages import Stages
from dpverify.parallel.witness import narrowing
from dpverify.parallel.witness.confirm import Confirmed
from dpverify.parallel.witness.counterexample import replay
from dpverify.parallel.witness.narrowing import Judge

_MOST_LINES = 3  # at which a breach is looked for
_MOST_ELEMENTS = 4_000_000  # of the inputs of all ranks, in a run
_LONG = (259, 2051)  # sums of so many ones are wrong in bfloat16, and in float16
_MOST_POINTS, _MOST_TRIED = 400, 8  # that are looked through for a small one, and that are run for one line
_SMALLER = 6  # sizes below a fault that are tried
_NOT_TRIED = "this exponential was not tried on large inputs, since another property is refuted; mend that first"
_TOO_LARGE = (
    "an exponential may overflow or vanish here, and the sizes are too large to run; subtract its own row's maximum"
    " first, or add a smaller size to the range"
)


class Audits:
    def __init__(self, stages: Stages, space: Box) -> None:
        self._stages, self._runs, self._space = stages, stages.runs, space
        self._breaches: set[Place] = set()  # that were looked for
        self._chosen: set[tuple[Place, tuple[int, ...]]] = set()  # the sizes that were run for each line
        self._searched: dict[Place, bool] = {}  # for each exponential, whether all its runs could be made

    def examine(self, certificate: Certificate, deadline: float | None) -> Certificate | Confirmed | Diagnostic:
        """A certificate of keeps-precision for the ledger, or else a fault, or else why there is neither.

        Without a deadline, nothing is run.
        """
        audits = audits_of(certificate)
        if breach := next((audit.breach for audit in audits if audit.breach), None):
            if deadline is None or breach.place in self._breaches or len(self._breaches) == _MOST_LINES:
                return breach
            small = self._small(owners=3)
            points = [*small, *self._recorded(audits, certificate), *self._longer(small), *self._small(owners=7)]
            doubtful = any(audit.doubtful for audit in audits)
            return self._look_for(breach, doubtful, self._new(points, breach.place), deadline) or breach
        for audit in audits:
            if (place := audit.exponential) is None:
                continue
            if place not in self._searched:
                if deadline is None:
                    return Diagnostic(_NOT_TRIED, place)
                small, judge = self._small(owners=2), Judge(self._runs, self._stages.search.explain, None)
                far = [each for each in self._recorded([audit], certificate) if not boxes.holds(self._near(2), each)]
                for point in self._new([*small, *far], place):
                    if found := self._try(judge, point, narrowing.EXPONENTIAL, deadline):
                        return found
                if time.monotonic() > deadline:
                    return Diagnostic("the time ran out before this exponential was tried on large inputs", place)
                self._searched[place] = judge.ran
            if audit.unbounded and not self._searched[place]:
                return Diagnostic(_TOO_LARGE, audit.unbounded)
        return replace(certificate, exponentials_tried=True)

    def _look_for(
        self, breach: Diagnostic, doubtful: bool, points: Sequence[Point], deadline: float
    ) -> Confirmed | None:
        for point in points:
            if there := self._breach_at(point, None if doubtful else breach, deadline):
                self._breaches.add(breach.place)
                judge = Judge(self._runs, self._stages.search.explain, there)
                if found := self._try(judge, point, narrowing.NARROWING, deadline):
                    return found
        return None

    def _breach_at(self, point: Point, suspected: Diagnostic | None, deadline: float) -> Diagnostic | None:
        """The whole-tensor prover tells values apart best. Where it finds no breach, a difference is only rounding."""
        if (seconds := deadline - time.monotonic()) <= 0:
            return suspected
        (audits,) = run_tasks([partial(self._whole_audits, point, seconds)], jobs=1, timeout=seconds)
        return suspected if isinstance(audits, Stopped) or not audits else audits[0].breach

    def _whole_audits(self, point: Point, seconds: float) -> list[Audit]:
        answer = whole.answers(self._runs, point, seconds).get(KEEPS_PRECISION)
        return audits_of(answer) if isinstance(answer, Certificate) else []

    def _try(self, judge: Judge, point: Point, trials: Sequence[narrowing.Trial], deadline: float) -> Confirmed | None:
        """The first trial that shows a fault there, at the smallest of a few sizes at which it does."""

        def run(sizes: Point, trial: narrowing.Trial) -> Confirmed | None:
            seconds = deadline - time.monotonic()
            return judge.trial(sizes, trial, seconds) if seconds > 0 else None

        for trial in trials:
            if found := run(point, trial):
                near = self._near(owners=3)
                smaller = (each for box in boxes.before(near, point) for each in boxes.points(box))
                listed = self._runnable(sorted(smaller, key=partial(boxes.sort_key, near)))[:_SMALLER]
                return next(filter(None, (run(each, trial) for each in listed)), found)
        return None

    def _near(self, owners: int) -> Box:
        """The first few of each size."""
        return {name: boxes.first(sizes, owners if name == "owners" else 3) for name, sizes in self._space.items()}

    def _small(self, owners: int) -> list[Point]:
        """The last of those that can be run, if any can. At the first there may be nothing to add up."""
        return self._runnable(list(islice(boxes.points(self._near(owners)), _MOST_POINTS)))[-1:]

    def _recorded(self, audits: Sequence[Audit], certificate: Certificate) -> list[Point]:
        """The sizes of the records, since a line may be reached only from some size on."""
        box = certificate.box
        return [{name: audit.sizes.get(name, sizes.low) for name, sizes in box.items()} for audit in audits]

    def _longer(self, points: Sequence[Point]) -> Iterator[Point]:
        for point, (name, sizes), length in product(points, self._space.items(), _LONG):
            if name != "owners" and name not in self._runs.declaration.mesh:
                rest = sizes & Range.between(length, None)
                yield {**point, name: rest.low if rest else sizes.high or sizes.low}

    def _new(self, points: Sequence[Point], place: Place) -> list[Point]:
        """Those that can be run, and were not yet chosen for this line."""
        keyed = {(place, boxes.sort_key(self._space, point)): point for point in self._runnable(points)}
        new = [point for key, point in keyed.items() if key not in self._chosen]
        self._chosen.update(keyed)
        return new[:_MOST_TRIED]

    def _runnable(self, points: Sequence[Point]) -> list[Point]:
        runs = self._runs
        admitted = runs.admitted(points)
        return [each for each in admitted if runs.elements(each) * each["owners"] <= _MOST_ELEMENTS and runs.fits(each)]

    def replay(self, stored: Counterexample, deadline: float) -> Counterexample | None:
        """How a stored fault of keeps-precision shows now, if it does."""
        explain = self._stages.search.explain

        def judged(run: ConcreteRun) -> Confirmed | None:
            before = Diagnostic("a rank may narrow a value", NOWHERE) if stored.data.get("narrows") else None
            breach = self._breach_at(run.sizes, before, deadline)
            return Judge(self._runs, explain, breach).of(run)

        return replay(self._runs, EQUALS_REFERENCE, stored, explain, judged)


def audits_of(certificate: Certificate) -> list[Audit]:
    return [case.audit for case in certificate.cases if isinstance(case, Case) and case.audit and not case.failure]
