"""Notices an error that only a symbolic number causes. Code that catches one goes on as no real run does."""

from __future__ import annotations

import re
import sys
from types import FrameType
from typing import Any

from dpverify.tensors.ranks.outcome import Remark
from dpverify.tensors.recording.tape import Tape

_OURS = re.compile(r"Sym(Int|Float|Bool|Node)|symbolic|\b(Integer|Real|Node)\b|stand-in")
_KINDS = (TypeError, RuntimeError, ValueError, SystemError)


def watch_errors(tape: Tape) -> None:
    """From now on, in the running frames and in new ones."""
    if sys.gettrace() is not None and tape.traced:
        return
    tape.traced = True

    def on_event(frame: FrameType, event: str, details: Any) -> Any:
        if event == "exception" and isinstance(error := details[1], _KINDS) and _OURS.search(text := str(error)[:400]):
            cause = f"a symbolic number reaches code that cannot take one ({text.splitlines()[0][:100]})"
            tape.record.obstacle = tape.record.obstacle or Remark(cause, tape.place())
        return on_event

    def on_call(frame: FrameType, *_: object) -> Any:
        frame.f_trace_lines = False
        return on_event if frame.f_code.co_exceptiontable else None

    frame: FrameType | None = sys._getframe(1)
    while frame:
        frame.f_trace, frame = on_call(frame), frame.f_back
    sys.settrace(on_call)
