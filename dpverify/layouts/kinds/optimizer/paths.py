"""One run of an optimizer on stand-ins: the branches that it takes, and the masks that it uses."""

from __future__ import annotations

import contextlib
from contextvars import ContextVar
from typing import Any, NoReturn, Self

from dpverify.base.errors import Unmodelled

LENGTH = 1009  # of the axis of coordinates. What each boolean mask selects gets a length of its own, just below.
FIXED = 900  # no other axis is longer
_DEPTH = 48

_CURRENT: ContextVar[TracedPath] = ContextVar("path")  # Python's operators give a stand-in no other way to find it


class TracedPath(contextlib.ExitStack):
    def __init__(self, forced: list[bool], tested: set[str]) -> None:
        super().__init__()
        self.taken, self._at = list(forced), 0
        self.tested = tested  # the operations that have passed positions.py, on this path or an earlier one
        self.refusal: Unmodelled | None = None  # the first, in case a library swallows it
        self.torch: Any = None  # the TensorMode, once the function has named anything of torch's
        self._masks: dict[int, tuple[object, int]] = {}
        self._lengths = iter(range(LENGTH - 1, FIXED, -1))

    def __enter__(self) -> Self:
        self.callback(_CURRENT.reset, _CURRENT.set(self))
        return self

    def branch(self) -> bool:
        if self._at == _DEPTH:
            refuse(f"one run takes more than {_DEPTH} branches on its scalars")
        if self._at == len(self.taken):
            self.taken.append(True)
        self._at += 1
        return self.taken[self._at - 1]

    def selected(self, mask: object) -> int:
        if id(mask) not in self._masks:
            self._masks[id(mask)] = (mask, next(self._lengths, 0) or refuse("it uses too many masks"))
        return self._masks[id(mask)][1]

    def forget_masks(self) -> None:
        """After a write to booleans. They may be a mask, or a view of one, which now selects other coordinates."""
        self._masks.clear()


def current() -> TracedPath:
    return _CURRENT.get()


def refuse(cause: str) -> NoReturn:
    error = Unmodelled(cause)
    if path := _CURRENT.get(None):
        path.refusal = path.refusal or error
    raise error


def long_axes(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size > FIXED]
