"""Finds where a rank's result differs from the reference's."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from dpverify.parallel.capture.ranks.values import leaves


@dataclass(frozen=True)
class Difference:
    path: tuple[Any, ...]  # the keys and positions that lead to a part of the result
    index: tuple[int, ...] | None  # an element of that part; None if its structure or its shape is what differs
    found: Any  # the two elements as numbers, or else the two structures in words
    expected: Any

    @property
    def cell(self) -> str:
        element = f"[{', '.join(map(str, self.index))}]" if self.index else ""
        return "result" + "".join(f"[{key!r}]" for key in self.path) + element


def as_tensor(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return leaf
    exact = isinstance(leaf, int) and -(2**63) <= leaf < 2**63
    return torch.tensor(leaf if exact else float(leaf), dtype=torch.int64 if exact else torch.float64)


def is_finite(result: Any) -> bool:
    return all(leaf is None or bool(as_tensor(leaf).isfinite().all()) for _, leaf in leaves(result))


def element(result: Any, path: tuple[Any, ...], index: tuple[int, ...]) -> Any:
    """Raises LookupError if the result has no such element."""
    leaf = dict(leaves(result))[path]
    if leaf is None:
        raise LookupError(path)
    return as_tensor(leaf)[index].item()


def structural(found: Any, expected: Any, path: tuple[Any, ...] = ()) -> Difference | None:
    """The first difference in structure or shape. A tuple is as good as a list, and a number as a 0-d tensor."""
    same_keys = not isinstance(found, dict) or not isinstance(expected, dict) or found.keys() == expected.keys()
    if _structure(found) != _structure(expected) or not same_keys:
        return Difference(path, None, _structure(found), _structure(expected))
    keys = expected if isinstance(expected, dict) else range(len(expected)) if isinstance(expected, list) else ()
    return next(filter(None, (structural(found[key], expected[key], (*path, key)) for key in keys)), None)


def _structure(value: Any) -> str:
    if isinstance(value, dict):
        return f"a dict with the keys {sorted(value, key=repr)}"
    if isinstance(value, list):
        return f"a sequence of length {len(value)}"
    if isinstance(value, torch.Tensor) and value.dim():
        return f"a tensor of shape {tuple(value.shape)}"
    return "None" if value is None else "a number"


def numerical(found: Any, expected: Any, tolerance: float, most: int = 1) -> Iterator[Difference]:
    """The first elements of each leaf that differ by more than a part of its greatest, given equal structures."""
    mine = dict(leaves(found))
    for path, leaf in leaves(expected):
        if leaf is None:
            continue
        a, b = as_tensor(mine[path]), as_tensor(leaf)
        if not a.numel() or (a.dtype == b.dtype and torch.equal(a, b)):
            continue
        if a.is_complex() or b.is_complex() or a.is_floating_point() or b.is_floating_point():
            wide = torch.complex128 if a.is_complex() or b.is_complex() else torch.float64
            size = b.to(wide).abs()
            differs = ~((a.to(wide) - b.to(wide)).abs() <= tolerance * (size + size.max() / 16))
        else:
            differs = a.long() != b.long()
        flat = differs.flatten()
        for _ in range(most):
            position = int(flat.view(torch.uint8).argmax())
            if not flat[position]:
                break
            flat[position] = False
            index = tuple(position // math.prod(a.shape[d + 1 :]) % a.shape[d] for d in range(a.dim()))
            yield Difference(path, index, a[index].item(), b[index].item())
