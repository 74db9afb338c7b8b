"""A program and a property become obligations, and those a verdict.

Only `unsat` for every obligation of some proof of every goal is a proof. A model gives Refuted only once a
concrete run has failed at its sizes.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from math import inf
from typing import NamedTuple, TypeVar

from dpverify import model
from dpverify.base.queries import Query
from dpverify.base.ranges import EVERY, Range
from dpverify.base.results import Method
from dpverify.ir import claims
from dpverify.ir.claims import CallCount, Holds, Law, Property
from dpverify.ir.evaluate import evaluate
from dpverify.ir.program import Program, specialise, terms_in
from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, Term, all_of, any_of, below, eq, within
from dpverify.listings.prover import goals
from dpverify.listings.prover.lower import Steps, lower, without_dead_stores
from dpverify.solver import engine
from dpverify.solver.decide import HARDEST, QUICK, THOROUGH, Answer, decide
from dpverify.solver.engine import Goal, Model, Problem, Refuted, Stage
from dpverify.solver.shrink import least, least_quickly

Failure = TypeVar("Failure")
Mode = tuple[int, int]

_FALSE_ALARMS = 6  # models that run correctly, before the search gives up
_MOST_IN_TURN = 4_096
_MOST_SPLITS = 3

_SEARCH = partial(least_quickly, effort=HARDEST)
LINEAR_STAGES = (
    Stage(QUICK, search=_SEARCH),
    Stage(THOROUGH),
    Stage(THOROUGH, thorough=True, search=_SEARCH, models=_FALSE_ALARMS),
)
_HARD_STAGES = (
    Stage(HARDEST),
    Stage(HARDEST, thorough=True, search=partial(least, effort=HARDEST), models=_FALSE_ALARMS),
)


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


class ProvedInScope(NamedTuple):
    scope: Scope
    queries: Sequence[Query]
    method: Method = "symbolic"
    open_elsewhere: Sequence[Goal] = ()  # what could not be shown for the widest scope


class Undecided(NamedTuple):
    reason: str


def fixing(mode: Mode) -> dict[Term, int]:
    return dict(zip((model.g, model.p), mode, strict=True))


@dataclass(frozen=True)
class _Variant:
    """The program at some of the sizes."""

    mode: Mode
    condition: Term  # on the other sizes
    program: Program

    @cached_property
    def steps(self) -> Steps:
        return lower(self.program)

    @cached_property
    def live_steps(self) -> Steps:
        """Enough for a claim about the final memory. Modes often differ only in the other steps."""
        return lower(without_dead_stores(self.program))


@lru_cache(maxsize=16)
def _variants(program: Program) -> list[_Variant]:
    """The program in each mode, and on each side of a few choices that depend on the sizes alone."""

    def split(variant: _Variant, depth: int) -> list[_Variant]:
        mode, known, program = variant.mode, variant.condition, variant.program
        choices = (term.args[0] for term in subterms(terms_in(program.body)) if term.op == "ite")
        choice = next((condition for condition in choices if condition.free <= set(model.SIZES)), None)
        if choice is None or not depth:
            return [variant]
        sides = (
            _Variant(mode, known & side, specialise(program, {side: TRUE, ~side: FALSE})) for side in (choice, ~choice)
        )
        return [part for side in sides for part in split(side, depth - 1)]

    modes = (_Variant(mode, TRUE, specialise(program, fixing(mode))) for mode in model.MODES)
    return [part for variant in modes for part in split(variant, _MOST_SPLITS)]


def goals_of(
    prop: Property, program: Program, meaning: Callable[[Term], Term] = lambda term: term, *, pruned: bool = True
) -> list[Goal]:
    """Raises Unmodelled if the program has no summary. `meaning` fills in the helpers that a law names.

    With `pruned`, a claim about the final memory is not told of dead stores.
    """
    found: list[Goal] = []
    for variant in _variants(program):
        for claim in prop.claims:
            if isinstance(claim, Holds):
                steps = variant.live_steps if pruned and claim.when is None else variant.steps
                more = [goals.holds(claim, steps, fixing(variant.mode))]
            elif isinstance(claim, CallCount):
                more = [goals.calls(claim, variant.program)]
            elif isinstance(claim, Law):
                more = [goals.law(claim, meaning)]
            else:
                more = list(goals.safety(variant.program))
            found += [goal._replace(given=variant.condition, fixed=fixing(variant.mode)) for goal in more]
    return found


def step_goals(
    contracts: Sequence[Property], schedules: Mapping[int, Sequence[str]] = model.SCHEDULES
) -> tuple[list[Goal], list[Term]]:
    """The whole-step theorem, given these contracts; and for each mode, all that its goals suppose."""
    from dpverify.listings.prover.step import Derivation

    found: list[Goal] = []
    supposed = []
    for mode in model.MODES:
        obligations = list(Derivation(contracts, schedules[mode[1]], fixing(mode)).obligations())
        found += [Goal.of(*obligation)._replace(fixed=fixing(mode)) for obligation, _ in obligations]
        supposed.append(all_of(facts for _, facts in obligations))
    return found, supposed


def stages(scope: Scope, worthwhile: Callable[[], bool] = lambda: True) -> Iterator[Stage]:
    """`worthwhile` is asked before the greatest effort is spent."""
    yield from LINEAR_STAGES
    if worthwhile():
        yield from _HARD_STAGES
        yield from stages_in_turn(scope)


def stages_in_turn(scope: Scope) -> Iterator[Stage]:
    """On a finite range: each number of owners in turn, and failing that each k too. Either makes products linear."""
    owners, k = (model.owners, scope.owners), (model.k, scope.k)
    if (scope.owners.count or inf) <= _MOST_IN_TURN:
        yield from (Stage(QUICK, thorough, [owners]) for thorough in (False, True))
    if (scope.owners.count or inf) * (scope.k.count or inf) <= _MOST_IN_TURN:
        yield from (Stage(HARDEST, thorough, [owners, k]) for thorough in (False, True))


def decide_goals(
    wanted: Sequence[Goal], scope: Scope, run: Callable[[Model], Failure | None], plan: Iterable[Stage]
) -> ProvedInScope | Refuted[Failure] | Undecided:
    """A proof, for the widest scope if there is one, or the least sizes at which `run` fails."""
    widest, rest = scope.widest, engine.Unproved(wanted, ())
    if scope != widest:
        found = _prove_widely(wanted, widest, LINEAR_STAGES[:1])
        if isinstance(found, engine.Proved):
            return ProvedInScope(widest, found.queries)
        rest = found
    outcome = engine.solve(_problem(rest.open, scope, run), plan)
    if isinstance(outcome, Refuted):
        return outcome
    if isinstance(outcome, engine.Unproved):
        return Undecided("the solver could neither prove it nor find sizes at which it fails when run")
    if scope == widest:
        return ProvedInScope(scope, outcome.queries)
    # Beyond the range asked for, the property may well be false, and the hardest search there would be time lost.
    wide = rest if outcome.stage is LINEAR_STAGES[0] else _prove_widely(rest.open, widest, LINEAR_STAGES[1:])
    if isinstance(wide, engine.Proved):
        return ProvedInScope(widest, [*rest.queries, *wide.queries])
    in_turn: Method = "per-owners" if len(outcome.stage.split) == 1 else "enumerated"
    return ProvedInScope(scope, [*rest.queries, *outcome.queries], in_turn if outcome.splits else "symbolic", wide.open)


def prove(wanted: Sequence[Goal], scope: Scope) -> ProvedInScope | None:
    """For goals that no program stands behind, so that a model cannot be run."""
    plan = (stage._replace(search=None) for stage in stages(scope))
    outcome: ProvedInScope | Refuted[None] | Undecided = decide_goals(wanted, scope, lambda _: None, plan)
    return outcome if isinstance(outcome, ProvedInScope) else None


def refute_quickly(wanted: Sequence[Goal], scope: Scope, run: Callable[[Model], Failure | None]) -> Failure | None:
    outcome = engine.solve(_problem(wanted, scope, run), LINEAR_STAGES[:1])
    return outcome.failure if isinstance(outcome, Refuted) else None


def _prove_widely(wanted: Sequence[Goal], widest: Scope, plan: Sequence[Stage]) -> engine.Proved | engine.Unproved:
    outcome = engine.solve(Problem[None](wanted, widest.condition), [stage._replace(search=None) for stage in plan])
    assert not isinstance(outcome, Refuted)
    return outcome


def _problem(wanted: Sequence[Goal], scope: Scope, run: Callable[[Model], Failure | None]) -> Problem[Failure]:
    def nearby(sizes: Model) -> tuple[Iterator[Model], Term]:
        """Other sizes of this layout are cheaper to run than to solve for."""
        layout = {name: sizes[name] for name in ("owners", "k")}
        return small_sizes(layout), eq(model.owners, layout["owners"]) & eq(model.k, layout["k"])

    lows = {model.k: scope.k.low, model.owners: scope.owners.low}
    return Problem(wanted, scope.condition, [(size, lows.get(size, 0)) for size in model.SIZES], run, nearby)


def small_sizes(layout: Mapping[str, int], values: Sequence[int] = (0, 1, 3)) -> Iterator[dict[str, int]]:
    """Some sizes with this k and owners: each mode and the first and last roles, with a few values of the rest."""
    roles = sorted({*range(min(layout["owners"], 3)), layout["owners"] - 1})
    others = [*((value,) * 4 for value in values), (2, 1, 3, 2)]
    for role, (q, shared, s, samples), (g, p) in itertools.product(roles, others, model.MODES):
        yield {**layout, "role": role, "q": q, "shared": shared, "s": s, "samples": samples, "g": g, "p": p}


def domain_of(prop: Property, meaning: Callable[[Term], Term]) -> Term:
    """True at the sizes, and values of its variables, of which the property says anything."""
    return (
        below(model.g, 2)
        & below(model.p, 2)
        & any_of(
            meaning(claims.ranges(claim.each) & claim.where) if isinstance(claim, Holds | Law) else TRUE
            for claim in prop.claims
        )
    )


def satisfiable(domain: Term, scope: Scope) -> Answer:
    """Whether some size in the scope meets the condition. Most are met at once by the least sizes."""
    formula = scope.condition & domain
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
    return decide(formula, HARDEST)


def at_least_sizes(facts: Term, scope: Scope) -> Term:
    """Satisfiable if the facts can all hold at the scope's least sizes. Contradictory ones would prove anything."""
    sizes = {model.k: scope.k.low, model.owners: scope.owners.low, model.q: 1, model.shared: 1, model.s: 1}
    return substitute(scope.condition & facts, sizes)
