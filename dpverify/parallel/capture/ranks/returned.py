"""Turns the modules and the DTensors in a result into plain tensors, and notes what those stand for."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.ranks import flat, memory, values
from dpverify.parallel.capture.ranks.outcome import Holding, Path, RankResult, Reduction, Runs

# The child in which each wrapper keeps the user's module, by the name of one of the wrapper's classes.
_WRAPPERS = {
    "DistributedDataParallel": "module",
    "DataParallel": "module",
    "FullyShardedDataParallel": "_fsdp_wrapped_module",
    "OptimizedModule": "_orig_mod",
    "ActivationWrapper": "_checkpoint_wrapped_module",
}


def unwrapped(result: Any, notes: RankResult) -> Any:
    """The result with a dict for each module and its local tensor for each DTensor. The notes say which those were."""
    holdings: dict[tuple[Any, ...], Holding] = {}  # many parameters are sharded alike

    def leaf(path: Path, value: Any) -> Any:
        if isinstance(value, torch.nn.Module):
            notes.modules.add(path)
            return values.map_with_paths(leaf, state_of(value), path)
        if isinstance(value, flat.FlatShard):
            notes.holdings[path], value = value.holding, value.local
        if isinstance(value, torch.Tensor):
            notes.dtypes[path] = memory.dtype_name(value.dtype)
        if is_dtensor(value):
            key = value._spec, value._spec.use_strided_shard_as_shard_order, value.shape
            if not all(type(size) is int for size in value.shape):
                raise Unmodelled("a DTensor in a result is modelled only at fixed sizes")
            if key not in holdings:
                holdings[key] = _holding(value)
            notes.holdings[path], value = holdings[key], value._local_tensor
        return values.awaited(value)

    return values.map_with_paths(leaf, result)


def gathered(result: Any) -> Any:
    """The result with a dict for each module and a whole tensor for each DTensor. Counterexample scripts call it."""

    def leaf(value: Any) -> Any:
        if isinstance(value, torch.nn.Module):
            state, is_flat = state_of(value), any(map(flat.is_wrapper, value.modules()))
            return gathered({kind: flat.joined(named) for kind, named in state.items()} if is_flat else state)
        return value.full_tensor() if is_dtensor(value) else value

    return values.map_leaves(leaf, result)


def state_of(module: Any) -> dict[str, dict[str, Any]]:
    """What a module stands for. A tied parameter is there under each of its names."""
    parameters: dict[str, Any] = {}
    buffers: dict[str, Any] = {}
    gradients: dict[str, Any] = {}
    parts = list(named_parts(module, ""))
    flattened: dict[int, dict[str, list[Any]]] = {}  # by the id of a module
    wrappers = [part for _, part in parts if flat.is_wrapper(part)]
    flats = [wrapper._flat_param for wrapper in wrappers]
    for owner, name, held in (each for wrapper in wrappers for each in flat.shards(wrapper)):
        flattened.setdefault(id(owner), {})[name] = held
    for prefix, part in parts:
        given, own = flattened.get(id(part), {}), {}
        for name, each in part._parameters.items():
            if each is not None and name not in given and not any(each is other for other in flats):
                flat.require_whole(each)
                own[name] = [each, each.grad]
        for name, held in (own | given).items():
            if held:
                parameters[prefix + name], gradients[prefix + name] = held
        buffers |= {prefix + name: each for name, each in part._buffers.items() if each is not None}
    return {"parameters": parameters, "gradients": gradients, "buffers": buffers}


def named_parts(module: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    kinds = [kind.__name__ for kind in type(module).__mro__ if kind.__module__.startswith("torch.")]
    yield prefix, module
    hidden = [_WRAPPERS[kind] for kind in kinds if kind in _WRAPPERS]
    for name, child in module._modules.items():
        if child is not None:
            yield from named_parts(child, prefix if name in hidden else f"{prefix}{name}.")


def is_dtensor(value: Any) -> bool:
    package = sys.modules.get("torch.distributed.tensor")  # importing it takes a second
    return package is not None and isinstance(value, package.DTensor)


def _holding(tensor: Any) -> Holding:
    mesh, shape = tensor.device_mesh, tuple(tensor.shape)
    with memory.unseen():
        grid = mesh.mesh
        ranks = tuple(torch._C.TensorBase.tolist(grid.flatten()))
    coordinate = mesh.get_coordinate()
    if coordinate is None:
        return Holding(shape, None, ranks)
    lengths = tuple(grid.shape)
    runs: list[Runs] = [((0, size),) if size else () for size in shape]
    for axis, dim, pieces in _cuts(tensor._spec):
        if not _ascends(ranks, lengths, axis):  # torch gathers in the order of the ranks, and slices in the mesh's
            raise Unmodelled("a DTensor that is sharded over ranks in another order than their own is not modelled")
        runs[dim] = _shard(runs[dim], pieces, lengths[axis], coordinate[axis])
    reduction = _reduction(tensor.placements, ranks, lengths, coordinate)
    if reduction and not _is_exact(reduction, tensor._local_tensor.dtype):
        raise Unmodelled(f"a partial DTensor of {memory.dtype_name(tensor.dtype)} is not modelled in a result")
    return Holding(shape, tuple(runs), ranks, reduction)


def _ascends(ranks: Sequence[int], lengths: Sequence[int], axis: int) -> bool:
    stride = math.prod(lengths[axis + 1 :])
    return all(ranks[at - stride] < rank for at, rank in enumerate(ranks) if at // stride % lengths[axis])


def _is_exact(reduction: Reduction, dtype: Any) -> bool:
    """Whether reducing in this type neither wraps nor truncates."""
    if dtype.is_floating_point or reduction.operation in ("max", "min"):
        return True
    if dtype.is_complex:  # the two parts are reduced each by itself
        return reduction.operation == "sum"
    return dtype is torch.int64 and reduction.divisor == 1


def _cuts(spec: Any) -> list[tuple[int, int, int]]:
    """In the order in which they are made: an axis of the mesh, the dimension that it cuts, and its split factor."""
    placements, order = spec.placements, spec.shard_order
    if spec.use_strided_shard_as_shard_order:
        order = spec._maybe_convert_StridedShard_to_shard_order(placements, spec.mesh)
    cuts = {}
    for axis, placement in enumerate(placements):
        kind = type(placement).__name__
        if kind in ("Shard", "_StridedShard"):
            cuts[axis] = axis, placement.dim, int(getattr(placement, "split_factor", 1))
        elif kind not in ("Replicate", "Partial", "_NormPartial"):
            raise Unmodelled(f"a DTensor with the placement {kind} is not modelled in a result")
    if order is None or (not spec.use_strided_shard_as_shard_order and any(cut[2] > 1 for cut in cuts.values())):
        return list(cuts.values())
    ordered = [(axis, entry.tensor_dim, 1) for entry in order for axis in entry.mesh_dims]
    if sorted(cut[:2] for cut in ordered) != [cut[:2] for cut in cuts.values()]:
        raise Unmodelled("a DTensor whose order of shards contradicts its placements is not modelled")
    return ordered


def _shard(runs: Runs, pieces: int, count: int, position: int) -> Runs:
    """Cuts the indices into pieces, and takes one of `count` chunks from each."""
    kept: list[tuple[int, int]] = []
    for piece in range(pieces):
        for start, length in _chunk(_chunk(runs, pieces, piece), count, position):
            if kept and sum(kept[-1]) == start:
                kept[-1] = kept[-1][0], kept[-1][1] + length
            else:
                kept.append((start, length))
    return tuple(kept)


def _chunk(runs: Runs, count: int, position: int) -> Runs:
    """As torch.chunk cuts, with empty chunks at the end."""
    width = -(-sum(length for _, length in runs) // count)
    kept, seen = [], 0
    for start, length in runs:
        first, end = max(position * width - seen, 0), min((position + 1) * width - seen, length)
        if first < end:
            kept.append((start + first, end - first))
        seen += length
    return tuple(kept)


def _reduction(
    placements: Sequence[Any], ranks: Sequence[int], lengths: Sequence[int], coordinate: Sequence[int]
) -> Reduction | None:
    pending = {axis: each for axis, each in enumerate(placements) if each.is_partial() and lengths[axis] > 1}
    if not pending:
        return None
    kinds = {(each.reduce_op.replace("avg", "sum"), getattr(each, "norm_type", None)) for each in pending.values()}
    (operation, norm), *others = kinds
    if others or operation not in ("sum", "max", "min", "product") or norm not in (None, 2):
        raise Unmodelled(f"a DTensor with the placements {tuple(placements)} is not modelled in a result")
    strides = [math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
    fixed = [axis for axis in range(len(lengths)) if axis not in pending]
    members = tuple(
        rank
        for at, rank in enumerate(ranks)
        if all(at // strides[axis] % lengths[axis] == coordinate[axis] for axis in fixed)
    )
    divisor = math.prod(lengths[axis] for axis, each in pending.items() if each.reduce_op == "avg")
    return Reduction("norm" if norm else operation, members, divisor)
