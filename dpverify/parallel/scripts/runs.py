"""Records a script's ranks, and its reference if it has one. Nothing of a script is run with data."""

from __future__ import annotations

import time
from dataclasses import replace
from functools import partial
from typing import Any

from dpverify.base.errors import InputError
from dpverify.loading.core.boxes import Point
from dpverify.loading.decide.checker import Checker
from dpverify.parallel.capture.fake.observer import GraphObserver, Report
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.outcome import Diagnostic, RankResult
from dpverify.parallel.capture.ranks.process import Program
from dpverify.parallel.declaration import Distributed
from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from dpverify.parallel.graph.operations import Graph
from dpverify.parallel.runs import graphs
from dpverify.parallel.runs.concrete import ConcreteRuns, Fault, Inputs, TensorInput, show_both
from dpverify.parallel.runs.difference import Difference
from dpverify.parallel.runs.graphs import Recording
from dpverify.parallel.scripts.declaration import Script
from dpverify.parallel.scripts.inside.observer import Choices, ScriptObserver, ScriptRowsObserver
from dpverify.parallel.scripts.inside.running import ScriptCalls
from dpverify.parallel.scripts.progress import GRADIENTS, drop_copies, progress_of

_PINNED = "needs the value"  # says the recorder, of a number that Python must have


class ScriptRuns(ConcreteRuns):
    def __init__(self, checker: Checker[Distributed], seconds: float, job: Job | None, folder: str) -> None:
        super().__init__(checker, seconds, job)
        assert isinstance(self.declaration, Script)
        self.command, self.choices = self.declaration.command, Choices()
        self.started: dict[str, TensorInput] = {}  # the inputs that stand for its parameters
        self._calls = ScriptCalls(checker, self.declaration, folder)

    def follow(self, earlier: ConcreteRuns) -> None:
        super().follow(earlier)
        assert isinstance(earlier, ScriptRuns)
        self.choices = earlier.choices

    def prepare_to_prove(self) -> None:
        """The script's modules are rewritten as each rank imports them."""

    def fits(self, sizes: Point) -> bool:
        return False

    is_cheap = fits

    def tensors(self, sizes: Point) -> dict[str, TensorInput]:
        return self.started

    def program(self, part: str, sizes: Point, inputs: Inputs, observer: Any) -> Program:
        kind = ScriptObserver if observer.func is GraphObserver else ScriptRowsObserver
        return super().program(part, sizes, inputs, partial(kind, self.choices, *observer.args))

    def single(self, part: str, *args: Any, **kwargs: Any) -> RankResult:
        if self.command.against is None:
            return RankResult(record=Report(Graph(), None, set()))
        return super().single(part, *args, **kwargs)

    def refuse_misuse(self, rank_results: Any, whose: str, sizes: Point) -> None:
        for ran in rank_results:
            if ran.misuse:
                is_reference = bool(self.command.against) and len(rank_results) < sizes["owners"]
                raise InputError(f"{self._who(is_reference)} {ran.misuse.text}", *ran.misuse.place)

    def _who(self, is_reference: bool) -> str:
        return "the reference, which is the script on one rank," if is_reference else "the script"

    def wrong_result(self, rank: int, found: Difference, other: str = "the reference") -> Fault:
        ours, theirs = show_both(found)
        text = f"{moment(found.path)}, on rank {rank}, {cell(found)} is {ours}, but {other} has {theirs}"
        return Fault(rank, text, self.place, found)

    def record(self, sizes: Point, deadline: float, kept: graphs.Kept) -> Recording:
        self.started, kept.references = {}, {}  # the reference's choices may be others now
        recording = graphs.record(self, sizes, LOWERINGS, deadline - time.monotonic(), kept)
        for ran in recording.rank_results:
            if ran.stopped and _PINNED in ran.stopped.text and progress_of(ran).hides_draws:
                self.choices = replace(self.choices, real_draws=True)
                return self.record(sizes, deadline, kept)
            ran.other_jobs = {job for job in ran.other_jobs if job.calls == 1}  # a job runs its script once
            ran.left_behind = None
        drop_copies(recording.rank_results)
        return recording if self.command.against is not None else replace(recording, references=())

    def require_steps(self, recording: Recording) -> None:
        """Raises InputError if the reference fails, or if the script ends with nothing to check."""
        for ran in recording.references:
            if ran.error and not ran.unreal and not progress_of(ran).decisions:
                advice = "mend it, or give --against the arguments that one rank needs"
                raise InputError(f"{self._who(True)} {ran.error.text}; {advice}", *ran.error.place)
        ranks = recording.outcome.ranks if recording.outcome else ()
        for is_reference, processes in ((False, ranks), (True, recording.references)):
            if processes and all(ran.returned and not ran.unreal and not progress_of(ran).steps for ran in processes):
                said = next(filter(None, (progress_of(ran).last_words for ran in processes)), "")
                cause = f"nothing to check: {self._who(is_reference)} ends before any step of a torch.optim.Optimizer"
                raise InputError(cause + (f"; the last that it wrote is {said!r}" if said else ""), self.place[0])

    def stop_of(self, recording: Recording) -> Diagnostic | None:
        """Why some process has no record, with its rank and its step. One that only waits for that one comes last."""
        ranks = recording.outcome.ranks if recording.outcome else ()
        named = [*(("the reference", ran) for ran in recording.references)]
        named += [(f"rank {rank}", ran) for rank, ran in enumerate(ranks)]
        for who, ran in named:
            if ran.stopped:
                steps = len(progress_of(ran).steps)
                when = f"after step {steps}" if steps else "before its first step"
                advice = "; raise --timeout if it only needs longer" * ("still running" in ran.stopped.text)
                if _PINNED in ran.stopped.text and not steps:
                    advice = "; if that is a random draw, as for a shuffle, give it a seed with torch.manual_seed"
                return Diagnostic(f"on {who}, {when}, {ran.stopped.text}{advice}", ran.stopped.place)
        return None


def moment(path: tuple[Any, ...]) -> str:
    step, section, _ = path
    return f"in step {step}" if section == GRADIENTS else f"after step {step}" if step else "before the first step"


def name_of(path: tuple[Any, ...]) -> str:
    return f"{path[2]}.grad" if path[1] == GRADIENTS else str(path[2])


def cell(found: Difference) -> str:
    return name_of(found.path) + (str(list(found.index)) if found.index else "")
