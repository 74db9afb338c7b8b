"""Each process is on one of two sides, which are as unlike as real ranks can be.

One side has sets in ascending order and a clock that crawls, and the other has the reverse order and a clock that
leaps. The reference is on the other side from rank 0. In the mirrored job, every process changes sides.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from enum import Enum, auto
from types import FrameType
from typing import Any, TypeVar

from dpverify.loading.core.discover import is_ours, is_standard, within_library
from dpverify.loading.watch.reads import stands_in
from dpverify.loading.watch.sources import ORDER
from dpverify.parallel.capture.ranks import building
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.capture.ranks.patching import TORCH
from dpverify.parallel.capture.ranks.rank import Rank

T = TypeVar("T")

_QUIET = re.compile(r"\b(logging|warnings|_py_warnings|importlib)\b")  # what these read does not come back to a caller


class _Code(Enum):
    PROGRAM = auto()  # the user's, or an installed package's
    STANDARD = auto()  # it acts for whoever calls it
    APART = auto()  # it sees the process as it really is


class _Kinds(dict[Any, _Code]):
    def __missing__(self, file: Any) -> _Code:
        kind = _Code.PROGRAM
        if isinstance(file, str) and is_ours(file):
            kind = _Code.APART
        elif isinstance(file, str) and is_standard(file):
            kind = _Code.APART if _QUIET.search(file) else _Code.STANDARD
        return self.setdefault(file, kind)


_KINDS = _Kinds()


def file_of(frame: FrameType) -> str:
    """Asking for its code is slower, since that calls audit hooks."""
    return str(frame.f_globals.get("__file__", ""))


class Side:
    def __init__(self, rank: Rank, number: Any) -> None:
        """`number` is the function's argument `rank`. It is a symbol where one record may stand for many ranks."""
        self.rank, self._number = rank, number
        is_rank = rank.role.part == "rank"
        self._is_symbolic = is_rank and type(number) is not int
        position = min(rank.role.rank, 1) if self._is_symbolic else rank.role.rank * is_rank
        # By the parity of its bits, and not of the number, so that the groups of every axis of a mesh have both sides.
        self.is_far = (position.bit_count() + (not is_rank) + rank.settings.job.mirrored) % 2 == 1
        self._rotation = position // 2
        if rank.settings.job.alike:
            self.is_far, self._rotation = False, 0
        self._seen: set[tuple[str, str, int]] = set()
        self._is_shown = False
        self._is_open = True

    def asker(self, depth: int = 1) -> FrameType | None:
        """The code for which the caller's caller acts. None if that is the checker, logging or the import system."""
        if self.rank.observing or not self._is_open:
            return None
        frame: FrameType | None = sys._getframe(depth).f_back
        while frame:
            if (kind := _KINDS[frame.f_globals.get("__file__")]) is _Code.PROGRAM:
                return frame
            if kind is _Code.APART and not stands_in(frame):
                return None
            frame = frame.f_back
        return None

    def arranged(self, ascending: Sequence[T]) -> list[T]:
        """In this process's order. The two sides disagree on every pair, and later ranks begin at other items."""
        cut = self._rotation % len(ascending) if len(ascending) > 2 else 0
        items = [*ascending[cut:], *ascending[:cut]]
        return items[::-1] if self.is_far else items

    def differs(self) -> None:
        """The code was given something that other ranks are not."""
        self._is_shown = True

    def shown(self, what: str, asker: FrameType, *, by_side: bool = True) -> None:
        """The same, for what may explain a fault. If it goes `by_side`, the other side may need a proof too."""
        self.differs()
        file, line = file_of(asker), asker.f_lineno
        if (key := (what, file, line)) in self._seen:
            return
        # Torch walks sets for its own books, on every rank alike, and nearly every program would pay twice.
        is_routine = what == ORDER and file.startswith(TORCH)
        is_setting_up = self._is_setting_up()
        if not (is_routine or is_setting_up) or not self.rank.ending.skew:
            who = "it" if self.rank.is_own(file) else f"{within_library(file)}:{line}"
            self.rank.ending.skew = Diagnostic(f"{who} {what}, which differs between real ranks", self.rank.place())
        if not is_setting_up:
            self._seen.add(key)
            if by_side and not is_routine:
                self.rank.also_check(mirrored=True)

    def _is_setting_up(self) -> bool:
        """Whether a module is being imported, or an input built. Rank 0 and the reference do that on both sides."""
        names = (frame.f_globals.get("__name__") for frame in self.rank.frames())
        return any(name in ("importlib._bootstrap", building.__name__) for name in names)

    def close(self) -> None:
        """Call it before the record is made, which then stands only for the ranks on this side."""
        self._is_open = False
        if self._is_shown and self._is_symbolic:
            bool(self._number == 0)  # asking makes it a guard
