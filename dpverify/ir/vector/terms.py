"""Terms evaluated at many points at once."""

from __future__ import annotations

from functools import reduce
from math import prod
from typing import Any

import numpy as np

from dpverify.ir.evaluate import Values
from dpverify.ir.rewrite import subterms
from dpverify.ir.terms import Sort, Term

_ROOM = 2**62  # below this size, int64 arithmetic is exact


def evaluate_array(term: Term, values: Values) -> Any:
    """What `evaluate` gives at each point, where values may be arrays that broadcast together.

    An integer that might not fit in int64 is computed in an array of Python's integers, so nothing wraps.
    Both sides of a choice are evaluated: a function is called with whole arrays, and must accept any argument.
    The result has only the axes on which it depends, and may be a scalar.
    """
    done: dict[Term, Any] = {}
    for part in subterms([term]):
        done[part] = _apply(part, [done[arg] for arg in part.args], values)
    return done[term]


def _apply(term: Term, args: list[Any], values: Values) -> Any:
    match term.op, args:
        case "const", _:
            return term.data
        case "var", _:
            return values[term.data]
        case "app", _:
            return values[term.data](*args)
        case "poly", _:
            return _polynomial(term, args)
        case "div" | "mod", _:
            a, b = _exact(args, max(map(_magnitude, args)))
            by_zero = b == 0
            divisor = b + by_zero
            return a // divisor * (b != 0) if term.op == "div" else a % divisor + a * by_zero
        case "ite", [condition, a, b]:
            if np.ndim(condition) == 0:
                return a if condition else b
            if term.sort is Sort.INT:
                kind = np.int64 if max(_magnitude(a), _magnitude(b)) < _ROOM else object
                a, b = np.asarray(a, kind), np.asarray(b, kind)
            elif term.sort is Sort.WORD:
                a, b = (np.uint64(side) if isinstance(side, int) else side for side in (a, b))
            return np.where(condition, a, b)
        case "nonneg", [a]:
            return a >= 0
        case "zero", [a]:
            return a == 0
        case "same", [a, b]:
            return a == b
        case "not", [a]:
            return np.logical_not(a)
        case "and", _:
            return reduce(np.logical_and, args)
        case "or", _:
            return reduce(np.logical_or, args)
    raise ValueError(f"no meaning for {term.op}")


def _polynomial(term: Term, args: list[Any]) -> Any:
    sizes = dict(zip(term.args, map(_magnitude, args), strict=True))
    bound = sum(abs(c) * prod(sizes[atom] for atom in monomial) for monomial, c in term.data)
    atoms = dict(zip(term.args, _exact(args, bound), strict=True))
    return sum(prod((atoms[atom] for atom in monomial), start=c) for monomial, c in term.data)


def _magnitude(value: Any) -> int:
    """A bound on the absolute value. It is at least 1, so that a product's bound covers each of its factors."""
    if np.ndim(value) == 0:
        return max(abs(int(value)), 1)
    return max(int(value.max(initial=1)), -int(value.min(initial=0)))


def _exact(args: list[Any], bound: int) -> list[Any]:
    """The integers in a form whose arithmetic is exact up to `bound`."""
    kind = np.int64 if bound < _ROOM else object
    return [int(arg) if np.ndim(arg) == 0 else arg.astype(kind, copy=False) for arg in args]
