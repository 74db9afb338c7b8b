"""Calls an object that lives in a forked process. The user's code is imported there, so that ours never runs any."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from dpverify.base.errors import InputError
from dpverify.base.processes import Channel, Process
from dpverify.base.suite import Progress
from dpverify.loading.core import limits

_GRACE = 1.0  # seconds in which an interrupted server can end and reap its own workers

Notify = Callable[[object], None]


class ServerLost(Exception):
    """The process died or overran. It has been ended."""

    def __init__(self, timed_out: bool, notice: object) -> None:
        super().__init__(timed_out, notice)
        self.timed_out, self.notice = timed_out, notice  # the last thing that it said it was doing


class Client:
    """Calls methods of an object that lives in the other process. Arguments and results are pickled.

    Each method is first given a function with which to send notices while it works.
    """

    def __init__(self, server: object) -> None:
        self._process = Process(partial(_serve, server))

    def call(self, method: str, *args: object, timeout: float | None = None, progress: Progress | None = None) -> Any:
        """`timeout` is how many seconds the method may go without a notice, from its first one on."""
        if self._process.closed:
            raise ServerLost(False, None)
        notice = None
        try:
            self._process.send((method, args))
            while True:
                try:
                    kind, value = self._process.receive(timeout if notice else None)
                except (EOFError, TimeoutError) as error:
                    raise ServerLost(isinstance(error, TimeoutError), notice) from None
                if kind != "notice":
                    break
                notice = value
                if progress:
                    progress(*value)
        except BaseException:
            self._process.terminate(_GRACE)
            self._process.close()
            raise
        if kind == "error":
            raise value
        return value


def _serve(server: object, caller: Channel) -> None:
    def notify(notice: object) -> None:
        caller.send(("notice", notice))

    limits.silence()
    while True:
        method, args = caller.receive()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # each time, since the user's code may have set its own
        try:
            answer = ("result", getattr(server, method)(notify, *args))
        except InputError as error:
            answer = ("error", error)
        except Exception as error:
            file, line = limits.places(error.__traceback__)[-1]
            answer = ("error", RuntimeError(f"{limits.describe(error)} ({file}:{line})"))
        caller.send(answer)
