"""The solver's efforts, as the interpreter asks for them."""

from __future__ import annotations

from dpverify.ir.terms import Term
from dpverify.ir.terms import cofactor as cofactor
from dpverify.solver.decide import GLANCE, HARDEST, THOROUGH, Status, decide


def impossible(formula: Term, *, thorough: bool = False) -> bool:
    """True only if no values make the formula true. Unless thorough, this gives up early."""
    return decide(formula, THOROUGH.scaled(1 / 3) if thorough else GLANCE).status == "unsat"


def status(formula: Term, *, effort: float, linear_only: bool) -> Status:
    return decide(formula, THOROUGH.scaled(effort / 0.3) if linear_only else HARDEST.scaled(effort)).status
