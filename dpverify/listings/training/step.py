"""The partitioned step, run stage by stage on the owners' memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from dpverify import model
from dpverify.ir.program import Program
from dpverify.listings.training.collectives import ProcessGroup
from dpverify.listings.training.contracts import watched
from dpverify.listings.training.difference import Differs
from dpverify.listings.training.owner import Owner
from dpverify.listings.training.replicated import replicated_step
from dpverify.listings.training.workload import Floats, State, Workload

ProgramAt: TypeAlias = Callable[[str, Mapping[str, int]], Program]  # a routine, by name, for one owner's sizes


class Partitioned:
    """A run's owners, from a starting state on. `sizes` has k, owners, q, shared, s, g and p."""

    def __init__(
        self,
        program_at: ProgramAt,
        sizes: Mapping[str, int],
        state: State,
        group: ProcessGroup,
        *,
        contracts: bool = False,
        scribble: bool = False,
    ) -> None:
        self.program_at, self.group, self.contracts = program_at, group, contracts
        self.schedule = model.SCHEDULES[sizes["p"]]
        self.owners = [Owner({**sizes, "role": role}, state, scribble=scribble) for role in group.roles]
        self.batches: Sequence[Floats] = ()
        self.steps = 0

    def take(self, batches: Sequence[Floats]) -> None:
        """Gives each owner its samples for the steps to come."""
        self.batches = batches
        for owner in self.owners:
            owner.take(batches)

    def step(self, workload: Workload) -> None:
        """Raises Differs, in every process, at a fault or a broken contract."""
        self.steps += 1
        for stage in self.schedule:
            with self._together(f"in step {self.steps}, {stage}"):
                if stage == "reduce":
                    self.group.reduce(self.owners)
                elif stage == "assemble":
                    self.group.assemble(self.owners)
                else:
                    for owner in self.owners:
                        self._local(stage, owner, workload)

    def step_beside(self, workload: Workload, state: State) -> None:
        """Takes one step, and one replicated step on `state`. Raises Differs unless they end alike."""
        self.step(workload)
        with self._together(f"after step {self.steps}"):
            replicated_step(workload, state, self.batches)
            for owner in self.owners:
                owner.compare(state, self.group.tolerance)
        self.group.realign(self.owners, state)

    def _local(self, stage: str, owner: Owner, workload: Workload) -> None:
        if stage == "adopt":
            owner.memory["parameters"][...] = owner.memory["assemble.result"]
            return
        program = self.program_at(stage, owner.sizes)
        with watched(stage, program, owner, workload) if self.contracts else nullcontext():
            owner.run(program, workload)

    @contextmanager
    def _together(self, when: str) -> Iterator[None]:
        """A difference in any process stops all, so that none waits for a collective that will not come."""
        own = None
        try:
            with np.errstate(all="ignore"):
                yield
        except Differs as differs:
            own = differs.difference
        if first := next(filter(None, self.group.gather(own)), None):
            raise Differs(replace(first, message=f"{when}: {first.message}"))
