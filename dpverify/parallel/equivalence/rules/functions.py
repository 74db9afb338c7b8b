"""Functions of one term, and comparisons of two. Each takes what it can of a scale outside."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache

from dpverify.parallel.equivalence.rules import expansions, folds, products
from dpverify.parallel.equivalence.rules.table import Table, by_age
from dpverify.parallel.equivalence.values import facts, scales
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.facts import FLAG
from dpverify.parallel.equivalence.values.scales import MINUS, UNIT, Scale, scale
from dpverify.parallel.equivalence.values.terms import (
    INFINITY,
    IOTA,
    ONE,
    Term,
    constant,
    facts_of,
    is_factor,
    operands_of,
    settled,
)

_PRIMES = [n for n in range(2, 100) if all(n % d for d in range(2, n))]
_EXACT = {("exp", 0): 1, ("log", 1): 0, ("tanh", 0): 0, ("erf", 0): 0, ("sin", 0): 0, ("cos", 0): 1, ("sqrt", 0): 0}
_EXACT |= {("sqrt", 1): 1}


def apply(table: Table, sizes: Sizes, name: str, term: Term) -> Term:
    """`name` is one of `facts.FUNCTIONS`."""
    if name in ("reciprocal", "log") and table.rank is not None and table.site:
        table.divisors.setdefault((sizes, term), table.site)
    return _RULES[name](table, sizes, term) if name in _RULES else _plain(table, sizes, name, term)


def _plain(table: Table, sizes: Sizes, name: str, term: Term) -> Term:
    if term.node is ONE and (exact := _EXACT.get((name, term.rational))) is not None:  # type: ignore[arg-type]
        return constant(exact, len(sizes))
    if found := table.find(name, sizes, [term]):
        return found
    made = table.make(name, sizes, [term], facts.FUNCTIONS[name](facts_of(sizes, term)))
    return (name == "log" and expansions.as_reference(table, sizes, made)) or made


def _taken_out(term: Term, outside: Scale) -> Term:
    return settled(term.scale / outside, term.node, term.offset, term.strides)


def _positive_part(factor: Scale, step: int = 1) -> scales.Factors:
    """The powers of its positive nodes, rounded down to multiples of the step."""
    return scales.collected((node, power - power % step) for node, power in factor.factors if node.facts.positive)


def _reciprocal(table: Table, sizes: Sizes, term: Term) -> Term:
    if not facts_of(sizes, term).nonzero:  # terms do not tell -0 from 0, so the replay must rule it out
        table.evidence.rules.add("division by zero")
        table.zero_divisors += 1
    if term.rational == 0:
        return _plain(table, sizes, "reciprocal", term)
    if term.node.op == "max" and term.node.is_scalar and not term.scale.factors:
        parts = operands_of(sizes, term)
        if all(not each.box and facts_of(sizes, each).positive and facts_of(sizes, each).finite for each in parts):
            table.evidence.rules.add("reciprocal of a maximum")  # so the two ways to clip a norm are one
            negated = [_reciprocal(table, sizes, each).times(MINUS) for each in parts]
            return folds.fold(table, "max", sizes, negated).times(MINUS / term.scale)
    table.evidence.rules.add("scale of a reciprocal")
    if facts_of(sizes, term).nonzero:
        outside = term.scale
        if term.node is ONE or is_factor(term.node):
            outside *= UNIT if term.node is ONE else scale(1, ((term.node, 1),))
            return settled(UNIT / outside, ONE, 0, term.strides)
    else:
        outside = scale(abs(term.scale.rational), _positive_part(term.scale))
    return _plain(table, sizes, "reciprocal", _taken_out(term, outside)).times(UNIT / outside)


def _sqrt(table: Table, sizes: Sizes, term: Term) -> Term:
    if term.rational == 0:
        return term
    table.evidence.rules.add("scale of a root")
    number = term.scale.rational
    root = Fraction(_root_of_squares(abs(number.numerator) * number.denominator), number.denominator)
    outside = scale(root, tuple((node, power // 2) for node, power in _positive_part(term.scale, 2)))
    return _plain(table, sizes, "sqrt", _taken_out(term, outside * outside)).times(outside)


@lru_cache(maxsize=1024)
def _root_of_squares(number: int) -> int:
    """A number whose square divides it: the greatest, unless that needs large primes to be told apart."""
    root = 1
    for prime in _PRIMES:
        while number % prime**2 == 0:
            number, root = number // prime**2, root * prime
        number //= 1 if number % prime else prime
    return root * math.isqrt(number) if math.isqrt(number) ** 2 == number else root


def _abs(table: Table, sizes: Sizes, term: Term) -> Term:
    known = facts_of(sizes, term)
    if known.low >= 0 or known.high <= 0:
        return term if known.low >= 0 else term.times(MINUS)
    table.evidence.rules.add("scale of an absolute value")
    factors = _positive_part(term.scale)
    inner = _taken_out(term, scale(term.scale.rational, factors))
    return _plain(table, sizes, "abs", inner).times(scale(abs(term.scale.rational), factors))


def _floor(table: Table, sizes: Sizes, term: Term) -> Term:
    if term.rational is not None:
        return constant(math.floor(term.rational), len(sizes))
    return term if facts_of(sizes, term).whole else _plain(table, sizes, "floor", term)


def _exp(table: Table, sizes: Sizes, term: Term) -> Term:
    """exp(a - log(t)) is exp(a) / t. So a softmax is the same whether or not it is made from its logarithm."""
    if term.is_minus_infinity:
        table.evidence.rules.add("minus infinity")
        return constant(0, len(sizes))
    operands = term.node.operands if term.node.op == "sum" else ()
    for at, operand in enumerate(operands):
        subtracted = operand.node.op == "log" and operand.scale * term.scale is MINUS and not operand.box
        if subtracted and facts_of(operand.node.sizes, operand.node.operands[0]).low >= 0:
            table.evidence.rules.add("exponential of a logarithm")
            rest = [each.scaled(each.scale * term.scale) for each in operands_of(sizes, term)]
            (total,) = operands_of(sizes, rest.pop(at))
            power = _exp(table, sizes, folds.fold(table, "sum", sizes, rest))
            return products.mul(table, sizes, power, _reciprocal(table, sizes, total))
    return _plain(table, sizes, "exp", term)


def _is_nan(table: Table, sizes: Sizes, term: Term) -> Term:
    return _plain(table, sizes, "nan", term) if facts_of(sizes, term).nan else constant(0, len(sizes))


def _is_infinite(table: Table, sizes: Sizes, term: Term) -> Term:
    return _plain(table, sizes, "infinite", term) if facts_of(sizes, term).infinite else constant(0, len(sizes))


def _one_for_zero(table: Table, sizes: Sizes, term: Term) -> Term:
    known = facts_of(sizes, term)
    if known.nonzero:
        return term
    if known.whole and known.low >= 0:  # as a count is clamped
        table.evidence.rules.add("clamped count")
        return folds.fold(table, "max", sizes, [term, constant(1, len(sizes))])
    return _plain(table, sizes, "one_for_zero", term)


_RULES: Mapping[str, Callable[[Table, Sizes, Term], Term]] = {
    "reciprocal": _reciprocal,
    "sqrt": _sqrt,
    "abs": _abs,
    "floor": _floor,
    "exp": _exp,
    "nan": _is_nan,
    "infinite": _is_infinite,
    "one_for_zero": _one_for_zero,
}


def wrap(table: Table, sizes: Sizes, term: Term, bits: int, signed: bool) -> Term:
    """What is left of a whole number in a type of so many bits."""
    low, known = -(2 ** (bits - 1)) * signed, facts_of(sizes, term)
    if low <= known.low and known.high < low + 2**bits:
        return term
    return table.node("wrap", sizes, [term], facts.between(low, low + 2**bits - 1, True), (bits, signed))


def negation(table: Table, sizes: Sizes, flag: Term) -> Term:
    operands = flag.node.operands
    if flag.node.op == "sum" and operands[0].node is ONE and operands[0].scale * flag.scale is UNIT:
        rest = [each.scaled(each.scale * flag.scale * MINUS) for each in operands_of(sizes, flag)[1:]]
        return folds.fold(table, "sum", sizes, rest)
    return folds.add(table, sizes, constant(1, len(sizes)), flag.times(MINUS))


def less(table: Table, sizes: Sizes, a: Term, b: Term) -> Term:
    left, right = facts_of(sizes, a), facts_of(sizes, b)
    if a.rational == 0 and right.is_flag and not b.node.is_constant:
        return b
    always = facts.is_below(left, right) and not (left.nan or right.nan)
    return _compared(table, sizes, "less", [a, b], 1 if always else 0 if left.low >= right.high else None)


def equal(table: Table, sizes: Sizes, a: Term, b: Term) -> Term:
    a, b = sorted((a, b), key=by_age)
    left, right = facts_of(sizes, a), facts_of(sizes, b)
    answer = None
    only_one_is_infinite = (a.node is INFINITY and not right.infinite) or (b.node is INFINITY and not left.infinite)
    if only_one_is_infinite or facts.is_below(left, right) or facts.is_below(right, left):
        answer = 0
    elif (a == b and not left.nan) or (
        left.finite and right.finite and left.low == right.high and left.high == right.low
    ):
        answer = 1
    elif (a.rational == 0 and right.nonzero) or (b.rational == 0 and left.nonzero):
        answer = 0
    elif a.rational in (0, 1) and right.is_flag:
        return b if a.rational else negation(table, sizes, b)
    return _compared(table, sizes, "equal", [a, b], answer)


def _compared(table: Table, sizes: Sizes, op: str, operands: list[Term], answer: int | None) -> Term:
    """Positions settle a comparison on a part of a box that they do not settle on all of it, so a node comes first."""
    if answer is not None and all(term.node is not IOTA for term in operands):
        return constant(answer, len(sizes))
    table.evidence.rules.add("scale of a comparison")
    inside = scales.magnitude(tuple(term.scale for term in operands), all(term.node.facts.whole for term in operands))[
        1
    ]
    operands = [term.scaled(factor) for term, factor in zip(operands, inside, strict=True)]
    found = table.find(op, sizes, operands)
    return found or (table.make(op, sizes, operands, FLAG) if answer is None else constant(answer, len(sizes)))
