"""Arithmetic on sizes as users type it: `"2*k + 1"`, `"owners // tp"`. It is parsed, and never passed to `eval`."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Any

from dpverify.base.errors import InputError

_LONGEST, _GREATEST_POWER = 200, 64
_OPERATORS: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Div: lambda a, b: Fraction(a) / b,
}


@dataclass(frozen=True)
class Expression:
    text: str
    names: frozenset[str]  # the sizes that it mentions
    tree: ast.expr = field(compare=False, repr=False)

    @staticmethod
    def parse(given: object, role: str, *, whole: bool = True) -> Expression:
        """Reads a number or a string. Unless `whole`, it may hold `/` and numbers with a fraction."""
        if not isinstance(given, str | float) and hasattr(given, "__index__") and not isinstance(given, bool):
            given = operator.index(given)
        if isinstance(given, bool) or not isinstance(given, str | int | float):
            number = "a whole number" if whole else "a number"
            raise InputError(f"{role} must be {number} or an expression such as '2*k + 1', not {given!r:.60}")
        if isinstance(given, float) and not math.isfinite(given):
            raise InputError(f"{role} must be finite, not {given}")
        text = str(given).strip()
        if len(text) > _LONGEST:
            raise InputError(f"{role} is longer than {_LONGEST} characters")
        try:
            tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError):
            raise InputError(f"{role}: cannot read {text!r} as an expression such as '2*k + 1'") from None
        return Expression(text, _names(tree, role, whole), tree)

    def evaluate(self, sizes: Mapping[str, Any]) -> Any:
        """Its value, given an int or a Term for each of its names: an int, a Term, or a Fraction if it is not whole.

        On ints, dividing by 0 is an InputError. On Terms it is not: there a // 0 is 0.
        """
        try:
            return _value(self.tree, sizes)
        except ZeroDivisionError:
            at = ", ".join(f"{name}={sizes[name]}" for name in sorted(self.names))
            raise InputError(f"{self.text!r} divides by 0" + f" at {at}" * bool(at)) from None

    def __str__(self) -> str:
        return self.text


def _names(node: ast.expr, role: str, whole: bool) -> frozenset[str]:
    """The names in the tree, which is refused if it holds anything that `_value` does not know."""
    match node:
        case ast.Name(name):
            return frozenset([name])
        case ast.Constant(value) if type(value) is int or (type(value) is float and math.isfinite(value) and not whole):
            return frozenset()
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            parts = [operand]
        case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) if power <= _GREATEST_POWER and not _has_power(base):
            parts = [base]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS and not (whole and isinstance(op, ast.Div)):
            parts = [left, right]
        case ast.Call(ast.Name("min" | "max"), [_, _, *_] as arguments, []):
            parts = list(arguments)
        case _:
            numbers = "whole numbers, sizes, + - * // %" if whole else "numbers, sizes, + - * / // %"
            allowed = f"{numbers}, powers up to ** {_GREATEST_POWER}, min and max"
            raise InputError(f"{role} may hold only {allowed}, not {ast.unparse(node)!r}")
    return frozenset().union(*(_names(part, role, whole) for part in parts))


def _has_power(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Pow) for part in ast.walk(node))


def _value(node: ast.expr, sizes: Mapping[str, Any]) -> Any:
    match node:
        case ast.Name(name):
            return sizes[name]
        case ast.Constant(value):
            return value if isinstance(value, int) else Fraction(repr(value))
        case ast.UnaryOp(sign, operand):
            return -_value(operand, sizes) if isinstance(sign, ast.USub) else _value(operand, sizes)
        case ast.BinOp(base, ast.Pow(), power):
            return math.prod([_value(base, sizes)] * _value(power, sizes))
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_value(left, sizes), _value(right, sizes))
        case ast.Call(ast.Name(name), arguments):
            from dpverify.ir.terms import Term, maximum, minimum  # only a check needs them, and a decorator does not

            values = [_value(argument, sizes) for argument in arguments]
            if any(isinstance(value, Term) for value in values):
                return reduce(minimum if name == "min" else maximum, values)
            return min(values) if name == "min" else max(values)
    raise AssertionError(ast.dump(node))
