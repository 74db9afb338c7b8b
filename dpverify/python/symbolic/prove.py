"""Asks the solver, in the forms in which it answers best."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, permutations

from dpverify.ir.rewrite import rebuild, substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, Monomial, Sort, Term, all_of, implies, ite, polynomial
from dpverify.solver.decide import Status, decide

_MOST_LIFTED = 600  # subterms; lifting choices can double a formula for each one


@lru_cache(maxsize=4096)
def impossible(formula: Term, *, thorough: bool = False) -> bool:
    """True only if no values make the formula true. Unless thorough, this gives up early."""
    if formula.op == "const":
        return formula is FALSE
    if thorough:
        return status(formula, effort=0.1, linear_only=True) == "unsat"
    return decide(formula, linear_only=True, effort=0.02).status == "unsat"


@lru_cache(maxsize=1024)
def status(formula: Term, *, effort: float, linear_only: bool) -> Status:
    for form in _forms(formula):
        if (answer := decide(form, linear_only=True, effort=effort).status) != "unknown":
            return answer
    return "unknown" if linear_only else decide(formula, effort=effort).status


def _forms(formula: Term) -> Iterator[Term]:
    """Formulas that are equivalent to this one."""
    yield formula
    lifted = _lift_choices(formula)
    if (helped := lifted & _product_lemmas(lifted)) is not formula:
        yield helped


def leaves(term: Term, most: int = 16) -> list[tuple[Term, Term]]:
    """(condition, value) for each way that the choices in an integer term can go, up to about `most`."""
    done, pending = [], [(TRUE, term)]
    while pending:
        when, value = pending.pop()
        choice = next((part for part in subterms([value]) if part.op == "ite" and part.sort is Sort.INT), None)
        if choice is None or len(done) + len(pending) >= most:
            done.append((when, value))
            continue
        condition = choice.args[0]
        for way, side in ((FALSE, ~condition), (TRUE, condition)):
            pending.append((when & side, substitute(value, {condition: way})))
    return done


def _lift_choices(formula: Term) -> Term:
    """Moves choices out of products and quotients: ite(c, a, b) * x becomes ite(c, a * x, b * x)."""
    done: dict[Term, Term] = {}
    budget = _MOST_LIFTED

    def lift_out(term: Term) -> Term:
        nonlocal budget
        if term.op in ("div", "mod"):
            inside = [atom for monomial in term.args[1].poly for atom in monomial]
        else:
            inside = [atom for m in term.poly if len(m) > 1 for atom in m] if term.op == "poly" else []
        choice = next((atom for atom in inside if atom.op == "ite"), None)
        if choice is None or budget <= 0:
            return term
        budget -= 1
        yes, no = (lift_out(substitute(term, {choice: side})) for side in choice.args[1:])
        return ite(choice.args[0], yes, no)

    for term in subterms([formula]):
        done[term] = lift_out(rebuild(term, [done[arg] for arg in term.args]))
    return done[formula]


def _product_lemmas(formula: Term) -> Term:
    """Orders a*f and b*f, for each f that is a divisor or itself a product."""
    factors: dict[Term, dict[Term, None]] = {}
    terms = list(subterms([formula]))
    monomials: dict[Monomial, None] = {m: None for term in terms if term.op == "poly" for m in term.poly}
    for term in terms:
        if term.op in ("div", "mod") and term.args[1].op != "const":
            dividend, divisor = term.args
            multipliers = factors.setdefault(divisor, {})
            multipliers[dividend // divisor] = None
            if any(c < 0 for m, c in dividend.poly.items() if m):
                multipliers[-(dividend // divisor)] = None
            multipliers.update({atom: None for m in dividend.poly if len(m) > 1 for atom in m})
            leading = next(iter(divisor.poly))
            multipliers.update({rest: None for m in monomials if (rest := _without(m, leading)) is not None})
    for monomial in monomials:
        for factor in combinations(monomial, len(monomial) - 1) if len(monomial) > 2 else ():
            if (rest := _without(monomial, factor)) is not None:
                factors.setdefault(polynomial({factor: 1}), {})[rest] = None
    return all_of(
        implies((f >= 0) & (a - b >= gap), (a - b - gap) * f >= 0)
        for f, multipliers in factors.items()
        for a, b in permutations([*multipliers, polynomial({})], 2)
        for gap in (0, 1)
    )


def _without(monomial: Monomial, factor: Monomial) -> Term | None:
    rest = list(monomial)
    for atom in factor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return polynomial({tuple(rest): 1})
