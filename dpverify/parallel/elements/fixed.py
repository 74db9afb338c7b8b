"""A proof at one size, for all data: a recorded run for each path, until no data is left that takes another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from dpverify.base.errors import Unmodelled
from dpverify.loading.core import boxes
from dpverify.parallel.algebra.comparing import Equality
from dpverify.parallel.algebra.expressions import Expr, all_of
from dpverify.parallel.capture.ranks.memory import dtype_name
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.certificate.evidence import Case, Failure, Unclaimed, summaries
from dpverify.parallel.declaration import COLLECTIVES_MATCH, EQUALS_REFERENCE, NO_ERROR
from dpverify.parallel.elements.attempt import NOT_SHOWN, Attempt, Cases, Suspect, require_usable
from dpverify.parallel.elements.auditing import audit
from dpverify.parallel.elements.paths import Paths
from dpverify.parallel.elements.replays import Replayed, admits, sides
from dpverify.parallel.runs.concrete import TOO_LARGE, ConcreteRun
from dpverify.parallel.runs.pairing import Misfit

_SAYS = "On one path, each rank's result equals the reference's."
_DIFFERS = "its result differs from the reference's, but only while it is recorded"


class AtOneSize:
    def __init__(self, attempt: Attempt, most_paths: int, *, past_rounding: bool = False, opaque: bool = False) -> None:
        """Results that differ in a recorded run are left as a suspect, unless they are known to do so by rounding.

        With `opaque` it goes past operators that are not modelled, and can prove only collectives-match.
        """
        self._opaque = opaque
        self._attempt, self._most_paths, self._past_rounding = attempt, most_paths, past_rounding
        self._sizes = boxes.corner(attempt.box)
        self._paths = Paths(attempt.runs, self._sizes)

    def _wanted(self) -> list[str]:
        attempt = self._attempt
        limits = {prop: attempt.limits.get(prop, ()) for prop in attempt.open}
        return [prop for prop in limits if all(boxes.before(attempt.box, limit) for limit in limits[prop])]

    def prove(self) -> Cases:
        attempt = self._attempt
        if not attempt.runs.fits(self._sizes):
            raise Unmodelled(TOO_LARGE)
        inputs = self._paths.first()
        if inputs is None:
            raise Unmodelled("no input was found within the declared bounds")
        cases = []
        for _ in range(self._most_paths):
            run = attempt.recordings.with_data(self._sizes, inputs, attempt.seconds_left(), self._opaque)
            failure = self._note_faults(run)
            replayed = self._replay(run)
            cases.append(self._case(run, replayed, failure))
            if not self._wanted():
                return cases
            if (inputs := self._paths.uncovered()) is None:
                self._refuse_if_always_excused(cases)
                return cases
        groups = [each for each in (replayed.requires, *replayed.references, replayed.ranks) if each]
        attempt.unfinished = not attempt.obstacles
        place = next((branch.place for each in reversed(groups) for branch in each.run.branches), attempt.place)
        raise Unmodelled(f"branches on data give more than {self._most_paths} paths", *place)

    def _note_faults(self, run: ConcreteRun) -> Failure | None:
        """Being recorded may be what made it fail, so each fault is only a suspect."""
        attempt, failure = self._attempt, None
        attempt.claimed |= run.claimed
        error = next((each.error for each in run.rank_results if each.error), None) or Diagnostic(
            "fails", attempt.place
        )
        reason = Diagnostic(f"it {error.text}, but only while it is recorded", error.place)
        for prop in run.faults.keys() & {NO_ERROR, COLLECTIVES_MATCH}:
            failure = Failure(prop, run.sizes)
            attempt.suspect(Suspect(run.sizes, prop, reason, run.inputs, failure=failure))
        if fault := run.faults.get(EQUALS_REFERENCE):
            in_values = fault.difference is not None and fault.difference.index is not None
            if in_values and self._past_rounding:
                attempt.suspect(Suspect(run.sizes, inputs=run.inputs))
            else:
                differs = Diagnostic(_DIFFERS, attempt.place)
                attempt.suspect(Suspect(run.sizes, EQUALS_REFERENCE, differs, run.inputs, may_be_rounding=in_values))
        raised = any(each.error for each in run.references)
        if raised and not _obstacle_in(run):
            if attempt.declaration.reference is None:
                attempt.suspect(Suspect(run.sizes, inputs=run.inputs))
                raise Unmodelled(f"on one rank it {error.text}", *error.place)
            plain = attempt.runs.run(run.sizes, run.inputs, seconds=attempt.seconds_left())
            if not any(each.error for each in plain.references):
                raise Unmodelled(reason.text, *reason.place)
        return failure

    def _replay(self, run: ConcreteRun) -> Replayed:
        if obstacle := _obstacle_in(run):
            self._attempt.unrecorded = True
            raise Unmodelled(obstacle.text, *obstacle.place)
        require_usable(run.rank_results)
        if run.stopped:
            raise Unmodelled(run.stopped.text, *run.stopped.place)
        return Replayed.of(run, self._attempt.runs.inputs(run.sizes))

    def _case(self, run: ConcreteRun, replayed: Replayed, failure: Failure | None) -> Case | Unclaimed:
        """What holds for all data that takes this run's path."""
        given: list[Expr] = []
        if replayed.requires:
            holds = admits(replayed.requires.replays[0].result)
            given = [*replayed.requires.path, holds]
            self._paths.add([*given[:-1], ~holds])
        if not replayed.references:
            return Unclaimed("not admitted", summaries(run.rank_results))
        given += [condition for reference in replayed.references for condition in reference.path]
        assert replayed.ranks and run.outcome
        excused = any(each.error for each in run.references)
        # Where the reference raises, only the collectives are in question.
        path = given if excused and COLLECTIVES_MATCH not in self._attempt.open else [*given, *replayed.ranks.path]
        references = [each.replays[0] for each in replayed.references]
        self._paths.add(path)
        self._attempt.dtypes.update(map(dtype_name, replayed.ranks.run.dtypes))
        case = Case(
            summaries(run.outcome.ranks),
            summaries([*filter(None, [run.requires]), *run.references]),
            never_raises=not self._opaque,  # the path has each meaning's conditions, so other data takes another
            calls_match=run.outcome.mismatch is None,
            failure=failure,
            audit=None if failure or excused else audit(self._attempt, replayed.ranks.replays, references),
            excused=excused,
        )
        if EQUALS_REFERENCE in self._wanted() and not failure and not excused:
            return self._with_equality(case, replayed, path)
        return case

    def _with_equality(self, case: Case, replayed: Replayed, path: Sequence[Expr]) -> Case:
        attempt, comparisons = self._attempt, replayed.paired()
        if isinstance(comparisons, Misfit):
            attempt.give_up(_DIFFERS, EQUALS_REFERENCE)
            return case
        pairs = (zip(a.cells(), b.cells(), strict=True) for a, b in map(sides, comparisons))
        listed = list(dict.fromkeys(chain.from_iterable(pairs)))
        by_cases = self._paths.shows_equal(all_of(path), listed)
        if inputs := self._paths.differing():
            attempt.suspect(Suspect(self._sizes, inputs=inputs))
        if not by_cases and (obligation := Equality(_SAYS, path, listed).prove()):
            reason = Diagnostic(NOT_SHOWN, listed[obligation.pair][0].place or attempt.place)
            attempt.suspect(Suspect(self._sizes, EQUALS_REFERENCE, reason, data=obligation.data))
            return case
        keys = frozenset(comparison.key for comparison in comparisons)
        return replace(case, compared=keys, equal=keys)

    def _refuse_if_always_excused(self, cases: Cases) -> None:
        claimed = [case for case in cases if isinstance(case, Case)]
        if claimed and all(case.excused for case in claimed) and not self._opaque:
            error = next(each.error for each in claimed[0].others if each.error)
            raise self._attempt.runs.always_raises(error, self._sizes)


def _obstacle_in(run: ConcreteRun) -> Diagnostic | None:
    return next((each.record.obstacle for each in run.rank_results if each.record and each.record.obstacle), None)
