"""A proof at one size, for all data: a recorded run for each path, until no data is left that takes another."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

from dpverify.base.errors import Unmodelled
from dpverify.loading.core.boxes import Point
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.evaluate import Evaluator
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.algebra.prove import Claim, Coverage, prove
from dpverify.parallel.capture.ranks.memory import dtype_name
from dpverify.parallel.capture.recording.recorder import Recorder
from dpverify.parallel.declaration import EQUALS_REFERENCE
from dpverify.parallel.elements.attempt import Attempt, Setup
from dpverify.parallel.elements.replays import Replayed, admits, arrays, cells_of, sides
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.concrete import ConcreteRun, Inputs
from dpverify.parallel.runs.pairing import Misfit

_DRAWS = 3  # of each style, when the solver offers no data for a path


def recorded(setup: Setup, sizes: Point, inputs: Inputs, seconds: float) -> ConcreteRun:
    while True:
        observer = partial(Recorder, own=setup.own_modules, converters=frozenset(setup.converters))
        trial = setup.trials.run(sizes, inputs, observer, seconds)
        if not setup.learn(trial.endings):
            return trial


class AtOneSize:
    def __init__(self, attempt: Attempt, sizes: Point, most_paths: int) -> None:
        self._attempt, self._sizes, self._most_paths = attempt, sizes, most_paths
        self._coverage = Coverage()
        self._pool = self._samples()

    def _samples(self) -> Iterator[Inputs]:
        styles, declared = self._attempt.setup.search.styles, self._attempt.trials.inputs(self._sizes)
        drawn = (samples.make(declared, self._sizes, style, seed) for seed, style in enumerate(styles * _DRAWS))
        return (inputs for inputs in drawn if inputs is not None)

    def _undecided(self) -> list[str]:
        return [prop for prop in self._attempt.open if prop not in self._attempt.outcome.faults]

    def prove(self) -> None:
        attempt = self._attempt
        if not attempt.trials.fits(self._sizes):
            raise Unmodelled("its ranks would not fit in memory")
        inputs = next(self._pool, None)
        if inputs is None:
            raise Unmodelled("no input was found within the declared bounds")
        for _ in range(self._most_paths):
            known = len(self._coverage)
            replayed = self._judge(recorded(attempt.setup, self._sizes, inputs, attempt.seconds_left()))
            if not self._undecided() or (inputs := self._uncovered(len(self._coverage) == known)) is None:
                return
        groups = [each for each in (replayed.requires, *replayed.references, replayed.ranks) if each]
        attempt.outcome.unfinished = not attempt.outcome.doubts
        place = next((turn.place for each in reversed(groups) for turn in each.run.turns), attempt.place)
        raise Unmodelled(f"branches on data give more than {self._most_paths} paths", *place)

    def _judge(self, trial: ConcreteRun) -> Replayed:
        """Decides the properties for all data that takes this run's path."""
        attempt = self._attempt
        attempt.outcome.claimed |= trial.claimed
        raised = any(ending.error for ending in trial.references)
        if trial.faults or raised:  # being recorded may be what made it fail
            plain, refuted = attempt.run(trial.sizes, trial.inputs)
            real = refuted.keys() >= trial.faults.keys() - {EQUALS_REFERENCE} and not (raised and plain.outcome)
            if not real and not any(ending.record and ending.record.obstacle for ending in trial.endings):
                error = next((ending.error for ending in trial.endings if ending.error), None)
                text, place = (error.text, error.place) if error else ("fails", attempt.place)
                raise Unmodelled(f"it {text}, but only while it is recorded", *place)
        attempt.take_note(trial.endings)
        if trial.stopped:
            raise Unmodelled(trial.stopped.text, *trial.stopped.place)
        replayed = Replayed.of(trial, attempt.trials.inputs(trial.sizes))
        given: list[Expr] = []
        if replayed.requires:
            holds = admits(replayed.requires.replays[0].result)
            given = [*replayed.requires.path, holds]
            self._coverage.add([*given[:-1], ~holds])
        given += [condition for reference in replayed.references for condition in reference.path]
        if replayed.ranks is None:
            if replayed.references:
                self._coverage.add(given)
            return replayed
        results = [each.replays[0].result for each in replayed.references]
        finite = list({cell: None for result in results for array in arrays(result) for cell in array.cells()})
        path = [*given, *replayed.ranks.path]
        if path or not trial.claimed:
            self._coverage.add([*given, ~ex.all_of(map(ex.is_finite, finite))])
        if trial.claimed:
            self._coverage.add(path)
            attempt.outcome.dtypes.update(map(dtype_name, replayed.ranks.run.dtypes))
            if EQUALS_REFERENCE in self._undecided() and trial.faults.keys() <= {EQUALS_REFERENCE}:
                self._equality(trial, replayed, Claim(_SAYS, path, finite))
        return replayed

    def _equality(self, trial: ConcreteRun, replayed: Replayed, claim: Claim) -> None:
        assert replayed.ranks and trial.outcome
        attempt = self._attempt
        comparisons = replayed.paired()
        if isinstance(comparisons, Misfit) or any(ending.race for ending in trial.outcome.ranks):
            attempt.doubt("its result differs from the reference's, but only while it is recorded", EQUALS_REFERENCE)
            return
        pairs = (zip(a.cells(), b.cells(), strict=True) for a, b in map(sides, comparisons))
        listed = list(dict.fromkeys(chain.from_iterable(pairs)))
        doubt = prove(Claim(claim.says, claim.given, claim.finite, listed))
        if doubt and not attempt.look(self._sizes, EQUALS_REFERENCE, doubt.data):
            place = listed[doubt.pair][0].place or attempt.place
            attempt.doubt(Unmodelled(NOT_SHOWN, *place), EQUALS_REFERENCE)

    def _uncovered(self, again: bool) -> Inputs | None:
        """Inputs that take a new path; None if there are none. `again` says that the last ones did not."""
        coverage, attempt = self._coverage, self._attempt
        doubt = coverage.uncovered(linear=True)
        if doubt is None:
            return None
        if doubt.data is not None and not again and (inputs := attempt.inputs_with(self._sizes, doubt.data)):
            return inputs
        for inputs in self._pool:
            if not any(map(Evaluator(cells_of(inputs)), coverage.paths)):
                return inputs
        if (doubt := coverage.uncovered(linear=False)) is None:
            return None
        if doubt.data is not None and not again and (inputs := attempt.inputs_with(self._sizes, doubt.data)):
            return inputs
        raise Unmodelled("some data may take a branch that no run was found to take")


_SAYS = "On one path, each rank's result equals the reference's."
NOT_SHOWN = "a value computed here could not be shown equal to the reference's, though no run showed a difference"
