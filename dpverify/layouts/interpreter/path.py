"""The way that a run has gone: the branches that it took, and what it knows as a result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, Term, all_of
from dpverify.layouts.interpreter.trying import Tries
from dpverify.solver.decide import GLANCE, THOROUGH, impossible

Decisions = list[tuple[Term, bool]]


@dataclass
class BranchLog:
    """The decisions that this way must repeat, the ways still to take, and the decisions made so far."""

    given: Decisions
    pending: list[Decisions]
    made: Decisions = field(default_factory=list)


class Path:
    def __init__(self, given: Term) -> None:
        self.given = given
        self.conditions: list[Term] = []  # of the branches taken
        self.facts: list[Term] = []  # what holds because nothing has raised
        self.script = BranchLog([], [])

    @cached_property
    def _tries(self) -> Tries:
        return Tries(self.given)

    @contextmanager
    def assuming(self, condition: Term) -> Iterator[None]:
        before = self.conditions, self.facts
        self.conditions, self.facts = [*self.conditions, condition], list(self.facts)
        try:
            yield
        finally:
            self.conditions, self.facts = before

    @contextmanager
    def following(self, script: BranchLog) -> Iterator[None]:
        """Takes the way that the script gives, and afterwards forgets what was learnt on it."""
        outer, depth, known = self.script, len(self.conditions), len(self.facts)
        self.script = script
        try:
            yield
        finally:
            del self.conditions[depth:], self.facts[known:]
            self.script = outer

    def holds(self, claim: Term, *, thorough: bool = False) -> bool:
        """True only if the claim follows from what is known here."""
        if claim is TRUE or claim in self.conditions:
            return True
        if self._tries.satisfy((~claim, *self.conditions, *self.facts)):
            return False
        effort = THOROUGH.scaled(1 / 3) if thorough else GLANCE
        return impossible(all_of((self.given, *self.conditions, *self.facts, ~claim)), effort, "a claim about a path")

    def simplify(self, condition: Term) -> Term:
        """TRUE or FALSE if the condition is known here, else the condition."""
        if condition.op == "const":
            return condition
        return TRUE if self.holds(condition) else FALSE if self.holds(~condition) else condition

    def decide(self, condition: Term, *, prune: bool) -> bool:
        """Goes one way, and leaves the other for later. With `prune`, a way that is impossible is left out."""
        if condition in self.conditions or ~condition in self.conditions:
            return condition in self.conditions
        if prune:
            condition = self.simplify(condition)
        if condition.op == "const":
            return condition is TRUE
        script, way = self.script, True
        if len(script.made) < len(script.given):
            expected, way = script.given[len(script.made)]
            if expected is not condition:
                raise Unmodelled("code that does not run the same way twice is not modelled")
        else:
            script.pending.append([*script.made, (condition, False)])
        script.made.append((condition, way))
        self.conditions.append(condition if way else ~condition)
        return way
