"""LAMB scales Adam's step by a ratio of norms. Taken over a shard, the ratio differs from owner to owner."""

import numpy as np

import dpverify as dv

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-6


def adam_direction(state, step, means):
    first = BETA1 * state[0] + (1 - BETA1) * means
    second = BETA2 * state[1] + (1 - BETA2) * means**2
    direction = first / (1 - BETA1**step) / (np.sqrt(second / (1 - BETA2**step)) + EPSILON)
    return direction, np.stack([first, second])


@dv.optimizer(state=2, shared=1)
def faulty(params, state, shared, means, rate):
    step = shared[0] + 1
    direction, state = adam_direction(state, step, means)
    trust = np.linalg.norm(params) / np.linalg.norm(direction)
    return params - rate * trust * direction, state, np.array([step])


# The two norms are reduced over all owners beforehand, and arrive among the shared words.
@dv.optimizer(state=2, shared=3)
def mended(params, state, shared, means, rate):
    step, params_norm, direction_norm = shared
    direction, state = adam_direction(state, step + 1, means)
    trust = params_norm / direction_norm if params_norm > 0 and direction_norm > 0 else 1.0
    return params - rate * trust * direction, state, np.array([step + 1, params_norm, direction_norm])
