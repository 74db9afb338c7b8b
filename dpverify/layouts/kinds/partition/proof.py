"""Proves a property of a partition for all sizes, or finds the least sizes at which it fails."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.base.ranges import Range
from dpverify.layouts import proving
from dpverify.layouts.interpreter.sequences import UNROLLED
from dpverify.layouts.kinds.partition import contracts, faults
from dpverify.layouts.kinds.partition.declaration import Partition
from dpverify.layouts.kinds.partition.layout import Layout, layout_of
from dpverify.layouts.proving import Violation
from dpverify.layouts.symbolic import Ranges
from dpverify.loading.core.attempt import Attempt
from dpverify.loading.core.boxes import Box

_VIOLATIONS = {
    "no-error": faults.no_error,
    "in-bounds": faults.in_bounds,
    "covered": faults.covered,
    "exclusive": faults.exclusive,
    "few-repeats": contracts.few_repeats,
    "equal-lengths": faults.equal_lengths,
    "balanced": faults.balanced,
    "non-empty": faults.non_empty,
    "round-trip": faults.round_trip,
    "same-as": contracts.same_as,
}


def attempt(declaration: Partition, prop: str, k: Range, owners: Range, over: Box | None = None) -> Attempt:
    def formulate(ranges: Ranges, by_rank: bool = False) -> tuple[Layout, Iterator[Violation]]:
        if by_rank and dict(ranges)["owners"].low > UNROLLED:
            raise Unmodelled(f"more than {UNROLLED} ranks are not interpreted one by one")
        layout = layout_of(declaration, ranges, by_rank)
        return layout, (replace(found, raising=faults.raises(layout)) for found in _VIOLATIONS[prop](layout))

    box = {"owners": owners, "k": k, **(over or declaration.over)}
    return proving.attempt(declaration, prop, box, formulate, partial(formulate, by_rank=True))
