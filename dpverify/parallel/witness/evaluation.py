"""Computes nodes with torch, in float64, on inputs that are made of constant blocks.

A node's value is a block again, whose pieces have a stride of 0 along each run of equal numbers. So an operation is
carried out once for each run, and a sum counts each run as often as it is long: the result is that of the real sizes.
Each number is a vector, with an element for each of several inputs.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.rules.flattening import unboxed
from dpverify.parallel.equivalence.rules.slots import POSITIONS
from dpverify.parallel.equivalence.values import blocks, facts, tensors
from dpverify.parallel.equivalence.values.addresses import Sizes, reach, row_major
from dpverify.parallel.equivalence.values.blocks import Block
from dpverify.parallel.equivalence.values.scales import UNIT, Scale
from dpverify.parallel.equivalence.values.terms import IOTA, Node, Term, cone, inputs_of, nodes_of, operands_of

_MOST_NUMBERS, _MOST_HITS = 2**22, 256
_SPREAD = "a diagonal that is spread over runs does not give what the true one does"
_LEAST_EXPONENT, _VANISHED = -690, 1e-100  # so that only what a mask hides has a weight of 0
CONSTANTS = {"one": 1.0, "infinity": math.inf, "not a number": math.nan}
KERNELS: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in ("sqrt", "abs", "floor", "tanh", "erf", "sin", "cos")},
    **{name: getattr(torch, name) for name in ("mul", "less")},
    "exp": lambda x: torch.where(x.isfinite(), x.clamp(min=_LEAST_EXPONENT), x).exp(),
    "log": lambda x: _unless_vanished(x).log(),
    "reciprocal": lambda x: 1 / (_unless_vanished(x) + 0),  # terms have one zero, and -0.0 + 0 is 0.0
    "equal": torch.eq,
    "nan": torch.isnan,
    "infinite": torch.isinf,
    "gate": lambda flag, x: torch.where(flag != 0, x, 0),
    "times_zero": lambda x: x * 0,
    "one_for_zero": lambda x: torch.where(x == 0, 1, _unless_vanished(x)),
    "sum": lambda *parts: reduce(torch.add, parts),
    "max": lambda *parts: reduce(torch.maximum, parts),
}


def _unless_vanished(x: Any) -> Any:
    """NaN for a total of exponentials that were too small for float64, so that nothing is shown by it."""
    return torch.where((x != 0) & (x.abs() < _VANISHED), math.nan, x)


def numbers(sizes: Sizes, values: Any) -> Block:
    """`values` has a first dimension for the inputs, and then one for each digit, of its size or else of 1."""
    return blocks.piece(sizes, _term(values))


def _term(values: Any) -> Term:
    shape = tuple(values.shape[1:])
    node = Node(0, "numbers", shape, facts.ANYTHING, (0, 0))
    node.data = values.double().contiguous()
    return Term(
        UNIT, node, 0, tuple([stride * (size > 1) for size, stride in zip(shape, row_major(shape), strict=True)])
    )


def array_of(sizes: Sizes, term: Term) -> Any:
    """The other way round, for a term of a block of numbers."""
    data, shape = term.node.data, [size if stride else 1 for size, stride in zip(sizes, term.strides, strict=True)]
    return data.as_strided((len(data), *shape), (term.node.size, *term.strides), data.storage_offset() + term.offset)


def _single(value: float) -> Any:
    return torch.full((1,), value, dtype=torch.float64)


class Evaluation:
    def __init__(
        self, source: Callable[[Node], Block], runs: int | None = None, blur: Callable[[Any], Any] | None = None
    ) -> None:
        """`source` gives the numbers of each input, draw and table.

        With `runs`, each digit of a position is made constant on at most so many runs, so the result is not exact.
        `blur` changes the numbers that go into a sum, unless they are whole.
        """
        self._source, self._runs, self._blur = source, runs, blur
        self._values: dict[Node, Block] = {}
        self._pause: Callable[[], None] = lambda: None
        self._spread: dict[Node, int] = {}  # those that hold a diagonal which is spread over runs of this length
        self.sampled: set[Node] = set()  # the nodes that read positions which were made constant
        self.blended: set[Node] = set()  # those in which coarse windows read numbers that differ along the image
        self.divides_by_zero = False

    def compute(self, terms: Sequence[Term], pause: Callable[[], None] = lambda: None) -> None:
        """Works out all that the terms rest on, and keeps what they read. `pause` is called now and then."""
        nodes, self._pause = cone(terms), pause
        readers = Counter(each for node in nodes for each in set(inputs_of(node)))
        readers.update(node for term in terms for node in nodes_of(term))
        for node in nodes:
            if node is not IOTA and not _is_diagonal(node):
                self._values[node] = self._node(node)
                if self._blends(node):
                    self.blended.add(node)
            if node.op == "reciprocal":
                self.divides_by_zero |= any(
                    each.term.node.data.isinf().any() for each in blocks.pieces(self._values[node])
                )
            for each in set(inputs_of(node)):
                readers[each] -= 1
                if not readers[each]:
                    self._values.pop(each, None)

    def block(self, sizes: Sizes, term: Term) -> Block:
        """The numbers of one of the terms that were computed."""
        if self._run_of(sizes, term) > 1:
            raise Unmodelled(_SPREAD)
        return self._apply(lambda x: x, sizes, [term], None)

    def _node(self, node: Node) -> Block:
        if node.op in CONSTANTS:
            return numbers((), _single(CONSTANTS[node.op]))
        if not node.operands:
            return self._source(node)
        if node.op == "hit":
            return self._hits(node)
        if node.op == "wrap":
            low = -(2 ** (node.data[0] - 1)) * node.data[1]
            return self._apply(lambda x: (x - low) % 2 ** node.data[0] + low, node.sizes, node.operands, node)
        if not any(term.box for term in node.operands):
            return self._apply(KERNELS[node.op], node.sizes, node.operands, node)
        merge = partial(_pointwise, KERNELS[node.op])
        parts = [self._folded(node, term, merge) for term in node.operands]
        accesses = [(part, 0, row_major(node.sizes)) for part in parts]
        return parts[0] if len(parts) == 1 else blocks.over(node.sizes, len(node.sizes), accesses, merge)

    def _apply(self, kernel: Callable[..., Any], sizes: Sizes, terms: Sequence[Term], reader: Node | None) -> Block:
        factors = [self._factor(term.scale) for term in terms]
        if runs := [run for term in terms if (run := self._run_of(sizes, term)) > 1]:
            if not reader or not (reader.op == "sum" or (reader.op == "mul" and len(runs) == 1)):
                raise Unmodelled(_SPREAD)
            self._spread[reader] = math.lcm(*runs)

        def scaled(*arrays: Any) -> Any:
            self._pause()
            return kernel(*(self._blurred(reader, array) for array in map(_times, arrays, factors)))

        accesses = [self._access(sizes, term, reader) for term in terms]
        return blocks.over(sizes, len(sizes), accesses, partial(_pointwise, scaled))

    def _folded(self, node: Node, operand: Term, merge: blocks.Leaf) -> Block:
        factor, (sizes, term) = self._factor(operand.scale), unboxed(node.sizes, operand)
        if (run := self._run_of(sizes, term)) > 1 and node.op != "sum":
            raise Unmodelled(_SPREAD)
        if run > 1 and not operand.box:
            self._spread[node], run = math.lcm(run, self._spread.get(node, 1)), 1

        def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
            self._pause()
            varying = max((at + 1 for at, stride in enumerate(terms[0].strides) if stride), default=0)
            if math.prod(sizes[max(kept, varying) :]) % run:  # else the sum over a run is its element on the diagonal
                raise Unmodelled(_SPREAD)
            array = self._blurred(node, _times(array_of(sizes, terms[0]), factor))
            runs = array.reshape(*array.shape[: kept + 1], -1)
            return _term(
                runs.amax(-1) if node.op == "max" else runs.sum(-1) * (math.prod(sizes[kept:]) / runs.shape[-1])
            )

        return blocks.over(sizes, len(node.sizes), [self._access(sizes, term, node)], leaf, merge)

    def _blurred(self, reader: Node | None, array: Any) -> Any:
        return self._blur(array) if self._blur and reader and reader.op == "sum" and not reader.facts.whole else array

    def _factor(self, scale: Scale) -> Any:
        if scale is UNIT:
            return None
        powers = (array_of((), blocks.resolve((), self._values[node], 0, ())) ** power for node, power in scale.factors)
        return math.prod(powers, start=_single(float(scale.rational)))

    def _access(self, sizes: Sizes, term: Term, reader: Node | None) -> blocks.Access:
        if _is_diagonal(term.node):
            return self._diagonal(sizes, term)
        if term.node is not IOTA:
            return self._values[term.node], term.offset, term.strides
        digits: list[tuple[int, int]] = []  # the number of runs, and their length
        for size, stride in zip(sizes, term.strides, strict=True):
            count = self._count(size) if stride else 1
            if stride and count < size:
                self.sampled.add(reader or IOTA)
            digits.append((count, size // count))
        return _in_runs(sizes, digits, _starts(digits, term.offset, term.strides))

    def _count(self, size: int) -> int:
        return math.gcd(size, self._runs) if self._runs and size > self._runs else size

    def _run_of(self, sizes: Sizes, term: Term) -> int:
        """The side of the squares over which it spreads a diagonal, or 1. Indices and positions share those runs."""
        if not _is_diagonal(term.node):
            return self._spread.get(term.node, 1)
        index, position = operands_of(sizes, term)
        strides = list(zip(index.strides, position.strides, strict=True))
        if index.scale is not UNIT or any(map(all, strides)) or max(map(strides.count, [(0, 1), (1, 0)])) > 1:
            return 1
        length = reach(sizes, position.strides) + 1
        steps = [size if sum(pair) == 1 else sum(pair) for size, pair in zip(sizes, strides, strict=True)]
        has_both = {(0, 1), (1, 0)} <= set(strides)
        return math.gcd(length // self._count(length), index.offset, position.offset, *steps) if has_both else 1

    def _diagonal(self, sizes: Sizes, term: Term) -> blocks.Access:
        run, (index, position) = self._run_of(sizes, term), operands_of(sizes, term)
        steps = map(add, index.strides, position.strides)
        lengths = [{0: size, 1: run}.get(step, 1) for size, step in zip(sizes, steps, strict=True)]
        digits = [(size // length, length) for size, length in zip(sizes, lengths, strict=True)]
        if math.prod(count for count, _ in digits) > _MOST_NUMBERS:
            raise Unmodelled("its diagonal does not stay small on constant blocks")
        if run > 1:
            self.sampled.add(term.node)
        hits = _times(_starts(digits, *index[2:4]), self._factor(index.scale)) == _starts(digits, *position[2:4])
        return _in_runs(sizes, digits, hits.double() / run)

    def _blends(self, node: Node) -> bool:
        """Then a tap gives a mean of elements. On a level image it gives one of them, as a true tap does."""
        by_kind = {term.node.op == "windows": term for term in node.operands}
        if node.op != "mul" or len(by_kind) < 2:
            return False
        flags, image, length = by_kind[True], by_kind[False], by_kind[True].node.data.length
        along = [at for at, stride in enumerate(flags.strides) if 0 < stride < length]
        if not any(image.strides[at] for at in along):
            return False
        if math.prod(node.sizes[at] for at in along) != length:
            return True
        first = image._replace(strides=tuple(0 if at in along else stride for at, stride in enumerate(image.strides)))
        differs = self._apply(lambda a, b: ~torch.isclose(a, b, 1e-9, 0, True), node.sizes, [image, first], None)
        return any(piece.term.node.data[::2].any() for piece in blocks.pieces(differs))  # the others are blurred

    def _hits(self, node: Node) -> Block:
        """Only the positions that some index has get a column of their own."""
        operand = node.operands[0]
        count = operand.node.size
        index = self.block((count,), operand._replace(strides=(int(count > 1),)))
        found = {value for piece in blocks.pieces(index) for value in piece.term.node.data.unique().tolist()}
        places = sorted(int(value) for value in found if 0 <= value < POSITIONS)
        if len(places) > _MOST_HITS:
            raise Unmodelled("an index has too many values to be run on constant blocks")
        columns, start, none = [], 0, numbers((), _single(0))
        for place in [*places, POSITIONS]:
            columns.append(tensors.dense(none, ()).expand((count, place - start)).elements())
            if place < POSITIONS:
                leaf = partial(_pointwise, partial(torch.eq, other=place))
                columns.append(blocks.over((count,), 1, [(index, 0, (1,))], leaf))
            start = place + 1
        return blocks.stack(count, columns)


def _is_diagonal(node: Node) -> bool:
    """Whether it says where one position is another, as it does for labels that `arange` made."""
    return node.op == "hit" and node.operands[0].node is IOTA


def _in_runs(sizes: Sizes, digits: Sequence[tuple[int, int]], values: Any) -> blocks.Access:
    return numbers(tuple(n for digit in digits for n in digit), values), 0, row_major(sizes)


def _starts(digits: Sequence[tuple[int, int]], offset: int, strides: Sizes) -> Any:
    """The first position of each run."""
    values = _single(offset)
    for (count, length), stride in zip(digits, strides, strict=True):
        values = (values[..., None] + torch.arange(count, dtype=torch.float64) * (stride * length))[..., None]
    return values


def _times(array: Any, factor: Any) -> Any:
    return array if factor is None else array * factor.reshape(-1, *[1] * (array.dim() - 1))


def _pointwise(kernel: Callable[..., Any], sizes: Sizes, kept: int, terms: Iterable[Term]) -> Term:
    arrays = [array_of(sizes, term) for term in terms]
    if math.prod(map(max, zip(*(array.shape for array in arrays), strict=True))) > _MOST_NUMBERS:
        raise Unmodelled("its tensors do not stay small on constant blocks")
    return _term(kernel(*arrays))
