"""The first word at which a run is not what it should be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpverify.exec import POISON, Words, same_words
from dpverify.ir.program import Position
from dpverify.ir.unroll import Cell

_BLOCK = 1 << 16  # words compared at once, which bounds the temporaries


@dataclass(frozen=True)
class Discrepancy:
    message: str  # complete by itself
    cell: str  # empty for a fault that touches no word
    expected: str
    found: str
    owner: int
    coordinate: int | None = None
    at: Position | None = None  # the command at fault, where one command is


class Differs(Exception):
    """Ends a step at its first difference."""

    def __init__(self, difference: Discrepancy) -> None:
        super().__init__(difference)
        self.difference = difference


def spell(word: int) -> str:
    """A word as people would name it."""
    if word == POISON:
        return "poison (unwritten or scratch memory)"
    if word in (0, 1 << 63):
        return "-0" if word else "+0"
    return f"the integer {word}" if word < 1 << 24 else repr(float(np.uint64(word).view(np.float64)))


def require(
    found: Words,
    expected: NDArray[Any] | int,
    *,
    owner: int,
    start: Cell,
    meaning: Callable[[int], str],
    coordinates: range = range(0),
    tolerance: float = 0.0,
) -> None:
    """Raises Differs unless the words, of which `start` is the first, are as expected.

    `meaning` says what the word at a position is. With a tolerance, a float x may be off by tolerance * (1 + |x|).
    """
    wanted = np.broadcast_to(np.uint64(expected), found.shape) if isinstance(expected, int) else expected
    for low in range(0, len(found), _BLOCK):
        a, b = found[low : low + _BLOCK], wanted[low : low + _BLOCK].view(np.uint64)
        if (a == b).all():
            continue
        good = same_words(a, b)
        if tolerance:
            good |= np.isclose(a.view(np.float64), b.view(np.float64), rtol=tolerance, atol=tolerance)
        if not good.all():
            first = int(good.argmin())
            position, right, wrong = low + first, spell(int(b[first])), spell(int(a[first]))
            cell = str(start._replace(word=start.word + position))
            message = f"owner {owner}'s {cell}, {meaning(position)}, should be {right} but is {wrong}"
            coordinate = coordinates[position] if position < len(coordinates) else None
            raise Differs(Discrepancy(message, cell, right, wrong, owner, coordinate))
