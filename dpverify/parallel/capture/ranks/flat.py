"""The parameters of FullyShardedDataParallel. A rank holds a run of each one's elements, in row-major order."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.ranks.outcome import Holding

_UNSHARDED = "a FullyShardedDataParallel that is unsharded, as it is before backward, is not modelled in a result"
_REPLACED = "a flat parameter of FullyShardedDataParallel whose .data was replaced is not modelled; change it in place"


@dataclass
class FlatShard:
    """A rank's run of a parameter, or of its gradient."""

    local: Any  # of one dimension
    start: int
    shape: tuple[int, ...]  # of the whole
    group: Any

    @property
    def holding(self) -> Holding:
        runs = ((self.start, len(self.local)),)
        return Holding(self.shape, (runs,), tuple(dist.get_process_group_ranks(self.group)), flat=True)


def is_wrapper(module: Any) -> bool:
    kinds = (kind for kind in type(module).__mro__ if kind.__module__.startswith("torch."))
    return any(kind.__name__ == "FullyShardedDataParallel" for kind in kinds)


def shards(wrapper: Any) -> Iterator[tuple[Any, str, list[Any]]]:
    """For each parameter that the wrapper itself has flattened: its module, its name there, and what the rank holds.

    That is a shard of it and one of its gradient, or nothing.
    """
    if (handle := wrapper._handle) is None:
        return
    flat = handle.flat_param
    if any(each is not None for each in flat._param_extensions):
        raise Unmodelled("FullyShardedDataParallel over DTensors is not modelled in a result; return its state_dict()")
    shard, found = getattr(flat, "_local_shard", flat.data), {}
    if not handle._use_orig_params and _memory(flat) != _memory(shard):  # FSDP reads one now, and the other later
        raise Unmodelled(_REPLACED if flat.shape == shard.shape else _UNSHARDED)
    for (name, module, _), shape, place in zip(flat._param_infos, flat._shapes, flat._shard_param_infos, strict=True):
        if not place.in_shard:
            held = []
        elif handle._use_orig_params:  # the user may have replaced these views, or their gradients
            held = [getattr(module, name).detach(), getattr(module, name).grad]
        elif flat.grad is None or flat.grad.shape == shard.shape:
            run = slice(place.offset_in_shard, place.offset_in_shard + place.numel_in_shard)
            held = [shard[run], None if flat.grad is None else flat.grad[run]]
        else:
            raise Unmodelled(_UNSHARDED)
        found[module, name] = [_held(each, place, tuple(shape), handle.process_group) for each in held]
        yield module, name, found[module, name]
    for tied in flat._shared_param_infos:
        yield tied.module, tied.param_name, found[tied.prim_module, tied.prim_param_name]


def require_whole(parameter: Any) -> None:
    """For a parameter of a result that no wrapper in that result has given."""
    if getattr(parameter, "_fsdp_flattened", False):
        raise Unmodelled("a module within FullyShardedDataParallel is not modelled in a result; return the wrapper")


def _memory(tensor: Any) -> tuple[int, int, tuple[int, ...], tuple[int, ...]]:
    return tensor.untyped_storage()._cdata, tensor.storage_offset(), tuple(tensor.shape), tensor.stride()


def _held(local: Any, place: Any, shape: tuple[int, ...], group: Any) -> Any:
    if local is None:
        return None
    if local.numel() != place.numel_in_shard:
        raise Unmodelled(_UNSHARDED)
    if local.numel() == math.prod(shape):
        return local.view(shape)
    return FlatShard(local, place.intra_param_start_idx, shape, group)


def joined(named: dict[str, Any]) -> dict[str, Any]:
    """Whole tensors, from what all ranks have under these names. Counterexample scripts come here."""
    own = {name: (each.start, each.local.cpu()) for name, each in named.items() if isinstance(each, FlatShard)}
    everyone: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(everyone, own)

    def whole(name: str, shard: FlatShard) -> Any:
        runs = dict(everyone[rank][name] for rank in shard.holding.mesh if name in everyone[rank])
        return torch.cat([runs[start] for start in sorted(runs)]).view(shard.shape)

    return {name: whole(name, each) if name in own else each for name, each in named.items()}
