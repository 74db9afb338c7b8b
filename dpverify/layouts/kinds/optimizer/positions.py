"""Tests that one operation gives a coordinate the same bits in a long array as in a very short one.

A stand-in has one length, but libraries treat short arrays differently: they leave vectorised loops, add in another
order, and cannot infer a shape from nothing. So each operation is also run for real, on awkward and ordinary values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dpverify.base.errors import Unmodelled
from dpverify.layouts.kinds.optimizer.paths import FIXED, LENGTH, current, refuse

_AWKWARD = (0.0, -0.0, 0.0, -0.0, np.inf, -np.inf, np.nan, 0.5, 2.0, -1.0, 1.0)
_SINGLY, _IN_THREES = 200, 400  # the first are awkward; three is below the width of any vectorised loop
_WHOLE = _SINGLY + 3 * _IN_THREES


class Sample:
    """Values for an operation's operands, at some of the coordinates."""

    def __init__(self) -> None:
        self.window = slice(0, _WHOLE)
        self._random = np.random.default_rng(0)
        self._values: dict[int, Any] = {}

    @property
    def length(self) -> int:
        return int(self.window.stop - self.window.start)

    def of(self, operand: object, shape: Sequence[int], kind: str) -> Any:
        """A fresh array for an operand whose shadow has this shape. `kind` is as in NumPy's dtypes."""
        axis = next((axis for axis, size in enumerate(shape) if size > FIXED), None)
        if id(operand) not in self._values:
            full = [_WHOLE if size > FIXED else size for size in shape]
            values = np.asarray(
                self._random.uniform(0.1, 0.9, full) if axis is None else self._random.normal(1, 2, full)
            )
            if axis is not None:
                first = np.moveaxis(values, axis, 0)[:_SINGLY]
                first[...] = self._random.choice(_AWKWARD, first.shape)
            self._values[id(operand)] = values if kind == "f" else values > 0.5 if kind == "b" else 1 + (values > 0.5)
        return np.array(self._values[id(operand)][(*[slice(None)] * (axis or 0), ... if axis is None else self.window)])


def require_same_everywhere(
    name: str, signature: str, lengths: Sequence[int], run: Callable[[Sample], list[Any]], computes: bool = True
) -> None:
    """`run` gives the operation's results as arrays. `lengths` are those of its operands' long axes."""
    if not lengths or signature in current().tested:
        return
    sample = Sample()
    whole = [np.asarray(result, dtype=float) for result in run(sample)]
    for sample.window in _windows(any(length != LENGTH for length in lengths), computes):
        where = {0: "no coordinates", 1: "one coordinate", 3: "three coordinates"}[sample.length]
        try:
            parts = run(sample)
        except Unmodelled:
            raise
        except Exception:
            refuse(f"{name} raises on a slice or a selection of {where}")
        for all_of_it, part in zip(whole, parts, strict=True):
            expected = all_of_it[tuple(sample.window if size == _WHOLE else slice(None) for size in all_of_it.shape)]
            if np.shape(part) != np.shape(expected):
                refuse(f"{name} gives another shape on a slice or a selection of {where}")
            if _bits(part) != _bits(expected):
                refuse(f"{name} gives other bits on a slice of {where} than on a long one, on this machine")
    current().tested.add(signature)


def _windows(may_be_empty: bool, computes: bool) -> Iterator[slice]:
    yield from [slice(0, 0)] * may_be_empty
    yield from (slice(at, at + 1) for at in range(_SINGLY if computes else 2))
    yield from (slice(at, at + 3) for at in range(_SINGLY, _WHOLE if computes else _SINGLY + 1, 3))


def _bits(values: Any) -> str:
    """Tells the two zeros apart, and no two NaNs."""
    return repr(np.asarray(values, dtype=float).tolist())


def mapped(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """Arguments, with `leaf` applied to all that is not a list, a tuple or a dict."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(mapped(item, leaf) for item in value)
    return {key: mapped(item, leaf) for key, item in value.items()} if type(value) is dict else leaf(value)
