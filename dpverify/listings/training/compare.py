"""Holds the partitioned step against the replicated one, at one size, with the most telling workload."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from dpverify.listings.training.collectives import OneProcess
from dpverify.listings.training.difference import Differs, Discrepancy
from dpverify.listings.training.probe import Probe
from dpverify.listings.training.step import Partitioned, ProgramAt
from dpverify.listings.training.workload import State, deal, uneven_counts

__all__ = ["Discrepancy", "step_difference"]


def step_difference(
    program_at: ProgramAt, sizes: Mapping[str, int], seed: int = 0, *, contracts: bool = False
) -> Discrepancy | None:
    """The first fault or wrong word in two steps, if there is one.

    Owner `role` has `samples` samples and the others have uneven counts, so the total is positive unless one owner
    is alone with none; then every mean is NaN. With `contracts`, a routine that breaks its contract is a difference
    even if the step's result is right.
    """
    random = np.random.default_rng(seed)
    k, owners = sizes["k"], sizes["owners"]
    state = State(*(random.standard_normal(shape) for shape in [(k,), (sizes["q"], k), (sizes["shared"],)]))
    counts = uneven_counts(owners, sizes["role"], sizes["samples"])
    partitioned = Partitioned(program_at, sizes, state, OneProcess(owners), contracts=contracts, scribble=True)
    partitioned.take(deal(random.standard_normal((sum(counts), sizes["s"])), counts))
    try:
        for workload in (Probe(), Probe(subnormal=True)):
            partitioned.step_beside(workload, state)
    except Differs as differs:
        return differs.difference
    return None
