"""Arithmetic in a partition on floats that may not be whole.

Most of it gives a float of which nothing is known but that it can be made. A few operations keep enough for rounding
to an integer. In each, a true result that is whole is computed exactly. One that is not lies at least 1/|bottom| from
every integer, and two roundings move it by less than that while the numerators are below 2**51.
"""

from __future__ import annotations

import ast
import math

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, Term, constant, lift
from dpverify.layouts.interpreter.numbers import ROUNDED, check_divisor, integer, is_rounded, whole
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.values import Near, Opaque, Ratio, Value, known

_MOST_SHORT = 1024  # bounds the numerator and the denominator of a constant such as 0.5 or 1.25


def arithmetic(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    if op not in (ast.Add, ast.Sub, ast.Mult, ast.Div):
        raise Unmodelled(f"{op.__name__} on floats is not modelled")
    for side in (a, b):
        if not is_rounded(side):
            whole(run, side)
    if op is ast.Div:
        known(b)
        check_divisor(run, b)
    if (left := _fraction(a)) and (right := _fraction(b)) and (result := _followed(run, op, left, right)):
        return result
    return next((side for side in (a, b) if isinstance(side, Opaque) and side.varies), ROUNDED)


def _fraction(value: Value) -> Ratio | None:
    if isinstance(value, float) and math.isfinite(value):
        top, bottom = value.as_integer_ratio()
        return Ratio(lift(top), lift(bottom)) if bottom == 1 or max(abs(top), bottom) <= _MOST_SHORT else None
    return Ratio(integer(value), ONE) if isinstance(value, Term) else value if isinstance(value, Ratio) else None


def _is_exact(value: Ratio) -> bool:
    """Whether its bottom is a power of 2, so that the float is the quotient itself."""
    bottom = constant(value.bottom)
    return bottom is not None and 0 < bottom <= _MOST_SHORT and bottom.bit_count() == 1


def _followed(run: Run, op: type[ast.operator], a: Ratio, b: Ratio) -> Ratio | Near | None:
    x, y = a.top * b.bottom, b.top * a.bottom  # the operands over a common bottom
    if op is ast.Div:
        top, bottom = x, y
    else:
        top, bottom = a.top * b.top if op is ast.Mult else x + y if op is ast.Add else x - y, a.bottom * b.bottom
    if _is_exact(a) and _is_exact(b):  # one rounding
        return Ratio(whole(run, top), whole(run, bottom))
    if op is ast.Mult or not (b.bottom is ONE if op is ast.Div else _is_exact(a) or _is_exact(b)):
        return None
    return Near(float, ROUNDED.why, False, top, bottom, (x,) if op is ast.Div else (x, y, top))
