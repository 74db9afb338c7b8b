"""Holds each expression against the value that torch computed beside it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra.evaluate import sample
from dpverify.parallel.algebra.expressions import Expr, Place, Sort


class Disagreement(Unmodelled):
    """A meaning is wrong, or something wrote to a tensor unseen."""


def check(cells: Sequence[Expr], values: Sequence[Any], dtype: Any, what: str, place: Place) -> None:
    """Each cell then takes torch's value as its sample, so that rounding does not add up."""
    tolerance = 0.0 if not dtype.is_floating_point else 1e-4 if dtype.itemsize >= 4 else 4 * torch.finfo(dtype).eps
    for cell, real in zip(cells, values, strict=True):
        if cell.op == "byte":
            continue
        ours = sample(cell)
        if (
            ours != real
            and not abs(ours - real) <= tolerance * abs(real)
            and not _excused(cell, real, dtype, tolerance)
        ):
            raise Disagreement(f"{what} gives {real:.7g} where its model gives {ours:.7g}", *place)
        if cell.op != "const":
            cell.sample, cell.place = real, cell.place or place


def _excused(cell: Expr, real: Any, dtype: Any, tolerance: float) -> bool:
    """Whether unwritten memory, cancellation, overflow, underflow or a near tie explains the difference."""
    ours, parts = sample(cell), list(_parts(cell))
    if ours != ours and real != real:
        return True
    if any(part.op == "cell" and part.place is None and not part.data[0].given for part in parts):
        return True
    reals = [abs(sample(part)) for part in parts if math.isfinite(sample(part))]
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        if (
            any(size > limits.max / 2 for size in reals)
            or abs(ours - real) <= tolerance * max(reals, default=0) + limits.tiny
        ):
            return True
        if any(0 < size < limits.tiny for size in reals) and abs(ours - real) <= math.sqrt(limits.tiny):
            return True  # squares vanished inside the kernel, as in the norm of very small numbers
    compared = (part.args for part in parts if part.op in ("less", "equal") and part.args[0].sort is Sort.REAL)
    return any(0 < abs(sample(a) - sample(b)) <= 1e-6 * abs(sample(a)) for a, b in compared)


def _parts(cell: Expr) -> Iterator[Expr]:
    """Those that this operation made, and its operands. Of a choice, only the side that was chosen."""
    waiting, seen = [cell], {cell}
    while waiting:
        yield (part := waiting.pop())
        if part.place is None:
            args = (part.args[0], part.args[1 if sample(part.args[0]) else 2]) if part.op == "if" else part.args
            new = [arg for arg in dict.fromkeys(args) if arg not in seen]
            seen.update(new)
            waiting += new
