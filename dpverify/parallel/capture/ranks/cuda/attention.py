"""torch's `context_parallel`. It knows only the attention kernels of a GPU, so its ring is given the CPU's here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import torch

from dpverify.parallel.capture.ranks.cuda.devices import Devices
from dpverify.parallel.capture.ranks.cuda.sharded_attention import BACKWARD, FORWARD
from dpverify.parallel.capture.ranks.cuda.standing_in import when_imported
from dpverify.parallel.capture.ranks.kernels import by_name
from dpverify.parallel.capture.ranks.patching import Patches

_SEQUENCE = 2  # the dimension that the ranks share
_PADDED = 64  # the kernel for float32 pads its log-sum-exps to 32 queries, and the ring takes halves of those


def install(devices: Devices, patches: Patches) -> None:
    def change(module: ModuleType) -> None:
        enable = module._enable_cp_dtensor_dispatcher

        def enable_on_the_cpu() -> None:
            enable()
            if devices.used:
                handlers = module.DTensor._op_dispatcher._custom_op_handlers
                handlers.update(dict.fromkeys((FORWARD, BACKWARD), partial(_ring, devices, module)))

        patches.set(module, "_enable_cp_dtensor_dispatcher", enable_on_the_cpu)

    when_imported(patches, "torch.distributed.tensor.experimental._context_parallel._attention", change)


def _ring(
    devices: Devices, module: ModuleType, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, ...]:
    given = by_name(operation, args, kwargs)
    if given.pop("attn_mask") is not None:
        raise NotImplementedError("attn_bias is not supported yet")
    shared = {name: each for name, each in given.items() if isinstance(each, torch.Tensor)}
    mesh, placements = shared["query"].device_mesh, (module.Shard(_SEQUENCE),)
    if any(not isinstance(each, module.DTensor) or each.placements != placements for each in shared.values()):
        devices.rank.stop("context_parallel is modelled on tensors that are sharded by sequence alone")
    given |= {name: each._local_tensor for name, each in shared.items()}
    if not (devices.on_gpu(given["query"]) and _has_kernel(given["query"], given["key"])):
        devices.rank.stop("context_parallel is modelled on tensors for which a GPU has a fused attention kernel")
    if operation is FORWARD:
        results = module._templated_ring_attention(mesh.get_group(), _SEQUENCE, operation, **given)
    else:
        ring = module._templated_ring_attention_backward
        results = ring(mesh.get_group(), _SEQUENCE, operation, grad_out_name="grad_out", **given)
    return tuple(module.DTensor.from_local(each, mesh, placements, run_check=False) for each in results)


def _has_kernel(query: Any, key: Any) -> bool:
    """Otherwise a GPU falls back on plain operations, which do not go round the ring."""
    if query.shape[-1] % 8 or query.shape[-1] > 256:
        return False
    if query.dtype is torch.float32:
        return bool(query.shape[1] == key.shape[1] and query.shape[_SEQUENCE] % _PADDED == 0)
    return query.dtype in (torch.float16, torch.bfloat16)
