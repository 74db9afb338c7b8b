"""The result that a property comes to, with all that a proof assumes, or what stopped it and what to try."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from dpverify.base.ranges import Range
from dpverify.base.results import Counterexample, Method, Result, Verdict
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box
from dpverify.loading.decide import explaining
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.certificate import steps
from dpverify.parallel.certificate.check import Proof
from dpverify.parallel.declaration import EQUALS_REFERENCE, KEEPS_PRECISION
from dpverify.parallel.status import Obstacle, Status
from dpverify.parallel.strategy import Strategy
from dpverify.parallel.witness.counterexample import counterexample

_HALF_PRECISION = ("float16", "bfloat16", "float8")
_STRONGER: Mapping[Method, tuple[Method, str]] = {
    "per-owners": ("symbolic", "all numbers of owners"),
    "whole-tensor": ("per-owners", "all k"),
    "enumerated": ("per-owners", "all k"),
}
_OF_SIZE = ("too large to record", "too long to compare")  # how the element prover ends a reason that says no more
_MEND_IT = "mend that, or select this one with --only"
_WIDTHS = {"owners": 4, "k": 6}  # of a suggested range
_NO_K = Range.between(1, 1)  # stands in for k where nothing uses it


def result_of(strategies: Sequence[Strategy], prop: str) -> Result:
    """There is a strategy for each job in which the property was checked. The first has all the sizes."""
    if failing := next((each for each in strategies if each.statuses[prop].fault), None):
        return _refuted(failing, prop)
    strategy, *others = strategies
    status, runs, checker = strategy.statuses[prop], strategy.runs, strategy.runs.checker
    proof = status.ledger.proof([each.statuses[prop].ledger for each in others])
    # A fault can keep every run from a result. A property that speaks of results then says nothing.
    may_be_empty = strategies[-1].refuted and prop not in (EQUALS_REFERENCE, KEEPS_PRECISION)
    if proof is None or not (strategy.claimed or strategy.beyond_memory or may_be_empty):
        return _undecided(strategies, prop)
    dtypes = {name for certificate in proof.certificates for name in certificate.dtypes}
    preconditions = list(checker.preconditions())
    if "int64" in dtypes:
        preconditions.append("No int64 data overflows.")
    if any(certificate.through_doubles for certificate in proof.certificates):
        preconditions.append("Each size that goes through a float is at most 2^53.")
    notes = [_rounding(dtypes)] if prop == EQUALS_REFERENCE else []
    queries = dict.fromkeys(query for certificate in proof.certificates for query in certificate.queries)
    if strategy.stages.keep_queries:
        queries |= dict.fromkeys(query for each in proof.steps for query in steps.queries(each))
    result = checker.result(
        prop,
        Verdict.UNDECIDED,
        scope=checker.declaration.scope(strategy.space),
        assumptions=runs.assumed(proof.assumptions),
        preconditions=tuple(preconditions),
        notes=(*notes, *_jobs(proof), *_left_out(strategy, prop, proof), *_weaker(strategy, status, proof.method)),
        queries=tuple(queries) if proof.method != "enumerated" else (),
    )
    return proof.verdict_on(result)


def in_job(example: Counterexample, job: Job) -> Counterexample:
    if job == Job():
        return example
    return replace(example, message=job.introduces(example.message), data={**example.data, "job": job.stored()})


def _refuted(strategy: Strategy, prop: str) -> Result:
    status, runs = strategy.statuses[prop], strategy.runs
    assert status.fault
    found = status.fault.shown_by
    if isinstance(found, Counterexample):
        example = replace(found, smallest=not status.left)
    elif prop == KEEPS_PRECISION:
        example = counterexample(runs, found, smallest=not status.left)
    else:
        shrunk = strategy.stages.search.shrink(found)
        example = counterexample(runs, shrunk, smallest=not status.left)
        if shrunk.fault.difference and (origin := strategy.origin_at(shrunk.run.sizes)):
            example = replace(example, origin=origin, file=origin.file, line=origin.line)
    example, preconditions = in_job(example, runs.job), runs.checker.preconditions()
    return runs.checker.result(prop, Verdict.REFUTED, counterexample=example, preconditions=preconditions)


def _undecided(strategies: Sequence[Strategy], prop: str) -> Result:
    space, statuses = strategies[0].space, [each.statuses[prop] for each in strategies]
    strategy = next((each for each in strategies if each.statuses[prop].left), strategies[0])
    status, checker = strategy.statuses[prop], strategy.runs.checker
    unchecked = statuses[0].ledger.jobs_left([each.ledger for each in statuses[1:]])
    left = [*(box for each in statuses for box in each.left), *({**space, "owners": n} for n in unchecked.values())]
    scope, obstacle = _proved_part(space, left), _chief_obstacle(status)
    reason = _placed(strategy, obstacle.diagnostic) if obstacle else _advice(strategy, status)
    if unchecked and not status.left:
        reason = f"it was not checked {min(map(str, unchecked))}, since another property fails; {_MEND_IT}"
    return checker.result(
        prop,
        Verdict.UNDECIDED,
        reason=f"{reason} ({strategy.runs.job})" if strategy is not strategies[0] else reason,
        origin=obstacle.origin if obstacle else None,
        scope=scope and checker.declaration.scope(scope),
    )


def _jobs(proof: Proof) -> list[str]:
    notes = []
    if sizes := Range.of((job.per_node, job.per_node) for job in proof.jobs if job.per_node):
        notes.append(f"It depends on the nodes, so it was also proved for each per_node in {sizes} that fits.")
    state = next(filter(None, (ran.left_behind for ran in proof.processes)), None)
    if any(ran.called_once for ran in proof.processes):
        notes.append("A library refuses to set up its process groups twice, so the function was taken as a whole job.")
    elif state:
        notes.append(f"A call leaves state behind, in {state}, so a second call was proved too, but no later one.")
    return notes


def _placed(strategy: Strategy, diagnostic: Diagnostic) -> str:
    file, line = diagnostic.place if diagnostic.place[0] else strategy.runs.place
    return f"{strategy.runs.checker.shown(file)}:{line}: {diagnostic.text}"


def _rounding(dtypes: set[str]) -> str:
    narrow = sorted(name for name in dtypes if name.startswith(_HALF_PRECISION))
    computes = f"; it computes in {' and '.join(narrow)}" if narrow else ""
    return f"Floats are taken as reals, and their rounding is judged only as far as {KEEPS_PRECISION} goes{computes}."


def _left_out(strategy: Strategy, prop: str, proof: Proof) -> list[str]:
    properties = strategy.runs.declaration.properties
    failing = proof.left_out | {other for other, status in strategy.statuses.items() if status.fault or status.left}
    if prop == KEEPS_PRECISION:  # its audit takes in the inputs on which a result is wrong
        failing -= {EQUALS_REFERENCE}
    earlier = properties[: properties.index(prop)]
    return [f"Sizes and inputs at which {other} fails were left out." for other in earlier if other in failing]


def _weaker(strategy: Strategy, status: Status, method: Method) -> list[str]:
    if method not in _STRONGER:
        return []
    stronger, wider = _STRONGER[method]
    if stronger == "per-owners" and "k" not in strategy.space:
        wider = "all other sizes"
    obstacle = status.obstacles.get(stronger)
    return (
        [f"It could not be proved for {wider} at once: {_placed(strategy, obstacle.diagnostic)}."] if obstacle else []
    )


def _chief_obstacle(status: Status) -> Obstacle | None:
    """What stopped it at a single size. The element prover has the last word, if it could be tried and got to one."""
    if not status.left:
        return None
    whole, elements = status.whole_obstacle, status.obstacles.get("enumerated")
    if whole and (whole.final or (elements and elements.timed_out and not whole.timed_out)):
        return whole
    if whole and elements and ((whole.origin and elements.unrecorded) or elements.diagnostic.text.endswith(_OF_SIZE)):
        return whole
    return Obstacle(status.suspicion) if status.suspicion else elements


def _advice(strategy: Strategy, status: Status) -> str:
    """Where nothing stopped it at any single size."""
    obstacles, space = status.obstacles, strategy.space
    if not status.left:
        return "no input was found on which the reference gives a result"
    if strategy.fails_anyway:
        return f"it got only a short try, since another property is refuted; {_MEND_IT}"
    bounded = "per-owners" in obstacles or "symbolic" not in obstacles
    obstacle = obstacles.get("per-owners") or obstacles.get("symbolic")
    if obstacle is None and boxes.inside(space, strategy.near):
        obstacle = status.whole_obstacle
    parts = [_placed(strategy, obstacle.diagnostic)] if obstacle else []
    mesh = strategy.runs.declaration.mesh
    names = [name for name in space if (name in (mesh or ["owners"]) or bounded) and not (mesh and name == "owners")]
    shorter = {name: boxes.first(space[name], _WIDTHS.get(name, 4)) for name in names}
    changed = {name: sizes for name, sizes in shorter.items() if sizes != space[name]}
    parts.append(explaining.advice(changed, "to have each proved in turn") if changed else "raise --timeout")
    return "; ".join(parts)


def _proved_part(space: Box, left: Sequence[Box]) -> Box:
    """The largest box at the start of the ranges of owners and k in which nothing is left. It may be {}."""
    best: Box = {}
    sizes = space.get("k", _NO_K)
    for owners in islice(space["owners"], 256):
        gaps = [box.get("k", _NO_K).low for box in left if owners in box["owners"]]
        sizes &= Range.between(0, min(gaps) - 1 if gaps else None)
        box = {**space, "owners": space["owners"] & Range.between(0, owners), "k": sizes}
        if sizes and _worth(box) >= _worth(best):
            best = box
    return {name: best[name] for name in space if best}


def _worth(box: Box) -> tuple[bool, float]:
    """One owner alone says little."""
    return (box["owners"].high != 1, (box["k"].count or 1e9) * (box["owners"].count or math.inf)) if box else (False, 0)
