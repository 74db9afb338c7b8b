"""What training libraries do in a script's first steps that could not be recorded as it is."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import torch

from dpverify.parallel.capture.ranks.cuda.standing_in import when_imported
from dpverify.parallel.capture.ranks.mode import RankMode
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.capture.recording.exits import replace

_BUILT = "DistributedDataParallel is made on a side stream, and its broadcast ends before the model is used"


def install(rank: Rank) -> None:
    rank.patches.redirect(torch.nn.init.trunc_normal_, _truncated)
    rank.patches.redirect(torch.nn.init.orthogonal_, _orthogonal)
    replace(torch.nn.parallel.DistributedDataParallel, "__init__", partial(_wrap, rank))
    when_imported(rank.patches, "safetensors.torch", partial(_save_as_torch_does, rank))
    when_imported(rank.patches, "torch.utils.tensorboard.writer", _write_no_events)


# Torch draws these again until they fit, or factorises them. All that counts here is which ranks get the same.


def _truncated(
    tensor: Any, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, generator: Any = None
) -> Any:
    with torch.no_grad():
        return tensor.normal_(mean, std, generator=generator).clamp_(a, b)


def _orthogonal(tensor: Any, gain: float = 1, generator: Any = None) -> Any:
    with torch.no_grad():
        return tensor.normal_(generator=generator).mul_(gain)


def _wrap(rank: Rank, original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    """Torch's notes on CUDA graphs make it on a side stream, and those who follow them do not all wait for that."""
    original(*args, **kwargs)
    order = RankMode.of_process().devices.order
    for gpu, stream in order.current.items():
        if stream not in (None, order.default_stream(gpu)):
            order.host.join(stream)
            rank.assume(_BUILT)


def _save_as_torch_does(rank: Rank, module: ModuleType) -> None:
    """Its own writer would follow the address of a tensor that has no data."""

    def save_file(tensors: dict[str, Any], filename: Any, metadata: Any = None, **_: object) -> None:
        module._evaluate_tensors_for_save(tensors)
        if not all(tensor.is_contiguous() for tensor in tensors.values()):
            raise ValueError("You are trying to save a non contiguous tensor")
        torch.save({name: tensor.detach().cpu() for name, tensor in tensors.items()}, filename)

    if hasattr(module, "_evaluate_tensors_for_save"):
        rank.patches.redirect(module.save_file, save_file)


def _write_no_events(module: ModuleType) -> None:
    """TensorBoard's writer turns each number into NumPy's, and nothing reads its files."""
    for name in vars(module.SummaryWriter):
        if name.startswith("add_") or name == "_get_file_writer":
            setattr(module.SummaryWriter, name, lambda *_, **__: None)
