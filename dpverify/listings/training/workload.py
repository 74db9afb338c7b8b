"""What a step leaves open: the contribution, the update, the starting state and the samples."""

from __future__ import annotations

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]


class State(NamedTuple):
    """All that one step hands to the next, for n coordinates."""

    parameters: Floats  # (n,)
    optimizer: Floats  # (q, n)
    shared: Floats  # (shared,)


class Workload(Protocol):
    """Both functions must give the same bits whenever they are given the same bits."""

    @property
    def rate(self) -> float: ...

    def gradient(self, parameters: Floats, sample: Floats, out: Floats) -> None:
        """Writes one sample's gradient to `out`."""

    def update(self, state: State, means: Floats, rate: float, coordinates: range) -> None:
        """Changes in place the state of these coordinates, each by itself, and the shared words."""


def uneven_counts(owners: int, role: int, samples: int) -> list[int]:
    """Each owner's number of samples: `samples` for `role`, and for the rest other, small numbers, 0 among them."""
    others = [3 if count == samples else count for count in (1, 0, 2)]
    return [samples if owner == role else others[((owner - role) % owners - 1) % 3] for owner in range(owners)]


def deal(samples: Floats, counts: list[int]) -> list[Floats]:
    """Each owner's rows of `samples`."""
    return np.split(samples, np.cumsum(counts[:-1], dtype=np.int64))
