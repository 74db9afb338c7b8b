"""Arithmetic and comparison of numbers, with Python's meaning.

In a partition a float is modelled only as far as it is exact: whole numbers below 2**53, and the quotient of two
of them when it is rounded to an integer. A quotient that is not whole lies at least 1/b from every integer, and
its rounding error is below |a/b| / 2**53 < 1/b, so the float and the true quotient have the same floor and ceiling.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.functions import power_of_two
from dpverify.ir.terms import ONE, ZERO, Sort, Term, constant, eq, ite, lift, truth
from dpverify.layouts.interpreter.guesses import exact_quotient, falling
from dpverify.layouts.interpreter.reals import Real
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.values import (
    Near,
    NumpyScalar,
    Opaque,
    Ratio,
    Value,
    as_real,
    describe,
    is_int,
    known,
)

Number = Term | float | Ratio | Real | NumpyScalar

FLOATS = "floats stop being exact"
WORDS = "64-bit integers overflow"
ROUNDED = Opaque(float, "arithmetic on a float that may have been rounded is not modelled")
_MOST_BITS = 4096

_RING: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
_BITWISE: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
}
ORDERS: dict[type[ast.cmpop], Callable[[Term], Term]] = {
    ast.Eq: lambda d: eq(d, 0),
    ast.NotEq: lambda d: ~eq(d, 0),
    ast.Lt: lambda d: d < 0,
    ast.LtE: lambda d: d <= 0,
    ast.Gt: lambda d: d > 0,
    ast.GtE: lambda d: d >= 0,
}


def integer(value: Value) -> Term:
    """operator.index(value)"""
    if isinstance(value, NumpyScalar) and is_int(value.term):
        return value.term
    if not isinstance(value, Term):
        known(value)
        raise Unmodelled(f"a {describe(value)} in place of an int is not modelled")
    return value if value.sort is Sort.INT else ite(value, 1, 0)


def fixed(run: Run, term: Term) -> NumpyScalar:
    run.limit(term, 2**63, WORDS)
    return NumpyScalar(term)


def from_numpy(run: Run, value: Value) -> bool:
    """Whether the value may be a NumPy scalar."""
    return isinstance(value, NumpyScalar) or (run.findings.numpy and isinstance(value, Ratio | Real))


def real(value: Value) -> Real:
    if not isinstance(value, Term | Real):
        raise Unmodelled(f"a {describe(value)} in place of a real number is not modelled")
    return as_real(value)


def whole(run: Run, value: Value) -> Term:
    """An operand of float arithmetic, which must be a whole number that a float holds exactly."""
    if isinstance(value, float) and value.is_integer():
        value = lift(int(value))
    elif isinstance(value, Ratio) and value.bottom is ONE:
        value = value.top
    elif isinstance(value, float | Ratio):
        raise ROUNDED.refusal()
    run.limit(integer(value), 2**53, FLOATS)
    return integer(value)


def to_float(run: Run, value: Value) -> Value:
    if run.reals:
        return real(value)
    return value if isinstance(value, float | Ratio) else Ratio(whole(run, value), ONE)


def arithmetic(run: Run, op: type[ast.operator], a: Number, b: Number) -> Value:
    if isinstance(a, NumpyScalar) or isinstance(b, NumpyScalar):
        return _numpy(run, op, a, b)
    if isinstance(a, Term) and isinstance(b, Term) and op is not ast.Div:
        if op in _BITWISE and a.sort is b.sort is Sort.BOOL:
            return ~eq(a, b) if op is ast.BitXor else _BITWISE[op](a, b)
        return _integers(run, op, integer(a), integer(b))
    if op in (ast.FloorDiv, ast.Mod) and not run.reals:
        check_divisor(run, divisor := whole(run, b))
        return Ratio(_integers(run, op, whole(run, a), divisor), ONE)
    if op not in _RING and op is not ast.Div:
        raise Unmodelled(f"{op.__name__} on floats is not modelled")
    if run.reals:
        left, right = real(a), real(b)
        if op is ast.Div:
            check_divisor(run, right)
            return left * right.inverse()
        return left * right if op is ast.Mult else left + (right if op is ast.Add else -right)
    top, bottom = whole(run, a), whole(run, b)
    if op is ast.Div:
        check_divisor(run, bottom)
        return Ratio(top, bottom)
    return to_float(run, _RING[op](top, bottom))


def is_rounded(value: Value) -> bool:
    """Whether it is a float that arithmetic cannot follow."""
    if isinstance(value, float):
        return not value.is_integer()
    return (isinstance(value, Ratio) and value.bottom is not ONE) or (isinstance(value, Opaque) and value.kind is float)


def check_divisor(run: Run, value: Number) -> None:
    if run.findings.numpy:
        run.insist(nonzero(value), "a NumPy division by what may be zero")
    run.require(nonzero(value), ZeroDivisionError)


def _numpy(run: Run, op: type[ast.operator], a: Number, b: Number) -> Value:
    if op in (ast.Div, ast.FloorDiv, ast.Mod):
        run.insist(~eq(integer(b), 0), "a NumPy division by what may be zero")
    elif op not in _RING:
        raise Unmodelled(f"{op.__name__} on NumPy integers is not modelled")
    result = arithmetic(run, op, fixed(run, integer(a)).term, fixed(run, integer(b)).term)
    run.findings.numpy |= not is_int(result)
    return fixed(run, result) if is_int(result) else result


def _integers(run: Run, op: type[ast.operator], a: Term, b: Term) -> Term:
    left, right = constant(a), constant(b)
    if op in _RING:
        return _tidied(_RING[op](a, b))
    if op in (ast.FloorDiv, ast.Mod):
        run.require(~eq(b, 0), ZeroDivisionError)
        if right is None and (quotient := exact_quotient(a, b)) is not None:
            return quotient if op is ast.FloorDiv else ZERO
        if op is ast.Mod and (padded := _padded(a, b)) is not None:
            a = -padded
        if left is None and falling(a) and run.holds(b > 0):  # -(-x // b) and -x % b, in the one form of a ceiling
            return -((b - 1 - a) // b) if op is ast.FloorDiv else b - 1 - (b - 1 - a) % b
        return a // b if op is ast.FloorDiv else a % b
    if op in _BITWISE and left is not None and right is not None:
        return lift(_BITWISE[op](left, right))
    if op is ast.BitAnd and (mask := left if right is None else right) is not None:
        other = b if right is None else a
        if mask & (mask + 1) == 0 and mask >= 0:
            return other % (mask + 1)
        if -mask & (-mask - 1) == 0 and mask < 0:
            return other // -mask * -mask
    if right is not None and 0 <= right <= _MOST_BITS:
        if op in (ast.LShift, ast.RShift):
            return a * (1 << right) if op is ast.LShift else a // (1 << right)
        if op is ast.Pow and (right <= 4 or (left is not None and left.bit_length() * right <= _MOST_BITS)):
            return lift(math.prod([a] * right, start=ONE))
    if right is None and op in (ast.LShift, ast.RShift):
        run.require(b >= 0, ValueError)
        return _scaled(run, b, lambda power: a * power if op is ast.LShift else a // power)
    if right is None and op is ast.Pow and left == 2:
        run.insist(b >= 0, "a power of 2 that may be a fraction")
        return _scaled(run, b, lambda power: power)
    raise Unmodelled(f"{op.__name__} on these integers is not modelled")


def _padded(a: Term, b: Term) -> Term | None:
    """x, if a is b - x % b. Then a % b is -x % b, which is how much x lacks of a multiple of b."""
    rest = b - a
    return rest.args[0] if rest.op == "mod" and rest.args[1] is b else None


def _scaled(run: Run, exponent: Term, use: Callable[[Term], Term]) -> Term:
    """use(2 ** exponent), for an exponent that is not negative: case by case if it is small."""
    if (most := next((most for most in (4, 8, 16, 32) if run.holds(exponent <= most)), None)) is None:
        return use(power_of_two(exponent))
    result = use(lift(1 << most))
    for number in reversed(range(most)):
        result = ite(exponent <= number, use(lift(1 << number)), result)
    return result


def _tidied(term: Term) -> Term:
    """Writes a - a % b as b * (a // b), wherever that is shorter."""
    for atom in term.args if term.op == "poly" else ():
        if atom.op == "mod" and (coefficient := term.poly.get((atom,))):
            a, b = atom.args
            other = term + (a - b * (a // b) - atom) * coefficient
            term = other if len(other.poly) < len(term.poly) else term
    return term


def negative(run: Run, value: Number) -> Value:
    if isinstance(value, Ratio):
        return Ratio(-value.top, value.bottom)
    if isinstance(value, NumpyScalar):
        return fixed(run, -integer(value))
    return -integer(value) if isinstance(value, Term) else -value


def compare(run: Run, op: type[ast.cmpop], a: Number, b: Number) -> Term:
    for sign, value, other in ((1, a, b), (-1, b, a)):
        if isinstance(value, float) and math.isinf(value) and isinstance(other, Term | Ratio | Real | NumpyScalar):
            return ORDERS[op](lift(sign if value > 0 else -sign))
    if isinstance(a, Term | NumpyScalar) and isinstance(b, Term | NumpyScalar):
        if isinstance(a, NumpyScalar) or isinstance(b, NumpyScalar):  # NumPy 1 compares a larger int as a float
            a, b = fixed(run, integer(a)), fixed(run, integer(b))
        return ORDERS[op](integer(a) - integer(b))
    if run.reals:
        return (real(a) + -real(b)).sign_is(ORDERS[op])
    for sign, value, other in ((1, a, b), (-1, b, a)):
        if isinstance(value, float) and math.isfinite(value) and isinstance(other, Term):  # Python compares exactly
            exact = Fraction(value)
            return ORDERS[op](sign * (exact.numerator - integer(other) * exact.denominator))
        if isinstance(value, Ratio) and value.bottom is not ONE and not is_rounded(other):
            difference = sign * (value.top - whole(run, other) * value.bottom)
            return ORDERS[op](run.pick(value.bottom > 0, difference, -difference))
    return ORDERS[op](whole(run, a) - whole(run, b))


def nonzero(value: Number) -> Term:
    if isinstance(value, float):
        return truth(value != 0)
    if isinstance(value, Real):
        return value.sign_is(ORDERS[ast.NotEq])
    term = value.top if isinstance(value, Ratio) else value.term if isinstance(value, NumpyScalar) else value
    return term if term.sort is Sort.BOOL else ~eq(term, 0)


def rounded(run: Run, how: str, value: Value) -> Term:
    """math.floor, math.ceil, math.trunc or round."""
    if isinstance(value, float) and math.isfinite(value) and not run.reals:
        return lift(round(value) if how == "round" else getattr(math, how)(value))
    if isinstance(value, Real):
        raise Unmodelled("rounding a real number is not modelled")
    if isinstance(value, Near) and how != "round":
        for numerator in value.numerators:
            run.limit(2 * numerator, 2**52, FLOATS)
    elif not isinstance(value, Ratio):
        return whole(run, value) if isinstance(value, NumpyScalar) and how in ("floor", "ceil") else integer(value)
    a, b = (value.top, value.bottom) if run.decide(value.bottom > 0) else (-value.top, -value.bottom)
    if how == "round":  # ties go to even; what is not a tie lies at least 1/2b from one
        run.limit(a, 2**52, FLOATS)
        up: Term = (2 * a + b) // (2 * b)
        return up - ite(eq((2 * a + b) % (2 * b), 0) & eq(up % 2, 1), 1, 0)
    floor, ceiling = a // b, (a + b - 1) // b
    return floor if how == "floor" else ceiling if how == "ceil" else run.pick(a >= 0, floor, ceiling)
