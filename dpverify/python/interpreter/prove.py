"""Asks the solver, in the forms in which it answers best."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, permutations

from dpverify.ir.rewrite import rebuild, substitute, subterms
from dpverify.ir.terms import FALSE, TRUE, Monomial, Term, all_of, implies, ite, polynomial, without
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
    if formula.op == "const":
        return "sat" if formula is TRUE else "unsat"
    for form in _forms(formula):
        if (answer := decide(form, linear_only=True, effort=effort).status) != "unknown":
            return answer
    return "unknown" if linear_only else decide(formula, effort=effort).status


def _forms(formula: Term) -> Iterator[Term]:
    """Formulas that are equivalent to this one."""
    yield formula
    lifted = _lift_choices(formula)
    if (helped := lifted & _product_lemmas(lifted) & _quotient_lemmas(lifted)) is not formula:
        yield helped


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
            multipliers.update({rest: None for m in monomials if (rest := cofactor(m, leading)) is not None})
    for monomial in monomials:
        for factor in combinations(monomial, len(monomial) - 1) if len(monomial) > 2 else ():
            if (rest := cofactor(monomial, factor)) is not None:
                factors.setdefault(polynomial({factor: 1}), {})[rest] = None
    return all_of(
        implies((f >= 0) & (a - b >= gap), (a - b - gap) * f >= 0)
        for f, multipliers in factors.items()
        for a, b in permutations([*multipliers, polynomial({})], 2)
        for gap in (0, 1)
    )


def _quotient_lemmas(formula: Term) -> Term:
    """Ties together quotients that have the same divisor, or that are taken one of the other."""
    divisions = {term.args: None for term in subterms([formula]) if term.op in ("div", "mod")}
    lemmas = []
    for (a, b), (c, divisor) in permutations(divisions, 2):
        if a // b in subterms([c]) and b.op != "const":  # 0 <= c % divisor < divisor, times b
            rest = (c - divisor * (c // divisor)) * b
            lemmas.append(implies((b > 0) & (divisor > 0), (rest >= 0) & (rest <= (divisor - 1) * b)))
        # (a + d) // b - a // b is d // b or one more
        if b is divisor and b.op != "const" and len((c - a).poly) == 1 and len(c.poly) > len(a.poly):
            excess = c // b - a // b - (c - a) // b
            lemmas.append(implies(b > 0, (excess >= 0) & (excess <= 1)))
    return all_of(lemmas)


def cofactor(monomial: Monomial, factor: Monomial) -> Term | None:
    rest = without(monomial, factor)
    return None if rest is None else polynomial({rest: 1})
