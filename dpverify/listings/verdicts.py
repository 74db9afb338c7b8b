"""One property of one source, from its goals to its result."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from dpverify import model, smt
from dpverify.base.errors import Unmodelled
from dpverify.base.queries import TRIVIAL, Query
from dpverify.base.results import Counterexample, Result, Verdict, assignments
from dpverify.ir.claims import Property
from dpverify.ir.rewrite import interpret
from dpverify.ir.terms import Sort, Term, all_of, eq
from dpverify.listings.language.source import Source
from dpverify.listings.prover.theorem import STEP
from dpverify.properties import CONTRACTS, SAFETY
from dpverify.smt import ProvedInScope, Scope, Undecided
from dpverify.solver.engine import Goal, Refuted
from dpverify.solver.smtlib import Encoding, encode

_SWEEP_OWNERS, _SWEEP_K = 4, 8  # how many of the smallest sizes are run where the solver gives no lead
_SWEEP_SECONDS = 3.0  # of processor time
_MOST_K_OUTSIDE = 5_000  # a fault outside the range is only a courtesy, and not worth a long run


def undecided(source: Source, prop: Property) -> Result:
    """Undecided, until something better is known."""
    at = source.position(prop.subject if prop.subject in model.SUBJECTS else "dpoUpdate")
    return Result(prop.subject, prop.name, Verdict.UNDECIDED, prop.sentence, file=at.file, line=at.file_line)


def proved(result: Result, proof: ProvedInScope) -> Result:
    scope = {"k": str(proof.scope.k), "owners": str(proof.scope.owners)}
    queries = tuple(proof.queries) or (Query("the program does nothing that could break this claim", TRIVIAL),)
    return replace(result, verdict=Verdict.PROVED, method=proof.method, scope=scope, queries=queries)


def meaning(source: Source) -> Callable[[Term], Term]:
    """Fills in the ownership helpers, as this source has them."""
    return lambda term: interpret(term, source.helpers({}).meaning)


def goals(source: Source, prop: Property, *, pruned: bool = True) -> list[Goal]:
    if prop is STEP:
        return smt.step_goals(CONTRACTS)[0]
    return smt.goals_of(prop, source.program(prop.subject), meaning(source), pruned=pruned)


def examples(source: Source, prop: Property, scope: Scope) -> list[Query]:
    """Satisfiable queries, which show that a proof is not about nothing."""
    if prop is STEP:
        says = "the instances of the contracts that are used above can all hold"
        supposed = zip(model.MODES, smt.step_goals(CONTRACTS)[1], strict=True)
        return [_example(says, smt.at_least_sizes(facts, scope), f"g={g} p={p}") for (g, p), facts in supposed]
    domain = smt.domain_of(prop, meaning(source))
    values = smt.satisfiable(domain, scope).model
    formula = scope.condition & domain
    named = sorted((v for v in formula.free if v.sort is Sort.INT), key=lambda v: v.data)
    return [_example("its assumptions can be met", formula & all_of(eq(v, values[v.data]) for v in named))]


def check_property(source: Source, prop: Property, scope: Scope) -> Result:
    """The result, supposing that the subject never faults. That is a property too, for the caller to combine."""
    result = replace(undecided(source, prop), assumptions=source.assumptions(prop.subject))
    run = _Runner(source, prop)
    try:
        outcome = _symbolically(source, prop, scope, run)
    except Unmodelled as reason:
        outcome = Undecided(str(reason))
    if outcome is None:
        return replace(result, verdict=Verdict.VACUOUS, reason="no size in the range has anything that it speaks of")
    if isinstance(outcome, ProvedInScope):
        return replace(proved(result, outcome), notes=_outside(outcome, scope, run))
    if isinstance(outcome, Undecided):
        outcome = _sweep(scope, run, outcome)
    if isinstance(outcome, Undecided):
        return replace(result, reason=outcome.reason)
    return replace(result, verdict=Verdict.REFUTED, counterexample=replace(outcome.failure, smallest=outcome.smallest))


def _example(says: str, formula: Term, case: str = "") -> Query:
    return Query(says, encode(formula, Encoding.NATIVE).text, "sat", case)


class _Runner:
    """Runs the property at given sizes."""

    def __init__(self, source: Source, prop: Property) -> None:
        self.source, self.prop = source, prop

    def __call__(self, sizes: Mapping[str, int]) -> Counterexample | None:
        from dpverify.listings.witness.contracts import (
            SIZE_NAMES,
            breach,  # NumPy, which a green run does without
        )

        try:
            explain = breach(self.source, self.prop, sizes)
        except Unmodelled as limit:
            shown = assignments({name: sizes[name] for name in SIZE_NAMES})
            cause = f"it may fail at {shown}, but that could not be run: {limit.cause}"
            raise Unmodelled(cause, limit.file, limit.line) from None
        return explain() if explain else None


def _symbolically(
    source: Source, prop: Property, scope: Scope, run: _Runner
) -> ProvedInScope | Refuted[Counterexample] | Undecided | None:
    """None if the property is about nothing in the scope."""
    wanted = goals(source, prop)
    domain = smt.satisfiable(smt.domain_of(prop, meaning(source)), scope).status
    if domain == "unsat":
        return None

    def may_hold() -> bool:
        """A fault refutes the property, whatever else is true of it."""
        safety = SAFETY[prop.subject]
        return prop is safety or check_property(source, safety, scope).verdict is not Verdict.REFUTED

    outcome = smt.decide_goals(wanted, scope, run, smt.stages(scope, may_hold))
    if isinstance(outcome, ProvedInScope) and domain != "sat":
        return Undecided("the solver could not show that any size meets its assumptions")
    return outcome


def _outside(proof: ProvedInScope, scope: Scope, run: _Runner) -> tuple[str, ...]:
    def run_if_small(sizes: Mapping[str, int]) -> Counterexample | None:
        if max(sizes[size.data] for size in model.SIZES) > _MOST_K_OUTSIDE:
            raise Unmodelled("too large")
        return run(sizes)

    if not proof.open_elsewhere:
        return ()
    try:
        found = smt.refute_quickly(proof.open_elsewhere, scope.widest, run_if_small)
    except Unmodelled:
        found = None
    if found is None:
        return ()
    where = assignments({name: found.values[name] for name in ("k", "owners")})
    return (f"fails outside the range asked for, at {where} ({found.file}:{found.line})",)


def layouts(scope: Scope) -> Iterator[dict[str, int]]:
    """The smallest few (owners, k), in order."""
    for owners in itertools.islice(scope.owners, _SWEEP_OWNERS):
        for k in itertools.islice(scope.k, _SWEEP_K):
            yield {"owners": owners, "k": k}


def _sweep(scope: Scope, run: _Runner, so_far: Undecided) -> Refuted[Counterexample] | Undecided:
    """Where the solver gives no lead, an ordinary fault still shows at small sizes."""
    deadline = time.process_time() + _SWEEP_SECONDS
    every = [(number, sizes) for number, layout in enumerate(layouts(scope)) for sizes in smt.small_sizes(layout)]
    try:
        for number, sizes in every:
            if found := run(sizes):
                return Refuted(found, smallest=number == 0)
            if time.process_time() > deadline:
                break
    except Unmodelled:
        return so_far
    advice = "Try finite ranges for --k and --owners, or `dpverify run` at your own sizes"
    return Undecided(f"{so_far.reason}; it held when run at some small sizes. {advice}")
