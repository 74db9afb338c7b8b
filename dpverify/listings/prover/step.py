"""Derives the whole-step theorem from the contracts. It never looks at a program.

Memory after each stage is an unknown function of (owner, copy, word). All that the solver is told about it are
instances of the stage's claims, and instances of "vectors with equal items are equal". Which instances to give
is found by walking the two sides of the wanted equation together; a poor choice can lose the proof, never make it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from dpverify import model
from dpverify.ir import claims
from dpverify.ir.claims import CALL, OLD, OUT, CallCount, Claim, Holds, Property
from dpverify.ir.rewrite import interpret, rebuild, substitute, substitution
from dpverify.ir.terms import FALSE, Sort, Term, all_of, app, below, eq, implies, var
from dpverify.listings.prover import theorem
from dpverify.solver.digits import guesses
from dpverify.solver.engine import Obligation


class Derivation:
    """One mode's step, as a schedule of stages with their claims."""

    def __init__(self, contracts: Sequence[Property], schedule: Sequence[str], mode: Mapping[Term, int]) -> None:
        self.schedule, self.mode = schedule, mode
        self.known: dict[str, list[tuple[int, Holds]]] = {}  # by memory function: its stage, and a claim about it
        self._facts: dict[tuple[Term, Term], list[Term] | None] = {}
        self._renamed: dict[tuple[int, Term], tuple[Holds, dict[Term, Term]]] = {}
        self._vectors: dict[Term, Term] = {}
        self._witnesses = 0
        self._instances = cache(self._find_instances)
        self._closed = cache(self._close)
        self._learn(0, theorem.BEFORE)
        for stage, name in enumerate(schedule, start=1):
            own = [claim for contract in contracts if contract.subject == name for claim in contract.claims]
            self._learn(stage, theorem.COLLECTIVES.get(name, own))

    def obligations(self) -> Iterator[tuple[Obligation, Term]]:
        """Each obligation, with the facts that it supposes."""
        for stage, name in enumerate(self.schedule):
            for claim in theorem.REQUIRES.get(name, ()):
                yield from self._obligation(stage, claim, f"when {name} runs, {claim.what}, is right")
        for claim in theorem.AFTER:
            yield from self._obligation(
                len(self.schedule), claim, f"after the step, {claim.what} is the replicated one"
            )

    def _learn(self, stage: int, given: Sequence[Claim]) -> None:
        # A claim about a callback's frame says something only of the calls that are known to happen.
        calls = {claim.callback: {CALL: claim.times} for claim in given if isinstance(claim, CallCount)}
        held = [claim for claim in given if isinstance(claim, Holds) and claim.when is None]
        for callback, each_call in calls.items():
            inputs = [c for c in given if isinstance(c, Holds) and c.when == callback]
            for claim in (*(c._replace(region=theorem.FRAME + callback) for c in inputs), *theorem.CALLBACKS[callback]):
                held.append(claim._replace(copy=CALL, each={**each_call, **claim.each}))
        for claim in held:
            self.known.setdefault(_memory(stage, claim.region), []).append((stage, claim))

    def _obligation(self, stage: int, claim: Holds, says: str) -> Iterator[tuple[Obligation, Term]]:
        claim = claim.changed(substitution(self.mode))
        domain = claims.ranges(claim.each) & claim.where
        if domain is not FALSE:
            found = app(_memory(stage, claim.region), Sort.WORD, model.role, claim.copy, claim.word)
            facts = self._closed(all_of(self._relate(found, claim.value) or ()))
            yield Obligation(says, domain & facts & self._closed(~eq(found, claim.value))), facts

    def _relate(self, a: Term, b: Term) -> list[Term] | None:
        """Facts that may show a = b; None where the two cannot be equal for any reason that is known."""
        if (a, b) not in self._facts:
            self._facts[a, b] = [] if a is b or a.sort is not Sort.WORD else self._work_out(a, b)
        return self._facts[a, b]

    def _work_out(self, a: Term, b: Term) -> list[Term] | None:
        if a.op == "ite":
            return _any([self._relate(side, b) for side in a.args[1:]])
        if b.op == "ite":
            return _any([self._relate(a, side) for side in b.args[1:]])
        if a.data in self.known:
            related = ((applies, value, self._relate(value, b)) for applies, value in self._instances(a))
            return _any(
                [[implies(applies, eq(a, value)), *more] for applies, value, more in related if more is not None]
            )
        if a.data != b.data:
            return None
        if a.data == "vector":
            self._witnesses += 1
            w = var(f"witness{self._witnesses}")  # an index at which they differ, if there is one
            x, y = (substitute(v.args[2], {v.args[0]: w}) for v in (a, b))
            more = self._relate(x, y)
            same = eq(a.args[1], b.args[1]) & implies(below(w, a.args[1]), eq(x, y))
            return None if more is None else [implies(same, eq(a, b)), *more]
        parts = [self._relate(x, y) for x, y in zip(a.args, b.args, strict=True)]
        return None if None in parts else _any([[], *parts])

    def _find_instances(self, read: Term) -> list[tuple[Term, Term]]:
        """For each claim that may be about this cell: when it is, and the value that it then gives."""
        owner, copy, word = read.args
        found = []
        for stage, claim in self.known[read.data]:
            mine, counts = self._as_owner(claim, owner)
            for condition, values in _matches(tuple(counts.items()), mine.where, mine.copy - copy, mine.word - word):
                value = _placed(substitute(mine.value, values), stage, owner)
                found.append((condition & below(owner, model.owners), value))
        return found

    def _as_owner(self, claim: Holds, owner: Term) -> tuple[Holds, dict[Term, Term]]:
        """The claim as it reads at one owner, with stand-ins for its variables; and their counts."""
        if (id(claim), owner) not in self._renamed:
            stand_ins = {variable: var(f"?{n}") for n, variable in enumerate(claim.each)}
            own = {model.role: owner, model.samples: theorem.samples_of(owner)}
            mine = claim.changed(substitution({**self.mode, **stand_ins, **own}))
            self._renamed[id(claim), owner] = mine, {stand_ins[v]: count for v, count in mine.each.items()}
        return self._renamed[id(claim), owner]

    def _close(self, term: Term) -> Term:
        """The term with a name in place of each vector, whose index is not a variable of the term."""
        if term.op == "app" and term.data == "vector":
            return self._vectors.setdefault(term, var(f"vector{len(self._vectors)}", Sort.WORD))
        return term if term.sort is Sort.INT else rebuild(term, [self._closed(arg) for arg in term.args])


def _memory(stage: int, region: str) -> str:
    return f"stage{stage} {region}"


@cache  # most claims read the same in several modes
def _matches(
    each: tuple[tuple[Term, Term], ...], where: Term, *differences: Term
) -> list[tuple[Term, dict[Term, Term]]]:
    """Values of a claim's variables at which it may be about a cell, each after the condition on which it is."""
    counts = dict(each)
    applies = claims.ranges(counts) & where & all_of(eq(difference, 0) for difference in differences)
    if applies is FALSE:
        return []
    found = ((substitute(applies, values), values) for values in guesses(counts, where, differences, by_division=False))
    return [(condition, values) for condition, values in found if condition is not FALSE]


@cache
def _placed(value: Term, stage: int, owner: Term) -> Term:
    """A claim's value, as it reads for this owner at this stage."""

    def place(term: Term) -> Term:
        name = term.data
        if name.startswith((OUT, OLD + theorem.FRAME)):
            return app(_memory(stage, name.removeprefix(OLD)), Sort.WORD, owner, *term.args)
        if name.startswith(OLD):
            return app(_memory(stage - 1, name.removeprefix(OLD)), Sort.WORD, owner, *term.args)
        if name.startswith(theorem.PEER):
            return app(_memory(stage - 1, name.removeprefix(theorem.PEER)), Sort.WORD, *term.args)
        return term

    return interpret(value, place)


def _any(options: Sequence[list[Term] | None]) -> list[Term] | None:
    """The facts of all the options that might work."""
    usable = [facts for facts in options if facts is not None]
    return list(dict.fromkeys(fact for facts in usable for fact in facts)) if usable else None
