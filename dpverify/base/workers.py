"""Runs tasks in forked processes, so that one which overruns or dies can be ended and reported.

A solver's own timeout is only a request. Tasks are inherited through the fork, so they may be any
closure; only their results are pickled.
"""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import select
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NoReturn, TypeVar

from dpverify.base.errors import InputError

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
                workers.append(_Worker(tasks, workers))
                workers[-1].give(waiting.popleft(), timeout)
            patience = min(max(0.0, min(w.deadline for w in workers) - time.monotonic()), 3600)
            ready = select.select([w.answers for w in workers], [], [], patience)[0]
            for worker in list(workers):
                if worker.answers in ready:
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
                        dying.popleft().reap()
                if progress:
                    progress(len(results), len(tasks))
    finally:
        for worker in workers:
            worker.kill()
        for worker in (*workers, *dying):
            worker.reap()
    return [results[index] for index in range(len(tasks))]


class _Worker(Generic[T]):
    def __init__(self, tasks: Sequence[Callable[[], T]], siblings: Sequence[_Worker[T]]) -> None:
        orders, self.orders = os.pipe()
        answers, replies = os.pipe()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        self.pid = os.fork()
        if self.pid == 0:
            for descriptor in (answers, self.orders, *(sibling.orders for sibling in siblings)):
                os.close(descriptor)
            _serve(tasks, orders, replies)
        with contextlib.suppress(OSError):
            os.setpgid(self.pid, self.pid)
        os.close(orders)
        os.close(replies)
        self.answers = os.fdopen(answers, "rb")
        self.task, self.deadline = -1, 0.0

    def give(self, task: int, timeout: float) -> None:
        self.task, self.deadline = task, time.monotonic() + timeout
        with contextlib.suppress(BrokenPipeError):  # a dead worker shows when its answer is read
            os.write(self.orders, pickle.dumps((task, timeout)))

    def take(self) -> T | Stopped:
        try:
            outcome: T | Stopped | InputError = pickle.load(self.answers)
        except (EOFError, pickle.UnpicklingError):
            return Stopped("the process that was working on it died")
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def kill(self) -> None:
        """Kills the worker and whatever it started."""
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(self.pid, signal.SIGKILL)

    def reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self.pid, 0)
        os.close(self.orders)
        self.answers.close()


def _serve(tasks: Sequence[Callable[[], object]], orders: int, replies: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        gc.freeze()  # collecting the parent's objects would only copy its pages
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        with os.fdopen(orders, "rb") as incoming, os.fdopen(replies, "wb") as outgoing:
            while True:
                task, timeout = pickle.load(incoming)
                signal.alarm(int(min(timeout, 10**6)) + 2)  # ends this process even if the parent was killed
                outgoing.write(_outcome(tasks[task]))
                signal.alarm(0)
                outgoing.flush()
    finally:
        os._exit(0)


def _outcome(task: Callable[[], object]) -> bytes:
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
