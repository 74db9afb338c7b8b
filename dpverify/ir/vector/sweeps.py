"""Runs sweeps: element-wise operations on strided views, in blocks that stay in the cache."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Words: TypeAlias = NDArray[np.uint64]

BLOCK = 1 << 15  # words that all sweeps together write before any goes on: 256 KiB
_LEAST_SLICE = 256  # words for which one more call into NumPy is worth while
_SHORT = 12  # an innermost axis up to this long costs NumPy more than it costs to loop over it here

_OPERATIONS: dict[str, Callable[..., object]] = {
    "copy": np.copyto,
    "add": lambda to, a, b: np.add(a, b, out=to),
    "divide": lambda to, a, b: np.divide(a, b, out=to),
}


class Sweep(NamedTuple):
    """One command at every position of a box. The views all have the box's shape."""

    op: str
    to: NDArray[Any]
    reads: tuple[NDArray[Any], ...]


def run_sweeps(sweeps: Sequence[Sweep]) -> None:
    """Sweeps of one shape keep their order at each position. No other order is kept.

    Large sweeps advance together along their longest axes, so that those which touch the same cache lines
    (a transposition's rows, the two sides of a guard) fetch them once.
    """
    blocks = sum(sweep.to.size for sweep in sweeps) // BLOCK
    large = []
    for sweep in sweeps:
        operation, views = _OPERATIONS[sweep.op], (sweep.to, *sweep.reads)
        if blocks < 2 or sweep.to.size < blocks * _LEAST_SLICE:
            operation(*views)
        else:
            large += [(operation, lane) for lane in _lanes(views)]
    for block in range(blocks if large else 0):
        for operation, views in large:
            extent = len(views[0])
            part = slice(extent * block // blocks, extent * (block + 1) // blocks)
            operation(*[view[part] for view in views])


def _lanes(views: tuple[NDArray[Any], ...]) -> list[tuple[NDArray[Any], ...]]:
    """The views with their longest axis first, and taken apart along a short axis that would be NumPy's innermost."""
    longest = int(np.argmax(views[0].shape))
    views = tuple(np.moveaxis(view, longest, 0).squeeze() for view in views)
    innermost = int(np.argmin(np.abs(views[0].strides)))
    if innermost == 0 or views[0].shape[innermost] > _SHORT:
        return [views]
    return list(zip(*[np.moveaxis(view, innermost, 0) for view in views], strict=True))
