"""Satisfiability of one formula: linearly first, which is quick and steady, then with real products.

Budgets are in Z3's resource units, so a verdict does not depend on how busy the machine is. They are
not a hard stop: call this inside `workers.run_tasks`.

Nor may a verdict depend on which queries a worker happened to get before. So only short linear searches share a
context. A nonlinear or a long one, whose success turns on the order of its choices, has a new context to itself.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from math import prod
from typing import Literal, NamedTuple

from dpverify.ir.terms import FALSE, Sort, Term
from dpverify.solver import z3lib
from dpverify.solver.smtlib import Encoding, Script, encode, symbol

Status = Literal["sat", "unsat", "unknown"]

# (encoding, random seed, budget). A million units take roughly a third of a second.
_PLAN = (
    (Encoding.LINEAR, 0, 3_000_000),
    (Encoding.LINEAR_WIDE, 0, 3_000_000),
    (Encoding.PRODUCTS, 0, 150_000),
    (Encoding.NATIVE, 0, 300_000),
    (Encoding.PRODUCTS, 1, 1_500_000),
    (Encoding.NATIVE, 2, 1_500_000),
)
_GLANCE = 800_000  # ten times what the built-in model needs
TRIVIAL = "(assert false)\n"
_LINEAR = (Encoding.LINEAR, Encoding.LINEAR_WIDE)


class Answer(NamedTuple):
    status: Status
    model: Mapping[str, int] = {}  # if sat: each integer variable's value, by name
    script: str = ""  # the SMT-LIB that gave the answer


def decide(formula: Term, *, linear_only: bool = False, effort: float = 1.0) -> Answer:
    """Whether some values make the formula true. `effort` scales every budget.

    With `linear_only` the answer comes sooner, and is `unknown` more often.
    """
    for encoding, seed, budget in _PLAN:
        if not linear_only or encoding in _LINEAR:
            answer = _attempt(formula, encoding, seed, int(budget * effort))
            if answer.status != "unknown":
                return answer
    return Answer("unknown")


def glance(formula: Term) -> Answer:
    """One linear attempt. An `unknown` may come with the model of the linear form, as a hint."""
    return _attempt(formula, Encoding.LINEAR, 0, _GLANCE)


@lru_cache(maxsize=4096)  # modes, routines and properties share many formulas
def _attempt(formula: Term, encoding: Encoding, seed: int, budget: int) -> Answer:
    if formula is FALSE:
        return Answer("unsat", script=TRIVIAL)
    script = encode(formula, encoding)
    names = sorted(v.data for v in formula.free if v.sort is Sort.INT)
    if encoding in _LINEAR:
        answer = _solve(z3lib.shared(), script, names, seed, min(budget, _GLANCE))
        ran_out = answer.status == "unknown" and not answer.model
        if not ran_out or budget <= _GLANCE:
            return answer
    with closing(z3lib.Context()) as context:
        return _solve(context, script, names, seed, budget)


def _solve(context: z3lib.Context, script: Script, names: Sequence[str], seed: int, budget: int) -> Answer:
    context.run(f"(set-option :smt.random_seed {seed})(push)")
    try:
        # Z3 reports a bad command and carries on without it, so anything printed here must stop the check.
        if complaint := context.run(script.text):
            raise RuntimeError(f"Z3 refused a query: {complaint.strip()}")
        output = context.run(f"(set-option :rlimit {max(1, budget)})(check-sat)(set-option :rlimit 0)").strip()
        if output != "sat":
            return Answer("unsat" if output == "unsat" else "unknown", script=script.text)
        model = dict(zip(names, _values(context, [symbol(name) for name in names]), strict=True))
        return Answer("sat" if script.exact or _products_are_right(context, script) else "unknown", model, script.text)
    finally:
        context.run("(pop)")


def _values(context: z3lib.Context, expressions: Sequence[str]) -> list[int]:
    lines = context.run("".join(f"(eval {e} :completion true)" for e in expressions)).splitlines()
    return [int(re.sub(r"[() ]", "", line)) for line in lines]


def _products_are_right(context: z3lib.Context, script: Script) -> bool:
    names = sorted({name for stand_in, factors in script.products for name in (stand_in, *factors)})
    value = dict(zip(names, _values(context, names), strict=True))
    return all(value[stand_in] == prod(value[f] for f in factors) for stand_in, factors in script.products)
