"""Spares DTensor work that it would repeat on each rank, or for each of many alike parameters."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace as changed
from functools import partial
from typing import Any

import torch
from torch.distributed.device_mesh import DeviceMesh

from dpverify.parallel.capture.fake.caches import SharedCache
from dpverify.parallel.capture.fake.calls import PLAIN
from dpverify.parallel.capture.recording.events import each, items_of
from dpverify.parallel.capture.recording.exits import replace

_LISTWISE = ("_foreach_", "_fused_adam", "_fused_sgd")


def install(cache: SharedCache) -> None:
    replace(DeviceMesh, "_compute_coordinate_on_dim", partial(_coordinate, {}))
    if module := sys.modules.get("torch.distributed.tensor._sharding_prop"):  # importing it takes a second
        replace(module.ShardingPropagator, "propagate_op_sharding_non_cached", _propagate)
        replace(module.ShardingPropagator, "_propagate_tensor_meta_non_cached", partial(_whole_outputs, cache))


def _coordinate(known: dict[Any, Any], original: Callable[..., Any], mesh: Any) -> Any:
    """FSDP joins the same meshes anew for each parameter."""
    key = mesh._layout, mesh._flatten_rank_map, mesh._rank
    if key not in known:
        known[key] = original(mesh)
    return known[key]


def _whole_outputs(cache: SharedCache, original: Callable[..., Any], propagator: Any, schema: Any) -> Any:
    """The shapes of an operation's outputs follow from those of its arguments, however they are sharded."""
    call = each(lambda item: getattr(item, "tensor_meta", None) or item, [schema.args_schema, schema.kwargs_schema])
    if not all(type(item) in PLAIN or _is_plain_meta(item) for item in items_of(call)):
        return original(propagator, schema)
    return cache.get(f"{schema.op} {call} {torch.get_default_dtype()}", partial(original, propagator, schema))


def _is_plain_meta(item: Any) -> bool:
    return type(item).__name__ == "TensorMeta" and all(type(size) is int for size in (*item.shape, *item.stride))


def _propagate(original: Callable[..., Any], propagator: Any, schema: Any) -> Any:
    """Torch treats each position of the lists by itself, so it is asked about one position of each kind."""
    lists = list(filter(_is_list, schema.args_schema))
    if schema.op._opname.startswith(_LISTWISE) and len(set(map(len, lists))) == 1:
        firsts: dict[tuple[Any, ...], int] = {}
        alike = [firsts.setdefault(tuple(map(_kind, row)), at) for at, row in enumerate(zip(*lists, strict=True))]
        kept = list(firsts.values())
        if len(kept) < len(alike) and not any(getattr(arg, "shape", ()) for arg in schema.args_schema):
            found = original(propagator, _with_positions(schema, kept))
            positions = [kept.index(first) for first in alike]
            if not found.needs_redistribute and found.output_spec is None:
                return found
            if not found.needs_redistribute and len(found.output_spec) == len(kept):
                return changed(found, output_spec=_picked(found.output_spec, positions))
    return original(propagator, schema)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0


def _kind(item: Any) -> tuple[Any, ...]:
    if hasattr(item, "tensor_meta"):
        return item, item.use_strided_shard_as_shard_order
    return (type(item), item) if isinstance(item, int | float) else (id(item),)


def _picked(items: Sequence[Any], positions: Sequence[int]) -> Any:
    return (list if isinstance(items, list) else tuple)(items[at] for at in positions)


def _with_positions(schema: Any, positions: Sequence[int]) -> Any:
    args = tuple(_picked(arg, positions) if _is_list(arg) else arg for arg in schema.args_schema)
    return type(schema)(schema.op, args, schema.kwargs_schema, schema.schema_info)
