"""Reduce and assemble on torch.distributed, with one process an owner."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from dpverify.listings.training.collectives import blocks, select
from dpverify.listings.training.owner import Owner
from dpverify.listings.training.workload import State

T = TypeVar("T")

_GATHERED = 1 << 20  # coordinates, of all owners together, that are gathered at once


class Gloo:
    """The default process group, which must have been joined."""

    tolerance = 1e-9

    def __init__(self) -> None:
        self.roles = [dist.get_rank()]
        self.size: int = dist.get_world_size()
        # torch 2.13 deprecates the `_tensor` names, and older releases have no others.
        self._reduce_scatter = getattr(dist, "reduce_scatter_single", None) or dist.reduce_scatter_tensor
        self._all_gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor

    def reduce(self, owners: Sequence[Owner]) -> None:
        (owner,) = owners
        if owner.sizes["g"]:
            leaves = owner.memory["gradient[].leaf"].view(np.float64)
            self._reduce_scatter(_tensor(owner.floats("gradient[].result", owner.role)), _tensor(leaves))
        else:
            owner.words("sum.result")[...] = owner.words("leaf")
            dist.all_reduce(_tensor(owner.floats("sum.result")))

    def assemble(self, owners: Sequence[Owner]) -> None:
        """Every process sees the same offers, so at a fault all of them raise at the same block."""
        (owner,) = owners
        for block in blocks(owner.k, max(_GATHERED // self.size, 1)):
            offer = owner.words("assemble.leaf").reshape(2, -1)[:, block].copy()
            offers = np.empty((self.size, *offer.shape), np.uint64)
            self._all_gather(_tensor(offers.view(np.int64)), _tensor(offer.view(np.int64)))
            owner.words("assemble.result")[block] = select(list(offers), block.start)

    def gather(self, item: T) -> list[T]:
        items = [item] * self.size
        dist.all_gather_object(items, item)
        return items

    def realign(self, owners: Sequence[Owner], state: State) -> None:
        (owner,) = owners
        for part in state:
            part[...] = 0
        for holding in owner.holdings(state):
            holding.whole[...] = holding.words.view(np.float64)
        for partitioned in state[1 - owner.sizes["p"] : 2]:
            if partitioned.size:  # as integers, with 0 from all but the owner, the sum keeps every bit
                dist.all_reduce(_tensor(partitioned.view(np.int64)))


def _tensor(array: NDArray[Any]) -> Any:
    """A flat tensor on the memory of a contiguous array."""
    return torch.from_numpy(array).view(-1)
