"""The greatest few elements of each row, as a router picks its experts.

Torch does not say which of equal elements it takes, nor in what order it gives those that it need not sort. Its kernel
for the CPU decides both by the row alone, but one for a GPU may decide otherwise, so each proof lists an assumption.
Here constants decide, of which the prover knows nothing, so the result matches only the same call on the same row.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from operator import neg

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.equivalence.lowerings.indexing import note_distinct, picked
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, same
from dpverify.parallel.equivalence.values import blocks, facts, tensors
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.equivalence.values.terms import Term

_MOST_TAKEN = 32
SAME_TIES = "topk gives the same indices for the same row on every rank and in the reference, even if it has ties."


def _priorities(step: Step, name: Hashable, length: int) -> Tensor:
    """The numbers from 1 to the length, in some order."""
    node = step.table.source("priorities", name, length, facts.between(1, length, True))
    return tensors.dense(blocks.piece((length,), Term(UNIT, node, 0, (1,))), (length,), int)


def _topk(step: Step, x: Tensor, count: int, dim: int = -1, largest: bool = True, ordered: bool = True) -> list[Tensor]:
    step.require_finite("topk", x)
    if not (x.size and x.shape and isinstance(count, int) and 0 < count <= min(_MOST_TAKEN, x.shape[dim])):
        raise Unmodelled(f"topk is modelled for 1 to {_MOST_TAKEN} elements of a row that has as many")
    step.table.evidence.assumptions.add(SAME_TIES)
    dim, length = x.axis(dim), x.shape[dim]
    call, later = (length, count, largest, ordered), x.dims - dim - 1
    priorities, places = _priorities(step, call, length).unsqueeze(1, later), tensors.positions(length, dim, x.dims)
    left = step.map(same if largest else neg, x)
    below = step.map(lambda greatest: -greatest - 1, step.max([dim], neg, left))
    indices = []
    for _ in range(count):
        claims = step.map(lambda v, best, own: ex.equal(v, best) * own, left, step.max([dim], same, left), priorities)
        wins = step.map(ex.equal, claims, step.max([dim], same, claims))
        indices.append(step.max([dim], lambda won, at: won * at, wins, places))
        left = step.map(ex.choose, wins, below, left)
    if not ordered and count > 1:
        order, found = _priorities(step, ("order", call), count).unsqueeze(1, later), tensors.cat(indices, dim)
        indices = [
            step.max([dim], lambda at, own, slot: ex.equal(own, slot) * at, found, order, count - slot)
            for slot in range(count)
        ]
    step.mark_choices(indices)
    index = tensors.cat(indices, dim)._replace(dtype=int)
    note_distinct(step, index, dim)
    return [picked(step, x, dim, index), index]


LOWERINGS: Mapping[str, Lowering] = {"topk": _topk}
