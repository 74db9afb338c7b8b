"""Says of each element of a tensor of integers that it is a count, or a function of one element of a key.

An array of cells has the tensor's shape. The high bits of a cell number its meaning, and the low bits are the position
in the key. The cell 0 says nothing.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dpverify.parallel.capture.rows.counts import Array, Count, Key

_BITS = 32
_POSITION = 2**_BITS - 1
MOST_MEANINGS = 2**13  # in one tensor


class Function(NamedTuple):
    key: Key
    values: tuple[int, ...]  # for each value of the key


Meaning: TypeAlias = Count | Function
Parcel: TypeAlias = tuple[Array, dict[int, Meaning | None]]  # cells, as they go to another process


def function_of(key: Key, values: Sequence[int]) -> Meaning:
    return Function(key, tuple(values)) if len(set(values)) > 1 else Count(values[0])


def tabulated(meanings: Sequence[Meaning]) -> tuple[Key | None, list[tuple[int, ...]]] | None:
    """If all are constants or functions of one key: the key, and the values of each at each value of the key."""
    keys = {each.key for each in meanings if isinstance(each, Function)}
    if len(keys) > 1 or any(isinstance(each, Count) and each.terms for each in meanings):
        return None
    key = next(iter(keys), None)
    span = key.high - key.low + 1 if key else 1
    return key, [each.values if isinstance(each, Function) else (each.constant,) * span for each in meanings]


def elementwise(function: Callable[..., Sequence[int]], *meanings: Meaning) -> Meaning | None:
    """The function takes and gives whole tables of values."""
    if (found := tabulated(meanings)) is None:
        return None
    key, values = found[0], function(*found[1])
    return function_of(key, values) if key else Count(values[0])


class Cells:
    def __init__(self) -> None:
        self._meanings: list[Meaning | None] = [None]
        self._numbers: dict[Meaning | None, int] = {None: 0}

    def cell(self, meaning: Meaning | None) -> int:
        if meaning not in self._numbers:
            self._numbers[meaning] = len(self._meanings)
            self._meanings.append(meaning)
        return self._numbers[meaning] << _BITS

    def meaning(self, cell: Any) -> Meaning | None:
        return self._meanings[int(cell) >> _BITS]

    def _numbered(self, cells: Array) -> tuple[list[Meaning | None], Array]:
        numbers, which = np.unique(cells >> _BITS, return_inverse=True)
        return [self._meanings[number] for number in numbers], which.reshape(cells.shape)

    def _cells(self, meanings: Sequence[Meaning | None], which: Array, positions: Any = 0) -> Array:
        placed = np.array([isinstance(each, Function) for each in meanings], bool)
        return np.asarray(np.array([*map(self.cell, meanings)], np.int64)[which] + placed[which] * positions)

    def constants(self, numbers: Any) -> Array:
        values, which = np.unique(numbers, return_inverse=True)
        if len(values) > MOST_MEANINGS:
            return np.zeros(np.shape(numbers), np.int64)
        meanings = [Count(int(value)) if np.isfinite(value) and value == int(value) else None for value in values]
        return self._cells(meanings, which.reshape(np.shape(numbers)))

    def of_key(self, key: Key, shape: Sequence[int]) -> Array:
        meaning = function_of(key, range(key.low, key.high + 1))
        return self._cells([meaning], np.zeros(shape, np.int64), np.arange(key.size).reshape(shape))

    def mapped(self, function: Callable[..., Meaning | None], *operands: Array) -> Array:
        """The function gets the meanings of one element. Those that are functions are of one position."""
        operands = tuple(np.broadcast_arrays(*operands))
        positions = np.maximum.reduce([cells & _POSITION for cells in operands])
        combined, agree = np.zeros(positions.shape, np.int64), np.ones(positions.shape, bool)
        placed = np.array([isinstance(each, Function) for each in self._meanings])
        for cells in operands:
            agree &= ~placed[cells >> _BITS] | (cells & _POSITION == positions)
            pairs = combined << _BITS | cells >> _BITS
            _, firsts, which = np.unique(pairs, return_index=True, return_inverse=True)
            combined = which.reshape(positions.shape)
        if len(firsts) > MOST_MEANINGS:
            return np.zeros(positions.shape, np.int64)
        cases = ([self.meaning(cells.flat[at]) for cells in operands] for at in firsts)
        meanings = [None if None in case else function(*case) for case in cases]
        return np.asarray(self._cells(meanings, combined, positions) * agree)

    def summed(self, cells: Array) -> Count | None:
        meanings, which = self._numbered(cells)
        found = Count()
        for number, meaning in enumerate(meanings):
            positions = cells[which == number] & _POSITION
            if meaning is None:
                return None
            found += Count.of(*meaning, positions) if isinstance(meaning, Function) else meaning * len(positions)
        return found

    def values(self, cells: Array) -> list[int] | None:
        """All that its elements may be, in ascending order."""
        found: set[int] = set()
        for meaning in self._numbered(cells)[0]:
            if meaning is None or (table := tabulated([meaning])) is None:
                return None
            found.update(table[1][0])
        return sorted(found)

    def is_exclusive(self, flags: Array) -> bool:
        """Whether at most one is set along the last dimension, since they ask distinct keys for the same value."""
        (meaning, *others), positions = self._numbered(flags)[0], np.sort(flags & _POSITION)
        if others or not isinstance(meaning, Function) or sum(meaning.values) != 1:
            return False
        runs = positions // meaning.key.distinct
        return bool((runs == runs[..., :1]).all() and np.diff(positions).all())

    def name(self, cells: Array) -> Hashable:
        """Two tensors of one name, in whichever processes, are equal if all their cells say something."""
        numbers, firsts, which = np.unique(cells >> _BITS, return_index=True, return_inverse=True)
        layout = firsts[which].tobytes() + (cells & _POSITION).tobytes()
        return tuple(self._meanings[n] for n in numbers[np.argsort(firsts)]), hashlib.blake2b(layout).digest()

    def packed(self, cells: Array) -> Parcel:
        return cells, {int(number): self._meanings[number] for number in np.unique(cells >> _BITS)}

    def unpacked(self, parcel: Parcel) -> Array:
        cells, meanings = parcel
        return self._cells([*meanings.values()], np.searchsorted([*meanings], cells >> _BITS), cells & _POSITION)
