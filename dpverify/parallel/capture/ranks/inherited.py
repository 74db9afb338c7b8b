"""Tensors that a rank has only because it is a fork. A real rank makes its own, which may hold something else."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch

from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.capture.ranks.values import leaves

_BASE = torch._C.TensorBase
_EXITS = ("tolist", "__reduce_ex__", "__repr__")  # these read a tensor without passing the dispatcher
_USED = "it uses a tensor that was made before its rank began, and so may differ between real ranks"


def _holds_data(value: Any) -> bool:
    kind = type(value)
    return issubclass(kind, torch.Tensor) and kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__


def _key(tensor: Any) -> int:
    return int(_BASE.untyped_storage(tensor)._cdata if tensor.layout is torch.strided else tensor._cdata)


def live_tensors() -> dict[int, Any]:
    """All that this process holds, by their storages. It goes through the whole heap."""
    gc.unfreeze()
    objects = gc.get_objects()
    gc.freeze()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, torch.Tensor)}
    tensors = [value for value in objects if type(value) in kinds and _holds_data(value)] if kinds else []
    tensors += [tensor.grad for tensor in tensors if tensor.is_leaf and tensor.grad is not None]
    return {_key(tensor): tensor for tensor in tensors if tensor.numel() and not tensor.is_meta}


def refuse(rank: Rank, tensors: Mapping[int, Any], inputs: Iterable[Any]) -> None:
    """From now on, any use of one of these tensors is an obstacle, unless it is an input."""
    keys = tensors.keys() - {_key(value) for value in inputs if _holds_data(value)}

    def check(values: Any) -> None:
        if any(_holds_data(leaf) and _key(leaf) in keys for _, leaf in leaves(values)):
            rank.obstacle(_USED)

    def checked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            check(tensor)
            return method(tensor, *args, **kwargs)

        return call

    if keys:
        rank.on_use = check
        for name in _EXITS:
            rank.patches.set(torch.Tensor, name, checked(getattr(torch.Tensor, name)))
