"""A block is a row of numbers, such as a storage holds. It is one piece of a node, or several blocks side by side.

`over` carries out an operation on blocks. It cuts the operation's box until each operand is one term in each cell.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Cut, Digits, Sizes, Split, coalesced, compose, divide, reach
from dpverify.parallel.equivalence.values.terms import Term, constant

_MOST_CELLS = 20_000


class Piece(NamedTuple):
    """The term's values in row-major order."""

    size: int
    sizes: Sizes
    term: Term


class Stack:
    """Each part is cut into the same number of rows. A row of the stack has that row of each part in turn."""

    __slots__ = ("ends", "parts", "rows", "size")

    def __init__(self, rows: int, parts: Sequence[Block]) -> None:
        self.rows, self.parts = rows, parts
        self.ends = list(accumulate([part.size // rows for part in parts]))
        self.size: int = rows * self.ends[-1]


Block: TypeAlias = Piece | Stack
Access: TypeAlias = tuple[Block, int, Sizes]  # with an offset and strides
Leaf: TypeAlias = Callable[[Sizes, int, Sequence[Term]], Term]  # of the box, how many digits are kept, and the operands

EMPTY = Piece(0, (0,), constant(0, 1))


def piece(sizes: Sizes, term: Term) -> Piece:
    sizes, strides = coalesced(sizes, term.strides)
    return Piece(math.prod(sizes), sizes, Term(term.scale, term.node, term.offset, strides))


def pieces(block: Block) -> Iterator[Piece]:
    if isinstance(block, Stack):
        for part in block.parts:
            yield from pieces(part)
    elif block.size:
        yield block


def resolve(sizes: Sizes, block: Block, offset: int, strides: Sizes) -> Term:
    while isinstance(block, Stack):
        row, (offset, strides) = divide(sizes, offset, strides, block.ends[-1])
        at = bisect_right(block.ends, offset)
        if offset + reach(sizes, strides) >= block.ends[at]:
            raise addresses.cut_before(sizes, offset, strides, block.ends[at])
        start = block.ends[at - 1] if at else 0
        width, block = block.ends[at] - start, block.parts[at]
        offset += row[0] * width - start
        strides = tuple([down * width + across for down, across in zip(row[1], strides, strict=True)])
    term = block.term
    offset, strides = compose(sizes, offset, strides, block.sizes, term.strides)
    return Term(term.scale, term.node, term.offset + offset, strides)


def over(sizes: Sizes, kept: int, accesses: Sequence[Access], leaf: Leaf, merge: Leaf | None = None) -> Block:
    """The results at the first `kept` digits, in row-major order. `leaf` reduces over the other digits.

    If one of those is cut, `merge` makes one result of the cells' results. No size may be 0.
    """
    return _Walk(leaf, merge).block(_Cell(sizes, kept, accesses).squeezed())


class _Cell(NamedTuple):
    sizes: Sizes
    kept: int
    accesses: Sequence[Access]

    def squeezed(self) -> _Cell:
        if 1 not in self.sizes:
            return self
        long = [digit for digit, size in enumerate(self.sizes) if size > 1]
        accesses = [(block, offset, tuple([strides[at] for at in long])) for block, offset, strides in self.accesses]
        return _Cell(tuple([self.sizes[at] for at in long]), sum([at < self.kept for at in long]), accesses)

    def split(self, digit: int, inner: int) -> _Cell:
        accesses = [(block, at, addresses.split_strides(strides, digit, inner)) for block, at, strides in self.accesses]
        return _Cell(addresses.split_sizes(self.sizes, digit, inner), self.kept + (digit < self.kept), accesses)

    def narrowed(self, digit: int, start: int, end: int) -> _Cell:
        accesses = [(block, offset + start * strides[digit], strides) for block, offset, strides in self.accesses]
        return _Cell((*self.sizes[:digit], end - start, *self.sizes[digit + 1 :]), self.kept, accesses).squeezed()


class _Asked(NamedTuple):
    cut: bool  # or else split
    digit: int
    at: int


class _Walk:
    def __init__(self, leaf: Leaf, merge: Leaf | None) -> None:
        self._leaf, self._merge, self._cells = leaf, merge, 0

    def block(self, cell: _Cell) -> Block:
        found = self._attempt(cell)
        return self._refined(cell, *found) if isinstance(found, _Asked) else found

    def _attempt(self, cell: _Cell) -> Piece | _Asked:
        self._cells += 1
        if self._cells > _MOST_CELLS:
            raise Unmodelled("its operands fall into too many pieces")
        sizes = cell.sizes
        try:
            term = self._leaf(sizes, cell.kept, [resolve(sizes, *access) for access in cell.accesses])
        except (Cut, Split) as asked:
            return _Asked(isinstance(asked, Cut), asked.digit, asked.at)
        return piece(sizes[: cell.kept], term)

    def _refined(self, cell: _Cell, cut: bool, digit: int, at: int) -> Block:
        if not cut:
            return self.block(cell.split(digit, at))
        length, start = cell.sizes[digit], at
        parts = [self.block(cell.narrowed(digit, 0, at))]
        while start < length:
            rest = cell.narrowed(digit, start, length)
            found = self._attempt(rest)
            if isinstance(found, _Asked) and found[:2] == (True, digit) and length - start > 1:
                parts.append(self.block(cell.narrowed(digit, start, start + found.at)))
                start += found.at
            else:
                parts.append(self._refined(rest, *found) if isinstance(found, _Asked) else found)
                start = length
        if digit < cell.kept:
            return stack(math.prod(cell.sizes[:digit]), parts)
        assert self._merge
        sizes = cell.sizes[: cell.kept]
        return over(sizes, len(sizes), [(part, 0, addresses.row_major(sizes)) for part in parts], self._merge)


def _first(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
    return terms[0]


def read(block: Block, sizes: Sizes, offset: int, strides: Sizes) -> Block:
    if 0 in sizes:
        return EMPTY
    sizes, strides = coalesced(sizes, strides)
    if sizes == (block.size,) and strides == (1,):
        return block
    if isinstance(block, Stack):
        if block.rows == 1 and strides == (1,):
            return columns(block, 1, offset, offset + sizes[0])
        return _gathered(block, sizes, offset, strides)
    try:
        return piece(sizes, resolve(sizes, block, offset, strides))
    except (Cut, Split):
        return _gathered(block, sizes, offset, strides)


@lru_cache(maxsize=1024)  # the members of a group read alike from what they have gathered
def _gathered(block: Block, sizes: Sizes, offset: int, strides: Sizes) -> Block:
    return over(sizes, len(sizes), [(block, offset, strides)], _first)


def stack(rows: int, parts: Sequence[Block]) -> Block:
    """Neighbours that continue each other become one piece."""
    kept: list[Block] = []
    for given in parts:
        for part in given.parts if isinstance(given, Stack) and given.rows == rows else [given] * bool(given.size):
            while kept and (both := _joined(rows, kept[-1], part)):
                kept.pop()
                part = both
            kept.append(part)
    return Stack(rows, kept) if len(kept) > 1 else kept[0] if kept else EMPTY


def _joined(rows: int, a: Block, b: Block) -> Piece | None:
    if (
        isinstance(a, Stack)
        or isinstance(b, Stack)
        or a.term.node is not b.term.node
        or a.term.scale is not b.term.scale
    ):
        return None
    left, right, step = _in_rows(rows, a), _in_rows(rows, b), b.term.offset - a.term.offset
    if left is None or right is None or left[0] != right[0] or step < 0:
        return None
    (outer, ours), theirs = left, right[1]
    repeats = [(1, step, ours)]  # each way to see `a` as repeats of inner digits, such that `b` starts the next
    if ours and step == ours[0][0] * ours[0][1]:
        repeats.append((*ours[0], ours[1:]))
    for count, stride, inner in repeats:
        more = 1 if theirs == inner else theirs[0][0] if theirs and (theirs[0][1], theirs[1:]) == (stride, inner) else 0
        if more:
            sizes, strides = zip(*outer, (count + more, stride), *inner, strict=True)
            return piece(sizes, a.term._replace(strides=strides))
    return None


def _in_rows(rows: int, block: Piece) -> tuple[Digits, Digits] | None:
    """The digits that choose a row, and those within it."""
    outer: list[tuple[int, int]] = []
    inner = list(zip(block.sizes, block.term.strides, strict=True))
    while rows > 1:
        size, stride = inner.pop(0)
        if size % rows == 0 and size > rows:
            inner.insert(0, (size // rows, stride))
            size, stride = rows, stride * (size // rows)
        if rows % size:
            return None
        outer.append((size, stride))
        rows //= size
    return tuple(outer), tuple(inner)


def columns(block: Block, rows: int, start: int, end: int) -> Block:
    width = block.size // rows
    if end - start in (0, width):
        return block if end > start else EMPTY
    if not (isinstance(block, Stack) and block.rows == rows):
        return read(block, (rows, end - start), start, (width, 1))
    first, last = bisect_right(block.ends, start), bisect_right(block.ends, end - 1)

    def within(at: int) -> Block:
        before = block.ends[at - 1] if at else 0
        return columns(block.parts[at], rows, max(start - before, 0), min(end, block.ends[at]) - before)

    if first == last:
        return within(first)
    return Stack(rows, [within(first), *block.parts[first + 1 : last], within(last)])


def assign(old: Block, offset: int, digits: Digits, value: Block, rows: int = 1) -> Block:
    """Writes the value at the same addresses of each row. The digits go from the longest stride to the shortest."""
    width = old.size // rows
    count, stride = digits[0] if digits else (1, 1)
    start, end = offset, offset + count * stride
    if digits[1:] or stride != 1:
        extent = 1 + sum((size - 1) * step for size, step in digits[1:])
        if extent > stride:
            raise Unmodelled("a write to a tensor whose rows are interleaved is not modelled")
        start -= offset % stride if offset % stride + extent <= stride else 0
        end = start + count * stride
        if end > width:  # the gap after the last row is not all there
            padded = stack(rows, [old, piece((rows * (end - width),), constant(0, 1))])
            return columns(assign(padded, offset, digits, value, rows), rows, 0, width)
        value = assign(columns(old, rows, start, end), offset - start, digits[1:], value, rows * count)
    return stack(rows, [columns(old, rows, 0, start), value, columns(old, rows, end, width)])
