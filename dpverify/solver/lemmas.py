"""Every fact about integers that is added to a query, and the instances of each that a formula calls for.

A lemma is a function from terms to a formula that is true whatever they are. `proofs/` applies each one in LEMMAS to
variables and has the solver prove it, so a query may assume any instance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, permutations
from typing import NamedTuple

from dpverify.ir.rewrite import rebuild, substitute, subterms
from dpverify.ir.terms import ZERO, Monomial, Sort, Term, all_of, below, cofactor, eq, implies, ite, polynomial

_MOST_LIFTED = 600  # subterms; lifting choices can double a formula for each one


def ordered(a: Term, b: Term, f: Term, af: Term, bf: Term) -> Term:
    """True if af = a*f and bf = b*f: where f >= 0, they are ordered as a and b are, and f apart if those differ."""
    return implies(f >= 0, _gaps(a - b, f, af - bf, (0, 1)))


def ordered_widely(a: Term, b: Term, f: Term, af: Term, bf: Term) -> Term:
    """As `ordered`, but also where a and b differ by 2, and where f is negative."""
    return all_of(implies(sign * f >= 0, _gaps(a - b, sign * f, sign * (af - bf), range(-2, 3))) for sign in (1, -1))


def _gaps(d: Term, f: Term, df: Term, gaps: Iterable[int]) -> Term:
    return all_of(implies(side * d >= gap, side * df >= gap * f) for side in (1, -1) for gap in gaps)


def scaled_remainder(c: Term, d: Term, b: Term) -> Term:
    """0 <= c % d < d, times b."""
    rest = (c - d * (c // d)) * b
    return implies((b > 0) & (d > 0), (rest >= 0) & (rest <= (d - 1) * b))


def quotient_of_sum(a: Term, d: Term, b: Term) -> Term:
    """(a + d) // b - a // b is d // b or one more."""
    excess = (a + d) // b - a // b - d // b
    return implies(b > 0, (excess >= 0) & (excess <= 1))


def crossing(holds: Callable[[Term], Term], at: Term, count: Term) -> Term:
    """`at` is where the condition stops holding, or else the first or last index. True of some `at`, not of all."""
    return implies(count > 0, below(at, count) & (eq(at, 0) | holds(at)) & (eq(at, count - 1) | ~holds(at + 1)))


LEMMAS: dict[str, Callable[[Term, Term, Term], Term]] = {
    "ordered-products": lambda a, b, f: ordered(a, b, f, a * f, b * f),
    "widely-ordered-products": lambda a, b, f: ordered_widely(a, b, f, a * f, b * f),
    "scaled-remainder": scaled_remainder,
    "quotient-of-sum": quotient_of_sum,
}


class Instance(NamedTuple):
    lemma: str  # its name in LEMMAS
    formula: Term


def instances(formula: Term) -> list[Instance]:
    """Those that the encoder's own, which order products by one variable at a time, do not give."""
    return list(dict.fromkeys((*_of_products(formula), *_of_quotients(formula), *_of_equations(formula))))


def _of_products(formula: Term) -> Iterator[Instance]:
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
    for f, multipliers in factors.items():
        for a, b in combinations([*multipliers, ZERO], 2):
            yield _instance("ordered-products", a, b, f)


def _of_equations(formula: Term) -> Iterator[Instance]:
    """Multiplies an equation that has a product in it by each variable that gives at most one new product."""
    terms = list(subterms([formula]))
    monomials = {m for term in terms if term.op == "poly" for m in term.poly}
    for side in (term.args[0] for term in terms if term.op == "zero" and max(map(len, term.args[0].poly)) > 1):
        for f in (term for term in terms if term.op == "var" and term.sort is Sort.INT):
            if sum(len(m) > 1 and m not in monomials for m in (side * f).poly) <= 1:
                yield _instance("ordered-products", side, ZERO, f)


def _of_quotients(formula: Term) -> Iterator[Instance]:
    """Ties together quotients that have the same divisor, or that are taken one of the other."""
    divisions = {term.args: None for term in subterms([formula]) if term.op in ("div", "mod")}
    for (a, b), (c, divisor) in permutations(divisions, 2):
        if b.op != "const" and a // b in subterms([c]):
            yield _instance("scaled-remainder", c, divisor, b)
        if b is divisor and b.op != "const" and len((c - a).poly) == 1 and len(c.poly) > len(a.poly):
            yield _instance("quotient-of-sum", a, c - a, b)


def _instance(lemma: str, x: Term, y: Term, z: Term) -> Instance:
    return Instance(lemma, LEMMAS[lemma](x, y, z))


def lift_choices(formula: Term) -> Term:
    """The same formula with choices moved out of products and divisors: ite(c, a, b) * x is ite(c, a * x, b * x)."""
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
