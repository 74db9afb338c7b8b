"""Records the tasks with tensors that a library gives to a ThreadPoolExecutor.

Each runs on a thread of its own while the rank waits. It may only read tensors and make new ones, and nothing may write
what it reads, or read what it makes, until its result is taken. Nor may any Python object that it can reach be changed
meanwhile, by it or by others. A change that is undone again is not seen, so two schedules are tried as well: one side
runs each task at once, and the other as late as it can, and out of order.
"""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

from dpverify.loading.core.discover import is_standard
from dpverify.loading.watch.leftovers import Reading, Snapshot
from dpverify.parallel.capture.ranks import threads
from dpverify.parallel.capture.ranks.cuda import marks
from dpverify.parallel.capture.ranks.cuda.devices import Devices
from dpverify.parallel.capture.ranks.cuda.measurements import is_high
from dpverify.parallel.capture.ranks.patching import Mode, is_inner

_IMPURE = "a task of a thread pool does more than compute new plain tensors from others"
_WRITTEN = "a tensor is written while a task of a thread pool may be reading it"
_EARLY = "a tensor that a task of a thread pool makes is used before that task has been waited for"
_OWN = "your own code uses torch on another thread, in a library's pool"
_SHARED = "{} is changed while a task of a thread pool can reach it, so the result may depend on timing"
_POLLED = "it asks whether a task of a thread pool has finished, which depends on timing"


class Pools:
    def __init__(self, devices: Devices, mode: Mode) -> None:
        self.rank, self._devices, self._mode = devices.rank, devices, mode
        self.time = 0  # how many tasks there have been; a storage remembers it when it is written
        self._tasks: dict[ThreadPoolExecutor, list[_Task]] = {}  # those whose end the rank has not waited for
        self._awaited: dict[float, int] = {}  # for each task's time, the time at which it was waited for
        self._running: _Task | None = None

    def install(self) -> None:
        submit, shutdown = ThreadPoolExecutor.submit, ThreadPoolExecutor.shutdown

        def submitting(pool: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
            work = partial(function, *args, **kwargs)
            is_plain = getattr(pool, "_initializer", True) is None and not pool._shutdown
            if is_plain and self._is_from_a_library() and threads.tensors_held([work], self.rank):
                return self._submit(pool, work)
            return submit(pool, function, *args, **kwargs)

        def shutting_down(pool: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
            for task in list(self._tasks.get(pool, ())):
                if cancel_futures:
                    task.cancel()
                if wait:
                    self.join(task)
            shutdown(pool, wait, cancel_futures=cancel_futures)

        self.rank.patches.set(ThreadPoolExecutor, "submit", submitting)
        self.rank.patches.set(ThreadPoolExecutor, "shutdown", shutting_down)

    def _is_from_a_library(self) -> bool:
        """Two schedules are a sample, so the user's own tasks are held to more."""
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") == Future.__module__:  # Executor.map
            frame = frame.f_back
        file, is_main = frame.f_code.co_filename, threading.current_thread() is threading.main_thread()
        return is_main and not (is_inner(frame) or is_standard(file) or self.rank.is_own(file))

    def _submit(self, pool: ThreadPoolExecutor, work: Callable[[], Any]) -> _Task:
        rank = self.rank
        if not self.time:
            rank.on_write = partial(self._note_writes, rank.on_write)
            rank.on_use = partial(self._note_uses, rank.on_use)
            order = self._devices.order
            rank.patches.set(order, "read_by_host", partial(self._note_numbers, order.read_by_host))
            rank.observer.revealed("when a task of a thread pool runs")
            rank.also_check(mirrored=True)
        if any(call.received for call in rank.in_flight.values()):
            rank.obstacle(_WRITTEN)
        self.time += 1
        self._tasks.setdefault(pool, []).append(task := _Task(self, pool, work))
        if not is_high(rank):
            self._run(task)
        return task

    def _note_writes(self, other: Callable[[Sequence[Any]], None] | None, tensors: Sequence[Any]) -> None:
        for storage in map(marks.storage_of, tensors):
            if storage is not None:
                storage.dpverify_written = self.time
        if other:
            other(tensors)

    def _note_uses(self, other: Callable[[Any], None] | None, used: Any) -> None:
        if self._running or any(self._tasks.values()):
            self._note_reads(marks.tensors_in([used]))
        if other:
            other(used)

    def _note_numbers(self, other: Callable[[Any], None], tensor: Any) -> None:
        """Python takes them by no operation."""
        self._note_reads([tensor])
        other(tensor)

    def _note_reads(self, tensors: Sequence[Any]) -> None:
        storages, task = list(map(marks.storage_of, tensors)), self._running
        start = task.time if task else math.inf
        makers = {getattr(storage, "dpverify_task", start) for storage in storages} - {start}
        if any(self._awaited.get(maker, math.inf) >= start for maker in makers):
            self.rank.obstacle(_EARLY)  # as where two tasks add to one total, and an update may be lost
        if task:
            task.read += storages
            if any(self.rank.is_own(frame.f_code.co_filename) for frame in self.rank.frames()):
                self.rank.obstacle(_OWN)

    def join(self, task: _Task) -> None:
        """The rank waits for it. As many tasks as the pool has threads may end in any order."""
        tasks, width = self._tasks[task.pool], task.pool._max_workers
        while not task.outcome.done():
            for each in reversed([each for each in tasks if not each.outcome.done()][:width]):
                self._run(each)
        if any(getattr(storage, "dpverify_written", 0) >= task.time for storage in task.read):
            self.rank.obstacle(_WRITTEN)
        self._require_unchanged(task)
        task.read.clear()
        task.reach = None
        self._awaited.setdefault(task.time, self.time)
        if task in tasks:
            tasks.remove(task)

    def _require_unchanged(self, task: _Task) -> None:
        if task.reach and (name := task.reach.changed()):
            self.rank.obstacle(_SHARED.format("an object" if name == "the function" else name))

    def _run(self, task: _Task) -> None:
        """A new thread begins on GPU 0 and on the default stream."""
        devices, order = self._devices, self._devices.order
        before = devices.current, order.current, self._running
        devices.current, order.current, self._running = 0, {}, task
        thread = threading.Thread(target=self._carry_out, args=(task,))
        self._require_unchanged(task)
        thread.start()
        thread.join()
        self._require_unchanged(task)
        devices.current, order.current, self._running = before

    def _carry_out(self, task: _Task) -> None:
        torch._C._pop_torch_dispatch_stack(None)  # the mode that refuses torch on other threads
        for mode in (self._mode, _Reading(task)):
            torch._C._push_on_torch_dispatch_stack(mode)
        try:
            task.outcome.set_result(vars(task).pop("work")())
        except BaseException as error:
            task.outcome.set_exception(error)


def _leaf(_: str, value: Any) -> Reading | None:
    """The data of tensors is watched apart. Meshes and groups change only their caches."""
    if issubclass(type(value), torch.Tensor):
        return lambda: list(vars(value).values())
    return list if str(type(value).__module__).startswith(("torch.distributed.", "dpverify.")) else None


class _Task(Future[Any]):
    """It has none of a future's own attributes, so that every other use than these comes to `__getattr__`."""

    def __init__(self, pools: Pools, pool: ThreadPoolExecutor, work: Callable[[], Any]) -> None:
        self.pools, self.pool, self.work, self.time = pools, pool, work, pools.time
        self.outcome: Future[Any] = Future()
        self.read: list[Any] = []  # storages
        self.reach: Snapshot | None = Snapshot([work], pools.rank.settings.place[0], _leaf)  # until it is waited for

    def result(self, timeout: float | None = None) -> Any:
        self._join(polls=timeout is not None)
        return self.outcome.result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self._join(polls=timeout is not None)
        return self.outcome.exception()

    def cancel(self) -> bool:
        return self.outcome.cancel()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.outcome, name)
        self._join(polls=True)
        return found

    def _join(self, *, polls: bool) -> None:
        if polls:
            self.pools.rank.obstacle(_POLLED)
        self.pools.join(self)


class _Reading(Mode):
    def __init__(self, task: _Task) -> None:
        super().__init__()
        self._task = task

    def __torch_dispatch__(
        self, operation: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        rank, kwargs = self._task.pools.rank, kwargs or {}
        draws = torch.Tag.nondeterministic_seeded in operation.tags
        foreign = any(not issubclass(kind, rank.observer.tensor_types) for kind in types)
        if draws or foreign or operation._schema.is_mutable or operation.namespace not in ("aten", "prim"):
            rank.obstacle(_IMPURE)
        given = list(map(marks.storage_of, marks.tensors_in([*args, *kwargs.values()])))
        self._task.read += given
        result = operation(*args, **kwargs)
        for storage in map(marks.storage_of, marks.tensors_in([result])):
            if storage is not None and all(storage is not each for each in given):
                storage.dpverify_task = self._task.time
        return result
