"""The layout, owners by slots, with the bad cells marked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dpverify.ir.program import region_label
from dpverify.ir.unroll import Cell
from dpverify.results import Layout, Mark, Row, Slot, window
from dpverify.witness.trial import Comparison, Trial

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
) -> Layout:
    def slot(owner: int, index: int) -> Slot:
        label = _label(sizes, owner, index)
        return (marked or {}).get((owner, index)) or Slot(label, label, "padding" if label == "pad" else "ok")

    width = _per(sizes) if width is None else width
    shown, indices = window(centre[0], sizes["owners"], Layout.ROWS - 1), window(centre[1], width, Layout.SLOTS)
    rows = (Row(f"owner {o}", tuple(slot(o, i) for i in indices), indices.start, indices.stop < width) for o in shown)
    return Layout(title, tuple(rows), sizes["owners"] - len(shown))


def with_slot(sizes: Mapping[str, int], where: Where) -> Layout:
    label = _label(sizes, *where)
    return slots(sizes, where, {where: Slot(label, label, "wrong")}, width=max(_per(sizes), where[1] + 1))


def with_cell(sizes: Mapping[str, int], cell: Cell, words: int) -> Layout:
    """For a cell that is no slot: a row for its region, which has so many words, under the owners' rows."""
    shown = window(max(cell.word, 0), max(words, cell.word + 1), Layout.SLOTS)
    inside = (Slot(".", ".") if i < words else Slot("", "") for i in shown)
    bad = Slot("bad", ".", "wrong") if cell.word < words else Slot("out", "", "wrong")
    cells = tuple(bad if i == cell.word else slot for i, slot in zip(shown, inside, strict=True))
    row = Row(region_label(cell.region, cell.copy), cells, shown.start, shown.stop < words)
    layout = slots(sizes, title=f"{_COORDINATES}, and the words of {row.label}")
    return replace(layout, rows=(*layout.rows, row))


def with_contents(trial: Trial, bad: Comparison, number: int, related: Sequence[Comparison]) -> Layout:
    """Marks each slot where the claim fails. A word that `related` claims expect elsewhere is named by that slot."""
    sizes = trial.values
    assert bad.claim.slot is not None
    owner, index = map(bad.of, bad.claim.slot)
    centre = int(owner[number]), int(index[number])
    near = bad.wrong & (abs(owner - centre[0]) < Layout.ROWS) & (abs(index - centre[1]) < Layout.SLOTS)
    held_before = trial.before[bad.claim.region]
    copy, word = bad.of(bad.claim.copy), bad.of(bad.claim.word)

    def small(bits: np.uint64) -> str | None:
        return None if bits >= 2**32 else f"={bits}" if bits else "+0"

    def belongs_to(bits: np.uint64) -> str | None:
        for other in related:
            if other.claim.slot and (same := np.flatnonzero(other.expected == bits)).size:
                return _label(sizes, *(int(other.of(part)[same[0]]) for part in other.claim.slot))
        return None

    marked: dict[Where, Slot] = {}
    for n in (number, *np.flatnonzero(near)[: 4 * Layout.ROWS * Layout.SLOTS]):
        where = int(owner[n]), int(index[n])
        wanted = small(bad.expected[n]) or _label(sizes, *where)
        found = small(bad.found[n]) or belongs_to(bad.found[n]) or "?"
        mark: Mark = "doubled" if found.isdigit() and found != wanted else "wrong"
        if bad.found[n] == held_before[copy[n], word[n]]:
            found, mark = "-", "lost"
        marked.setdefault(where, Slot("?" if found == wanted else found, wanted, mark))
    has_mass = any(c.claim.slot and np.any(c.of(c.claim.slot[1]) == _per(sizes)) for c in related)
    title = f"{bad.claim.region.replace('[]', '[owner]')}, by owner and slot"
    return slots(sizes, centre, marked, title, _per(sizes) + has_mass)
