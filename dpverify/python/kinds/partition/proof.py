"""Proves a property of a partition for all sizes, or finds the least sizes at which it fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice

from dpverify.base.errors import Unmodelled
from dpverify.base.ranges import Range
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import TRUE, Term, any_of, var
from dpverify.python.core.attempt import NOTHING_ADMITTED, Attempt, Candidate, Proof, Undecided
from dpverify.python.interpreter.sequences import UNROLLED
from dpverify.python.interpreter.values import Impure
from dpverify.python.kinds.partition.cover import COORDINATE
from dpverify.python.kinds.partition.declaration import Partition
from dpverify.python.kinds.partition.faults import FAULTS, Fault
from dpverify.python.kinds.partition.layout import Ranges, Sizes, layout_of
from dpverify.solver.decide import HARD, THOROUGH, decide
from dpverify.solver.engine import Goal, Model, Obligation, Problem, Refuted, Stage, Unknown, solve
from dpverify.solver.shrink import least

_MOST_OWNERS = 256  # taken one by one
_SOME_OWNERS = 4  # taken one by one where there are more, in case the fault is among them
_MOST_SPLITS = 64  # settings of the extras, taken one by one


def attempt(declaration: Partition, prop: str, k: Range, owners: Range) -> Attempt:
    def ranges(some: Range) -> Ranges:
        return (("owners", some), ("k", k), *declaration.over.items())

    whole = _attempt(declaration, prop, ranges(owners), by_rank=False)
    if not isinstance(whole, Undecided) or whole.impure or whole.scope or prop == NOTHING_ADMITTED:
        return whole
    complete = (owners.count or _MOST_OWNERS + 1) <= _MOST_OWNERS
    proofs: list[Proof] = []
    for count in islice(owners, None if complete else _SOME_OWNERS):
        one = ranges(Range.between(count, count))
        outcome = _attempt(declaration, prop, one, by_rank=False, may_be_empty=True)
        if isinstance(outcome, Undecided) and count <= UNROLLED:
            outcome = _attempt(declaration, prop, one, by_rank=True, may_be_empty=True)
        if isinstance(outcome, Candidate):
            return outcome
        if isinstance(outcome, Undecided):
            break
        proofs.append(outcome)
    if not proofs or _admits(declaration, ranges(reached := owners & Range.between(0, _last(proofs)))) is not True:
        return whole
    scope = {name: str(_common([proof.scope[name] for proof in proofs])) for name in proofs[0].scope}
    scope["owners"] = str(reached)
    if reached != owners:
        return replace(whole, scope=scope)
    assumptions = tuple(sorted({name for proof in proofs for name in proof.assumptions}))
    return Proof("per-owners", scope, assumptions, notes=tuple({note: None for p in proofs for note in p.notes}))


def _last(proofs: list[Proof]) -> int:
    return int(proofs[-1].scope["owners"])


def _common(texts: list[str]) -> Range:
    return min((Range.parse(text, "a size") for text in texts), key=lambda sizes: (sizes.high is None, sizes.high))


def _admits(declaration: Partition, ranges: Ranges) -> bool:
    sizes = Sizes(declaration, ranges)
    return _is_inhabited(sizes, sizes.exact_ranges()[0])


def _is_inhabited(sizes: Sizes, ranges: Mapping[str, Range]) -> bool:
    formula = sizes.admitted & sizes.inside(ranges)
    return sizes.declaration.requires is None or decide(formula).status == "sat"


def _attempt(
    declaration: Partition, prop: str, ranges: Ranges, *, by_rank: bool, may_be_empty: bool = False
) -> Attempt:
    try:
        if prop == NOTHING_ADMITTED:
            sizes = Sizes(declaration, ranges)
            faults = iter([Fault((TRUE,))])
        else:
            sizes = layout_of(declaration, ranges, by_rank)
            faults = FAULTS[prop](sizes)
        first = next(faults)  # this interprets gather and must_cover, which may have limits of their own
        exact, obstacle = sizes.exact_ranges()
    except Unmodelled as error:
        return Undecided(error.cause, error.file, error.line, impure=isinstance(error, Impure))
    given = sizes.admitted & sizes.inside(exact)
    if (outcome := _judge(sizes, given, prop, chain([first], faults))) is not None:
        return outcome
    if prop != NOTHING_ADMITTED and not may_be_empty and not _is_inhabited(sizes, exact):
        return Undecided("no size was found that `requires` admits")
    scope = {name: str(exact[name]) for name in ("k", "owners", *declaration.over)}
    if obstacle is None:
        return Proof("symbolic", scope, tuple(sorted(sizes.assumptions)))
    why = f"beyond this scope {obstacle.limit}"
    if prop == NOTHING_ADMITTED or any(sizes.high is not None and sizes != exact[name] for name, sizes in ranges):
        return Undecided(f"at the larger sizes {obstacle.limit}", *obstacle.place, scope=scope)
    return Proof("symbolic", scope, tuple(sorted(sizes.assumptions)), notes=(why,))


def _judge(sizes: Sizes, given: Term, prop: str, faults: Iterator[Fault]) -> Candidate | Undecided | None:
    """None if one of the faults cannot happen. Each is tried the quick way before any is tried the slow way."""
    tried: list[Fault] = []

    def proofs(thorough: bool) -> Iterator[list[Obligation]]:
        for fault in dict.fromkeys((tried[-1], tried[0])) if thorough else faults:
            if not thorough:
                tried.append(fault)
            yield [Obligation(f"`{prop}` does not fail in this way", case) for case in fault.cases]

    extras = [(sizes.terms[name], sizes.ranges[name]) for name in sizes.declaration.over if sizes.ranges[name].count]
    stages = Stage(THOROUGH, split=extras, cases=_MOST_SPLITS), Stage(HARD, thorough=True, search=least)
    order = [(term, sizes.ranges[name].low) for name, term in sizes.terms.items() if term.op == "var"]
    problem = Problem[Candidate]([Goal(proofs)], given, order, lambda model: _candidate(sizes, tried[-1], model))
    outcome = solve(problem, stages)
    if isinstance(outcome, Refuted):
        return replace(outcome.failure, smallest=outcome.smallest)
    return Undecided("the solver found neither a proof nor a counterexample") if isinstance(outcome, Unknown) else None


def _candidate(sizes: Sizes, fault: Fault, found: Model) -> Candidate | None:
    model = dict.fromkeys(any_of(fault.cases).free, 0) | {var(name): value for name, value in found.items()}
    if decide(substitute(fault.excuse, model)).status == "sat":
        return None
    values = {name: model.get(sizes.terms[name], sizes.ranges[name].low) for name in ("k", *sizes.terms)}
    ranks = list(dict.fromkeys(model[rank] for rank in fault.ranks if rank in model))
    return Candidate(values, data={"ranks": ranks, "coordinate": model.get(COORDINATE)})
