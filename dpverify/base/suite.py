"""What a front end gives the rest of the program: a loaded target whose properties can be checked."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Protocol

from dpverify.base.ranges import EVERY, Range
from dpverify.base.results import Counterexample, Result

Progress = Callable[[int, int], None]  # (done, total)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    k: Range = EVERY
    owners: Range = EVERY
    only: tuple[str, ...] = ()  # globs on subject/property
    timeout: float = 60.0  # seconds a property
    jobs: int = field(default_factory=cores)
    progress: Progress | None = None
    keep_queries: bool = False  # in each result, for an export
    thorough: bool = False  # a refuted property may be a known failure, so the others must still be decided

    def selects(self, subject: str, prop: str) -> bool:
        """A glob may name the property, or the subject alone."""
        names = (f"{subject}/{prop}", subject)
        return not self.only or any(fnmatchcase(name, glob) for glob in self.only for name in names)


class Suite(Protocol):
    @property
    def description(self) -> str:
        """What was read, for the report's first line."""

    @property
    def warnings(self) -> Sequence[str]: ...

    def properties(self) -> Sequence[tuple[str, str]]:
        """Every (subject, property), in the report's order."""

    def check(self, options: Options) -> list[Result]:
        """A result for each selected property."""

    def replay(self, result: Result, options: Options) -> Counterexample | None:
        """Runs a stored counterexample against today's source: how it fails now, or None if it does not."""

    def survey(self, result: Result, sizes: Sequence[tuple[int, int]], options: Options) -> list[bool | None]:
        """For each (k, owners), whether a concrete run of a refuted property fails; None where none was made."""
