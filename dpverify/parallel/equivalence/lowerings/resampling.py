"""Nearest and linear interpolation, forward and backward. Along each dimension it is a product with constant weights.

Torch's own kernels for one dimension give the weights, so its ways of rounding a position are not written down again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, same
from dpverify.parallel.equivalence.lowerings.windows import Windows, gathered, require_elements, scattered
from dpverify.parallel.equivalence.values.tensors import Tensor

_MOST_WEIGHTS = 2**24  # along one dimension, with the zeros
_LINEAR = "upsample_linear1d"
_KERNELS = {  # for one dimension, and then for more
    "upsample_nearest1d": ("upsample_nearest2d", "upsample_nearest3d"),
    "_upsample_nearest_exact1d": ("_upsample_nearest_exact2d", "_upsample_nearest_exact3d"),
    _LINEAR: ("upsample_bilinear2d", "upsample_trilinear3d"),
}


@lru_cache(maxsize=64)
def _windows(kernel: str, length: int, number: int, flags: tuple[bool, ...], scale: float | None) -> Windows | None:
    """None if each position is only repeated. Some kernels ignore the scale of a length that stays or doubles."""
    if length * max(length, number) > _MOST_WEIGHTS or number * number > _MOST_WEIGHTS:
        raise Unmodelled("interpolation is not modelled along so long a dimension")
    forward, backward = (getattr(torch.ops.aten, name).default for name in (kernel, f"{kernel}_backward"))
    found = []
    for dtype in (torch.float64,) if kernel == _LINEAR else (torch.float64, torch.float32):
        found.append(forward(torch.eye(length, dtype=dtype)[None], [number], *flags, scale)[0].T)
        found.append(backward(torch.eye(number, dtype=dtype)[None], [number], [1, number, length], *flags, scale)[0])
    weights = found[0]
    is_ignored = scale and number in (length, 2 * length) and scale * length != number
    if is_ignored or not all(torch.allclose(weights, each.double(), 0, 1e-12) for each in found):
        raise Unmodelled("interpolation is not modelled at a scale on which torch's kernels disagree")
    if number % length == 0 and weights.equal(torch.eye(length).double().repeat_interleave(number // length, 0)):
        return None
    (places,) = weights.flatten().nonzero(as_tuple=True)
    listed = zip(places.tolist(), weights.flatten()[places].tolist(), strict=True)
    return Windows(number, 1, length, None, weights=tuple(listed))


def _along_each(kernel: str, given: Sequence[int], made: Sequence[int], options: Sequence[Any]) -> list[Windows | None]:
    """The options are `align_corners`, if it is linear, and then a scale for each dimension."""
    flags = tuple(options[: kernel == _LINEAR])
    scales = [*options[len(flags) :], *[None] * len(made)]
    return [_windows(kernel, a, b, flags, scale) for a, b, scale in zip(given[2:], made, scales, strict=False)]


def _forward(kernel: str, step: Step, x: Tensor, made: Sequence[int], *options: Any) -> Tensor:
    require_elements(step, "interpolation", x)
    for dim, windows in enumerate(_along_each(kernel, x.shape, made, options), 2):
        before, number, after = x.shape[:dim], made[dim - 2], x.shape[dim + 1 :]
        if windows:
            x = gathered(step, x, dim, windows)
        else:
            x = x.unsqueeze(dim + 1).expand((*before, x.shape[dim], number // x.shape[dim], *after))
        x = x.reshape(*before, number, *after)
    return x


def _backward(
    kernel: str, step: Step, grad: Tensor, made: Sequence[int], given: Sequence[int], *options: Any
) -> Tensor:
    require_elements(step, "the backward pass of interpolation", grad)
    for dim, windows in enumerate(_along_each(kernel, given, made, options), 2):
        shape = (*grad.shape[:dim], given[dim], *grad.shape[dim + 1 :])
        if windows:
            grad = scattered(step, grad.unsqueeze(dim + 1), dim, windows)
        else:
            grad = step.sum([dim + 1], same, grad.unflatten(dim, given[dim], grad.shape[dim] // given[dim]))
        grad = grad.reshape(*shape)
    return grad


LOWERINGS: Mapping[str, Lowering] = {
    f"{name}{suffix}": partial(lowering, kernel)
    for kernel, others in _KERNELS.items()
    for name in (kernel, *others)
    for suffix, lowering in (("", _forward), ("_backward", _backward))
}
