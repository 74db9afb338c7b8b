"""Gives programs to one prover each, and holds what it says against real runs.

The provers are called directly. A check would search for faults first, and so hide a false proof of a plain one.
"""

import importlib.util
import math
import random
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from unittest.mock import patch

import torch

from dpverify.base.errors import Unmodelled
from dpverify.base.ranges import Range
from dpverify.ir import terms
from dpverify.ir.evaluate import evaluate
from dpverify.loading.core.registry import declared_in
from dpverify.parallel.algebra.evaluate import Evaluator
from dpverify.parallel.algebra.polynomials import TooLarge
from dpverify.parallel.capture.recording import extensions
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.elements import all_owners, per_owners
from dpverify.parallel.elements.attempt import Attempt, Setup
from dpverify.parallel.elements.explain import Explainer
from dpverify.parallel.elements.fixed import AtOneSize
from dpverify.parallel.elements.replays import cells_of
from dpverify.parallel.ops.meanings.arrays import positions
from dpverify.parallel.runs import concrete as trial
from dpverify.parallel.witness.search import Search
from tests.parallel.programs import generating
from tests.parallel.programs.running import Run, awkward, carry_out, close
from tests.parallel.programs.warm import WarmRanks

_RUNS = 12  # of each program
_MOST_PATHS = 10
_SECONDS = 120  # for one program
_WRONG_MEANING = re.compile("its model|only while it is recorded")  # the prover itself saw torch do something else


@dataclass
class Report:
    verdicts: Counter = field(default_factory=Counter)  # by method and verdict
    reasons: Counter = field(default_factory=Counter)  # for `undecided`
    disagreements: list = field(default_factory=list)
    missed: int = 0  # undecided programs that a real run showed to be wrong
    runs: int = 0  # of proved programs, on which the reference gave finite values
    evaluated: int = 0  # runs that symbolic records were held against

    def count(self, verdict):
        return sum(count for (_, own), count in self.verdicts.items() if own == verdict)

    def __str__(self):
        verdicts = ", ".join(f"{count} {' '.join(key)}" for key, count in sorted(self.verdicts.items()))
        return "\n".join(
            [
                f"{self.verdicts.total()} programs: {verdicts}",
                f"{self.runs} real runs of proved programs, {self.evaluated} held against symbolic records",
                f"{self.missed} undecided programs failed a real run",
                *(f"undecided {count} times: {reason}" for reason, count in self.reasons.most_common()),
                f"{len(self.disagreements)} disagreements",
                *self.disagreements,
            ]
        )


def judge(programs, folder, report):
    """Adds to the report."""
    module = _load(programs, folder / f"programs_{report.verdicts.total()}.py")
    (declaration,) = declared_in(module)
    with patch.object(trial, "Calls"):  # slow to set up, and warm ranks do without it
        setup = Setup(Search(trial.ConcreteRuns(DistributedChecker(declaration, "on_each_rank"), _SECONDS)), math.inf)
    setup.search.explain = Explainer(setup)
    setup.search.styles = setup.search.styles[:3]  # other data must come from the solver
    extensions.prepare()
    runs = [_runs(number, program) for number, program in enumerate(programs)]
    carry_out(module, [run for own in runs for run in own])
    counterexamples = []
    with WarmRanks(declaration):
        for number, (program, own) in enumerate(zip(programs, runs, strict=True)):
            faults = _judge_one(setup, number, program, own, report)
            counterexamples += [(program, Run(fault.trial.sizes, fault.trial.inputs)) for fault in faults]
    carry_out(module, [run for _, run in counterexamples])
    report.disagreements += [f"{program}\nrefuted, but {run}" for program, run in counterexamples if not run.differs]


def _judge_one(setup, number, program, runs, report):
    """Gives the faults that the prover found."""
    problems = []
    outcome = _prove(setup, number, program, partial(_hold_records, runs, report, problems))
    verdict = "refuted" if outcome.faults else "undecided" if outcome.doubts else "proved"
    report.verdicts[program.method, verdict] += 1
    problems += {doubt.text for doubt in outcome.doubts.values() if _WRONG_MEANING.search(doubt.text)}
    if verdict == "proved":
        report.runs += sum(bool(run.results) for run in runs)
        problems += [f"proved, but {run}" for run in runs if run.differs]
    elif verdict == "undecided":
        report.reasons[next(iter(outcome.doubts.values())).text] += 1
        report.missed += any(run.differs for run in runs)
    report.disagreements += [f"{program}\n{problem}" for problem in problems[:1]]
    return outcome.faults.values()


def _load(programs, path):
    path.write_text(generating.module(programs))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _runs(number, program):
    rng, runs = random.Random(str(program)), []
    for turn in range(_RUNS):
        k = program.k if program.method == "enumerated" else rng.randint(1, 9)
        owners = rng.randint(1, 4) if program.method == "symbolic" else program.owners
        runs.append(Run({"program": number, "k": k, "owners": owners}, awkward(rng, k, owners, turn)))
    return runs


class _Refuted(Exception):
    pass


class _UntilAFault(Attempt):
    def found(self, fault):
        super().found(fault)
        if self.outcome.faults:
            raise _Refuted


def _prove(setup, number, program, cross_check):
    point = {"owners": program.owners, "k": program.k, "program": number}
    free = {"enumerated": (), "per-owners": ("k",), "symbolic": ("k", "owners")}[program.method]
    box = {name: Range.between(1, None) if name in free else Range.between(n, n) for name, n in point.items()}
    sizes = {name: terms.var(name) if name in free else n for name, n in point.items()}
    setup.deadline = time.monotonic() + _SECONDS
    attempt = _UntilAFault(setup, box, setup.trials.declaration.properties)
    try:
        if program.method == "enumerated":
            AtOneSize(attempt, point, _MOST_PATHS).prove()
        else:
            home, prover = (all_owners, "AllOwners") if "owners" in free else (per_owners, "PerOwners")
            with patch.object(home, "cross_check", cross_check):
                getattr(home, prover)(attempt, sizes, {}).prove(1)
    except _Refuted:
        pass
    except Unmodelled as obstacle:
        attempt.doubt(obstacle)
    except (RecursionError, TooLarge):
        attempt.doubt("its values are too long to compare")
    return attempt.outcome


def _hold_records(runs, report, problems, proof, region, choose, _):
    """In place of a proof's own cross-check: every element, on every run whose sizes meet the records' guards."""
    for run in runs:
        if not run.results or not evaluate(region, run.sizes):
            continue
        value = Evaluator(partial(_cell, cells_of(run.inputs)), run.sizes)
        with suppress(_Unknown):
            if not (chosen := choose(run.sizes, value)):
                continue
            pairs = [(chosen.references[0], run.expected, 0), *zip(chosen.ranks, run.results, range(99), strict=False)]
            for replay, real, rank in pairs:
                ours = _evaluated(replay.result, run.sizes, partial(value, variables={"rank": rank}))
                if not close(ours.nan_to_num(1e9, 1e9, 1e9), real.nan_to_num(1e9, 1e9, 1e9)):
                    problems.append(f"a symbolic record of {replay.run.part} gives {ours} {run}")
            report.evaluated += 1
    return 0  # so that the proof asks again for its next records


class _Unknown(Exception):
    """A value rests on something that the record leaves open, such as the position of a maximum."""


def _cell(given, source, index):
    if not source.given:
        raise _Unknown
    return given(source, index)


def _evaluated(array, sizes, value):
    shape = tuple(evaluate(terms.lift(length), sizes) for length in array.shape)
    return torch.tensor([value(array[index]) for index in positions(shape)], dtype=torch.float64).view(shape)
