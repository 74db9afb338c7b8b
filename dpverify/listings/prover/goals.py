"""A claim about a program, as formulas that must each be unsatisfiable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from dpverify import model
from dpverify.ir import claims
from dpverify.ir import program as ir
from dpverify.ir.claims import CALL, PLUS_ZERO, CallCount, Holds, Law
from dpverify.ir.rewrite import substitute, substitution, subterms
from dpverify.ir.terms import FALSE, TRUE, ZERO, Sort, Term, all_of, app, below, eq, implies, var
from dpverify.listings.prover.lower import ForEach, Steps, Visit, times_called, writes
from dpverify.listings.prover.summary import Invariant, Place, Summary
from dpverify.solver.engine import Goal, Obligation

Proof = Sequence[Obligation]


def safety(program: ir.Program) -> Iterator[Goal]:
    """A goal for each command. A jump only skips commands, so it is safe to suppose that none is taken."""

    def visit(block: ir.Block, reached: Term) -> Iterator[Goal]:
        for s in block:
            if isinstance(s, ir.Loop):
                yield from visit(s.body, reached & below(s.variable, s.count))
            elif isinstance(s, ir.If):
                yield from visit(s.then, reached & s.condition)
                yield from visit(s.otherwise, reached & ~s.condition)
            elif isinstance(s, ir.Abort):
                yield Goal.of(f"this fault is never reached: {s.message}", reached)
            elif not isinstance(s, ir.Call | ir.Leave):
                yield Goal.of(f"{_summarised(s)} stays in bounds and aligned", reached & ~_legal(s, program))

    return visit(program.body, TRUE)


def _summarised(s: ir.Store | ir.Copy | ir.Arithmetic) -> str:
    kind = s.op if isinstance(s, ir.Arithmetic) else type(s).__name__.lower()
    return f"the {kind} to word {s.to.offset // ir.WORD!r} of {s.to.region}"


def _legal(s: ir.Store | ir.Copy | ir.Arithmetic, program: ir.Program) -> Term:
    def inside(address: ir.Address, words: Term | int = 1) -> Term:
        region, start = program.regions[address.region], address.offset // ir.WORD
        aligned = eq(address.offset % ir.WORD, 0)
        return below(address.index, region.copies) & aligned & (start >= 0) & (start + words <= region.words)

    if isinstance(s, ir.Copy):
        words = s.size // ir.WORD
        return eq(s.size, 0) | (eq(s.size % ir.WORD, 0) & (words > 0) & inside(s.to, words) & inside(s.source, words))
    return all_of(map(inside, (s.to,) if isinstance(s, ir.Store) else (s.to, s.a, s.b)))


def _plain(template: str) -> str:
    return template.replace("{", "").replace("}", "")


def law(claim: Law, meaning: Callable[[Term], Term]) -> Goal:
    violation = meaning(claims.ranges(claim.each) & claim.where & ~claim.holds)
    return Goal.of(f"it is never so that {_plain(claim.failure)}", violation)


def calls(claim: CallCount, program: ir.Program) -> Goal:
    times = times_called(program.body, claim.callback)
    return Goal.of(f"`{claim.callback}` runs {claim.times!r} times", ~eq(times, claim.times))


def holds(claim: Holds, steps: Steps, mode: Mapping[Term, int]) -> Goal:
    says = f"{claim.region}[{claim.word!r}], which is {_plain(claim.what)}, holds the right word"
    unwritten = all(write.region != claim.region for write in writes(steps))
    if unwritten and claim.when is None and claim.value is claims.old(claim.region, claim.word, claim.copy):
        return Goal.of(says, FALSE)
    names = {variable: var(f"{variable.data}.") for variable in claim.each}  # names that no loop can have
    change = substitution({**mode, **names})
    claim = claim.changed(change)._replace(each={names[v]: change(n) for v, n in claim.each.items()})
    domain = claims.ranges(claim.each) & claim.where
    place = Place(claim.region, claim.copy, claim.word)

    @cache
    def proofs(thorough: bool) -> Sequence[Proof]:
        if domain is FALSE:
            return [[]]
        summary = Summary(steps, thorough=thorough)
        if claim.when is not None:
            return [list(_at_calls(claim, domain, place, summary, says))]
        if claim.value.op == "app" and claim.value.data == "running sum":
            return list(_inductions(claim, domain, place, summary, says))
        return [[_obligation(says, domain & ~eq(summary.final(place), claim.value), summary)]]

    return Goal(proofs)


def _at_calls(claim: Holds, domain: Term, place: Place, summary: Summary, says: str) -> Iterator[Obligation]:
    for step, reached, memory, _ in summary.points():
        if isinstance(step, Visit) and step.callback == claim.when:
            wrong = ~eq(memory(place), substitute(claim.value, {CALL: step.ordinal}))
            yield _obligation(f"when `{claim.when}` runs, {says}", domain & reached & wrong, summary)


def _inductions(claim: Holds, domain: Term, place: Place, plain: Summary, says: str) -> Iterator[Proof]:
    """A proof for each outermost loop that might build the sum, a term a round."""
    index, length, item = claim.value.args[0].args

    def partial(j: Term) -> Term:
        return app("partial sum", Sort.WORD, j)

    def next_partial(j: Term) -> Term:
        return claims.add(partial(j), substitute(item, {index: j}))

    domain &= eq(partial(ZERO), PLUS_ZERO)
    loops = [
        p.step for p in plain.points() if p.outermost and isinstance(p.step, ForEach) and _feeds_itself(p.step, place)
    ]
    for number, loop in enumerate(loops):
        summary = Summary(
            plain.steps, thorough=plain.thorough, tag=f"{number}.", invariant=Invariant(loop, place, partial)
        )
        _, reached, before, _ = next(point for point in summary.points() if point.step is loop)
        j = var(f"round {number}")
        end = summary.after(loop.body, {loop.variable: j}, summary.round_start(loop, {}, j, before))
        violations = {
            "the sum starts at +0": reached & ~eq(before(place), PLUS_ZERO),
            "each round adds the next term": reached & below(j, loop.count) & ~eq(end(place), next_partial(j)),
            "the sum has all its terms, and stays": ~eq(summary.final(place), partial(length)),
        }
        yield [_obligation(f"{says}: {part}", domain & wrong, summary) for part, wrong in violations.items()]
    if not loops:
        first = eq(partial(ZERO + 1), next_partial(ZERO))
        yield [_obligation(says, domain & first & ~eq(plain.final(place), partial(length)), plain)]


def _feeds_itself(loop: ForEach, place: Place) -> bool:
    reads = subterms(write.value for write in writes(loop.body))
    return place.region in loop.regions and any(t.op == "app" and t.data == claims.OLD + place.region for t in reads)


def _obligation(says: str, violation: Term, summary: Summary) -> Obligation:
    """With the summary's facts, and what little is known of words: addition commutes, and `one` holds 1.0."""
    if violation is FALSE:
        return Obligation(says, FALSE)
    violation &= all_of(summary.facts)
    known = []
    for term in subterms([violation]):
        if term.op == "app" and term.data == "add":
            known.append(eq(term, claims.add(*reversed(term.args))))
        elif term.op == "app" and term.data == claims.OLD + "one":
            known.append(implies(all_of(eq(arg, 0) for arg in term.args), eq(term, claims.bits(model.ONE_BITS))))
    return Obligation(says, violation & all_of(known))
