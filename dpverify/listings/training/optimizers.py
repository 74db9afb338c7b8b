"""Coordinate-wise optimizers. They use only correctly rounded operations, so a slice gives the bits of the whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dpverify.listings.training.workload import Floats, State

MOMENTUM = 0.9
BETAS = 0.9, 0.999
EPSILON = 1e-8


class UpdateRule(NamedTuple):
    """It uses the first `q` state words of each coordinate and the first `shared` shared words, all 0 at first."""

    update: Callable[[State, Floats, float], None]
    q: int
    shared: int
    normalised: bool = False  # whether a coordinate moves by about the rate, whatever the size of its gradient


def _sgd(state: State, means: Floats, rate: float) -> None:
    state.parameters[...] -= rate * means


def _momentum(state: State, means: Floats, rate: float) -> None:
    velocity = state.optimizer[0]
    velocity *= MOMENTUM
    velocity += means
    _sgd(state, velocity, rate)


def _adam(state: State, means: Floats, rate: float) -> None:
    first, second = state.optimizer[:2]
    state.shared[0] += 1  # steps so far
    average(first, means, BETAS[0])
    average(second, means * means, BETAS[1])
    scale = np.sqrt(second / (1 - BETAS[1] ** state.shared[0]))
    scale += EPSILON
    _sgd(state, np.divide(first, scale, out=scale), rate / (1 - BETAS[0] ** state.shared[0]))


def average(running: Floats, new: Floats | float, decay: float) -> None:
    running *= decay
    running += (1 - decay) * new


OPTIMIZERS = {
    "sgd": UpdateRule(_sgd, q=0, shared=0),
    "momentum": UpdateRule(_momentum, q=1, shared=0),
    "adam": UpdateRule(_adam, q=2, shared=1, normalised=True),
}
