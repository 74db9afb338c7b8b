"""Which values of some variables make an address equal a given one.

`solve` is exact. `guesses` is only a hint: its users assert "if these values hit the cell, then ...", so a
bad guess can lose a proof but never make one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import ONE, ZERO, Polynomial, Term, constant, polynomial, without


def solve(difference: Term, unknown: Term, others: frozenset[Term] = frozenset()) -> Term | None:
    """The one value of `unknown` that makes the difference 0, if it has the form ±unknown + a known part."""
    sign = difference.poly.get((unknown,))
    if sign not in (1, -1):
        return None
    value = unknown - sign * difference
    return None if unknown in value.free or not others.isdisjoint(value.free) else value


def guesses(
    counts: Mapping[Term, Term], guard: Term, differences: Sequence[Term], *, by_division: bool
) -> list[dict[Term, Term]]:
    """Likely values of the variables in `counts` at which every difference is 0 and the guard holds.

    A difference is read as a number written in digits: known part + sum of stride * digit. The digits are peeled off
    by matching the strides as written and, with `by_division`, also by div and mod.
    """
    unknowns = frozenset(counts)
    found: list[dict[Term, Term]] = []
    for dividing in (False, True)[: 1 + by_division]:
        partial: list[dict[Term, Term]] = [{}]
        for difference in differences:
            partial = [
                known | more for known in partial for more in _peel(substitute(difference, known), unknowns, dividing)
            ]
        for digits in partial:
            values: dict[Term, Term] = {}
            for variable, count in counts.items():
                value = _from_digits(variable, digits, guard, unknowns)
                values[variable] = substitute(count - 1 if value is None else value, values)
            if values not in found:
                found.append(values)
    return found


@cache
def _peel(difference: Term, unknowns: frozenset[Term], dividing: bool) -> list[dict[Term, Term]]:
    strides: dict[Term, Term] = {}
    target = ZERO
    for monomial, coefficient in difference.poly.items():
        digits = [atom for atom in monomial if not unknowns.isdisjoint(atom.free)]
        stride = polynomial({tuple(atom for atom in monomial if atom not in digits): coefficient})
        if not digits:
            target -= stride
        elif len(digits) == 1:
            strides[digits[0]] = strides.get(digits[0], ZERO) + stride
    order = sorted(strides, key=lambda digit: _size(strides[digit]), reverse=True)
    lasts = [digit for digit in order if _size(strides[digit]) == _size(strides[order[-1]])]
    results = []
    for last in lasts:
        rest, values = target, {}
        for digit in (digit for digit in order if digit is not last):
            stride = strides[digit]
            values[digit] = rest // stride if dividing else _matching(rest, stride)
            rest = rest % stride if dividing else rest - values[digit] * stride
        matched = _matching(rest, strides[last])
        results.append({**values, last: matched if matched * strides[last] is rest else rest // strides[last]})
    return results or [{}]


def _size(stride: Term) -> tuple[int, int]:
    return max(map(len, stride.poly), default=0), abs(constant(stride) or 0)


def _matching(term: Term, stride: Term) -> Term:
    """The cofactor of those of the term's monomials that contain the stride's leading one."""
    if stride is ZERO or stride is ONE:
        return term * stride
    leading, scale = max(stride.poly.items(), key=lambda item: len(item[0]))
    quotient: Polynomial = {}
    for monomial, coefficient in term.poly.items():
        if coefficient % scale == 0 and (rest := without(monomial, leading)) is not None:
            quotient[rest] = coefficient // scale
    return polynomial(quotient)


def _from_digits(variable: Term, digits: Mapping[Term, Term], guard: Term, unknowns: frozenset[Term]) -> Term | None:
    """From x div n = a and x mod n = b, x = a*n + b. The remainder may also come from the guard."""
    if variable in digits:
        return digits[variable]
    for digit in digits:
        if digit.op not in ("div", "mod") or variable not in digit.args[0].free:
            continue
        x, n = digit.args
        quotient = digits.get(x // n, ZERO)
        if quotient.op == "div" and quotient.args[1] is n:
            whole = quotient.args[0]
        else:
            equations = (t.args[0] for t in subterms([guard]) if t.op == "zero")
            stated = (x % n - e.poly[x % n,] * e for e in equations if e.poly.get((x % n,)) in (1, -1))
            whole = quotient * n + digits.get(x % n, next(stated, ZERO))
        value = _peel(x - whole, unknowns, dividing=False)[0].get(variable)
        if value is not None:
            return value
    return None
