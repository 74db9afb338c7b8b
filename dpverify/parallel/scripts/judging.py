"""Decides a script's properties by the whole-tensor method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dpverify.base.errors import Unmodelled
from dpverify.base.results import Counterexample
from dpverify.loading.core.boxes import Point
from dpverify.parallel import whole
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic, Outcome
from dpverify.parallel.certificate.evidence import Case, OpenProperty
from dpverify.parallel.declaration import COLLECTIVES_MATCH, EQUALS_REFERENCE, KEEPS_PRECISION, NO_ERROR, REPLICAS_AGREE
from dpverify.parallel.equivalence import replay
from dpverify.parallel.equivalence.replay import Process
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.graph.operations import Branch
from dpverify.parallel.runs.concrete import Fault
from dpverify.parallel.runs.difference import Difference
from dpverify.parallel.runs.graphs import Kept, Recording
from dpverify.parallel.runs.pairing import Comparison, Misfit
from dpverify.parallel.scripts import comparisons, paths, starts
from dpverify.parallel.scripts.drift import Drift
from dpverify.parallel.scripts.progress import GRADIENTS, progress_of
from dpverify.parallel.scripts.runs import ScriptRuns, moment, name_of
from dpverify.parallel.whole import Answer, Answers, Replayed
from dpverify.parallel.witness.timelines import timeline

_STOPS = {NO_ERROR: "error", COLLECTIVES_MATCH: "hang"}
FOLLOWED = Diagnostic("What a branch on data or on time only prints or saves makes no difference.", NOWHERE)
_NO_REPLICAS = Diagnostic("No two ranks are taken to hold the same element, so no replicas are compared.", NOWHERE)
_GUESSED = "Of each parameter that --sharded names, rank r holds chunk r modulo the number of chunks."
_IF_GUESSED = "rank r holds chunk r, modulo the number of chunks, of each parameter that --sharded names"


class ScriptCheck(whole.Check):
    _runs: ScriptRuns

    def __init__(self, runs: ScriptRuns, sizes: Point, recording: Recording, deadline: float, kept: Kept) -> None:
        self._paths, self._guessed, self._kept = paths.Paths(recording), False, kept
        if recording.outcome:
            runs.started, self._guessed = starts.generalise(recording, runs.command.sharded, deadline)
        for ran in recording.rank_results:  # a branch is judged once all values are known
            ran.record.events = [event for event in ran.record.events if type(event) is not Branch]
        super().__init__(runs, sizes, recording, deadline)
        self._branches = bool(self._paths.branches)
        self._outcome.ranks[0].assumptions += [Diagnostic(text, NOWHERE) for text in self._assumptions()]

    def _assumptions(self) -> list[str]:
        steps = min(len(progress_of(ran).steps) for ran in self._recording.rank_results)
        covered = "the first step" if steps == 1 else f"the first {steps} steps"
        texts = [
            f"The proof is of {covered}, from any values that the parameters have when the optimizer is made.",
            "Data from files and seeded shuffles are taken as they are.",
        ]
        if self._runs.choices.real_draws:
            texts.append("Integers that are drawn with a seed are taken as they are, since Python uses some of them.")
        return [*texts, _GUESSED] if self._guessed else texts

    def _open_branches(self, done: Replayed) -> dict[paths.Who, list[int]]:
        def is_sure(process: Process, branch: Branch) -> bool:
            flag = process.value(branch.condition)
            return isinstance(flag, Tensor) and not branch.condition.rounded and done.proof.conditions.hold(flag)

        replayed = zip(paths.processes(self._recording), (*done.references, *done.ranks), strict=True)
        branches = self._paths.branches
        return {
            who: [at for at, branch in enumerate(branches[who]) if not is_sure(process, branch)]
            for who, process in replayed
        }

    def _replayed(self, *, strict: bool = True) -> Replayed:
        done = super()._replayed(strict=strict)
        if self._branches:
            if not strict:  # no branch could be trusted
                raise replay.OutOfTime
            if any((open_ones := self._open_branches(done)).values()):
                self._paths.explore(open_ones, self._recorded)
                self._outcome.ranks[0].assumptions.append(FOLLOWED)
            self._branches = False
        return done

    def _recorded(self, decisions: paths.Decisions) -> Recording:
        runs, started = self._runs, self._runs.started
        runs.choices = replace(runs.choices, decisions=decisions)
        recording = runs.record(self._sizes, self._deadline, self._kept)
        runs.started = started
        return recording

    def _failed(self, faults: Mapping[str, Fault]) -> Answers:
        ((failing, fault),) = faults.items()
        ranks, mismatch = self._outcome.ranks, self._outcome.mismatch
        steps = progress_of(ranks[fault.rank]).steps
        if mismatch and not ranks[fault.rank].error:
            if any(ran.returned and progress_of(ran).is_cut for ran in ranks):
                cause = f"{fault.message} before its step {self._runs.command.steps + 1}, where the check ends"
                raise Unmodelled(f"{cause}; raise --steps to see whether it makes one later", *fault.place)
            steps = [step for step in steps if step.calls <= mismatch.calls[0][1]]
        if self._branches:
            try:
                self._branches = any(self._open_branches(super()._replayed()).values())
            except replay.Stopped as stopped:
                raise Unmodelled(f"{fault.message}, perhaps only as {stopped.doubt.cause}", *fault.place) from None
        when = f"after step {len(steps)}" if steps else "before the first step"
        unsure = "; a branch on data or on time comes first, and may go the other way" * self._branches
        shown = self._counterexample(replace(fault, message=f"{when}, {fault.message}{unsure}"))
        if isinstance(shown, OpenProperty):
            return dict.fromkeys(self._properties, shown)
        shown = replace(shown, timeline=timeline(_up_to_hangs(self._outcome), fault.rank))
        others = OpenProperty(f"it is not judged past this {_STOPS[failing]}", fault.place)
        return {prop: shown if prop == failing else others for prop in self._properties}

    def _of_values(self, case: Case, race: Fault | None, done: Replayed) -> dict[str, Case | Answer]:
        if race:
            return dict.fromkeys(self._properties[self._properties.index(REPLICAS_AGREE) :], self._counterexample(race))
        found = {REPLICAS_AGREE: self._agreeing(case, done)}
        if EQUALS_REFERENCE in self._properties:
            found[EQUALS_REFERENCE] = self._equal(case, done, found[REPLICAS_AGREE])
            found[KEEPS_PRECISION] = self._audited(case, found[EQUALS_REFERENCE], done)
        return found

    def _agreeing(self, case: Case, done: Replayed) -> Case | Answer:
        ranks = self._outcome.ranks
        try:
            comparisons.refuse_unmatched(ranks)
            wanted = comparisons.of_replicas(ranks, self._runs.command.sharded)
        except Unmodelled as obstacle:
            return OpenProperty(obstacle.cause)
        if not wanted:
            ranks[0].assumptions.append(_NO_REPLICAS)
        drift = Drift(self._runs, ranks, done.proof, done.ranks)
        failure = next(filter(None, map(drift.among, comparisons.in_order(wanted))), None)
        if self._guessed and isinstance(failure, Counterexample):
            return OpenProperty(f"{failure.message}; that is a fault only if {_IF_GUESSED}", origin=failure.origin)
        return failure or self._uneven(len(self._recording.references)) or _holding(case, wanted)

    def _equal(self, case: Case, done: Replayed, agreeing: Case | Answer) -> Case | Answer:
        wanted = comparisons.with_reference(self._outcome.ranks, self._recording.references[0])
        if isinstance(wanted, Misfit):
            return self._misfit(wanted)
        if not wanted and isinstance(agreeing, OpenProperty):
            return agreeing
        for stage in comparisons.in_order(wanted):
            if isinstance(answer := self._compared(case, stage, done), Case):
                continue
            if not stage[0].path[0] and isinstance(agreeing, OpenProperty):
                return agreeing
            return self._at(stage, answer)
        return self._uneven(0) or _holding(case, wanted)

    def _at(self, stage: Sequence[Comparison], answer: Answer) -> Answer:
        when = moment(stage[0].path)
        if isinstance(answer, OpenProperty):
            return replace(answer, reason=f"{when}, {answer.reason}")
        assert isinstance(answer, Counterexample)
        if self._guessed or not stage[0].path[0]:
            doubt = _IF_GUESSED if self._guessed else "the two start from the same parameters"
            return OpenProperty(f"{answer.message}; that is a fault only if {doubt}", origin=answer.origin)
        origin = answer.origin and replace(answer.origin, summary=f"{when}, {answer.origin.summary}")
        return replace(answer, origin=origin, cell=None if answer.cell is None else _cell_in(answer.message))

    def _misfit(self, misfit: Misfit) -> Answer:
        """Only a gradient that one side lacks is sure to be a fault. Names and shapes may differ by design."""
        difference = Difference(misfit.path, None, misfit.found, misfit.expected)
        if misfit.path[1] == GRADIENTS and "None" in (misfit.found, misfit.expected):
            place = progress_of(self._outcome.ranks[misfit.rank]).steps[misfit.path[0] - 1].place
            return self._counterexample(replace(self._runs.wrong_result(misfit.rank, difference), place=place))
        if misfit.unheld or misfit.found == "there":
            side = "the reference" if misfit.unheld else "the job"
            return OpenProperty(f"only {side} has {name_of(misfit.path)}; parameters are matched by name")
        what = f"{name_of(misfit.path)} is {misfit.found} on rank {misfit.rank}"
        advice = f"parameters are matched by name, so if it is a shard, {comparisons.SHARD_ADVICE}"
        return OpenProperty(f"{what}, but the reference has {misfit.expected}; {advice}")

    def _uneven(self, skipped: int) -> OpenProperty | None:
        counts = {len(progress_of(ran).steps) for ran in self._recording.rank_results[skipped:]}
        if len(counts) == 1:
            return None
        return OpenProperty(f"one process ends after {min(counts)} optimizer steps, and another takes {max(counts)}")


def _up_to_hangs(outcome: Outcome) -> Outcome:
    """Without the calls that a rank made only because it ran ahead."""
    ranks = (ran if ran.waiting is None else replace(ran, calls=ran.calls[: ran.waiting + 1]) for ran in outcome.ranks)
    return replace(outcome, ranks=tuple(ranks))


def _holding(case: Case, wanted: Sequence[Comparison]) -> Case:
    keys = frozenset(each.key for each in wanted)
    return replace(case, compared=keys, equal=keys)


def _cell_in(message: str) -> str:
    return message.split(", ", 2)[2].rpartition(" is ")[0]
