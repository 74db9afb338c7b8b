"""The values that meanings take and give, and what a meaning may ask of the run that it is part of.

A size is an int or a term, and so is an index. A meaning that uses only what is here serves both.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir import terms
from dpverify.ir.strides import plain
from dpverify.ir.terms import Term
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, Index, Sort, known
from dpverify.parallel.algebra.scopes import multiples

Shape: TypeAlias = tuple[Index, ...]
Position: TypeAlias = tuple[Index, ...]
Condition: TypeAlias = "bool | Term"


def same(a: Index, b: Index) -> Condition:
    return a == b if isinstance(a, int) and isinstance(b, int) else terms.eq(a, b)


def both(*conditions: Condition) -> Condition:
    if all(isinstance(each, bool) for each in conditions):
        return all(conditions)
    return terms.all_of(terms.truth(each) if isinstance(each, bool) else each for each in conditions)


def concrete(size: Index, what: str) -> int:
    if (value := known(size)) is None:
        raise Unmodelled(f"{what} is modelled only at fixed sizes")
    return value


def quotient(size: Index, divisor: Index) -> Index:
    """By a divisor that is not 0. A factor cancels, as in (owners * shard) // owners."""
    if isinstance(size, int) and isinstance(divisor, int):
        return size // divisor
    whole = multiples(terms.lift(size), terms.lift(divisor))
    return plain(whole if whole * divisor is terms.lift(size) else size // divisor)


def positions(shape: Sequence[Index], what: str = "this operation") -> Iterator[tuple[int, ...]]:
    return product(*[range(concrete(size, what)) for size in shape])


def unravel(flat: Index, shape: Sequence[Index]) -> Position:
    """The index of the element at a position in row-major order."""
    index: list[Index] = []
    for size in reversed(shape[1:]):
        if known(size) == 0:
            return (0,) * len(shape)
        flat, part = flat // size, flat % size
        index.append(plain(part))
    return (plain(flat), *reversed(index)) if shape else ()


def ravel(index: Position, shape: Sequence[Index]) -> Index:
    flat: Index = 0
    for part, size in zip(index, shape, strict=True):
        flat = flat * size + part
    return plain(flat)


def branch(condition: Condition, then: Callable[[], Expr], otherwise: Callable[[], Expr]) -> Expr:
    """A choice that indices make. Where it is settled, only the chosen side is built."""
    settled = condition if isinstance(condition, bool) else terms.constant(condition)
    if settled is None:
        return ex.choose(ex.lift(condition), then(), otherwise())
    return then() if settled else otherwise()


def select(index: Index, options: Sequence[Callable[[], Expr]]) -> Expr:
    """options[index]()"""
    if (value := known(index)) is not None:
        return options[value]() if 0 <= value < len(options) else ex.ZERO
    result = options[-1]() if options else ex.ZERO
    for at in reversed(range(len(options) - 1)):
        result = ex.choose(ex.lift(same(index, at)), options[at](), result)
    return result


class Array:
    def __init__(self, shape: Sequence[Index], element: Callable[[Position], Expr], dtype: Any = None) -> None:
        self.shape: Shape = tuple(map(plain, shape))
        self.dtype = dtype  # of a tensor that is read; a result takes the dtype that torch gave it
        self._element = element
        self._elements: dict[Position, Expr] = {}
        self._cells: list[Expr] | None = None  # in row-major order

    def __getitem__(self, index: Position) -> Expr:
        if (found := self._elements.get(index)) is None:
            if self._cells and not self._elements:
                self._elements = dict(zip(positions(self.shape), self._cells, strict=True))
                return self[index]
            found = self._elements[index] = self._element(index)
        return found

    @staticmethod
    def of(value: Any, shape: Sequence[Index] = ()) -> Array:
        """A tensor as it is, or a number everywhere."""
        if isinstance(value, Array):
            return value
        if isinstance(value, complex):
            raise Unmodelled("complex numbers are not modelled")
        return Array(shape, lambda _: ex.lift(value))

    @staticmethod
    def listed(shape: Sequence[Index], cells: Sequence[Expr], dtype: Any = None) -> Array:
        def element(index: Position) -> Expr:
            if all(cell is cells[0] for cell in cells):
                return cells[0] if cells else ex.ZERO
            if len(cells) > ex.LONG and known(ravel(index, shape)) is None:
                raise Unmodelled("so long a list of values is modelled only at fixed sizes")
            return select(ravel(index, shape), [partial(ex.lift, cell) for cell in cells])

        made = Array(shape, element, dtype)
        made._cells = list(cells)
        return made

    def map(self, change: Callable[[Expr], Expr]) -> Array:
        return Array(self.shape, lambda index: change(self[index]), self.dtype)

    def flat(self, position: Index) -> Expr:
        if self._cells and isinstance(position, int) and 0 <= position < len(self._cells):
            return self._cells[position]
        return self[unravel(position, self.shape)]

    def cells(self) -> list[Expr]:
        if self._cells is None:
            self._cells = [self[index] for index in positions(self.shape)]
        return self._cells

    def axis(self, dim: int, extra: int = 0) -> int:
        return dim % max(len(self.shape) + extra, 1)


def sort_of(dtype: Any) -> Sort:
    if dtype.is_complex or dtype in (torch.qint8, torch.quint8, torch.qint32):
        raise Unmodelled(f"{dtype} is not modelled")
    return Sort.REAL if dtype.is_floating_point else Sort.BOOL if dtype is torch.bool else Sort.INT


def cast(value: Expr, dtype: Any) -> Expr:
    """The value as a tensor of that type holds it. A float type keeps it, and int64 is taken not to wrap."""
    if dtype.is_floating_point or value.sort is Sort.BOOL or value.op == "byte":
        return value
    if sort_of(dtype) is Sort.BOOL:
        return ex.truth(value)
    if value.sort is Sort.REAL:
        raise Unmodelled("a float becomes an integer in a way that is not modelled")
    return (
        value if dtype is torch.int64 and value.op != "const" else ex.wrap(value, 8 * dtype.itemsize, dtype.is_signed)
    )


class Refused(Unmodelled):
    """The sizes are such that torch raises."""


class Step(ABC):
    """One operation of a run."""

    dtype: Any  # of its first output
    outputs: int  # how many it has

    @abstractmethod
    def holds(self, condition: Condition) -> bool:
        """Whether a condition on sizes holds at the recorded ones. The record then serves only sizes that agree."""

    @abstractmethod
    def pin(self, size: Index) -> int:
        """A size's recorded value, where a list needs one. The record then serves only sizes that agree."""

    @abstractmethod
    def require(self, condition: Callable[[], Expr]) -> None:
        """A condition on the data, without which torch raises."""

    @abstractmethod
    def unknown(self, shape: Sequence[Index], dtype: Any = None) -> Array:
        """Anything at all that the dtype holds, NaN included. Without one, it is that of the first output."""

    def fixed(self, array: Array) -> list[int]:
        """The recorded values of some integers. The record then serves only data that agrees."""
        raise Unmodelled("an operation whose shape or order depends on data is modelled only at fixed sizes")

    def observed(self, output: int) -> Array:
        """What torch gave, as constants. The meaning must make sure, by `fixed` or `assume`, that it always would."""
        raise Unmodelled("an operation whose shape or order depends on data is modelled only at fixed sizes")

    def assume(self, condition: Expr) -> None:
        """The record serves only data that meets this condition, as the recorded data does."""
        raise Unmodelled("an operation whose shape or order depends on data is modelled only at fixed sizes")

    def need(self, condition: Condition) -> None:
        """A condition on sizes, without which torch raises."""
        if not self.holds(condition):
            raise Refused("an operation is given sizes that its model does not accept")

    def need_shape(self, shape: Sequence[Index], wanted: Sequence[Index]) -> None:
        self.need(len(shape) == len(wanted))
        for size, other in zip(shape, wanted, strict=True):
            self.need(same(size, other))

    def broadcast(self, *shapes: Shape) -> Shape:
        result: list[Index] = [1] * max(map(len, shapes))
        for shape in shapes:
            for at, size in enumerate(shape, len(result) - len(shape)):
                if known(result[at]) == 1:
                    result[at] = size
                elif known(size) != 1 and not self.holds(same(size, result[at])) and not self.holds(same(size, 1)):
                    self.need(same(result[at], 1))
                    result[at] = size
        return tuple(result)

    def expanded(self, array: Array, shape: Shape) -> Array:
        if array.shape == shape:
            return array
        skipped = len(shape) - len(array.shape)
        self.need(skipped >= 0)
        kept = [
            self.holds(same(a, b)) if known(a) != 1 else False
            for a, b in zip(array.shape, shape[skipped:], strict=True)
        ]
        for size, keep in zip(array.shape, kept, strict=True):
            self.need(keep or same(size, 1))
        return Array(
            shape,
            lambda at: array[tuple([i if k else 0 for i, k in zip(at[skipped:], kept, strict=True)])],
            array.dtype,
        )

    def elementwise(self, function: Callable[..., Expr], *operands: Any) -> Array:
        arrays = [Array.of(operand) for operand in operands]
        shape = self.broadcast(*[array.shape for array in arrays])
        arrays = [self.expanded(array, shape) for array in arrays]
        return Array(shape, lambda index: function(*[array[index] for array in arrays]))


def _is_short(shape: Sequence[Index]) -> bool:
    return all(isinstance(size, int) and size <= ex.LONG for size in shape)


def fold(shape: Sequence[Index], part: Callable[[Position], Expr], over: Callable[..., Expr] = ex.total) -> Expr:
    """The sum of `part` at every index of the shape; or with `over=greatest`, the maximum."""
    if _is_short(shape) and over is ex.total:
        return ex.add([part(index) for index in positions(shape)])

    def rest(start: Position) -> Expr:
        return part(start) if len(start) == len(shape) else over(shape[len(start)], lambda at: rest((*start, at)))

    return rest(())


def everywhere(array: Array, condition: Callable[[Expr], Expr]) -> Expr:
    if _is_short(array.shape):
        return ex.all_of(map(condition, array.cells()))
    return ex.equal(fold(array.shape, lambda index: ~condition(array[index])), 0)


def or_nan(step: Step, array: Array) -> Array:
    """For a kernel whose order of operations may make NaN of an infinity."""
    spoilt = step.unknown(array.shape, torch.bool)
    return step.elementwise(
        lambda x, flag: x + ex.choose(ex.is_infinite(x), ex.choose(flag, math.nan, 0), 0), array, spoilt
    )


def where_finite(step: Step, array: Array) -> Array:
    """For a kernel that computes the same real function in another way. Where that is not finite, it gives anything."""
    return step.elementwise(lambda x, poison: ex.choose(ex.is_finite(x), x, poison), array, step.unknown(array.shape))


Meaning: TypeAlias = Callable[..., "Array | Sequence[Array | None]"]  # takes a Step, and then the operation's arguments
