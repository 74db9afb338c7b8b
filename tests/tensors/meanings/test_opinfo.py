"""Torch's own samples of its operations, forward and backward, mean what torch gives.

They reach many more combinations of options than the rows' own cases, and the operations that torch decomposes.
DPVERIFY_SAMPLES sets how many samples of each operation are taken.
"""

import os

import pytest

pytest.importorskip("torch")
pytest.importorskip("expecttest")  # torch's samples need it

from dpverify.base.processes import Process
from tests.tensors.meanings.opinfo import serve

pytestmark = pytest.mark.slow

_TORCH = """
    abs add addbmm addcdiv addcmul addmm addmv addr all allclose amax amin aminmax any arange argmax argmin argsort
    atan2 baddbmm bincount bitwise_not bmm cat ceil clamp clamp_max clamp_min constant_pad_nd copysign cos cosh
    count_nonzero cummax cumprod cumsum diag diag_embed diagonal_scatter diff dist div.floor_rounding
    div.no_rounding_mode div.trunc_rounding dot einsum eq equal erf erfc exp exp2 expm1 eye fill flip floor floor_divide
    fmax fmin fmod frac full_like gather ge heaviside hypot index_add index_copy index_fill index_put index_select
    __getitem__ isclose isfinite isin isposinf kthvalue lerp linalg.vector_norm linspace log log10 log1p log2
    log_softmax logaddexp logical_xor logit logsumexp lt masked_fill masked_scatter masked_select matmul
    max.reduction_no_dim max.reduction_with_dim maximum mean median min.reduction_with_dim minimum mm mv nan_to_num
    nanmean nansum native_batch_norm native_group_norm native_layer_norm nonzero norm outer pow put reciprocal remainder
    renorm repeat repeat_interleave roll round round.decimals_3 rsqrt rsub scatter scatter_add scatter_reduce.sum
    scatter_reduce.amax scatter_reduce.mean select_scatter sigmoid sign signbit sin sinh slice_scatter softmax sort sqrt
    stack std std_mean sum take take_along_dim tanh topk trace tril triu trunc unfold unique unique_consecutive var
    var_mean where xlogy _chunk_cat int char bool
"""
_FUNCTIONAL = """
    adaptive_avg_pool2d avg_pool2d batch_norm binary_cross_entropy binary_cross_entropy_with_logits celu conv1d conv2d
    cosine_similarity cross_entropy elu embedding embedding_bag gelu glu group_norm hardshrink hardsigmoid hardswish
    hardtanh huber_loss instance_norm kl_div l1_loss layer_norm leaky_relu linear logsigmoid margin_ranking_loss
    max_pool2d mish mse_loss nll_loss normalize one_hot pad.circular pad.reflect pad.replicate prelu relu rms_norm
    scaled_dot_product_attention silu smooth_l1_loss soft_margin_loss softplus softshrink threshold
"""
OPERATIONS = [*_TORCH.split(), *(f"nn.functional.{name}" for name in _FUNCTIONAL.split())]


@pytest.fixture(scope="module")
def samples():
    with Process(serve) as server:
        yield server


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation(samples, name):
    samples.send((name, int(os.environ.get("DPVERIFY_SAMPLES", 4))))
    tally = samples.receive()
    assert not tally.wrong, "\n".join(tally.wrong[:4])
    assert tally.compared, set(tally.unmodelled)
