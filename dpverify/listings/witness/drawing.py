"""The layout, owners by slots, with the bad cells marked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dpverify.base.results import Row, Slot, SlotTable, window
from dpverify.ir.program import region_label
from dpverify.ir.unroll import Cell
from dpverify.listings.witness.execution import Comparison, Execution

Where = tuple[int, int]  # (owner, index)
_COORDINATES = "coordinates by owner and slot"


def _per(sizes: Mapping[str, int]) -> int:
    return -(-sizes["k"] // sizes["owners"])


def _label(sizes: Mapping[str, int], owner: int, index: int) -> str:
    c = owner + index * sizes["owners"]
    return str(c) if c < sizes["k"] else "mass" if index == _per(sizes) else "pad"


def slots(
    sizes: Mapping[str, int],
    centre: Where = (0, 0),
    marked: Mapping[Where, Slot] | None = None,
    title: str = _COORDINATES,
    width: int | None = None,
) -> SlotTable:
    def slot(owner: int, index: int) -> Slot:
        label = _label(sizes, owner, index)
        return (marked or {}).get((owner, index)) or Slot(label, label, "padding" if label == "pad" else "ok")

    width = _per(sizes) if width is None else width
    shown, indices = window(centre[0], sizes["owners"], SlotTable.ROWS - 1), window(centre[1], width, SlotTable.SLOTS)
    rows = (Row(f"owner {o}", tuple(slot(o, i) for i in indices), indices.start, indices.stop < width) for o in shown)
    return SlotTable(title, tuple(rows), sizes["owners"] - len(shown))


def with_slot(sizes: Mapping[str, int], where: Where) -> SlotTable:
    label = _label(sizes, *where)
    return slots(sizes, where, {where: Slot(label, label, "wrong")}, width=max(_per(sizes), where[1] + 1))


def with_cell(sizes: Mapping[str, int], cell: Cell, words: int) -> SlotTable:
    """For a cell that is no slot: a row for its region, which has so many words, under the owners' rows."""
    shown = window(max(cell.word, 0), max(words, cell.word + 1), SlotTable.SLOTS)
    inside = (Slot(".", ".") if i < words else Slot("", "") for i in shown)
    bad = Slot("bad", ".", "wrong") if cell.word < words else Slot("out", "", "wrong")
    cells = tuple(bad if i == cell.word else slot for i, slot in zip(shown, inside, strict=True))
    row = Row(region_label(cell.region, cell.copy), cells, shown.start, shown.stop < words)
    layout = slots(sizes, title=f"{_COORDINATES}, and the words of {row.label}")
    return replace(layout, rows=(*layout.rows, row))


def with_contents(execution: Execution, bad: Comparison, number: int, related: Sequence[Comparison]) -> SlotTable:
    """What the slots hold, where `related` is all that the routine should leave in them, around one bad instance."""
    sizes = execution.values
    in_slots = [(c, c.of(c.claim.slot[0]), c.of(c.claim.slot[1])) for c in (bad, *related) if c.claim.slot]
    centre = int(in_slots[0][1][number]), int(in_slots[0][2][number])

    def name(bits: np.uint64) -> str:
        """A small integer; else the slot that the word was meant for."""
        if bits < 2**32:
            return f"={bits}" if bits else "+0"
        meant = ((owner[n], index[n]) for c, owner, index in in_slots for n in np.flatnonzero(c.expected == bits))
        return next((_label(sizes, int(owner), int(index)) for owner, index in meant), "?")

    def slot(comparison: Comparison, n: int, where: Where) -> Slot:
        found, expected, claim = comparison.found[n], comparison.expected[n], comparison.claim
        wanted = name(expected) if expected < 2**32 else _label(sizes, *where)
        if found == execution.before[claim.region][comparison.of(claim.copy)[n], comparison.of(claim.word)[n]]:
            return Slot("old", wanted, "lost")
        held = "?" if name(found) == wanted else name(found)
        return Slot(held, wanted, "doubled" if held.isdigit() else "wrong")

    marked = {centre: slot(bad, number, centre)}
    for comparison, owner, index in in_slots:
        near = (abs(owner - centre[0]) < SlotTable.ROWS) & (abs(index - centre[1]) < SlotTable.SLOTS)
        for n in map(int, np.flatnonzero(comparison.wrong & near)):
            if (where := (int(owner[n]), int(index[n]))) not in marked:
                marked[where] = slot(comparison, n, where)
    has_mass = any(np.any(index == _per(sizes)) for _, _, index in in_slots)
    title = f"{bad.claim.region.replace('[]', '[owner]')}, by owner and slot"
    return slots(sizes, centre, marked, title, _per(sizes) + has_mass)
