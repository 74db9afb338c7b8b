"""The dispatch mode of a rank. It sends collectives to the hub, and every other operation to the observer."""

from __future__ import annotations

import ctypes
import sys
import threading
import warnings
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from dpverify.loading.watch.sources import profiling
from dpverify.parallel.capture.ranks import composites, memory, threads
from dpverify.parallel.capture.ranks.collectives import Collectives
from dpverify.parallel.capture.ranks.cuda import marks, refusals
from dpverify.parallel.capture.ranks.cuda.autocast import Autocast
from dpverify.parallel.capture.ranks.cuda.devices import Devices
from dpverify.parallel.capture.ranks.cuda.model import Cuda
from dpverify.parallel.capture.ranks.cuda.scaling import Scaling, is_scaling
from dpverify.parallel.capture.ranks.functional import Functional
from dpverify.parallel.capture.ranks.groups import Groups
from dpverify.parallel.capture.ranks.patching import TORCH, Mode
from dpverify.parallel.capture.ranks.pools import Pools
from dpverify.parallel.capture.ranks.rank import Rank

aten = torch.ops.aten

_FAKE, _get_dispatch_mode = torch._C._TorchDispatchModeKey.FAKE, torch._C._get_dispatch_mode
_TENSOR = torch._C.TensorBase  # quicker to test for than torch.Tensor
_CPU = torch.device("cpu")
_PLAIN = torch.Tensor.__torch_dispatch__
_FUNCTIONAL = ("_c10d_functional", "_c10d_functional_autograd", "_dtensor")
_DISTRIBUTED = frozenset(("c10d", "c10d_functional", "symm_mem", *_FUNCTIONAL))
_MAY_COPY = ("to", "contiguous", "reshape", "reshape_as", "flatten", "ravel")
_NO_COLLECTIVES = ("_wrap_tensor_autograd", "mesh_get_process_group", "check_for_nan")
ALLOCATING = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
_EXPONENTIAL, _LARGEST_EXPONENT = ("exp", "exp2", "expm1", "sinh", "cosh"), 300  # two such factors still fit
_NARROW = (torch.float32, torch.float16, torch.bfloat16)
_C10D = tuple(name[6:] for name in torch._C._dispatch_get_all_op_names() if name.startswith("c10d::"))


class RankMode(Mode):
    def __init__(self, rank: Rank) -> None:
        super().__init__()
        self.rank = rank
        self.devices = Devices(rank)
        self.cuda = Cuda(self.devices)
        self.cuda.enter_rank()
        self._plain: Collectives | None = None
        self._functional: Functional | None = None
        if rank.role.owners is not None:
            self._plain = Collectives(rank, Groups(rank, rank.role.owners, self.devices), self.devices, self._operate)
            self._functional = Functional(self._plain)
            self._register_kernels()
            self.devices.order.release = self._release_buffers
        threads.watch(rank)
        Pools(self.devices, self).install()
        composites.install()
        Autocast(rank, self.devices).install()
        self._poison_resized_storages()

    @staticmethod
    def of_process() -> RankMode:
        return next(mode for mode in _get_current_dispatch_mode_stack() if isinstance(mode, RankMode))

    def __torch_dispatch__(
        self, operation: Any, types: Sequence[Any], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        rank, kwargs = self.rank, kwargs or {}
        if rank.observing or _get_dispatch_mode(_FAKE) is not None:
            return operation(*args, **kwargs)
        if types:
            types, foreign, bypassing = _subclasses(tuple(types), rank.observer.tensor_types)
            if foreign:
                if bypassing:
                    rank.obstacle("a tensor subclass runs operations through super(), where they cannot be recorded")
                return NotImplemented  # the subclass turns it into operations on plain tensors, which come back here
        if operation._namespace in _DISTRIBUTED:
            return self._communicate(operation, args, kwargs)
        if is_scaling(operation, kwargs):
            with self:
                return Scaling(rank, self.devices).operate(operation, args, kwargs)
        if not types and _gives_meta(args, kwargs):
            if operation is aten.index.Tensor and any(_is_real_mask(index) for index in args[1]):
                rank.obstacle("a mask on a meta tensor is not modelled")
            if operation._namespace == "aten":  # torch's own meta kernels are long, and ask nothing of the host
                with profiling(None):
                    return operation(*args, **kwargs)
            return operation(*args, **kwargs)
        if self.devices.used:
            refusals.check(self.devices, operation, args)
        rank.operations += 1
        if rank.in_flight:
            rank.ending.exposed.update(call.kind for call in rank.in_flight.values())
        return self._observe(operation, args, kwargs)

    def _operate(self, operation: Any, /, *args: Any, **kwargs: Any) -> Any:
        return self._observe(operation, args, kwargs)

    def _observe(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        rank = self.rank
        if rank.on_use:
            rank.on_use([args, kwargs])
        written: list[Any] = []
        following = self.devices.following and not self.cuda.follower.busy
        if (rank.in_flight or rank.on_write or following) and written_arguments(operation):
            given = [args[n] if n < len(args) else kwargs.get(name) for n, name in written_arguments(operation)]
            rank.writing(written := marks.tensors_in(given))
        if kwargs and (device := kwargs.get("device")) is not None and device.type == "cuda":
            with self.devices.making(self.devices.located(device)):  # by a factory that was not replaced
                return self._observe(operation, args, {**kwargs, "device": _CPU})
        if not following:
            return rank.observer.operate(operation, args, kwargs, self._run)
        if operation._opname in _MAY_COPY and operation.namespace == "aten":
            with self:  # without autograd, nothing has taken it apart
                return operation._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        run = partial(rank.observer.operate, operation, args, kwargs, self._run)
        return self.cuda.follower.operate(operation, args, kwargs, written, run)

    def _run(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        rank = self.rank
        if rank.observer.alone:
            return operation(*args, **kwargs)
        if rank.settings.wide and kwargs.get("dtype") in _NARROW:
            if operation is aten._to_copy.default and kwargs["dtype"] is torch.float32 and args[0].is_floating_point():
                return aten.alias.default(args[0])  # `.float()` of what was float32 made no copy
            kwargs = {**kwargs, "dtype": torch.float64}
        if rank.settings.wide and operation._opname.rstrip("_") in _EXPONENTIAL:
            with memory.unseen():
                beyond = args[0].isfinite() & (args[0].abs() > _LARGEST_EXPONENT)
                rank.ending.out_of_range |= any(memory.read(beyond.any()))
        held = args[0].untyped_storage().nbytes() if operation is aten.resize_.default else None
        result = operation(*args, **kwargs)
        if operation._opname in ALLOCATING:
            rank.ending.allocated = True
            rank.poison(result)
        elif held is not None:
            with memory.unseen():
                start, end = held // result.element_size(), result.untyped_storage().nbytes() // result.element_size()
                rank.poison(result.as_strided((end - start,), (1,), start))
        return result

    def _communicate(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name, space = operation._opname, operation.namespace
        if name in _NO_COLLECTIVES:
            return operation(*args, **kwargs)
        owner = self._plain if space == "c10d" else self._functional if space in _FUNCTIONAL else None
        if not hasattr(owner, name):
            self.rank.stop(f"{space}::{name} is not modelled")
        return getattr(owner, name)(*args, **kwargs)

    def _release_buffers(self) -> None:
        """Those of each completed call whose handle the code has dropped, so that a freed tensor shows as one."""
        assert self._plain
        for work in self._plain.works:
            dropped = sys.getrefcount(work) <= 3  # the list, the variable and the argument
            if dropped and self.rank.in_flight.keys().isdisjoint(work.numbers):
                work._outputs = list

    def _register_kernels(self) -> None:
        """With the mode off, a collective would reach the idle backend and be dropped. These take it instead."""

        def kernel(name: str, *args: Any, **kwargs: Any) -> Any:
            assert self._plain
            self.rank.obstacle("a collective is made where operations cannot be recorded")
            self.rank.threaded |= threading.current_thread() is not threading.main_thread()
            result = getattr(self._plain, name)(*args, **kwargs)
            if not any("distributed_c10d" in frame.f_code.co_filename for frame in self.rank.frames()):
                self._plain.works[-1].wait()  # a functional collective, whose wait may not come to the same place
            return result

        self._library = torch._C._dispatch_library("IMPL", "c10d", "")
        with warnings.catch_warnings(action="ignore"):
            for name in _C10D:
                if hasattr(self._plain, name):
                    self._library.impl(name, torch._C.DispatchKey.CPU, partial(kernel, name), False)

    def _poison_resized_storages(self) -> None:
        """FSDP frees and allocates in this way, which is no operation."""
        rank, real = self.rank, torch.UntypedStorage.resize_

        def resize_(storage: Any, size: int) -> Any:
            held = storage.nbytes()
            if rank.in_flight and storage.device.type == "cpu":
                with memory.unseen():
                    whole = aten.empty.memory_format([0], dtype=torch.uint8, device=storage.device).set_(storage)
                rank.writing([whole])
            real(storage, size)
            if not rank.observer.alone and storage.device.type == "cpu" and size > held:
                ctypes.memset(storage.data_ptr() + held, 0xFF * bool(rank.settings.junk), size - held)  # any NaN
            return storage

        rank.patches.set(torch.UntypedStorage, "resize_", resize_)


def _gives_meta(args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    if kwargs and (device := kwargs.get("device")) is not None:
        return bool(device.type == "meta")
    first = next((each for each in args if isinstance(each, _TENSOR) or type(each) is list), None)
    if type(first) is list and first:
        first = first[0]
    return isinstance(first, _TENSOR) and first.is_meta


def _is_real_mask(index: Any) -> bool:
    return index is not None and not index.is_meta and index.dtype in (torch.bool, torch.uint8)


@cache
def _subclasses(types: tuple[Any, ...], own: tuple[type, ...]) -> tuple[list[type], bool, bool]:
    """Those that dispatch by themselves; whether one is not the observer's own; and whether one bypasses modes."""
    kinds = [kind for kind in types if kind.__torch_dispatch__ is not _PLAIN]
    return kinds, not all(issubclass(kind, own) for kind in kinds), any(map(_bypasses_modes, kinds))


def _bypasses_modes(kind: type) -> bool:
    """Whether it may call Tensor.__torch_dispatch__, which turns every mode off."""
    methods = (getattr(vars(base).get("__torch_dispatch__"), "__func__", None) for base in kind.__mro__)
    codes = [method.__code__ for method in methods if hasattr(method, "__code__")]  # type: ignore[union-attr]
    return bool(codes) and "__torch_dispatch__" in codes[-1].co_names and not codes[-1].co_filename.startswith(TORCH)


@cache
def written_arguments(operation: Any) -> tuple[tuple[int, str], ...]:
    """The position and name of each argument whose elements the operation writes."""
    if torch.Tag.inplace_view in operation.tags or operation._opname == "record_stream":
        return ()
    arguments = enumerate(operation._schema.arguments)
    return tuple((n, each.name) for n, each in arguments if each.alias_info and each.alias_info.is_write)
