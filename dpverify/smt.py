"""A program and a property become obligations, and those a verdict.

Only `unsat` for every obligation of some proof of every goal gives Proved. A model gives Refuted only once a
concrete run has failed at its sizes.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Generic, NamedTuple, TypeVar

from dpverify import claims, model
from dpverify.claims import Calls, Holds, Law, Property
from dpverify.ir.evaluate import evaluate
from dpverify.ir.program import Program, specialise
from dpverify.ir.rewrite import substitute, substitution
from dpverify.ir.terms import FALSE, TRUE, Term, all_of, any_of, below, eq, within
from dpverify.prover import goals
from dpverify.prover.goals import Goal
from dpverify.prover.lower import Steps, lower
from dpverify.ranges import EVERY, Range
from dpverify.results import Method
from dpverify.solver.decide import Answer, decide
from dpverify.solver.shrink import least

Failure = TypeVar("Failure")
Mode = tuple[int, int]
Goals = Sequence[tuple[Mode, Goal]]

_FALSE_ALARMS = 6  # models that run correctly, before the search gives up
_MOST_OWNERS_IN_TURN = 64


class Scope(NamedTuple):
    k: Range
    owners: Range

    @property
    def widest(self) -> Scope:
        return Scope(Range.between(min(self.k.low, 1)), EVERY)

    @property
    def condition(self) -> Term:
        naturals = all_of(size >= 0 for size in (model.q, model.shared, model.s, model.samples))
        return within(model.k, self.k) & within(model.owners, self.owners) & below(model.role, model.owners) & naturals


class Solved(NamedTuple):
    """An obligation that the solver found unsatisfiable, as it was put."""

    says: str
    mode: Mode
    script: str


@dataclass(frozen=True)
class Proved:
    scope: Scope
    solved: Sequence[Solved]
    method: Method = "symbolic"
    open_elsewhere: Goals = ()  # what could not be shown for the widest scope


@dataclass(frozen=True)
class Refuted(Generic[Failure]):
    failure: Failure
    smallest: bool


@dataclass(frozen=True)
class Undecided:
    reason: str


def fixing(mode: Mode) -> dict[Term, int]:
    return dict(zip((model.g, model.p), mode, strict=True))


@lru_cache(maxsize=32)
def _in_mode(program: Program, mode: Mode) -> Program:
    return specialise(program, fixing(mode))


@lru_cache(maxsize=32)
def _lowered(program: Program, mode: Mode) -> Steps:
    return lower(_in_mode(program, mode))


def goals_of(prop: Property, program: Program, meaning: Callable[[Term], Term] = lambda term: term) -> Goals:
    """Raises Unmodelled if the program has no summary. `meaning` fills in the helpers that a law names."""
    found: list[tuple[Mode, Goal]] = []
    for mode in model.MODES:
        for claim in prop.claims:
            if isinstance(claim, Holds):
                more = [goals.holds(claim.changed(substitution(fixing(mode))), _lowered(program, mode))]
            elif isinstance(claim, Calls):
                more = [goals.calls(claim, _in_mode(program, mode))]
            elif isinstance(claim, Law):
                more = [goals.law(claim, meaning)]
            else:
                more = list(goals.safety(_in_mode(program, mode)))
            found += [(mode, goal) for goal in more]
    return found


def step_goals(
    contracts: Sequence[Property], schedules: Mapping[int, Sequence[str]] = model.SCHEDULES
) -> tuple[Goals, list[Term]]:
    """The whole-step theorem, given these contracts; and for each mode, all that its goals suppose."""
    from dpverify.prover.step import Derivation

    found: list[tuple[Mode, Goal]] = []
    supposed = []
    for mode in model.MODES:
        obligations = list(Derivation(contracts, schedules[mode[1]], fixing(mode)).obligations())
        found += [(mode, Goal.of(*obligation)) for obligation, _ in obligations]
        supposed.append(all_of(facts for _, facts in obligations))
    return found, supposed


def prove(wanted: Goals, scope: Scope) -> Proved | Goals:
    """A proof, for the widest scope if there is one; or else the goals that stay open in the scope asked for."""
    solved, open_everywhere = _discharge(wanted, scope.widest, quickly=scope != scope.widest)
    if not open_everywhere:
        return Proved(scope.widest, solved)
    if scope == scope.widest:
        return open_everywhere
    more, still_open = _discharge(open_everywhere, scope)
    return still_open or Proved(scope, solved + more, open_elsewhere=open_everywhere)


def prove_per_owners(wanted: Goals, scope: Scope) -> Proved | None:
    """With owners fixed, most products are linear."""
    if (scope.owners.count or _MOST_OWNERS_IN_TURN + 1) > _MOST_OWNERS_IN_TURN:
        return None
    solved: list[Solved] = []
    for owners in scope.owners:
        more, still_open = _discharge(wanted, scope, {model.owners: owners})
        if still_open:
            return None
        solved += more
    return Proved(scope, solved, "per-owners")


@cache
def _decide(formula: Term, quickly: bool) -> Answer:
    """Modes and routines share many obligations."""
    if quickly or _decide(formula, True).status == "unknown":
        return decide(formula, linear_only=quickly)
    return _decide(formula, True)


def _discharge(
    wanted: Goals, scope: Scope, fixed: Mapping[Term, int] | None = None, *, quickly: bool = False
) -> tuple[list[Solved], Goals]:
    solved: list[Solved] = []
    still_open = []
    condition = scope.condition

    def attempt(mode: Mode, proof: goals.Proof, quick: bool) -> list[Solved] | None:
        done = []
        for says, violation in proof:
            answer = _decide(substitute(condition & violation, fixed or {}), quick)
            if answer.status != "unsat":
                return None
            done.append(Solved(says, mode, answer.script))
        return done

    for mode, goal in wanted:
        tries = (attempt(mode, proof, quickly or not hard) for hard in (False, True) for proof in goal.proofs(hard))
        done = next((done for done in tries if done is not None), None)
        if done is None:
            still_open.append((mode, goal))
        else:
            solved += done
    return solved, still_open


def refute(
    still_open: Goals, scope: Scope, run: Callable[[dict[str, int]], Failure | None], *, effort: float = 1.0
) -> Refuted[Failure] | Undecided:
    """The least sizes at which the solver sees a violation and `run` does too."""
    violated = any_of(
        all_of(eq(size, value) for size, value in fixing(mode).items())
        & all_of(any_of(violation for _, violation in proof) for proof in goal.proofs(True))
        for mode, goal in still_open
    )
    formula = scope.condition & violated
    lows = {model.k: scope.k.low, model.owners: scope.owners.low}
    order = [(size, lows.get(size, 0)) for size in model.SIZES]
    smallest = True
    for _ in range(_FALSE_ALARMS):
        found = least(formula, order, effort=effort)
        if found.status != "sat":
            break
        if (failure := run(found.model)) is not None:
            return Refuted(failure, smallest and found.certain)
        # That run showed the property to hold at these very sizes. Those near by are cheaper to run than to solve for.
        layout = {name: found.model[name] for name in ("owners", "k")}
        for sizes in small_sizes(layout):
            if (failure := run(sizes)) is not None:
                return Refuted(failure, smallest and found.certain)
        formula &= ~(eq(model.owners, layout["owners"]) & eq(model.k, layout["k"]))
        smallest = False
    return Undecided("the solver could neither prove it nor find sizes at which it fails when run")


def small_sizes(layout: Mapping[str, int], values: Sequence[int] = (0, 1, 3)) -> Iterator[dict[str, int]]:
    """Some sizes with this k and owners: each mode and the first and last roles, with a few values of the rest."""
    roles = sorted({*range(min(layout["owners"], 3)), layout["owners"] - 1})
    others = [*((value,) * 4 for value in values), (2, 1, 3, 2)]
    for role, (q, shared, s, samples), (g, p) in itertools.product(roles, others, model.MODES):
        yield {**layout, "role": role, "q": q, "shared": shared, "s": s, "samples": samples, "g": g, "p": p}


def subject_matter(prop: Property, meaning: Callable[[Term], Term]) -> Term:
    """True at the sizes, and values of its variables, of which the property says anything."""
    return any_of(
        meaning(claims.ranges(claim.each) & claim.where) if isinstance(claim, Holds | Law) else TRUE
        for claim in prop.claims
    )


def satisfiable(matter: Term, scope: Scope) -> Answer:
    """Whether some size in the scope meets the condition. Most are met at once by the least sizes."""
    formula = scope.condition & matter & below(model.g, 2) & below(model.p, 2)
    for owners, mode in itertools.product(itertools.islice(scope.owners, 2), reversed(model.MODES)):
        sizes = {
            "k": scope.k.low,
            "owners": owners,
            "q": 1,
            "shared": 1,
            "g": mode[0],
            "p": mode[1],
            "owner": owners - 1,
        }
        values = {variable.data: 0 for variable in formula.free} | sizes
        if formula is not FALSE and evaluate(formula, model.environment(values)):
            return Answer("sat", values)
    return decide(formula)


def consistent(facts: Term, scope: Scope) -> Answer:
    """Whether the facts can all hold at the least sizes in the scope. Contradictory ones would prove anything."""
    sizes = {model.k: scope.k.low, model.owners: scope.owners.low, model.q: 1, model.shared: 1, model.s: 1}
    return decide(substitute(scope.condition & facts, sizes))
