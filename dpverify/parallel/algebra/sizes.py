"""Sizes and indices as numbers in a normal form."""

from __future__ import annotations

import math
from collections.abc import Callable

from dpverify.ir import terms
from dpverify.ir.terms import Term
from dpverify.parallel.algebra.atoms import Algebra
from dpverify.parallel.algebra.expressions import Index, Sort, Source
from dpverify.parallel.algebra.polynomials import ANY, NEGATIVE, NIL, NONNEGATIVE, POSITIVE, Poly, add, number
from dpverify.parallel.algebra.scopes import Scope


def cell(ring: Algebra, scope: Scope, source: Source, index: tuple[Index, ...]) -> Poly:
    """The unknown at an index that is in its normal form."""
    sign = ANY
    for bound, signs in ((source.low, 1), (source.high, -1)):
        if bound is not None and _holds(scope, bound * signs >= 0):
            sign &= NONNEGATIVE if signs > 0 else NEGATIVE
    if source.low is not None and _holds(scope, source.low > 0):
        sign &= POSITIVE
    free = frozenset[Term]().union(*[part.free for part in index if isinstance(part, Term)])
    return ring.atom("cell", (), (source, index), sort=source.sort, sign=sign, free=free).poly


def _holds(scope: Scope, condition: Term | bool) -> bool:
    return condition if isinstance(condition, bool) else scope.at(0).implies(condition)


def index_value(ring: Algebra, index: Index) -> Poly:
    """An index stays one atom, so that a sum can take it for its variable."""
    if isinstance(index, int) or index.op == "const":
        return number(terms.lift(index).data)
    return ring.atom("index", (), index, sort=Sort.INT, free=index.free).poly


def size_value(ring: Algebra, scope: Scope, term: Term) -> Poly:
    """A term of the sizes alone, as a polynomial in them where the scope allows."""
    scope = scope.at(0)
    parts = [(c, [(_factor(ring, scope, atom), 1) for atom in m]) for m, c in scope.simplify(term).poly.items()]
    return add(ring.product(coefficient, factors) for coefficient, factors in parts)


def _factor(ring: Algebra, scope: Scope, atom: Term) -> Poly:
    if atom.op == "ite":
        return size_value(ring, scope, atom.args[1 if scope.decide(atom.args[0]) else 2])
    if (value := scope.only_value(atom)) is not None:
        return number(value)
    if atom.op in ("div", "mod") and scope.implies(atom.args[1] > 0):
        dividend, divisor = atom.args
        if atom.op == "mod":
            return size_value(ring, scope, dividend - divisor * (dividend // divisor))
        if (rest := scope.only_value(dividend % divisor)) is not None:
            return ring.times(size_value(ring, scope, dividend - rest), ring.inverse(size_value(ring, scope, divisor)))
    sign = POSITIVE if scope.implies(atom > 0) else NONNEGATIVE if scope.implies(atom >= 0) else ANY
    return ring.atom("size", (), atom, sort=Sort.INT, sign=sign).poly


def as_term(ring: Algebra, value: Poly) -> Term | None:
    """The value, if it is an integer made of sizes and indices alone."""
    atoms = ring.atoms_of([value])
    if not ring.is_integer(value) or any(atom.op not in ("size", "index") for atom in atoms):
        return None
    products = (
        math.prod([ring.atoms[at].data for at, p in m for _ in range(int(p))]) * c for m, c in value.terms.items()
    )
    return terms.lift(sum(products))


def sign_from_sizes(ring: Algebra, scope: Scope, value: Poly) -> int:
    """The sign of a value that is made of sizes, or of sizes and one bounded integer. May raise Split."""
    atoms = ring.atoms_of([value])
    cells = [atom for atom in atoms if atom.op not in ("size", "index")]
    if not atoms or len(cells) > 1:
        return ANY
    if not cells:
        whole = as_term(ring, value.scaled(math.lcm(*[c.denominator for c in value.terms.values()])))
        return ANY if whole is None else _signs(whole, whole, scope.decide)
    (atom,) = cells
    factor = value.terms.get(((atom.number, 1),))
    rest = as_term(ring, value - atom.poly.scaled(factor)) if factor in (1, -1) else None
    if rest is None or atom.op != "cell" or atom.sort is not Sort.INT:
        return ANY
    source = atom.data[0]
    ends = [None if end is None else rest + factor * (end - past) for end, past in ((source.low, 0), (source.high, 1))]
    least, greatest = ends[:: int(factor or 1)]
    return _signs(least, greatest, lambda condition: scope.implies(scope.simplify(condition)))


def _signs(low: Term | None, high: Term | None, holds: Callable[[Term], bool]) -> int:
    sign = ANY
    if low is not None:
        sign &= ANY if not holds(low >= 0) else POSITIVE if holds(low > 0) else NIL | POSITIVE
    if high is not None and sign != POSITIVE:
        sign &= ANY if not holds(high <= 0) else NEGATIVE if holds(high < 0) else NIL | NEGATIVE
    return sign
