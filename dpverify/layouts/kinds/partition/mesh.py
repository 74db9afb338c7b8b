"""Ranks that a layout arranges in rows and columns, by `rank // width` and `rank % width`.

Taken as one loop, such ranks are too hard for the solver. Taken as a loop in a loop, each level is a plain layout.
"""

from __future__ import annotations

from typing import NamedTuple

from dpverify.ir.rewrite import subterms
from dpverify.ir.terms import Term, eq, var
from dpverify.layouts.interpreter.merging import guarded
from dpverify.layouts.interpreter.values import Loop, Seq, parts, put
from dpverify.layouts.kinds.partition.layout import RANK, Layout

ROW, COLUMN = var("rank.row"), var("rank.column")


class Mesh(NamedTuple):
    everything: Seq  # the slots of all ranks, row by row
    rank: Term  # at ROW and COLUMN


def mesh_of(layout: Layout) -> Mesh | None:
    run, owners = layout.run_without_rank, layout.owners
    terms = subterms([part for part in parts(layout.slots) if isinstance(part, Term)])
    widths = {part.args[1] for part in terms if part.op == "div" and part.args[0] is RANK}
    if len(widths) != 1 or not (width := widths.pop()).free <= set(layout.terms.values()) or not run.holds(width > 0):
        return None
    rank = ROW * width + COLUMN
    slots = put(layout.slots, {RANK // width: ROW, RANK % width: COLUMN, RANK: rank})
    rows = owners // width
    if not run.holds(eq(owners % width, 0)):
        slots, rows = guarded(rank < owners, slots), rows + 1
    return Mesh((Loop(ROW, rows, (Loop(COLUMN, width, slots),)),), rank)
