"""Satisfiability of a ready-made SMT-LIB script, for what terms cannot say: real numbers, above all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from dpverify.base.queries import Query
from dpverify.solver import z3lib
from dpverify.solver.decide import Status
from dpverify.solver.record import keep
from dpverify.solver.smtlib import Expression, parse

_DIGITS = 40  # after the point, of an irrational value


class ScriptAnswer(NamedTuple):
    status: Status
    values: Mapping[str, Fraction | bool] = {}  # if sat
    exact: bool = True  # False if some value is irrational, and so only close


def decide_script(script: str, names: Sequence[str] = (), *, budget: int = 1_000_000, says: str = "") -> ScriptAnswer:
    """Whether the script's assertions can all hold, and if so the value of each of `names`.

    The script has only declarations, definitions and assertions. A name is any expression over them of sort Real, Int
    or Bool. The budget is in Z3's resource units. An `unsat` is recorded, with `says` as what it shows.
    """
    answer = _attempt(script, tuple(names), budget)
    if answer.status == "unsat":
        keep(Query(says, script.rstrip("\n") + "\n"))
    return answer


@lru_cache(maxsize=1024)
def _attempt(script: str, names: tuple[str, ...], budget: int) -> ScriptAnswer:
    # Z3 has a complete method for nonlinear reals, but uses it only in a context that has seen no `push`.
    with closing(z3lib.Solver()) as context:
        context.run("(set-option :smt.random_seed 0)")
        status = context.check(script, budget)
        if status != "sat":
            return ScriptAnswer(status)
        printed = {name: context.run(f"(eval {name} :completion true)") for name in names}
        irrational = {name: _decimal(context, name) for name in names if "root-obj" in printed[name]}
        values = {name: _value(parse(text)[0]) for name, text in (printed | irrational).items()}
        return ScriptAnswer("sat", values, exact=not irrational)


def _decimal(context: z3lib.Solver, name: str) -> str:
    options = f"(set-option :pp.decimal true)(set-option :pp.decimal_precision {_DIGITS})"
    return context.run(f"{options}(eval {name} :completion true)(set-option :pp.decimal false)").replace("?", "")


def _value(expression: Expression) -> Fraction | bool:
    match expression:
        case "true" | "false":
            return expression == "true"
        case str():
            return Fraction(expression)
        case ["-", magnitude]:
            return -Fraction(_value(magnitude))
        case ["/", numerator, denominator]:
            return Fraction(_value(numerator)) / _value(denominator)
    raise RuntimeError(f"Z3 gave no number or truth value: {expression}")
