"""Whether the whole step differs from the replicated one at given sizes, by running both."""

from __future__ import annotations

from collections.abc import Mapping

from dpverify.base.errors import Unmodelled
from dpverify.base.results import Counterexample
from dpverify.ir.program import Position
from dpverify.listings.language.source import Source
from dpverify.listings.training.compare import step_difference
from dpverify.listings.witness import drawing
from dpverify.listings.witness.contracts import counterexample
from dpverify.listings.witness.execution import MOST_WORDS


def step_breach(source: Source, sizes: Mapping[str, int], suspect: Position) -> Counterexample | None:
    """`suspect` is the line to blame where the run itself points to none."""
    k, owners = sizes["k"], sizes["owners"]
    if owners * ((sizes["q"] + 12) * k + owners + sizes["shared"] + (sizes["samples"] + 4) * sizes["s"]) > MOST_WORDS:
        raise Unmodelled(f"a whole step at this size needs more than the limit of {MOST_WORDS:,} words")
    found = step_difference(source.program_at, sizes)
    if found is None:
        return None
    c = found.coordinate
    layout = drawing.slots(sizes) if c is None else drawing.with_slot(sizes, (c % owners, c // owners))
    details = {"cell": found.cell or None, "expected": found.expected, "found": found.found, "layout": layout}
    return counterexample(sizes, found.at or suspect, found.message, **details)
