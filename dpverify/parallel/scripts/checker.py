"""Checks a script, in each job that it may depend on."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from dpverify.base.errors import Unmodelled
from dpverify.base.results import Counterexample, Result
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.watch.imports import ImportReads
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.certificate.evidence import Certificate, OpenProperty
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.scripts import judging
from dpverify.parallel.scripts.runs import ScriptRuns
from dpverify.parallel.stages import Stages
from dpverify.parallel.strategy import Strategy

T = TypeVar("T")


class _ScriptStrategy(Strategy):
    RECALL = judging.ScriptRecall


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
            (answers,) = judging.ScriptRecall().answers(
                runs, [boxes.corner(self.declaration.sizes)], seconds, _in_workers
            )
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
