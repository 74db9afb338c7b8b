"""Turns a confirmed fault into what a report shows, and runs a stored one again."""

from __future__ import annotations

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.results import Counterexample, assignments
from dpverify.python.core import boxes
from dpverify.python.kinds.distributed import samples
from dpverify.python.kinds.distributed.confirm import Confirmed, Explain, judge
from dpverify.python.kinds.distributed.trial import Trials, show


def counterexample(trials: Trials, found: Confirmed, *, smallest: bool) -> Counterexample:
    trial, fault, explanation = found.trial, found.fault, found.explanation
    file, line = (explanation and explanation.place) or fault.place
    message, difference = fault.message, fault.difference
    if explanation and explanation.found:
        message += f": rank {fault.rank} has {explanation.found}, and the reference {explanation.expected}"
    inputs = {name: samples.stored(tensor) for name, tensor in trial.inputs.items()}
    return Counterexample(
        boxes.k_first(trial.sizes),
        trials.checker.shown(file),
        line,
        message,
        smallest=smallest,
        cell=difference.cell if difference else None,
        expected=show(difference.expected) if difference else None,
        found=show(difference.found) if difference else None,
        data={"inputs": inputs, "junk": samples.stored_number(trial.junk)},
    )


def replay(trials: Trials, prop: str, stored: Counterexample, explain: Explain | None = None) -> Counterexample | None:
    """How the stored case fails now, or None if it does not. Raises Unmodelled if it could not be run."""
    made, name = trials.declaration, trials.checker.name
    sizes = {size: stored.values[size] for size in made.sizes}
    if not boxes.holds(made.sizes, sizes) or not trials.admitted([sizes]):
        return None  # the function no longer claims anything at this size
    if not trials.fits(sizes):
        raise Unmodelled(f"{name} could not be run at {assignments(stored.values)}: it would not fit in memory")
    given, shapes = stored.data.get("inputs"), trials.shapes(sizes)
    for key, shape in shapes.items():
        if not isinstance(given, dict) or not isinstance(given.get(key), dict) or given[key].get("shape") != [*shape]:
            raise InputError(f"the stored counterexample of {name} has no input {key!r} of shape {shape}")
    inputs = {key: samples.restored(each, stored.data["inputs"][key]) for key, each in made.inputs.items()}
    if not all(samples.within(each, sizes, inputs[key]) for key, each in made.inputs.items()):
        return None
    junk = stored.data.get("junk")
    trial = trials.run(sizes, inputs, junk=float(junk if isinstance(junk, int | float) else "nan"))
    if trial.stopped:
        raise Unmodelled(f"{name} could not be run at {assignments(stored.values)}: {trial.stopped.text}")
    # A property is not judged where an earlier one fails, and that is no mending.
    earlier = made.properties[: made.properties.index(prop) + 1]
    found = next(filter(None, (judge(trials, trial, each, explain) for each in earlier)), None)
    return counterexample(trials, found, smallest=stored.smallest) if found else None
