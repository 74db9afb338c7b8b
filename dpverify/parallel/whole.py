"""Decides the properties at one size by the whole-tensor method: record, replay on nodes, compare, and confirm."""

from __future__ import annotations

import contextlib
import gc
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch

from dpverify.base.errors import Unmodelled
from dpverify.base.results import Counterexample, Origin
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Point
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.capture.ranks.outcome import Outcome, RankResult
from dpverify.parallel.certificate.evidence import Case, Certificate, OpenProperty, summaries
from dpverify.parallel.declaration import COLLECTIVES_MATCH, EQUALS_REFERENCE, KEEPS_PRECISION, NO_ERROR
from dpverify.parallel.equivalence import replay, results, sources
from dpverify.parallel.equivalence.lowerings import postponed
from dpverify.parallel.equivalence.lowerings.step import Step
from dpverify.parallel.equivalence.lowerings.table import LOWERINGS
from dpverify.parallel.equivalence.replay import Doubt, Process, Proof
from dpverify.parallel.equivalence.results import Unmatched
from dpverify.parallel.equivalence.rules import counts
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.graph.operations import Branch, Graph, Operation, Returned
from dpverify.parallel.precision.nodes import Survey
from dpverify.parallel.runs import graphs
from dpverify.parallel.runs.concrete import ConcreteRuns, Fault, doubt_of
from dpverify.parallel.runs.graphs import Recording
from dpverify.parallel.runs.pairing import Comparison, Misfit, pair, result_leaves
from dpverify.parallel.witness import preconditions
from dpverify.parallel.witness.mismatches import Mismatches
from dpverify.solver.record import recording as kept_queries

Answer: TypeAlias = Certificate | Counterexample | OpenProperty
Answers: TypeAlias = Mapping[str, Answer]  # by property

_RAN = "at these sizes, on tensors with no data; it fails whatever they hold"
_UNUSED = "requires was not used, since no input was found that it admits"


def answers(runs: ConcreteRuns, sizes: Point, seconds: float, recording: Recording | None = None) -> Answers:
    """The sizes must be admitted. Call it in a worker of its own, since it turns the garbage collector off."""
    gc.disable()  # nodes make no cycles, and there are millions of objects to look through
    deadline = time.monotonic() + seconds
    try:
        recording = recording or graphs.record(runs, sizes, LOWERINGS, seconds)
        return Check(runs, sizes, recording, deadline).answers()
    except Unmodelled as obstacle:
        return left_open(runs, obstacle)


def left_open(runs: ConcreteRuns, obstacle: Unmodelled) -> Answers:
    place = (obstacle.file, obstacle.line) if obstacle.file and obstacle.line else None
    return dict.fromkeys(runs.declaration.properties, OpenProperty(obstacle.cause, place))


def origin(runs: ConcreteRuns, sizes: Point, seconds: float) -> Origin | None:
    """Where the ranks first leave the reference, for a fault that a real run has shown."""
    answer = answers(runs, sizes, seconds).get(EQUALS_REFERENCE)
    found = None if answer is None or isinstance(answer, Certificate) else answer.origin
    return found if found and found.wrong else None


def admits_some(runs: ConcreteRuns, sizes: Point, seconds: float) -> bool:
    """Whether an input is found that `requires` admits, at sizes that are too large to run."""
    proof = Proof(_input_facts(runs, sizes), time.monotonic() + seconds)
    with contextlib.suppress(Unmodelled, replay.OutOfTime):
        ran = graphs.record(runs, sizes, LOWERINGS, seconds).requires
        flags = _required(proof, ran) if ran and not ran.obstacles else None
        return flags is not None and preconditions.admits_some(flags)
    return False


def _input_facts(runs: ConcreteRuns, sizes: Point) -> dict[str, Facts]:
    return {
        name: sources.declared(getattr(torch, each.dtype), *each.declared.bounds_at(sizes), each.declared.finite)
        for name, each in runs.tensors(sizes).items()
    }


def _required(proof: Proof, requires: RankResult) -> Tensor | None:
    """Its flags, if it is modelled."""
    with contextlib.suppress(replay.Stopped):
        if isinstance(requires.result, Returned):
            value = replay.replay_reference(proof, requires.record).value(requires.result.value)
            return Step(proof.table, (), proof.conditions.assume).map(ex.truth, value)
    return None


@dataclass
class Replayed:
    proof: Proof
    references: Sequence[Process]
    ranks: Sequence[Process]
    meets_requires: bool  # the conditions of the proof take in `requires`


class Check:
    def __init__(self, runs: ConcreteRuns, sizes: Point, recording: Recording, deadline: float) -> None:
        self._runs, self._sizes, self._recording, self._deadline = runs, sizes, recording, deadline
        self._properties, self._may_admit_none = runs.declaration.properties, False
        for ran in recording.rank_results:
            for problem in filter(None, (ran.stopped, *ran.obstacles)):
                raise Unmodelled(problem.text, *problem.place)
        if recording.outcome is None:
            ended = next(filter(None, (ran.error or ran.misuse for ran in recording.rank_results)), None)
            self._refuse_raising_reference()
            raise Unmodelled(f"the reference {ended.text if ended else 'hangs'}", *(ended.place if ended else ()))
        self._outcome: Outcome = recording.outcome
        results = (leaf for ran in recording.references for _, leaf in result_leaves(ran.result))
        self._compares = any(leaf is not None and all(leaf.shape) for leaf in results)
        self._graphs: list[Graph] = [ran.record for ran in (*recording.references, *self._outcome.ranks)]
        self._branches = any(isinstance(event, Branch) for graph in self._graphs for event in graph.events)
        self._survey = Survey(self._outcome.ranks, runs.place)

    def _refuse_raising_reference(self) -> None:
        """A real run is better, where one is cheap."""
        runs, recording = self._runs, self._recording
        if runs.declaration.reference and not recording.requires and not runs.is_cheap(self._sizes):
            ran = recording.references[-1]
            if ran.error and not ran.unreal and not any(isinstance(event, Branch) for event in ran.record.events):
                raise runs.always_raises(ran.error, self._sizes)

    def answers(self) -> Answers:
        faults = self._runs.faults_of_any_data(self._outcome)
        if NO_ERROR in faults or COLLECTIVES_MATCH in faults:
            return self._failed(faults)
        others = [*self._recording.references, *filter(None, [self._recording.requires])]
        case = Case(summaries(self._outcome.ranks), summaries(others), calls_match=self._has_one_path())
        with kept_queries() as queries:
            try:
                found = self._judged(case, faults, self._replayed())
            except replay.Stopped as stopped:
                found = self._unsure(case, self._doubt(stopped.doubt)) | self._fault_among_finite(case, faults)
            except replay.OutOfTime:
                found = self._unsure(case, OpenProperty("the time ran out; raise --timeout"))
        if self._may_admit_none:
            found = {prop: _without_requires(answer) for prop, answer in found.items()}
        dtypes = {view.dtype for graph in self._graphs[-1:] for view in _outputs(graph)}
        names = frozenset(str(dtype).removeprefix("torch.") for dtype in dtypes)
        box = boxes.around(self._sizes)
        return {
            prop: Certificate(
                prop,
                box,
                "whole-tensor",
                (answer,),
                True,
                compares=self._compares,
                dtypes=names,
                queries=tuple(queries),
            )
            if isinstance(answer, Case)
            else answer
            for prop, answer in found.items()
        }

    def _has_one_path(self) -> bool:
        """Then the ranks make the same calls whatever the tensors hold. An error that is caught is a branch too."""
        events = (event for ran in self._outcome.ranks for event in ran.record.events)
        return not self._branches and not any(isinstance(event, Operation) and event.guarded for event in events)

    def _unsure(self, case: Case, why: OpenProperty) -> dict[str, Case | Answer]:
        return {prop: case if prop == COLLECTIVES_MATCH and case.calls_match else why for prop in self._properties}

    def _fault_among_finite(self, case: Case, faults: Mapping[str, Fault]) -> dict[str, Case | Answer]:
        """What stops a proof may be a NaN that comes of the fault, as where a buffer is never written."""
        with contextlib.suppress(replay.Stopped, replay.OutOfTime):
            answer = self._judged(case, faults, self._replayed(strict=False)).get(EQUALS_REFERENCE)
            if isinstance(answer, Counterexample) or (isinstance(answer, OpenProperty) and answer.origin):
                return {EQUALS_REFERENCE: answer}
        return {}

    def _failed(self, faults: Mapping[str, Fault]) -> Answers:
        """The later properties are not judged where an earlier one fails."""
        ((failing, fault),) = faults.items()
        unsure = OpenProperty(fault.message, fault.place)
        shown = self._counterexample(fault)
        return {
            prop: shown if prop == failing else unsure for prop in self._properties[self._properties.index(failing) :]
        }

    def _counterexample(self, fault: Fault) -> Counterexample | OpenProperty:
        """A real run is better, where one is cheap."""
        others = [*filter(None, [self._recording.requires]), *self._recording.references]
        if doubt := doubt_of(fault, self._outcome.ranks, others):
            return OpenProperty(doubt.text, doubt.place)
        if self._branches or self._recording.requires or self._runs.is_cheap(self._sizes):
            return OpenProperty(fault.message, fault.place)
        file, line = fault.place
        values = self._runs.declaration.shown(self._sizes)
        return Counterexample(values, self._runs.checker.shown(file), line, fault.message, ran=_RAN)

    def _doubt(self, doubt: Doubt) -> OpenProperty:
        whose = "in the reference, " if doubt.rank is None and self._runs.declaration.reference else ""
        return OpenProperty(whose + doubt.cause, doubt.site and (doubt.site.file, doubt.site.line))

    def _replayed(self, *, strict: bool = True) -> Replayed:
        for graph in self._graphs:
            if operation := replay.first_unmodelled(graph):
                raise replay.Stopped(Doubt(replay.not_modelled(operation.name), operation.site, 0))
        inputs = _input_facts(self._runs, self._sizes)
        proof = Proof(inputs, self._deadline, Table(strict=strict), traces=self._survey.needs)
        meets_requires = self._assume_requires(proof)
        proof.narrows = self._runs.declaration.reference is not None
        references = [replay.replay_reference(proof, ran.record) for ran in self._recording.references]
        ranks = replay.replay_ranks(proof, [ran.record for ran in self._outcome.ranks])
        return Replayed(proof, references, ranks, meets_requires)

    def _assume_requires(self, proof: Proof) -> bool:
        """A proof holds without it too, so it does no harm if it is not modelled."""
        if (ran := self._recording.requires) is None:
            return True
        if (flags := _required(proof, ran)) is None:
            return False
        if not self._runs.is_cheap(self._sizes) and not preconditions.admits_some(flags):
            self._may_admit_none = True  # where real runs are made, they look for such an input
            return False
        proof.conditions.assume(flags)
        if flags.size == 1:
            counts.rule_out_zero(proof.table, flags.single())
        return True

    def _judged(self, case: Case, faults: Mapping[str, Fault], done: Replayed) -> dict[str, Case | Answer]:
        proof = done.proof
        case = replace(case, calls_match=True, never_raises=not proof.may_raise, steps=proof.table.evidence)
        if proof.may_raise:
            return self._unsure(case, self._doubt(proof.may_raise[0]))
        return {NO_ERROR: case, COLLECTIVES_MATCH: case, **self._of_values(case, faults.get(EQUALS_REFERENCE), done)}

    def _of_values(self, case: Case, race: Fault | None, done: Replayed) -> dict[str, Case | Answer]:
        """The properties that speak of results."""
        paired = pair(self._outcome.ranks, self._recording.references)
        equality: Case | Answer
        if race:
            equality = self._counterexample(race)
        elif isinstance(paired, Misfit):
            equality = self._counterexample(self._runs.misfit(paired, self._sizes))
        else:
            equality = self._compared(case, paired, done)
        return {EQUALS_REFERENCE: equality, KEEPS_PRECISION: self._audited(case, equality, done)}

    def _audited(self, case: Case, equality: Case | Answer, done: Replayed) -> Case | Answer:
        """A rank's value can be held against the reference's only if the two were matched."""
        if self._survey.may_lose and not isinstance(equality, Case):
            unmatched = OpenProperty(f"it is not judged where {EQUALS_REFERENCE} fails")
            return equality if isinstance(equality, OpenProperty) else unmatched
        ranks = list(zip(self._outcome.ranks, done.ranks, strict=True))
        references = list(zip(self._recording.references, done.references, strict=True))
        allowed = self._runs.declaration.allow_narrowing
        return replace(case, audit=self._survey.audit(done.proof.table, ranks, references, allow_narrowing=allowed))

    def _compared(self, case: Case, comparisons: Sequence[Comparison], done: Replayed) -> Case | Answer:
        equal, unmatched = set(), list[Unmatched]()
        for comparison in comparisons:
            reference = done.references[comparison.reference]
            if found := results.unmatched(done.proof.table, comparison, done.ranks, reference, not unmatched):
                unmatched.append(found)
            else:
                equal.add(comparison.key)
        if not unmatched:
            return replace(case, compared=frozenset(each.key for each in comparisons), equal=frozenset(equal))
        if behind := postponed.first_behind(done.proof.table, (each.ours for each in unmatched)):
            node, cause = behind
            raise replay.Stopped(Doubt(cause, node.site, node.rank))
        mismatches = Mismatches(self._runs, self._sizes, self._outcome, done.proof, done.ranks, comparisons, unmatched)
        confirmed = done.meets_requires and not self._runs.is_cheap(self._sizes) and mismatches.counterexample()
        return confirmed or mismatches.open_property()


def _without_requires(answer: Case | Answer) -> Case | Answer:
    return replace(answer, reason=f"{answer.reason}; {_UNUSED}") if isinstance(answer, OpenProperty) else answer


def _outputs(graph: Graph) -> list[Any]:
    return [view for event in graph.events if isinstance(event, Operation) for view in event.outputs if view]
