"""Checks a `@dv.distributed` declaration. It searches for faults, and proves nothing."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import islice

from dpverify.base.errors import InputError
from dpverify.base.results import Counterexample, Result, Verdict, assignments
from dpverify.base.suite import Options
from dpverify.python.core import boxes
from dpverify.python.core.boxes import Point
from dpverify.python.decide.checker import WholeChecker
from dpverify.python.kinds.distributed.confirm import Confirmed
from dpverify.python.kinds.distributed.counterexample import counterexample, replay
from dpverify.python.kinds.distributed.declaration import Distributed
from dpverify.python.kinds.distributed.search import Search
from dpverify.python.kinds.distributed.trial import Trials

_FIRST = {"owners": 4, "k": 6}  # how many of each size's values are searched one by one
_FIRST_EXTRAS, _MOST_POINTS = 4, 400
_SURVEY_SECONDS = 4.0


class DistributedChecker(WholeChecker[Distributed]):
    def check(self, properties: Sequence[str], options: Options) -> list[Result]:
        space, trials = self.space(options), Trials(self, options.timeout)
        search, deadline = Search(trials), time.monotonic() + options.timeout
        near = {name: boxes.first(sizes, _FIRST.get(name, _FIRST_EXTRAS)) for name, sizes in space.items()}
        points = trials.admitted(list(islice(boxes.points(near), _MOST_POINTS)))
        found: dict[str, Confirmed] = {}
        claimed, stopped, refusal = False, "", ""
        for styles in (slice(1), slice(1, None)):
            for point in points:
                key = boxes.sort_key(space, point)
                if any(boxes.sort_key(space, each.trial.sizes) <= key for each in found.values()):
                    break
                findings = search.at(point, properties, deadline, styles)
                found |= findings.faults
                claimed |= findings.claimed
                if findings.stopped:
                    stopped = stopped or f"at {assignments(boxes.k_first(point))}, {findings.stopped.text}"
                if findings.refusal:
                    refusal = refusal or f"; the reference {findings.refusal.text}"
            if not found and styles.stop and not boxes.inside(space, near):
                found = search.hunt(space, properties, (time.monotonic() + deadline) / 2)
        if not (claimed or found or stopped) and boxes.inside(space, near) and time.monotonic() < deadline:
            cause = f"nothing to check: no input was found for which {self.name} claims anything{refusal}"
            raise InputError(cause, self.declaration.file, self.declaration.line)

        def result(prop: str) -> Result:
            if prop not in found:
                return self.result(prop, Verdict.UNDECIDED, reason=stopped or "a search by real runs found no fault")
            least = bool(points) and found[prop].trial.sizes == points[0]
            example = counterexample(trials, search.shrink(found[prop]), smallest=least)
            return self.result(prop, Verdict.REFUTED, counterexample=example, preconditions=self.preconditions())

        return [result(prop) for prop in properties]

    def replay(self, prop: str, stored: Counterexample, timeout: float) -> Counterexample | None:
        return replay(Trials(self, timeout), prop, stored)

    def survey(self, prop: str, points: Sequence[Point]) -> list[bool | None]:
        search, end = Search(Trials(self)), time.monotonic() + _SURVEY_SECONDS
        admitted = search.trials.admitted([point for point in points if boxes.holds(self.declaration.sizes, point)])
        findings = [search.at(point, [prop], end, slice(1)) if point in admitted else None for point in points]
        return [bool(each.faults) if each and each.claimed and not each.stopped else None for each in findings]
