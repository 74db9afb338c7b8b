"""Standard output and error, whatever they are attached to: a terminal, a pipe that closes, an ASCII locale."""

from __future__ import annotations

import contextlib
import io
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TextIO

from dpverify.base.errors import InputError
from dpverify.report.escape import visible

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE = 0.7  # seconds of work before a progress bar appears


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds as Ctrl-C does so that workers are ended and no file is left half written."""


@contextlib.contextmanager
def session() -> Iterator[None]:
    """The life of one command."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ValueError):  # only the main thread may handle signals
            before = signal.signal(signal.SIGTERM, _on_sigterm(os.getpid()))
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield
    write("")


def _on_sigterm(pid: int) -> Callable[[int, object], None]:
    def handle(number: int, _: object) -> None:
        if os.getpid() != pid:  # a forked child just ends
            os._exit(128 + number)
        raise Terminated

    return handle


def write(text: str, *, utf8: bool = False) -> None:
    """Writes to standard output. A reader that has gone away does not change the verdict."""
    if sys.stdout is None:
        return
    try:
        if utf8 and hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode("utf-8", errors="backslashreplace"))
        else:
            sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror or error}") from None


def say(message: str, prefix: str = "dpverify: ") -> None:
    """One line on standard error."""
    if sys.stderr is None:
        return
    try:
        print(prefix + visible(message), file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Sends the rest of a broken stream nowhere, or Python would complain of it on the way out."""
    with contextlib.suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def wants_colour() -> bool:
    return _is_terminal(sys.stdout) and not os.environ.get("NO_COLOR")


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `update(done, total)`, which draws a bar on a terminal's standard error once work has lasted a moment."""
    shown, start = _is_terminal(sys.stderr), time.monotonic()
    bar: Progress | None = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and shown and done < total and time.monotonic() - start >= _PATIENCE:
            bar = _new_bar(label)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total, refresh=True)

    try:
        yield update
    finally:
        if bar is not None:
            bar.stop()


def _new_bar(label: str) -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    # No refresh thread, because workers are forked while the bar is up.
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(label)
    return bar
