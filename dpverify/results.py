"""What a check finds. Front ends produce these; every report format is written from them alone."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


class Verdict(enum.StrEnum):
    """Worst first."""

    REFUTED = "refuted"
    UNDECIDED = "undecided"
    PROVED = "proved"
    VACUOUS = "vacuous"  # speaks of nothing in the range asked for: not a failure, and not counted as a pass

    @staticmethod
    def worst(verdicts: Iterable[Verdict]) -> Verdict:
        return min(verdicts, key=list(Verdict).index, default=Verdict.VACUOUS)


Method = Literal["symbolic", "per-owners", "enumerated"]
Mark = Literal["ok", "padding", "lost", "doubled", "wrong"]


@dataclass(frozen=True)
class Slot:
    """One cell of a drawing. The texts are a few characters: a coordinate, `+0`, `pad`, `mass`."""

    found: str
    expected: str
    mark: Mark = "ok"


@dataclass(frozen=True)
class Row:
    label: str  # "owner 1"
    slots: tuple[Slot, ...]
    first: int = 0  # the index of slots[0]
    more: bool = False  # slots follow that are not drawn


@dataclass(frozen=True)
class Layout:
    """Owners by slots. At large sizes it is a window around the fault, at most ROWS by SLOTS."""

    ROWS = 8
    SLOTS = 12

    title: str
    rows: tuple[Row, ...]
    hidden_rows: int = 0


def window(centre: int, total: int, width: int) -> range:
    """At most `width` consecutive indices below `total`, around `centre`."""
    start = max(0, min(centre - width // 2, total - width))
    return range(start, min(start + width, total))


@dataclass(frozen=True)
class Counterexample:
    """A failure that was seen in a concrete run."""

    values: Mapping[str, int]  # k and owners, then the other sizes
    file: str
    line: int  # as reports cite it: a listing's own line number where it has one
    message: str
    replayed: bool = True
    smallest: bool = True  # False if some smaller size could not be ruled out
    file_line: int | None = None  # the line's position in the file, where that differs from `line`
    cell: str | None = None
    expected: str | None = None
    found: str | None = None
    layout: Layout | None = None
    commands: tuple[str, ...] = ()  # those that led to the bad cell, in order
    call: str | None = None  # code or a command line that shows the failure again
    data: Mapping[str, Any] = field(default_factory=dict)  # JSON values that a replay needs beyond the sizes


@dataclass(frozen=True)
class Result:
    subject: str
    property: str
    verdict: Verdict
    claim: str = ""  # the property as a sentence
    method: Method | None = None
    scope: Mapping[str, str] = field(default_factory=dict)  # what was shown; for undecided, how far it got
    assumptions: tuple[str, ...] = ()  # helpers whose meaning was taken on trust
    preconditions: tuple[str, ...] = ()  # what the caller must ensure, as sentences
    counterexample: Counterexample | None = None
    reason: str | None = None  # for undecided and vacuous: why, and what to try
    notes: tuple[str, ...] = ()  # such as a fault outside the range asked for
    file: str | None = None  # where the subject is defined, and its position in that file
    line: int | None = None
    seconds: float = 0.0


def name_of(result: Result) -> str:
    """What `--only` and `known-failures` match."""
    return f"{result.subject}/{result.property}"
