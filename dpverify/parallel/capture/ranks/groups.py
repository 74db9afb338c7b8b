"""A rank's process groups. They are torch's own, on a backend that does nothing, since the hub moves the data."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from dpverify.parallel.capture.ranks.patching import caller
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.graph.collectives import Collective

_BACKEND = "dpverify"


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[int, ...]
    position: int  # this rank's, among the members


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
        register_idle_backend()
        self._real_helper = c10d._new_process_group_helper
        c10d._new_process_group_helper = self._create
        self._real_init = rank.patches.redirect(c10d.init_process_group, self._init)
        self._real_backend = rank.patches.redirect(c10d.get_backend, self._backend)
        self._init("gloo")
        rank.ending.initialised = False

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

    def _backend(self, group: Any = None) -> Any:
        backend = self._real_backend(group)
        if self._rank.is_own(caller().f_code.co_filename):
            self._rank.assume(f"The backend is {backend}")
        return backend

    def _init(self, *args: Any, **kwargs: Any) -> None:
        given = inspect.signature(self._real_init).bind(*args, **kwargs).arguments if args[1:] or kwargs else {}
        backend = dist.Backend((args[0] if args else given.get("backend")) or "gloo")
        for name, value in (("rank", self._rank.role.rank), ("world_size", self._owners)):
            if name in given:
                self._rank.observer.revealed(f"{name}= of init_process_group")
            if given.get(name, -1) not in (-1, value):
                raise ValueError(f"init_process_group is given {name}={given[name]}, but here it is {value}")
        self._rank.ending.initialised = True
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
            call = Collective(0, "new_group", among.name, among.members, detail=f"of ranks {list(ranks)}")
            self._rank.wait(self._rank.issue(call))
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


def register_idle_backend() -> str:
    if _BACKEND not in dist.Backend.backend_list:
        dist.Backend.register_backend(_BACKEND, _idle_backend, extended_api=True, devices=["cpu", "cuda"])
    return _BACKEND


def _idle_backend(options: Any, _: object) -> Any:
    return torch._C._distributed_c10d.FakeProcessGroup._create_internal(options.group_rank, options.group_size)
