"""What filters say of each other and of the rows that they pass, for all data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.rows.cells import elementwise
from dpverify.parallel.capture.rows.counting import added
from dpverify.parallel.capture.rows.counts import Array
from dpverify.parallel.capture.rows.segments import Filter, Pointers, Segment
from dpverify.parallel.capture.rows.store import Store, identity


def flags_of(store: Store, *filters: Filter) -> Array:
    """The cells of the rows that pass all."""
    masks = [store.provenance.of(each.mask) for each in filters if each.mask is not None]
    if not masks:
        return store.cells.constants(np.ones(filters[0].length))
    return store.cells.mapped(partial(elementwise, lambda *tables: [*map(min, zip(*tables, strict=True))]), *masks)


def coverage(store: Store, parts: Sequence[Sequence[Filter]], whole: Filter) -> str | None:
    """How often each row of the whole passes all filters of a part: "once", "at most once", or else nothing."""
    if len(parts) == 1 and all(each.name in (None, whole.name) for each in parts[0]):
        return "once"
    if parts:
        hits = reduce(partial(store.cells.mapped, added), (flags_of(store, whole, *part) for part in parts))
        if hits.all() and np.array_equal(hits, flags_of(store, whole)):
            return "once"
        if len(parts) > 1 and (store.cells.values(hits) or [2])[-1] > 1:
            return None
    return "at most once"


def values_in(store: Store, segment: Segment) -> list[int] | None:
    """All that the rows which pass may hold, if they are few integers."""

    def narrowed(values: Sequence[int], flags: Sequence[int]) -> list[int]:
        stand_in = next((value for value, flag in zip(values, flags, strict=True) if flag), values[0])
        return [value if flag else stand_in for value, flag in zip(values, flags, strict=True)]

    cells = store.provenance.of(segment.dense)
    if cells.shape != (segment.filter.length,):
        return None
    passing = store.cells.mapped(partial(elementwise, narrowed), cells, flags_of(store, segment.filter))
    return store.cells.values(passing) or store.cells.values(cells)


def refined(store: Store, choices: Sequence[tuple[Filter, Any]], order: Hashable = None) -> list[Filter | None]:
    """Of each segment, the rows for which a dense mask holds too; None if there is none. `order` mixes them all."""
    found: list[Filter] = []
    for old, mask in choices:
        if old.repeats:
            raise Unmodelled("choosing among copies of a row, whose number depends on data, is not modelled")
        found.append(old if mask is None else store.filter(mask.clone() if old.mask is None else old.mask & mask))
    names = tuple(each.name for each in found)
    orders = (order or (old.order and (old.order, names)) for old, _ in choices)
    return [replace(new, order=own) if new.count else None for new, own in zip(found, orders, strict=True)]


def summed(store: Store, segments: Sequence[Segment]) -> Any:
    """Each dense row is the sum of those with its number that pass. Rows that were only permuted are themselves."""
    groups: defaultdict[Hashable, list[Segment]] = defaultdict(list)
    for segment in segments:
        groups[identity(segment.dense)].append(segment)
    terms = []
    for group in groups.values():
        whole = Filter.whole(group[0].filter.length)
        if len(group) > 1 and whole.length > 1 and coverage(store, [[each.filter] for each in group], whole) == "once":
            group = [Segment(whole, group[0].dense)]
        terms += [each.masked() for each in group]
    return reduce(add, terms)


def targets_of(store: Store, segment: Segment) -> Pointers:
    """Its pointers, once it is sure that each row has just one target."""
    pointers = segment.value
    if not isinstance(pointers, Pointers) or any(pointers.axis[at].repeats for at in pointers.targets):
        raise Unmodelled("rows that data ordered are indexed by numbers that are not known to be their positions")
    if not coverage(store, [[pointers.axis[at]] for at in pointers.targets], segment.filter):
        raise Unmodelled("positions among rows that data ordered are merged in a way that is not modelled")
    return pointers
