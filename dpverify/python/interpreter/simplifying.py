"""Simplifies terms by what is known where they are used. Each step is proved, so the meaning there is kept.

Loops leave many choices that always go one way, and both the solver and the guesses do far better without them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dpverify.ir.rewrite import rebuild, substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, ZERO, Sort, Term, below, eq, ite
from dpverify.python.interpreter.guesses import exact_quotient
from dpverify.python.interpreter.merging import choose, merge
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.values import Choice, Loop, NumpyScalar, One, Ref, Sorted, Tuple, Value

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
            return merge(condition, _where(run, condition, yes), _where(run, ~condition, no))
        case tuple():
            return tuple(kept for node in value if (kept := _node(run, node)) is not None)
    return value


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
    return None if count is ZERO else Loop(node.index, count, _where(run, below(node.index, count), node.body))


def _term(run: Run, term: Term, depth: int) -> Term:
    done: dict[Term, Term] = {}
    for part in subterms([term]):
        new = rebuild(part, [done[arg] for arg in part.args])
        if new.op in ("div", "mod"):
            new = _division(run, new)
        elif new.op == "ite" and new.sort is Sort.INT:
            new = _choice(run, new, depth)
        done[part] = new
    return done[term] if term.sort is Sort.INT else _condition(run, done[term])


def _condition(run: Run, condition: Term) -> Term:
    """Without the comparisons that make no difference."""
    for comparison in dict.fromkeys(_comparisons(condition)):
        shorter = (substitute(condition, {comparison: truth}) for truth in (TRUE, FALSE))
        condition = next((c for c in shorter if c is condition or run.holds(eq(c, condition))), condition)
    return condition


def _comparisons(condition: Term) -> Iterator[Term]:
    if condition.op in ("nonneg", "zero"):
        yield condition
    else:
        for part in condition.args:
            yield from _comparisons(part)


def _choice(run: Run, choice: Term, depth: int) -> Term:
    condition, *sides = choice.args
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
    return term
