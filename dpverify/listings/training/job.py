"""A training run: the model, trained in each mode by the partitioned step and by the replicated one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from dpverify.ir.program import WORD
from dpverify.listings.training.collectives import ProcessGroup
from dpverify.listings.training.compare import step_difference
from dpverify.listings.training.difference import Differs, Discrepancy
from dpverify.listings.training.footprint import region_bytes
from dpverify.listings.training.optimizers import OPTIMIZERS
from dpverify.listings.training.regression import Regression
from dpverify.listings.training.step import Partitioned, ProgramAt
from dpverify.listings.training.workload import deal, uneven_counts

_OWNER_BYTES = 8_000  # Python's objects for one owner


def spell_sizes(sizes: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in sizes.items())


class ModeResult(NamedTuple):
    sizes: Mapping[str, int]
    losses: list[float]  # at the start, and after each step that agreed
    difference: Discrepancy | None


@dataclass(frozen=True)
class Job:
    sizes: Mapping[str, int]  # all but g and p. In the first step, owner `role` has `samples` samples.
    modes: Sequence[tuple[int, int]]
    optimizer: str
    steps: int
    seed: int
    variations: Sequence[Mapping[str, int]] = ()  # other values of some sizes, at which a mode that agrees is probed

    def counts(self, step: int) -> list[int]:
        """Each owner's samples in a step, counted from 0. The total stays, but the shares move round the owners,
        and in every second step one owner takes over all of the next one's."""
        owners = self.sizes["owners"]
        role = (self.sizes["role"] + step) % owners
        counts = uneven_counts(owners, role, self.sizes["samples"])
        if step % 2 and owners > 1:
            counts[role] += counts[(role + 1) % owners]
            counts[(role + 1) % owners] = 0
        return counts

    def needed_bytes(self, processes: int) -> int:
        """A bound on the memory of the run, in which each process also takes the replicated step."""
        k, owners, q, shared, s, samples = (self.sizes[name] for name in ("k", "owners", "q", "shared", "s", "samples"))
        regions = max(region_bytes({**self.sizes, "samples": 0, "g": g, "p": p}) for g, p in self.modes)
        data = (samples + 3 * owners) * s
        replicated = (q + 2) * k + shared  # the state and the knots
        temporaries = (q + 6) * k + 2 * shared
        return owners * (regions + _OWNER_BYTES) + WORD * (2 * data + processes * (data + replicated + temporaries))

    def train(
        self, program_at: ProgramAt, group: ProcessGroup, progress: Callable[[int, int], None]
    ) -> Iterator[ModeResult]:
        done = count(1)
        for g, p in self.modes:
            sizes = {**self.sizes, "g": g, "p": p}
            run = self._mode(program_at, sizes, group, lambda: progress(next(done), self.steps * len(self.modes)))
            yield run._replace(difference=run.difference or self._probe(program_at, sizes))

    def _probe(self, program_at: ProgramAt, sizes: Mapping[str, int]) -> Discrepancy | None:
        for variation in self.variations:
            if found := step_difference(program_at, {**sizes, **variation}, self.seed, contracts=True):
                return replace(found, message=f"probed at {spell_sizes(variation)}, {found.message}")
        return None

    def _mode(
        self, program_at: ProgramAt, sizes: Mapping[str, int], group: ProcessGroup, tick: Callable[[], None]
    ) -> ModeResult:
        random = np.random.default_rng(self.seed)
        workload = Regression(sizes["k"], OPTIMIZERS[self.optimizer])
        state = workload.start(sizes["q"], sizes["shared"], random)
        samples = workload.data(sum(self.counts(0)), sizes["s"], random)
        partitioned = Partitioned(program_at, sizes, state, group, contracts=True, scribble=True)
        losses = [workload.loss(state.parameters, samples)]
        try:
            for step in range(self.steps):
                partitioned.take(deal(samples, self.counts(step)))
                partitioned.step_beside(workload, state)
                losses.append(workload.loss(state.parameters, samples))
                tick()
        except Differs as differs:
            return ModeResult(sizes, losses, differs.difference)
        return ModeResult(sizes, losses, None)
