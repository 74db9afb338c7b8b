"""Spares the whole-tensor prover a recording that it has judged before, as most further jobs give."""

from __future__ import annotations

import copyreg
import gc
import hashlib
import pickle
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.results import Counterexample
from dpverify.base.workers import Stopped
from dpverify.loading.core.boxes import Point
from dpverify.parallel import whole
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.launch import NoSecondCall
from dpverify.parallel.capture.ranks.outcome import RankResult
from dpverify.parallel.certificate.evidence import Case, Certificate, OpenProperty, summaries
from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from dpverify.parallel.graph.collectives import Route
from dpverify.parallel.runs import graphs
from dpverify.parallel.runs.concrete import ConcreteRuns
from dpverify.parallel.runs.graphs import Recording
from dpverify.parallel.whole import Answer, Answers

# The prover reads none of these. A certificate that is used again gets them from the new recording.
_OF_THE_JOB = frozenset({"other_jobs", "skew", "left_behind", "called_once", "assumptions"})


class _Judged(NamedTuple):
    digest: bytes | None
    answers: Answers
    is_repeated: bool = False


InWorkers = Callable[[Sequence[Callable[[], _Judged]], float], Sequence[_Judged | Stopped]]


class Recall:
    """One serves all jobs of a check."""

    def __init__(self) -> None:
        self._by_digest: dict[bytes, Answers] = {}
        self._by_job: dict[tuple[Job, str], Answers] = {}  # and by the sizes
        self._repeated: set[tuple[Job, str]] = set()
        self.kept = graphs.Kept()

    def is_repeated(self, job: Job, point: Point) -> bool:
        """Whether all was proved of it there, by a proof that an earlier job gave."""
        return (job, repr(point)) in self._repeated

    def answers(
        self, runs: ConcreteRuns, points: Sequence[Point], seconds: float, in_workers: InWorkers
    ) -> list[Answers | Stopped]:
        """For each of these admitted points."""
        deadline, found = time.monotonic() + seconds, []
        if points and seconds > 0 and (len(points) == 1 or not self._by_job):
            found.append(self._recorded_here(runs, points[0], deadline, in_workers))
            seconds = deadline - time.monotonic()
        found += in_workers([partial(self._judge, runs, point, seconds) for point in points[len(found) :]], seconds)
        for point, each in zip(points, found, strict=True):
            if isinstance(each, _Judged):
                kept = {prop: _of_any_job(answer) for prop, answer in each.answers.items()}
                self._by_job[runs.job, repr(point)] = kept
                if each.is_repeated and all(isinstance(answer, Certificate) for answer in each.answers.values()):
                    self._repeated.add((runs.job, repr(point)))
                if each.digest:
                    self._by_digest.setdefault(each.digest, kept)
        return [each if isinstance(each, Stopped) else each.answers for each in found]

    def record(self, runs: ConcreteRuns, sizes: Point, deadline: float, *, needs_two_calls: bool) -> Recording:
        seconds = deadline - time.monotonic()
        return graphs.record(runs, sizes, LOWERINGS, seconds, self.kept, needs_two_calls=needs_two_calls)

    def prove(self, runs: ConcreteRuns, sizes: Point, deadline: float, recording: Recording) -> Answers:
        """What it shows must follow from the recording and the sizes alone."""
        return whole.answers(runs, sizes, deadline - time.monotonic(), recording)

    def _recorded_here(
        self, runs: ConcreteRuns, sizes: Point, deadline: float, in_workers: InWorkers
    ) -> _Judged | Stopped:
        """What a recording imports and learns would be lost with a worker."""
        try:
            with _without_collecting():
                found = self._prepared(runs, sizes, deadline)
        except InputError:
            raise
        except Exception:  # a worker reports a failure of our own, and the check goes on
            found = partial(self._judge, runs, sizes, deadline - time.monotonic())
        return found if isinstance(found, _Judged) else in_workers([found], deadline - time.monotonic())[0]

    def _judge(self, runs: ConcreteRuns, sizes: Point, seconds: float) -> _Judged:
        with _without_collecting():
            found = self._prepared(runs, sizes, time.monotonic() + seconds)
        return found if isinstance(found, _Judged) else found()

    def _prepared(self, runs: ConcreteRuns, sizes: Point, deadline: float) -> _Judged | Callable[[], _Judged]:
        """The answers if they are known, or else the proof that is left to do."""
        of_one_call = self._by_job.get((replace(runs.job, calls=1), repr(sizes))) if runs.job.calls > 1 else None
        try:
            if of_one_call and runs.settings(sizes).once:
                raise NoSecondCall
            recording = self.record(runs, sizes, deadline, needs_two_calls=bool(of_one_call))
        except NoSecondCall:  # then this job is the one with a single call
            renewed = partial(_called_once, runs.settings(sizes).named)
            return _Judged(None, _with_processes(of_one_call or {}, renewed), is_repeated=True)
        except Unmodelled as obstacle:
            place = (obstacle.file, obstacle.line) if obstacle.file and obstacle.line else None
            return _Judged(None, dict.fromkeys(runs.declaration.properties, OpenProperty(obstacle.cause, place)))
        digest = digest_of(recording, sizes)
        if recording.outcome and (known := self._by_digest.get(digest)):
            ranks, others = recording.outcome.ranks, [*recording.references, *filter(None, [recording.requires])]
            of_this_job = partial(replace, ranks=summaries(ranks), others=summaries(others))
            return _Judged(digest, _with_processes(known, of_this_job), is_repeated=True)
        return lambda: _Judged(digest, self.prove(runs, sizes, deadline, recording))


def digest_of(recording: Recording, sizes: Point) -> bytes:
    """Of all that the prover reads. Comparing with `==` would take 0.0 for -0.0, and 1 for True."""
    digest = hashlib.blake2b()
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), pickle.HIGHEST_PROTOCOL)
    pickler.fast = True  # with no memo, it does not matter which equal objects are one
    pickler.dispatch_table = {
        **copyreg.dispatch_table,
        Expr: lambda value: (bytes, (pickle.dumps(value),)),  # its parts are shared too often to be spelt out
        Route: lambda route: (tuple, (tuple(route._replace(gpu=None)),)),  # the hub has judged the GPUs
        RankResult: lambda ran: (dict, ({name: part for name, part in vars(ran).items() if name not in _OF_THE_JOB},)),
    }
    pickler.dump((dict(sizes), recording))
    return digest.digest()


def _of_any_job(answer: Answer) -> Answer:
    """A counterexample is of one job. Its property is refuted, and so no other job asks about it."""
    return OpenProperty(answer.message) if isinstance(answer, Counterexample) else answer


def _called_once(named: frozenset[Job], case: Case) -> Case:
    ranks = (replace(ran, called_once=True, other_jobs=ran.other_jobs | named) for ran in case.ranks)
    return replace(case, ranks=tuple(ranks))


def _with_processes(answers: Answers, renewed: Callable[[Case], Case]) -> Answers:
    found: Mapping[str, Any] = {
        prop: replace(answer, cases=tuple(renewed(case) for case in answer.cases if isinstance(case, Case)))
        for prop, answer in answers.items()
        if isinstance(answer, Certificate)
    }
    return {**answers, **found}


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The graphs have millions of objects, and none is garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
