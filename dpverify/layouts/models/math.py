"""Models of math."""

from __future__ import annotations

import ast
from functools import partial, reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, Term, constant, eq, ite
from dpverify.layouts.interpreter import constants, numbers, operators
from dpverify.layouts.interpreter.iteration import items_of, reading, stream
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.objects import from_python
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.values import Ratio, Value, describe
from dpverify.layouts.models.builtins import fold

_MOST_DIVIDED = 2**16


def _plain(value: Value) -> Term:
    if not isinstance(value, Term):
        raise Unmodelled(f"math.trunc() of {describe(value)} is not modelled")
    return value


def fsum(run: Run, values: Value, /) -> Value:
    return numbers.to_float(
        run, run.force(fold(run, items_of(run, values), from_python(run, 0.0), partial(operators.binary, run, ast.Add)))
    )


def _prod(run: Run, values: Value, /, *, start: Value = ONE) -> Value:
    with reading(run, stream(run, values)) as items:
        return fold(run, items, start, partial(operators.binary, run, ast.Mult))


def _with_a_constant(run: Run, a: Value, b: Value) -> tuple[int, Term, list[int]]:
    """The size of the operand that is a constant or has few values, the other operand, and the former's divisors."""
    x, y = sorted((integer(a), integer(b)), key=lambda term: term.op != "const")
    for small, other in ((x, y), (y, x)):
        number = constant(constants.case_by_case(run, small))
        if number and abs(number) <= _MOST_DIVIDED:
            return abs(number), other, [d for d in range(1, abs(number) + 1) if number % d == 0]
    raise Unmodelled("gcd() or lcm() of two integers that both have many values, or of 0, is not modelled")


def _gcd(run: Run, a: Value, b: Value, /) -> Term:
    _, other, divisors = _with_a_constant(run, a, b)
    return reduce(lambda smaller, d: ite(eq(other % d, 0), d, smaller), divisors, ONE)


def _lcm(run: Run, a: Value, b: Value, /) -> Term:
    number, other, divisors = _with_a_constant(run, a, b)
    size = run.pick(other >= 0, other, -other)
    return reduce(lambda smaller, d: ite(eq(size % d, 0), size * (number // d), smaller), divisors, size * number)


MODELS: Models = {
    "math.prod": _prod,
    "math.gcd": _gcd,
    "math.lcm": _lcm,
    "math.fsum": fsum,
    "math.trunc": lambda run, x, /: numbers.rounded(run, "trunc", x if isinstance(x, Ratio) else _plain(x)),
    "math.floor": lambda run, x, /: numbers.rounded(run, "floor", x),
    "math.ceil": lambda run, x, /: numbers.rounded(run, "ceil", x),
}
