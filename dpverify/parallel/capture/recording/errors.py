"""Notices an error that only a symbolic number causes. Code that catches one goes on as no real run does."""

from __future__ import annotations

import re
import sys
from types import FrameType, TracebackType
from typing import Any

from dpverify.parallel.capture.ranks.patching import OURS, TORCH, is_inner
from dpverify.parallel.capture.recording import conversions
from dpverify.parallel.capture.recording.ledger import Ledger
from dpverify.parallel.capture.recording.nodes import Node
from dpverify.parallel.capture.recording.numbers import holds_number

_OURS = re.compile(r"Sym(Int|Float|Bool|Node)|symbolic|\b(Integer|Real|Node)\b|stand-in")
_KINDS = (TypeError, RuntimeError, ValueError, SystemError)


def _is_symbolic(error: BaseException, trace: TracebackType | None) -> bool:
    """Whether its text names a symbolic number, or it is a check of types that failed where there is one."""
    while trace and trace.tb_next:
        trace = trace.tb_next
    file = trace.tb_frame.f_code.co_filename if trace else OURS
    if isinstance(error, AttributeError):  # asking an object what it has is routine
        return type(error.obj) is Node
    if isinstance(error, _KINDS) and _OURS.search(str(error)[:400]):
        return True
    checks = isinstance(error, TypeError) or (isinstance(error, AssertionError) and file.startswith(TORCH))
    return checks and trace is not None and not file.startswith(OURS) and holds_number(trace.tb_frame)


def watch_errors(tape: Ledger) -> None:
    """From now on, in the running frames and in new ones."""
    if sys.gettrace() is not None and tape.traced:
        return
    tape.traced = True

    def on_event(frame: FrameType, event: str, details: Any) -> Any:
        if event == "exception" and _is_symbolic(*details[1:]):
            text = (str(details[1]) or details[0].__name__).splitlines()[0]
            cause = f"a symbolic number reaches code that cannot take one ({text[:100]})"
            tape.note_obstacle(cause)
        return on_event

    def traced(frame: FrameType) -> Any:
        frame.f_trace_lines = False
        if not is_inner(frame):
            conversions.stand_in_for(frame)
        return on_event if frame.f_code.co_exceptiontable else None

    def on_call(frame: FrameType, *_: object) -> Any:
        """Most calls are the checker's, and an error that passes through those shows in an outer frame."""
        return None if frame.f_globals.get("__package__") in ours else traced(frame)

    ours = {name for name in list(sys.modules) if name.startswith("dpverify.")}
    frame: FrameType | None = sys._getframe(1)
    while frame:
        frame.f_trace, frame = traced(frame), frame.f_back
    sys.settrace(on_call)
