"""What a cell holds at any point of a program, as one term that is right for all sizes.

A read looks back for the last write to its cell. In a loop, that is in the last round which writes the cell:

- Where the address is ±variable + a known part, that round is solved for exactly.
- Otherwise it is a fresh variable, `last`, tied down by facts of the form
  "if round w writes the cell, then so does round `last`, and w <= last", for a few guessed w.

What one round reads from an earlier round of the same loop is left unknown. So a race needs no check of its own:
if it cannot happen the solver sees that, and if it can, nothing can be proved of the value.

Each fresh variable and unknown has a true value that meets every fact, so what holds of the term holds of the
program. The reverse can fail, which is why a counterexample is always run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple, TypeAlias

from dpverify.ir import claims
from dpverify.ir.rewrite import interpret, substitute
from dpverify.ir.terms import FALSE, TRUE, Sort, Term, all_of, app, below, eq, implies, ite, maximum, var
from dpverify.listings.prover.lower import Choose, ForEach, Step, Steps, Visit, Write
from dpverify.solver.digits import guesses, solve

UNKNOWN = "carried "  # before a number: the name of an unknown value from an earlier round


class Place(NamedTuple):
    region: str
    copy: Term
    word: Term


Memory: TypeAlias = Callable[[Place], Term]
Rounds: TypeAlias = Mapping[Term, Term]  # the value of each enclosing loop's variable


class Effect(NamedTuple):
    """Whether some steps write a cell, and if so what they leave in it."""

    hit: Term
    value: Term = claims.PLUS_ZERO


class Last(NamedTuple):
    """The true value of `variable` is the greatest below `limit` at which `hit` holds, if there is one."""

    variable: Term
    limit: Term
    hit: Term


class Point(NamedTuple):
    """Just before a step: when it is reached, and what memory holds. Loop variables stand for themselves."""

    step: Step
    reached: Term
    memory: Memory
    outermost: bool  # in no loop


class Invariant(NamedTuple):
    """Assumed: at the start of round j of an outermost loop, and with j its count at the end, a cell holds value(j)."""

    loop: ForEach
    place: Place
    value: Callable[[Term], Term]


class _Site(NamedTuple):
    counts: dict[Term, Term]  # a stand-in for each loop variable, outermost first
    guard: Term
    differences: tuple[Term, Term]  # both 0 when the site writes the cell


def last_write(writes: Term, w: Term, last: Last) -> Term:
    """If round w writes the cell, then so does the last round that does, which is no earlier."""
    return implies(writes, (w <= last.variable) & (last.variable < last.limit) & last.hit)


def initial(place: Place) -> Term:
    return claims.old(place.region, place.word, place.copy)


class Summary:
    def __init__(self, steps: Steps, *, thorough: bool, tag: str = "", invariant: Invariant | None = None) -> None:
        """A thorough summary has more facts, and so fewer false models, but is slower to solve."""
        self.steps, self.thorough, self.tag, self.invariant = steps, thorough, tag, invariant
        self.facts: list[Term] = []
        self.lasts: list[Last] = []
        self._names = 0
        self.final = self.after(steps, {}, initial)

    def after(self, steps: Steps, rounds: Rounds, memory: Memory) -> Memory:
        for step in steps:
            memory = self._after_one(step, rounds, memory)
        return memory

    def points(self) -> Iterator[Point]:
        return self._points(self.steps, TRUE, initial, outermost=True)

    def round_start(self, loop: ForEach, rounds: Rounds, j: Term, before: Memory) -> Memory:
        """Memory as round j begins."""

        @cache
        def read(place: Place) -> Term:
            def unassumed() -> Term:
                earlier = self._last_round(loop, rounds, j, None, place, guided=True).hit
                unknown = app(self._fresh(UNKNOWN), Sort.WORD) if earlier is not FALSE else claims.PLUS_ZERO
                return ite(earlier, unknown, before(place))

            same, value = self._assumed(loop, j, place)
            return value if same is TRUE else ite(same, value, unassumed())

        return read

    def _points(self, steps: Steps, reached: Term, memory: Memory, *, outermost: bool) -> Iterator[Point]:
        for step in steps:
            yield Point(step, reached, memory, outermost)
            if isinstance(step, Choose):
                yield from self._points(step.then, reached & step.condition, memory, outermost=outermost)
                yield from self._points(step.otherwise, reached & ~step.condition, memory, outermost=outermost)
            elif isinstance(step, ForEach):
                start = self.round_start(step, {}, step.variable, memory)
                yield from self._points(step.body, reached & below(step.variable, step.count), start, outermost=False)
            memory = self._after_one(step, {}, memory)

    def _fresh(self, kind: str) -> str:
        self._names += 1
        return f"{kind}{self.tag}{self._names}"

    def _assumed(self, loop: ForEach, j: Term, place: Place) -> Effect:
        known = self.invariant
        if known is None or known.loop is not loop or known.place.region != place.region:
            return Effect(FALSE)
        return Effect(eq(place.copy, known.place.copy) & eq(place.word, known.place.word), known.value(j))

    def _after_one(self, step: Step, rounds: Rounds, before: Memory) -> Memory:
        @cache
        def read(place: Place) -> Term:
            hit, value = self._effect(step, rounds, before, place, guided=False)
            return value if hit is TRUE else ite(hit, value, before(place))

        return read

    def _effects(self, steps: Steps, rounds: Rounds, before: Memory | None, place: Place, guided: bool) -> Effect:
        """With no memory given, only `hit` is worked out."""
        total = Effect(FALSE)
        for step in steps:
            total = _overlay(self._effect(step, rounds, before, place, guided), total)
            before = before and self._after_one(step, rounds, before)
        return total

    def _effect(self, step: Step, rounds: Rounds, before: Memory | None, place: Place, guided: bool) -> Effect:
        match step:
            case Write() if step.region == place.region:
                hit = eq(substitute(step.copy, rounds), place.copy) & eq(substitute(step.word, rounds), place.word)
                if before is None or hit is FALSE:
                    return Effect(hit)
                return Effect(hit, _reading(substitute(step.value, rounds), before))
            case Choose():
                yes = self._effects(step.then, rounds, before, place, guided)
                no = self._effects(step.otherwise, rounds, before, place, guided)
                condition = substitute(step.condition, rounds)
                if yes.hit is FALSE or no.hit is FALSE:
                    return Effect(ite(condition, yes.hit, no.hit), no.value if yes.hit is FALSE else yes.value)
                return Effect(ite(condition, yes.hit, no.hit), ite(condition, yes.value, no.value))
            case ForEach() if place.region in step.regions:
                count = substitute(step.count, rounds)
                assumed = self._assumed(step, maximum(count, 0), place)
                if assumed.hit is TRUE:
                    return assumed
                return _overlay(assumed, self._last_round(step, rounds, count, before, place, guided))
        return Effect(FALSE)

    def _last_round(
        self, loop: ForEach, rounds: Rounds, limit: Term, before: Memory | None, place: Place, guided: bool
    ) -> Effect:
        """The effect of the rounds below `limit`. `guided` says that no facts are needed at this depth."""
        if place.region not in loop.regions:
            return Effect(FALSE)
        first = var("?0")
        sites = list(_sites(loop.body, {**rounds, loop.variable: first}, {first: limit}, TRUE, place))
        solutions = {_solution(site, first) for site in sites}
        exact = solutions.pop() if len(solutions) == 1 else None
        last = var(self._fresh("last")) if exact is None else exact
        if not sites or below(last, limit) is FALSE:
            return Effect(FALSE)
        start = before and self.round_start(loop, rounds, last, before)
        hit, value = self._effects(loop.body, {**rounds, loop.variable: last}, start, place, guided or exact is None)
        if exact is None:
            self.lasts.append(Last(last, limit, hit))
            for site in sites if self.thorough or not guided else ():
                writes = claims.ranges(site.counts) & site.guard & all_of(eq(d, 0) for d in site.differences)
                for w in guesses(site.counts, site.guard, site.differences, by_division=self.thorough):
                    self.facts.append(last_write(substitute(writes, w), w[first], self.lasts[-1]))
        return Effect(below(last, limit) & hit, value)


def _reading(value: Term, memory: Memory) -> Term:
    """The value, with each claims.old in it read from this memory."""

    def read(term: Term) -> Term:
        return (
            memory(Place(term.data.removeprefix(claims.OLD), *term.args)) if term.data.startswith(claims.OLD) else term
        )

    return interpret(value, read)


def _overlay(later: Effect, earlier: Effect) -> Effect:
    if earlier.hit is FALSE or later.hit is FALSE:
        return later if earlier.hit is FALSE else earlier
    return Effect(later.hit | earlier.hit, ite(later.hit, later.value, earlier.value))


def _sites(steps: Steps, rounds: Rounds, counts: dict[Term, Term], guard: Term, place: Place) -> Iterator[_Site]:
    for step in steps:
        if isinstance(step, Write) and step.region == place.region:
            differences = substitute(step.copy, rounds) - place.copy, substitute(step.word, rounds) - place.word
            if not any(eq(difference, 0) is FALSE for difference in differences):
                yield _Site(counts, guard, differences)
        elif isinstance(step, Choose):
            condition = substitute(step.condition, rounds)
            yield from _sites(step.then, rounds, counts, guard & condition, place)
            yield from _sites(step.otherwise, rounds, counts, guard & ~condition, place)
        elif not isinstance(step, Write | Visit):
            stand_in = var(f"?{len(counts)}")
            inner = {**counts, stand_in: substitute(step.count, rounds)}
            yield from _sites(step.body, {**rounds, step.variable: stand_in}, inner, guard, place)


def _solution(site: _Site, variable: Term) -> Term | None:
    solved = (solve(difference, variable, frozenset(site.counts)) for difference in site.differences)
    return next((value for value in solved if value is not None), None)
