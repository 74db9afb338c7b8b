"""What a check finds. Front ends produce these; every report format is written from them alone."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from dpverify.base.queries import Fingerprint, Query


class Verdict(enum.StrEnum):
    """Worst first."""

    REFUTED = "refuted"
    UNDECIDED = "undecided"
    PROVED = "proved"
    VACUOUS = "vacuous"  # speaks of nothing in the range asked for: not a failure, and not counted as a pass

    @staticmethod
    def worst(verdicts: Iterable[Verdict]) -> Verdict:
        return min(verdicts, key=list(Verdict).index, default=Verdict.VACUOUS)


# Strongest first. "whole-tensor" is a proof at each size in the range, on tensors with no data, that matches each
# rank's tensors to pieces of the reference's.
Method = Literal["symbolic", "per-owners", "whole-tensor", "enumerated"]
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

    @property
    def differs(self) -> bool:
        """Whether some slot is known to have been meant to hold something else."""
        return any(slot.expected not in ("", slot.found) for slot in self.slots)


@dataclass(frozen=True)
class SlotTable:
    """Owners by slots. At large sizes it is a window around the fault, at most ROWS by SLOTS."""

    ROWS = 8
    SLOTS = 12

    title: str
    rows: tuple[Row, ...]
    hidden_rows: int = 0

    @property
    def columns(self) -> range:
        """The indices of the slots drawn; empty if the rows' windows start at different ones."""
        starts = {row.first for row in self.rows if row.slots}
        width = max(len(row.slots) for row in self.rows) if len(starts) == 1 else 0
        return range(min(starts, default=0), min(starts, default=0) + width)

    @property
    def marks(self) -> set[Mark]:
        return {slot.mark for row in self.rows for slot in row.slots}


@dataclass(frozen=True)
class Step:
    """One collective, as one rank called it."""

    text: str  # "all_reduce (sum) of 4 float32"
    place: str  # "train.py:23"
    state: Literal["met", "unmet", "wrong"] = "met"  # whether its peers made it too; the wrong ones are at fault


@dataclass(frozen=True)
class Lane:
    label: str  # "rank 1"
    steps: tuple[Step, ...]
    end: Literal["returns", "hangs", "raises"]
    first: int = 0  # how many steps come before those drawn
    more: bool = False  # steps follow that are not drawn


@dataclass(frozen=True)
class Timeline:
    """Ranks by collectives. In a long run it is a window around the fault, at most LANES by STEPS."""

    LANES = 6
    STEPS = 5

    lanes: tuple[Lane, ...]
    hidden_lanes: int = 0

    @property
    def mismatched(self) -> bool:
        return any(step.state == "wrong" for lane in self.lanes for step in lane.steps)


def window(centre: int, total: int, width: int) -> range:
    """At most `width` consecutive indices below `total`, around `centre`."""
    start = max(0, min(centre - width // 2, total - width))
    return range(start, min(start + width, total))


@dataclass(frozen=True)
class Origin:
    """The first place at which a rank leaves the reference."""

    file: str
    line: int  # in the backward pass, the forward line that the operation belongs to
    rank: int
    operation: str  # torch's name for it, such as "addmm"
    module: str = ""  # the path of the innermost module, such as "model.layers.31.mlp.down_proj"
    phase: Literal["forward", "backward", "optimizer"] = "forward"
    relation: str = ""  # what it does, as it follows the module's path: "gives a partial sum over tp"
    consequence: str = ""  # a sentence on what becomes of the value: "It is never reduced, and ..."
    wrong: tuple[str, ...] = ()  # the names of the outputs that are wrong, in the reference's order
    summary: str = ""  # of those: "291 of 291 gradients, the first being model.embed_tokens.weight"
    modules: tuple[str, ...] = ()  # the path of every module that ran, in the order of first calls


@dataclass(frozen=True)
class Counterexample:
    """A failure that was seen in a concrete run."""

    values: Mapping[str, int]  # the sizes that it uses, with k and owners first if they are among them
    file: str
    line: int  # as reports cite it: a listing's own line number where it has one
    message: str
    replayed: bool = True
    smallest: bool = True  # False if some smaller size could not be ruled out
    file_line: int | None = None  # the line's position in the file, where that differs from `line`
    cell: str | None = None
    expected: str | None = None
    found: str | None = None
    layout: SlotTable | None = None
    commands: tuple[str, ...] = ()  # those that led to the bad cell, in order
    call: str | None = None  # code or a command line that shows the failure again
    data: Mapping[str, Any] = field(default_factory=dict)  # JSON values that a replay needs beyond the sizes
    inputs: Mapping[str, str] = field(default_factory=dict)  # each input tensor, as it is shown
    timeline: Timeline | None = None
    origin: Origin | None = None  # if there is one, `file` and `line` are its own
    ran: str | None = None  # how it was run, unless that was as a whole job on the inputs shown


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
    origin: Origin | None = None  # for undecided: the first operation that could not be matched
    notes: tuple[str, ...] = ()  # such as a fault outside the range asked for
    file: str | None = None  # where the subject is defined, and its position in that file
    line: int | None = None
    seconds: float = 0.0
    # Only with `Options.keep_queries`: every query that a proof rests on, and the source that was read.
    queries: tuple[Query, ...] = field(default=(), repr=False)
    sources: tuple[Fingerprint, ...] = field(default=(), repr=False)


def name_of(result: Result) -> str:
    """What `--only` and `known-failures` match."""
    return f"{result.subject}/{result.property}"


@dataclass(frozen=True)
class Survey:
    """Where a refuted property fails: `fails[row][column]` is for `owners[row]` and `k[column]`; None if not run."""

    k: tuple[int, ...]
    owners: tuple[int, ...]
    fails: tuple[tuple[bool | None, ...], ...]


@dataclass(frozen=True, repr=False)
class Report:
    """One run of `check`."""

    description: str  # what was checked
    results: tuple[Result, ...]
    targets: tuple[str, ...] = ()  # none for the built-in model
    directory: str = ""  # what relative paths start from
    k: str = "1.."  # the ranges asked for
    owners: str = "1.."
    strict: bool = False
    warnings: tuple[str, ...] = ()
    known_failures: frozenset[str] = frozenset()  # the names of the failing results that are allowed to fail
    mended: tuple[str, ...] = ()  # entries of known-failures that hold now
    config_file: str | None = None  # the pyproject.toml that was read
    surveys: Mapping[int, Survey] = field(default_factory=dict)  # by position in `results`

    @property
    def verdict(self) -> Verdict:
        """The worst of the results, known failures included."""
        return Verdict.worst(result.verdict for result in self.results)

    @property
    def exit_code(self) -> int:
        """0 if the gate passes, 1 if something is refuted, 2 if nothing was checked, 3 if something is undecided."""
        worst = Verdict.worst(result.verdict for result in self.results if not self.excuses(result))
        if self.mended or worst is Verdict.REFUTED:
            return 1
        return 3 if worst is Verdict.UNDECIDED else 2 if self.verdict is Verdict.VACUOUS else 0

    @property
    def ok(self) -> bool:
        """Whether everything but the known failures is proved."""
        return self.exit_code == 0

    def excuses(self, result: Result) -> bool:
        return result.verdict in (Verdict.REFUTED, Verdict.UNDECIDED) and name_of(result) in self.known_failures

    def __bool__(self) -> bool:
        """`assert dv.check(f)` must not pass on a refutation."""
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{self.verdict}: {self.description}"]
        for result in self.results:
            if found := result.counterexample:
                sizes = f" at {assignments(found.values)}" if found.values else ""
                lines.append(f"{name_of(result)}{sizes}: {found.message}")
            elif result.verdict is Verdict.UNDECIDED:
                lines.append(f"{name_of(result)} is undecided: {result.reason}")
        return "<Report " + "\n  ".join(lines) + ">"


def assignments(values: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def root_causes(results: Sequence[Result]) -> list[list[int]]:
    """The positions of the refuted results, grouped by fault. The first of each group shows the fault best.

    Results share a fault if they fail at one line, or if one names the other as its cause. One line of a library serves
    many modules, so their origins must be the same too.
    """
    found = {at: result.counterexample for at, result in enumerate(results) if result.counterexample}
    by_name = {name_of(results[at]): example for at, example in found.items()}
    groups: dict[tuple[str, int | None, int, Origin | None], list[int]] = {}
    for at, example in found.items():
        root = by_name.get(example.data.get("cause", ""), example)
        groups.setdefault((root.file, root.file_line, root.line, root.origin), []).append(at)

    def order(at: int) -> tuple[int, ...]:
        values = found[at].values
        return "cause" in found[at].data, values.get("owners", 0), values.get("k", 0), sum(values.values())

    return [sorted(group, key=order) for group in groups.values()]
