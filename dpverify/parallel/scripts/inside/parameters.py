"""Finds the parameters of a script's modules, names them, and says which elements of each the rank holds."""

from __future__ import annotations

import sys
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from dpverify.parallel.capture.ranks import returned
from dpverify.parallel.capture.ranks.flat import FlatShard
from dpverify.parallel.capture.ranks.outcome import Holding, RankResult, Runs
from dpverify.parallel.capture.recording.exits import replace


class Held(NamedTuple):
    tensor: Any  # a plain one
    holding: Holding | None  # which part of the whole it is; None for all


class Parameter(NamedTuple):
    original: Any
    value: Held
    gradient: Held | None

    @property
    def key(self) -> tuple[Any, ...]:
        """The same for the names of a tied one."""
        tensor = self.value.tensor
        return _storage(tensor), tensor.storage_offset(), tensor.shape, tensor.stride()


class Models:
    def __init__(self) -> None:
        self._made: list[weakref.ref[Any]] = []
        self._trained: dict[int, Any] = {}  # the modules whose parameters were given to an optimizer
        self._roots: list[Any] = []  # kept alive, so that they can be read once the script has ended
        for name in ("__init__", "__setstate__"):
            replace(torch.nn.Module, name, self._note)

    def _note(self, original: Callable[..., None], module: Any, /, *args: Any, **kwargs: Any) -> None:
        self._made.append(weakref.ref(module))
        original(module, *args, **kwargs)

    def _alive(self) -> list[Any]:
        alive = {id(module): module for made in self._made if (module := made()) is not None}
        return [module for module in alive.values() if "_modules" in vars(module)]

    def train(self, optimizer: Any) -> None:
        given = set(map(id, given_to(optimizer)))
        holders = (module for module in self._alive() if not given.isdisjoint(map(id, module._parameters.values())))
        self._trained.update((id(module), module) for module in holders)

    def parameters(self) -> dict[str, Parameter]:
        """Trained models have their own names. Others, and namesakes, have their class's before those."""
        alive = self._alive()
        children = {id(child) for module in alive for child in module._modules.values()}
        self._roots = [module for module in alive if id(module) not in children]
        found: dict[str, Parameter] = {}
        kinds: Counter[str] = Counter()
        for root in sorted(self._roots, key=lambda root: not self._is_trained(root)):
            state = returned.state_of(root)
            named = {name: _parameter(each, state["gradients"][name]) for name, each in state["parameters"].items()}
            named = {name: each for name, each in named.items() if not each.value.tensor.is_meta}
            if {each.key for each in named.values()} <= {each.key for each in found.values()}:
                continue
            prefix = ""
            if not found.keys().isdisjoint(named) or (self._trained and not self._is_trained(root)):
                inner = [part for path, part in returned.named_parts(root, "") if not path][-1]
                kinds[kind := type(inner).__name__.removeprefix("FSDP")] += 1
                prefix = f"{kind}#{kinds[kind]}."
            found |= {prefix + name: each for name, each in named.items()}
        return found

    def _is_trained(self, root: Any) -> bool:
        return any(id(module) in self._trained for module in root.modules())


def given_to(optimizer: Any) -> list[Any]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def stepped_by(optimizer: Any, parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """Those whose own gradients it uses. FSDP1 gives it flat parameters, of which they are views."""
    given = given_to(optimizer)
    flat = {_storage(each) for each in given if is_flattened(each)}
    own = set(map(id, given))
    return {name: each for name, each in parameters.items() if id(each.original) in own or each.key[0] in flat}


def is_flattened(tensor: Any) -> bool:
    return hasattr(tensor, "_local_shard") or hasattr(tensor, "_fsdp_flattened")


def loose_parameter(tensor: Any) -> Parameter:
    """Of a tensor that no module has. A framework's marks on it may be those of the parameter that it is a part of."""
    return Parameter(tensor, _held(tensor), None if tensor.grad is None else _held(tensor.grad))


def _storage(tensor: Any) -> int:
    return int(torch._C.TensorBase.untyped_storage(tensor)._cdata)


def _parameter(parameter: Any, gradient: Any) -> Parameter:
    value = _held(_flat_partition(parameter) if getattr(parameter, "ds_tensor", None) is not None else parameter)
    gradient = None if gradient is None else _held(gradient)
    state = sys.modules.get("megatron.core.parallel_state")
    if state and getattr(parameter, "tensor_model_parallel", False) and state.model_parallel_is_initialized():
        ranks = dist.get_process_group_ranks(state.get_tensor_model_parallel_group())
        cut = parameter.partition_dim, len(ranks), ranks.index(dist.get_rank()), parameter.partition_stride
        value = value._replace(holding=chunk(tuple(parameter.shape), *cut))
        gradient = gradient and gradient._replace(holding=value.holding)
    return Parameter(parameter, value, gradient)


def _held(value: Any) -> Held:
    return Held(returned.unwrapped(value, notes := RankResult()), notes.holdings.get(()))


def _flat_partition(parameter: Any) -> Any:
    """DeepSpeed's ZeRO 3 pads the flattened parameter, and gives each rank an equal part."""
    group, width, total = parameter.ds_process_group, parameter.ds_tensor.ds_numel, parameter.ds_numel
    start = min(dist.get_rank(group) * width, total)
    local, shape = parameter.ds_tensor.detach().view(-1)[: total - start], tuple(parameter.ds_shape)
    return local.view(shape) if len(local) == total else FlatShard(local, start, shape, group)


def chunk(local: tuple[int, ...], dim: int, count: int, position: int, pieces: int = 1) -> Holding:
    """One of `count` equal chunks along a dimension, taken from each of so many pieces."""
    shape = tuple(size * count if at == dim else size for at, size in enumerate(local))
    width = local[dim] // pieces
    cut: Runs = tuple(((piece * count + position) * width, width) for piece in range(pieces))
    return Holding(shape, tuple(cut if at == dim and count > 1 else ((0, size),) for at, size in enumerate(shape)), ())
