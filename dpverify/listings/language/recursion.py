"""Recursion on a natural, which is how listings write every loop and branch.

    R(0) = zero        R(n) = step(n - 1, R(n - 1))

For an unknown n this becomes a branch, a loop or a closed form. What fits none of them is Unmodelled,
and can still be unrolled once n is known.
"""

from __future__ import annotations

from collections.abc import Callable

from dpverify import model
from dpverify.base.errors import Unmodelled
from dpverify.ir.program import Abort, Leave, Loop, Position, map_terms, statements
from dpverify.ir.rewrite import substitute, substitution
from dpverify.ir.terms import FALSE, ONE, ZERO, Term, constant, ite, lift, maximum
from dpverify.listings.language.evaluate import Evaluator, positive
from dpverify.listings.language.values import Closure, Commands, Native, Value

Step = Callable[[Term, Value], Value]


def eliminate(ev: Evaluator, n: Term, zero: Callable[[], Value], step: Value, at: Position) -> Value:
    """nat-eliminate. Where the step ignores the earlier result, only one of the two cases is evaluated."""
    if positive(n) is FALSE:
        return zero()
    last = ev.apart(lambda: ev.apply(step, at, n - 1, name="the step"))[0]
    if isinstance(last, Closure) and not last.code.uses_argument:
        return ev.choose(positive(n), lambda: ev.apply(step, at, n - 1, "an unused result"), zero, at)
    return recur(ev, n, zero(), lambda i, earlier: ev.apply(step, at, i, earlier, name="the step"), at)


def recur(ev: Evaluator, n: Term, zero: Value, step: Step, at: Position) -> Value:
    def unrolled(count: int) -> Value:
        result = zero
        for i in range(count):
            ev.spend(1, at)
            result = step(lift(i), result)
        return result

    def in_closed_form(closed: Callable[[], Value], finish: Callable[[Value], Value]) -> Value:
        try:
            result, checks = ev.apart(closed)
        except Unmodelled:
            if (count := constant(n)) is None:
                raise
            return finish(unrolled(count))
        ev.checks += checks
        return result

    if n in (ZERO, ONE):
        return unrolled(n.data)
    if n in (model.g, model.p):
        n = ite(positive(n), 1, 0)
    if n.op == "ite" and {n.args[1], n.args[2]} == {ZERO, ONE}:
        return ev.choose(positive(n), lambda: unrolled(1), lambda: zero, at)
    if isinstance(zero, Closure | Native):

        def call(where: Position, given: tuple[Value, ...]) -> Value:
            return in_closed_form(
                lambda: _wrapping(ev, n, zero, step, given[0], at), lambda f: ev.apply(f, where, *given)
            )

        return Native("this recursion", 1, call)
    if isinstance(zero, Commands):
        return in_closed_form(lambda: _loop(ev, n, zero, step, at), lambda result: result)
    return in_closed_form(lambda: _number(ev, n, zero, step, at), lambda result: result)


def _loop(ev: Evaluator, n: Term, zero: Commands, step: Step, at: Position) -> Commands:
    """Step n - 1 puts its commands first, so the loop's round v is step n - 1 - v."""
    next_round = ev.next_round()
    v = next_round.loop
    body, checks = ev.apart(lambda: ev.commands(step(n - 1 - v, next_round), "this loop's body", at))
    ev.spend(body.length, at)
    return zero.after((Loop(v, n, checks + body.until(next_round, at), at),))


def _wrapping(ev: Evaluator, n: Term, zero: Value, step: Step, tail: Value, at: Position) -> Value:
    """Where R(n) is a function of a tail: each step's commands stand before or after the earlier steps'."""
    if not isinstance(tail, Commands):
        raise _unmodelled(at)
    end, earlier = ev.next_round(), Abort("stands for the earlier steps", at)
    i = end.loop
    wrap = Native("the earlier steps", 1, lambda _, given: ev.commands(given[0], "the tail", at).after((earlier,)))
    body, checks = ev.apart(lambda: ev.apply(step(i, wrap), at, end))
    if not isinstance(body, Commands):
        raise _unmodelled(at)
    block = checks + body.until(end, at)
    places = [place for place, statement in enumerate(block) if statement is earlier]
    if len(places) != 1 or sum(s is earlier or isinstance(s, Leave) for s in statements(block)) != 1:
        raise _unmodelled(at)
    before = map_terms(block[: places[0]], substitution({i: n - 1 - i}))
    inner = ev.apply(zero, at, tail.after((Loop(i, n, block[places[0] + 1 :], at),)))
    return ev.commands(inner, "the case for zero", at).after((Loop(i, n, before, at),))


def _number(ev: Evaluator, n: Term, zero: Value, step: Step, at: Position) -> Term:
    """Closed forms: the step forgets the earlier result, adds or takes away a fixed amount, or counts modulo one."""
    if not isinstance(zero, Term):
        raise _unmodelled(at)
    i, earlier = ev.fresh(), ev.fresh()
    result, checks = ev.apart(lambda: ev.natural(step(i, earlier), "the step's result", at))
    if not checks:
        if earlier not in result.free:
            return ite(positive(n), substitute(result, {i: n - 1}), zero)
        if (result - earlier).free.isdisjoint((i, earlier)):
            return ev.bounded(zero + n * (result - earlier), at)
        taken = constant(earlier - result.args[1]) if result.op == "ite" else None
        if taken is not None and taken > 0 and result is maximum(earlier - taken, 0):
            return _at_least_zero(ev.bounded(zero - n * taken, at))
        if zero is ZERO and result.op == "ite" and result.args[0].op == "nonneg":
            modulus = result.args[0].args[0] + earlier + 2
            if modulus.free.isdisjoint((i, earlier)) and result is ite(earlier + 1 < modulus, earlier + 1, 0):
                return ite(modulus > 0, n % modulus, 0)
    raise _unmodelled(at)


def _at_least_zero(difference: Term) -> Term:
    """With no `mod` helper, listings write a - b * (a div b). For a natural b that is a remainder, never negative."""
    for atom in (atom for monomial in difference.poly for atom in monomial if atom.op == "div"):
        a, b = atom.args
        if difference is a - b * atom:
            return a % b
    return maximum(difference, 0)


def _unmodelled(at: Position) -> Unmodelled:
    return Unmodelled("this recursion has no closed form that the prover knows", *at[:2])
