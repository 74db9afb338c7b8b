"""The ways in which two parts of dpverify can disagree about one run. Each function says how, or gives None."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from dpverify import exec as executor
from dpverify.ir.evaluate import evaluate
from dpverify.ir.program import Program
from dpverify.ir.terms import Term, var
from dpverify.ir.unroll import Cell, ProgramFault
from dpverify.listings.prover.lower import Steps
from dpverify.listings.prover.summary import UNKNOWN, Last, Place, Summary
from dpverify.listings.witness.execution import Execution, Filling, Runner


def paths(program: Program, sizes: Mapping[str, int], filling: Filling, seed: int) -> str | None:
    """The executor's plain path against its vectorised one."""

    def attempt(run: Runner) -> Execution | str:
        try:
            return Execution(program, sizes, filling, seed, run)
        except ProgramFault as fault:
            return str(fault)

    plain, fast = attempt(executor.run_plain), attempt(partial(executor.run, eager=True))
    if isinstance(plain, str) or isinstance(fast, str):
        said = [outcome if isinstance(outcome, str) else "no fault" for outcome in (plain, fast)]
        return None if plain == fast else f"the executor's plain path gives {said[0]}, its vectorised path {said[1]}"
    for region, words in plain.after.items():
        for copy, word in np.argwhere(~executor.same_words(words, fast.after[region])):
            return f"the executor's two paths leave different words in {Cell(region, int(copy), int(word))}"
    for name, frames in plain.inputs.items():
        others = fast.inputs[name]
        if len(frames) != len(others) or not all(map(np.all, map(executor.same_words, frames, others))):
            return f"the executor's two paths hand `{name}` different frames"
    return None


class Reading:
    """The prover's summary of a program's final memory, ready to be evaluated at any size."""

    def __init__(self, steps: Steps, regions: Iterable[str], *, thorough: bool) -> None:
        self.summaries = {region: Summary(steps, thorough=thorough) for region in regions}
        place = var("cell's copy"), var("cell's word")
        self.terms = {region: summary.final(Place(region, *place)) for region, summary in self.summaries.items()}

    def against(self, execution: Execution) -> str | None:
        """The summary against what the executor left. A value that the summary leaves unknown is passed over."""
        for region, summary in self.summaries.items():
            for (copy, word), left in np.ndenumerate(execution.after[region]):
                values = _TrueValues(execution.values | {"cell's copy": copy, "cell's word": word}, summary.lasts)
                if not all(evaluate(fact, values) for fact in summary.facts):
                    return f"the prover supposes something false of {Cell(region, copy, word)}"
                try:
                    summarised = evaluate(self.terms[region], values)
                except _Unknown:
                    continue
                if not executor.same_words(np.array([summarised]), np.array([left]))[0]:
                    cell = Cell(region, copy, word)
                    return f"the prover's summary of {cell} comes to {summarised:#x}, but the executor left {left:#x}"
        return None


class _Unknown(Exception):
    pass


class _TrueValues(dict[str, Any]):
    """Values, with each of the summary's fresh variables found on demand by trying every round."""

    def __init__(self, values: Mapping[str, Any], lasts: list[Last]) -> None:
        super().__init__(values)
        self.lasts = lasts

    def __missing__(self, name: str) -> int:
        if name.startswith(UNKNOWN):
            raise _Unknown
        last = next(last for last in self.lasts if last.variable.data == name)
        for outer in last.hit.free:  # an outer loop's round must be fixed before this one's is varied
            if any(outer is other.variable for other in self.lasts) and _number(outer) < _number(last.variable):
                self[outer.data] = self[outer.data]
        rounds = reversed(range(evaluate(last.limit, self)))
        self[name] = next((i for i in rounds if evaluate(last.hit, _TrueValues(self | {name: i}, self.lasts))), -1)
        return int(self[name])


def _number(variable: Term) -> int:
    """Fresh variables are numbered as they are made, and an outer loop's is made first."""
    return int(variable.data.removeprefix("last"))
