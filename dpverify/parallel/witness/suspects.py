"""Runs what a prover suspects. A suspect ends as a confirmed fault, or as a reason for being undecided."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.parallel.algebra.prove import Elements
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.certificate.evidence import Failure
from dpverify.parallel.elements.attempt import Suspect
from dpverify.parallel.runs import samples
from dpverify.parallel.witness.confirm import Confirmed
from dpverify.parallel.witness.search import Findings, Search


@dataclass
class Examined:
    faults: dict[str, Confirmed] = field(default_factory=dict)  # the smallest of each property
    seen: set[Failure] = field(default_factory=set)  # those that real runs bore out
    reasons: dict[str, Diagnostic] = field(default_factory=dict)  # for each property that a suspect leaves open
    claimed: bool = False  # in some run, the reference gave something to compare with
    beyond_memory: bool = False  # a suspect could not be run
    rounding: bool = False  # values that differed in a recorded run did so only by rounding

    def add(self, findings: Findings, box: Box) -> Findings:
        self.claimed |= findings.claimed
        for prop, fault in findings.faults.items():
            if boxes.holds(box, fault.run.sizes):
                known = self.faults.get(prop, fault)
                self.faults[prop] = min(known, fault, key=lambda each: boxes.sort_key(box, each.run.sizes))
        return findings


def examine(search: Search, suspects: Iterable[Suspect], box: Box, deadline: float) -> Examined:
    """Smallest first. One that is no smaller than a confirmed fault is run only if a proof rests on its failing."""
    examined, made = Examined(), search.runs.declaration
    for suspect in sorted(suspects, key=lambda each: boxes.sort_key(box, each.sizes)):
        known = examined.faults.get(suspect.prop or "")
        if known and not suspect.failure and boxes.sort_key(box, known.run.sizes) <= boxes.sort_key(box, suspect.sizes):
            continue
        reason, found = suspect.reason, None
        if not search.runs.fits(suspect.sizes):
            examined.beyond_memory = True
            text = f"a fault is likely at {made.at(suspect.sizes)}, but a run there would not fit in memory"
            reason = Diagnostic(text, search.runs.place)
        elif suspect.inputs is not None:
            findings = examined.add(search.on(suspect.sizes, suspect.inputs, deadline), box)
            found = findings.faults.get(suspect.prop or "")
            examined.rounding |= suspect.may_be_rounding and not found
        elif suspect.prop:
            found = _look(search, suspect.sizes, suspect.prop, suspect.data, examined, box, deadline)
            if not found and suspect.beyond and search.runs.fits(suspect.beyond):
                _look(search, suspect.beyond, suspect.prop, None, examined, box, deadline)
        if found and suspect.place in (None, found.fault.place):
            examined.seen.update(filter(None, [suspect.failure]))
        elif suspect.prop and reason:
            later = made.properties[made.properties.index(suspect.prop) + 1 :] if suspect.failure else ()
            for prop in (suspect.prop, *later):
                examined.reasons.setdefault(prop, reason)
    return examined


def _look(
    search: Search, sizes: Point, prop: str, data: Elements | None, examined: Examined, box: Box, deadline: float
) -> Confirmed | None:
    """The solver's data is tried after the usual inputs, and there even the slightest difference is judged."""
    findings = examined.add(search.at(sizes, [prop], deadline), box)
    if not findings.faults and (inputs := samples.with_elements(search.runs.inputs(sizes), sizes, data or {})):
        findings = examined.add(search.on(sizes, inputs, deadline), box)
    return findings.faults.get(prop)
