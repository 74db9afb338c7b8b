"""Says which leaves of the ranks' results must equal which parts of the reference's.

It looks only at structure, shapes and dtypes, so a leaf may be a tensor, an array of expressions or a recorded value.
A tuple is as good as a list, and a number as a tensor with no dimensions.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product
from typing import Any, TypeAlias

from dpverify.parallel.capture.ranks.outcome import Holding, Path, RankResult, Reduction, Runs

Shape: TypeAlias = tuple[Any, ...]  # of integers, or of terms
Part: TypeAlias = tuple[Runs, ...]  # for each dimension, some indices

_AS_ONE = {"float64": "float32", "complex128": "complex64", "int64": "int32"}  # dtypes that count as the same


@dataclass(frozen=True)
class Comparison:
    """The leaves, combined by the reduction if there is one, must equal that part of the expected leaf."""

    path: Path
    rank: int  # the first whose result is wrong if they do not
    ranks: tuple[int, ...]  # whose leaves they are: one, unless there is a reduction
    leaves: tuple[Any, ...]
    reference: int  # which of the references has the expected leaf
    expected: Any
    shape: Shape  # of the whole, as the ranks have it
    part: Part | None = None  # None is all of it
    reduction: Reduction | None = None
    flat: bool = False  # the part is of the expected leaf's elements, in row-major order

    @property
    def key(self) -> tuple[Path, tuple[int, ...], int]:
        """Tells it from the other comparisons of its results."""
        return self.path, self.ranks, self.reference

    def whole_index(self, local: Sequence[int]) -> tuple[int, ...]:
        """Where an element of the leaves is in the expected leaf."""
        if self.part is None:
            return tuple(local)
        index = tuple(_nth(runs, position) for runs, position in zip(self.part, local, strict=True))
        return _unravelled(index[0], self.shape) if self.flat else index

    def local_index(self, whole: Sequence[int]) -> tuple[int, ...] | None:
        """Where an element of the expected leaf is in the leaves; None if they do not hold it."""
        if self.part is None:
            return tuple(whole)
        if self.flat:
            whole = [sum(at * math.prod(self.shape[dim + 1 :]) for dim, at in enumerate(whole))]
        found = [_position(runs, index) for runs, index in zip(self.part, whole, strict=True)]
        return None if None in found else tuple(position or 0 for position in found)


@dataclass(frozen=True)
class Misfit:
    """A difference in structure, shape or dtype, in words."""

    rank: int
    path: Path
    found: str
    expected: str
    unheld: bool = False  # the path is that of a parameter or a buffer which no rank holds
    of_dtype: bool = False


def pair(
    ranks: Sequence[RankResult],
    references: Sequence[RankResult],
    shape_of: Callable[[Any], Shape] = lambda leaf: tuple(getattr(leaf, "shape", ())),
    differ: Callable[[Any, Any], bool] = operator.ne,
) -> list[Comparison] | Misfit:
    """If all of the comparisons hold, then the results are equal: together they take in every element on both sides.

    There is one reference for all ranks, or one for each. A caller whose lengths are symbolic gives a `differ` that
    lets them pass, and must then show that each comparison's `shape` is that of its expected leaf.
    """
    if not ranks or len(references) not in (1, len(ranks)):
        raise ValueError(f"{len(ranks)} ranks cannot be paired with {len(references)} references")
    pairing = _Pairing(ranks, references, shape_of, differ)
    try:
        return pairing.comparisons()
    except _Unpaired as error:
        return error.misfit


class _Unpaired(Exception):
    def __init__(self, misfit: Misfit) -> None:
        self.misfit = misfit


class _Pairing:
    def __init__(
        self,
        ranks: Sequence[RankResult],
        references: Sequence[RankResult],
        shape_of: Callable[[Any], Shape],
        differ: Callable[[Any, Any], bool],
    ) -> None:
        self._ranks, self._references, self._shape_of, self._differ = ranks, references, shape_of, differ
        self._leaves = [dict(result_leaves(rank.result)) for rank in ranks]

    def comparisons(self) -> list[Comparison]:
        for rank, ours in enumerate(self._ranks):
            self._walk(rank, ours.result, self._references[rank % len(self._references)].result, ())
        found: list[Comparison] = []
        for number, reference in enumerate(self._references):
            served = range(len(self._ranks)) if len(self._references) == 1 else [number]
            for path, expected in result_leaves(reference.result):
                found += self._of_leaf(path, number, expected, self._holders(path, served, expected))
        return sorted(found, key=lambda comparison: comparison.rank)

    def _walk(self, rank: int, ours: Any, theirs: Any, path: Path) -> None:
        """Raises _Unpaired where the containers differ. Of a module's names, a rank may have only some."""
        reference = self._references[rank % len(self._references)]
        if isinstance(ours, dict) and isinstance(theirs, dict):
            of_module = bool(path) and path[:-1] in self._ranks[rank].modules & reference.modules
            if of_module and (extra := [name for name in ours if name not in theirs]):
                raise _Unpaired(Misfit(rank, (*path, extra[0]), "there", "no such name"))
            keys: Iterable[Any] | None = ours if of_module or ours.keys() == theirs.keys() else None
        elif isinstance(ours, list) and isinstance(theirs, list):
            keys = range(len(ours)) if len(ours) == len(theirs) else None
        else:
            keys = None if isinstance(ours, dict | list) or isinstance(theirs, dict | list) else ()
        if keys is None:
            raise self._misfit(rank, path, ours, theirs)
        for key in keys:
            self._walk(rank, ours[key], theirs[key], (*path, key))

    def _holders(self, path: Path, served: Sequence[int], expected: Any) -> list[int]:
        """The ranks whose leaves speak for these ranks: their own, those of a DTensor's mesh, or another stage's."""
        holders = {rank for rank in served if path in self._leaves[rank]}
        if not holders:
            holders = {rank for rank, leaves in enumerate(self._leaves) if path in leaves}
        if not holders:
            raise _Unpaired(Misfit(served[0], path, "on no rank", self._words(expected), unheld=True))
        meshes = {holding.mesh for rank in holders if (holding := self._ranks[rank].holdings.get(path))}
        peers = {peer for mesh in meshes for peer in mesh if peer < len(self._ranks) and path in self._leaves[peer]}
        return sorted(holders | peers)

    def _of_leaf(self, path: Path, reference: int, expected: Any, holders: Sequence[int]) -> list[Comparison]:
        found: dict[tuple[int, ...], Comparison] = {}
        for rank in holders:
            leaf, holding = self._leaves[rank][path], self._ranks[rank].holdings.get(path)
            if leaf is None or expected is None:
                if leaf is not expected:
                    raise self._misfit(rank, path, leaf, expected)
                continue
            shape, wanted = holding.shape if holding else self._shape_of(leaf), self._shape_of(expected)
            if len(shape) != len(wanted) or any(map(self._differ, shape, wanted)):
                raise self._misfit(rank, path, leaf, expected)
            self._require_dtype(rank, reference, path)
            if holding is None:
                found[rank,] = Comparison(path, rank, (rank,), (leaf,), reference, expected, shape)
            elif self._holds_some(rank, path, holding):
                members = holding.reduction.ranks if holding.reduction else (rank,)
                if members not in found:
                    leaves = tuple(self._addend(rank, member, path, holding) for member in members)
                    part = None if holding.runs == tuple(((0, size),) for size in shape) else holding.runs
                    found[members] = Comparison(
                        path, rank, members, leaves, reference, expected, shape, part, holding.reduction, holding.flat
                    )
        parts = [comparison.part for comparison in found.values()]
        if expected is not None and None not in parts:
            holding = self._ranks[holders[0]].holdings[path]
            whole = (math.prod(holding.shape),) if holding.flat else holding.shape
            if (gap := _gap(whole, frozenset(part for part in parts if part))) is not None:
                words = f"a DTensor of which no rank holds the element {list(gap)}"
                raise _Unpaired(Misfit(holders[0], path, words, self._words(expected)))
            if not found:  # nothing shows the caller the shape, so it must be the same as it stands
                self._require_shape(holders[0], path, whole, expected)
        return list(found.values())

    def _require_dtype(self, rank: int, reference: int, path: Path) -> None:
        ours, theirs = self._ranks[rank].dtypes.get(path), self._references[reference].dtypes.get(path)
        if ours and theirs and _AS_ONE.get(ours, ours) != _AS_ONE.get(theirs, theirs):
            raise _Unpaired(Misfit(rank, path, f"a tensor of {ours}", f"one of {theirs}", of_dtype=True))

    def _require_shape(self, rank: int, path: Path, shape: Shape, expected: Any) -> None:
        if not all(isinstance(size, int) for size in self._shape_of(expected)):
            raise _Unpaired(Misfit(rank, path, _shaped(shape), self._words(expected)))

    def _holds_some(self, rank: int, path: Path, holding: Holding) -> bool:
        """Raises _Unpaired if the local tensor is not as large as the placements say."""
        if holding.runs is None:
            return False
        local = self._shape_of(self._leaves[rank][path])
        wanted = tuple(sum(length for _, length in runs) for runs in holding.runs)
        plain = all(isinstance(size, int) for size in local)
        if not plain or (local != wanted and not (0 in local and 0 in wanted)):
            words = f"a DTensor with a local shape of {local}"
            raise _Unpaired(Misfit(rank, path, words, f"a part of shape {wanted} for that rank"))
        return 0 not in wanted

    def _addend(self, rank: int, member: int, path: Path, holding: Holding) -> Any:
        theirs = self._ranks[member].holdings.get(path) if member < len(self._ranks) else None
        if theirs != holding or not self._holds_some(member, path, holding):
            words = f"a partial DTensor, of which rank {member} returns no matching part"
            raise _Unpaired(Misfit(rank, path, words, _shaped(holding.shape)))
        return self._leaves[member][path]

    def _misfit(self, rank: int, path: Path, ours: Any, theirs: Any) -> _Unpaired:
        holding = self._ranks[rank].holdings.get(path)
        found = _shaped(holding.shape) if holding else self._words(ours, path in self._ranks[rank].modules)
        reference = self._references[rank % len(self._references)]
        return _Unpaired(Misfit(rank, path, found, self._words(theirs, path in reference.modules)))

    def _words(self, value: Any, is_module: bool = False) -> str:
        if is_module:
            return "a module"
        if isinstance(value, dict):
            return f"a dict with the keys {sorted(value, key=repr)}"
        if isinstance(value, list):
            return f"a sequence of length {len(value)}"
        return "None" if value is None else _shaped(self._shape_of(value))


def _shaped(shape: Shape) -> str:
    return f"a tensor of shape {shape}" if shape else "a number"


def result_leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from result_leaves(item, (*path, key))
    else:
        yield path, value


@lru_cache(maxsize=256)
def _gap(shape: tuple[int, ...], parts: frozenset[Part]) -> tuple[int, ...] | None:
    """The first element that is in none of the parts. Between two neighbouring ends of runs, all indices are alike."""
    starts = []
    for dim, size in enumerate(shape):
        ends = {0, size, *(end for part in parts for start, n in part[dim] for end in (start, start + n))}
        starts.append([start for start, _ in pairwise(sorted(ends))])
    covered: set[tuple[int, ...]] = set()
    for part in parts:
        inside = zip(part, starts, strict=True)
        covered.update(product(*([at for at in each if _position(runs, at) is not None] for runs, each in inside)))
    return next((corner for corner in product(*starts) if corner not in covered), None)


def _unravelled(position: int, shape: Shape) -> tuple[int, ...]:
    return tuple(position // math.prod(shape[dim + 1 :]) % size for dim, size in enumerate(shape))


def _nth(runs: Runs, position: int) -> int:
    for start, length in runs:
        if position < length:
            return start + position
        position -= length
    raise IndexError(position)


def _position(runs: Runs, index: int) -> int | None:
    before = 0
    for start, length in runs:
        if start <= index < start + length:
            return before + index - start
        before += length
    return None
