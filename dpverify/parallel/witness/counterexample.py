"""Turns a confirmed fault into what a report shows, and runs a stored one again."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.results import Counterexample, assignments
from dpverify.loading.core import boxes
from dpverify.parallel.capture.ranks.backends import BACKENDS
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.declaration import EQUALS_REFERENCE, KEEPS_PRECISION
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.concrete import ConcreteRun, ConcreteRuns, Inputs, show, show_both
from dpverify.parallel.runs.difference import elements
from dpverify.parallel.witness.confirm import Confirmed, Explain, judge
from dpverify.parallel.witness.script import script
from dpverify.parallel.witness.timelines import timeline

_MOST_ELEMENTS = 24  # of an input that is shown whole
_MOST_PARAMETERS = 4  # of a module whose parameters are shown one by one


def counterexample(runs: ConcreteRuns, found: Confirmed, *, smallest: bool) -> Counterexample:
    run, fault, explanation = found.run, found.fault, found.explanation
    file, line = (explanation and explanation.place) or fault.place
    message, difference = fault.message, fault.difference
    backend = BACKENDS.get((run.outcome.backend if run.outcome else None) or "")
    named = runs.job.backend or any(each.title in message for each in BACKENDS.values())
    if backend and not named and found.prop != EQUALS_REFERENCE:
        message = f"on {backend.title}, {message}"
    if explanation and explanation.found:
        message += f": rank {fault.rank} has {explanation.found}, and the reference {explanation.expected}"
    if difference and (
        quirk := next((rank_result.quirk for rank_result in run.rank_results if rank_result.quirk), None)
    ):
        message += f"; at {runs.checker.shown(quirk.place[0])}:{quirk.place[1]}, {quirk.text}"
    if skew := _skew_behind(runs, found):
        message += f"; at {runs.checker.shown(skew.place[0])}:{skew.place[1]}, {skew.text}"
    inputs = {name: samples.stored(tensor) for name, tensor in run.inputs.items()}
    ours, theirs = show_both(difference) if difference else (None, None)
    return Counterexample(
        runs.declaration.shown(run.sizes),
        runs.checker.shown(file),
        line,
        message,
        smallest=smallest,
        cell=difference.cell if difference else None,
        expected=theirs,
        found=ours,
        call=script(runs, found, poisons=_needs_poison(runs, found)),
        inputs=_inputs_shown(run.inputs),
        timeline=timeline(run.outcome, fault.rank),
        data={
            "inputs": inputs,
            "junk": samples.stored_number(run.poison),
            **({"narrows": True} if found.narrows else {}),
        },
    )


def _skew_behind(runs: ConcreteRuns, found: Confirmed) -> Diagnostic | None:
    """The read of a clock or of a set's order, if the fault goes once all ranks have the same."""
    run = found.run
    skew = next((each.skew for each in reversed(run.rank_results) if each.skew), None)
    if not skew or found.prop == KEEPS_PRECISION:
        return None
    alike = copy.copy(runs)
    alike.job = replace(runs.job, alike=True)
    return None if found.prop in alike.run(run.sizes, run.inputs, poison=run.poison).faults else skew


def _needs_poison(runs: ConcreteRuns, found: Confirmed) -> bool:
    """Whether the fault looks any different where unwritten memory holds zeros."""
    run, fault = found.run, found.fault
    assert run.outcome
    if found.prop == KEEPS_PRECISION or not any(
        rank_result.allocated or rank_result.exposed for rank_result in run.outcome.ranks
    ):
        return False
    again = runs.run(run.sizes, run.inputs, poison=0.0)
    if again.outcome and fault.difference and fault.difference.index is not None:
        with contextlib.suppress(LookupError):
            value, _ = elements(again.comparisons, fault.rank, fault.difference)
            return repr(value) != repr(fault.difference.found)
    return again.faults.get(found.prop) != fault


def _inputs_shown(inputs: Inputs) -> dict[str, str]:
    """A module with many parameters gets one line for all. The script has their values."""
    owned: dict[str, list[str]] = {}
    for name in inputs:
        owned.setdefault(name.partition(".")[0], []).append(name)
    shown = {}
    for owner, names in owned.items():
        if len(names) > _MOST_PARAMETERS:
            shown[owner] = f"{len(names)} parameters with {sum(inputs[name].numel() for name in names):,} elements"
        else:
            shown |= {name: _shown(inputs[name]) for name in names}
    return shown


def _shown(tensor: Any) -> str:
    def nested(values: Any) -> str:
        return f"[{', '.join(map(nested, values))}]" if isinstance(values, list) else show(values)

    shape = f"of shape {tuple(tensor.shape)}"
    if 0 < tensor.numel() <= _MOST_ELEMENTS:
        return nested(tensor.tolist())
    values = samples.stored(tensor)["values"]
    if len(set(values)) <= 1:
        return f"all {show(values[0])}, {shape}" if values else f"empty, {shape}"
    return f"{', '.join(map(show, values[:8]))}, ..., {shape}"


def replay(
    runs: ConcreteRuns,
    prop: str,
    stored: Counterexample,
    explain: Explain | None = None,
    further: Callable[[ConcreteRun], Confirmed | None] = lambda run: None,
) -> Counterexample | None:
    """How the stored case fails now, or None if it does not. Raises Unmodelled if it could not be run.

    `further` judges a run in which no property up to this one fails.
    """
    made, name = runs.declaration, runs.checker.name
    sizes = made.point_of(stored.values)
    if not boxes.holds(made.sizes, sizes) or not runs.admitted([sizes]):
        return None  # the function no longer claims anything at this size
    if not runs.fits(sizes):
        raise Unmodelled(f"{name} could not be run at {assignments(stored.values)}: it would not fit in memory")
    given, declared = stored.data.get("inputs"), runs.inputs(sizes)
    for key, (shape, _, _) in runs.tensors(sizes).items():
        if not isinstance(given, dict) or not isinstance(given.get(key), dict) or given[key].get("shape") != [*shape]:
            raise InputError(f"the stored counterexample of {name} has no input {key!r} of shape {shape}")
    inputs = {key: samples.restored(each, stored.data["inputs"][key]) for key, each in declared.items()}
    if not all(samples.within(each, sizes, inputs[key]) for key, each in declared.items()):
        return None
    poison = stored.data.get("junk")
    run = runs.run(sizes, inputs, poison=float(poison if isinstance(poison, int | float) else "nan"))
    if run.stopped:
        raise Unmodelled(f"{name} could not be run at {assignments(stored.values)}: {run.stopped.text}")
    # A property is not judged where an earlier one fails, and that is no mending.
    earlier = made.properties[: made.properties.index(prop) + 1]
    found = next(filter(None, (judge(runs, run, each, explain) for each in earlier)), None) or further(run)
    return counterexample(runs, found, smallest=stored.smallest) if found else None
