"""Proofs of what queries about tensors assume of real numbers. Each is built by the code that makes the assumption."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import product
from typing import NamedTuple

from dpverify.base.queries import Query
from dpverify.parallel.algebra.atoms import Algebra
from dpverify.parallel.algebra.polynomials import ANY, NEGATIVE, NIL, POSITIVE, Poly
from dpverify.parallel.algebra.smtlib import function_facts
from dpverify.proofs.document import Document

_INVERSE = "(= v (ite (= x 0.0) 0.0 (/ 1.0 x)))"
_ROOT = "(and (>= v 0.0) (or (< x 0.0) (= (* v v) x)))"
_ABS = "(and (>= v 0.0) (or (= v x) (= v (- x))))"
_FLOOR = "(= v (to_real (to_int x)))"
_MAX = "(= v (ite (> x y) x y))"

# For each function that has facts: what it is for v to be its value at x. Those that only name a formula are left out.
DEFINITIONS: Mapping[str, str] = {
    "abs": _ABS,
    "floor": _FLOOR,
    "max": _MAX,
    "inverse": _INVERSE,
    "root": _ROOT,
    "sqrt": f"(and (>= x 0.0) {_ROOT})",  # a root whose argument is known not to be negative
}


class _Operation(NamedTuple):
    definition: str
    build: Callable[[Algebra, Poly, Poly], Poly]


_OPERATIONS: Mapping[str, _Operation] = {
    "x + y": _Operation("(= v (+ x y))", lambda _, x, y: x + y),
    "x - y": _Operation("(= v (- x y))", lambda _, x, y: x - y),
    "x * y": _Operation("(= v (* x y))", lambda ring, x, y: ring.times(x, y)),
    "x * x": _Operation("(= v (* x x))", lambda ring, x, _: ring.times(x, x)),
    "1 / x": _Operation(_INVERSE, lambda ring, x, _: ring.inverse(x)),
    "abs(x)": _Operation(_ABS, lambda ring, x, _: ring.absolute(x)),
    "floor(x)": _Operation(_FLOOR, lambda ring, x, _: ring.floor(x)),
    "sqrt(x)": _Operation(_ROOT, lambda ring, x, _: ring.sqrt(x)),
    "max(x, y)": _Operation(_MAX, lambda ring, x, y: ring.maximum([x, y])),
}


def _valid(says: str, premise: str, conclusions: list[str]) -> Query:
    declarations = "".join(f"(declare-const {name} Real)\n" for name in "xyzmv")
    claim = "\n  ".join(conclusions)
    return Query(says, f"{declarations}(assert {premise})\n(assert (not (and true\n  {claim})))\n")


def _functions() -> Document:
    queries = [
        _valid(f"v is {name}", definition, function_facts(name, "v", ["x", "y"] if name == "max" else ["x"]))
        for name, definition in DEFINITIONS.items()
    ]
    nested = [*function_facts("max", "m", ["x", "y"]), *function_facts("max", "v", ["m", "z"])]
    says = "a maximum of more values is one of two, the first of which is a maximum"
    queries.append(_valid(says, f"(and {' '.join(nested)})", function_facts("max", "v", ["x", "y", "z"])))
    return Document("reals/functions", "what is assumed of these functions follows from what they are", queries)


def _has_sign(name: str, sign: int) -> str:
    cases = (f"({order} {name} 0.0)" for order, bit in (("<", NEGATIVE), ("=", NIL), (">", POSITIVE)) if sign & bit)
    return f"(or false {' '.join(cases)})"


def _signs_of(name: str, operation: _Operation) -> Query:
    """For each set of signs that x may have, and likewise y, the signs that the algebra gives the result."""
    rules, signs = [], range(1, ANY + 1)
    for of_x, of_y in product(signs, signs if "y" in name else [ANY]):
        ring = Algebra()
        result = operation.build(ring, ring.atom("x", sign=of_x).poly, ring.atom("y", sign=of_y).poly)
        if (sign := ring.sign(result)) != ANY:
            rules.append(f"(=> (and {_has_sign('x', of_x)} {_has_sign('y', of_y)}) {_has_sign('v', sign)})")
    return _valid(f"v is {name}", operation.definition, rules)


def documents() -> list[Document]:
    signs = [_signs_of(name, operation) for name, operation in _OPERATIONS.items()]
    return [_functions(), Document("reals/signs", "a result has a sign that its arguments' signs allow it", signs)]
