"""Finds where a rank's result differs from the reference's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from dpverify.parallel.capture.ranks.outcome import Path
from dpverify.parallel.capture.ranks.values import leaves
from dpverify.parallel.runs.pairing import Comparison

_REDUCTIONS: Mapping[str, Callable[[Any], Any]] = {  # along the first dimension
    "sum": lambda parts: parts.sum(0),
    "product": lambda parts: parts.prod(0),
    "max": lambda parts: parts.amax(0),
    "min": lambda parts: parts.amin(0),
    "norm": lambda parts: parts.square().sum(0).sqrt(),
}


@dataclass(frozen=True)
class Difference:
    path: Path
    index: tuple[int, ...] | None  # an element of the reference's leaf; None if structure or shape differs
    found: Any  # the two elements as numbers, or else the two structures in words
    expected: Any
    of_dtype: bool = False

    @property
    def cell(self) -> str:
        element = f"[{', '.join(map(str, self.index))}]" if self.index else ""
        return "result" + "".join(f"[{key!r}]" for key in self.path) + element


def as_tensor(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return leaf
    exact = isinstance(leaf, int) and -(2**63) <= leaf < 2**63
    return torch.tensor(leaf if exact else float(leaf), dtype=torch.int64 if exact else torch.float64)


def has_numbers(result: Any) -> bool:
    """Whether there is an element to compare with."""
    return any(leaf is not None and not bool(as_tensor(leaf).isnan().all()) for _, leaf in leaves(result))


def sides(comparison: Comparison) -> tuple[Any, Any]:
    """What the ranks have, and the part of the reference's leaf that it must equal."""
    found, expected = as_tensor(comparison.leaves[0]), as_tensor(comparison.expected)
    if reduction := comparison.reduction:
        found = _REDUCTIONS[reduction.operation](torch.stack(comparison.leaves))
        if reduction.divisor > 1:
            found = found / reduction.divisor
    if comparison.flat:
        expected = expected.flatten()
    for dim, runs in enumerate(comparison.part or ()):
        expected = torch.cat([expected.narrow(dim, start, length) for start, length in runs], dim)
    return found, expected


def locate(comparisons: Iterable[Comparison], rank: int, difference: Difference) -> tuple[Comparison, tuple[int, ...]]:
    """The comparison that takes in the element, and its index in the leaves. Raises LookupError if there is none."""
    for each in comparisons:
        if (each.rank, each.path) != (rank, difference.path) or difference.index is None:
            continue
        if len(each.shape) == len(difference.index) and (index := each.local_index(difference.index)) is not None:
            return each, index
    raise LookupError(difference.cell)


def elements(comparisons: Iterable[Comparison], rank: int, difference: Difference) -> tuple[Any, Any]:
    """The two values that another run has where this difference was. Raises LookupError if it has none."""
    comparison, index = locate(comparisons, rank, difference)
    found, expected = sides(comparison)
    return found[index].item(), expected[index].item()


def numerical(comparisons: Iterable[Comparison], tolerance: float, most: int = 1) -> Iterator[tuple[int, Difference]]:
    """The first elements of each leaf that differ by more than a part of its greatest, each with its rank.

    An element at which the reference has a NaN is not compared.
    """
    for comparison in comparisons:
        a, b = sides(comparison)
        if not a.numel() or (a.dtype == b.dtype and torch.equal(a, b)):
            continue
        if a.is_complex() or b.is_complex() or a.is_floating_point() or b.is_floating_point():
            wide = torch.complex128 if a.is_complex() or b.is_complex() else torch.float64
            a_wide, b_wide = a.to(wide), b.to(wide)
            size = b_wide.abs().nan_to_num(0, 0, 0)
            near = (a_wide - b_wide).abs() <= tolerance * (size + size.max() / 16)
            differs = ~(near | (a_wide == b_wide) | b_wide.isnan())
        else:
            differs = a.long() != b.long()
        flat = differs.flatten()
        for _ in range(most):
            position = int(flat.view(torch.uint8).argmax())
            if not flat[position]:
                break
            flat[position] = False
            index = tuple(position // math.prod(a.shape[d + 1 :]) % a.shape[d] for d in range(a.dim()))
            whole = comparison.whole_index(index)
            yield comparison.rank, Difference(comparison.path, whole, a[index].item(), b[index].item())
