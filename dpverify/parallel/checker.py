"""Checks a `@dv.distributed` declaration: a few real runs, then the proofs, then a search where they stopped."""

from __future__ import annotations

import time
from collections.abc import Sequence
from itertools import islice

from dpverify.base.errors import InputError
from dpverify.base.ranges import Range
from dpverify.base.results import Counterexample, Result
from dpverify.base.suite import Options
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.decide.checker import WholeChecker
from dpverify.parallel.capture.recording import extensions
from dpverify.parallel.declaration import Distributed
from dpverify.parallel.elements.attempt import Setup
from dpverify.parallel.elements.explain import Explainer
from dpverify.parallel.runs.concrete import ConcreteRuns
from dpverify.parallel.strategy import Strategy
from dpverify.parallel.verdicts import result_of
from dpverify.parallel.witness.counterexample import replay
from dpverify.parallel.witness.search import Search

_PROBED_OWNERS, _CHEAP = 2, 100_000  # elements of the inputs
_MOST_POINTS = 400
_SURVEY_SECONDS = 4.0


class DistributedChecker(WholeChecker[Distributed]):
    def check(self, properties: Sequence[str], options: Options) -> list[Result]:
        space, setup = self.space(options), self._setup(options.timeout * len(properties))
        strategy = Strategy(setup, space, properties, options)
        self._probe(strategy)
        setup.trials.prepare_to_prove()
        extensions.prepare()
        strategy.climb()
        unsettled = [prop for prop, status in strategy.statuses.items() if status.left and not status.fault]
        if unsettled and not boxes.inside(space, strategy.near) and not strategy.refuted:
            seconds = min(options.timeout / 2, setup.deadline - time.monotonic())
            strategy.found(setup.search.hunt(space, unsettled, time.monotonic() + seconds).values())
        if not strategy.claimed and not strategy.refuted:
            self._find_a_claim(strategy)
        return [result_of(strategy, prop) for prop in properties]

    def space(self, options: Options) -> Box:
        space, made = super().space(options), self.declaration
        if not (regions := made.regions(space)):
            cause = f"nothing to check: no mesh of {self.name} has a number of ranks within {options.owners}"
            raise InputError(cause, made.file, made.line)
        return {name: Range.of(span for box in regions for span in box[name].spans) for name in space}

    def _setup(self, seconds: float) -> Setup:
        setup = Setup(Search(ConcreteRuns(self, seconds)), time.monotonic() + seconds)
        setup.search.explain = Explainer(setup)
        return setup

    def _cheap(self, trials: ConcreteRuns, box: Box) -> list[Point]:
        points = trials.admitted(list(islice(boxes.points(box), _MOST_POINTS)))
        return [point for point in points if trials.elements(point) <= _CHEAP]

    def _probe(self, strategy: Strategy) -> None:
        """Most faults show at once. And what these runs have to import, every later process inherits."""
        setup, space = strategy.setup, strategy.space
        least = {name: boxes.first(sizes, _PROBED_OWNERS if name == "owners" else 1) for name, sizes in space.items()}
        least |= {axis: boxes.first(space[axis], _PROBED_OWNERS) for axis in self.declaration.mesh}
        for point in self._cheap(setup.trials, least) if boxes.volume(space) != 1 or self.declaration.modules else ():
            if point["owners"] <= 8 and not strategy.refuted:
                findings = setup.search.at(point, list(strategy.statuses), setup.deadline, slice(1))
                strategy.claimed |= findings.claimed
                strategy.found(findings.faults.values())

    def _find_a_claim(self, strategy: Strategy) -> None:
        """A proof says nothing if the reference never gives a result. Raises InputError if that seems to be so."""
        setup, refusal = strategy.setup, ""
        for point in self._cheap(setup.trials, strategy.near):
            findings = setup.search.at(point, (), setup.deadline, slice(1))
            if findings.claimed or findings.stopped or time.monotonic() > setup.deadline:
                strategy.claimed = findings.claimed
                return
            refusal = refusal or (f"; the reference {findings.refusal.text}" if findings.refusal else "")
        if not any(status.left for status in strategy.statuses.values()) and not strategy.beyond_memory:
            cause = f"nothing to check: no input was found for which {self.name} claims anything{refusal}"
            raise InputError(cause, self.declaration.file, self.declaration.line)

    def replay(self, prop: str, stored: Counterexample, timeout: float) -> Counterexample | None:
        setup = self._setup(timeout)
        return replay(setup.trials, prop, stored, setup.search.explain)

    def survey(self, prop: str, points: Sequence[Point]) -> list[bool | None]:
        search, end = Search(ConcreteRuns(self)), time.monotonic() + _SURVEY_SECONDS
        admitted = search.trials.admitted([point for point in points if boxes.holds(self.declaration.sizes, point)])
        findings = [search.at(point, [prop], end, slice(1)) if point in admitted else None for point in points]
        return [bool(each.faults) if each and each.claimed and not each.stopped else None for each in findings]
