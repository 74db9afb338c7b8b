"""A rank's windows over a part of an image and its halo, as some of the reference's windows over the whole image.

Where the part lies is guessed from addresses. The whole is then made of the part's own node, so that a wrong guess can
only lose a proof.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from dpverify.parallel.equivalence.lowerings.windows import Windows
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses, blocks
from dpverify.parallel.equivalence.values.addresses import Refine
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.equivalence.values.terms import Term

_IMAGE = 2  # the first dimension along which windows slide
_LONGEST = 2**17  # dimension whose positions are gone through


class Part(NamedTuple):
    """Along one dimension."""

    whole: Windows
    own: Windows
    first: int  # the whole's window that is the rank's first
    shift: int  # the whole's position that is the rank's first; outside the image, the rank has zeros

    def taps_at(self, position: int) -> tuple[int, ...] | None:
        """Those by which the rank's windows read the whole's position. None outside the image.

        A tap by which no window at all reads it gives 0. One rank takes those in too, so that the ranks' sums tile.
        """
        whole, stride, end = self.whole, self.whole.stride or 1, self.first + self.own.number
        if not 0 <= position < whole.length:
            return None
        is_owner = self.first * stride <= position and (position < end * stride or end == whole.number)

        def is_taken(tap: int) -> bool:
            window, rest = divmod(position + whole.padding - tap * whole.dilation, stride)
            return is_owner if rest or not 0 <= window < whole.number else self.first <= window < end

        return tuple(filter(is_taken, range(whole.taps)))

    def runs(self) -> Iterator[tuple[int, int, tuple[int, ...] | None]]:
        """Of the rank's positions that have the same taps: the first in the whole, how many, and the taps."""
        start = self.shift
        for taps, positions in groupby(range(start, start + self.own.length), self.taps_at):
            yield start, (count := len(list(positions))), taps
            start += count


def placed(table: Table, x: Tensor, windows: Sequence[Windows]) -> tuple[Tensor, Mapping[int, Part]] | None:
    """The whole image, and the part of it in each dimension that is cut. The reference's images are only noted."""
    if table.rank is None:
        table.memo[Part, *windows] = True
        if term := _as_term(x):
            table.memo.setdefault((Part, term.node), []).append((term, windows))
    if (Part, *windows) in table.memo:
        return None
    core, margins = _without_zeros(x, windows)
    ours = _as_term(core)
    for theirs, wholes in table.memo.get((Part, ours.node), ()) if ours else ():
        assert ours
        cut = {dim: pair for dim, pair in enumerate(zip(wholes, windows, strict=False), _IMAGE) if pair[0] != pair[1]}
        if len(wholes) != len(windows) or not all(theirs.strides[dim] for dim in cut):
            continue
        starts = {dim: (ours.offset - theirs.offset) // theirs.strides[dim] % cut[dim][0].length for dim in cut}
        found = {dim: _part(*cut[dim], starts[dim], core.shape[dim], margins[dim]) for dim in cut}
        parts = {dim: part for dim, part in found.items() if part}
        is_all = all(dim in parts or core.shape[dim] == x.shape[dim] for dim in (*margins, *cut)) and parts == found
        if is_all and (whole := widened(core, {dim: (starts[dim], cut[dim][0].length) for dim in cut})):
            return whole, parts
    return None


def _part(whole: Windows, own: Windows, start: int, length: int, margin: int) -> Part | None:
    """The rank holds so many of the whole's positions from `start` on, after a margin of zeros."""
    if whole.are_tiles or (whole.taps, whole.stride, whole.dilation) != (own.taps, own.stride, own.dilation):
        return None
    stride, shift = whole.stride or 1, start - margin
    first, rest = divmod(shift - own.padding + whole.padding, stride)
    lowest = first * stride - whole.padding
    highest = lowest + (own.number - 1) * stride + (whole.taps - 1) * whole.dilation
    are_windows = not rest and 0 <= first <= whole.number - own.number
    holds_all = start <= max(lowest, 0) and min(highest, whole.length - 1) < start + length <= whole.length
    end = whole.length if first + own.number == whole.number else min((first + own.number) * stride, whole.length)
    has_own = shift <= first * stride and end <= shift + own.length <= shift + _LONGEST  # as `taps_at` needs
    return Part(whole, own, first, shift) if are_windows and holds_all and has_own else None


def _without_zeros(x: Tensor, windows: Sequence[Windows]) -> tuple[Tensor, dict[int, int]]:
    """What is left, and how many were taken off the start of each dimension."""

    def is_zero(dim: int, at: int) -> bool:
        return all(piece.term.rational == 0 for piece in blocks.pieces(x.narrow(dim, at, 1).elements()))

    margins = {}
    for dim, each in enumerate(windows, _IMAGE):
        length, most = x.shape[dim], min(each.taps * each.dilation, (x.shape[dim] - 1) // 2)
        before = next((at for at in range(most) if not is_zero(dim, at)), most)
        after = next((at for at in range(most) if not is_zero(dim, length - 1 - at)), most)
        x, margins[dim] = x.narrow(dim, before, length - before - after), before
    return x, margins


def _as_term(x: Tensor) -> Term | None:
    x = x.reshape(*x.shape)
    try:
        return blocks.resolve(
            x.shape, x.block, 0, tuple([step * (n > 1) for n, step in zip(x.shape, x.strides, strict=True)])
        )
    except Refine:
        return None


def widened(x: Tensor, places: Mapping[int, tuple[int, int]]) -> Tensor | None:
    """A tensor of which x is a part. For each of some dimensions, it is given where x starts and how long that is."""
    if (term := _as_term(x)) is None:
        return None
    shape = tuple(places[dim][1] if dim in places else size for dim, size in enumerate(x.shape))
    offset = term.offset - sum(start * term.strides[dim] for dim, (start, _) in places.items())
    if offset < 0 or offset + addresses.reach(shape, term.strides) >= term.node.size:
        return None
    elements = blocks.piece((term.node.size,), Term(term.scale, term.node, 0, (int(term.node.size > 1),)))
    return Tensor(elements, shape, term.strides, offset, x.dtype)
