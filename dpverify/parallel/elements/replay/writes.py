"""Shadow memory at symbolic sizes: the writes to each storage, in order. A read is a choice on the address."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import Strided, count, plain
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, Index, known
from dpverify.parallel.capture.recording.events import View
from dpverify.parallel.ops.meanings.arrays import Array, Position, Step, branch
from dpverify.parallel.ops.meanings.views import locator

_LISTED = 256  # an array of fixed shape and at most so many elements is worked out element by element


class _Write:
    def __init__(self, step: Step, layout: Strided, array: Array) -> None:
        self.layout, self.array, self.locate = layout, shared(array), locator(step, layout)


def shared(array: Array) -> Array:
    """The same array, with one expression for all its elements, so that reading it often costs no more."""
    elements = known(count(array.shape))
    if elements is not None and all(isinstance(size, int) for size in array.shape) and elements <= _LISTED:
        return Array.listed(array.shape, array.cells(), array.dtype)
    variables = {at: ex.fresh_variable() for at, size in enumerate(array.shape) if known(size) != 1}
    body = array[tuple(variables.get(at, 0) for at in range(len(array.shape)))]
    return Array(array.shape, lambda index: ex.let(body, {v: index[at] for at, v in variables.items()}), array.dtype)


class Writes:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._dtypes: dict[int, Any] = {}
        self._writes: dict[int, tuple[_Write, ...]] = {}

    def _history(self, view: View) -> tuple[_Write, ...]:
        if self._dtypes.setdefault(view.storage, view.dtype) is not view.dtype:
            raise Unmodelled("memory that is viewed as two types is modelled only at fixed sizes")
        return self._writes.get(view.storage, ())

    def read(self, view: View) -> Array:
        history, layout = self._history(view), view.layout
        if history and history[-1].layout == layout:
            return Array(layout.shape, history[-1].array.__getitem__, view.dtype)
        if not history:
            raise Unmodelled("a tensor that no recorded operation made is not modelled")

        def element(index: Position, earlier: Sequence[_Write] = history) -> Expr:
            last = earlier[-1]
            if last.layout == layout:
                return last.array[index]
            inside, position = last.locate(layout.address(index))
            if len(earlier) == 1:  # the first write made the storage, and no view reaches beyond that
                return last.array[position]
            return branch(inside, lambda: last.array[position], lambda: element(index, earlier[:-1]))

        return Array(layout.shape, element, view.dtype)

    def write(self, view: View, array: Array) -> None:
        history, layout = self._history(view), view.layout
        if history and known(count(layout.shape)) == 0:
            return
        if history and layout.is_dense and _span(layout) == _span(history[0].layout):
            history = ()
        kept = tuple(write for write in history if write.layout != layout or write is history[0])
        if history and history[0].layout == layout:
            kept = ()
        self._writes[view.storage] = (*kept, _Write(self._step, layout, array))

    def resize(self, number: int, size: int) -> None:
        raise Unmodelled("resizing a storage is modelled only at fixed sizes")


def _span(layout: Strided) -> tuple[Index, Index]:
    return plain(layout.offset), count(layout.shape)
