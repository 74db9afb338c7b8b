"""Gives the job's answer to the functions that ask whether there is a GPU and which is current, or that pick one."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from dpverify.parallel.capture.ranks import nccl
from dpverify.parallel.capture.ranks.cuda.audience import asker, hears_the_job
from dpverify.parallel.capture.ranks.cuda.devices import DEVICE, Devices
from dpverify.parallel.capture.ranks.cuda.standing_in import set_for_outsiders
from dpverify.parallel.capture.ranks.patching import Patches, is_inner

_CUDA_VERSION, _CUDNN_VERSION, _NCCL_VERSION = "12.8", 91002, (2, 27, 5)
_IDLE = {  # these change no value
    torch.cuda: (
        *("empty_cache", "ipc_collect", "set_per_process_memory_fraction", "set_sync_debug_mode", "_sleep"),
        *("reset_peak_memory_stats", "reset_accumulated_memory_stats", "_lazy_init"),
    ),
    torch.accelerator: ("empty_cache", "reset_peak_memory_stats", "reset_accumulated_memory_stats"),
    torch.cuda.memory: ("_record_memory_history",),
    torch.cuda.profiler: ("start", "stop"),
}


class _Silent:
    """Stands for NVTX, and for the calls of CUDA's runtime that start and stop a profiler."""

    def __init__(self, prefixes: tuple[str, ...]) -> None:
        self._prefixes = prefixes

    def __getattr__(self, name: str) -> Callable[..., int]:
        if not name.startswith(self._prefixes):
            raise AttributeError(f"{name} requires CUDA")
        return lambda *_: 0


def install(devices: Devices, patches: Patches) -> None:
    _answer_whether(devices, patches)
    _answer_which(devices, patches)
    for module, names in _IDLE.items():
        for name in names:
            patches.redirect(getattr(module, name), lambda *_, **__: None)
    patches.redirect(torch.cuda.cudart, lambda: _Silent(("cudaProfiler",)))
    patches.set(torch.cuda.nvtx, "_nvtx", _Silent(("range", "mark")))
    patches.set(torch.autograd.profiler.emit_nvtx, "__enter__", lambda self: self)
    patches.set(torch.autograd.profiler.emit_nvtx, "__exit__", lambda *_: None)


def _is_available(devices: Devices) -> bool:
    if not hears_the_job(frame := asker()):
        return False
    devices.asked(frame)
    if not devices.has_gpus and devices.usage.backend == "gloo":
        devices.if_refused(frame, device="cuda")
    return devices.has_gpus


def _answer_whether(devices: Devices, patches: Patches) -> None:
    cuda, backends = torch.cuda, torch.backends

    is_available = partial(_is_available, devices)

    def init() -> None:
        devices.need_gpu()
        devices.initialised = True

    for function in (cuda.is_available, backends.cuda.is_built, backends.cudnn.is_available):
        patches.redirect(function, is_available)
    patches.redirect(backends.cudnn.version, lambda: _CUDNN_VERSION if is_available() else None)
    nccl.pretend(patches, is_available)
    patches.redirect(cuda.nccl.version, lambda: _NCCL_VERSION)
    patches.redirect(cuda.init, init)
    patches.redirect(cuda.is_initialized, lambda: devices.initialised and is_available())
    patches.redirect(cuda._lazy_call, lambda callable, **_: callable() if is_available() else None)
    patches.set(cuda, "_initialized", devices.has_gpus)  # checkpointing saves a GPU's generator only then
    patches.set(torch._C, "_accelerator_getAccelerator", lambda: DEVICE("cuda") if is_available() else None)
    patches.set(torch._C, "_get_accelerator", lambda check=False: DEVICE("cuda" if is_available() else "cpu"))
    torch.get_device_module.cache_clear()
    patches.callback(torch.get_device_module.cache_clear)
    patches.set(torch, "get_device_module", _uncached(torch.get_device_module))
    set_for_outsiders(patches, torch.version, "cuda", lambda: _CUDA_VERSION if is_available() else None)


def _uncached(function: Any) -> Any:
    def call(device: Any = None) -> Any:
        return function.__wrapped__(device)

    vars(call).update(cache_clear=function.cache_clear, __wrapped__=function.__wrapped__)
    return call


def _answer_which(devices: Devices, patches: Patches) -> None:
    cuda, accelerator = torch.cuda, torch.accelerator

    def device_count() -> int:
        if not _is_available(devices):
            return 0
        if not is_inner(asker()):
            devices.reveal("torch.cuda.device_count()")
        return devices.count()

    def current_device() -> Any:
        devices.need_gpu()
        devices.initialised = True
        return devices.current if is_inner(frame := asker()) else devices.told_current(frame)

    def set_device(device: Any) -> None:
        if isinstance(device, str | DEVICE) and str(device) == "cuda":
            raise ValueError("Expected a torch.device with a specified index or an integer, but got:cuda")
        if not _is_none(device):
            devices.pick(device)

    def exchange(index: int) -> int:
        before = devices.current
        devices.current = before if index < 0 else index
        return before

    def choose(context: Any, device: Any) -> None:
        context.idx, context.prev_idx = -1 if _is_none(device) else devices.gpu(device), -1

    def choose_of(context: Any, tensor: Any) -> None:
        choose(context, devices.shown(devices.of(tensor)) if devices.on_gpu(tensor) else -1)

    patches.redirect(cuda.device_count, device_count)
    for function in (cuda.current_device, accelerator.current_device_index):
        patches.redirect(function, current_device)
    for function in (cuda.set_device, accelerator.set_device_index):
        patches.redirect(function, set_device)
    for name in ("_exchange_device", "_maybe_exchange_device"):
        patches.set(cuda, name, exchange)
    for name in ("_accelerator_exchangeDevice", "_accelerator_maybeExchangeDevice"):
        patches.set(torch._C, name, exchange)
    patches.set(cuda.device, "__init__", choose)
    patches.set(cuda.device_of, "__init__", choose_of)
    patches.set(accelerator.device_index, "__init__", choose)


def _is_none(device: Any) -> bool:
    """A negative index leaves the current device as it is."""
    return issubclass(type(device), int) and device < 0
