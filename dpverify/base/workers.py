"""Runs tasks in forked processes, so that one which overruns or dies can be ended and reported.

A solver's own timeout is only a request. Tasks are inherited through the fork, so they may be any
closure; only their results are pickled.
"""

from __future__ import annotations

import gc
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from dpverify.base.errors import InputError
from dpverify.base.processes import Channel, Process, ready

T = TypeVar("T")


@dataclass(frozen=True)
class Stopped:
    """Stands for the result of a task that gave none."""

    reason: str
    timed_out: bool = False


def run_tasks(
    tasks: Sequence[Callable[[], T]],
    *,
    jobs: int,
    timeout: float,
    progress: Callable[[int, int], None] | None = None,
    reusable: Callable[[T], bool] = lambda _: True,
) -> list[T | Stopped]:
    """The tasks' results, in order. Each has `timeout` seconds. An InputError in a task is raised here.

    `reusable` says, from a task's result, whether its worker may be given another.
    """
    results: dict[int, T | Stopped] = {}
    waiting = deque(range(len(tasks)))
    workers: list[_Worker[T]] = []
    dying: deque[_Worker[T]] = deque()  # freeing a worker's memory takes as long as a small task, so we go on meanwhile
    try:
        while len(results) < len(tasks):
            while waiting and len(workers) < jobs:
                workers.append(_Worker(tasks))
                workers[-1].give(waiting.popleft(), timeout)
            answered = ready(workers, min(worker.deadline for worker in workers) - time.monotonic())
            for worker in list(workers):
                if worker in answered:
                    outcome = worker.take()
                elif time.monotonic() >= worker.deadline:
                    outcome = Stopped(f"stopped after {timeout:g} s", timed_out=True)
                else:
                    continue
                results[worker.task] = outcome
                if waiting and not isinstance(outcome, Stopped) and reusable(outcome):
                    worker.give(waiting.popleft(), timeout)
                else:
                    worker.kill()
                    workers.remove(worker)
                    dying.append(worker)
                    if len(dying) > jobs:
                        dying.popleft().close()
                if progress:
                    progress(len(results), len(tasks))
    finally:
        for worker in workers:
            worker.kill()
        for worker in (*workers, *dying):
            worker.close()
    return [results[index] for index in range(len(tasks))]


class _Worker(Process, Generic[T]):
    def __init__(self, tasks: Sequence[Callable[[], T]]) -> None:
        super().__init__(partial(_serve, tasks))
        self.task, self.deadline = -1, 0.0

    def give(self, task: int, timeout: float) -> None:
        self.task, self.deadline = task, time.monotonic() + timeout
        self.send(task)

    def take(self) -> T | Stopped:
        try:
            outcome: T | Stopped | InputError = pickle.loads(self.receive())
        except (EOFError, pickle.UnpicklingError):
            return Stopped("the process that was working on it died")
        if isinstance(outcome, InputError):
            raise outcome
        return outcome


def _serve(tasks: Sequence[Callable[[], object]], parent: Channel) -> None:
    gc.freeze()  # collecting the parent's objects would only copy its pages
    while True:
        parent.send(_outcome(tasks[parent.receive()]))


def _outcome(task: Callable[[], object]) -> bytes:
    """Pickled here, so that a result which cannot be pickled is reported as the task's failure."""
    try:
        return pickle.dumps(task())
    except InputError as error:
        return pickle.dumps(error)
    except MemoryError:
        return pickle.dumps(Stopped("it ran out of memory"))
    except BaseException as error:
        import traceback

        last = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(last.filename)}:{last.lineno}"
        return pickle.dumps(Stopped(f"dpverify failed with {type(error).__name__}: {error} ({place})"))
