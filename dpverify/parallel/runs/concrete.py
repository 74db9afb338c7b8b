"""Runs `requires`, the reference and the ranks on given inputs, and judges the properties on the real values."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import torch

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.results import assignments
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Point
from dpverify.loading.core.discover import is_ours, is_own
from dpverify.loading.core.inputs import Input
from dpverify.loading.decide.checker import Checker
from dpverify.parallel.capture.ranks import launch
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.lessons import Lessons
from dpverify.parallel.capture.ranks.observer import Observer, Role
from dpverify.parallel.capture.ranks.outcome import Diagnostic, Outcome, RankResult
from dpverify.parallel.capture.ranks.process import Program
from dpverify.parallel.capture.ranks.rank import Rank, Settings
from dpverify.parallel.declaration import COLLECTIVES_MATCH, EQUALS_REFERENCE, NO_ERROR, Distributed
from dpverify.parallel.graph.collectives import Place
from dpverify.parallel.runs import difference, repeating, samples
from dpverify.parallel.runs.calling import BY_LIBRARY, Calls
from dpverify.parallel.runs.difference import Difference
from dpverify.parallel.runs.pairing import Comparison, Misfit, pair

Inputs: TypeAlias = Mapping[str, Any]  # a tensor for each input
Observers: TypeAlias = Callable[[Role], Observer]

TOO_LARGE = "its ranks would not fit in memory"

_TOLERANCE = 1e-5  # a smaller difference is not worth a second look
_CHEAP = 100_000  # elements of the inputs


class TensorInput(NamedTuple):
    shape: tuple[int, ...]
    dtype: str  # its name in torch
    declared: Input  # with its bounds


class _Survey(NamedTuple):
    """What building the modules showed."""

    parameters: Mapping[str, Input]
    stopped: Diagnostic | None = None  # why they cannot be run


@dataclass(frozen=True)
class Fault:
    """What one run shows. A wrong value may yet be rounding, so only `confirm` makes a counterexample of it."""

    rank: int
    message: str
    place: Place
    difference: Difference | None = None


@dataclass(frozen=True)
class ConcreteRun:
    sizes: Point
    inputs: Inputs
    poison: float = math.nan
    requires: RankResult | None = None  # if it names inputs
    references: tuple[RankResult, ...] = ()  # one for each rank if the reference names `rank`, else one for all
    outcome: Outcome | None = None  # None if the ranks were not run
    claimed: bool = False  # `requires` holds, and the reference returns some number other than NaN
    stopped: Diagnostic | None = None  # why there is no verdict; it follows "at k=1, owners=2, "
    faults: Mapping[str, Fault] = field(default_factory=dict)  # by property; only where not stopped

    def reference(self, rank: int) -> RankResult:
        return self.references[rank if len(self.references) > 1 else 0]

    @cached_property
    def paired(self) -> list[Comparison] | Misfit:
        """Ask only if every process returned."""
        assert self.outcome
        return pair(self.outcome.ranks, self.references)

    @property
    def comparisons(self) -> list[Comparison]:
        """None unless every process returned, with results of the right structure."""
        returned = self.outcome is not None and all(rank_result.returned for rank_result in self.rank_results)
        return self.paired if returned and isinstance(self.paired, list) else []

    @property
    def rank_results(self) -> list[RankResult]:
        return [*filter(None, [self.requires]), *self.references, *(self.outcome.ranks if self.outcome else ())]

    @property
    def obstacles(self) -> list[Diagnostic]:
        return list(
            dict.fromkeys(diagnostic for rank_result in self.rank_results for diagnostic in rank_result.obstacles)
        )

    @property
    def assumptions(self) -> list[Diagnostic]:
        return list(
            dict.fromkeys(diagnostic for rank_result in self.rank_results for diagnostic in rank_result.assumptions)
        )


class ConcreteRuns:
    """The real runs of one declaration. No code of the user's runs in this process."""

    def __init__(self, checker: Checker[Distributed], seconds: float = 60.0, job: Job | None = None) -> None:
        self.checker, self.declaration, self.job = checker, checker.declaration, job or Job()
        self.seconds = seconds  # for one run, unless the caller gives less
        self.place = checker.file, checker.line  # of the function, for what has no line of its own
        self._lessons = Lessons()
        self._calls = Calls(checker)
        self._admitted: dict[tuple[int, ...], bool] = {}
        self._surveys: dict[tuple[int, ...], _Survey] = {}

    def follow(self, earlier: ConcreteRuns) -> None:
        """Shares what the runs of another job have found out, and what they have prepared."""
        self._lessons, self._calls = earlier._lessons, earlier._calls

    def admitted(self, points: Sequence[Point]) -> list[Point]:
        """Those that fit the mesh, and meet a `requires` that names no input. One process answers for all."""
        points = list(filter(self.declaration.fits_mesh, points))
        requires, space = self.declaration.requires, self.declaration.sizes
        if requires is None or self.declaration.requires_inputs:
            return list(points)
        if new := [point for point in points if boxes.sort_key(space, point) not in self._admitted]:

            def answers(*_: object) -> list[bool]:
                return [self.checker.ask(requires, "requires", point, bool) for point in new]

            rank_result = launch.run_one(Program(answers, {}, {}, None, "requires"), 0, None, self.settings(None))
            if problem := rank_result.misuse or rank_result.error or rank_result.stopped:
                raise InputError(problem.text if rank_result.misuse else f"in requires, {problem.text}", *problem.place)
            self._admitted.update(zip((boxes.sort_key(space, point) for point in new), rank_result.result, strict=True))
        return [point for point in points if self._admitted[boxes.sort_key(space, point)]]

    def prepare_to_prove(self) -> None:
        """Does, once, what each process that starts a recorded run would otherwise do for itself."""
        self._calls.watch()

    @cached_property
    def own_modules(self) -> list[str]:
        """The names of the user's modules."""
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
        declaring = self.declaration.file
        return [
            name
            for name, file in files.items()
            if isinstance(file, str) and is_own(file, declaring) and not is_ours(file)
        ]

    def assumed(self, diagnostics: Iterable[Diagnostic]) -> tuple[str, ...]:
        """The assumptions of some runs, as a result lists them."""
        texts, names = [], set()
        for diagnostic in diagnostics:
            file, line = diagnostic.place
            if diagnostic.text.startswith(BY_LIBRARY):
                names.add(diagnostic.text.removeprefix(BY_LIBRARY))
            else:
                texts.append(f"{diagnostic.text} ({self.checker.shown(file)}:{line})." if file else diagnostic.text)
        if names:
            same = "The environment variables that libraries read are the same on every rank as during the check"
            texts.append(f"{same}: {', '.join(sorted(names))}.")
        return tuple(dict.fromkeys(texts))

    @cached_property
    def styles(self) -> list[samples.Style]:
        """The kinds of input that are worth trying."""
        return samples.styles({**self.declaration.inputs, **self.declaration.modules}, self.checker.constants)

    def inputs(self, sizes: Point) -> dict[str, Input]:
        """Every input that is a tensor: the declared ones, and then each parameter of each module.

        Of the sizes, it needs only the declaration's `build_sizes`.
        """
        inputs = {**self.declaration.inputs, **self._survey(sizes).parameters}
        return repeating.with_first_call(inputs) if self.job.calls > 1 else inputs

    def tensors(self, sizes: Point) -> dict[str, TensorInput]:
        inputs = self.inputs(sizes)
        try:
            return {name: TensorInput(each.shape_at(sizes), each.dtype, each) for name, each in inputs.items()}
        except InputError as error:
            raise InputError(f"@dv.distributed: {error.cause}", self.declaration.file, self.declaration.line) from None

    def elements(self, sizes: Point) -> int:
        """How many the inputs have in all."""
        return sum(math.prod(each.shape) for each in self.tensors(sizes).values())

    def is_cheap(self, sizes: Point) -> bool:
        """Whether a real run takes next to no time."""
        return self.elements(sizes) <= _CHEAP

    def fits(self, sizes: Point) -> bool:
        """Whether a run at these sizes fits in memory. Ask before making its inputs."""
        total = sum(
            getattr(torch, each.dtype).itemsize * math.prod(each.shape) for each in self.tensors(sizes).values()
        )
        return launch.fits(sizes["owners"], total)

    def _survey(self, sizes: Point) -> _Survey:
        if not self.declaration.modules:
            return _Survey({})
        taken = {name: sizes[name] for name in self.declaration.build_sizes}
        if (key := tuple(taken.values())) not in self._surveys:
            program = Program(self._calls.survey, {}, taken, None, "reference")
            rank_result = launch.run_one(program, 0, None, self.settings(None))
            if problem := rank_result.misuse or rank_result.error:
                where = f"at {assignments(taken)}, " if taken else ""
                doing = "" if rank_result.misuse else "has a module whose build "
                raise InputError(f"{where}{self.checker.name} {doing}{problem.text}", *problem.place)
            self._surveys[key] = _Survey(rank_result.record or {}, rank_result.stopped)
        return self._surveys[key]

    def run(
        self,
        sizes: Point,
        inputs: Inputs,
        observer: Observers | None = None,
        seconds: float | None = None,
        *,
        poison: float = math.nan,
        wide: bool = False,
        rounding: str = "nearest",
    ) -> ConcreteRun:
        """The sizes must be admitted. `poison` is what unwritten memory holds; the others are the settings'."""
        settings = replace(self.settings(sizes, seconds), junk=poison, wide=wide, rounding=rounding)
        run = ConcreteRun(sizes, inputs, poison)
        if not self.fits(sizes):
            return replace(run, stopped=Diagnostic(TOO_LARGE, settings.place))
        if self.declaration.requires_inputs:
            rank_result = self.single("requires", sizes, inputs, 0, observer, settings)
            run = replace(run, requires=rank_result, stopped=rank_result.stopped)
            if rank_result.stopped or not self._holds(rank_result, sizes):
                return run
        for rank in range(sizes["owners"] if self.declaration.reference_names_rank else 1):
            rank_result = self.single("reference", sizes, inputs, rank, observer, settings)
            self.refuse_misuse([rank_result], "the reference of " if self.declaration.reference else "", sizes)
            run = replace(run, references=(*run.references, rank_result), stopped=rank_result.stopped)
            if not rank_result.returned:
                run = replace(run, stopped=rank_result.stopped or rank_result.unreal)
                if run.stopped or not rank_result.error:
                    return run
                if self.declaration.reference is None:
                    return run if observer else self._with_error(run, settings)
                break
        outcome = launch.run_ranks(self.program("rank", sizes, inputs, observer), sizes["owners"], settings)
        self.refuse_misuse(outcome.ranks, "", sizes)
        stopped = next((rank_result.stopped for rank_result in outcome.ranks if rank_result.stopped), None)
        excused = any(rank_result.error for rank_result in run.references)
        claimed = not excused and any(difference.has_numbers(rank_result.result) for rank_result in run.references)
        run = replace(run, outcome=outcome, claimed=claimed, stopped=stopped)
        faults = {} if stopped else self._faults(run, outcome, excused)
        for fault in faults.values():
            if doubt := doubt_of(fault, outcome.ranks, [*filter(None, [run.requires]), *run.references]):
                return replace(run, stopped=doubt)
        return replace(run, faults=faults)

    def always_raises(self, error: Diagnostic, sizes: Point) -> InputError:
        cause = f"at {self.declaration.at(sizes)}, whatever the inputs hold, the reference of {self.checker.name}"
        advice = "mend it, or leave such sizes out with the ranges or requires="
        return InputError(f"{self.job.introduces(cause)} {error.text}; {advice}", *error.place)

    def _with_error(self, run: ConcreteRun, settings: Settings) -> ConcreteRun:
        """The function has raised on one rank. Only a separate reference that raises lets the ranks do so too."""
        outcome = launch.run_ranks(self.program("rank", run.sizes, run.inputs, None), run.sizes["owners"], settings)
        fault = self.faults_of_any_data(outcome).get(NO_ERROR)
        if fault is None or any(each.stopped or each.unreal or each.misuse for each in outcome.ranks):
            return run
        return replace(run, outcome=outcome, faults={NO_ERROR: fault})

    def single(
        self,
        part: str,
        sizes: Point,
        inputs: Inputs,
        rank: int = 0,
        observer: Observers | None = None,
        settings: Settings | None = None,
    ) -> RankResult:
        """Runs "requires", the "reference", or one "rank" whose observer is `alone`. Nothing is judged."""
        settings = settings or self.settings(sizes)
        owners = sizes["owners"] if part == "rank" else None
        if part == "reference" and self.declaration.reference is None:
            sizes, owners = self.declaration.on_one_rank(sizes), 1
        return launch.run_one(self.program(part, sizes, inputs, observer), rank, owners, settings)

    def program(self, part: str, sizes: Point, inputs: Inputs, observer: Observers | None) -> Program:
        """What a process of this part does. Under an observer, it also reports what would spoil a proof."""
        if proving := observer is not None:
            self.prepare_to_prove()
        stopped = self._survey(sizes).stopped

        def call(arguments: Mapping[str, Any], rank: Rank) -> Any:
            if stopped:
                raise Unmodelled(stopped.text, *stopped.place)
            return self._calls.call(part, proving, arguments, rank)

        return Program(call, inputs, sizes, observer, part)

    def settings(self, sizes: Point | None, seconds: float | None = None) -> Settings:
        made, per_node = self.declaration, self.job.per_node
        if made.per_node and sizes and (per_node := made.per_node.evaluate(sizes)) < 1:
            cause = f"@dv.distributed: per_node is {per_node} at {self.declaration.at(sizes)}, but must be at least 1"
            raise InputError(cause, made.file, made.line)
        seconds = min(seconds or math.inf, self.seconds)
        own, named = partial(is_own, declaring=made.file), self._lessons.whole_job(self.job, sizes)
        settings = Settings(own, self.place, seconds, per_node, made.device, self.job, lessons=self._lessons)
        return settings if named is None else replace(settings, once=True, named=named)

    def _holds(self, rank_result: RankResult, sizes: Point) -> bool:
        where = self.declaration.at(sizes)
        if problem := rank_result.error or rank_result.misuse:
            raise InputError(f"requires of {self.checker.name} {problem.text} at {where}", *problem.place)
        if isinstance(rank_result.result, torch.Tensor) and rank_result.result.numel() != 1:
            cause = f"requires of {self.checker.name} returns {rank_result.result.numel()} elements at {where}"
            raise InputError(f"{cause}; use .all() or .any()", self.declaration.file, self.declaration.line)
        return bool(rank_result.result)

    def refuse_misuse(self, rank_results: Sequence[RankResult], whose: str, sizes: Point) -> None:
        for rank_result in rank_results:
            if rank_result.misuse:
                cause = f"at {self.declaration.at(sizes)}, {whose}{self.checker.name} {rank_result.misuse.text}"
                raise InputError(cause, *rank_result.misuse.place)

    def faults_of_any_data(self, outcome: Outcome) -> dict[str, Fault]:
        """The first fault that shows with no look at the results."""
        ranks = list(enumerate(outcome.ranks))
        for rank, rank_result in ranks:
            if rank_result.error:
                return {NO_ERROR: Fault(rank, f"rank {rank} {rank_result.error.text}", rank_result.error.place)}
        if outcome.mismatch:
            rank, number = outcome.mismatch.calls[0]
            return {COLLECTIVES_MATCH: Fault(rank, outcome.mismatch.text, outcome.ranks[rank].calls[number].place)}
        for rank, rank_result in ranks:
            if rank_result.race:
                return {EQUALS_REFERENCE: Fault(rank, f"rank {rank} {rank_result.race.text}", rank_result.race.place)}
        return {}

    def _faults(self, run: ConcreteRun, outcome: Outcome, excused: bool) -> dict[str, Fault]:
        """Where the reference raises, the ranks are `excused` from all but matching their collectives."""
        faults = self.faults_of_any_data(outcome)
        if excused:
            return {prop: fault for prop, fault in faults.items() if prop == COLLECTIVES_MATCH}
        if faults:
            return faults
        if isinstance(run.paired, Misfit):
            return {EQUALS_REFERENCE: self.misfit(run.paired, run.sizes)}
        for rank, found in difference.numerical(run.comparisons, _TOLERANCE):
            return {EQUALS_REFERENCE: self.wrong_result(rank, found)}
        return {}

    def misfit(self, misfit: Misfit, sizes: Point) -> Fault:
        self.refuse_unheld(misfit, sizes)
        return self.wrong_result(
            misfit.rank, Difference(misfit.path, None, misfit.found, misfit.expected, misfit.of_dtype)
        )

    def refuse_unheld(self, misfit: Misfit, sizes: Point) -> None:
        """Raises InputError if it is about a parameter or a buffer that no rank returns."""
        if misfit.unheld:
            *_, section, name = misfit.path
            what = f"the {'buffer' if section == 'buffers' else 'parameter'} {name} of the reference's module"
            cause = f"at {self.declaration.at(sizes)}, no rank of {self.checker.name} returns {what}"
            advice = "the ranks together must hold all, under the same names"
            raise InputError(f"{cause}; {advice}", self.checker.file, self.checker.returns[-1])

    def wrong_result(self, rank: int, found: Difference) -> Fault:
        ours, theirs = show_both(found)
        message = f"on rank {rank}, {found.cell} is {ours}, but the reference has {theirs}"
        return Fault(rank, message, (self.checker.file, self.checker.returns[-1]), found)


def doubt_of(fault: Fault, ranks: Sequence[RankResult], others: Sequence[RankResult]) -> Diagnostic | None:
    """Why what a run showed may be no fault of the ranks' code. The others are the reference and `requires`."""
    if unreal := next((each.unreal for each in (*others, *ranks) if each.unreal), None):
        return unreal
    place = ranks[fault.rank].autocast
    if place and fault.difference and fault.difference.of_dtype and not any(each.autocast for each in others):
        advice = "put the reference under autocast too, or cast the result and declare allow_narrowing=True"
        return Diagnostic(f"only the ranks are under autocast, and so, {fault.message}; {advice}", place)
    return None


def show(value: object, digits: int = 7) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def show_both(found: Difference) -> tuple[str, str]:
    """The rank's value and the reference's, with as many digits as tell them apart."""
    digits = next((n for n in range(7, 17) if show(found.found, n) != show(found.expected, n)), 17)
    return show(found.found, digits), show(found.expected, digits)
