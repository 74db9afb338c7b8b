"""The one table of lowerings. A row is named after an operator (`sum`), or after one of its overloads (`max.dim`)."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from dpverify.parallel.equivalence.lowerings import (
    attention,
    complexes,
    convolutions,
    elementwise,
    indexing,
    losses,
    movement,
    norms,
    optimizers,
    pooling,
    ranking,
    reductions,
    resampling,
)
from dpverify.parallel.equivalence.lowerings.step import Lowering

_FAMILIES = (
    attention,
    complexes,
    convolutions,
    elementwise,
    indexing,
    losses,
    movement,
    norms,
    optimizers,
    pooling,
    ranking,
    reductions,
    resampling,
)
LOWERINGS: Mapping[str, Lowering] = {
    name: lowering for family in _FAMILIES for name, lowering in family.LOWERINGS.items()
}


@cache
def lowering_of(name: str) -> Lowering | None:
    """For an operation's name, with its overload."""
    return LOWERINGS.get(name) or LOWERINGS.get(name.partition(".")[0])
