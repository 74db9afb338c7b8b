"""For each condition of a lowering, a call that does not meet it. The kernel does something else there, or may."""

import math
import random

import pytest
import torch
import torch.nn.functional as F

from tests.parallel.equivalence.calls import made_by
from tests.parallel.equivalence.kernels import Tally

aten = torch.ops.aten
_attention = aten._scaled_dot_product_flash_attention_for_cpu
_attention_backward = aten._scaled_dot_product_flash_attention_for_cpu_backward

X = torch.arange(8.0, dtype=torch.float64).view(2, 4).sin()
WILD, COLUMN = X.index_fill(1, torch.tensor([1]), math.inf), X[:, :1].clone()
Q, WILD_Q, ACROSS = X.view(1, 1, 2, 4), WILD.view(1, 1, 2, 4), X.view(1, 1, 4, 2).mT
LOGS, MASK = X[:, 0].clone().view(1, 1, 2), WILD[:, :2].clone()
Z, WILD_Z, INDEX = torch.complex(X, X), torch.complex(X, WILD), torch.tensor([1, 7])
_SGD = {"weight_decay": 0, "momentum": 0, "lr": 1.0, "dampening": 0, "nesterov": False, "maximize": False}


def _sgd(param, grad, **options):
    aten._fused_sgd_([param], [grad], [], is_first_step=False, **_SGD, **options)


def _norm_backward(grad, scale):
    return aten.native_layer_norm_backward(grad, X, [4], COLUMN, scale, None, None, [True, False, False])


_FINITE, _STRIDES = "may be NaN or infinite", "ignores strides"
_CALLS = {
    "attention of any number": (_FINITE, lambda: _attention(Q, WILD_Q, Q)),
    "attention with +inf in its mask": ("no NaN and no +inf", lambda: _attention(Q, Q, Q, attn_mask=MASK)),
    "attention on strided features": (_STRIDES, lambda: _attention(ACROSS, Q, Q)),
    "causal attention with a negative scale": ("positive scale", lambda: _attention(Q, Q, Q, 0.0, True, scale=-1.0)),
    "attention's gradient of any number": (_FINITE, lambda: _attention_backward(WILD_Q, Q, Q, Q, Q, LOGS, 0.0, False)),
    "attention's gradient on strides": (_STRIDES, lambda: _attention_backward(Q, Q, Q, Q, ACROSS, LOGS, 0.0, False)),
    "layer norm of any number": (_FINITE, lambda: F.layer_norm(WILD, [4])),
    "layer norm of nothing": ("no elements", lambda: F.layer_norm(X[:, :0], [0])),
    "layer norm's gradient of any number": (_FINITE, lambda: _norm_backward(WILD, COLUMN)),
    "layer norm's gradient on strides": (_STRIDES, lambda: _norm_backward(X, X[:, :1])),
    "a variance of any number": (_FINITE, lambda: WILD.var()),
    "a product of any number with alpha=0": (_FINITE, lambda: torch.addmm(COLUMN, WILD, X.t(), alpha=0)),
    "a complex product of any number": (_FINITE, lambda: Z * WILD_Z),
    "a complex sum of any number": (_FINITE, lambda: Z + WILD_Z),
    "a polar form of any number": (_FINITE, lambda: torch.polar(WILD, X)),
    "a fused step on any number": (_FINITE, lambda: _sgd(X.clone(), WILD)),
    "a fused step with a transposed gradient": (_STRIDES, lambda: _sgd(X.clone(), X.view(4, 2).t())),
    "a fused step with a scaler": ("scaler", lambda: _sgd(X.clone(), X.clone(), grad_scale=torch.tensor(2.0))),
    "whole numbers in steps of a fraction": ("integers", lambda: torch.arange(-1.5, 4, 1.5, dtype=torch.int32)),
    "an index into nothing": ("no elements", lambda: X[:, :0][INDEX]),
    "a gradient by frequency": ("scale_grad_by_freq", lambda: aten.embedding_dense_backward(X, INDEX, 8, -1, True)),
}


@pytest.mark.parametrize("name", _CALLS)
def test_it_is_not_modelled(name):
    says, function = _CALLS[name]
    *_, call = made_by([(lambda _: function(), {}, {})])
    tally = Tally()
    tally.check(random.Random(0), call, rounds=0)
    assert [says in cause for cause in tally.unmodelled] == [True], tally
