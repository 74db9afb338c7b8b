"""The only maker of "proved" for distributed code. A property is proved if accepted certificates cover its sizes.

The facts in a case are the prover's word, which the solver's queries and the tests against real runs back. What is
checked here is that none is missing, that no record had anything wrong with it, and that no size is left out. The
steps of a whole-tensor proof are worked out again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from dpverify.base.ranges import Range
from dpverify.base.results import Method, Result, Verdict
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic, RankResult
from dpverify.parallel.certificate import steps
from dpverify.parallel.certificate.evidence import Audit, Case, Certificate, Failure, Unclaimed
from dpverify.parallel.declaration import COLLECTIVES_MATCH, EQUALS_REFERENCE, KEEPS_PRECISION, NO_ERROR, REPLICAS_AGREE
from dpverify.parallel.graph.evidence import Evidence

# Each is judged where the earlier ones hold.
_ORDER = (NO_ERROR, COLLECTIVES_MATCH, REPLICAS_AGREE, EQUALS_REFERENCE, KEEPS_PRECISION)
_STRONGEST_FIRST: tuple[Method | None, ...] = (None, *get_args(Method))


class Refused(Exception):
    """A certificate does not show what it is for. The text is a clause."""


@dataclass(frozen=True)
class Proof:
    """The certificates that a property rests on, the strongest method first."""

    certificates: tuple[Certificate, ...]
    jobs: frozenset[Job]

    @property
    def method(self) -> Method:
        """The weakest that was needed."""
        return self.certificates[-1].method or "symbolic"

    @property
    def processes(self) -> list[RankResult]:
        return [ran for certificate in self.certificates for case in certificate.cases for ran in _processes(case)]

    @property
    def assumptions(self) -> list[Diagnostic]:
        recorded = (each for ran in self.processes for each in ran.assumptions)
        of_kernels = (Diagnostic(text, NOWHERE) for each in self.steps for text in sorted(each.assumptions))
        return list(dict.fromkeys([*recorded, *of_kernels]))

    @property
    def left_out(self) -> set[str]:
        """The properties that fail in some of the cases."""
        cases = (case for certificate in self.certificates for case in certificate.cases)
        return {case.failure.prop for case in cases if isinstance(case, Case) and case.failure}

    @property
    def steps(self) -> list[Evidence]:
        cases = (case for certificate in self.certificates for case in certificate.cases)
        return [case.steps for case in cases if isinstance(case, Case) and case.steps]

    def verdict_on(self, undecided: Result) -> Result:
        return replace(undecided, verdict=Verdict.PROVED, method=self.method)


class Ledger:
    """The certificates that were accepted for one property, in one job."""

    def __init__(self, prop: str, regions: Sequence[Box], job: Job | None = None) -> None:
        self._prop, self._regions, self._job = prop, regions, job or Job()
        self._accepted: list[tuple[Certificate, list[Box]]] = []

    def accept(self, certificate: Certificate, seen: Collection[Failure] = ()) -> list[Box]:
        """The sizes at which the property holds. `seen` are the failures that real runs showed. Raises Refused."""
        if certificate.prop != self._prop:
            raise Refused(f"it is for {certificate.prop}")
        failures = [case.failure for case in certificate.cases if isinstance(case, Case) and case.failure]
        shown = [certificate.box]
        for limit in (*certificate.limits, *(each.sizes for each in failures if each.prop == self._prop)):
            shown = [part for box in shown for part in boxes.before(box, limit)]
        if not shown:
            return []
        if not certificate.cases or not certificate.exhaustive:
            raise Refused("its cases are not shown to take in all sizes and data")
        for case in certificate.cases:
            for flaw in _flaws(case, certificate, seen):
                raise Refused(flaw)
        nodes = {job.per_node for job in _other_jobs(certificate)} - {self._job.per_node}
        if nodes and certificate.box["owners"].count != 1:
            raise Refused("a record that depends on the size of a node is given for several numbers of owners")
        self._accepted.append((certificate, shown))
        return shown

    def jobs_left(self, others: Sequence[Ledger]) -> dict[Job, Range]:
        """The jobs that a record names, with the numbers of owners for which none of these ledgers is kept."""
        ledgers, left = (self, *others), dict[Job, Range]()
        for certificate in (certificate for ledger in ledgers for certificate, _ in ledger._accepted):
            for job in _other_jobs(certificate):
                left[job] = left.get(job, Range(())) | certificate.box["owners"]
        for ledger in (ledger for ledger in ledgers if ledger._job in left):
            left[ledger._job] -= boxes.hull(ledger._regions, "owners")
        return {job: owners for job, owners in left.items() if owners}

    def proof(self, others: Sequence[Ledger] = ()) -> Proof | None:
        """None if some size is in no certificate, in this job or in one of the others, or if some job is left."""
        parts = [ledger._covering() for ledger in (self, *others)]
        if not all(parts) or self.jobs_left(others):
            return None
        used = sorted((certificate for part in parts for certificate in part), key=_strength)
        return Proof(tuple(used), frozenset(ledger._job for ledger in (self, *others)))

    def _covering(self) -> list[Certificate]:
        """The strongest that take in all sizes; none if they do not."""
        left, used = list(self._regions), []
        for certificate, shown in sorted(self._accepted, key=lambda each: _strength(each[0])):
            if any(boxes.meet(box, part) for box in shown for part in left):
                used.append(certificate)
                left = remaining(left, shown)
        return [] if left else used


def _strength(certificate: Certificate) -> int:
    return _STRONGEST_FIRST.index(certificate.method)


def _other_jobs(certificate: Certificate) -> set[Job]:
    return {job for case in certificate.cases for ran in _processes(case) for job in ran.other_jobs}


def remaining(left: Iterable[Box], shown: Iterable[Box]) -> list[Box]:
    for box in shown:
        left = [part for rest in left for part in boxes.without(rest, box)]
    return list(left)


def _processes(case: Case | Unclaimed) -> tuple[RankResult, ...]:
    return case.processes if isinstance(case, Unclaimed) else (*case.ranks, *case.others)


def _flaws(case: Case | Unclaimed, certificate: Certificate, seen: Collection[Failure]) -> Iterator[str]:
    for ran in _processes(case):
        for problem in filter(None, (ran.stopped, ran.misuse, *ran.obstacles)):
            yield f"it rests on a record of which it is known that {problem.text}"
    if isinstance(case, Unclaimed):
        return
    if certificate.method is None or not case.ranks:
        yield "it has no record of the ranks"
    if certificate.method in ("whole-tensor", "enumerated") and boxes.volume(certificate.box) != 1:
        yield "a record at one size is given for several"
    if case.excused:
        if not any(ran.error for ran in case.others):
            yield "no record shows the reference to raise"
        if certificate.prop != COLLECTIVES_MATCH or any(ran.error for ran in case.ranks):
            return
    if case.steps is not None:
        yield from steps.flaws(case.steps)
    elif certificate.method == "whole-tensor" and certificate.prop in (REPLICAS_AGREE, EQUALS_REFERENCE):
        yield "it has none of the steps by which the tensors were matched"
    if case.failure and _ORDER.index(case.failure.prop) < _ORDER.index(certificate.prop):
        if case.failure not in seen:
            yield f"it leaves out a case in which {case.failure.prop} fails, and no real run failed so"
    elif not case.failure or case.failure.prop != certificate.prop:
        yield from _missing(case, certificate.prop)
        if certificate.prop == KEEPS_PRECISION:
            yield from _imprecise(case.audit, certificate)


def _imprecise(audit: Audit | None, certificate: Certificate) -> Iterator[str]:
    if audit is None:
        yield "the types of its values were not followed"
    elif audit.breach:
        yield audit.breach.text
    elif audit.exponential and not certificate.exponentials_tried:
        yield "an exponential was not tried on large inputs"


def _missing(case: Case, prop: str) -> Iterator[str]:
    if any(ran.error for ran in case.ranks):
        yield "a rank raises"
    if prop == NO_ERROR and not case.never_raises:
        yield "an operation may raise on some data"
    if prop != NO_ERROR and any(ran.waiting is not None for ran in case.ranks):
        yield "a rank waits for ever"
    if prop == COLLECTIVES_MATCH and not case.calls_match:
        yield "the collectives are not shown to match"
    if any(ran.race for ran in case.ranks):  # what a peer then gets may be its index, or what it branches on
        yield "a rank writes to a buffer in flight"
    if prop == EQUALS_REFERENCE and not (case.others and all(ran.returned for ran in case.others)):
        yield "it has no result of the reference's"
    if prop in (REPLICAS_AGREE, EQUALS_REFERENCE):
        if case.compared is None:
            yield "the results are not shown to have the same shapes"
        elif unequal := case.compared - case.equal:
            yield f"{len(unequal)} of {len(case.compared)} parts of the results are not shown equal"
