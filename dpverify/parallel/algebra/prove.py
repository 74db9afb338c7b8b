"""Proves that expressions are equal for all data, or finds data on which they may not be.

Normal forms come first, factored and then expanded. Where they differ, the proof is split on the conditions that they
hide, and what is left goes to the solver.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra.assumptions import Assumptions
from dpverify.parallel.algebra.atoms import Algebra
from dpverify.parallel.algebra.expressions import Expr, Source
from dpverify.parallel.algebra.normalise import Normaliser
from dpverify.parallel.algebra.polynomials import ONE, ZERO, Atom, Poly, TooLarge
from dpverify.parallel.algebra.scopes import Scope, Split
from dpverify.parallel.algebra.smtlib import Script
from dpverify.solver.scripts import decide_script

Elements: TypeAlias = Mapping[tuple[str, tuple[int, ...]], Fraction | float]  # values, by an input's name and an index

_MOST_SPLITS = 6
_LINEAR_BUDGET, _EXACT_BUDGET = 3_000_000, 600_000


@dataclass(frozen=True)
class Claim:
    """Where all of `given` hold and all of `finite` are, each pair is equal and finite. With no pairs: nowhere."""

    says: str
    given: Sequence[Expr] = ()
    finite: Sequence[Expr] = ()
    pairs: Sequence[tuple[Expr, Expr]] | None = None
    signed_zeros: bool = False  # as the normaliser takes it


class OpenObligation(NamedTuple):
    """Not proved. The data, if any, is the solver's suggestion and no counterexample until it has been run."""

    data: Elements | None = None
    pair: int = 0  # the position of a pair that was not shown equal


@dataclass
class _Open:
    """What one normal form leaves to be shown: that the conditions rule out each of the faults being nonzero."""

    normal: Normaliser
    conditions: list[Poly]
    faults: dict[Poly, int] = field(default_factory=dict)
    differs: bool = False
    sides: tuple[list[Poly], list[Poly]] = field(default_factory=lambda: ([], []))  # of the pairs that differ


def prove(claim: Claim, scope: Scope | None = None, splits: int = _MOST_SPLITS) -> OpenObligation | None:
    """None if it is proved. With a scope, this raises Split where the values depend on a condition on the sizes."""
    try:
        left = _normalised(claim, scope, expands=False)
    except TooLarge:
        return OpenObligation()
    if _ruled_out(claim, left, linear=True) is None:
        return None
    choices, one_sided = _choices(left)
    if 0 < len(one_sided) <= splits:  # as where each side clips in its own way
        choices = one_sided
    elif left.differs:
        with contextlib.suppress(TooLarge):
            expanded = _normalised(claim, scope, expands=True)
            if not expanded.differs and _ruled_out(claim, expanded, linear=True) is None:
                return None
    if 0 < len(choices) <= splits:
        cases = (replace(claim, given=(*claim.given, side)) for side in (choices[0], ~choices[0]))
        return next(filter(None, (prove(case, scope, splits - 1) for case in cases)), None)
    return _ruled_out(claim, left, linear=False)


def is_evident(claim: Claim, scope: Scope) -> bool:
    """Whether the first and cheapest step of `prove` shows it, with no split of the scope."""
    try:
        return _ruled_out(claim, _normalised(claim, scope, expands=False), linear=True) is None
    except (Split, TooLarge, Unmodelled):
        return False


def _normalised(claim: Claim, scope: Scope | None, expands: bool) -> _Open:
    normal = Normaliser(scope, expands, claim.signed_zeros)
    left = _Open(normal, Assumptions(normal, claim.given, claim.finite).conditions)
    if ZERO in left.conditions:
        return left
    if claim.pairs is None:
        left.faults[ONE] = 0
    for at, pair in enumerate(claim.pairs or ()):
        ours, theirs = map(normal, pair)
        difference = normal.sums.merged(normal.scope, ours.poly - theirs.poly)
        for flag in map(normal.arithmetic.not_finite, (ours, theirs)):
            if flag.terms and ONE - flag not in left.conditions:
                left.faults.setdefault(flag, at)
        if (
            difference.terms
            and difference not in left.faults
            and (left.differs or not _vanishes(normal.ring, difference))
        ):
            left.faults[difference], left.differs = at, True
            left.sides[0].append(ours.poly)
            left.sides[1].append(theirs.poly)
    return left


def _vanishes(ring: Algebra, difference: Poly) -> bool:
    try:
        return ring.expands and ring.vanishes(difference)
    except TooLarge:
        return False


def _choices(left: _Open) -> tuple[list[Expr], list[Expr]]:
    """Conditions that are hidden in what differs, the innermost first; and those of them that only one side has."""
    ring = left.normal.ring
    present = set(ring.atoms_of(left.faults))
    shared = set(ring.reachable(left.sides[0])).intersection(ring.reachable(left.sides[1]))
    hidden = ("max", "abs", "inverse", "positive", "zero", "all")
    found: dict[frozenset[Atom], Expr] = {}
    for value, condition in left.normal.choices:
        if atoms := frozenset(atom for atom in ring.atoms_of([value]) if atom in present and atom.op in hidden):
            found.setdefault(atoms, condition)
    return list(found.values()), [condition for atoms, condition in found.items() if not atoms <= shared]


def _ruled_out(claim: Claim, left: _Open, linear: bool) -> OpenObligation | None:
    if not left.faults:
        return None
    found = solution(left.normal.ring, left.conditions, list(left.faults), linear, claim.says)
    return found and found._replace(pair=next(iter(left.faults.values())))


def solution(
    ring: Algebra, conditions: Sequence[Poly], faults: Sequence[Poly], linear: bool, says: str
) -> OpenObligation | None:
    """None if the conditions cannot all hold with some fault nonzero. Only an exact model is given as data."""
    script = Script(ring, linear)
    assertions = [*map(script.holds, conditions), f"(or false {' '.join(map(script.nonzero, faults))})"]
    budget = _LINEAR_BUDGET if linear else _EXACT_BUDGET
    answer = decide_script(script.text(assertions), list(script.cells), budget=budget, says=says)
    if answer.status != "sat" or script.approximate:
        return None if answer.status == "unsat" else OpenObligation()
    return OpenObligation(_elements({script.cells[name]: Fraction(value) for name, value in answer.values.items()}))


def _elements(values: Mapping[tuple[Source, tuple[int, ...]], Fraction]) -> Elements:
    named = {(source.name, index): value for (source, index), value in values.items()}
    elements: dict[tuple[str, tuple[int, ...]], Fraction | float] = {k: v for k, v in named.items() if "#" not in k[0]}
    for name, index in [(name[:-2], index) for name, index in named if "#" in name]:
        up, down = (named.get((f"{name}#{which}", index)) for which in (0, 1))
        if up or down:
            elements[name, index] = math.nan if up and down else math.inf if up else -math.inf
    return elements


class Coverage:
    """Which data takes none of the paths that have been seen."""

    _SAYS = "All data takes one of the recorded paths."

    def __init__(self) -> None:
        self._normal = Normaliser()
        self._avoided: dict[Poly, None] = {}
        self.paths: list[Expr] = []

    def add(self, path: Expr) -> None:
        self.paths.append(path)
        self._avoided[ONE - self._normal(path).poly] = None

    def __len__(self) -> int:
        """How many different paths there are."""
        return len(self._avoided)

    def uncovered(self, linear: bool) -> OpenObligation | None:
        if ZERO in self._avoided:
            return None
        return solution(self._normal.ring, list(self._avoided), [ONE], linear, self._SAYS)
