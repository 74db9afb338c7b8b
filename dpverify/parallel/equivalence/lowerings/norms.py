"""Layer norm, forward and backward. An RMS norm on the CPU is made of simpler operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import mul, sub

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.equivalence.lowerings.reductions import mean
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, require_layout, same
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.ops.meanings.elementwise import sqrt


def _layer_norm(
    step: Step, x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> list[Tensor]:
    step.require_finite("layer norm", x)
    if 0 in shape:
        raise Unmodelled("a layer norm over no elements is not modelled")
    dims = range(x.dims - len(shape), x.dims)
    centre = mean(step, dims, same, x)
    offsets = step.map(sub, x, centre)
    scale = step.map(lambda variance: 1 / sqrt(variance + eps), mean(step, dims, lambda v: ex.power(v, 2), offsets))
    return [step.map(lambda v, s, w, b: v * s * w + b, offsets, scale, weight or 1, bias or 0), centre, scale]


def _layer_norm_backward(
    step: Step,
    grad: Tensor,
    x: Tensor,
    shape: Sequence[int],
    centre: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    step.require_finite("the backward pass of layer norm", grad, x, centre, scale, weight)
    require_layout("the backward pass of layer norm", range(centre.dims), centre, scale)
    outer, dims = range(x.dims - len(shape)), range(x.dims - len(shape), x.dims)
    normal, inner = step.map(lambda v, c, s: (v - c) * s, x, centre, scale), step.map(mul, grad, weight or 1)
    means = mean(step, dims, same, inner), mean(step, dims, mul, inner, normal)
    return [
        step.map(lambda g, n, s, first, second: s * (g - first - n * second), inner, normal, scale, *means),
        step.sum(outer, mul, grad, normal).reshape(*shape) if wanted[1] else None,
        step.sum(outer, same, grad).reshape(*shape) if wanted[2] else None,
    ]


LOWERINGS: Mapping[str, Lowering] = {
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
}
