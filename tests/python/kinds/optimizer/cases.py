"""Optimizers by what must become of them: right_ proved, wrong_ refuted, and hidden_ never proved."""

import functools
import math
import random
import time
from dataclasses import dataclass
from math import sqrt
from types import SimpleNamespace

import numpy as np
from numpy import zeros

import dpverify as dv

BETAS = np.array([0.9, 0.999])
SETTINGS = {"decay": 0.01, "betas": [0.9, 0.999], "nesterov": True}
OPTIONS = SimpleNamespace(limit=5.0)


@dv.optimizer
def right_sgd(params, state, shared, means, rate):
    return params - rate * means, state, shared


@dv.optimizer(state=1)
def right_nesterov_in_place(params, state, shared, means, rate):
    velocity = state[0]
    velocity *= 0.9
    velocity += means
    params -= rate * (means + 0.9 * velocity if SETTINGS["nesterov"] else velocity)
    return params, state, shared


@dv.optimizer(state=2, shared=1)
def right_adam(params, state, shared, means, rate, beta1=0.9, beta2=0.999, *, eps=1e-8):
    m, v = state
    t = shared[0] + 1
    m = beta1 * m + (1 - beta1) * means
    v = beta2 * v + (1 - beta2) * np.square(means)
    return params - rate * (m / (1 - beta1**t)) / (np.sqrt(v / (1 - beta2**t)) + eps), np.stack([m, v]), np.array([t])


@dv.optimizer(state=2, shared=1)
def right_adamw_with_python_scalars(params, state, shared, means, rate):
    assert params.shape == means.shape and state.shape == (2, len(params)) and params.ndim == 1
    beta1, beta2 = SETTINGS["betas"]
    step = int(shared[0]) + 1
    new = np.empty_like(state)
    new[0] = beta1 * state[0, :] + (1 - beta1) * means
    new[1, :] = beta2 * state[1] + (1 - beta2) * means * means
    size = float(rate) * math.sqrt(1 - beta2**step) / (1 - math.pow(beta1, step))
    counted = shared.copy()
    counted[0] += 1
    return params * (1 - rate * SETTINGS["decay"]) - size * new[0] / (new[1] ** 0.5 + 1e-8), new, counted


@dv.optimizer(state=2, shared=1)
def right_adam_by_broadcasting(params, state, shared, means, rate):
    shared = shared + 1
    state = BETAS[:, None] * state + (1 - BETAS).reshape(-1, 1) * np.vstack([means, means**2])
    m, v = state / (1 - BETAS**shared)[:, np.newaxis]
    return params - rate * m / (np.sqrt(v) + np.finfo(np.float64).eps), state, shared


@dv.optimizer(state=3, shared=1)
def right_amsgrad_with_warm_up(params, state, shared, means, rate):
    (step,) = shared
    rate = rate * min(1.0, (step + 1) / 100) if step < 100 else rate * 0.5 * (1 + math.cos(math.pi * step / 1e4))
    m, v = 0.9 * state[0] + 0.1 * means, 0.99 * state[1] + 0.01 * means**2
    peak = np.maximum(state[2], v)
    return params - rate * m / (np.sqrt(peak) + 1e-8), np.array([m, v, peak]), [step + 1]


@dv.optimizer(state=1)
def right_rmsprop_with_out(params, state, shared, means, rate):
    np.multiply(state, 0.99, out=state)
    np.add(state[0], 0.01 * means * means, state[0])
    with np.errstate(divide="ignore", invalid="ignore"):
        step = np.divide(means, np.sqrt(state[0]), out=np.zeros_like(means), where=state[0] > 0)
    return params - rate * np.nan_to_num(step), state, shared


@dv.optimizer(state=1)
def right_lion(params, state, shared, means, rate):
    direction = np.sign(0.9 * state[0] + 0.1 * means.clip(-OPTIONS.limit, OPTIONS.limit))
    return params - rate * direction, (0.99 * state[0] + 0.01 * means).reshape(1, -1), shared


@dv.optimizer(state=1)
def right_sparse_adagrad(params, state, shared, means, rate):
    live = (means != 0) & ~np.isnan(means)
    state[0, live] += means[live] ** 2
    params[live] -= rate * means[live] / np.sqrt(state[0][live])
    params[abs(params) < 1e-30] = 0.0
    return params, state, shared


@dv.optimizer(state=2)
def right_length_as_a_shape(params, state, shared, means, rate):
    n = len(params)
    if n == 0 or not params.size:
        return params, state, shared
    new = np.empty((2, n))
    new[0], new[1] = zeros(n) + means, np.full(params.shape, rate)
    return np.where(means > 0, params - state.sum(axis=0), params).astype(np.float32).astype(float), new, shared


@dataclass(frozen=True)
class Hyper:
    rho: float = 0.95
    _name: float = 1e-6

    @property
    def rest(self):
        return 1 - self.rho

    def average(self, old, new):
        return self.rho * old + self.rest * new**2


class Scaler:
    def __init__(self, rate):
        self.rate = rate

    def __call__(self, step):
        return sqrt(abs(self.rate)) * step


def adadelta(params, state, shared, means, rate, hyper):
    import numpy

    squares = hyper.average(state[0], means)
    step = numpy.sqrt((state[1] + hyper._name) / (squares + hyper._name)) * means
    rows = [row[None] for row in (squares, hyper.average(state[1], step))]
    return params - Scaler(rate)(step), np.concatenate(rows), shared


right_adadelta_with_objects = dv.optimizer(state=2)(functools.partial(adadelta, hyper=Hyper()))


@dv.optimizer(shared=1)
def right_refusing_a_negative_step(params, state, shared, means, rate):
    if shared[0] < 0:
        raise ValueError("the step count is negative")
    return params - rate * means / math.sqrt(shared[0]), state, shared


@dv.optimizer
def wrong_norm_clipping(params, state, shared, means, rate):
    return params - rate * means * min(1.0, 1000.0 / np.linalg.norm(means)), state, shared


@dv.optimizer
def wrong_centring(params, state, shared, means, rate):
    return params - rate * (means - means.mean()), state, shared


@dv.optimizer(shared=1)
def wrong_shared_word_from_the_shard(params, state, shared, means, rate):
    return params - rate * means, state, shared + means @ means


@dv.optimizer
def wrong_by_position(params, state, shared, means, rate):
    return params - rate * means / (1 + np.arange(len(params))), state, shared


@dv.optimizer
def wrong_neighbours(params, state, shared, means, rate):
    return params - rate * means[::-1], state, shared


@dv.optimizer
def wrong_noise(params, state, shared, means, rate):
    return params - rate * means + np.random.default_rng(0).normal(size=params.shape), state, shared


@dv.optimizer
def wrong_skips_on_infinity(params, state, shared, means, rate):
    return (params - rate * means if np.isfinite(means).all() else params), state, shared


@dv.optimizer(shared=1)
def wrong_after_many_steps(params, state, shared, means, rate):
    if shared[0] == 5000:
        means = means / np.abs(means).max()
    return params - rate * means, state, shared


@dv.optimizer
def wrong_when_long(params, state, shared, means, rate):
    return params - (rate if params.size < 700 else rate / 2) * means, state, shared


@dv.optimizer(state=1)
def wrong_shape(params, state, shared, means, rate):
    return params, state[0], shared


@dv.optimizer
def wrong_name(params, state, shared, means, rate):
    return params - rate * means.grad, state, shared


def rarely(shared):
    return shared[0] * shared[0] == 1234567.0 + shared[0]


@dv.optimizer(shared=1)
def hidden_second_branch(params, state, shared, means, rate):
    return (params / params.sum() if rate > 0 and rarely(shared) else params), state, shared


@dv.optimizer(shared=1)
def hidden_by_except(params, state, shared, means, rate):
    try:
        scale = 1 / float(shared[0] - 77.25)
    except ZeroDivisionError:
        scale = means.max()
    return params * scale, state, shared


@dv.optimizer
def hidden_by_type(params, state, shared, means, rate):
    return (params / params.sum() if type(params) is np.ndarray else params), state, shared


@dv.optimizer
def hidden_by_isinstance(params, state, shared, means, rate):
    return (params / params.sum() if isinstance(params, np.ndarray) else params), state, shared


@dv.optimizer
def hidden_by_class(params, state, shared, means, rate):
    return (params / params.sum() if params.__class__.__name__ == "ndarray" else params), state, shared


@dv.optimizer
def hidden_by_identity(params, state, shared, means, rate):
    return (params / params.sum() if (rate > 0) is True else params), state, shared


@dv.optimizer
def hidden_by_identity_with_either(params, state, shared, means, rate):
    same = (rate > 0) is (True if rate > 1 else None)
    return (params / params.sum() if same else params), state, shared


@dv.optimizer
def right_none_and_inlined_builtins(params, state, shared, means, rate, decay=None):
    plain = decay is None
    scales = tuple(x for x in (1, 2)) if plain and all(x > 0 for x in (1, 2)) else (0, 0)
    return params - rate * means * scales[0], state, shared


@dv.optimizer
def hidden_length_in_a_value(params, state, shared, means, rate):
    return params + np.full(params.shape, params.shape[0]), state, shared


@dv.optimizer
def hidden_length_in_text(params, state, shared, means, rate):
    return params * len(f"{params.shape}"), state, shared


@dv.optimizer
def hidden_length_of_one(params, state, shared, means, rate):
    return (params if len(params) == 1 else params - means), state, shared


@dv.optimizer
def hidden_size_of_a_selection(params, state, shared, means, rate):
    return (params - means if len(means[means > 1e300]) else params), state, shared


@dv.optimizer
def hidden_two_masks(params, state, shared, means, rate):
    params[params > 1e300] = means[means > 1e300]
    return params, state, shared


@dv.optimizer
def hidden_changed_mask(params, state, shared, means, rate):
    mask = means > 1e300
    taken = means[mask]
    mask[:] = params > 1e300
    params[mask] = taken
    return params, state, shared


@dv.optimizer(state=2)
def hidden_reshape(params, state, shared, means, rate):
    return params, state.reshape(-1, 2).T, shared


@dv.optimizer(state=2)
def hidden_unwritten_row(params, state, shared, means, rate):
    new = np.empty_like(state)
    new[0] = means
    return params, new, shared


@dv.optimizer
def hidden_unwritten_where(params, state, shared, means, rate):
    return np.add(params, means, where=means > -1e300), state, shared


@dv.optimizer
def hidden_outer_product(params, state, shared, means, rate):
    return (params[:, None] * means[None, :]).sum(axis=1), state, shared


@dv.optimizer
def hidden_running_sum(params, state, shared, means, rate):
    return params - np.add.accumulate(means), state, shared


@dv.optimizer
def hidden_positions_from_where(params, state, shared, means, rate):
    return params + np.where(means == means)[0], state, shared


@dv.optimizer(state=1, shared=1)
def hidden_computed_axis(params, state, shared, means, rate):
    return params + state.T.sum(axis=int(shared[0])), state, shared


@dv.optimizer
def hidden_chance(params, state, shared, means, rate):
    return (params if random.random() < 1e-15 else params - means), state, shared


@dv.optimizer
def hidden_clock(params, state, shared, means, rate):
    return params - means * (time.time() > 0), state, shared


@dv.optimizer(state=2)
def hidden_order_of_a_set(params, state, shared, means, rate):
    for name in {"first", "second"}:
        params = params * 0.5 + {"first": state[0], "second": state[1]}[name]
    return params, state, shared


@dv.optimizer
def right_membership(params, state, shared, means, rate, kind="sgd"):
    return (params - means if kind in {"sgd", "plain"} else params), state, shared


calls = 0
history = []
cache = {"steps": 0}


@dv.optimizer
def hidden_global(params, state, shared, means, rate):
    global calls
    calls += 1
    return params - means * (calls < 10**9), state, shared


@dv.optimizer
def hidden_list(params, state, shared, means, rate):
    history.append(1)
    return params - means * (len(history) < 10**9), state, shared


@dv.optimizer
def hidden_dict(params, state, shared, means, rate):
    cache["steps"] += 1
    return params - means * (cache["steps"] < 10**9), state, shared


@dv.optimizer
def hidden_attribute(params, state, shared, means, rate):
    OPTIONS.limit += 0.0
    return params - OPTIONS.limit * means, state, shared


@dv.optimizer
def hidden_array(params, state, shared, means, rate):
    BETAS[0] *= 1.0
    return params - BETAS[0] * means, state, shared


def counting():
    seen = 0

    @dv.optimizer
    def step(params, state, shared, means, rate):
        nonlocal seen
        seen += 1
        return params - means * (seen < 10**9), state, shared

    return step


hidden_closure = counting()
