"""Reduce and assemble: what they must do, and how they are done when one process holds every owner."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from dpverify.exec import Words
from dpverify.listings.training.difference import Differs, Discrepancy
from dpverify.listings.training.owner import Owner
from dpverify.listings.training.workload import State

T = TypeVar("T")

_BLOCK = 1 << 14  # words of each owner taken at once, so that the running result stays in the cache


class ProcessGroup(Protocol):
    """The owners of a run. Each method is given those that live in this process."""

    @property
    def roles(self) -> Sequence[int]:
        """The owners that live in this process."""

    @property
    def tolerance(self) -> float:
        """0 if `reduce` adds in the owners' order, as the replicated step does."""

    def reduce(self, owners: Sequence[Owner]) -> None: ...

    def assemble(self, owners: Sequence[Owner]) -> None: ...

    def gather(self, item: T) -> list[T]:
        """Every process's item, in every process."""

    def realign(self, owners: Sequence[Owner], state: State) -> None:
        """Sets the replicated state to the owners', so that differences within the tolerance do not build up."""


class OneProcess:
    tolerance = 0.0

    def __init__(self, owners: int) -> None:
        self.roles = range(owners)

    def reduce(self, owners: Sequence[Owner]) -> None:
        if owners[0].sizes["g"]:
            for to in owners:
                _add_up(owners, "gradient[].leaf", [to], "gradient[].result", to.role)
        else:
            _add_up(owners, "leaf", owners, "sum.result", 0)

    def assemble(self, owners: Sequence[Owner]) -> None:
        offers = [owner.words("assemble.leaf").reshape(2, -1) for owner in owners]
        for block in blocks(owners[0].k, _BLOCK):
            chosen = select([offer[:, block] for offer in offers], block.start)
            for owner in owners:
                owner.words("assemble.result")[block] = chosen

    def gather(self, item: T) -> list[T]:
        return [item]

    def realign(self, owners: Sequence[Owner], state: State) -> None:
        """With no tolerance, they are equal already."""


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _add_up(owners: Sequence[Owner], leaf: str, receivers: Sequence[Owner], result: str, copy: int) -> None:
    first, *leaves = (owner.floats(leaf, copy) for owner in owners)
    results = [owner.floats(result, copy) for owner in receivers]
    for block in blocks(len(first), _BLOCK):
        total = first[block].copy()
        for words in leaves:
            total += words[block]
        for words in results:
            words[block] = total


def select(offers: Sequence[Words], start: int) -> Words:
    """For each coordinate from `start` on, the value of its one owner. An offer is a row of values and a row of
    ownership words. Raises Differs where there is not exactly one owner."""
    chosen, claims = np.zeros((2, offers[0].shape[1]), np.uint64)
    for values, ownership in offers:
        claimed = (ownership == 1).astype(np.uint64)
        claims += claimed
        claimed *= values
        chosen |= claimed
    if (claims == 1).all():
        return chosen
    position = int((claims != 1).argmax())
    c = start + position
    claimants = [role for role, offer in enumerate(offers) if offer[1, position] == 1]
    found = f"owners {', '.join(map(str, claimants))}" if claimants else "no owner"
    message = f"coordinate {c} should be claimed by exactly one owner, but is claimed by {found}"
    owner = next((role for role in claimants if role != c % len(offers)), c % len(offers))
    raise Differs(Discrepancy(message, f"assemble.result[{c}]", "exactly one owner", found, owner, c))
