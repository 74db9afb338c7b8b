"""The functions of one real number that expressions may apply."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple


class Function(NamedTuple):
    """Its name is its name in `math` and in `mpmath`. It is finite on finite numbers, but for sqrt and log."""

    at_minus_infinity: float
    at_infinity: float


FUNCTIONS: Mapping[str, Function] = {
    "abs": Function(math.inf, math.inf),
    "floor": Function(-math.inf, math.inf),
    "sqrt": Function(math.nan, math.inf),
    "exp": Function(0, math.inf),
    "log": Function(math.nan, math.inf),
    "tanh": Function(-1, 1),
    "erf": Function(-1, 1),
    "sin": Function(math.nan, math.nan),
    "cos": Function(math.nan, math.nan),
}
