"""What each operation on integers makes of their cells. One that has no rule here gives cells that say nothing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.fake.storages import CPU, FACTORIES
from dpverify.parallel.capture.recording.events import items_of
from dpverify.parallel.capture.rows.cells import MOST_MEANINGS, Cells, Function, Meaning, elementwise
from dpverify.parallel.capture.rows.counts import Array, Count
from dpverify.parallel.graph.operations import Operation, View

_FILLS = {"zeros": 0, "zero": 0, "ones": 1}
_PICKS = ("topk", "max.dim", "min.dim", "sort", "argmax", "argmin")  # whose last output is an index along a dimension
_MOST_TRIED = 2**16  # combinations of values


def fits(meaning: Meaning | None, dtype: Any) -> bool:
    """Whether the type holds it exactly."""
    if meaning is None or dtype.is_complex:
        return False
    ends = meaning.values if isinstance(meaning, Function) else (meaning.low, meaning.high)
    if dtype.is_floating_point:
        return bool(max(map(abs, ends)) * torch.finfo(dtype).eps <= 2)
    low, high = (0, 1) if dtype is torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return bool(low <= min(ends) and max(ends) <= high)


def added(first: Meaning, second: Meaning) -> Meaning | None:
    if isinstance(first, Count) and isinstance(second, Count):
        return first + second
    return elementwise(lambda a, b: [x + y for x, y in zip(a, b, strict=True)], first, second)


class Counting:
    """One recorded operation. Torch's dispatch modes must be off."""

    def __init__(self, cells: Cells, event: Operation, output: int, read: Callable[[View], Array]) -> None:
        view = event.outputs[output]
        assert view is not None
        self._cells, self._event, self._output, self._view, self._read = cells, event, output, view, read
        self._packet, _, overload = event.name.partition(".")
        self._operation: Any = None if "::" in event.name else getattr(getattr(torch.ops.aten, self._packet), overload)
        self._operands = [item for item in event.args if isinstance(item, View)]

    def cells(self) -> Array | None:
        event, dtype = self._event, self._view.dtype
        if self._operation is None or any(isinstance(item, Expr) for item in items_of([event.args])):
            return None
        found: Array | None
        name = self._packet.removeprefix("new_").removesuffix("_like")
        if name in _FILLS or name in ("full", "fill") and not isinstance(event.args[-1], View):
            found = self._cells.constants(_FILLS.get(name, event.args[-1]))
        elif rule := _RULES.get(event.name):
            found = rule(self, *event.args, **event.kwargs)
        else:
            found = self._cells.mapped(self._element, *map(self._read, self._operands)) if self._is_pointwise else None
        if found is None:
            return None
        exact = self._cells.mapped(lambda meaning: meaning if fits(meaning, dtype) else None, np.asarray(found))
        return np.broadcast_to(exact, self._view.shape)

    def bounds(self) -> tuple[int, int, int] | None:
        """For a new key: its lowest and its highest value, and how many neighbours are distinct."""
        event, packet, view = self._event, self._packet, self._view
        if (event.name in _PICKS or packet in _PICKS) and self._output == len(event.outputs) - 1:
            shape, dim = event.args[0].shape or (1,), self._argument("dim")
            along_rows = packet == "topk" and dim % len(shape) == len(shape) - 1 and view.shape
            return 0, (math.prod(shape) if dim is None else shape[dim]) - 1, view.shape[-1] if along_rows else 1
        if view.dtype.is_floating_point:
            return None
        if packet == "remainder" and type(event.args[1]) is int and fits(Count(event.args[1]), view.dtype):
            return 0, event.args[1] - 1, 1
        values = None
        if packet in ("gather", "index", "index_select"):
            values = self._cells.values(self._read(event.args[0]))
        elif self._is_pointwise:
            choices = [self._cells.values(self._read(each)) or [] for each in self._operands]
            if 0 < math.prod(map(len, choices)) <= _MOST_TRIED:
                values = self._computed(*zip(*itertools.product(*choices), strict=True))
        return (min(values), max(values), 1) if values else None

    def _argument(self, name: str) -> Any:
        arguments = self._operation._schema.arguments
        at = next(at for at, each in enumerate(arguments) if each.name == name)
        given = self._event.args
        return given[at] if at < len(given) else self._event.kwargs.get(name, arguments[at].default_value)

    @property
    def _is_pointwise(self) -> bool:
        """On integers alone, since the provers take floats as reals."""
        event = self._event
        if self._operation is None or not self._operands or len(event.outputs) > 1:
            return False
        plain = all(type(item) in (View, int, bool, str, type(None)) for item in (*event.args, *event.kwargs.values()))
        whole = not any(view.dtype.is_floating_point for view in (*self._operands, self._view))
        return plain and whole and (torch.Tag.pointwise in self._operation.tags or self._packet in _POINTWISE)

    def _computed(self, *tables: Sequence[int]) -> list[int]:
        """By torch's kernel. An operand with no dimensions must keep its lesser say in the type."""
        found: list[int] = []
        for at in [slice(None)] if all(view.shape for view in self._operands) else range(len(tables[0])):
            tensors = (
                FACTORIES.tensor(table[at], dtype=view.dtype, device=CPU).reshape([-1] if view.shape else [])
                for table, view in zip(tables, self._operands, strict=True)
            )
            args = [next(tensors) if isinstance(item, View) else item for item in self._event.args]
            try:
                result = torch._C.TensorBase.to(self._operation(*args, **self._event.kwargs), self._view.dtype)
            except RuntimeError:  # as on a division by 0
                return []
            found += map(int, torch._C.TensorBase.tolist(result.flatten()))
        return found

    def _element(self, *meanings: Meaning) -> Meaning | None:
        if all(isinstance(each, Count) for each in meanings) and any(getattr(each, "terms", 0) for each in meanings):
            given = iter(meanings)
            return self._linear(*(next(given) if isinstance(item, View) else item for item in self._event.args))
        try:
            return elementwise(self._computed, *meanings)
        except IndexError:  # the kernel raised
            return None

    def _linear(self, *args: Any) -> Count | None:
        same = all(view.dtype is self._view.dtype for view in self._operands)
        if self._event.kwargs or not same or len(args) != 2 or not all(isinstance(a, Count | int) for a in args):
            return None
        first, second = (Count(int(each)) if isinstance(each, int) else each for each in args)
        if self._packet == "mul" and not (first.terms and second.terms):
            return first * second.constant if first.terms else second * first.constant
        return {"add": first + second, "sub": first - second}.get(self._packet)

    def _addends(self, x: View) -> Array:
        """Each is converted before it is added. In floats, none may be negative, so that no partial sum is rounded."""
        dtype = self._view.dtype

        def kept(meaning: Meaning) -> Meaning | None:
            low = min(meaning.values) if isinstance(meaning, Function) else meaning.low
            return meaning if fits(meaning, dtype) and (low >= 0 or not dtype.is_floating_point) else None

        return self._cells.mapped(kept, self._read(x))

    def _sum(self, x: View, dims: Any = None, *_: Any, **__: Any) -> Array | None:
        if (outputs := math.prod(self._view.shape)) > MOST_MEANINGS or not x.shape:
            return None
        dims = list(dims or range(len(x.shape)))
        rows = np.moveaxis(self._addends(x), dims, range(-len(dims), 0)).reshape(outputs, -1)
        return np.array([self._cells.cell(self._cells.summed(row)) for row in rows]).reshape(self._view.shape)

    def _cumsum(self, x: View, dim: int, **_: Any) -> Array | None:
        if math.prod(x.shape) > MOST_MEANINGS or not x.shape:
            return None
        parts = np.moveaxis(self._addends(x), dim, 0)
        sums = itertools.accumulate(parts, lambda a, b: self._cells.mapped(added, np.asarray(a), np.asarray(b)))
        return np.stack(list(sums), dim)

    def _tally(self, base: View, dim: int, index: View, source: View) -> Array | None:
        """Each position of a row gets the sum of the addends whose index it is."""
        if len(base.shape) != 1 or len(index.shape) != 1 or base.shape[0] > MOST_MEANINGS:
            return None
        cells, places, addends = self._cells, self._read(index), self._addends(source)[: index.shape[0]]

        def share(at: int) -> int:
            def chosen(keys: Sequence[int], values: Sequence[int]) -> list[int]:
                return [value * (key == at) for key, value in zip(keys, values, strict=True)]

            return cells.cell(cells.summed(cells.mapped(lambda *both: elementwise(chosen, *both), places, addends)))

        return cells.mapped(added, self._addends(base), np.array([*map(share, range(base.shape[0]))]))

    def _scatter(self, base: View, dim: int, index: View, value: Any) -> Array | None:
        """One position of each row is set, as in one_hot."""
        dim %= max(len(base.shape), 1)
        if index.shape != (*base.shape[:dim], 1, *base.shape[dim + 1 :]) or value != int(value):
            return None
        own = np.arange(base.shape[dim]).reshape(-1, *[1] * (len(base.shape) - dim - 1))

        def put(*tables: Sequence[int]) -> list[int]:
            return [int(value) if at == here else old for old, at, here in zip(*tables, strict=True)]

        operands = self._read(base), self._read(index), self._cells.constants(own)
        return self._cells.mapped(lambda *meanings: elementwise(put, *meanings), *operands)

    def _taken(self, x: View, dim: int, index: View) -> Array | None:
        """By constant positions, or from a constant row."""
        cells, source, places = self._cells, self._read(x), self._read(index)
        bounds = cells.values(places)
        if not x.shape or index.dtype.itemsize == 1 or not bounds or not 0 <= bounds[0] <= bounds[-1] < x.shape[dim]:
            return None
        known = np.array([cells.cell(Count(value)) for value in bounds])
        if np.isin(places, known).all():
            order = np.argsort(known)
            return np.take(source, np.array(bounds)[order[np.searchsorted(known, places, sorter=order)]], dim)
        if len(x.shape) > 1 or x.shape[0] > MOST_MEANINGS:
            return None
        row: list[Any] = [cells.meaning(cell) for cell in source]
        if not all(isinstance(each, Count) and not each.terms for each in row):
            return None
        return cells.mapped(lambda at: elementwise(lambda keys: [row[key].constant for key in keys], at), places)

    def _index(self, x: View, indices: Sequence[View | None]) -> Array | None:
        *before, index = indices
        return None if index is None or any(before) else self._taken(x, len(before), index)

    def _joined(self, join: Callable[..., Any], parts: Sequence[View], dim: int = 0) -> Array | None:
        return join([*map(self._read, parts)], dim) if all(math.prod(part.shape) for part in parts) else None


_POINTWISE = ("floor_divide", "masked_fill")
_RULES: Mapping[str, Callable[..., Any]] = {
    **dict.fromkeys(("clone.default", "_to_copy.default"), lambda step, x, **_: step._read(x)),
    "copy.default": lambda step, _, x, *__: step._read(x) if isinstance(x, View) else None,
    "fill.Tensor": lambda step, _, x: step._read(x),
    **dict.fromkeys(("sum.default", "sum.dim_IntList"), Counting._sum),
    "cumsum.default": Counting._cumsum,
    "scatter_add.default": Counting._tally,
    "index_add.default": lambda step, *args, **options: None if options else step._tally(*args),
    "scatter.value": Counting._scatter,
    "index_select.default": Counting._taken,
    "index.Tensor": Counting._index,
    "cat.default": lambda step, *args: step._joined(np.concatenate, *args),
    "stack.default": lambda step, *args: step._joined(np.stack, *args),
}
