"""One audit hook for the whole process. Python calls each hook for every look at a frame, so several would be slow."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any

Listener = Callable[[str, tuple[Any, ...]], None]

_LISTENERS: dict[str, list[Listener]] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    """For the rest of this process."""
    if not _LISTENERS:
        sys.addaudithook(_hook)
    for event in events:
        _LISTENERS.setdefault(event, []).append(listener)


def _hook(event: str, args: tuple[Any, ...]) -> None:
    if event in _LISTENERS:
        for listener in _LISTENERS[event]:
            listener(event, args)
