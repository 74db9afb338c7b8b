"""Puts the parts of the model together, and tells an error of the program's from one that the lack of a GPU causes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch

from dpverify.loading.core import limits
from dpverify.parallel.capture.ranks import values
from dpverify.parallel.capture.ranks.cuda import (
    attention,
    batch_norm,
    hardware,
    marks,
    pickling,
    questions,
    sharded_attention,
    streams,
)
from dpverify.parallel.capture.ranks.cuda.devices import Devices
from dpverify.parallel.capture.ranks.cuda.factories import Factories
from dpverify.parallel.capture.ranks.cuda.following import Follower
from dpverify.parallel.capture.ranks.cuda.generators import Generators
from dpverify.parallel.capture.ranks.cuda.tensors import Tensors
from dpverify.parallel.capture.ranks.cuda.tracking import Tracking
from dpverify.parallel.capture.ranks.cuda.wrappers import Wrappers
from dpverify.parallel.capture.ranks.patching import Patches
from dpverify.parallel.graph.collectives import Collective, Place

_MODELLED = (
    *(torch.cuda.device_count, torch.cuda.current_device, torch.cuda.mem_get_info),
    *(torch.accelerator.device_count, torch.accelerator.current_device_index),
)
_NUMBERED = "Cannot access accelerator"
_NEEDS_CUDA = re.compile(
    rf"{_NUMBERED}|not compiled with CUDA|not linked with support for cuda|NVIDIA driver|CUDA driver|'CUDA' backend"
    r"|No CUDA GPUs|type torch\.cuda\.\w+ not available|re-initialize CUDA|requires CUDA|without ATen_cuda"
    r"|dummy base class|_cuda_\w+|torch\.cuda\.\w+Tensor|NCCL built in|CUDA_HOME|libcuda|nvcc|on a CUDA device"
    r"|to be on GPU|capturable=True|No available kernel|No viable backend|non-CPU accelerator|\bMeasured\b"
    r"|no CUDA-capable device|CUDA error: initialization error"
)


def needs_cuda(error: str) -> bool:
    """Whether an error says only that there is no GPU here."""
    return _NEEDS_CUDA.search(error) is not None


class Cuda:
    def __init__(self, devices: Devices) -> None:
        self.devices, self._factories, self._generators = devices, Factories(devices), Generators(devices)
        self.tensors = Tensors(devices, self._factories)
        self.follower = Follower(devices, self._generators)

    def answer_questions(self, patches: Patches) -> None:
        """Replaces those functions of torch that have nothing to do with tensors."""
        questions.install(self.devices, patches)
        hardware.install(self.devices, patches)
        self._generators.install(patches)

    def install(self, patches: Patches) -> None:
        self.answer_questions(patches)
        streams.install(self.devices, patches)
        attention.install(self.devices, patches)
        batch_norm.install(self.devices, patches)
        self._factories.install(patches)
        self.tensors.install(patches)
        Wrappers(self.devices, self.tensors).install(patches)
        Tracking(self._generators).install(patches)

    def enter_rank(self) -> None:
        """Installs it for the rest of the process."""
        rank, order = self.devices.rank, self.devices.order
        self.install(rank.patches)
        for function in _MODELLED:  # the watch knows them by their module, and would take them to vary unseen
            function.__module__ = __name__
        if self.devices.used:
            self._factories.replace_everywhere()
        pickling.install(self.devices, rank.patches)
        sharded_attention.install(self.devices, rank.patches)  # it cannot be undone
        issue, wait = rank.issue, rank.wait
        hand_out: Any = getattr(rank.observer, "hand_out", None)

        def issuing(call: Collective) -> int:
            self.devices.sends(call)
            order.issued(number := issue(call), call.sent, call.received)
            return number

        def waiting(number: int, **options: Any) -> bool:
            if done := wait(number, **options):
                order.waited(number)
            return done

        def handing_out(tensor: Any) -> Any:
            order.read_by_host(tensor)
            return hand_out(tensor)

        rank.patches.set(rank, "issue", issuing)
        rank.patches.set(rank, "wait", waiting)
        if hand_out is not None:  # a recorder gives Python numbers by no operation
            rank.patches.set(rank.observer, "hand_out", handing_out)

    def follow_resizes(self) -> None:
        """Call it once the observer is watching, since that may resize a storage without calling torch."""
        real = torch.UntypedStorage.resize_

        def resize_(storage: Any, size: int) -> Any:
            if not size:
                self.devices.order.emptied(storage)
            return real(storage, size)

        self.devices.rank.patches.set(torch.UntypedStorage, "resize_", resize_)

    def returns(self, result: Any) -> None:
        """Whoever called the function uses its result on the current stream."""
        order = self.devices.order
        for tensor in marks.tensors_in(leaf for _, leaf in values.leaves(result)) if order.active else ():
            order.run(order.actor(marks.device_of(tensor)), [tensor], ())

    def is_to_blame(self, error: BaseException, text: str, places: Sequence[Place]) -> bool:
        """Whether a real GPU might have spared the code this error. If another world would, the run begins again."""
        devices = self.devices
        if devices.gave_index:
            devices.restart(indices=True)
        if places and limits.is_deliberate(error, places[-1][0]):
            devices.raised_at(places[-1])
        if not devices.has_gpus and not devices.usage.backend:
            return False
        if needs_cuda(text):
            devices.name_gpu(numbers=devices.usage.numbers or _NUMBERED in text)
            return True
        # A library that hears of a GPU may reach for kernels that are installed only beside one.
        return isinstance(error, ImportError) and devices.rank.ending.used_cuda
