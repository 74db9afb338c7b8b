"""What is known of one property, as the provers and the search report it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dpverify.base.results import Counterexample, Method, Origin
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic
from dpverify.parallel.certificate.check import Ledger, Refused, remaining
from dpverify.parallel.certificate.evidence import Certificate, Failure
from dpverify.parallel.witness.confirm import Confirmed


@dataclass(frozen=True)
class Refutation:
    sizes: Point
    shown_by: Confirmed | Counterexample  # a real run of the whole job, or what the whole-tensor prover confirmed


@dataclass(frozen=True)
class Obstacle:
    diagnostic: Diagnostic
    origin: Origin | None = None
    final: bool = False  # no other prover can be tried at its sizes
    timed_out: bool = False
    unrecorded: bool = False  # the prover could not even record the run


class Status:
    def __init__(self, prop: str, space: Box, regions: Sequence[Box], job: Job | None = None) -> None:
        self._space = space
        self.ledger = Ledger(prop, regions, job)
        self.left = list(regions)  # the sizes at which it is neither proved, nor above its fault
        self.fault: Refutation | None = None
        self.obstacles: dict[Method, Obstacle] = {}  # the first to each method
        self.unmatched: list[tuple[Box, Obstacle]] = []  # what stopped the whole-tensor prover at each size
        self.suspicion: Diagnostic | None = None  # of a fault at sizes that could not be run

    @property
    def whole_obstacle(self) -> Obstacle | None:
        """The first at a size that is still left. One where no other prover can be tried goes before the others."""
        left = [obstacle for box, obstacle in self.unmatched if self.is_left(box)]
        return max(left, key=lambda obstacle: obstacle.final, default=None)

    def is_left(self, box: Box) -> bool:
        return any(boxes.meet(box, part) for part in self.left)

    def certify(self, certificate: Certificate, seen: Collection[Failure] = ()) -> Diagnostic | None:
        """Gives the reason if the certificate is refused."""
        try:
            self.left = remaining(self.left, self.ledger.accept(certificate, seen))
        except Refused as refusal:
            return Diagnostic(f"a proof was refused, since {refusal}", NOWHERE)
        return None

    def refute(self, fault: Refutation) -> None:
        """The smallest fault is kept."""
        if not self.fault or boxes.sort_key(self._space, fault.sizes) < boxes.sort_key(self._space, self.fault.sizes):
            self.fault, self.left = fault, [part for box in self.left for part in boxes.before(box, fault.sizes)]
