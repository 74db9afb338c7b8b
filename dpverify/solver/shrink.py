"""The least solution of a formula."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import Term
from dpverify.solver.decide import Status, decide

_PROBES = 3  # values tried one by one before bisecting: most faults are small, and a fixed size makes products linear


@dataclass(frozen=True)
class Least:
    status: Status
    model: dict[str, int] = field(default_factory=dict)  # the ordered variables, and the formula's others
    certain: bool = True  # False if the solver could not rule out some smaller solution


def least(formula: Term, order: Sequence[tuple[Term, int]], *, effort: float = 1.0) -> Least:
    """The solution with the least first variable, then the least second, and so on.

    `order` pairs each variable with the lowest value to consider.
    """
    fixed: dict[str, int] = {}
    model: dict[str, int] | None = None
    certain = True
    for variable, low in order:
        name = variable.data
        probes = 0
        while variable in formula.free and (model is None or model.get(name, low - 1) != low):
            high = None if model is None or model.get(name, low - 1) < low else model[name]
            if probes < _PROBES:
                top, query = low, substitute(formula, {variable: low})
            elif high is None:
                top, query = low, formula & (variable >= low)
            else:
                top = min((low + high - 1) // 2, 16 * low + 256)
                query = formula & (variable >= low) & (variable <= top)
            answer = decide(query, effort=effort)
            if answer.status == "sat":
                model = {name: low, **answer.model}
            elif probes >= _PROBES and high is None:
                return Least(answer.status if certain else "unknown")
            else:
                certain &= answer.status == "unsat"
                low = top + 1
            probes += 1
        fixed[name] = low
        formula = substitute(formula, {variable: low})
    if model is None:
        answer = decide(formula, effort=effort)
        if answer.status != "sat":
            return Least(answer.status)
        model = answer.model
    return Least("sat", {**model, **fixed}, certain)
