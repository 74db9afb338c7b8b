"""One try at proving some properties on some sizes. It ends in certificates, obstacles and suspects.

A prover judges no fault. Where it suspects one, it says so and goes on with the smaller sizes only.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.base.queries import Query
from dpverify.base.results import Method
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel.algebra.prove import Elements
from dpverify.parallel.capture.ranks.outcome import Diagnostic, RankResult
from dpverify.parallel.certificate.evidence import Case, Certificate, Failure, Unclaimed
from dpverify.parallel.elements.recordings import Recordings
from dpverify.parallel.graph.collectives import Place
from dpverify.parallel.runs.concrete import Inputs

Cases: TypeAlias = Sequence[Case | Unclaimed]

NOT_SHOWN = "a value computed here could not be shown equal to the reference's, though no run showed a difference"


@dataclass(frozen=True)
class Suspect:
    """Sizes at which a real run may well fail."""

    sizes: Point
    prop: str | None = None  # None if no proof waits for the answer, and any fault is of interest
    reason: Diagnostic | None = None  # why the property is undecided if no run fails
    inputs: Inputs | None = None  # the only ones to try
    data: Elements | None = None  # or else the solver's suggestion, to try after the usual inputs
    beyond: Point | None = None  # larger sizes, to try if these show nothing
    failure: Failure | None = None  # which a failing run bears out
    place: Place | None = None  # where a run must fail to do so
    may_be_rounding: bool = False  # it is only that the values of a recorded run differ


class Attempt:
    def __init__(
        self,
        recordings: Recordings,
        box: Box,
        properties: Iterable[str],
        deadline: float,
        limits: Mapping[str, Point] | None = None,
    ) -> None:
        """A property with a limit is wanted only at smaller sizes."""
        self.recordings, self.runs, self.box = recordings, recordings.runs, box
        self.declaration, self.place = self.runs.declaration, self.runs.place
        self._properties, self._deadline = list(properties), deadline
        self.limits = {prop: [point] for prop, point in (limits or {}).items()}
        self.obstacles: dict[str, Diagnostic] = {}
        self.suspects: list[Suspect] = []
        self.claimed = False  # in some real run, the reference gave something to compare with
        self.compared = False  # the reference gave something at symbolic sizes that were too large to run
        self.suspected = False  # a fault is likely at sizes that could not be run
        self.unfinished = False  # the only obstacle is that there are more paths than were allowed
        self.unrecorded = False  # a run went on past something that could not be recorded
        self.dtypes: set[str] = set()  # of the tensors that were computed
        self.through_doubles = False  # a size went through a double

    @property
    def open(self) -> list[str]:
        """The properties that may still be proved."""
        return [prop for prop in self._properties if prop not in self.obstacles]

    def give_up(self, reason: Diagnostic | Unmodelled | str, *properties: str) -> None:
        """Without properties, it is on all."""
        if isinstance(reason, Unmodelled):
            reason = Diagnostic(reason.cause, (reason.file, reason.line) if reason.file and reason.line else self.place)
        for prop in properties or self.open:
            self.obstacles.setdefault(prop, Diagnostic(reason, self.place) if isinstance(reason, str) else reason)

    def suspect(self, suspect: Suspect) -> None:
        self.suspects.append(suspect)
        if suspect.prop:
            self.limits.setdefault(suspect.prop, []).append(suspect.sizes)

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise Unmodelled("the time ran out")
        return left

    def certificates(self, method: Method, cases: Cases, queries: Sequence[Query] = ()) -> list[Certificate]:
        """`cases` are what a prover returned, which it does once they take in all that is wanted of each property."""
        return [
            Certificate(
                prop,
                self.box,
                method,
                tuple(cases),
                exhaustive=True,
                limits=tuple(self.limits.get(prop, ())),
                dtypes=frozenset(self.dtypes),
                through_doubles=self.through_doubles,
                queries=tuple(queries),
            )
            for prop in self.open
        ]


def require_usable(rank_results: Iterable[RankResult]) -> None:
    """Raises Unmodelled if no proof can rest on these records."""
    for each in rank_results:
        if problem := each.stopped or each.misuse or next(iter(each.obstacles), None):
            raise Unmodelled(problem.text, *problem.place)
        if each.record is None:
            raise Unmodelled("a process that was being recorded crashed")
