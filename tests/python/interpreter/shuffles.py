"""The real permutation for a generator's state, made from nothing but what that state records."""

import random

import numpy as np

from dpverify.ir.functions import SHUFFLED, UNSHUFFLED


class WithRealShuffles(dict):
    """Values of variables, and of the functions that stand for generators. A state is the number of its history."""

    def __init__(self, values):
        super().__init__(values)
        self.histories = []

    def __missing__(self, name):
        if name.startswith("generator."):
            return lambda *inputs: self._state(*name.split(".")[1:4], inputs)
        if name == SHUFFLED:
            return lambda state, _, position: _replayed(self.histories[state])[position]
        if name == UNSHUFFLED:
            return lambda state, _, element: _replayed(self.histories[state]).index(element)
        raise KeyError(name)

    def _state(self, library, kind, step, inputs):
        if step == "seed":
            self.histories.append([(f"{library}.{kind}", inputs)])
        else:
            self.histories.append([*self.histories[inputs[0]], (step, inputs[1:])])
        return len(self.histories) - 1


def _replayed(history):
    (kind, seed), *uses = history
    if kind == "torch.Generator":
        import torch

        generator = torch.Generator().manual_seed(*seed)
        return [torch.randperm(size, generator=generator).tolist() for _, (size,) in uses][-1]
    makers = {"random.Random": random.Random, "numpy.RandomState": np.random.RandomState}
    generator = makers[kind](*seed) if kind in makers else np.random.default_rng(list(seed))
    for function, (size, *others) in uses:
        order = list(range(size))
        if function == "shuffle":
            generator.shuffle(order)
        else:
            order = generator.sample(order, *others) if function == "sample" else generator.permutation(size).tolist()
    return order
