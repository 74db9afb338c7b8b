"""The paths that have been recorded at one size, and inputs that take another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from dpverify.base.errors import Unmodelled
from dpverify.loading.core.boxes import Point
from dpverify.parallel.algebra.cases import Cases
from dpverify.parallel.algebra.evaluate import Evaluator
from dpverify.parallel.algebra.expressions import Expr, all_of
from dpverify.parallel.algebra.polynomials import TooLarge
from dpverify.parallel.algebra.prove import Coverage, OpenObligation
from dpverify.parallel.algebra.routings import Routings
from dpverify.parallel.elements.replays import cells_of
from dpverify.parallel.elements.splicing import spliced
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.concrete import ConcreteRuns, Inputs

_DRAWS = 3  # of each style, when the solver offers no data for a path
_SPLICED, _BASES = 48, 4  # ordinary draws to take tokens from, and how many of them to try the rest of


class Paths:
    """Where the code counts its choices, a proof by cases is tried first, until it fails once."""

    def __init__(self, runs: ConcreteRuns, sizes: Point) -> None:
        self._runs, self._sizes, self._declared = runs, sizes, runs.inputs(sizes)
        self._pool = self._samples()
        self._coverage = Coverage()
        self._routings: Routings | None = Routings()
        self._paths: list[Expr] = []
        self._sorted = 0  # how many of them the proof by cases has taken in
        self._cases_may_show_equal = True
        self._left: Cases | None = None  # the cases for which inputs were last made
        self._bases = 0  # how many draws are used up

    def _samples(self) -> Iterator[Inputs]:
        styles = self._runs.styles * _DRAWS
        drawn = (samples.make(self._declared, self._sizes, style, seed) for seed, style in enumerate(styles))
        return (inputs for inputs in drawn if inputs is not None)

    def first(self) -> Inputs | None:
        return next(self._pool, None)

    def add(self, path: Sequence[Expr]) -> None:
        self._paths.append(all_of(path))

    def shows_equal(self, path: Expr, pairs: Sequence[tuple[Expr, Expr]]) -> bool:
        try:
            self._cases_may_show_equal = bool(
                self._routings and self._cases_may_show_equal and self._routings.are_equal(path, pairs)
            )
        except TooLarge:
            self._cases_may_show_equal = False
        return self._cases_may_show_equal

    def differing(self) -> Inputs | None:
        """Inputs with the routing on which a proof by cases failed, if one just has. It may be too rare to be drawn."""
        routings = self._routings
        if not (routings and routings.differing and self._draws):
            return None
        wanted, routings.differing = routings.differing, None
        return spliced(routings, wanted, self._draws[0], self._draws)

    def uncovered(self) -> Inputs | None:
        """Inputs that take a new path; None if there are none."""
        if routings := self._by_cases():
            if routings.is_covered:
                return None
            if inputs := self._spliced(routings):
                return inputs
            self._routings = None
        return self._solved()

    def _by_cases(self) -> Routings | None:
        try:
            if self._routings and self._routings.cover(self._paths[self._sorted :]):
                self._sorted = len(self._paths)
                return self._routings
        except TooLarge:
            self._routings = None
        return None

    @cached_property
    def _draws(self) -> list[Inputs]:
        drawn = (samples.make(self._declared, self._sizes, seed=seed) for seed in range(_SPLICED))
        return [inputs for inputs in drawn if inputs is not None]

    def _spliced(self, routings: Routings) -> Inputs | None:
        if routings.left is self._left:  # rounding sent the last inputs another way, so these must differ
            self._bases += 1
        self._left = routings.left
        for at in range(self._bases, min(_BASES, len(self._draws))):
            if inputs := spliced(routings, routings.left, self._draws[at], self._draws[at:]):
                return inputs
        return None

    def _is_new(self, inputs: Inputs) -> bool:
        return not any(map(Evaluator(cells_of(inputs)), self._paths))

    def _solved(self) -> Inputs | None:
        coverage, known = self._coverage, len(self._coverage)
        for path in self._paths[len(coverage.paths) :]:
            coverage.add(path)
        again = len(coverage) == known  # the solver's last suggestion took no new path
        if (obligation := coverage.uncovered(linear=True)) is None:
            return None
        if not again and (inputs := self._suggested(obligation)):
            return inputs
        if inputs := next(filter(self._is_new, self._pool), None):
            return inputs
        if (obligation := coverage.uncovered(linear=False)) is None:
            return None
        if not again and (inputs := self._suggested(obligation)):
            return inputs
        raise Unmodelled("some data may take a branch that no run was found to take")

    def _suggested(self, obligation: OpenObligation) -> Inputs | None:
        if obligation.data is None:
            return None
        return samples.with_elements(self._declared, self._sizes, obligation.data)
