"""Spares DTensor the work of finding the same sharding for each of the many alike tensors of a foreach operation."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace as changed
from typing import Any

from dpverify.parallel.capture.recording.exits import replace

_LISTWISE = ("_foreach_", "_fused_adam", "_fused_sgd")


def install() -> None:
    if module := sys.modules.get("torch.distributed.tensor._sharding_prop"):  # importing it takes a second
        replace(module.ShardingPropagator, "propagate_op_sharding_non_cached", _propagate)


def _propagate(original: Callable[..., Any], propagator: Any, schema: Any) -> Any:
    """Torch treats each position of the lists by itself, so it is asked about one position of each kind."""
    lists = [each for each in schema.args_schema if _is_list(each)]
    if schema.op._opname.startswith(_LISTWISE) and len({len(each) for each in lists}) == 1:
        firsts: dict[tuple[Any, ...], int] = {}
        alike = [firsts.setdefault(tuple(map(_kind, row)), at) for at, row in enumerate(zip(*lists, strict=True))]
        kept = list(firsts.values())
        if len(kept) < len(alike) and not any(hasattr(each, "shape") and each.shape for each in schema.args_schema):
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
    args = tuple(_picked(each, positions) if _is_list(each) else each for each in schema.args_schema)
    return type(schema)(schema.op, args, schema.kwargs_schema, schema.schema_info)
