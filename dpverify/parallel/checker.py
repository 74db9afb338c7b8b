"""Checks a `@dv.distributed` declaration: a few real runs, then the proofs, then a search where they stopped."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import islice

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.ranges import Range
from dpverify.base.results import Counterexample, Result
from dpverify.base.suite import Options
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.decide.checker import WholeChecker
from dpverify.parallel import whole
from dpverify.parallel.audits import Audits
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.recording import extensions
from dpverify.parallel.certificate.evidence import Certificate, OpenProperty
from dpverify.parallel.declaration import KEEPS_PRECISION, Distributed
from dpverify.parallel.runs.concrete import ConcreteRuns
from dpverify.parallel.stages import Stages
from dpverify.parallel.strategy import Strategy
from dpverify.parallel.verdicts import in_job, result_of
from dpverify.parallel.witness.counterexample import replay
from dpverify.parallel.witness.search import Search

_PROBED_OWNERS, _MOST_PROBED_OWNERS = 2, 8  # how many of the first values, and the greatest
_MOST_POINTS = 400
_SURVEY_SECONDS = 4.0


class DistributedChecker(WholeChecker[Distributed]):
    _first: Strategy | None = None  # that of the first job, while the others are checked

    def check(self, properties: Sequence[str], options: Options) -> list[Result]:
        """Each job that may complete a proof has the whole time limit. The others share a short one."""
        space, seconds, spare = self.space(options), options.timeout * len(properties), options.timeout / 2
        self._first = None
        strategies = [first := self._decide(Job(), space, properties, options, seconds)]
        self._first = first
        if not first.claimed and not first.refuted:
            self._find_a_claim(first)
        while spare > 0 and (left := _jobs_left(strategies)):
            job, owners = left
            wanted = [prop for prop in properties if not _is_refuted(strategies, prop)]
            failed, began = len(wanted) < len(properties), time.monotonic()
            provable = any(not any(each.statuses[prop].left for each in strategies) for prop in wanted)
            short = not provable or (failed and not options.thorough)
            narrowed = self._hull({**space, "owners": space["owners"] & owners})
            strategies.append(self._decide(job, narrowed, wanted, options, spare if short else seconds, failed))
            if short:
                spare -= time.monotonic() - began
        return [result_of([each for each in strategies if prop in each.statuses], prop) for prop in properties]

    def _decide(
        self, job: Job, space: Box, properties: Sequence[str], options: Options, seconds: float, failed: bool = False
    ) -> Strategy:
        stages = self._stages(seconds, options.keep_queries, job)
        strategy = Strategy(stages, space, properties, options, failed=failed)
        if self._first:
            strategy.follow(self._first)
        self._probe(strategy)
        stages.runs.prepare_to_prove()
        extensions.prepare()
        strategy.climb()
        unsettled = [prop for prop, status in strategy.statuses.items() if status.left and not status.fault]
        unsettled = [prop for prop in unsettled if prop != KEEPS_PRECISION]  # ordinary inputs do not show its faults
        if unsettled and not boxes.inside(space, strategy.near) and not strategy.refuted:
            seconds = min(options.timeout / 2, stages.deadline - time.monotonic())
            strategy.found(stages.search.hunt(space, unsettled, time.monotonic() + seconds).values())
        return strategy

    def space(self, options: Options) -> Box:
        space, made = super().space(options), self.declaration
        if not made.regions(space):
            cause = f"nothing to check: no mesh of {self.name} has a number of ranks within {options.owners}"
            raise InputError(cause, made.file, made.line)
        return self._hull(space)

    def _hull(self, space: Box) -> Box:
        """Without the sizes that are in none of its meshes."""
        regions = self.declaration.regions(space)
        return {name: boxes.hull(regions, name) for name in space}

    def _stages(self, seconds: float, keep_queries: bool = False, job: Job | None = None) -> Stages:
        return Stages(ConcreteRuns(self, seconds, job), time.monotonic() + seconds, keep_queries)

    def _cheap(self, runs: ConcreteRuns, box: Box) -> list[Point]:
        return list(filter(runs.is_cheap, runs.admitted(list(islice(boxes.points(box), _MOST_POINTS)))))

    def _probe(self, strategy: Strategy) -> None:
        """Most faults show at once. And what these runs have to import, every later process inherits."""
        stages, space = strategy.stages, strategy.space
        ranks = ("owners", *self.declaration.mesh)
        least = {name: boxes.first(sizes, _PROBED_OWNERS if name in ranks else 1) for name, sizes in space.items()}
        points = [point for point in self._cheap(stages.runs, least) if point["owners"] <= _MOST_PROBED_OWNERS]
        if boxes.volume(space) == 1:
            stages.runs.prepare_to_prove()  # here, or the worker would do it and this process once more
            strategy.whole_tensor(points)
            # The element prover's own run is as good as a probe, if there is to be one.
            if all(status.left for status in strategy.statuses.values()) and not self.declaration.modules:
                return
        elif strategy.goes_by_size:
            strategy.whole_tensor(points)
        for point in points:
            if not strategy.refuted and not strategy.recall.is_repeated(stages.runs.job, point):
                findings = stages.search.at(point, list(strategy.statuses), stages.deadline, slice(1))
                strategy.claimed |= findings.claimed
                strategy.found(findings.faults.values())

    def _find_a_claim(self, strategy: Strategy) -> None:
        """A proof says nothing if the reference never gives a result. Raises InputError if that seems to be so."""
        stages, made, refusal = strategy.stages, self.declaration, None
        for point in self._cheap(stages.runs, strategy.near):
            findings = stages.search.at(point, (), stages.deadline, slice(1))
            if findings.claimed or findings.stopped or time.monotonic() > stages.deadline:
                strategy.claimed = findings.claimed
                return
            refusal = refusal or findings.refusal
        if any(status.left for status in strategy.statuses.values()) or strategy.beyond_memory:
            return
        whose = f"the reference of {self.name}" if made.reference else self.name
        if refusal:
            cause = f"on each input that was tried, {whose} {refusal.text}"
        elif made.requires:
            cause = f"no input was found that requires admits, and on which {whose} returns a number other than NaN"
        else:
            cause = f"{whose} returns no number other than NaN; return what it computes or changes in place"
        raise InputError(f"nothing to check: {cause}", made.file, made.line)

    def replay(self, prop: str, stored: Counterexample, timeout: float) -> Counterexample | None:
        stages = self._stages(timeout, job=Job.restored(stored.data.get("job", {})))
        found = self._replay(stages, prop, stored, timeout)
        return found and in_job(found, stages.runs.job)

    def _replay(self, stages: Stages, prop: str, stored: Counterexample, timeout: float) -> Counterexample | None:
        if prop == KEEPS_PRECISION:
            return Audits(stages, self.declaration.sizes).replay(stored, stages.deadline)
        if stored.ran is None or "inputs" in stored.data:
            return replay(stages.runs, prop, stored, stages.search.explain)
        sizes = self.declaration.point_of(stored.values)
        if not boxes.holds(self.declaration.sizes, sizes) or not stages.runs.admitted([sizes]):
            return None
        answers = whole.answers(stages.runs, sizes, timeout)
        # A property is not judged where an earlier one fails, and that is no mending.
        earlier = [answers.get(each) for each in self.declaration.properties[: self.declaration.properties.index(prop)]]
        for answer in (answers.get(prop), *earlier):
            if isinstance(answer, Counterexample):
                return answer
        if isinstance(answer := answers.get(prop), Certificate):
            return None
        reason = answer.reason if isinstance(answer, OpenProperty) else "nothing decides it there"
        raise Unmodelled(f"{self.name} could not be run at {self.declaration.at(sizes)}: {reason}")

    def survey(self, prop: str, points: Sequence[Point]) -> list[bool | None]:
        if prop == KEEPS_PRECISION:  # a run on ordinary inputs says nothing of it
            return [None] * len(points)
        search, end = Search(ConcreteRuns(self)), time.monotonic() + _SURVEY_SECONDS
        admitted = search.runs.admitted([point for point in points if boxes.holds(self.declaration.sizes, point)])
        findings = [search.at(point, [prop], end, slice(1)) if point in admitted else None for point in points]
        return [bool(each.faults) if each and each.claimed and not each.stopped else None for each in findings]


def _is_refuted(strategies: Sequence[Strategy], prop: str) -> bool:
    return any(each.statuses[prop].fault for each in strategies if prop in each.statuses)


def _jobs_left(strategies: Sequence[Strategy]) -> tuple[Job, Range] | None:
    """The next job that a property which is not refuted still needs, with the numbers of owners at which it does."""
    needed: dict[Job, Range] = {}
    for prop in strategies[0].statuses:
        if not _is_refuted(strategies, prop):
            first, *others = (each.statuses[prop].ledger for each in strategies)
            for job, owners in first.jobs_left(others).items():
                needed[job] = needed.get(job, owners) | owners
    return min(needed.items(), key=lambda each: (len(each[0].stored()), each[1].low, str(each[0])), default=None)
