"""Reads and writes rows at positions that data chose. A dense row's position is a constant, so views will do."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.rows import filters
from dpverify.parallel.capture.rows.choosing import as_pointers
from dpverify.parallel.capture.rows.lengths import count_of
from dpverify.parallel.capture.rows.segments import Filter, Pointers, Rows, Segment, aligned, kept, spread
from dpverify.parallel.capture.rows.store import Store, is_ragged, shares_storage

aten = torch.ops.aten
_TWICE = "a write of rows to positions that are not known to differ is not modelled"


class Stripe(NamedTuple):
    """The positions start + step * (j // inner % number), for each j below outer * number * inner."""

    start: int
    step: int
    outer: int
    number: int
    inner: int

    def of(self, rows: Any) -> Any:
        return rows[self.start : self.start + self.step * (self.number - 1) + 1 : self.step]


def _stripe(store: Store, common: Filter, indices: Sequence[Segment], sizes: Sequence[int]) -> Stripe:
    """Where the indices point among the leading dimensions, when those are taken as one."""
    places = np.zeros(common.length, np.int64)
    for index, size in zip(indices, sizes, strict=True):
        numbers: Any = store.constant(index.dense)
        if numbers is None and len(numbers := filters.values_in(store, spread(index, common)) or ()) != 1:
            raise Unmodelled("an index that data chose or ordered is modelled only if it counts rows or names a group")
        if not 0 <= np.min(numbers) <= np.max(numbers) < size:
            raise Unmodelled("an index that data chose may be out of range")
        places = places * size + numbers
    inner = int(np.argmax(places != places[0])) or len(places)
    count = len(np.unique(places))
    step = int(places[inner] - places[0]) if count > 1 else 1
    if (
        step < 1
        or len(places) % (count * inner)
        or (places != places[0] + step * (np.arange(len(places)) // inner % count)).any()
    ):
        raise Unmodelled("positions that data chose from an irregular list are not modelled")
    return Stripe(int(places[0]), step, len(places) // (count * inner), count, inner)


def _positions(store: Store, x: Any, indices: Sequence[Any]) -> list[Rows] | None:
    """With those that a mask chooses in its place."""
    if any(index is None for index in indices):
        return None
    if len(indices) == 1 and indices[0].dtype is torch.bool:
        mask = indices[0]
        if [*map(count_of, mask.shape)] != [*map(count_of, x.shape[: mask.dim()])]:
            return None
        indices = mask.nonzero().unbind(1)
    if not all(is_ragged(each) and each.dim() == 1 and each.dtype in (torch.int64, torch.int32) for each in indices):
        return None
    return [store.read(index) for index in indices] if len(indices) <= x.dim() else None


def _under(store: Store, x: Any, index: Rows) -> tuple[list[Segment], list[Pointers]]:
    """The rows of x, as segments of the axis that the index points into; and the pointers of each of its segments."""
    pointers = [filters.targets_of(store, as_pointers(store, segment)) for segment in index.segments]
    rows, axis = store.taken(x), pointers[0].axis
    found = [spread(own, common) for common, (_, own) in aligned([Segment(one, None) for one in axis], rows.segments)]
    if rows.axis or any(each.axis != tuple(segment.filter for segment in found) for each in pointers):
        raise Unmodelled("rows that data ordered are indexed by positions among other rows")
    return found, pointers


def _merged(store: Store, segments: Sequence[Segment]) -> Any:
    """The value of a segment each of whose rows is in just one of these."""
    values = [segment.value for segment in segments]
    if len(values) == 1:
        return values[0]
    if all(isinstance(value, Pointers) and value.axis == values[0].axis for value in values):
        return Pointers(values[0].axis, tuple(sorted({at for value in values for at in value.targets})))
    return filters.summed(store, segments)


def _points(x: Any, indices: Sequence[Rows], *more: Sequence[Segment]) -> bool:
    segments = (segment for some in (indices[0].segments, *more) for segment in some)
    return len(indices) == 1 and (is_ragged(x) or any(isinstance(segment.value, Pointers) for segment in segments))


def _index(store: Store, _: Any, x: Any, given: Sequence[Any]) -> Any:
    indices = _positions(store, x, given)
    if indices is None or not indices[0].segments or not _keeps_order(x, len(indices)):
        return NotImplemented
    if _points(x, indices):
        rows, pointers = _under(store, x, indices[0])
        values = [_merged(store, [rows[at] for at in each.targets]) for each in pointers]
        return store.made(Rows(0, indices[0].length, [*map(Segment, indices[0].filters, values)]), x)
    if is_ragged(x):
        return NotImplemented
    flat, segments, taken = x.flatten(0, len(indices) - 1), [], dict[Stripe, Any]()
    for common, parts in aligned(*(index.segments for index in indices)):
        if (stripe := _stripe(store, common, parts, x.shape[: len(indices)])) not in taken:
            repeated = stripe.of(flat)[None, :, None].expand(*stripe[2:], *flat.shape[1:])
            taken[stripe] = repeated.clone(memory_format=torch.contiguous_format).flatten(0, 2)
        segments.append(Segment(common, taken[stripe]))
    return store.made(Rows(0, indices[0].length, segments), flat)


def _keeps_order(x: Any, indexed: int) -> bool:
    """Else torch lays out the result as x is laid out."""
    steps = [step for size, step in zip(x.shape[indexed:], x.stride()[indexed:], strict=True) if size != 1 and step]
    return steps == sorted(steps, reverse=True)


def output_for(store: Store, name: str, x: Any) -> Any:
    """The copy of x that one of `WRITES` fills when it is not in place. Only `index_put` keeps x's layout."""
    copy = store.copied(x)
    return copy if name == "index_put" else copy.contiguous()


def _put(store: Store, x: Any, given: Sequence[Any], values: Any, adds: bool) -> Any:
    """In place."""
    indices = _positions(store, x, given)
    if indices is None or values.dtype is not x.dtype or not indices[0].segments:
        return NotImplemented
    tail = x.shape[len(indices) :]
    if not is_ragged(values) and values.dim() <= len(tail):
        values = values.expand(indices[0].length, *tail)
    rows = store.taken(values)
    if rows.axis or values.shape[1:] != tail or any(shares_storage(x, each) for each in (values, *given)):
        return NotImplemented
    segments = _counted(store, rows, indices[0]) or rows.segments
    if _points(x, indices, segments):
        return _put_by_pointers(store, x, indices[0], segments, adds)
    if is_ragged(x):
        return NotImplemented
    groups: defaultdict[Stripe, list[Segment]] = defaultdict(list)
    for common, (own, *parts) in aligned(segments, *(index.segments for index in indices)):
        groups[_stripe(store, common, parts, x.shape[: len(indices)])].append(spread(own, common))
    places = [at for stripe in groups for at in stripe.of(range(math.prod(x.shape[: len(indices)])))]
    if not adds and len(set(places)) < len(places):
        raise Unmodelled(_TWICE)
    flat = x.view(-1, *tail) if len(indices) > 1 else x
    for stripe, group in groups.items():
        _put_in_stripe(store, stripe.of(flat), stripe, group, adds)
    return x


def _put_in_stripe(store: Store, target: Any, stripe: Stripe, group: Sequence[Segment], adds: bool) -> None:
    def folded(dense: Any) -> Any:
        dims = [dim for dim in (0, 2) if stripe[2:][dim] > 1]
        return (
            dense.unflatten(0, stripe[2:]).sum(dims, dtype=dense.dtype).reshape(-1, *dense.shape[1:]) if dims else dense
        )

    if adds:
        target.add_(folded(filters.summed(store, group)))
    elif stripe.number == group[0].filter.length:
        target.copy_(_overwritten(store, Segment(Filter.whole(stripe.number), target), group))
    else:
        flags = filters.flags_of(store, group[0].filter).reshape(stripe[2:]).swapaxes(0, 1).reshape(stripe.number, -1)
        if len(group) > 1 or not store.cells.is_exclusive(flags):
            raise Unmodelled(_TWICE)
        target.copy_(kept(folded(group[0].filter.mask.long()) > 0, folded(group[0].masked()), 0, target))


def _overwritten(store: Store, old: Segment, news: Sequence[Segment]) -> Any:
    covered = filters.coverage(store, [[new.filter] for new in news], old.filter)
    if covered is None or any(new.filter.repeats for new in news):
        raise Unmodelled(_TWICE)
    if covered == "once":
        return _merged(store, news)
    value = old.value
    for new in news:
        value = kept(new.filter.mask, new.dense, 0, Segment(old.filter, value).dense)
    return value


def _put_by_pointers(store: Store, x: Any, index: Rows, values: Sequence[Segment], adds: bool) -> Any:
    rows, pointers = _under(store, x, index)
    given = [spread(own, common) for common, (_, own) in aligned(index.segments, values)]
    for at, old in enumerate(rows):
        news = [new for new, each in zip(given, pointers, strict=True) if at in each.targets]
        if news and adds:
            whole = len(news) == 1 and filters.coverage(store, [[news[0].filter]], old.filter) == "once"
            rows[at] = Segment(old.filter, old.dense + (news[0].dense if whole else filters.summed(store, news)))
        elif news:
            rows[at] = Segment(old.filter, _overwritten(store, old, news))
    store.write(x, Rows(0, x.shape[0], rows))
    return x


def _counted(store: Store, values: Rows, index: Rows) -> list[Segment] | None:
    """If the values are the numbers from 0 on: as the position of each of the index's own rows."""
    if len(values.segments) != 1 or count_of(values.length) != count_of(index.length):
        return None
    (only,) = (as_pointers(store, segment) for segment in values.segments)
    if not isinstance(only.value, Pointers) or only.value.axis != (only.filter,) or only.filter.name is not None:
        return None
    return [Segment(each, Pointers(index.filters, (at,))) for at, each in enumerate(index.filters)]


def _column(x: Any, dim: int, index: Any) -> Any:
    """The index of a `gather` or a `scatter`, if it moves whole rows."""
    if dim % max(x.dim(), 1) or index.dtype is not torch.int64 or index.shape[1:] != x.shape[1:] or not index.dim():
        return None
    if any(size > 1 and step for size, step in zip(index.shape[1:], index.stride()[1:], strict=True)):
        return None
    return index[(slice(None), *[0] * (index.dim() - 1))]


def _along(x: Any, dim: int, index: Any) -> Any:
    return None if dim % max(x.dim(), 1) or index.dtype is torch.bool else index


def _reading(pick: Callable[..., Any]) -> Callable[..., Any]:
    return lambda store, _, x, dim, index, **__: _index(store, _, x, [pick(x, dim, index)])


def _writing(pick: Callable[..., Any], adds: bool) -> Callable[..., Any]:
    def rule(store: Store, _: Any, x: Any, dim: int, index: Any, values: Any, **options: Any) -> Any:
        if options.get("alpha", 1) != 1 or "reduce" in options or not isinstance(values, torch.Tensor):
            return NotImplemented
        if values.dim() != x.dim() or (not adds and index.dtype is not torch.int64):
            return NotImplemented
        return _put(store, x, [pick(x, dim, index)], values, adds)

    return rule


def _index_put(store: Store, _: Any, x: Any, indices: Sequence[Any], values: Any, adds: bool = False, *__: Any) -> Any:
    return _put(store, x, indices, values, adds)


def _masked_select(store: Store, _: Any, x: Any, mask: Any) -> Any:
    return _index(store, _, x, [mask]) if x.dim() == mask.dim() and mask.dtype is torch.bool else NotImplemented


def _masked_scatter(store: Store, _: Any, x: Any, mask: Any, values: Any) -> Any:
    usual = x.dim() == mask.dim() and mask.dtype is torch.bool and values.dim() == 1
    return _put(store, x, [mask], values, False) if usual else NotImplemented


RULES: Mapping[str, Callable[..., Any]] = {
    "index": _index,
    "index_select": _reading(_along),
    "gather": _reading(_column),
    "masked_select": _masked_select,
}
# Each writes its first argument.
WRITES: Mapping[str, Callable[..., Any]] = {
    "index_put": _index_put,
    "_index_put_impl": _index_put,
    "index_add": _writing(_along, True),
    "index_copy": _writing(_along, False),
    "scatter_add": _writing(_column, True),
    "scatter": _writing(_column, False),
    "masked_scatter": _masked_scatter,
}
