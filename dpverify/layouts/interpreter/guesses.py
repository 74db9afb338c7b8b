"""Guesses at solutions, thresholds and sums. Nothing here is trusted: whoever uses a guess proves it first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from dpverify.ir.functions import is_shuffle, unshuffled
from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import (
    ONE,
    TRUE,
    ZERO,
    Sort,
    Term,
    below,
    cofactor,
    constant,
    eq,
    ite,
    maximum,
    minimum,
    polynomial,
)
from dpverify.layouts.interpreter.run import Run

_MOST_GUESSES = 12


def leaves(term: Term, *unknowns: Term, most: int = 12) -> list[Term]:
    """The term's value for each way that its choices can go, of those that involve the unknowns."""
    done: dict[Term, None] = {}
    pending = [term]
    while pending:
        value = pending.pop()
        choices = [p for p in subterms([value]) if p.op == "ite" and p.sort is Sort.INT and p.free & {*unknowns}]
        if choices and len(done) + len(pending) < most:
            pending += [substitute(value, {choices[-1]: side}) for side in reversed(choices[-1].args[1:])]
        else:
            done[value] = None
    return list(done)


def linear(term: Term, unknown: Term) -> tuple[Term, Term] | None:
    """(a, b) such that term = a * unknown + b, where neither holds the unknown, which may be any atom."""
    rest = polynomial({m: c for m, c in term.poly.items() if unknown not in m})
    slope = substitute(term - rest, {unknown: 1})
    return (slope, rest) if unknown not in subterms([rest]) and slope * unknown is term - rest else None


def falling(slope: Term) -> bool:
    return all(c < 0 for c in slope.poly.values())


def quotient(a: Term, b: Term) -> Term:
    return -a // -b if falling(b) else a // b


def _quotients(a: Term, b: Term) -> Iterator[Term]:
    """The monomials of a that each monomial of b divides, divided by it."""
    for factor, d in b.poly.items():
        parts = [(cofactor(m, factor), c // d) for m, c in a.poly.items()]
        yield sum((rest * c for rest, c in parts if rest is not None), ZERO)


def exact_quotient(a: Term, b: Term) -> Term | None:
    """q such that a = q * b as polynomials, if dividing by one monomial of b finds it."""
    return next((q for q in _quotients(a, b) if q * b is a), None)


def whole_part(a: Term, b: Term) -> Term:
    """q such that a - q * b may be small."""
    return next(_quotients(a, b), ZERO)


def solutions(term: Term, target: Term, unknown: Term) -> Iterator[Term]:
    """Values of the unknown at which the term may equal the target."""
    for leaf in leaves(term, unknown, most=4):
        if (line := linear(leaf, unknown)) and line[0] is not ZERO:
            yield quotient(target - line[1], line[0])
        for atom in leaf.args if leaf.op == "poly" else (leaf,):
            if is_shuffle(atom) and unknown in atom.args[2].free and (line := linear(leaf, atom)):
                state, size, position = atom.args
                yield from solutions(position, unshuffled(state, size, quotient(target - line[1], line[0])), unknown)
            if atom.op in ("div", "mod") and unknown in atom.args[0].free and (line := linear(leaf, atom)):
                (dividend, divisor), wanted = atom.args, quotient(target - line[1], line[0])
                if atom.op == "div":
                    yield from solutions(dividend, wanted * divisor, unknown)
                else:
                    found = solutions(dividend, wanted, unknown)
                    yield from (inner % divisor if linear(dividend, unknown) else inner for inner in found)


def roots(condition: Term, unknown: Term) -> Iterator[Term]:
    """Values of the unknown that may satisfy an equation inside the condition. None of them holds the unknown."""
    for part in subterms([condition]):
        if part.op == "zero" and unknown in part.free:
            yield from (root for root in solutions(part.args[0], ZERO, unknown) if unknown not in root.free)


def turning_points(condition: Term, index: Term) -> list[Term]:
    """Indices at which a comparison inside the condition may first differ from what it was before."""
    found: dict[Term, None] = {}
    for part in subterms([condition]):
        if part.op in ("nonneg", "zero") and index in part.free:
            for leaf in leaves(part.args[0], index, most=4):
                if (line := linear(leaf, index)) and line[0] is not ZERO:
                    a, b = line
                    found[(b - a) // -a if falling(a) else (a - 1 - b) // a] = None
                    if part.op == "zero":
                        found[(b - a - 1) // -a if falling(a) else (a - b) // a] = None
    return list(found)


def closed_sum(run: Run, index: Term, step: Term, count: Term | None, hints: Iterable[Term] = ()) -> Term | None:
    """F(index) = Σ step(j) for 0 <= j < index, proved for each index up to `count`."""
    if index not in step.free:
        return step * index
    with run.assuming(index >= 0 if count is None else below(index, count)):
        for total in chain(islice(sums(index, step), _MOST_GUESSES), hints, _even_but_last(index, step, count)):
            total -= substitute(total, {index: 0})
            if run.holds(eq(substitute(total, {index: index + 1}), total + step), thorough=True):
                return total
    return None


def _even_but_last(index: Term, step: Term, count: Term | None) -> Iterator[Term]:
    """For a step that is the same in every iteration but the last, as a batch's length is."""
    if count is not None:
        usual = substitute(step, {index: 0})
        yield usual * index + ite((index >= count) & (count > 0), substitute(step, {index: count - 1}) - usual, 0)


def sums(index: Term, step: Term) -> Iterator[Term]:
    """Terms that may grow by `step` from each index to the next."""
    steady = polynomial({m: c for m, c in step.poly.items() if all(index not in atom.free for atom in m)})
    varying = step - steady
    if varying is ZERO:
        yield steady * index
        return
    ways = leaves(step, index)
    for leaf in ways:  # a step that is cut short at a bound: min(size, bound - index * size)
        if (line := linear(leaf, index)) and -line[0] in ways and line[0] is not ZERO:
            yield (maximum if falling(-line[0]) else minimum)(-line[0] * index, line[1])
    for sign in (1, -1):  # a step that is a difference: g(index + 1) - g(index)
        part = polynomial({m: -c for m, c in varying.poly.items() if c * sign < 0})
        if substitute(part, {index: index + 1}) - part is varying:
            yield steady * index + part
    if (line := linear(varying, index)) is not None:
        yield steady * index + line[0] * (index * (index - 1) // 2)
    choice = next((atom for m in varying.poly for atom in m if atom.op == "ite" and index in atom.free), None)
    if choice is not None:
        condition = choice.args[0]
        yes, no = (substitute(step, {choice: side}) for side in choice.args[1:])
        if index not in condition.free:
            yield from (ite(condition, a, b) for a in sums(index, yes) for b in sums(index, no))
        elif index not in (yes - no).free:
            yield from (base + (yes - no) * n for base in sums(index, no) for n in _counts(condition, index))
        elif ZERO in (yes, no):  # a step that is taken only for a stretch of the indices
            for start, stop in islice(intervals(~condition if yes is ZERO else condition, index), 2):
                reached = maximum(start, index if stop is None else minimum(index, stop))
                yield from (substitute(total, {index: reached}) for total in islice(sums(index, yes + no), 2))
    if len(varying.poly) == 1 and (atom := next(iter(varying.poly))[0]).op == "div":
        # (total + index) // parts steps up once, and (total - index + parts - 1) // parts steps down once.
        dividend, parts = atom.args
        if (line := linear(dividend, index)) and constant(line[0]) == 1:
            yield steady * index + line[1] // parts * index + maximum(0, index - parts + line[1] % parts)
        elif line and constant(line[0]) == -1:
            total = line[1] + 1 - parts
            yield steady * index + total // parts * index + minimum(index, total % parts)


def _counts(condition: Term, index: Term) -> Iterator[Term]:
    """How many j < index may satisfy the condition."""
    if condition.op == "not":
        yield from (index - count for count in _counts(condition.args[0], index))
        return
    if (progression := residue(condition, index)) is not None:
        first, period = progression
        yield (every := (index - first + period - 1) // period)
        yield ite(substitute(condition, {index: first}), every, 0)
    for start, stop in intervals(condition, index):
        yield maximum(0, (index if stop is None else minimum(index, stop)) - start)
    fixed = [part for part in condition.args if index not in part.free] if condition.op == "and" else []
    if fixed:
        rest = substitute(condition, {fixed[0]: TRUE})
        yield from (ite(fixed[0], count, 0) for count in _counts(rest, index))


def residue(condition: Term, index: Term) -> tuple[Term, Term] | None:
    """(first, period), if the condition may hold at every period-th index."""
    for part in subterms([condition]):
        if part.op == "mod" and index in part.free and index not in part.args[1].free:
            return next(((root, part.args[1]) for root in roots(condition, index)), None)
    return None


def phases(condition: Term, index: Term) -> Iterator[tuple[Term, Term]]:
    """Each `index % period` in an equation of the condition, with the value that satisfies the equation."""
    for part in subterms([condition]):
        for atom in (part.args[0].args if part.args[0].op == "poly" else part.args) if part.op == "zero" else ():
            if atom.op == "mod" and atom.args[0] is index and (line := linear(part.args[0], atom)):
                turn = quotient(-line[1], line[0])
                if index not in turn.free | atom.args[1].free:
                    yield atom, turn


def intervals(condition: Term, index: Term) -> Iterator[tuple[Term, Term | None]]:
    """(start, stop) between which the condition may hold. A stop of None is open."""
    points: Sequence[Term] = turning_points(condition, index)[:3]
    for part in subterms([condition]):
        if part.op == "div" and part.args[0] is index and condition.op == "zero":  # index // size == block
            for block in solutions(condition.args[0], ZERO, part):
                yield maximum(0, block * part.args[1]), (block + ONE) * part.args[1]
    if condition.op == "nonneg":
        for point in points:
            yield from ((ZERO, point), (maximum(0, point), None))
    else:
        yield from ((maximum(0, a), b) for a in points for b in (*points, None) if a is not b)
        yield from ((ZERO, point) for point in points)


def recurrences(index: Term, now: Term, start: Term, then: Term) -> Iterator[Term]:
    """Guesses for a variable that moves in equal steps until it meets a bound, or wraps round."""
    for part in subterms([then]):  # `previous if there is one else 0`, where the start is that 0
        if part.op == "ite" and now in part.args[1:] and now not in part.args[0].free:
            step = substitute(then, {part: now}) - now
            totals = () if now in step.free else islice(sums(index, step), 4)
            yield from (start + total - substitute(total, {index: 0}) for total in totals)
    ways = leaves(then, now)
    if {*ways} == {ZERO, ONE} or now not in (then + now).free:  # it flips in each iteration
        yield ite(eq(index % 2, 0), start, substitute(then, {now: start}))
    steps = [leaf - now for leaf in ways if not (leaf - now).free & {now, index} and leaf is not now]
    bounds = [leaf for leaf in ways if not leaf.free & {now, index}]
    bounds += [point - gap for point in turning_points(then, now) for gap in (0, 1) if index not in point.free]
    for step in steps:
        for bound in dict.fromkeys(bounds):
            if start.op == "ite" and bound in start.args[1:] and step in start.args[1:]:  # one step was taken before
                yield minimum(step * (index + 1), bound)
            yield minimum(start + step * index, bound)
            yield maximum(start + step * index, bound)
    for step in [leaf - now for leaf in ways if now not in (leaf - now).free and index in leaf.free]:
        yield from (start + total - substitute(total, {index: 0}) for total in islice(sums(index, step), 2))
    for part in subterms([then]):
        if part.op == "mod" and not (part.args[0] - now).free & {now, index}:
            yield (start + (part.args[0] - now) * index) % part.args[1]
        if part.op in ("nonneg", "zero") and ONE in steps and ZERO in bounds and now in part.free:
            for last in turning_points(part, now):
                yield (start + index) % (last + 1)
