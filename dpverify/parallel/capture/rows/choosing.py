"""Operators that order, choose or count rows by data. They make the filters."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.fake.storages import CPU, is_small
from dpverify.parallel.capture.ranks.cuda import marks
from dpverify.parallel.capture.rows import filters
from dpverify.parallel.capture.rows.segments import Filter, Pointers, Rows, Segment, kept
from dpverify.parallel.capture.rows.store import Store, is_ragged
from dpverify.parallel.capture.rows.views import counting

aten = torch.ops.aten
_MOST_SEGMENTS = 2**12
_SORTS = itertools.count()
_MOST_LEADING = 256  # rows of a mask that each get a segment


def _varies(store: Store, tensor: Any) -> bool:
    return is_ragged(tensor) or store.tape.varies(tensor)


def _like_positions(*shape: int) -> Any:
    return aten.empty.memory_format(shape, dtype=torch.int64, device=CPU)


def as_pointers(store: Store, segment: Segment) -> Segment:
    """The numbers from 0 on, as positions along a plain axis."""
    numbers, length = store.constant(segment.value), segment.filter.length
    if numbers is None or not np.array_equal(numbers, np.arange(length)):
        return segment
    return Segment(segment.filter, Pointers((Filter.whole(length),), (0,)))


def _sort(store: Store, _: Any, keys: Any, dim: int = -1, descending: bool = False, **options: Any) -> Any:
    if keys.dim() != 1 or dim not in (0, -1) or not _varies(store, keys):
        return NotImplemented
    rows = store.taken(keys)
    segments = [as_pointers(store, segment) for segment in rows.segments]
    if all(isinstance(segment.value, Pointers) for segment in segments) and not descending:
        return counting(store, rows.length, keys.dtype), _inverse(store, rows._replace(segments=segments))
    held: list[Any] = [filters.values_in(store, segment) for segment in rows.segments]
    if None in held or sum(map(len, held)) > _MOST_SEGMENTS or not is_small(torch.int64, rows.filters[0].length):
        return NotImplemented
    mixed = [each for each in rows.filters if each.order is not None]
    if len(set(mixed)) < len(mixed):  # parts of two copies would be taken for the mixed rows of one
        raise Unmodelled("sorting several copies of rows that an unstable sort has ordered is not modelled")
    call = store.tape.process, next(_SORTS)
    places = None if is_ragged(keys) else counting(store, rows.length, torch.int64)
    values, positions = [], []
    for value in sorted({value for some in held for value in some}, reverse=descending):
        among = {at: segment for at, segment in enumerate(rows.segments) if value in held[at]}
        choices = [(one.filter, one.dense == value if len(held[at]) > 1 else None) for at, one in among.items()]
        found = filters.refined(store, choices, None if options.get("stable") else (call, value))
        for (at, segment), new in zip(among.items(), found, strict=True):
            if new is not None:
                values.append(Segment(new, segment.dense))
                positions.append(Segment(new, Pointers(rows.filters, (at,)) if places is None else places))
    return store.made(Rows(0, rows.length, values), keys), store.made(
        Rows(0, rows.length, positions), _like_positions(1)
    )


def _inverse(store: Store, order: Rows) -> Any:
    """Of a permutation: the rows must point to each row of an axis just once."""
    pointers = [filters.targets_of(store, segment) for segment in order.segments]
    segments = []
    for at, target in enumerate(pointers[0].axis):
        sources = tuple(n for n, each in enumerate(pointers) if at in each.targets)
        same = all(each.axis == pointers[0].axis for each in pointers)
        if not same or filters.coverage(store, [[order.filters[n]] for n in sources], target) != "once":
            raise Unmodelled("sorting positions that are not known to be a permutation is not modelled")
        segments.append(Segment(target, Pointers(order.filters, sources)))
    return store.made(Rows(0, order.length, segments), _like_positions(1))


def _nonzero(store: Store, _: Any, x: Any) -> Any:
    if not _varies(store, x) or not x.dim():
        return NotImplemented
    mask = x if x.dtype is torch.bool else x != 0
    if is_ragged(mask):
        if mask.dim() != 1:
            return NotImplemented
        rows = store.read(mask)
        choices = [(segment.filter, segment.dense) for segment in rows.segments]
        values = [Pointers(rows.filters, (at,)) for at in range(len(choices))]
    else:
        if not is_small(torch.int64, mask.numel() * mask.dim()) or mask.numel() < 2:
            return NotImplemented
        # Where each row of the mask is a group, as each expert's is, the code may go on to cut between them.
        groups = len(mask) if len(mask) <= min(_MOST_LEADING, math.prod(mask.shape[1:])) else 1
        choices = [(Filter.whole(len(part)), part) for part in mask.reshape(groups, -1)]
        values = aten.ones(mask.shape, dtype=torch.bool, device=CPU).nonzero().contiguous().chunk(groups)
    pairs = zip(filters.refined(store, choices), values, strict=True)
    segments = [Segment(new, value) for new, value in pairs if new is not None]
    if not segments:
        return _like_positions(0, mask.dim())
    (length,) = store.hand_out(reduce(add, (segment.filter.mask.sum() for segment in segments)))
    return store.made(Rows(0, length, segments), _like_positions(1, mask.dim()))


def _tally(store: Store, keys: Any, low: int, bins: int, *, strays: bool) -> Any:
    """How many keys have each value from the lowest on. `strays` says that others are passed over."""
    segments = store.read(keys).segments
    if keys.dim() != 1 or any(segment.filter.repeats for segment in segments):
        return NotImplemented
    for segment in segments:
        values = filters.values_in(store, segment)
        if values is None or not (strays or low <= values[0] <= values[-1] < low + bins):
            return NotImplemented
    own = aten.arange.start(low, low + bins, dtype=torch.int64, device=CPU).unsqueeze(1)
    return reduce(add, (kept(one.filter.mask, one.dense.long() == own, 1).sum(1) for one in segments))


def _bincount(store: Store, _: Any, keys: Any, weights: Any = None, least: int = 0) -> Any:
    if weights is not None or keys.is_floating_point() or keys.dtype is torch.bool or not _varies(store, keys):
        return NotImplemented
    return _tally(store, keys, 0, least, strays=False)


def _histc(store: Store, _: Any, keys: Any, bins: int = 100, low: Any = 0, high: Any = 0) -> Any:
    """Each integer has a bin to itself if the range is as wide as there are bins, or narrower by one."""
    on_gpu = store.has_gpus and not marks.is_on_host(marks.device_of(keys))  # only there does it take integers
    if not _varies(store, keys) or keys.element_size() < 4 or not (on_gpu or keys.is_floating_point()):
        return NotImplemented
    if low != int(low) or not 1 < bins <= _MOST_SEGMENTS or high - low not in (bins - 1, bins):
        return NotImplemented
    numbers = aten.arange.start(int(low), int(low) + bins, dtype=torch.float32, device=CPU)
    if torch._C.TensorBase.tolist(aten.histc(numbers, bins, low, high)) != [1] * bins:  # rounding has moved one
        return NotImplemented
    counts = _tally(store, keys.flatten(), int(low), bins, strays=high - low < bins)
    if counts is NotImplemented or not store.provenance.of(counts := counts.to(keys.dtype)).all():
        return NotImplemented
    return counts


RULES: Mapping[str, Callable[..., Any]] = {"sort": _sort, "nonzero": _nonzero, "bincount": _bincount, "histc": _histc}
