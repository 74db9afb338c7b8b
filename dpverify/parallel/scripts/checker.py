"""Checks a script, in each job that it may depend on."""

from __future__ import annotations

import contextlib
import gc
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from dpverify.base.errors import Unmodelled
from dpverify.base.results import Counterexample, Result
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.watch.imports import ImportReads
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.certificate.evidence import Case, Certificate, OpenProperty
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.equivalence.replay import OutOfTime
from dpverify.parallel.recalling import Recall
from dpverify.parallel.runs.concrete import ConcreteRuns
from dpverify.parallel.runs.graphs import Recording
from dpverify.parallel.scripts.judging import FOLLOWED, ScriptCheck
from dpverify.parallel.scripts.runs import ScriptRuns
from dpverify.parallel.stages import Stages
from dpverify.parallel.strategy import Strategy
from dpverify.parallel.whole import Answers, left_open

T = TypeVar("T")


class _ScriptRecall(Recall):
    def answers(self, *args: Any) -> list[Answers | Stopped]:
        """A proof that followed other paths rests on more than its recording, so no other job may use it."""
        found = super().answers(*args)
        certificates = (each for answers in found if isinstance(answers, Mapping) for each in answers.values())
        cases = (case for each in certificates if isinstance(each, Certificate) for case in each.cases)
        if any(isinstance(case, Case) and FOLLOWED in case.ranks[0].assumptions for case in cases):
            self._by_digest.clear()
        return found

    def record(self, runs: ConcreteRuns, sizes: Point, deadline: float, *, needs_two_calls: bool) -> Recording:
        assert isinstance(runs, ScriptRuns)
        recording = runs.record(sizes, deadline, self.kept)
        if stop := runs.stop_of(recording):
            raise Unmodelled(stop.text, *stop.place)
        runs.require_steps(recording)
        return recording

    def prove(self, runs: ConcreteRuns, sizes: Point, deadline: float, recording: Recording) -> Answers:
        assert isinstance(runs, ScriptRuns)
        gc.disable()
        try:
            return ScriptCheck(runs, sizes, recording, deadline, self.kept).answers()
        except Unmodelled as obstacle:
            return left_open(runs, obstacle)
        except OutOfTime:
            return left_open(runs, Unmodelled("the time ran out; raise --timeout"))


class _ScriptStrategy(Strategy):
    RECALL = _ScriptRecall


class ScriptChecker(DistributedChecker):
    _folder = ""  # that holds the scratch folders

    def import_reads(self) -> ImportReads:
        """Each rank imports the user's modules for itself."""
        return ImportReads()

    def space(self, options: Options) -> Box:
        """The command says how many ranks there are, whatever range the run asks for."""
        return dict(self.declaration.sizes)

    def check(self, properties: Sequence[str], options: Options) -> list[Result]:
        with self._scratch():
            return super().check(properties, options)

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="dpverify-", ignore_cleanup_errors=True) as folder:
            self._folder = os.path.realpath(folder)
            yield

    def _stages(self, seconds: float, keep_queries: bool = False, job: Job | None = None) -> Stages:
        return Stages(ScriptRuns(self, seconds, job, self._folder), time.monotonic() + seconds, keep_queries)

    def _decide(
        self, job: Job, space: Box, properties: Sequence[str], options: Options, seconds: float, failed: bool = False
    ) -> Strategy:
        strategy = _ScriptStrategy(
            self._stages(seconds, options.keep_queries, job), space, properties, options, failed=failed
        )
        if self._first:
            strategy.follow(self._first)
        strategy.whole_tensor([boxes.corner(space)])
        strategy.claimed = True  # a script that takes no step has been refused
        return strategy

    def _replay(self, stages: Stages, prop: str, stored: Counterexample, timeout: float) -> Counterexample | None:
        properties, seconds = self.declaration.properties, timeout * len(self.declaration.properties)
        with self._scratch():
            runs = self._stages(seconds, job=stages.runs.job).runs
            (answers,) = _ScriptRecall().answers(runs, [boxes.corner(self.declaration.sizes)], seconds, _in_workers)
        if isinstance(answers, Stopped):
            raise Unmodelled(f"{self.name} could not be run: {answers.reason}")
        if isinstance(answer := answers.get(prop), Certificate):
            return None
        for found in (answer, *map(answers.get, properties[: properties.index(prop)])):
            if isinstance(found, Counterexample):
                return found
        reason = answer.reason if isinstance(answer, OpenProperty) else "nothing decides it"
        raise Unmodelled(f"{self.name} could not be run: {reason}")

    def survey(self, prop: str, points: Sequence[Point]) -> list[bool | None]:
        return [None] * len(points)


def _in_workers(tasks: Sequence[Callable[[], T]], seconds: float) -> list[T | Stopped]:
    return run_tasks(tasks, jobs=1, timeout=2 * seconds)
