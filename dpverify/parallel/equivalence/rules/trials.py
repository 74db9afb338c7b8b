"""Tries two expressions on a few numbers. The solver may take minutes to find that a long formula is false."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import mpmath

from dpverify.parallel.algebra.evaluate import Evaluator
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.equivalence.values.facts import Facts

_TRIALS, _CLEAR = 8, 1e-30
_PRECISE = mpmath.MPContext()
_PRECISE.dps = 100


def differ(a: Expr, b: Expr, unknowns: Mapping[str, Facts]) -> bool:
    """Whether some numbers with these facts tell them apart. A wrong answer can only lose a proof."""
    rng = random.Random(0)
    for _ in range(_TRIALS):
        numbers = {name: _drawn(rng, known) for name, known in unknowns.items()}
        value = Evaluator(lambda source, _, numbers=numbers: numbers[source.name], library=_PRECISE)  # type: ignore[misc]
        x, y = value(a), value(b)
        if abs(x - y) > _CLEAR * (1 + abs(x) + abs(y)):
            return True
    return False


def _drawn(rng: random.Random, known: Facts) -> Any:
    low = Fraction(max(known.low, min(-4, known.high - 4)))
    high = Fraction(min(known.high, low + 8))
    if known.whole:
        return rng.randint(math.ceil(low), math.floor(high)) or (known.nonzero and (1 if high > 0 else -1))
    start, end = (_PRECISE.mpf(bound.numerator) / bound.denominator for bound in (low, high))
    return start + (end - start) * rng.random()
