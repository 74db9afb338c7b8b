"""Simplifies terms by what is known where they are used. Each step is proved, so the meaning there is kept.

Loops leave many choices that always go one way, and both the solver and the guesses do far better without them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dpverify.ir.rewrite import rebuild, substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, ZERO, Sort, Term, all_of, any_of, below, eq, ite
from dpverify.layouts.interpreter.guesses import exact_quotient, whole_part
from dpverify.layouts.interpreter.merging import choose, merge
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.values import (
    Choice,
    Loop,
    NumpyScalar,
    One,
    Ref,
    Seq,
    Sorted,
    Tuple,
    Value,
    is_int,
    put,
)

_DEPTH = 2  # of choices whose sides are each simplified by their own condition


def simplified(run: Run, value: Value) -> Value:
    """A value that is equal to this one on the present path."""
    match value:
        case Term():
            return _term(run, value, _DEPTH)
        case NumpyScalar(term):
            return NumpyScalar(simplified(run, term))
        case Ref():
            return replace(value, at=tuple(simplified(run, at) for at in value.at))
        case Tuple(items, kind):
            return Tuple(simplified(run, items), kind)
        case Sorted(body):
            return Sorted(simplified(run, body))
        case Choice(condition, yes, no):
            condition = simplified(run, condition)
            return _either(run, condition, _where(run, condition, yes), _where(run, ~condition, no))
        case tuple():
            return _fused(run, [kept for node in value if (kept := _node(run, node)) is not None])
    return value


def _either(run: Run, condition: Term, yes: Value, no: Value) -> Value:
    """`yes if condition else no`, with the ways that give one value, or lists of one family, taken together."""
    if condition.op != "const":
        for side, one, other in ((condition, yes, no), (~condition, no, yes)):
            if isinstance(other, Choice) and not isinstance(one, Choice):
                for when, first, second in (
                    (other.condition, other.yes, other.no),
                    (~other.condition, other.no, other.yes),
                ):
                    if _are_akin(one, first):
                        either = simplified(run, side | when)
                        with run.assuming(either):
                            together = _either(run, side, one, first)
                        return _either(run, either, together, second)
        if isinstance(yes, Ref) and _are_akin(yes, no):
            return simplified(run, replace(yes, at=tuple(map(partial(choose, condition), yes.at, no.at))))
    return merge(condition, yes, no)


def _are_akin(a: Value, b: Value) -> bool:
    return a is b or (isinstance(a, Ref) and isinstance(b, Ref) and (a.kind, a.cell) == (b.kind, b.cell))


def _fused(run: Run, nodes: list[Value]) -> Seq:
    """Where the ints of a loop simply go on in the next node, the loop is made longer instead."""
    fused = nodes[:1]
    for node in nodes[1:]:
        match fused[-1], node:
            case Loop(index, count, (One(guard, value),)), One() | Loop(body=(One(),)) if is_int(value):
                position = run.fresh()
                more, later = _as_progression(node, position)
                with run.assuming(below(position, more)):
                    expected = substitute(value, {index: count + position})
                    is_plain = guard is TRUE and is_int(later.value)
                    goes_on = is_plain and run.holds(later.guard & eq(later.value, expected))
                if goes_on and index not in more.free:
                    fused[-1] = replace(fused[-1], count=simplified(run, count + more))
                    continue
        fused.append(node)
    return tuple(fused)


def _as_progression(node: Value, position: Term) -> tuple[Term, One]:
    """The count of a node of single elements, and the one at this position."""
    if isinstance(node, One):
        return ite(node.guard, 1, 0), One(TRUE, node.value)
    return node.count, put(node.body[0], {node.index: position})


def _where(run: Run, condition: Term, value: Value) -> Value:
    if condition is FALSE:
        return value
    with run.assuming(condition):
        return simplified(run, value)


def _node(run: Run, node: Value) -> Value:
    """None for a node that has no elements."""
    if isinstance(node, One):
        guard = simplified(run, node.guard)
        return None if guard is FALSE else One(guard, _where(run, guard, node.value))
    if not isinstance(node, Loop):
        return simplified(run, node)
    if any(node.index in known.free for known in (run.path.given, *run.path.conditions, *run.path.facts)):
        return node
    count = simplified(run, node.count)
    if run.holds(count <= 0, thorough=count.op == "ite"):
        return None
    return Loop(node.index, count, _where(run, below(node.index, count), node.body))


def _term(run: Run, term: Term, depth: int) -> Term:
    done: dict[Term, Term] = {}
    for part in subterms([term]):
        new = rebuild(part, [done[arg] for arg in part.args])
        if new.op in ("div", "mod"):
            new = _division(run, new)
        elif new.op == "ite" and new.sort is Sort.INT:
            new = _choice(run, new, depth)
        elif new.op in ("nonneg", "zero"):
            new = _comparison(run, new)
        done[part] = new
    return done[term] if term.sort is Sort.INT else _condition(run, done[term])


def _condition(run: Run, condition: Term) -> Term:
    """Without the comparisons that make no difference."""
    for comparison in dict.fromkeys(_comparisons(condition)):
        shorter = (substitute(condition, {comparison: truth}) for truth in (TRUE, FALSE))
        condition = next((c for c in shorter if c is condition or run.holds(eq(c, condition))), condition)
    for junction in [
        part for part in _junctions(condition) if any(arg.op in ("and", "or", "not") for arg in part.args)
    ]:
        join, kept = all_of if junction.op == "and" else any_of, junction
        for member in junction.args:
            if kept.op == junction.op and member in kept.args:
                fewer = join(other for other in kept.args if other is not member)
                if run.holds(eq(shorter_one := substitute(condition, {kept: fewer}), condition)):
                    condition, kept = shorter_one, fewer
    return condition


def _junctions(condition: Term) -> Iterator[Term]:
    if condition.op in ("and", "or"):
        yield condition
    if condition.op in ("and", "or", "not"):
        for part in condition.args:
            yield from _junctions(part)


def _comparison(run: Run, comparison: Term) -> Term:
    """A test of a choice, such as `min(left, size) == size`, often comes to one plain comparison."""
    (side,) = comparison.args
    choices = [atom for atom in (side.args if side.op == "poly" else (side,)) if atom.op == "ite"]
    if len(choices) != 1:
        return comparison
    condition, *ways = choices[0].args
    plain = (condition, ~condition, *[substitute(comparison, {choices[0]: way}) for way in ways])
    return next((other for other in plain if run.holds(eq(other, comparison))), comparison)


def _multiplied_out(run: Run, condition: Term) -> Term:
    """Writes a // w >= n as a >= n * w, which agrees with it if w > 0. That helps only where a // w counts chunks."""
    for comparison in dict.fromkeys(_comparisons(condition)):
        (side,) = comparison.args
        for monomial, sign in side.poly.items() if comparison.op == "nonneg" else ():
            if abs(sign) == 1 and len(monomial) == 1 and _counts_chunks(monomial[0]):
                (dividend, width), rest = monomial[0].args, side - sign * monomial[0]
                plain = dividend >= -rest * width if sign > 0 else dividend < (rest + 1) * width
                other = substitute(condition, {comparison: plain})
                condition = other if run.holds((width > 0) | eq(other, condition)) else condition
                break
    return condition


def _counts_chunks(term: Term) -> bool:
    """Whether this divides a length by a width that is itself a share of that length, as in a // (a // n)."""
    return term.op == "div" and term.args[1].op == "div" and term.args[0].free <= term.args[1].free


def _comparisons(condition: Term) -> Iterator[Term]:
    if condition.op in ("nonneg", "zero"):
        yield condition
    else:
        for part in condition.args:
            yield from _comparisons(part)


def _choice(run: Run, choice: Term, depth: int) -> Term:
    condition, *sides = choice.args
    condition = _multiplied_out(run, condition)
    if sides[1].op == "ite" and sides[1].args[1] is sides[0]:
        condition, sides[1] = condition | sides[1].args[0], sides[1].args[2]
    for number, side in enumerate((condition, ~condition)):
        if run.holds(side | eq(*sides)):
            return sides[number]
    condition = condition if condition.op in ("nonneg", "zero") else _condition(run, condition)
    before = list(sides)
    for number, side in enumerate((condition, ~condition)) if depth else ():
        with run.assuming(side):
            sides[number] = _term(run, sides[number], depth - 1)
    return ite(condition, *sides) if sides == before else choose(condition, *sides)


def _division(run: Run, term: Term) -> Term:
    dividend, divisor = term.args
    if term.op == "mod" and run.holds(below(dividend, divisor)):
        return dividend
    given = run.path.given
    zeros = [part.args[0] for part in (given.args if given.op == "and" else ()) if part.op == "zero"]
    factored = [r.args[1] * (dividend // r.args[1]) for r in zeros if r.op == "mod" and r.args[0] is dividend]
    for form in (dividend, *factored):  # a precondition such as `k % (a * b) == 0` makes k // a a product
        if (quotient := exact_quotient(form, divisor)) is not None and run.holds(~eq(divisor, 0)):
            return quotient if term.op == "div" else ZERO
    whole = ZERO if divisor.op == "const" else whole_part(dividend, divisor)
    for quotient in (whole, whole - 1) if whole is not ZERO else ():
        if run.holds(below(dividend - quotient * divisor, divisor)):
            return quotient if term.op == "div" else dividend - quotient * divisor
    return term
