"""A job calls its function again and again. If one call leaves state behind, a second call is checked too."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

import torch

from dpverify.loading.core import limits
from dpverify.loading.watch.leftovers import Reading, Snapshot
from dpverify.loading.watch.reads import Reads
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.ranks.patching import OURS, TORCH
from dpverify.parallel.capture.ranks.rank import Rank

T = TypeVar("T")

_FIRST = "first_call:"  # begins the name of an input of the first of two calls
_WITH_GLOBAL_HOOKS = [import_module(name) for name in ("torch.nn.modules.module", "torch.optim.optimizer")]


def with_first_call(inputs: Mapping[str, T]) -> dict[str, T]:
    """The inputs of the call that is judged, and as many again for the one before it."""
    return {**inputs, **{_FIRST + name: each for name, each in inputs.items()}}


def of_each_call(arguments: Mapping[str, T], calls: int) -> list[dict[str, T]]:
    last = {name: value for name, value in arguments.items() if not name.startswith(_FIRST)}
    first = {name.removeprefix(_FIRST): value for name, value in arguments.items() if name.startswith(_FIRST)}
    return [{**last, **first}, last] if calls > 1 else [last]


@contextlib.contextmanager
def watching_state(rank: Rank, roots: Sequence[object], reads: Reads) -> Iterator[None]:
    """Encloses the only call. `roots` are the function, and what makes its arguments."""
    if rank.settings.once or rank.settings.lessons.left_behind:  # the look is slow, and its answer is not needed
        yield
        rank.ending.left_behind = rank.settings.lessons.left_behind
        if not rank.settings.once:
            rank.also_check(calls=2)
        return
    kept: dict[object, str] = {}  # the name of each storage that outlives the call
    written: list[str] = []
    others = rank.on_write  # a module's build may have used a pool or a DataLoader

    def leaf(name: str, value: Any) -> Reading | None:
        if issubclass(type(value), torch.Generator):
            return partial(_state_of, value)
        if issubclass(type(value), torch.SymInt | torch.SymFloat):
            return list  # a number from data, behind which lies the whole recorder
        if str(type(value).__module__).startswith("torch.distributed.tensor.parallel."):
            return list  # a style of a plan, which torch fills in anew each time that it is applied
        if not issubclass(type(value), torch.Tensor):
            return None
        if type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__ and value.layout is torch.strided:
            kept[_storage(value)] = name
            return partial(_beside_data, value)
        written.append(name)  # where its data lies is not known
        return list

    def note_writes(tensors: Sequence[Any]) -> None:
        written.extend(kept[key] for key in map(_storage, tensors) if key in kept)
        if others:
            others(tensors)

    snapshot, settings, variables = Snapshot(roots, reads.declaring, leaf), _settings(), _variables()
    seed, drawn = torch.default_generator.initial_seed(), _state_of(torch.default_generator)
    if kept:
        rank.on_write = note_writes
    yield
    # A generator that the call does not seed goes on from where the last call left it.
    goes_on = torch.default_generator.initial_seed() == seed != rank.role.seed
    changed = snapshot.changed() or next(iter(written), None)
    rewritten = {os.fsdecode(name) for name, _ in variables ^ _variables()}
    changed = changed or next(
        (read.variable for read in reads.settings if read.direct and read.variable in rewritten), None
    )
    if settings != _settings():
        changed = "torch's settings"
    if goes_on and drawn != _state_of(torch.default_generator):
        changed = "torch's generator"
    if changed:
        rank.ending.left_behind = changed
        rank.also_check(calls=2)


def call_again(rank: Rank, call: Callable[[], T]) -> T:
    """Process groups are set up once in a job. If a library refuses to do that twice, there is no second call."""
    calls = rank.ending.calls
    set_up = {made.place for made in calls if made.kind == "new_group"}
    set_up -= {made.place for made in calls if made.kind not in ("new_group", "barrier")}  # such a line does work too
    try:
        return call()
    except Exception as error:
        places = limits.places(error.__traceback__)
        own, raiser = [place for place in places if rank.is_own(place[0])], places[-1][0]
        by_library = not rank.is_own(raiser) and not raiser.startswith((TORCH, OURS))
        if by_library and limits.is_deliberate(error, raiser) and own and own[-1] in set_up:
            rank.closing.close()  # it reports what was read, on which the refusal may depend
            rank.restart_as(once=True, named=frozenset(rank.ending.other_jobs))
        raise


def _storage(tensor: Any) -> int:
    return int(torch._C.TensorBase.untyped_storage(tensor)._cdata) if tensor.layout is torch.strided else id(tensor)


def _beside_data(tensor: Any) -> list[object]:
    hooks = tensor._backward_hooks, tensor._post_accumulate_grad_hooks
    return [_storage(tensor), tensor.requires_grad, tensor.grad if tensor.is_leaf else None, vars(tensor), *hooks]


def _variables() -> set[tuple[bytes, bytes]]:
    """Going through os.environ itself would count as a read."""
    return set(vars(os.environ)["_data"].items())


def _settings() -> tuple[object, ...]:
    hooks = [
        list(table)
        for module in _WITH_GLOBAL_HOOKS
        for name, table in vars(module).items()
        if name.startswith("_global_") and name.endswith("_hooks")
    ]
    return torch.get_default_dtype(), torch.is_grad_enabled(), hooks


def _state_of(generator: Any) -> list[object]:
    with memory.unseen():
        return [memory.read(generator.get_state())]
