"""A record: what one process did with tensors and with the numbers that came out of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from dpverify.ir.evaluate import evaluate
from dpverify.ir.strides import Strided
from dpverify.ir.terms import Term
from dpverify.parallel.algebra.expressions import Expr, Index, Place
from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.graph.collectives import Collective

Values: TypeAlias = Sequence[Any] | None  # what torch held in a view, in row-major order; None if it held no data


@dataclass(frozen=True, slots=True)
class View:
    """A tensor. Storages are numbered in the order in which the process first used them."""

    storage: int
    dtype: Any
    layout: Strided


class Given(NamedTuple):
    view: View
    name: str
    values: Values


class Filled(NamedTuple):
    """The view now holds these numbers, in row-major order."""

    view: View
    cells: Sequence[Any]
    values: Values = None


class Drawn(NamedTuple):
    """Random numbers. Those of one name are the same in every process; with none, they are like no others."""

    view: View
    name: str | None
    flags: bool  # each is 0 or 1
    values: Values


class Operation(NamedTuple):
    name: str  # a row of the table
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    outputs: Sequence[View | None]
    values: Sequence[Values]
    place: Place
    raised: bool = False
    guarded: bool = False  # it is no rank's, and its caller may catch an error that it raises


class Resized(NamedTuple):
    storage: int
    size: int  # in bytes; what lies beyond is lost


class Read(NamedTuple):
    """Python took the view's elements. A `hole` with this name and a position stands for each."""

    view: View
    name: tuple[int, int]


class Branch(NamedTuple):
    """A condition on data, and which way it went."""

    condition: Expr
    taken: bool
    place: Place


class Pin(NamedTuple):
    """Python needed the number itself, so the record holds only where it has this value."""

    number: Expr
    value: int | float
    place: Place
    how: str  # the words for it, such as "float()"


class Issued(NamedTuple):
    call: Collective  # with views for its tensors


class Completed(NamedTuple):
    number: int
    values: Sequence[Values]


Event: TypeAlias = Given | Filled | Drawn | Operation | Resized | Read | Branch | Pin | Issued | Completed


@dataclass
class Record:
    sizes: Mapping[str, int] | None = None  # the values that its symbolic sizes had; None at fixed sizes
    events: list[Event] = field(default_factory=list)
    result: Any = None  # lists and dicts of views, expressions and None
    obstacle: Diagnostic | None = None  # why it proves nothing
    guards: dict[Term, None] = field(default_factory=dict)  # it holds for the sizes that meet them all
    pins: dict[Term, Diagnostic] = field(default_factory=dict)  # the sizes that Python needed as numbers, and why
    converters: set[str] = field(default_factory=set)  # modules whose float() or int() pinned a number
    limits: dict[Term, None] = field(default_factory=dict)  # where the sizes that went through doubles are exact

    def hint(self, size: Index) -> int:
        """The value that a size, or a condition on sizes, had in the recorded run."""
        return size if isinstance(size, int) else int(evaluate(size, self.sizes or {}))


def each(change: Callable[[Any], Any], value: Any) -> Any:
    """Arguments hold their tensors directly, or in lists."""
    if type(value) in (list, tuple):
        return [each(change, item) for item in value]
    return {name: each(change, item) for name, item in value.items()} if type(value) is dict else change(value)


def items_of(value: Any) -> list[Any]:
    found: list[Any] = []
    each(found.append, value)
    return found
