"""The least solution of a formula."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import Term
from dpverify.solver.decide import HARD, QUICK, Answer, Effort, Status, decide

Order = Sequence[tuple[Term, int]]  # each variable, with the lowest value to consider

_PROBES = 3  # values tried one by one before bisecting: most faults are small, and a fixed size makes products linear
_DEAD_ENDS = 12


class Least(NamedTuple):
    status: Status
    model: Mapping[str, int] = {}  # the ordered variables, and the formula's others
    certain: bool = True  # False if the solver could not rule out some smaller solution


def least(formula: Term, order: Order, effort: Effort = HARD) -> Least:
    """The solution with the least first variable, then the least second, and so on."""
    found = least_quickly(formula, order, effort)
    return found if found.status != "unknown" else _least_exactly(formula, order, effort.without_lemmas())


def least_quickly(formula: Term, order: Order, effort: Effort = HARD) -> Least:
    """As `least`, but gives up early.

    The linear form has every solution, so where it has none the formula has none. Each variable in turn is fixed at
    the least value that the linear form allows. That removes products, until the answer is exact or a dead end.
    """
    dead_ends, effort = 0, effort.without_lemmas()

    def search(formula: Term, order: Order, solution: Mapping[str, int] | None) -> Least:
        nonlocal dead_ends
        if not order:
            answer = decide(formula, effort) if solution is None else Answer("sat", solution)
            return Least(answer.status, dict(answer.model))
        (variable, low), *rest = order
        while dead_ends < _DEAD_ENDS:
            status, low, model, certain = _lowest(formula, variable, low, solution, _possible)
            if status != "sat" or not certain:
                return Least(status if certain else "unknown")
            fixed = substitute(formula, {variable: low})
            # A true solution saves asking about the next variables; a model of the linear form does not.
            answer = Answer("sat", solution) if solution and model is solution else decide(fixed, QUICK)
            found = Least("unsat")
            if answer.status != "unsat":
                found = search(fixed, rest, answer.model if answer.status == "sat" else None)
            if found.status != "unsat" or variable not in formula.free:
                return Least(found.status, {**found.model, variable.data: low})
            dead_ends, low = dead_ends + 1, low + 1
        return Least("unknown")

    return search(formula, order, None)


def _possible(formula: Term) -> Answer:
    answer = decide(formula, QUICK)
    return Answer("sat", answer.model) if answer.status == "unknown" and answer.model else answer


def _least_exactly(formula: Term, order: Order, effort: Effort) -> Least:
    fixed: dict[str, int] = {}
    model: Mapping[str, int] | None = None
    all_certain = True
    for variable, low in order:
        status, low, model, certain = _lowest(formula, variable, low, model, lambda f: decide(f, effort))
        all_certain &= certain
        if status != "sat":
            return Least(status if all_certain and not fixed else "unknown")
        fixed[variable.data] = low
        formula = substitute(formula, {variable: low})
    if model is None:
        answer = decide(formula, effort)
        return Least(answer.status, {**answer.model, **fixed})
    return Least("sat", {**model, **fixed}, all_certain)


def _lowest(
    formula: Term, variable: Term, low: int, model: Mapping[str, int] | None, ask: Callable[[Term], Answer]
) -> tuple[Status, int, Mapping[str, int] | None, bool]:
    """The least value from `low` on that `ask` finds satisfiable, a model there, and whether none was skipped."""
    name, certain, probes = variable.data, True, 0
    while variable in formula.free and (model is None or model.get(name, low - 1) != low):
        high = None if model is None or model.get(name, low - 1) < low else model[name]
        if probes < _PROBES:
            top, query = low, substitute(formula, {variable: low})
        elif high is None:
            top, query = low, formula & (variable >= low)
        else:
            top = min((low + high - 1) // 2, 16 * low + 256)
            query = formula & (variable >= low) & (variable <= top)
        answer = ask(query)
        if answer.status == "sat":
            model = {name: low, **answer.model}
        elif probes >= _PROBES and high is None:
            return answer.status, low, None, certain
        else:
            certain &= answer.status == "unsat"
            low = top + 1
        probes += 1
    return "sat", low, model, certain
