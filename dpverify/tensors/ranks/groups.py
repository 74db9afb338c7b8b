"""A rank's process groups. They are torch's own, on a backend that does nothing, since the hub moves the data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from dpverify.tensors.ranks.observer import Collective
from dpverify.tensors.ranks.rank import Rank

_BACKEND = "dpverify"


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[int, ...]
    position: int  # this rank's, among the members


def redirect(function: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function call another, under every name that it has been imported by. Gives a copy of the original."""
    inner = inspect.unwrap(function)
    original = FunctionType(inner.__code__, inner.__globals__, inner.__name__, inner.__defaults__)
    original.__kwdefaults__ = inner.__kwdefaults__
    inner.__signature__ = inspect.signature(inner)
    inner.__code__, inner.__kwdefaults__ = _forward.__code__, {"_replacement": replacement}
    return original


def _forward(*args: Any, _replacement: Callable[..., Any], **kwargs: Any) -> Any:
    return _replacement(*args, **kwargs)


class _NoStore(dist.Store):  # type: ignore[misc]
    def __init__(self, rank: Rank) -> None:
        super().__init__()
        self._rank = rank

    def _refuse(self, *_: object) -> None:
        self._rank.stop("the key-value store of a process group is not modelled")

    set = get = add = wait = check = compare_set = delete_key = num_keys = append = multi_get = multi_set = _refuse


class Groups:
    def __init__(self, rank: Rank, owners: int) -> None:
        self._rank, self._owners = rank, owners
        self._store = _NoStore(rank)
        self._worlds = 0  # torch's names for groups begin again after destroy_process_group
        self._groups: dict[str, Group] = {}
        dist.Backend.register_backend(_BACKEND, _idle_backend, extended_api=True, devices=["cpu", "cuda"])
        self._real_helper = c10d._new_process_group_helper
        c10d._new_process_group_helper = self._create
        self._real_init = redirect(c10d.init_process_group, self._init)
        self._init("gloo")

    def find(self, group: Any) -> Group:
        """From torch's object, boxed or not, or from its name."""
        if isinstance(group, torch.ScriptObject):
            group = dist.ProcessGroup.unbox(group)
        elif isinstance(group, str):
            group = c10d._resolve_process_group(group)
        if group not in c10d._world.pg_map or group.group_name not in self._groups:
            self._rank.stop("a process group that was destroyed, or not made by new_group, is not modelled")
        return self._groups[group.group_name]

    def uses_nccl(self) -> bool:
        return any("nccl" in backend for backend, _ in c10d._world.pg_map.values())

    def _init(self, *args: Any, **kwargs: Any) -> None:
        given = inspect.signature(self._real_init).bind(*args, **kwargs).arguments if args[1:] or kwargs else {}
        backend = dist.Backend((args[0] if args else given.get("backend")) or "gloo")
        for name, value in (("rank", self._rank.role.rank), ("world_size", self._owners)):
            if given.get(name, -1) not in (-1, value):
                raise ValueError(f"init_process_group is given {name}={given[name]}, but here it is {value}")
        if not dist.is_initialized():
            self._worlds += 1
            self._real_init("gloo", store=self._store, rank=self._rank.role.rank, world_size=self._owners)
        _name_backend(dist.group.WORLD, backend)

    def _create(
        self, size: int, position: int | None, ranks: Sequence[int], backend: str, store: Any, name: str, **options: Any
    ) -> Any:
        everyone = tuple(range(self._owners))
        members, key = tuple(ranks) or everyone, f"{self._worlds}.{name}"
        if dist.is_initialized():
            # A name is a count, unless only the members take part (use_local_synchronization) and it is a hash.
            counted = name == str(c10d._world.group_count - 1)
            among = self.find(dist.group.WORLD) if counted else Group(key, members, 0)
            call = Collective(0, "new_group", among.name, among.members)
            self._rank.wait(self._rank.issue(call, f"of ranks {list(ranks)}"))
            if not ranks:
                return dist.GroupMember.NON_GROUP_MEMBER, None
        options.update(backend_options=None, device_id=None)
        group, store = self._real_helper(size, position, ranks, dist.Backend(_BACKEND), store, name, **options)
        if isinstance(group, dist.ProcessGroup) and group.group_name == name:  # a tag may give an older group
            self._groups[name] = Group(key, members, position or 0)
            _name_backend(group, backend)
        return group, store


def _name_backend(group: Any, backend: str) -> None:
    """Sets what `get_backend` says."""
    c10d._world.pg_map[group] = backend, c10d._world.pg_map[group][1]
    c10d._world.pg_backend_config[group] = backend if ":" in backend else f"cpu:{backend},cuda:{backend}"


def _idle_backend(options: Any, _: object) -> Any:
    return torch._C._distributed_c10d.FakeProcessGroup._create_internal(options.group_rank, options.group_size)
