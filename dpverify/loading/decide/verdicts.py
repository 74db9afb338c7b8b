"""What is known of each property, and the result that this comes to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dpverify.base.results import Counterexample, Result, Verdict, assignments
from dpverify.loading.core import boxes
from dpverify.loading.core.attempt import Proof, Undecided
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.decide import explaining
from dpverify.loading.decide.runner import Runner


@dataclass
class Status:
    """What is known of one property."""

    open: list[Box]  # sizes that are not settled; if there is a failure, only smaller ones
    failure: Counterexample | None = None
    proof: Proof | None = None
    doubt: Undecided | None = None
    final: bool = False  # no later round can add to it
    suspect: bool = False  # the solver says that it fails, or that it may, so a narrower range would only hide that
    enumerable: bool = False  # nothing but their number was seen to stand in the way of running each size


@dataclass(eq=False)
class Case:
    runner: Runner[Any]
    prop: str
    space: Box
    status: Status
    seconds: float = 0.0
    spent: float = 0.0  # of its timeout. Unlike `seconds`, it counts all of a task that others share.
    admitted: Point | None = None  # a size that meets the precondition
    doubt: Undecided | None = None  # why no proof counts
    unreal: Undecided | None = None  # why a failure may not count
    assumptions: tuple[str, ...] = ()  # about the imports


def result_of(case: Case, group: Sequence[Case]) -> Result:
    """`group` has every property of the same declaration that was checked."""
    runner, status, doubt = case.runner, case.status, case.doubt
    result = partial(runner.result, case.prop, seconds=case.seconds)
    if (failure := status.failure) and case.unreal and not _fails_alone(case, failure):
        note = f"without a launcher it fails at {assignments(failure.values)}, but a real job may not"
        doubt = replace(case.unreal, reason=f"{case.unreal.reason}; {note}")
    elif failure:
        example = replace(failure, file=runner.shown(failure.file), smallest=not status.open)
        return result(Verdict.REFUTED, counterexample=example, notes=runner.failure_notes(failure))
    if (proof := status.proof) and not doubt:
        return result(
            Verdict.PROVED,
            method=proof.method,
            scope=boxes.k_first(proof.scope),
            assumptions=tuple(dict.fromkeys((*proof.assumptions, *case.assumptions))),
            preconditions=(*runner.preconditions(), *proof.preconditions),
            notes=(*proof.notes, *_left_out(case, proof, group), *runner.notes(case.prop)),
            queries=proof.queries,
            sources=proof.sources,
        )
    advice = None if doubt else _advice(case, group)
    doubt = doubt or status.doubt or Undecided("it was neither proved nor refuted")
    reason = "; ".join(filter(None, (explaining.obstacles(runner, doubt), advice)))
    return result(Verdict.UNDECIDED, reason=reason, scope=doubt.scope)


def _fails_alone(case: Case, failure: Counterexample) -> bool:
    """Whether it gives a wrong result in a job of one process, which needs no launcher."""
    return failure.values.get("owners") == 1 and case.prop != case.runner.RAISING


def _left_out(case: Case, proof: Proof, group: Sequence[Case]) -> tuple[str, ...]:
    """A note, if the proof says nothing of some sizes because the function raises there."""
    raising = case.runner.RAISING
    status = next((other.status for other in group if other.prop == raising), Status([]))
    if raising in (None, case.prop) or (status.proof and not status.failure):
        return ()
    if status.failure:
        return (
            f"Sizes at which it raises, such as {assignments(status.failure.values)}, were left out; see {raising}.",
        )
    return (f"Any sizes at which it raises were left out; see {raising}.",) * proof.may_raise


def _advice(case: Case, group: Sequence[Case]) -> str | None:
    """What to try. A range is named only if it is likely to give a verdict, and hides no fault of any property."""
    runner, status = case.runner, case.status
    if status.doubt and status.doubt.marks:
        return "a fault is likely there, though no run showed one"
    if status.suspect or (status.doubt and status.doubt.impure):
        return None
    if status.doubt and status.doubt.to_bound:
        ranges = explaining.ranges_to_prove(case.space, status.doubt.to_bound, case.admitted)
        then = "to have each value proved in turn"
    elif status.enumerable:
        ranges, then = explaining.ranges_to_run(runner, case.space, case.admitted), "to have each size run in turn"
    else:
        return None if status.final else runner.ADVICE
    failures = [other.status.failure.values for other in group if other.status.failure]
    if any(other.status.suspect for other in group) or not all(boxes.holds(ranges, values) for values in failures):
        return None
    changed = {name: sizes for name, sizes in ranges.items() if sizes != case.space[name]}
    return explaining.advice(changed, then) if changed else "narrow the ranges, or raise --timeout"
