"""Works out the normal form of a term, from the definitions of the nodes in a neighbourhood.

The two sides cut their sums differently. So an index is kept only where all readers of a node step through it alike,
and any other is gone through value by value. That choice decides whether a proof is found, and not whether it holds.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import TypeAlias, TypeVar

import torch

from dpverify.parallel.equivalence.rules import runs
from dpverify.parallel.equivalence.rules.flattening import refined, unboxed
from dpverify.parallel.equivalence.rules.neighbourhoods import Neighbourhood
from dpverify.parallel.equivalence.values import forms, masks, numbers
from dpverify.parallel.equivalence.values.addresses import Cut, Refine, Sizes, Split
from dpverify.parallel.equivalence.values.forms import NOTHING, UNITY, Form, Index, Intractable
from dpverify.parallel.equivalence.values.masks import Finer
from dpverify.parallel.equivalence.values.numbers import MINUS_INFINITY, ZERO, Number
from dpverify.parallel.equivalence.values.scales import NOUGHT, UNIT
from dpverify.parallel.equivalence.values.terms import INFINITY, IOTA, ONE, Node, Term, facts_of, operands_of

T = TypeVar("T")
Indices: TypeAlias = tuple[Index, ...]
Steps: TypeAlias = Mapping[Index, int]

MOST_CHUNKS = 64  # values of an index that is gone through
MOST_STEPS = 200_000  # nodes that are worked out from one match to the next
_MOST_BANDS = 4  # of a mask that is given as numbers


class _Regridded(Exception):
    """What was worked out has indices that are no longer kept."""


class Expansion:
    def __init__(self, around: Neighbourhood, budget: int = MOST_STEPS) -> None:
        self._around, self._signs, self._steps, self._budget = around, numbers.Signs(), 0, budget
        self._grids: dict[Node, set[tuple[int, int]]] = {}  # the stride and the extent of each index that is kept
        self._known: dict[tuple[Node, int, frozenset[tuple[Index, int]]], Number | None] = {}

    @property
    def is_spent(self) -> bool:
        return self._steps >= self._budget

    def forms(self, indices: Indices, terms: Sequence[Term]) -> list[Form]:
        """Raises Finer for one of these indices, or Intractable unless the terms are shown to be finite."""
        while True:
            try:
                return [self._term(indices, term).finite for term in terms]
            except _Regridded:
                self._known = {}

    def ratio(self, indices: Indices, term: Term, guess: Term) -> Fraction | None:
        """The number that the guess must be multiplied by. A wrong guess leaves no trace in the choice of indices."""
        before, factor = (dict(self._grids), self._known), None
        try:
            ours, theirs = self.forms(indices, [term, guess])
            factor = ours.over(theirs)
        finally:
            if factor is None and self._known is not before[1]:
                self._grids, self._known = before
        if factor:
            self._steps = 0
        return factor

    def _term(self, indices: Indices, term: Term) -> Number:
        if term.scale is NOUGHT:
            return ZERO
        steps = {index: stride for index, stride in zip(indices, term.strides, strict=True) if stride}
        value = self._node(term.node, term.offset, steps).times(term.scale.rational)
        for node, power in term.scale.factors:
            factor = self._node(node, 0, {})
            value = reduce(numbers.mul, [factor if power > 0 else self._signs.reciprocal(factor)] * abs(power), value)
        known = facts_of(tuple([index.size for index in indices]), term)
        if known.low < 0 or value.infinite.top:
            return value
        if known.is_flag:
            return numbers.flag(value.form)
        return value._replace(positive=UNITY if known.nonzero else value.positive or NOTHING)

    def _node(self, node: Node, offset: int, steps: Steps) -> Number:
        key = node, offset, frozenset(steps.items())
        if key not in self._known:
            self._steps += 1
            try:
                self._known[key] = None if self.is_spent else self._defined(node, offset, steps)
            except Intractable:
                self._known[key] = None
        if (value := self._known[key]) is not None:
            return value
        if not node.facts.finite or self.is_spent:
            raise Intractable
        if node in self._around.gridded:
            self._fit(node, steps)
        return Number(_element("flag" if node.facts.is_flag else "element", node, offset, steps))

    def _defined(self, node: Node, offset: int, steps: Steps) -> Number | None:
        """None for a node that stays an atom."""
        if node is ONE or node is INFINITY:
            return Number(UNITY) if node is ONE else MINUS_INFINITY.times(-1)
        if node is IOTA:
            return Number(masks.position(offset, steps))
        if node.op == "table":
            return _table(node, offset, steps)
        if not self._around.opens(node):
            return None
        indices = tuple(steps)
        operands = self.operands(indices, Term(UNIT, node, offset, tuple(steps.values())))
        if node.op == "sum":
            parts = [part for term in operands for part in self._chunks(indices, term, self._signs.summed)]
            return reduce(numbers.add, parts)
        if node.op == "max":
            return self._maximum(node, offset, steps, operands)
        first = self._term(indices, operands[0])
        if node.op == "gate":
            return numbers.gate(first.finite, self._term(indices, operands[1])) if first.finite.top else ZERO
        return self._function(node.op, first, *[self._term(indices, term) for term in operands[1:]])

    def _function(self, op: str, a: Number, b: Number = ZERO) -> Number | None:
        match op:
            case "mul":
                return numbers.mul(a, b)
            case "exp":
                return numbers.exp(a)
            case "log":
                return self._signs.log(a)
            case "reciprocal":
                return ZERO if a.infinite == UNITY else self._signs.reciprocal(a)
            case "abs" if a.infinite == UNITY:
                return a._replace(sign=1)
            case "abs":
                return Number(numbers.positive_part(a.finite).times(2) - a.form)
            case "times_zero":
                return Number(a.finite * NOTHING)
            case "nan":
                return ZERO
            case "infinite":
                return numbers.flag(a.infinite)
            case "one_for_zero":
                return a if a.positive == UNITY else None
        return _less(a, b) if op == "less" else _equal(a, b)

    @staticmethod
    def operands(indices: Indices, term: Term) -> list[Term]:
        try:
            return operands_of(tuple([index.size for index in indices]), term)
        except Refine as asked:
            raise Finer(indices[asked.digit], asked.at if isinstance(asked, Split) else None) from None

    def _chunks(self, indices: Indices, operand: Term, fold: Callable[[Number, Indices], T]) -> Iterator[T]:
        """What the fold makes of each part of the operand's box."""
        bound: Indices = ()
        for size, _ in operand.box:
            bound += (forms.fresh(size, (*indices, *bound)),)
        try:
            value = self._term((*indices, *bound), unboxed((), operand)[1])
        except Finer as asked:
            if asked.index not in bound:
                raise
            parts = _finer(operand, bound.index(asked.index), asked.inner)
        else:
            yield fold(value, bound)
            return
        for part in parts:
            yield from self._chunks(indices, part, fold)

    def _maximum(self, node: Node, offset: int, steps: Steps, operands: Sequence[Term]) -> Number:
        """Mostly it matters only that it is finite. But a sum of two logarithms may be written with the greater one."""
        indices = tuple(steps)
        if len(operands) == 2 and not any(term.box for term in operands):
            a, b = (self._term(indices, term) for term in operands)
            for x, y in ((a, b), (b, a)):
                if x.infinite == UNITY:
                    return x if x.sign > 0 else y
            if not (a.infinite.top or b.infinite.top) and _is_logarithm(gap := b.form - a.form):
                return Number(a.form + numbers.positive_part(gap))
        hidden = [part for term in operands for part in self._chunks(indices, term, _hidden_throughout)]
        known = reduce(Form.__mul__, filter(None, hidden), UNITY)
        if None in hidden and known.top:
            known = _element("flag", (node, "hidden"), offset, steps)
        return Number(_element("element", node, offset, steps), known)

    def _fit(self, node: Node, steps: Steps) -> None:
        own = {(stride, stride * index.size) for index, stride in steps.items()}
        grid = self._grids.setdefault(node, own)
        spans = ((math.lcm(a[0], b[0]), math.gcd(a[1], b[1])) for a in own for b in grid)
        kept = {(start, end) for start, end in spans if end > start and end % start == 0}
        if kept != grid and own != grid:
            self._grids[node] = kept
            raise _Regridded
        for index, stride in steps.items():
            if (stride, extent := stride * index.size) not in grid:
                ends = [end for span in grid for end in span if stride < end < extent]
                inner = [end // stride for end in ends if end % stride == 0 == extent % end]
                raise Finer(index, min(inner, default=None))


def _finer(operand: Term, at: int, inner: int | None) -> list[Term]:
    if inner:
        return refined(operand, at, Split(at, inner))
    size, stride = operand.box[at]
    if size > MOST_CHUNKS:
        raise Intractable
    first = refined(operand, at, Cut(at, 1))[0]
    return [first._replace(offset=first.offset + value * stride) for value in range(size)]


def _element(kind: str, name: object, offset: int, steps: Steps) -> Form:
    """Of a node that may be infinite, it is some finite number that is the element wherever that is finite."""
    indices = sorted(steps, key=lambda index: (steps[index], index))
    data = name, offset, tuple([steps[index] for index in indices])
    return forms.of_atom((forms.shape(kind, data), tuple(indices)))


def _is_logarithm(form: Form) -> bool:
    return any(atom[0].kind == "log" for atom in form.atoms)


def _hidden_throughout(a: Number, bound: Indices) -> Form | None:
    """The flag of where it is -inf at all values of the indices, if that is known."""
    if not bound or a.hidden in (NOTHING, UNITY):
        return a.hidden
    return NOTHING if masks.holds_somewhere(UNITY - a.hidden, bound) else None


def _less(a: Number, b: Number) -> Number | None:
    if a.infinite == UNITY:
        return numbers.flag(UNITY - b.hidden) if a.sign < 0 else ZERO
    if b.infinite == UNITY:
        return _less(b.times(-1), a.times(-1))
    found = masks.as_position(a.finite - b.finite)
    return found and numbers.flag(masks.is_negative(*found))


def _equal(a: Number, b: Number) -> Number | None:
    for x, y in ((a, b), (b, a)):
        if x.infinite == UNITY:
            return numbers.flag(y.infinite if x.sign == y.sign else NOTHING)
    found = masks.as_position(a.finite - b.finite)
    return found and numbers.flag(masks.is_negative(found[0] - 1, found[1]) - masks.is_negative(*found))


def _table(node: Node, offset: int, steps: Steps) -> Number | None:
    """Positions that are given as numbers, or a mask that is constant along each diagonal."""
    indices = sorted(steps, key=lambda index: (-steps[index], index))
    sizes, term = (
        tuple([index.size for index in indices]),
        Term(UNIT, node, offset, tuple(map(steps.__getitem__, indices))),
    )
    if not node.is_weight:
        return _positions(indices, sizes, term) if runs.holds_positions(node) else None
    read = runs.numbers_of(sizes, term)
    if not steps or read.min() == read.max():
        return _constant(read.min().item())
    masks.require_two(steps)
    if len(indices) == 2 and not torch.equal(read[1:, 1:], read[:-1, :-1]):
        return None
    line = torch.cat([read[1:, 0].flip(0), read[0]]) if len(indices) == 2 else read
    values, lengths = line.unique_consecutive(return_counts=True)
    if len(values) > _MOST_BANDS:
        return None
    along = {indices[0]: -1, indices[-1]: 1}  # the place on the line, less that of the first element
    total, before = ZERO, NOTHING
    for value, end in zip(values.tolist(), lengths.cumsum(0).tolist(), strict=True):
        within = masks.is_negative(len(line) - indices[-1].size - end, along)
        total, before = numbers.add(total, numbers.gate(within - before, _constant(value))), within
    return total


def _positions(indices: Sequence[Index], sizes: Sizes, term: Term) -> Number | None:
    try:
        found = runs.as_positions(sizes, term)
    except Cut:
        return None
    start = found.offset if found.node is IOTA else int(found.scale.rational)
    return Number(masks.position(start, dict(zip(indices, found.strides, strict=True))))


def _constant(value: float) -> Number:
    if value not in (0, 1, -math.inf):
        raise Intractable
    return MINUS_INFINITY if value < 0 else Number(UNITY.times(Fraction(value)))
