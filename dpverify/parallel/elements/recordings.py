"""What all recorded runs of one declaration share."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from dpverify.loading.core.boxes import Point
from dpverify.parallel.capture.ranks.outcome import RankResult
from dpverify.parallel.capture.recording.recorder import Recorder
from dpverify.parallel.capture.symbolic.recorder import Setting, SymbolicRecorder
from dpverify.parallel.elements.opaque import OpaqueRecorder
from dpverify.parallel.runs.concrete import ConcreteRun, ConcreteRuns, Inputs


class Recordings:
    def __init__(self, runs: ConcreteRuns) -> None:
        self.runs = runs
        self._converters: set[str] = set()  # the modules that have passed a symbolic number to float() or int()

    def with_data(self, sizes: Point, inputs: Inputs, seconds: float, opaque: bool = False) -> ConcreteRun:
        """A real run of the whole job, with a record of each process. `opaque` ones go past unmodelled operators."""
        recorder = OpaqueRecorder if opaque else Recorder
        while True:
            observer = partial(recorder, own=self.runs.own_modules, converters=frozenset(self._converters))
            run = self.runs.run(sizes, inputs, observer, seconds)
            if not self._learn(run.rank_results):
                return run

    def symbolic(self, part: str, rank: int, sizes: Point, setting: Setting, seconds: float) -> RankResult:
        """A record of one process, on fake tensors whose symbolic sizes have these values."""
        while True:
            converters = frozenset(self._converters)
            observer = partial(SymbolicRecorder, own=self.runs.own_modules, converters=converters, setting=setting)
            rank_result = self.runs.single(part, sizes, {}, rank, observer, self.runs.settings(sizes, seconds))
            if not self._learn([rank_result]):
                return rank_result

    def _learn(self, rank_results: Iterable[RankResult]) -> bool:
        """Whether running again would follow a number that these runs had to specialise on."""
        before = len(self._converters)
        self._converters.update(*[each.record.converters for each in rank_results if each.record])
        return len(self._converters) > before
