"""A small real model with any number of parameters: least-squares fitting of a linear spline.

A sample is s - 1 inputs, whose mean is u, and a target. With knots t spread over -1..1,
prediction = sum of parameters[c] * |u - t[c]| / sqrt(k), and loss = (prediction - target)^2 / 2.
"""

from __future__ import annotations

from math import sqrt

import numpy as np

from dpverify.listings.training.optimizers import UpdateRule, average
from dpverify.listings.training.workload import Floats, State


class Regression:
    def __init__(self, k: int, optimizer: UpdateRule) -> None:
        self.optimizer = optimizer
        self.knots = np.linspace(-1.0, 1.0, k)
        self.scale = 1 / sqrt(max(k, 1))
        self.rate = 0.05 * self.scale if optimizer.normalised else 0.05

    def start(self, q: int, shared: int, random: np.random.Generator) -> State:
        k = len(self.knots)
        state = State(random.standard_normal(k), random.standard_normal((q, k)), random.standard_normal(shared))
        state.optimizer[: self.optimizer.q] = 0
        state.shared[: self.optimizer.shared] = 0
        return state

    def data(self, count: int, s: int, random: np.random.Generator) -> Floats:
        samples = random.uniform(-1, 1, (count, s))
        for sample in samples:
            sample[-1:] = 2 + np.sin(3 * _input(sample)) + 0.05 * sample[-1:]
        return samples

    def loss(self, parameters: Floats, samples: Floats) -> float:
        basis = np.empty(len(parameters))
        return sum(self._residual(parameters, sample, basis) ** 2 for sample in samples) / (2 * len(samples))

    def gradient(self, parameters: Floats, sample: Floats, out: Floats) -> None:
        out *= self._residual(parameters, sample, out) * self.scale

    def update(self, state: State, means: Floats, rate: float, coordinates: range) -> None:
        """Words that the optimizer has no use for keep running averages, so that losing one still shows."""
        self.optimizer.update(state, means, rate)
        for row in state.optimizer[self.optimizer.q :]:
            average(row, state.parameters, 0.9)
        average(state.shared[self.optimizer.shared :], rate, 0.9)

    def _residual(self, parameters: Floats, sample: Floats, basis: Floats) -> float:
        """Leaves |u - t| in `basis`. A BLAS dot product would not do: its bits may depend on alignment."""
        np.abs(np.subtract(self.knots, _input(sample), out=basis), out=basis)
        return float((parameters * basis).sum() * self.scale - (sample[-1] if len(sample) else 2.0))


def _input(sample: Floats) -> float:
    return float(sample[:-1].mean()) if len(sample) > 1 else 0.5
