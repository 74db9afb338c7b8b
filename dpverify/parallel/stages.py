"""What one worker does with a box of sizes: first an element prover, and then real runs of what that suspects."""

from __future__ import annotations

import gc
import math
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from dpverify.base.errors import Unmodelled
from dpverify.base.results import Method
from dpverify.base.workers import Stopped, run_tasks
from dpverify.ir import terms
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel.algebra.polynomials import TooLarge
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.certificate.evidence import Certificate, Failure
from dpverify.parallel.declaration import COLLECTIVES_MATCH, EQUALS_REFERENCE, KEEPS_PRECISION
from dpverify.parallel.elements.all_owners import AllOwners
from dpverify.parallel.elements.attempt import Attempt, Cases
from dpverify.parallel.elements.fixed import AtOneSize
from dpverify.parallel.elements.per_owners import PerOwners
from dpverify.parallel.elements.recordings import Recordings
from dpverify.parallel.runs.concrete import ConcreteRuns
from dpverify.parallel.witness.confirm import Confirmed
from dpverify.parallel.witness.explain import Explainer
from dpverify.parallel.witness.search import Search
from dpverify.parallel.witness.suspects import Examined, examine
from dpverify.solver.record import recording

T = TypeVar("T")

_SEARCHING = 1 / 8  # of the check's time, for each further step at a size where something cannot be recorded
_MARGIN = 0.5  # seconds for a worker to answer in
_DEEPEST = 20_000  # Python's frames; a value may be the end of a long chain of operations
_YOUNG_OBJECTS = 500_000  # expressions are many and make no cycles, so frequent collections find nothing


@dataclass
class Progress:
    """What the work on one box came to."""

    obstacles: dict[str, Diagnostic] = field(default_factory=dict)  # for each property that some size is left of
    certificates: list[Certificate] = field(default_factory=list)
    seen: set[Failure] = field(default_factory=set)
    faults: list[Confirmed] = field(default_factory=list)
    claimed: bool = False  # in some real run, the reference gave something to compare with
    compared: bool = False  # the reference gave something at sizes that were too large to run
    suspected: bool = False  # a fault is likely at sizes that could not be run
    unfinished: bool = False  # the only obstacle is that there are more paths than were allowed
    unrecorded: bool = False  # the obstacle is something that cannot be recorded, such as an unmodelled operator
    rounding: bool = False  # equals-reference was left for a difference that is only rounding


class Stages:
    def __init__(self, runs: ConcreteRuns, deadline: float, keep_queries: bool = False) -> None:
        self.runs, self.deadline, self.keep_queries = runs, deadline, keep_queries
        self._recordings = Recordings(runs)
        self.search = Search(runs, Explainer(self._recordings))

    def symbolic(
        self,
        box: Box,
        properties: Sequence[str],
        seconds: float,
        method: Method,
        limits: Mapping[str, Point],
        cross_checks: int,
    ) -> Progress:
        """For all of the box at once, or "per-owners" for a box with one mesh. `limits` are the known faults."""
        made = self.runs.declaration
        fixed = [*made.build_sizes, *made.mesh, "owners"] if method == "per-owners" else made.build_sizes
        sizes = {name: box[name].low if name in fixed and box[name].count == 1 else terms.var(name) for name in box}
        prover = PerOwners if method == "per-owners" else AllOwners
        attempt = Attempt(self._recordings, box, properties, self.deadline, limits)
        end = time.monotonic() + seconds
        return self._carry_out(attempt, method, lambda: prover(attempt, sizes).prove(cross_checks), end)

    def enumerated(self, box: Box, properties: Sequence[str], seconds: float, most_paths: int) -> Progress:
        """For a box of one point. What is not proved there is searched."""
        point, end = boxes.corner(box), time.monotonic() + seconds
        progress = self.at_one_size(box, properties, most_paths, end)
        unsettled = progress.obstacles.keys() - {KEEPS_PRECISION, *(fault.prop for fault in progress.faults)}
        if unsettled and not progress.certificates:
            if progress.unrecorded and COLLECTIVES_MATCH in unsettled:
                self._past_operators(box, progress, most_paths, end)
            if progress.unrecorded:
                end = min(end, time.monotonic() + self.runs.seconds * _SEARCHING)
            if findings := _until(end, partial(self.search.at, point, unsettled, end)):
                progress.claimed |= findings.claimed
                progress.faults += findings.faults.values()
        where = self.runs.declaration.at(point)
        for prop, obstacle in progress.obstacles.items():
            progress.obstacles[prop] = Diagnostic(f"at {where}, {obstacle.text}", obstacle.place)
        return progress

    def at_one_size(self, box: Box, properties: Sequence[str], most_paths: int, end: float = math.inf) -> Progress:
        for past_rounding in (False, True):
            attempt = Attempt(self._recordings, box, properties, self.deadline)
            prover = AtOneSize(attempt, most_paths, past_rounding=past_rounding)
            progress = self._carry_out(attempt, "enumerated", prover.prove, end)
            if not progress.rounding or EQUALS_REFERENCE not in properties:
                break
        return progress

    def _past_operators(self, box: Box, progress: Progress, most_paths: int, end: float) -> None:
        """Adds a certificate of collectives-match, if the operators that are not modelled cannot affect it."""
        attempt = Attempt(self._recordings, box, [COLLECTIVES_MATCH], self.deadline)
        prover = AtOneSize(attempt, most_paths, opaque=True)
        end = min(end, time.monotonic() + self.runs.seconds * _SEARCHING)
        if again := _until(end, partial(self._carry_out, attempt, "enumerated", prover.prove, math.inf)):
            progress.certificates, progress.seen = again.certificates, again.seen
            progress.faults += again.faults

    def _carry_out(
        self, attempt: Attempt, method: Method, prove: Callable[[], Cases], end: float = math.inf
    ) -> Progress:
        sys.setrecursionlimit(_DEEPEST)
        gc.set_threshold(_YOUNG_OBJECTS)
        cases: Cases = ()
        with recording() as queries:
            try:
                cases = prove()
            except Unmodelled as obstacle:
                attempt.give_up(obstacle)
            except (RecursionError, TooLarge):
                attempt.give_up("its values are too long to compare")
        witness = partial(examine, self.search, attempt.suspects, attempt.box, self.deadline)
        examined = witness() if attempt.open or not attempt.suspects else _until(end, witness) or Examined()
        # What could not be run says the most. Otherwise an obstacle may be why a suspect's run did not fail.
        first, second = examined.reasons, attempt.obstacles
        return Progress(
            {**second, **first} if examined.beyond_memory else {**first, **second},
            attempt.certificates(method, cases, list(queries) if self.keep_queries and method != "enumerated" else ()),
            examined.seen,
            list(examined.faults.values()),
            claimed=attempt.claimed or examined.claimed,
            compared=attempt.compared,
            suspected=attempt.suspected or examined.beyond_memory,
            unfinished=attempt.unfinished and not examined.reasons,
            unrecorded=attempt.unrecorded,
            rounding=examined.rounding and EQUALS_REFERENCE not in attempt.obstacles,
        )


def _until(end: float, task: Callable[[], T]) -> T | None:
    """None if it overruns or dies. It has a process of its own, so that what is known is not lost with it."""
    if end == math.inf:
        return task()
    if (seconds := end - time.monotonic() - _MARGIN) <= 0:
        return None
    (result,) = run_tasks([task], jobs=1, timeout=seconds)
    return None if isinstance(result, Stopped) else result
