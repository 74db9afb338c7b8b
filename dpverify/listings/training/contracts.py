"""The routines' contracts, checked on one owner's memory as it runs.

They notice what the step's result would hide: padding that is not +0, a wrong offer that assembly passes over,
a stray write. What the update computes is left to the comparison with the replicated step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dpverify.exec import POISON
from dpverify.ir.program import Arithmetic, Call, Copy, Program, Store, statements
from dpverify.ir.unroll import Cell
from dpverify.listings.training.difference import require
from dpverify.listings.training.owner import Owner
from dpverify.listings.training.replicated import leaf
from dpverify.listings.training.workload import Workload


@contextmanager
def watched(name: str, program: Program, owner: Owner, workload: Workload) -> Iterator[None]:
    """Raises Differs if the routine that runs inside breaks its contract."""
    may_change, check = _CONTRACTS[name]
    written = {
        s.frame if isinstance(s, Call) else s.to.region
        for s in statements(program.body)
        if isinstance(s, Store | Copy | Arithmetic | Call)
    }
    before = {region: owner.memory[region].copy() for region in sorted(written - may_change(owner))}
    yield
    for region, copies in before.items():
        for copy, words in enumerate(copies):
            _expect(owner, Cell(region, copy, 0), len(words), words, "which it must not change")
    check(owner, workload)


def _expect(
    owner: Owner, start: Cell, count: int, expected: NDArray[Any] | int, what: str, coordinates: range = range(0)
) -> None:
    """`what` may mention a word's coordinate as {}."""
    require(
        owner.words(start.region, start.copy)[start.word :][:count],
        expected,
        owner=owner.role,
        start=start,
        meaning=lambda position: what.format(*coordinates[position : position + 1]),
        coordinates=coordinates,
    )


def _contributed(owner: Owner, workload: Workload) -> None:
    k, sizes = owner.k, owner.sizes
    parameters = owner.floats("assemble.result" if sizes["p"] else "parameters")
    expected = leaf(workload, parameters, owner.floats("samples").reshape(sizes["samples"], sizes["s"]))
    _expect(owner, Cell("leaf", 0, 0), k, expected[:k], "the sum of its gradients at coordinate {}", range(k))
    _expect(owner, Cell("leaf", 0, k), 1, expected[k:], "its mass")


def _projected(owner: Owner, workload: Workload) -> None:
    k, source, leaves = owner.k, owner.words("leaf"), owner.memory["gradient[].leaf"]
    owners, words = leaves.shape
    if not owners:
        return
    table = np.zeros((words, owners), np.uint64)
    table.reshape(-1)[:k], table[-1] = source[:k], source[k]
    for to in np.flatnonzero((leaves != table.T).any(axis=1)).tolist():
        dealt, start = range(to, k, owners), Cell("gradient[].leaf", to, 0)
        _expect(owner, start, len(dealt), source[to:k:owners], "the numerator of coordinate {}", dealt)
        _expect(owner, start._replace(word=len(dealt)), words - 1 - len(dealt), 0, "which is padding")
        _expect(owner, start._replace(word=words - 1), 1, source[k:], "the mass")


def _updated(owner: Owner, workload: Workload) -> None:
    if owner.sizes["p"]:
        _expect(owner, Cell("assemble.result", 0, 0), owner.k, 0, "retired parameter {}", range(owner.k))
    if len(owner.owned) < owner.per:
        for row in range(owner.sizes["q"] + owner.sizes["p"]):
            padding = Cell("owned", 0, (row + 1) * owner.per - 1)
            _expect(owner, padding, 1, POISON, "padding which it must not change")


def _offered(owner: Owner, workload: Workload) -> None:
    k, expected = owner.k, np.zeros(owner.k, np.uint64)
    mine = expected[owner.role :: owner.owned.step]
    mine[...] = 1
    _expect(owner, Cell("assemble.leaf", 0, k), k, expected, "the ownership word of coordinate {}", range(k))
    if owner.sizes["p"]:
        mine[...] = owner.words("owned")[: len(mine)]
    else:
        expected = owner.words("parameters")
    _expect(owner, Cell("assemble.leaf", 0, 0), k, expected, "its offer for coordinate {}", range(k))


# For each routine: the regions that it may change, and the check of what it leaves in them.
_CONTRACTS: dict[str, tuple[Callable[[Owner], set[str]], Callable[[Owner, Workload], None]]] = {
    "dpContribute": (lambda owner: {"leaf", "contribution"}, _contributed),
    "dpoProject": (lambda owner: {"gradient[].leaf"}, _projected),
    "dpoUpdate": (
        lambda owner: {"update", "owned", "shared", "assemble.result" if owner.sizes["p"] else "parameters"},
        _updated,
    ),
    "dpoOffer": (lambda owner: {"assemble.leaf"}, _offered),
}
