"""Restores the checks that some of torch's functions leave out under a dispatch mode, or on tensors with no data.

These functions are made of other operations, and choose other ones for anything that is like a tensor subclass. Every
tensor of a rank is, so without this even a run with data would pass where a real job raises.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import torch

from dpverify.parallel.capture.ranks.kernels import Key, wrap_kernel

aten = torch.ops.aten
Kernel = Callable[..., Any]


def install() -> None:
    for name, wrapper in _WRAPPERS.items():
        wrap_kernel(name, Key.CompositeImplicitAutograd, wrapper)


def _are_plain(*tensors: Any) -> bool:
    """A true subclass, such as DTensor, goes unchecked in a real job too."""
    plain = torch.Tensor.__torch_dispatch__
    return all(
        each.__class__.__torch_dispatch__ is plain and not torch._C._functorch.is_functorch_wrapped_tensor(each)
        for each in tensors
    )


def _one_hot(own: Kernel, labels: Any, classes: int = -1) -> Any:
    """Torch reads the least and the largest label as numbers, which would tie a record to them, and needs data."""
    if classes < 1 or labels.dtype is not torch.int64 or not _are_plain(labels) or labels.is_meta:
        return own(labels, classes)
    try:
        aten.embedding(labels.new_zeros(classes, 1), labels)  # it raises on the same labels, and the provers know that
    except IndexError:
        return own(labels, classes)  # for torch's own error
    return (labels.contiguous().unsqueeze(-1) == aten.arange(classes)).long()


def _linear(own: Kernel, x: Any, weight: Any, bias: Any = None) -> Any:
    """The bias is added in place, so it can neither enlarge the product nor widen it."""
    result = own(x, weight, bias)
    if bias is None or not _are_plain(x, weight, bias):
        return result
    if result.shape != (*x.shape[:-1], *weight.shape[:-1]):
        raise RuntimeError("linear: the bias does not broadcast to the shape of the product")
    if result.dtype is x.dtype:
        return result
    if not torch.can_cast(result.dtype, x.dtype):
        raise RuntimeError(f"linear: a bias of {bias.dtype} cannot be added to a product of {x.dtype}")
    return result.to(x.dtype)


def _attention(own: Kernel, query: Any, key: Any, value: Any, mask: Any = None, *args: Any, **kwargs: Any) -> Any:
    """The mask is added to the scores in place, so it cannot enlarge them."""
    result = own(query, key, value, mask, *args, **kwargs)
    if mask is not None and _are_plain(query, key, mask):
        of_queries, of_keys = (*query.shape[:-1], 1), (*key.shape[:-2], 1, key.shape[-2])
        sizes = zip_longest(reversed(mask.shape), reversed(of_queries), reversed(of_keys), fillvalue=1)
        dims = max(query.dim(), key.dim())
        if result.dim() < mask.dim():  # from 2.14, torch adds a batch dimension that is missing, and takes it off again
            dims += 1
        enlarges = mask.dim() > dims or any(m != 1 and q == 1 and k == 1 for m, q, k in sizes)
        if enlarges and query.numel() and key.numel() and value.numel():
            raise RuntimeError("scaled_dot_product_attention: the mask does not broadcast to the shape of the scores")
    return result


def _quantile(own: Kernel, x: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
    if _are_plain(q) and not q.is_meta and not ((q >= 0) & (q <= 1)).all():
        raise RuntimeError("quantile() q values must be in the range [0, 1]")
    return own(x, q, *args, **kwargs)


_WRAPPERS: dict[str, Kernel] = {
    "one_hot": _one_hot,
    "linear": _linear,
    "scaled_dot_product_attention": _attention,
    "quantile": _quantile,
    "nanquantile": _quantile,
}
