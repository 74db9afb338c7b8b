"""A forked process that imports the user's code and answers questions about it, so that ours never runs any."""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import sys
import weakref
from collections.abc import Callable
from typing import IO, Any, NoReturn

from dpverify.base.errors import InputError
from dpverify.base.suite import Progress
from dpverify.python.core import limits

_PARTING = 1.0  # seconds that a host gets to end its own workers

Notify = Callable[[object], None]


class Lost(Exception):
    """The process died or overran. It has been ended."""

    def __init__(self, timed_out: bool, notice: object) -> None:
        super().__init__(timed_out, notice)
        self.timed_out, self.notice = timed_out, notice  # the last thing that it said it was doing


class Host:
    """Calls methods of an object that lives in the other process. Arguments and results are pickled.

    Each method is first given a function with which to send notices while it works.
    """

    def __init__(self, resident: object) -> None:
        orders, self._orders = os.pipe()
        self._answers, replies = os.pipe()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        pid = os.fork()
        if pid == 0:
            os.close(self._orders)
            os.close(self._answers)
            _serve(resident, orders, replies)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        os.close(orders)
        os.close(replies)
        self.close = weakref.finalize(self, _end, os.getpid(), pid, self._orders, self._answers)

    def call(self, method: str, *args: object, patience: float | None = None, progress: Progress | None = None) -> Any:
        """`patience` is how many seconds the method may go without a notice, from its first one on."""
        if not self.close.alive:
            raise Lost(False, None)
        notice = None
        try:
            with contextlib.suppress(BrokenPipeError), open(self._orders, "wb", closefd=False) as stream:
                _send(stream, (method, args, patience))
            while True:
                if not select.select([self._answers], [], [], notice and patience and min(patience, 10**6))[0]:
                    raise Lost(True, notice)
                try:
                    kind, value = _receive(self._answers)
                except EOFError:
                    raise Lost(False, notice) from None
                if kind != "notice":
                    break
                notice = value
                if progress:
                    progress(*value)
        except BaseException:
            self.close()
            raise
        if kind == "error":
            raise value
        return value


def _send(stream: IO[bytes], message: object) -> None:
    data = pickle.dumps(message)
    stream.write(len(data).to_bytes(8) + data)
    stream.flush()


def _receive(descriptor: int) -> Any:
    def read(count: int) -> bytes:  # unbuffered, or select would miss a message that was read ahead
        data = bytearray()
        while len(data) < count:
            if not (more := os.read(descriptor, min(count - len(data), 2**16))):
                raise EOFError
            data += more
        return bytes(data)

    return pickle.loads(read(int.from_bytes(read(8))))


def _serve(resident: object, orders: int, replies: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        limits.silence()
        with open(replies, "wb") as stream:
            while True:
                method, args, patience = _receive(orders)

                def notify(notice: object, patience: float | None = patience) -> None:
                    _send(stream, ("notice", notice))
                    signal.alarm(int(min(patience, 10**6)) + 2 if patience else 0)  # in case the parent was killed

                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.signal(signal.SIGTERM, _leave)
                try:
                    answer = ("result", getattr(resident, method)(notify, *args))
                except InputError as error:
                    answer = ("error", error)
                except Exception as error:
                    file, line = limits.places(error.__traceback__)[-1]
                    answer = ("error", RuntimeError(f"{limits.describe(error)} ({file}:{line})"))
                signal.alarm(0)
                _send(stream, answer)
    finally:
        os._exit(0)


def _leave(*_: object) -> NoReturn:
    raise SystemExit  # unwinding ends the workers, which are in process groups of their own


def _end(parent: int, pid: int, orders: int, answers: int) -> None:
    if os.getpid() != parent:  # a copy of the Host in some later fork
        return
    os.close(orders)
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGTERM)
        while select.select([answers], [], [], _PARTING)[0] and os.read(answers, 2**16):
            pass
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)
    os.close(answers)
