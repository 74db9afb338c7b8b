"""A program and a property become obligations, and those a verdict.

Only `unsat` for every obligation of some proof of every goal gives Proved. A model gives Refuted only once a
concrete run has failed at its sizes.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from math import inf
from typing import Generic, NamedTuple, TypeVar

from dpverify import model
from dpverify.base.ranges import EVERY, Range
from dpverify.base.results import Method
from dpverify.ir import claims
from dpverify.ir.claims import Calls, Holds, Law, Property
from dpverify.ir.evaluate import evaluate
from dpverify.ir.program import Program, specialise, terms_in
from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, Term, all_of, any_of, below, eq, within
from dpverify.prover import goals
from dpverify.prover.goals import Goal
from dpverify.prover.lower import Steps, lower
from dpverify.solver.decide import Answer, decide, glance
from dpverify.solver.shrink import least, least_quickly

Failure = TypeVar("Failure")
Mode = tuple[int, int]


class Case(NamedTuple):
    """Some of the sizes: a mode, and perhaps a condition on the others."""

    mode: Mode
    condition: Term = TRUE


Goals = Sequence[tuple[Case, Goal]]

_FALSE_ALARMS = 6  # models that run correctly, before the search gives up
_MOST_IN_TURN = 4_096
_MOST_SPLITS = 3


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


class Effort(enum.IntEnum):
    """Everyday programs are proved and refuted with the least. On a wrong program, more is mostly time lost."""

    QUICK = 0  # linear queries
    THOROUGH = 1  # with more facts about memory and about products
    HARD = 2  # and the solver's own products


_SOLVERS: dict[Effort, Callable[[Term], Answer]] = {
    Effort.QUICK: glance,
    Effort.THOROUGH: partial(decide, linear_only=True, effort=0.3),
    Effort.HARD: decide,
}


class Solved(NamedTuple):
    """An obligation that the solver found unsatisfiable, as it was put."""

    says: str
    mode: Mode
    script: str


class Proved(NamedTuple):
    scope: Scope
    solved: Sequence[Solved]
    method: Method = "symbolic"
    open_elsewhere: Goals = ()  # what could not be shown for the widest scope


class Refuted(NamedTuple, Generic[Failure]):
    failure: Failure
    smallest: bool


class Undecided(NamedTuple):
    reason: str


def fixing(mode: Mode) -> dict[Term, int]:
    return dict(zip((model.g, model.p), mode, strict=True))


@dataclass(frozen=True)
class _Variant:
    """The program in one case."""

    case: Case
    program: Program

    @cached_property
    def steps(self) -> Steps:
        return lower(self.program)


@lru_cache(maxsize=16)
def _variants(program: Program) -> list[_Variant]:
    """The program in each mode, and on each side of a few choices that depend on the sizes alone."""

    def split(variant: _Variant, depth: int) -> list[_Variant]:
        (mode, known), program = variant.case, variant.program
        choices = (term.args[0] for term in subterms(terms_in(program.body)) if term.op == "ite")
        choice = next((condition for condition in choices if condition.free <= set(model.SIZES)), None)
        if choice is None or not depth:
            return [variant]
        sides = (
            _Variant(Case(mode, known & side), specialise(program, {side: TRUE, ~side: FALSE}))
            for side in (choice, ~choice)
        )
        return [part for side in sides for part in split(side, depth - 1)]

    modes = (_Variant(Case(mode), specialise(program, fixing(mode))) for mode in model.MODES)
    return [part for variant in modes for part in split(variant, _MOST_SPLITS)]


def goals_of(prop: Property, program: Program, meaning: Callable[[Term], Term] = lambda term: term) -> Goals:
    """Raises Unmodelled if the program has no summary. `meaning` fills in the helpers that a law names."""
    found: list[tuple[Case, Goal]] = []
    for variant in _variants(program):
        for claim in prop.claims:
            if isinstance(claim, Holds):
                more = [goals.holds(claim, variant.steps, fixing(variant.case.mode))]
            elif isinstance(claim, Calls):
                more = [goals.calls(claim, variant.program)]
            elif isinstance(claim, Law):
                more = [goals.law(claim, meaning)]
            else:
                more = list(goals.safety(variant.program))
            found += [(variant.case, goal) for goal in more]
    return found


def step_goals(
    contracts: Sequence[Property], schedules: Mapping[int, Sequence[str]] = model.SCHEDULES
) -> tuple[Goals, list[Term]]:
    """The whole-step theorem, given these contracts; and for each mode, all that its goals suppose."""
    from dpverify.prover.step import Derivation

    found: list[tuple[Case, Goal]] = []
    supposed = []
    for mode in model.MODES:
        obligations = list(Derivation(contracts, schedules[mode[1]], fixing(mode)).obligations())
        found += [(Case(mode), Goal.of(*obligation)) for obligation, _ in obligations]
        supposed.append(all_of(facts for _, facts in obligations))
    return found, supposed


def prove(wanted: Goals, scope: Scope, effort: Effort) -> Proved | Goals:
    """A proof, for the widest scope if there is one; or else the goals that stay open in the scope asked for."""
    narrower = scope != scope.widest
    # Beyond the range asked for, the property may well be false, and the hardest search there would be time lost.
    wide_solver = _SOLVERS[min(effort, Effort.THOROUGH) if narrower else effort]
    solved, open_everywhere = _discharge(wanted, scope.widest.condition, wide_solver, effort)
    if not open_everywhere:
        return Proved(scope.widest, solved)
    if not narrower:
        return open_everywhere
    more, still_open = _discharge(open_everywhere, scope.condition, _SOLVERS[effort], effort)
    return still_open or Proved(scope, solved + more, open_elsewhere=open_everywhere)


def decide_goals(
    wanted: Goals, scope: Scope, run: Callable[[Mapping[str, int]], Failure | None], worthwhile: Callable[[], bool]
) -> Proved | Refuted[Failure] | Undecided:
    """`run` tries the property at given sizes. `worthwhile` is asked before the greatest effort is spent."""
    for effort in Effort:
        if effort is Effort.HARD and not worthwhile():
            return Undecided("it was not worth a harder search")
        proof = prove(wanted, scope, effort)
        if isinstance(proof, Proved):
            return proof
        search = refute(proof, scope, run, effort)
        if isinstance(search, Refuted):
            return search
    return prove_in_turn(wanted, scope) or search


def prove_in_turn(wanted: Goals, scope: Scope) -> Proved | None:
    """On a finite range: each number of owners in turn, and failing that each k too. Either makes products linear."""

    def given(fixed: Mapping[Term, int], solver: Callable[[Term], Answer], formula: Term) -> Answer:
        return solver(substitute(formula, fixed))

    if (scope.owners.count or inf) > _MOST_IN_TURN:
        return None
    solved, still_open = _discharge(wanted, scope.condition, glance, Effort.THOROUGH)
    method: Method = "per-owners"
    for owners in scope.owners:
        fixed = {model.owners: owners}
        more, stubborn = _discharge(still_open, scope.condition, partial(given, fixed, glance), Effort.THOROUGH)
        solved += more
        if stubborn and (scope.k.count or inf) * (scope.owners.count or inf) > _MOST_IN_TURN:
            return None
        for k in scope.k if stubborn else ():
            solver = partial(given, {**fixed, model.k: k}, decide)
            more, failed = _discharge(stubborn, scope.condition, solver, Effort.THOROUGH)
            if failed:
                return None
            solved, method = solved + more, "enumerated"
    return Proved(scope, solved, method)


def _discharge(
    wanted: Goals, sizes: Term, solver: Callable[[Term], Answer], effort: Effort
) -> tuple[list[Solved], Goals]:
    solved: list[Solved] = []
    still_open = []

    def attempt(case: Case, proof: goals.Proof) -> list[Solved] | None:
        done = []
        for says, violation in proof:
            answer = solver(sizes & case.condition & violation)
            if answer.status != "unsat":
                return None
            done.append(Solved(says, case.mode, answer.script))
        return done

    for case, goal in wanted:
        proofs = (proof for thorough in (False, True)[: 1 + effort] for proof in goal.proofs(thorough))
        done = next((done for proof in proofs if (done := attempt(case, proof)) is not None), None)
        if done is None:
            still_open.append((case, goal))
        else:
            solved += done
    return solved, still_open


def refute(
    still_open: Goals, scope: Scope, run: Callable[[Mapping[str, int]], Failure | None], effort: Effort
) -> Refuted[Failure] | Undecided:
    """The least sizes at which the solver sees a violation and `run` does too."""
    violated = any_of(
        all_of(eq(size, value) for size, value in fixing(case.mode).items())
        & case.condition
        & all_of(any_of(violation for _, violation in proof) for proof in goal.proofs(effort > Effort.QUICK))
        for case, goal in still_open
    )
    formula = scope.condition & violated
    lows = {model.k: scope.k.low, model.owners: scope.owners.low}
    order = [(size, lows.get(size, 0)) for size in model.SIZES]
    smallest = True
    for _ in range(_FALSE_ALARMS):
        found = (least if effort is Effort.HARD else least_quickly)(formula, order)
        if found.status != "sat":
            break
        if (failure := run(found.model)) is not None:
            return Refuted(failure, smallest and found.certain)
        if effort is Effort.QUICK:
            break
        # A false alarm. Other sizes of this layout are cheaper to run than to solve for.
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
    return (
        below(model.g, 2)
        & below(model.p, 2)
        & any_of(
            meaning(claims.ranges(claim.each) & claim.where) if isinstance(claim, Holds | Law) else TRUE
            for claim in prop.claims
        )
    )


def satisfiable(matter: Term, scope: Scope) -> Answer:
    """Whether some size in the scope meets the condition. Most are met at once by the least sizes."""
    formula = scope.condition & matter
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


def at_least_sizes(facts: Term, scope: Scope) -> Term:
    """Satisfiable if the facts can all hold at the scope's least sizes. Contradictory ones would prove anything."""
    sizes = {model.k: scope.k.low, model.owners: scope.owners.low, model.q: 1, model.shared: 1, model.s: 1}
    return substitute(scope.condition & facts, sizes)


def consistent(facts: Term, scope: Scope) -> bool:
    return decide(at_least_sizes(facts, scope)).status == "sat"
