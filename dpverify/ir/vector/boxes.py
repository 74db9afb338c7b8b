"""Boxes of loop iterations, on which terms are affine and conditions are constant.

Asked for a term that is not affine on it, a box raises Split with smaller boxes that cover it exactly once.
So `c < k` becomes a bound (a cut), and `c % owners` a stride (a tiling, c = owners * i + j).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import gcd
from typing import NamedTuple

from dpverify.ir.evaluate import Values, evaluate
from dpverify.ir.terms import Term


class Affine(NamedTuple):
    """start + sum of steps[axis] * position[axis]. An axis of extent 1 has step 0."""

    start: int
    steps: tuple[int, ...]

    @property
    def varies(self) -> bool:
        return any(self.steps)

    def plus(self, other: Affine) -> Affine:
        return Affine(self.start + other.start, tuple([a + b for a, b in zip(self.steps, other.steps, strict=True)]))

    def times(self, factor: int, shift: int = 0) -> Affine:
        return Affine(self.start * factor + shift, tuple([step * factor for step in self.steps]))


class Split(Exception):
    def __init__(self, parts: list[Box]) -> None:
        self.parts = parts


@dataclass(frozen=True, slots=True)
class Box:
    """Each position below `shape` is one iteration. `values` has the variables that are the same in all."""

    values: Values
    shape: tuple[int, ...]
    variables: Mapping[Term, Affine]

    def inside(self, variable: Term, start: int, count: int) -> Box:
        """The iterations of an inner loop, from `start` on."""
        variables = {name: Affine(form.start, (*form.steps, 0)) for name, form in self.variables.items()}
        variables[variable] = Affine(start, (0,) * len(self.shape) + (int(count > 1),))
        return Box(self.values, (*self.shape, count), variables)

    def ends(self, form: Affine) -> tuple[int, int]:
        """The least and the greatest value."""
        spans = self._spans(form)
        return form.start + sum(span for span in spans if span < 0), form.start + sum(s for s in spans if s > 0)

    def value(self, term: Term) -> Affine:
        if term.free.isdisjoint(self.variables):
            return self._flat(evaluate(term, self.values))
        match term.op, term.args:
            case "var", _:
                return self.variables[term]
            case "poly", _:
                total = self._flat(0)
                for monomial, coefficient in term.data:
                    part = self._flat(coefficient)
                    for atom in monomial:
                        part = self._product(part, self.value(atom))
                    total = total.plus(part)
                return total
            case "div" | "mod", (a, b):
                dividend, divisor = self.value(a), self.constant(self.value(b))
                quotient = self._quotient(dividend, divisor)
                return quotient if term.op == "div" else dividend.plus(quotient.times(-divisor))
            case "ite", (condition, a, b):
                return self.value(a if self.holds(condition) else b)
        return self._flat(self._pointwise(term))

    def holds(self, term: Term) -> bool:
        if term.free.isdisjoint(self.variables):
            return bool(evaluate(term, self.values))
        match term.op, term.args:
            case "nonneg", (a,):
                return self._nonneg(self.value(a))
            case "zero", (a,):
                form = self.value(a)
                return self._nonneg(form) and self._nonneg(form.times(-1))
            case "not", (a,):
                return not self.holds(a)
            case "and", parts:
                return all(map(self.holds, parts))
            case "or", parts:
                return any(map(self.holds, parts))
            case "ite", (condition, a, b):
                return self.holds(a if self.holds(condition) else b)
        return bool(self._pointwise(term))

    def constant(self, form: Affine) -> int:
        if form.varies:
            raise self._halve(form)
        return form.start

    def _flat(self, value: int) -> Affine:
        return Affine(value, (0,) * len(self.shape))

    def _spans(self, form: Affine) -> list[int]:
        return [step * (extent - 1) for step, extent in zip(form.steps, self.shape, strict=True)]

    def _pointwise(self, term: Term) -> int:
        point = {name.data: self.constant(form) for name, form in self.variables.items() if name in term.free}
        result: int = evaluate(term, {**self.values, **point})
        return result

    def _product(self, a: Affine, b: Affine) -> Affine:
        if a.varies and b.varies:
            raise self._halve(a, b)
        return a.times(b.start) if a.varies else b.times(a.start)

    def _nonneg(self, form: Affine) -> bool:
        low, high = self.ends(form)
        if low >= 0 or high < 0:
            return low >= 0
        # Along the axis that moves the form most, cut where its least and its greatest value change sign.
        spans = self._spans(form)
        axis = max(range(len(spans)), key=lambda axis: abs(spans[axis]))
        step = form.steps[axis]
        firsts = low - min(spans[axis], 0), high - max(spans[axis], 0)
        points = {-(first // step) if step > 0 else first // -step + 1 for first in firsts}
        inner = sorted(point for point in points if 0 < point < self.shape[axis])
        raise self._cut(axis, inner or [self.shape[axis] // 2])

    def _quotient(self, form: Affine, divisor: int) -> Affine:
        if divisor <= 0:
            return self._quotient(form.times(-1), -divisor) if divisor else self._flat(0)
        # form = divisor * whole + rest, with each of the rest's steps as near 0 as can be
        whole = Affine(0, tuple([(step + (divisor - 1) // 2) // divisor for step in form.steps]))
        rest = form.plus(whole.times(-divisor))
        for axis, step in enumerate(rest.steps):
            if step and (period := divisor // gcd(step, divisor)) < self.shape[axis]:
                raise self._tile(axis, period)
        low, high = (end // divisor for end in self.ends(rest))
        if low != high:
            self._nonneg(rest.times(1, -((low + high + 1) // 2) * divisor))  # true in part, so it splits
        return whole.times(1, low)

    def _halve(self, *forms: Affine) -> Split:
        moving = [axis for form in forms for axis, step in enumerate(form.steps) if step]
        axis = min(moving, key=self.shape.__getitem__)
        return self._cut(axis, [self.shape[axis] // 2])

    def _cut(self, axis: int, points: list[int]) -> Split:
        return Split([self._part(axis, a, (b - a, 1)) for a, b in pairwise([0, *points, self.shape[axis]])])

    def _tile(self, axis: int, period: int) -> Split:
        tiles, left = divmod(self.shape[axis], period)
        parts = [self._part(axis, 0, (tiles, period), (period, 1))]
        return Split([*parts, self._part(axis, tiles * period, (left, 1))] if left else parts)

    def _part(self, axis: int, first: int, *new: tuple[int, int]) -> Box:
        """The box with one axis replaced by new ones, each an (extent, stride), that start at position `first`."""

        def moved(form: Affine) -> Affine:
            step = form.steps[axis]
            steps = [step * stride if extent > 1 else 0 for extent, stride in new]
            return Affine(form.start + step * first, (*form.steps[:axis], *steps, *form.steps[axis + 1 :]))

        shape = (*self.shape[:axis], *[extent for extent, _ in new], *self.shape[axis + 1 :])
        return Box(self.values, shape, {name: moved(form) for name, form in self.variables.items()})
