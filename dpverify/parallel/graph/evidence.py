"""The steps on which a whole-tensor proof rests, as plain numbers, so that they can be checked apart from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, TypeAlias

Address: TypeAlias = tuple[int, tuple[int, ...]]  # an offset, and a stride for each digit of a box


class Embedding(NamedTuple):
    """A rank's operation is a part of one of the reference's.

    The maps take each point of our box to a point of their axes, at which each of their addresses is ours.
    """

    sizes: tuple[int, ...]
    ours: tuple[Address, ...]
    axes: tuple[int, ...]
    theirs: tuple[Address, ...]
    maps: tuple[Address, ...]


class Tile(NamedTuple):
    weight: Fraction
    offset: int
    digits: tuple[tuple[int, int], ...]  # the size and the stride of each


# Two sums take in the same elements: at each address, the weights of the tiles that reach it add up to 0.
Tiling: TypeAlias = tuple[Tile, ...]


@dataclass
class Evidence:
    embeddings: list[Embedding] = field(default_factory=list)
    tilings: list[Tiling] = field(default_factory=list)
    rules: set[str] = field(default_factory=set)  # the names of those that were used
    assumptions: set[str] = field(default_factory=set)  # what a lowering takes for granted of a kernel
    regions: int = 0  # how many the algebra proved
