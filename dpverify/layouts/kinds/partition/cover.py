"""Shows that a sequence holds a given coordinate, without a quantifier: by naming the indices at which it does.

A witness is only a guess. The solver is asked whether all of them can miss, so a bad one cannot give a proof.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, permutations

from dpverify.ir.evaluate import evaluate
from dpverify.ir.functions import is_shuffle, unshuffled
from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import FALSE, ONE, ZERO, Term, all_of, constant, eq, lift, minimum, var
from dpverify.layouts.interpreter.guesses import exact_quotient, falling, leaves, linear, quotient, roots, solutions
from dpverify.layouts.interpreter.sequences import UNROLLED, Site, sites
from dpverify.layouts.interpreter.values import Seq, is_int, put, variables
from dpverify.solver import lemmas

COORDINATE = var("coordinate")
_SHUFFLE = var("shuffle")
_MOST_WITNESSES = 400  # for each site
Assignment = dict[Term, Term]
_crossings: dict[str, tuple[Term, ...]] = {}


@dataclass(frozen=True)
class Crossing:
    """An index at which a condition stops holding, or else the first or last. Every condition has one."""

    index: Term
    count: Term
    fact: Term
    condition: Term
    variable: Term  # of the condition

    @staticmethod
    def of(condition: Term, index: Term, count: Term) -> Crossing:
        name = f"crossing!{abs(hash((condition.key, count.key, index.key))):x}"
        while _crossings.setdefault(name, (condition, index, count)) != (condition, index, count):
            name += "'"  # two facts about one variable might contradict each other
        at = var(name)
        fact = lemmas.crossing(lambda position: substitute(condition, {index: position}), at, count)
        return Crossing(at, count, fact, condition, index)

    def at(self, mapping: Assignment) -> Crossing:
        return Crossing.of(substitute(self.condition, mapping), self.variable, substitute(self.count, mapping))


@dataclass(frozen=True)
class Witness:
    hits: Term
    indices: Mapping[Term, Term]
    crossings: tuple[Crossing, ...]

    def misses(self) -> Term:
        return all_of(crossing.fact for crossing in self.crossings) & ~self.hits

    def hits_at(self, sample: Mapping[str, int]) -> bool:
        values = dict(sample)
        for crossing in self.crossings:
            for position in range(max(1, min(evaluate(crossing.count, values), 4 * UNROLLED))):
                values[crossing.index.data] = position
                if evaluate(crossing.fact, values):
                    break
        return bool(evaluate(self.hits, values))


def witnesses(items: Seq) -> list[Witness]:
    """The simplest first."""
    found: dict[Term, Witness] = {}
    for site in sites(items):
        for form, original in _forms(site) if is_int(site.value) else ():
            for guess, crossings in islice(_unshuffled_guesses(form), _MOST_WITNESSES):
                indices = {index: substitute(term, guess) for index, term in original.items()}
                hits = substitute(site.guard & eq(site.value, COORDINATE), indices)
                witness = Witness(hits, indices, crossings)
                if hits is not FALSE and witness.misses().free.isdisjoint(site.indices):  # else it names no one slot
                    found.setdefault(hits, witness)
    return sorted(found.values(), key=lambda witness: sum(1 for _ in subterms([witness.misses()])))


def some_guards(site: Site) -> list[Term]:
    """The site's guard at a few indices that may satisfy it."""
    return [substitute(site.guard, guess) for guess, _ in islice(_completed(site, {}), 12)]


def fewest(candidates: Sequence[Witness], samples: Sequence[Mapping[str, int]]) -> list[Witness]:
    """A few witnesses that hit at every sample at which any does."""
    hits = []
    for witness in candidates:
        hits.append({number for number, sample in enumerate(samples) if witness.hits_at(sample)})
        if samples and len(hits[-1]) == len(samples):
            return [witness]
    chosen = []
    while any(hits):
        best = max(range(len(hits)), key=lambda number: len(hits[number]))
        chosen.append(candidates[best])
        hits = [others - hits[best] for others in hits]
    return chosen


def _forms(site: Site) -> Iterator[tuple[Site, Assignment]]:
    """The site, then one whose values rise with its indices. Each comes with the original indices in its terms."""
    original = same = {index: index for index in site.indices}
    for part in subterms([site.value]):
        if part.op == "mod" and (rest := substitute(part.args[0], dict.fromkeys(site.indices, 0))) is not part.args[0]:
            whole = exact_quotient(part.args[0] - rest, part.args[1])
            site = site if whole is None else _replace(site, {part: rest % part.args[1]})
    yield site, original
    for position, index in enumerate(site.indices):
        count = site.counts[position]
        turned = [p for p in subterms([site.value]) if p.op == "mod" and p.args[1] is count and index in p.args[0].free]
        if turned and (back := next(solutions(turned[0], index, index), None)) is not None:
            site = _replace(site, {turned[0]: index})
            original = {key: substitute(term, {index: back}) for key, term in original.items()}
        slopes = [
            line[0] for leaf in leaves(site.value, index) if (line := linear(leaf, index)) and line[0] is not ZERO
        ]
        if slopes and all(map(falling, slopes)):
            site = _replace(site, {index: count - 1 - index})
            original = {key: substitute(term, {index: count - 1 - index}) for key, term in original.items()}
    if original != same:
        yield site, original


def _replace(site: Site, mapping: Assignment) -> Site:
    counts = tuple(substitute(count, mapping) for count in site.counts)
    return Site(site.indices, counts, substitute(site.guard, mapping), substitute(site.value, mapping), ())


def _unshuffled_guesses(site: Site) -> Iterator[tuple[Assignment, tuple[Crossing, ...]]]:
    """A shuffle of all the values, as in `offset + order[i]`, is undone by looking for the coordinate's position."""
    shuffles = [part for part in subterms([site.value]) if is_shuffle(part)]
    if not shuffles:
        yield from _guesses(site)
        return
    outermost = shuffles[-1]
    state, size, _ = outermost.args
    if variables((state, size)).isdisjoint(site.indices):
        alike = {part: part.args[2] for part in shuffles if part.args[:2] == (state, size)}
        ways = leaves(substitute(site.value, dict.fromkeys(alike, _SHUFFLE)), _SHUFFLE)
        lines = [line for way in ways if (line := linear(way, _SHUFFLE))]
        offset = next((rest for slope, rest in lines if slope is ONE), None)
        if offset is not None and offset.free.isdisjoint(site.indices):
            position = {COORDINATE: offset + unshuffled(state, size, COORDINATE - offset)}
            for guess, crossings in islice(_unshuffled_guesses(_replace(site, alike)), _MOST_WITNESSES // 2):
                yield _moved(guess, crossings, position)
    for index in site.indices:  # a shuffle of one loop's order is undone in that loop's index
        if index in outermost.args[2].free and index not in variables((state, size)):
            for back in islice(solutions(outermost, index, index), 1):
                plain = replace(_replace(site, {outermost: index}), counts=site.counts)
                for guess, crossings in _unshuffled_guesses(plain):
                    yield {**guess, index: substitute(back, guess)}, crossings
    yield from _guesses(site)


def _moved(
    guess: Assignment, crossings: tuple[Crossing, ...], mapping: Assignment
) -> tuple[Assignment, tuple[Crossing, ...]]:
    """The guess for another coordinate. A crossing there is another variable."""
    moved: list[Crossing] = []
    for crossing in crossings:
        moved.append(crossing.at(mapping))
        mapping = {**mapping, crossing.index: moved[-1].index}
    return {index: substitute(term, mapping) for index, term in guess.items()}, tuple(moved)


def _guesses(site: Site) -> Iterator[tuple[Assignment, tuple[Crossing, ...]]]:
    """Solves for all indices at once, or else fixes the outermost and solves for the others."""
    if not site.indices:
        yield {}, ()
        return
    for digits in _digits(site.value, site.indices):
        yield from _completed(site, digits)
        yield from _with_a_longer_last(site, digits)
        for index in digits if len(digits) > 1 else ():  # as in a snake, one index may run either way
            others = {other: term for other, term in digits.items() if other is not index}
            if len(ways := list(solutions(substitute(site.value, others), COORDINATE, index))) > 1:
                yield from (guess for way in ways for guess in _completed(site, {**others, index: way}))
    index, count, inner = site.indices[0], site.counts[0], site.indices[1:]
    known = constant(count)
    fixed: list[tuple[Term, tuple[Crossing, ...]]] = []
    if index in site.value.free and (inner or linear(site.value, index) is None):
        crossing = Crossing.of(substitute(site.value, dict.fromkeys(inner, ZERO)) <= COORDINATE, index, count)
        fixed.append((crossing.index, (crossing,)))
    fixed += [(lift(n), ()) for n in range(known)] if known and known <= UNROLLED else [(ZERO, ()), (count - 1, ())]
    for value, outer in fixed:
        rest: Site = put(Site(inner, site.counts[1:], site.guard, site.value, ()), {index: value})
        for guess, crossings in _guesses(rest) if rest.guard is not FALSE else ():
            yield {index: value, **guess}, outer + crossings


def _with_a_longer_last(site: Site, digits: Assignment) -> Iterator[tuple[Assignment, tuple[Crossing, ...]]]:
    """Where the last part takes what is left, the digit that numbers the parts stops at it."""
    *outer, inner = site.indices
    for index, count in zip(outer, site.counts, strict=False):
        is_special = (count - 1) in roots(site.counts[-1], index)
        if is_special and {index, inner} <= digits.keys() and count.free.isdisjoint(site.indices):
            others = {other: term for other, term in digits.items() if other is not inner}
            others[index] = minimum(digits[index], count - 1)
            for way in islice(solutions(substitute(site.value, others), COORDINATE, inner), 1):
                yield from _completed(site, {**others, inner: way})


def _completed(site: Site, solved: Assignment) -> Iterator[tuple[Assignment, tuple[Crossing, ...]]]:
    """Guesses, from the guard, the indices that the value does not depend on."""
    open_ones = [position for position, index in enumerate(site.indices) if index not in solved]
    if not open_ones:
        yield solved, ()
    guard = substitute(site.guard, solved)
    for position in open_ones:
        index, count = site.indices[position], substitute(site.counts[position], solved)
        options: list[tuple[Term, tuple[Crossing, ...]]] = [(root, ()) for root in roots(guard, index)]
        for part in subterms([guard]):
            if part.op == "nonneg" and {index, COORDINATE} <= part.free:
                options += [(c.index, (c,)) for c in (Crossing.of(side, index, count) for side in (part, ~part))]
        for value, outer in (*options[:10], (ZERO, ()), (count - 1, ())):
            if value.free.isdisjoint(site.indices) and all(c.fact.free.isdisjoint(site.indices) for c in outer):
                for guess, crossings in _completed(site, {**solved, index: value}):
                    yield guess, outer + crossings


def _digits(value: Term, indices: tuple[Term, ...]) -> Iterator[Assignment]:
    """Reads the coordinate as base + Σ stride * index, in each order of the strides."""
    seen = set()
    for form in (value, *leaves(value, *indices)):
        wraps = [p for p in subterms([form]) if p.op == "mod" and not p.free.isdisjoint(indices)]
        unwrapped = substitute(form, {p: p.args[0] for p in wraps})
        variants = [
            (form, COORDINATE),
            (substitute(form, {p: p.args[0] - p.args[1] * (p.args[0] // p.args[1]) for p in wraps}), COORDINATE),
            (unwrapped, COORDINATE),
            *[(unwrapped, COORDINATE + laps * p.args[1]) for p in wraps[:1] for laps in (1, -1)],
        ]
        for term, target in variants:
            if (term, target) not in seen:
                seen.add((term, target))
                yield from _peeled(term, target, [index for index in indices if index in term.free])


def _peeled(term: Term, target: Term, indices: list[Term]) -> Iterator[Assignment]:
    strides = {}
    for index in indices:
        if (line := linear(term, index)) is None or not line[0].free.isdisjoint(indices):
            return
        strides[index], term = line
    target -= term
    if all(map(falling, strides.values())):
        target, strides = -target, {index: -stride for index, stride in strides.items()}
    for order in islice(permutations(indices), 24) if indices else ():
        yield _smallest_first(target, strides, order) or _largest_first(target, strides, order)


def _largest_first(rest: Term, strides: Assignment, order: Sequence[Term]) -> Assignment:
    solved = {}
    for index in order:
        solved[index] = quotient(rest, strides[index])
        rest %= strides[index]
    return solved


def _smallest_first(target: Term, strides: Assignment, order: Sequence[Term]) -> Assignment | None:
    """For three or more strides of which each divides the one before. Then no quotient is by a product."""
    if len(order) < 3:
        return None
    solved, rest = {}, quotient(target, strides[order[-1]])
    for index, larger in pairwise(reversed(order)):
        if (radix := exact_quotient(strides[larger], strides[index])) is None:
            return None
        solved[index], rest = rest - radix * (rest // radix), rest // radix
    return {**solved, order[0]: rest}
