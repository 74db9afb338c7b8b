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

from dpverify.base.queries import TRIVIAL, Query
from dpverify.ir.terms import FALSE, TRUE, Sort, Term
from dpverify.solver import lemmas, z3lib
from dpverify.solver.record import keep
from dpverify.solver.smtlib import Encoding, Script, encode, symbol

Status = Literal["sat", "unsat", "unknown"]


class Try(NamedTuple):
    """One way to put a formula to the solver."""

    encoding: Encoding
    budget: int  # a million units take roughly a third of a second
    with_lemmas: bool = False
    seed: int = 0


class Effort(NamedTuple):
    """What to try, in order, until there is an answer."""

    tries: tuple[Try, ...]

    def scaled(self, factor: float) -> Effort:
        return Effort(tuple(one._replace(budget=round(one.budget * factor)) for one in self.tries))

    def without_lemmas(self) -> Effort:
        """For a formula that probably has a model, which lemmas only make harder to find."""
        return Effort(tuple(one for one in self.tries if not one.with_lemmas))


_LINEAR = (Encoding.LINEAR, Encoding.LINEAR_WIDE)
_SHORT = 800_000  # ten times what the built-in model needs

GLANCE = Effort(tuple(Try(encoding, 60_000) for encoding in _LINEAR))  # for questions that are asked by the thousand
QUICK = Effort((Try(Encoding.LINEAR, _SHORT),))
THOROUGH = Effort(tuple(Try(encoding, 900_000, with_lemmas) for with_lemmas in (False, True) for encoding in _LINEAR))
HARDEST = Effort(
    (
        *THOROUGH.scaled(10 / 3).tries,
        Try(Encoding.PRODUCTS, 150_000),
        Try(Encoding.NATIVE, 300_000),
        Try(Encoding.PRODUCTS, 1_500_000, seed=1),
        Try(Encoding.NATIVE, 1_500_000, seed=2),
    )
)
HARD = HARDEST.scaled(0.3)  # THOROUGH, and then the solver's own products


class Answer(NamedTuple):
    status: Status
    # Each integer variable's value, by name. With `unknown` it may be a model of the linear form, as a hint.
    model: Mapping[str, int] = {}
    script: str = ""  # the SMT-LIB that gave the answer


def decide(formula: Term, effort: Effort = HARD, says: str = "", case: str = "") -> Answer:
    """Whether some values make the formula true. An `unsat` is recorded, with `says` as what it shows."""
    if formula.op == "const":
        answer = Answer("sat") if formula is TRUE else Answer("unsat", script=TRIVIAL)
    else:
        answers = (_attempt(formula, one) for one in effort.tries)
        answer = next((a for a in answers if a.status != "unknown"), None) or _attempt(formula, effort.tries[0])
    if answer.status == "unsat" and (says or formula is not FALSE):
        keep(Query(says, answer.script, case=case))
    return answer


def impossible(formula: Term, effort: Effort = GLANCE, says: str = "") -> bool:
    """True only if no values make the formula true."""
    return decide(formula, effort, says).status == "unsat"


@lru_cache(maxsize=16_384)  # modes, routines, paths and properties share many formulas
def _attempt(formula: Term, how: Try) -> Answer:
    form, instances = _with_lemmas(formula) if how.with_lemmas else (formula, [])
    if how.with_lemmas and form is formula and not instances:
        return Answer("unknown")
    script = encode(form, how.encoding, instances)
    names = sorted(v.data for v in form.free if v.sort is Sort.INT)
    answer = None
    if how.encoding in _LINEAR:
        answer = _solve(z3lib.shared(), script, names, how.seed, min(how.budget, _SHORT))
    if answer is None or (answer.status == "unknown" and not answer.model and how.budget > _SHORT):
        with closing(z3lib.Solver()) as context:
            answer = _solve(context, script, names, how.seed, how.budget)
    if answer.status == "sat" and form is not formula:  # a variable that was simplified away may be anything
        return answer._replace(model={v.data: 0 for v in formula.free if v.sort is Sort.INT} | dict(answer.model))
    return answer


@lru_cache(maxsize=64)
def _with_lemmas(formula: Term) -> tuple[Term, list[lemmas.Instance]]:
    lifted = lemmas.lift_choices(formula)
    return lifted, lemmas.instances(lifted)


def _solve(context: z3lib.Solver, script: Script, names: Sequence[str], seed: int, budget: int) -> Answer:
    context.run(f"(set-option :smt.random_seed {seed})(push)")
    try:
        status = context.check(script.text, budget)
        if status != "sat":
            return Answer(status, script=script.text)
        model = dict(zip(names, _values(context, [symbol(name) for name in names]), strict=True))
        return Answer("sat" if script.exact or _products_are_right(context, script) else "unknown", model, script.text)
    finally:
        context.run("(pop)")


def _values(context: z3lib.Solver, expressions: Sequence[str]) -> list[int]:
    lines = context.run("".join(f"(eval {e} :completion true)" for e in expressions)).splitlines()
    return [int(re.sub(r"[() ]", "", line)) for line in lines]


def _products_are_right(context: z3lib.Solver, script: Script) -> bool:
    names = sorted({name for stand_in, factors in script.products for name in (stand_in, *factors)})
    value = dict(zip(names, _values(context, names), strict=True))
    return all(value[stand_in] == prod(value[f] for f in factors) for stand_in, factors in script.products)
