"""Python's integers where they are counts. A comparison that holds whatever the data is no branch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.recording.ledger import Ledger
from dpverify.parallel.capture.recording.nodes import BINARY, Node
from dpverify.parallel.capture.recording.numbers import Number
from dpverify.parallel.capture.rows.counts import Count

MANY = 1_000_000_007  # stands for a length where only the layout matters; no tensor that is followed has so many rows
_ORDERS = ("lt", "le", "gt", "ge")


class Length(Node):
    """Torch treats it as it does a size that it cannot know: it takes no short cut that needs the value."""

    def __init__(self, tape: Ledger, value: Any, meaning: Term | Expr, count: Count | None) -> None:
        super().__init__(tape, value, meaning)
        self.count = count

    def _with(self, node: Node, count: Count | None = None) -> Node:
        if count is not None and not count.terms and node.meaning.op != "const":
            return self.of(count.constant)
        return Length(self.tape, node.value, node.meaning, count)

    def of(self, value: Any) -> Node:
        return self._with(super().of(value), Count(value) if type(value) is int else None)

    wrap_int = wrap_float = wrap_bool = of

    def binary(self, name: str, other: Node) -> Node:
        ours, theirs = self.count, getattr(other, "count", None)
        if name in ("sym_and", "sym_or"):
            for one, rest in ((self, other), (other, self)):
                if one.meaning.op == "const":
                    return rest if one.value == (name == "sym_and") else one
        if ours is None or theirs is None:
            return self._with(super().binary(name, other))
        if name in ("add", "sub"):
            return self._with(super().binary(name, other), BINARY[name][0](ours, theirs))
        if name == "mul":
            product = theirs * ours.constant if not ours.terms else None if theirs.terms else ours * theirs.constant
            return self._with(super().binary(name, other), product)
        gap = ours - theirs
        low, high = gap.low, gap.high
        if name in ("sym_max", "sym_min"):
            if low >= 0 or high <= 0:
                return self if (low >= 0) == (name == "sym_max") else other
        elif low == high or not low <= 0 <= high or name in _ORDERS:
            answers = {BINARY[name][0](end, 0) for end in (low, high)}
            if len(answers) == 1:
                return self.of(answers.pop())
        return self._with(super().binary(name, other))

    def floordiv(self, other: Node) -> Node:
        quotient = None if self.count is None else self.count.divided(other.maybe_as_int() or 0)
        return self._with(super().floordiv(other), quotient)

    int_floordiv = floordiv

    def neg(self) -> Node:
        return self._with(super().neg(), None if self.count is None else self.count * -1)

    def sym_not(self) -> Node:
        return self._with(super().sym_not())

    def has_hint(self) -> bool:
        return self.meaning.op == "const"

    def guard_or_false(self, *_place: object) -> bool:
        return self.meaning.op == "const" and bool(self.value)

    statically_known_true = guard_or_false

    def guard_or_true(self, *_place: object) -> bool:
        return self.meaning.op != "const" or bool(self.value)

    def is_contiguous(self, sizes: Sequence[Node], strides: Sequence[Node]) -> Node:
        return self.of(_is_row_major(list(zip(map(_typical, strides), map(_typical, sizes), strict=True))))

    def is_non_overlapping_and_dense(self, sizes: Sequence[Node], strides: Sequence[Node]) -> Node:
        return self.of(_is_row_major(sorted(zip(map(_typical, strides), map(_typical, sizes), strict=True))[::-1]))


def _typical(node: Node) -> int:
    return int(node.value) if node.meaning.op == "const" else MANY


def _is_row_major(dimensions: Sequence[tuple[int, int]]) -> bool:
    reach = 1
    for stride, size in reversed(dimensions):
        if size != 1 and stride != reach:
            return False
        reach *= size
    return True


def is_length(value: Any) -> bool:
    return issubclass(type(value), Number) and type(value.node) is Length


def count_of(size: Any) -> Count:
    if type(size) is int:
        return Count(size)
    if not is_length(size) or (count := size.node.count) is None:
        raise Unmodelled("a size comes from data, and is not known to be a count of rows")
    assert isinstance(count, Count)
    return count
