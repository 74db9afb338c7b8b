"""A stand-in has one length, and yet the proof must hold for slices of one coordinate and selections of none."""

import numpy as np
import pytest

import dpverify as dv
from dpverify.layouts.kinds.optimizer.proof import attempt
from dpverify.loading.core.attempt import Proof
from dpverify.loading.core.registry import declared_on

DIFFER = {
    "shape inferred from an empty selection": "state.T[means > 0].reshape(len(means[means > 0]), -1)",
    "rows of float16": "state.astype(np.float16).sum(axis=0)",
    "product of rows of float16": "np.prod(state.astype(np.float16), axis=0)",
    "nine products": "(state[:, None] * state[None]).sum(axis=(0, 1))",
    "mean of nine rows": "np.concatenate([state] * 3).mean(axis=0)",
    "norm over two axes": "np.linalg.norm(state[:2, None] * state[None, :2], axis=(0, 1))",
    "sum from a start": "state.sum(axis=0, initial=0.1)",
    "sum into float16": "state.sum(axis=0, dtype=np.float16)",
}
AGREE = {
    "three rows": "state.sum(axis=0)",
    "three rows of float32": "state.astype(np.float32).mean(axis=0, keepdims=True)",
    "any of nine rows": "np.concatenate([state > 0] * 3).any(axis=0)",
    "nine shared words": "np.concatenate([shared] * 9).sum()",
    "a selection as a column": "means[means > 0].reshape(-1, 1)",
}


def traced(expression):
    source = f"def step(params, state, shared, means, rate):\n    live = means > 0\n    {expression}\n"
    exec(source.replace("[means > 0]", "[live]") + "    return params, state, shared", namespace := {"np": np})
    return attempt(declared_on(dv.optimizer(state=3, shared=1)(namespace["step"]))[0], {})


@pytest.mark.parametrize("name", DIFFER)
def test_what_depends_on_the_length_is_not_proved(name):
    assert any(words in traced(DIFFER[name]).reason for words in ("a slice", "depends on the length"))


@pytest.mark.parametrize("name", AGREE)
def test_the_rest_is(name):
    assert isinstance(traced(AGREE[name]), Proof)
