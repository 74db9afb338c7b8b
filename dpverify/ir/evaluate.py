"""The concrete meaning of terms, on Python's integers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from dpverify.ir.functions import example
from dpverify.ir.terms import Term

Values = Mapping[str, Any]  # a variable's value, or a function's Python callable, by name


def evaluate(term: Term, values: Values) -> Any:
    return evaluator(term)(values)


@cache
def evaluator(term: Term) -> Callable[[Values], Any]:
    """The term as a function, for use in a loop. Only the chosen side of a choice is evaluated."""
    data = term.data
    parts = [evaluator(arg) for arg in term.args]
    match term.op, parts:
        case "const", _:
            return lambda values: data
        case "var", _:
            return lambda values: values[data]
        case "app", _:
            return lambda values: _function(values, data)(*[part(values) for part in parts])
        case "poly", _:
            return _polynomial(term)
        case "div", [a, b]:
            return lambda values: a(values) // divisor if (divisor := b(values)) else 0
        case "mod", [a, b]:
            return lambda values: a(values) % divisor if (divisor := b(values)) else a(values)
        case "ite", [condition, a, b]:
            return lambda values: a(values) if condition(values) else b(values)
        case "nonneg", [a]:
            return lambda values: a(values) >= 0
        case "zero", [a]:
            return lambda values: a(values) == 0
        case "same", [a, b]:
            return lambda values: a(values) == b(values)
        case "not", [a]:
            return lambda values: not a(values)
        case "and", _:
            return lambda values: all(part(values) for part in parts)
        case "or", _:
            return lambda values: any(part(values) for part in parts)
    raise ValueError(f"no meaning for {term.op}")


def _polynomial(term: Term) -> Callable[[Values], int]:
    products = [(coefficient, [evaluator(atom) for atom in monomial]) for monomial, coefficient in term.data]

    def total(values: Values) -> int:
        result = 0
        for part, atoms in products:
            for atom in atoms:
                part *= atom(values)
            result += part
        return result

    return total


def _function(values: Mapping[str, Any], name: str) -> Any:
    try:
        return values[name]  # not `get`, which would pass over a mapping's __missing__
    except KeyError:
        return example(name)
