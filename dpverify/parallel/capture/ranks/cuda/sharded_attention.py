"""Fused attention on DTensors. Torch knows how to shard it only for the kernels of a GPU."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import torch

from dpverify.parallel.capture.ranks.cuda.devices import Devices
from dpverify.parallel.capture.ranks.cuda.standing_in import when_imported
from dpverify.parallel.capture.ranks.kernels import by_name
from dpverify.parallel.capture.ranks.patching import Patches

FORWARD = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
BACKWARD = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward.default
_PACKAGE = "torch.distributed.tensor"


def install(devices: Devices, patches: Patches) -> None:
    def change(module: ModuleType) -> None:
        handlers = module.DTensor._op_dispatcher._custom_op_handlers
        handlers.update(dict.fromkeys((FORWARD, BACKWARD), partial(_on_shards, devices)))

    when_imported(patches, _PACKAGE, change)


def _on_shards(devices: Devices, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
    """Each rank attends to its own samples and heads."""
    kind, given = sys.modules[_PACKAGE].DTensor, by_name(operation, args, kwargs)
    tensors = {name: each for name, each in given.items() if isinstance(each, torch.Tensor)}
    if "attn_mask" in tensors or not all(isinstance(each, kind) for each in tensors.values()):
        devices.rank.stop("attention on DTensors is not modelled with a mask, or beside plain tensors")
    query = tensors["query"]
    if not devices.on_gpu(query._local_tensor):
        raise NotImplementedError(f"Operator {operation} does not have a sharding strategy registered.")
    mesh, placements = query.device_mesh, query.placements
    if "grad_out" in tensors:
        tensors["grad_out"] = tensors["grad_out"].redistribute(mesh, placements)
    parts = [1, 1]  # into which the samples and the heads are cut
    for size, placement in zip(mesh.shape, placements, strict=True):
        for dim in (0, 1):
            parts[dim] *= size if placement.is_shard(dim) else 1
    is_plain = all(each.is_replicate() or each.is_shard(0) or each.is_shard(1) for each in placements)
    is_even = not any(each.shape[dim] % parts[dim] for each in tensors.values() for dim in (0, 1))
    if not is_plain or not is_even or any(each.placements != placements for each in tensors.values()):
        devices.rank.stop("attention on DTensors is modelled where all are sharded alike and evenly, by batch or heads")
    results = operation(**given | {name: each._local_tensor for name, each in tensors.items()})
    return tuple(kind.from_local(each, mesh, placements, run_check=False) for each in results)
