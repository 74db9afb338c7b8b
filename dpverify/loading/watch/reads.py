"""The record of what a run read besides its arguments, and whose code read it."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import TypeAlias

from dpverify.loading.core.attempt import Undecided
from dpverify.loading.core.discover import is_ours, is_own, is_standard

Place: TypeAlias = tuple[str, int]

_WATCH = os.path.dirname(__file__) + os.sep
QUIET = re.compile(r"\b(logging|warnings|_py_warnings)\b")  # what these read does not come back to their caller


@dataclass(frozen=True)
class Read:
    what: str  # follows "it", as in "reads the clock"
    place: Place | None = None  # the innermost line of the user's own code
    statement: Place | None = None  # the innermost line of theirs that is outside any function
    variable: str | None = None  # the environment variable, if it is one
    # A launcher would have given it a value and the check gave it none, so a failure may be the check's own doing.
    unset: bool = False
    direct: bool = True  # False if it is a library that read the variable

    def undecided(self, reason: str) -> Undecided:
        file, line = self.place or (None, None)
        return Undecided(reason, file, line, impure=True, unreal=self.unset)

    @property
    def reason(self) -> str:
        return f"{self.what}, which differs from one process to the next"


@dataclass(frozen=True)
class Caller:
    """Who is behind a read. The standard library is taken to act for whoever calls it."""

    frame: FrameType  # the innermost that is outside the standard library
    direct: bool  # whether that is the user's own code
    place: Place | None
    statement: Place | None
    importing: Place | None  # the top-level line of an installed module, if the read is part of importing that


@dataclass
class Reads:
    declaring: str = ""  # the declaration's file, which says what is the user's own code
    libraries: bool = True  # whether it counts when an installed package reads a clock, an id or entropy
    varying: dict[Read, None] = field(default_factory=dict)  # what differs between processes, in the order read
    settings: dict[Read, None] = field(default_factory=dict)  # environment variables that all ranks share
    by_imports: dict[Read, None] = field(default_factory=dict)  # a launcher's variables, read by importing a library
    calls_libraries: bool = False  # other than torch and NumPy; what those do with sets is not recorded here

    @property
    def variables(self) -> list[str]:
        """The names of all the environment variables that were read."""
        return sorted({read.variable for read in (*self.varying, *self.settings) if read.variable})

    def note(self, what: str, *, direct: bool = False, unset: bool = False) -> Read | None:
        """Records a read by the code that is running; with `direct`, only by the user's own. Gives it if it is new."""
        caller = self.caller()
        if not caller or caller.importing or (direct and not caller.direct):
            return None
        read = Read(what, caller.place, caller.statement, unset=unset)
        if read in self.varying:
            return None
        self.varying[read] = None
        return read

    def caller(self) -> Caller | None:
        """None if it is the checker itself that reads, or logging."""
        first: FrameType | None = None
        place = statement = importing = None
        for frame in _stack():
            file, at_top = frame.f_code.co_filename, frame.f_code.co_name == "<module>"
            if is_ours(file):
                break
            if is_standard(file):
                if not place and (at_top or QUIET.search(file)):
                    return None
                continue
            first = first or frame
            if file.startswith("<") and at_top and frame.f_back and not is_ours(frame.f_back.f_code.co_filename):
                continue  # eval or exec, which belongs to the line that calls it
            if not is_own(file, self.declaring):
                importing = importing or ((file, frame.f_lineno) if at_top and not place else None)
            elif file != "<string>":  # as in a method that dataclasses wrote
                place = place or (file, frame.f_lineno)
                if at_top:
                    statement = file, frame.f_lineno
                    break
        return first and Caller(first, is_own(first.f_code.co_filename, self.declaring), place, statement, importing)


def stands_in(frame: FrameType) -> bool:
    """Whether its module says that it STANDS_IN for built-ins, which have no frames and act for their caller."""
    return frame.f_globals.get("STANDS_IN") is True


def _stack() -> Iterator[FrameType]:
    """Without the frames of the watch and of stand-ins."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not frame.f_code.co_filename.startswith(_WATCH) and not stands_in(frame):
            yield frame
        frame = frame.f_back


@contextlib.contextmanager
def patched(owner: object, name: str, value: object) -> Iterator[None]:
    """Sets an attribute for a while. If the code inside sets it too, that stays."""
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if getattr(owner, name) is value:
            setattr(owner, name, before)
