"""The obligation engine: goals give a proof, with the queries that it used, or the least model that is confirmed.

The work goes in stages. Each tries to prove the goals that are still open, and may then search for a model of them.
Everyday code is proved or refuted in the first stage, and on wrong code a harder proof is only time lost.

Only `unsat` for every obligation of one proof of each goal gives Proved. A search never proves anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any, Generic, NamedTuple, TypeVar

from dpverify.base.queries import Query
from dpverify.base.ranges import Range
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import TRUE, Term, all_of, any_of, eq, within
from dpverify.solver.decide import HARD, QUICK, THOROUGH, Effort, decide
from dpverify.solver.shrink import Least, Order, least

Failure = TypeVar("Failure")
Model = Mapping[str, int]


class Obligation(NamedTuple):
    says: str
    violation: Term  # must have no solution


class Goal(NamedTuple):
    """Holds if every obligation of any one proof does.

    `proofs(thorough)` lists the proofs, and is read no further than needed. A thorough proof is slower to solve.
    """

    proofs: Callable[[bool], Iterable[Sequence[Obligation]]]
    given: Term = TRUE  # the goal speaks only of sizes that meet this
    fixed: Mapping[Term, int] = {}  # variables that its obligations have values in place of

    @staticmethod
    def of(says: str, *violations: Term) -> Goal:
        """A goal with one proof: that none of the violations has a solution."""
        return Goal(lambda thorough: [[Obligation(says, violation) for violation in violations]])


class Stage(NamedTuple):
    effort: Effort
    thorough: bool = False
    # Where the solver has no answer, the first variable is given each value of its range in turn, then the next.
    split: Sequence[tuple[Term, Range]] = ()
    cases: int = 4_096  # the most that one obligation is split into
    search: Callable[[Term, Order], Least] | None = None
    models: int = 1  # how many that `confirm` rejects are tried, before the search gives up


STAGES = (Stage(THOROUGH), Stage(HARD, thorough=True, search=least))


@dataclass(frozen=True)
class Problem(Generic[Failure]):
    goals: Sequence[Goal]
    given: Term = TRUE
    order: Order = ()  # what "least" means: each variable in turn, with its lowest value
    # The failure that a model stands for, or None if it is a false alarm. Without it, the failure is the model.
    confirm: Callable[[Model], Failure | None] | None = None
    # After a false alarm: other values to confirm, and a condition on them all that the search then leaves out.
    nearby: Callable[[Model], tuple[Iterable[Model], Term]] | None = None


class Proved(NamedTuple):
    queries: Sequence[Query]  # one for each obligation and case. `recording` also has those that built the goals.
    stage: Stage  # the last that was needed
    splits: int = 0  # the most variables that were given their values in turn


class Refuted(NamedTuple, Generic[Failure]):
    failure: Failure
    smallest: bool  # False if some smaller model could not be ruled out


class Unproved(NamedTuple):
    open: Sequence[Goal]
    queries: Sequence[Query]  # of the other goals


def prove(says: str, violation: Term, order: Order = ()) -> Proved | Refuted[Model] | Unproved:
    """One named obligation: its proof, or its least model."""
    return solve(Problem([Goal.of(says, violation)], order=order))


def solve(problem: Problem[Failure], stages: Iterable[Stage] = STAGES) -> Proved | Refuted[Failure] | Unproved:
    """The next stage is asked for only once it is needed."""
    prover = _Prover(problem.given)
    still_open = problem.goals
    for stage in stages:
        still_open = [goal for goal in still_open if not prover.proves(goal, stage)]
        if not still_open:
            return Proved(prover.queries, stage, prover.splits)
        if stage.search:
            violated = any_of(prover.violation(goal, stage) for goal in still_open)
            if refuted := _refute(problem, violated, stage):
                return refuted
    return Unproved(still_open, prover.queries)


_Shown = list[tuple[Mapping[Term, int], str]]  # how a formula was shown to have no solution: a script for each case


class _Prover:
    def __init__(self, given: Term) -> None:
        self.given = given
        self.queries: list[Query] = []
        self.splits = 0
        self._shown: dict[Term, _Shown] = {}

    def proves(self, goal: Goal, stage: Stage) -> bool:
        for proof in goal.proofs(stage.thorough):
            formulas = [self.given & goal.given & obligation.violation for obligation in proof]
            for obligation, formula in zip(proof, formulas, strict=True):
                if formula not in self._shown and (shown := _rule_out(obligation.says, formula, stage, {})):
                    self._shown[formula] = shown
            if all(formula in self._shown for formula in formulas):
                for obligation, formula in zip(proof, formulas, strict=True):
                    for values, script in self._shown[formula]:
                        self.queries.append(Query(obligation.says, script, case=_case({**goal.fixed, **values})))
                        self.splits = max(self.splits, len(values))
                return True
        return False

    def violation(self, goal: Goal, stage: Stage) -> Term:
        """True wherever the goal fails: there each of its proofs has an obligation that fails."""
        known = self.given & goal.given
        failing = (
            any_of(violation for _, violation in proof if known & violation not in self._shown)
            for proof in goal.proofs(stage.thorough)
        )
        return all_of(eq(variable, value) for variable, value in goal.fixed.items()) & goal.given & all_of(failing)


def _rule_out(says: str, formula: Term, stage: Stage, values: Mapping[Term, int]) -> _Shown | None:
    split = [(variable, sizes) for variable, sizes in stage.split if variable in formula.free]
    answer = decide(formula, QUICK if split and values else stage.effort, says, _case(values))
    if answer.status == "unsat":
        return [(values, answer.script)]
    if answer.status == "sat" or not split or prod(sizes.count or inf for _, sizes in split) > stage.cases:
        return None
    variable, sizes = split[0]
    beyond = decide(~within(variable, sizes) & formula, QUICK, says, _case(values))
    if beyond.status != "unsat":
        return None
    scripts = [(values, beyond.script)]
    for size in sizes:
        shown = _rule_out(says, substitute(formula, {variable: size}), stage, {**values, variable: size})
        if shown is None:
            return None
        scripts += shown
    return scripts


def _case(values: Mapping[Term, int]) -> str:
    return " ".join(f"{variable.data}={value}" for variable, value in values.items())


def _refute(problem: Problem[Failure], violated: Term, stage: Stage) -> Refuted[Failure] | None:
    assert stage.search is not None
    confirm: Callable[[Model], Any] = problem.confirm or dict
    formula, smallest = problem.given & violated, True
    for _ in range(stage.models):
        found = stage.search(formula, problem.order)
        if found.status != "sat":
            break
        if (failure := confirm(found.model)) is not None:
            return Refuted(failure, smallest and found.certain)
        if stage.models == 1 or problem.nearby is None:
            break
        others, tried = problem.nearby(found.model)
        for model in others:
            if (failure := confirm(model)) is not None:
                return Refuted(failure, smallest and found.certain)
        formula, smallest = formula & ~tried, False
    return None
