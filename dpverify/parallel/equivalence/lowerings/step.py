"""What a lowering computes with. Each method takes whole tensors, and a formula for their elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, Sort
from dpverify.parallel.equivalence.lowerings.postponed import NotFinite
from dpverify.parallel.equivalence.rules import bounds, folds, lookups, regions
from dpverify.parallel.equivalence.rules.formulas import Formula
from dpverify.parallel.equivalence.rules.landmarks import Landmarks
from dpverify.parallel.equivalence.rules.slots import Slots
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import blocks, tensors
from dpverify.parallel.equivalence.values.addresses import Sizes, coalesced
from dpverify.parallel.equivalence.values.blocks import Leaf
from dpverify.parallel.equivalence.values.facts import Facts, either
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.equivalence.values.terms import Node, Term, facts_of, inputs_of, nodes_of, settled
from dpverify.parallel.graph.operations import View
from dpverify.parallel.ops.meanings.arrays import sort_of

Lowering: TypeAlias = Callable[..., Any]  # takes a Step and the operation's arguments, and gives a tensor or several
Function: TypeAlias = Callable[..., Expr]

_PYTHON = {bool: Sort.BOOL, int: Sort.INT, float: Sort.REAL, None: Sort.REAL}


def hole(at: int, dtype: Any) -> Expr:
    return Expr("hole", _PYTHON[dtype] if dtype in _PYTHON else sort_of(dtype), (), at)


def same(x: Expr) -> Expr:
    return x


class Step:
    def __init__(self, table: Table, outputs: Sequence[View | None], require: Callable[[Tensor], None]) -> None:
        self.table, self.outputs = table, outputs
        self.require = require  # takes flags that must all be 1, or else torch raises
        self._landmarks = Landmarks.of(table)

    @property
    def output(self) -> View:
        return next(view for view in self.outputs if view is not None)

    def map(self, function: Function, *operands: Any) -> Tensor:
        """An operand is a tensor or a number."""
        return self.evaluate(*_formula(function, operands))

    def evaluate(self, expr: Expr, operands: Sequence[Tensor]) -> Tensor:
        """The holes of the expression are the operands, by position."""
        if expr.op == "hole" and len(operands) == 1:
            return operands[0]

        def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            return Formula(self.table, sizes, terms.__getitem__)(expr)

        return self._over(leaf, "", operands, (), {Sort.BOOL: bool, Sort.INT: int}.get(expr.sort))

    def sum(self, dims: Sequence[int], function: Function, *operands: Any) -> Tensor:
        """These dimensions stay, with a length of 1."""
        expr, given = _formula(function, operands)

        def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            return lookups.total(self.table, sizes, kept, Formula(self.table, sizes, terms.__getitem__)(expr))

        return self._over(leaf, "sum", given, dims)

    def max(self, dims: Sequence[int], function: Function, *operands: Any) -> Tensor:
        expr, given = _formula(function, operands)

        def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            return folds.reduced(self.table, "max", sizes, kept, [Formula(self.table, sizes, terms.__getitem__)(expr)])

        return self._over(leaf, "max", given, dims)

    def matched(self, dims: Sequence[int], index: Tensor, position: Tensor, value: Tensor) -> Tensor:
        """The sum, over these dimensions, of the values where the index equals the position."""

        def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            return lookups.matched(self.table, sizes, kept, *terms)

        return self._over(leaf, "sum", (index, position, value), dims, value.dtype)

    def _over(self, leaf: Leaf, op: str, operands: Sequence[Tensor], dims: Sequence[int], dtype: Any = None) -> Tensor:
        shape = tensors.broadcast([operand.shape for operand in operands])
        gone = sorted({dim % len(shape) for dim in dims}) if shape else []
        result = tuple([1 if dim in gone else size for dim, size in enumerate(shape)]) if gone else shape
        if 0 in shape:
            if op == "max" and 0 not in result:
                raise Unmodelled("a maximum of no elements is not modelled")
            return tensors.zeros(result)
        self.table.gives_scalar = all(size == 1 for size in result)
        operands = [operand.expand(shape) for operand in operands]
        if gone:
            order = [*[dim for dim in range(len(shape)) if dim not in gone], *gone]
            operands = [operand.permute(order) for operand in operands]
            shape = operands[0].shape

        def settling(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            found = leaf(sizes, kept, [term if any(term.strides) else settled(*term[:4]) for term in terms])
            return self._landmarks.or_landmark(sizes[:kept], found)

        def merge(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            return self._landmarks.or_landmark(sizes, folds.fold(self.table, op, sizes, terms))

        accesses = [(operand.block, operand.offset, operand.strides) for operand in operands]
        return tensors.dense(blocks.over(shape, len(shape) - len(gone), accesses, settling, merge), result, dtype)

    def mark(self, values: Sequence[Tensor], *operands: Tensor | None) -> None:
        """Says that a rank may compute these values of the reference's from the same operands by other algebra."""
        if self.table.rank is None:
            self._mark(values, [node for operand in operands if operand for node in _nodes_in(operand)])

    def mark_product(self, value: Tensor, a: Tensor, b: Tensor) -> None:
        """Where a factor of the reference's is a sum of tensors, a rank may multiply each of those by itself."""
        if self.table.rank is None:
            nodes = [*_nodes_in(a), *_nodes_in(b)]
            if sums := [node for node in nodes if node.op == "sum" and regions.is_elementwise(node)]:
                self._mark([value], [each for node in nodes for each in (inputs_of(node) if node in sums else [node])])

    def _mark(self, values: Sequence[Tensor], edge: Sequence[Node]) -> None:
        for piece in (piece for value in values for piece in blocks.pieces(value.block)):
            self._landmarks.mark(piece.term.node, edge)

    def mark_choices(self, slots: Sequence[Tensor]) -> None:
        """Says that these tensors of one shape hold positions, and that no two hold the same at any element."""

        def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            Slots.of(self.table).note(sizes, terms)
            return terms[0]

        if slots[0].size:
            blocks.over(slots[0].shape, slots[0].dims, [(x.block, x.offset, x.strides) for x in slots], leaf)

    def facts(self, x: Tensor, *, closely: bool = False) -> Facts:
        """Of all its elements, of which it must have some. A close look follows masks."""
        found: list[Facts] = []

        def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            found.append(bounds.narrowed(sizes, terms[0]) if closely else facts_of(sizes, terms[0]))
            return terms[0]

        blocks.over(x.shape, x.dims, [(x.block, x.offset, x.strides)], leaf)
        return reduce(either, found)

    def require_finite(self, what: str, *operands: Tensor | None) -> None:
        """For a kernel that computes the same real function in another way, which shows on NaN and infinities."""
        for operand in operands if self.table.is_strict else ():
            if operand and not all(piece.term.node.facts.finite for piece in blocks.pieces(operand.elements())):
                raise NotFinite(f"{what} is modelled on finite numbers, and its input may be NaN or infinite")

    def require_floats(self, what: str) -> None:
        """For a kernel that takes integers too, and then rounds or wraps on the way."""
        if not self.output.dtype.is_floating_point:
            raise Unmodelled(f"{what} is not modelled on integers")


def _nodes_in(x: Tensor) -> list[Node]:
    return [node for piece in blocks.pieces(x.elements()) for node in nodes_of(piece.term)]


def require_layout(what: str, order: Sequence[int], *operands: Tensor) -> None:
    """For a kernel that ignores the strides of these dimensions, and takes them to be dense, the last the innermost."""
    for operand in operands:
        laid_out = operand.permute(order)
        if operand.size and coalesced(laid_out.shape, laid_out.strides)[1] not in ((), (1,)):
            raise Unmodelled(f"{what} ignores strides, and is given a tensor that is not laid out as it expects")


def number(value: Any, what: str) -> Fraction | float:
    """An argument that must not depend on data."""
    if not isinstance(value, Tensor):
        return value  # type: ignore[no-any-return]
    if value.size != 1 or (known := value.single().rational) is None:
        raise Unmodelled(f"{what} that depends on data is not modelled")
    return known


def _formula(function: Function, operands: Sequence[Any]) -> tuple[Expr, list[Tensor]]:
    given: list[Tensor] = []
    values = []
    for operand in operands:
        values.append(hole(len(given), operand.dtype) if isinstance(operand, Tensor) else ex.lift(operand))
        given += [operand] if isinstance(operand, Tensor) else []
    return function(*values), given
