"""A workload made to expose faults: each word that it writes is a hash of every word that it may read."""

from __future__ import annotations

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from dpverify.exec import Words
from dpverify.listings.training.workload import Floats, State

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@dataclass(frozen=True)
class Probe:
    """Gradients are of mixed sign and size, so that the order of addition shows.

    With `subnormal` they are instead so small that even a stray integer added to them shows.
    """

    subnormal: bool = False
    rate: float = 0.1

    def gradient(self, parameters: Floats, sample: Floats, out: Floats) -> None:
        bits = np.arange(len(out), dtype=np.uint64)
        _absorb(bits, np.uint64(_digest(parameters, sample) << 32))
        out[...] = (bits & np.uint64(0x8000_00FF_FFFF_FFFF)).view(np.float64) if self.subnormal else _ordinary(bits)

    def update(self, state: State, means: Floats, rate: float, coordinates: range) -> None:
        common = np.uint64(_digest(state.shared, np.array([rate])) << 32)
        rows = (state.parameters, *state.optimizer)
        bits = np.arange(coordinates.start, coordinates.stop, coordinates.step, dtype=np.uint64)
        _absorb(bits, common)
        for row in (means, *rows):
            _absorb(bits, _bits(row))
        for row in rows:
            _absorb(bits, common)
            row[...] = _ordinary(bits)
        bits = np.arange(len(state.shared), dtype=np.uint64)
        _absorb(bits, ~common)
        state.shared[...] = _ordinary(bits)


def _bits(floats: Floats) -> Words:
    """The bits, with all NaNs made one."""
    return np.where(np.isnan(floats), np.nan, floats).view(np.uint64)


def _digest(first: Floats, second: Floats) -> int:
    return crc32(_bits(second).data, crc32(_bits(first).data))


def _absorb(bits: Words, more: Words | np.uint64) -> None:
    bits ^= more
    for _ in range(2):
        bits ^= bits >> _HALF
        bits *= _ODD
    bits ^= bits >> _HALF


def _ordinary(bits: Words) -> Floats:
    """Floats of either sign, between 2^-7 and 2 in size."""
    return (bits & np.uint64(0x807F_FFFF_FFFF_FFFF) | np.uint64(0x3F80_0000_0000_0000)).view(np.float64)
