"""The result that a property comes to, with all that a proof assumes, or what stopped it and what to try."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import islice

from dpverify.base.ranges import Range
from dpverify.base.results import Method, Result, Verdict
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box
from dpverify.loading.decide import explaining
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.declaration import EQUALS_REFERENCE
from dpverify.parallel.strategy import Status, Strategy
from dpverify.parallel.witness.counterexample import counterexample

_HALF_PRECISION = ("float16", "bfloat16", "float8")
_STRONGER: Mapping[Method, tuple[Method, str]] = {
    "per-owners": ("symbolic", "all numbers of owners"),
    "enumerated": ("per-owners", "all k"),
}
_WIDTHS = {"owners": 4, "k": 6}  # of a suggested range
_NO_K = Range.between(1, 1)  # stands in for k where nothing uses it


def result_of(strategy: Strategy, prop: str) -> Result:
    status, setup = strategy.statuses[prop], strategy.setup
    checker = setup.trials.checker
    if status.fault:
        example = counterexample(setup.trials, setup.search.shrink(status.fault), smallest=not status.left)
        return checker.result(prop, Verdict.REFUTED, counterexample=example, preconditions=checker.preconditions())
    if status.left or not (strategy.claimed or strategy.beyond_memory or strategy.refuted):
        scope = _proved_part(strategy.space, status)
        return checker.result(
            prop, Verdict.UNDECIDED, reason=_reason(strategy, status), scope=scope and checker.declaration.scope(scope)
        )
    dtypes = {name for outcome in status.outcomes for name in outcome.dtypes}
    preconditions = [*checker.preconditions(), *["No int64 data overflows."] * ("int64" in dtypes)]
    if any(outcome.through_doubles for outcome in status.outcomes):
        preconditions.append("Each size that goes through a float is at most 2^53.")
    return checker.result(
        prop,
        Verdict.PROVED,
        method=status.method,
        scope=checker.declaration.scope(strategy.space),
        assumptions=setup.trials.assumed(remark for outcome in status.outcomes for remark in outcome.assumptions),
        preconditions=tuple(preconditions),
        notes=(*_rounding(dtypes) * (prop == EQUALS_REFERENCE), *_left_out(strategy, prop), *_weaker(strategy, status)),
        queries=status.queries if status.method != "enumerated" else (),
    )


def _placed(strategy: Strategy, remark: Diagnostic) -> str:
    file, line = remark.place if remark.place[0] else strategy.setup.place
    return f"{strategy.setup.trials.checker.shown(file)}:{line}: {remark.text}"


def _rounding(dtypes: set[str]) -> tuple[str, ...]:
    narrow = sorted(name for name in dtypes if name.startswith(_HALF_PRECISION))
    return (
        f"Rounding and overflow of floats are not judged{'; it computes in ' * bool(narrow)}{' and '.join(narrow)}.",
    )


def _left_out(strategy: Strategy, prop: str) -> list[str]:
    properties = strategy.setup.trials.declaration.properties
    earlier = [other for other in properties[: properties.index(prop)] if other in strategy.statuses]
    failing = [other for other in earlier if strategy.statuses[other].fault or strategy.statuses[other].left]
    return [f"Sizes and inputs at which {other} fails were left out." for other in failing]


def _weaker(strategy: Strategy, status: Status) -> list[str]:
    stronger, wider = _STRONGER.get(status.method, (status.method, ""))
    doubt = status.doubts.get(stronger)
    if stronger == "per-owners" and "k" not in strategy.space:
        wider = "all other sizes"
    return [f"It could not be proved for {wider} at once: {_placed(strategy, doubt)}."] if wider and doubt else []


def _reason(strategy: Strategy, status: Status) -> str:
    doubts, space = status.doubts, strategy.space
    if not status.left:
        return "no input was found on which the reference gives a result"
    if doubt := status.suspicion or doubts.get("enumerated"):
        return _placed(strategy, doubt)
    if strategy.fails_anyway:
        return "it got only a short try, since another property is refuted; mend that, or select this one with --only"
    bounded = "per-owners" in doubts or "symbolic" not in doubts
    doubt = doubts.get("per-owners") or doubts.get("symbolic")
    parts = [_placed(strategy, doubt)] if doubt else []
    mesh = strategy.setup.trials.declaration.mesh
    names = [name for name in space if (name in (mesh or ["owners"]) or bounded) and not (mesh and name == "owners")]
    shorter = {name: boxes.first(space[name], _WIDTHS.get(name, 4)) for name in names}
    changed = {name: sizes for name, sizes in shorter.items() if sizes != space[name]}
    parts.append(explaining.advice(changed, "to have each proved in turn") if changed else "raise --timeout")
    return "; ".join(parts)


def _proved_part(space: Box, status: Status) -> Box:
    """The largest box at the start of the ranges of owners and k in which nothing is left. It may be {}."""
    best: Box = {}
    sizes = space.get("k", _NO_K)
    for owners in islice(space["owners"], 256):
        gaps = [box.get("k", _NO_K).low for box in status.left if owners in box["owners"]]
        sizes &= Range.between(0, min(gaps) - 1 if gaps else None)
        box = {**space, "owners": space["owners"] & Range.between(0, owners), "k": sizes}
        if sizes and _worth(box) >= _worth(best):
            best = box
    return {name: best[name] for name in space if best}


def _worth(box: Box) -> tuple[bool, float]:
    """One owner alone says little."""
    return (box["owners"].high != 1, (box["k"].count or 1e9) * (box["owners"].count or math.inf)) if box else (False, 0)
