"""Only a rank's first thread is recorded, so nothing is proved of a rank whose other threads can affect a tensor.

A dispatch mode holds for one thread, so each new thread gets one that only says that it was used. That leaves the
threads that have had no chance to use torch: those still running when the rank ends, and those that its fork left
behind. They count if they hold one of its tensors.
"""

from __future__ import annotations

import _thread
import gc
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import torch

from dpverify.loading.watch import auditing
from dpverify.parallel.capture.ranks.patching import Mode, is_inner
from dpverify.parallel.capture.ranks.rank import Rank

_DEPTH = 7  # of the references from a thread to a tensor: a queue, a job in it, its function, a cell, and so on
_UNWATCHED = "it starts a thread that cannot be watched; start it with threading.Thread"
_UNFINISHED = "another thread holds a tensor and has not ended, so it may yet use torch"
_TIMER = "it starts a timer, which goes off at another point of the code on each real rank"
_LEFT_BEHIND = "it gives a tensor to another thread that began before the rank, and so does not run in the check"


def watch(rank: Rank) -> None:
    running: set[_Start] = set()
    given_before = tensors_held(_inherited.held, rank)

    def start(real: Callable[..., Any], function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if isinstance(getattr(function, "__self__", None), threading.Timer):
            rank.obstacle(_TIMER)
        return real(_Start(rank, running, function, args), *args, **kwargs)

    def on_audit(event: str, args: tuple[Any, ...]) -> None:
        """From 3.12, Python announces each new thread, wherever the function that starts it was kept."""
        if not isinstance(args[0], _Start):
            rank.obstacle(_UNWATCHED)

    def at_end() -> None:
        frames = sys._current_frames()
        held = [each for thread in list(running) for each in (*thread.given, *_held_by(frames.get(thread.ident)))]
        if tensors_held(held, rank):
            rank.obstacle(_UNFINISHED)
        if tensors_held(_inherited.held, rank).keys() - given_before.keys():
            rank.obstacle(_LEFT_BEHIND, unreal=True)

    for module, name in _inherited.starters:
        rank.patches.set(module, name, partial(start, vars(module)[name]))
    auditing.listen(("_thread.start_new_thread", "_thread.start_joinable_thread"), on_audit)
    rank.closing.callback(at_end)
    os.register_at_fork(before=lambda: rank.obstacle("what a forked process computes is not recorded"))


class _Start:
    """What a new thread runs. It is in `running` until it ends."""

    def __init__(self, rank: Rank, running: set[_Start], function: Callable[..., Any], args: Sequence[Any]) -> None:
        self._rank, self._running, self._function = rank, running, function
        self._trace, self._profile = sys.gettrace(), sys.getprofile()  # these too hold for one thread
        self.given, self.ident = (function, args), 0
        running.add(self)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self.ident = threading.get_ident()
        torch._C._push_on_torch_dispatch_stack(_OtherThread(self._rank))
        sys.settrace(self._trace)
        sys.setprofile(self._profile if callable(self._profile) else None)
        try:
            self._function(*args, **kwargs)
        finally:
            self._running.remove(self)


class _OtherThread(Mode):
    def __init__(self, rank: Rank) -> None:
        super().__init__()
        self.rank = rank

    def __torch_dispatch__(
        self, operation: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        self.rank.obstacle("torch is used on another thread")
        return operation(*args, **kwargs or {})


def _held_by(innermost: FrameType | None) -> Iterator[object]:
    """The variables of a thread's running functions."""
    for frame, _ in traceback.walk_stack(innermost) if innermost else ():
        if not is_inner(frame):
            yield from list(frame.f_locals.values())
            yield from _named_in(frame.f_code, frame.f_globals)


def _named_in(code: CodeType, namespace: Mapping[str, Any]) -> list[object]:
    return [namespace[name] for name in code.co_names if name in namespace]


def tensors_held(roots: Iterable[object], rank: Rank) -> dict[int, object]:
    """The tensors that are a few references away from these objects, by their addresses."""
    seen: dict[int, object] = {}
    level = list(roots)
    for _ in range(_DEPTH):
        new = {id(value): value for value in level if gc.is_tracked(value) and id(value) not in seen}
        seen |= new
        level = [part for value in new.values() for part in _parts_of(value, rank)]
    return {key: value for key, value in seen.items() if issubclass(type(value), torch.Tensor)}


def _parts_of(value: Any, rank: Rank) -> list[object]:
    """Modules, classes and libraries' globals are left out, since they lead to everything."""
    kind = type(value)
    if kind is FunctionType:
        named = _named_in(value.__code__, value.__globals__) if rank.is_own(value.__code__.co_filename) else []
        return [*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__, *named]
    return [] if issubclass(kind, ModuleType | type | FrameType | _Start) else gc.get_referents(value)


class _Inherited:
    """What is found out just before each fork, for the new process."""

    def __init__(self) -> None:
        self.starters: list[tuple[ModuleType, str]] = []
        self.held: list[object] = []  # by the other threads of this process's ancestors
        self._held_now: list[object] = []
        os.register_at_fork(
            before=self._look,
            after_in_parent=self._held_now.clear,
            after_in_child=lambda: self.held.extend(self._held_now),
        )

    def _look(self) -> None:
        self.starters = _starters(tuple(each for each in list(sys.modules.values()) if type(each) is ModuleType))
        others = [frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident()]
        self._held_now[:] = [value for frame in others for value in _held_by(frame)]  # the fork frees those frames


@lru_cache(maxsize=1)
def _starters(modules: tuple[ModuleType, ...]) -> list[tuple[ModuleType, str]]:
    """Each global name of a function that starts a thread. Python has several, and not the same in each version."""
    wanted = {id(function) for name, function in vars(_thread).items() if name.startswith("start_")}
    holders = [module for module in modules if not wanted.isdisjoint(map(id, list(vars(module).values())))]
    return [(module, name) for module in holders for name, value in list(vars(module).items()) if id(value) in wanted]


_inherited = _Inherited()
