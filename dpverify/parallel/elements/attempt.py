"""One try at proving some properties on some sizes, and the real runs that it makes of what it suspects."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.base.queries import Query
from dpverify.loading.core import boxes
from dpverify.loading.core.boxes import Box, Point
from dpverify.loading.core.discover import is_ours, is_own
from dpverify.parallel.algebra.prove import Elements
from dpverify.parallel.capture.ranks.outcome import Diagnostic, RankResult
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.concrete import ConcreteRun, Inputs
from dpverify.parallel.witness.confirm import Confirmed, judge
from dpverify.parallel.witness.search import Search


@dataclass
class Outcome:
    """A property that was asked for and has no doubt holds on all of the sizes that are below its fault."""

    doubts: dict[str, Diagnostic] = field(default_factory=dict)
    faults: dict[str, Confirmed] = field(default_factory=dict)
    claimed: bool = False  # in some real run, the reference gave something to compare with
    compared: bool = False  # the reference gave something at symbolic sizes that were too large to run
    suspected: bool = False  # a fault is likely at sizes that could not be run
    unfinished: bool = False  # the doubts are only that there are more paths than were allowed
    assumptions: dict[Diagnostic, None] = field(default_factory=dict)
    dtypes: set[str] = field(default_factory=set)  # of the tensors that were computed
    through_doubles: bool = False  # a size went through a double
    queries: tuple[Query, ...] = ()


class Setup:
    """What all attempts at one declaration share."""

    def __init__(self, search: Search, deadline: float) -> None:
        self.search, self.trials, self.deadline = search, search.trials, deadline
        self.place = self.trials.checker.file, self.trials.checker.line
        self.converters: set[str] = set()  # the modules that have passed a symbolic number to float() or int()

    @cached_property
    def own_modules(self) -> list[str]:
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
        declaring = self.trials.declaration.file
        return [
            name
            for name, file in files.items()
            if isinstance(file, str) and is_own(file, declaring) and not is_ours(file)
        ]

    def learn(self, endings: Iterable[RankResult]) -> bool:
        """Whether running again would follow a number that these runs had to pin."""
        before = len(self.converters)
        self.converters.update(*[ending.record.converters for ending in endings if ending.record])
        return len(self.converters) > before


class Attempt:
    def __init__(self, setup: Setup, box: Box, properties: Iterable[str]) -> None:
        self.setup, self.box, self.outcome, self._properties = setup, box, Outcome(), list(properties)
        self.trials, self.declaration, self.place = setup.trials, setup.trials.declaration, setup.place

    @property
    def open(self) -> list[str]:
        """The properties that may still be proved."""
        return [prop for prop in self._properties if prop not in self.outcome.doubts]

    def doubt(self, reason: Diagnostic | Unmodelled | str, *properties: str) -> None:
        """Without properties, it is for all."""
        if isinstance(reason, Unmodelled):
            reason = Diagnostic(reason.cause, (reason.file, reason.line) if reason.file and reason.line else self.place)
        for prop in properties or self.open:
            self.outcome.doubts.setdefault(prop, Diagnostic(reason, self.place) if isinstance(reason, str) else reason)

    def seconds_left(self) -> float:
        if (left := self.setup.deadline - time.monotonic()) <= 0:
            raise Unmodelled("the time ran out")
        return left

    def take_note(self, endings: Iterable[RankResult]) -> None:
        """Of runs that a proof is to rest on. Raises Unmodelled if it cannot."""
        for ending in endings:
            self.outcome.assumptions.update(dict.fromkeys(ending.assumptions))
            if problem := ending.stopped or ending.misuse or next(iter(ending.obstacles), None):
                raise Unmodelled(problem.text, *problem.place)
            if ending.record is None:
                raise Unmodelled("a process that was being recorded crashed")

    def found(self, fault: Confirmed) -> None:
        known = [each for each in (self.outcome.faults.get(fault.prop), fault) if each]
        if boxes.holds(self.box, fault.trial.sizes):
            self.outcome.faults[fault.prop] = min(known, key=lambda each: boxes.sort_key(self.box, each.trial.sizes))

    def run(self, sizes: Point, inputs: Inputs) -> tuple[ConcreteRun, dict[str, Confirmed]]:
        """A plain run, and the faults that it shows."""
        trial = self.trials.run(sizes, inputs, seconds=self.seconds_left())
        self.outcome.claimed |= trial.claimed
        faults = [judge(self.trials, trial, prop, self.setup.search.explain) for prop in self.declaration.properties]
        for fault in filter(None, faults):
            self.found(fault)
        return trial, {fault.prop: fault for fault in faults if fault}

    def look(self, sizes: Point, prop: str, data: Elements | None = None) -> Confirmed | None:
        """A fault that real runs at these sizes show.

        The solver's data is tried after the usual inputs, and there even the slightest difference is judged.
        """
        if not self.trials.fits(sizes):
            self.outcome.suspected = True
            raise Unmodelled(
                f"a fault is likely at {self.declaration.at(sizes)}, but a run there would not fit in memory"
            )
        findings = self.setup.search.at(sizes, [prop], self.setup.deadline)
        self.outcome.claimed |= findings.claimed
        for fault in findings.faults.values():
            self.found(fault)
        inputs = None if findings.faults else self.inputs_with(sizes, data or {})
        return (findings.faults if inputs is None else self.run(sizes, inputs)[1]).get(prop)

    def inputs_with(self, sizes: Point, data: Elements) -> Inputs | None:
        """Ordinary inputs but for these elements. None if the declaration does not allow them."""
        declared = self.trials.inputs(sizes)
        inputs: Any = samples.make(declared, sizes)
        for (name, index), value in data.items() if inputs else ():
            try:
                inputs[name][index] = float(value) if inputs[name].is_floating_point() else math.floor(value)
            except (IndexError, OverflowError, RuntimeError, ValueError):
                return None
        return (
            inputs if inputs and all(samples.within(each, sizes, inputs[n]) for n, each in declared.items()) else None
        )
