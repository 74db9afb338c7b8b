"""The step that the partitioned one must equal, written directly in NumPy. It uses no program and no layout."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dpverify.listings.training.workload import Floats, State, Workload


def leaf(workload: Workload, parameters: Floats, samples: Floats) -> Floats:
    """One owner's gradients summed in sample order, then its mass."""
    total, gradient = np.zeros(len(parameters) + 1), np.empty(len(parameters))
    for sample in samples:
        workload.gradient(parameters, sample, gradient)
        total[:-1] += gradient
        total[-1] += 1.0
    return total


def replicated_step(workload: Workload, state: State, batches: Sequence[Floats]) -> None:
    """Sums all leaves in the owners' order, divides by the total mass, and updates everything."""
    total = leaf(workload, state.parameters, batches[0])
    for samples in batches[1:]:
        total += leaf(workload, state.parameters, samples)
    means = total[:-1]
    means /= total[-1]
    workload.update(state, means, workload.rate, range(len(means)))
