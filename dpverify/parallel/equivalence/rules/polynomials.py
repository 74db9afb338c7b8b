"""Shows that two values are the same polynomial in the elements of some nodes, by multiplying both out.

A product of sums is one sum over the product of their boxes. So a value is a list of monomials, each of which is summed
over a box, and two lists are equal if the boxes of like monomials tile each other. That shows, for one, that the mean
of the squares less the square of the mean is the variance, however the sums were shared among the ranks.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import combinations, groupby, permutations, product
from typing import NamedTuple, TypeAlias

from dpverify.parallel.equivalence.rules import flattening, tilings
from dpverify.parallel.equivalence.rules.slots import Slots
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Cut, Refine, Sizes, Split, row_major
from dpverify.parallel.equivalence.values.scales import UNIT, scale
from dpverify.parallel.equivalence.values.terms import ENDLESS, ONE, Node, Term, constant, operands_of
from dpverify.parallel.graph.evidence import Tile

_MOST_STEPS, _HIGHEST_POWER = 40_000, 4
_BASE = ENDLESS**2  # above every address, even in the node of a long index's hits
OPERATIONS = frozenset({"sum", "mul", "reciprocal", "sqrt"})  # those that may be multiplied out


class _GiveUp(Exception):
    pass


class _Factor(NamedTuple):
    """An element of a node, or one over it. It has a stride for each kept digit, and then for each summed one."""

    node: Node
    inverted: bool
    offset: int
    strides: Sizes


class _Monomial(NamedTuple):
    weight: Fraction
    factors: tuple[_Factor, ...] = ()
    box: Sizes = ()  # the digits over which it is summed


_Polynomial: TypeAlias = list[_Monomial]
_Known: TypeAlias = dict[tuple[Sizes, Term, int], _Polynomial]


def as_part_of(table: Table, sizes: Sizes, term: Term, node: Node, edge: frozenset[Node]) -> Term | None:
    """For an edge that is met again and again, so that what was worked out is worth keeping."""
    return Expansion(table, edge, table.memo.setdefault(("expansions", edge), {})).as_part_of(sizes, term, node)


class Expansion:
    """Multiplies out as far as the nodes of the edge. It may take `more` steps than usual."""

    def __init__(self, table: Table, edge: frozenset[Node], known: _Known, more: int = 0) -> None:
        self._table, self._edge, self._known, self._slots = table, edge, known, Slots.of(table)
        self.steps, self._budget = 0, _MOST_STEPS + more

    def as_part_of(self, sizes: Sizes, term: Term, node: Node) -> Term | None:
        """The term as a multiple of a part of the node."""
        try:
            ours = self.of(sizes, term)
            if guess := self._guess(sizes, ours, node):
                theirs = self.of(sizes, guess)
                if ratio := _ratio(self._table, _tiles(len(sizes), ours), _tiles(len(sizes), theirs)):
                    self._table.evidence.rules.add("polynomial")
                    return guess.times(scale(ratio))
        except _GiveUp:
            pass
        return None

    def _guess(self, sizes: Sizes, ours: _Polynomial, node: Node) -> Term | None:
        """The part of the node that reads the same elements, if there is one."""
        axes, theirs = self._of_whole(node) or ((), {})
        reads = _reads(len(sizes), ours)
        if theirs.keys() != reads.keys():
            return None
        pairs = [pair for base, group in theirs.items() for pair in flattening.corners(reads[base], group)]
        maps = self._table.embed(sizes, [pair[0] for pair in pairs], axes, [pair[1] for pair in pairs])
        return None if maps is None else Term(UNIT, node, *addresses.through(maps, row_major(axes), len(sizes)))

    def _of_whole(self, node: Node) -> tuple[Sizes, dict[Node, list[Term]]] | None:
        """What the node's polynomial reads, over axes that are split as far as that needs."""
        memo, key, axes = self._table.memo, ("polynomial", node, self._edge), node.sizes
        while key not in memo:
            try:
                memo[key] = axes, _reads(len(axes), self.of(axes, Term(UNIT, node, 0, row_major(axes))))
            except Split as asked:
                axes = addresses.split_sizes(axes, asked.digit, asked.at)
            except (Cut, _GiveUp):
                memo[key] = None
        return memo[key]  # type: ignore[no-any-return]

    def of(self, sizes: Sizes, term: Term, power: int = 1) -> _Polynomial:
        """A power below 0 is taken only of what is never 0."""
        key = sizes, term.scaled(UNIT), power
        if key not in self._known:
            self._known[key] = self._of_node(*key)
        result, weight = self._known[key], term.scale.rational**power
        for node, own in term.scale.factors:
            result = self._times(result, self.of(sizes, Term(UNIT, node, 0, (0,) * len(sizes)), own * power))
        return result if weight == 1 else [_Monomial(weight * each.weight, *each[1:]) for each in result]

    def _of_node(self, sizes: Sizes, term: Term, power: int) -> _Polynomial:
        node = term.node
        if not node.facts.finite or abs(power) > _HIGHEST_POWER:  # the laws of a field fail on infinities
            raise _GiveUp
        if node is ONE:
            return [_Monomial(Fraction(1))]
        if node not in self._edge and (found := self._opened(sizes, term, power)) is not None:
            return found
        return [_Monomial(Fraction(1), (_Factor(node, power < 0, term.offset, term.strides),) * abs(power))]

    def _opened(self, sizes: Sizes, term: Term, power: int) -> _Polynomial | None:
        op = term.node.op
        if op == "mul":
            a, b = operands_of(sizes, term)
            if a == b:
                return self.of(sizes, a, 2 * power)
            under = operands_of(sizes, b)[0] if power < 0 and b.node.op == "sqrt" and b.scale is UNIT else None
            if under and under[1:] == a[1:] and not under.scale.factors:  # a is a multiple of the square of b
                multiple = constant(1, len(sizes)).scaled(a.scale / under.scale)
                return self._times(self.of(sizes, multiple, power), self.of(sizes, b, 3 * power))
            return self._times(self.of(sizes, a, power), self.of(sizes, b, power))
        if op == "reciprocal":  # it is finite, so its operand is not 0
            return self.of(sizes, operands_of(sizes, term)[0], -power)
        if op == "sqrt" and power > 0 and power % 2 == 0:  # the root is finite, so what is under it is not negative
            return self.of(sizes, operands_of(sizes, term)[0], power // 2)
        if op == "sum" and power > 0:
            total = [each for operand in operands_of(sizes, term) for each in self._summed(sizes, operand)]
            result = total = _collected(total) if any(each.weight.numerator < 0 for each in total) else total
            for _ in range(power - 1):
                result = self._times(result, total)
            return result
        return None

    def _summed(self, sizes: Sizes, operand: Term) -> _Polynomial:
        if not operand.box:
            return self.of(sizes, operand)
        box, flat = flattening.unboxed(sizes, operand)
        try:
            return [each._replace(box=(*box[len(sizes) :], *each.box)) for each in self.of(box, flat)]
        except Refine as asked:
            if asked.digit < len(sizes):
                raise
            parts = flattening.refined(operand, asked.digit - len(sizes), asked)
        return [each for part in parts for each in self._summed(sizes, part)]

    def _times(self, left: _Polynomial, right: _Polynomial) -> _Polynomial:
        self.steps += len(left) * len(right)
        if self.steps > self._budget:
            raise _GiveUp
        return [found for a, b in product(left, right) if (found := self._with_fewer_flags(_product(a, b)))]

    def _with_fewer_flags(self, monomial: _Monomial) -> _Monomial | None:
        """A flag counts once. None if two of them are never both 1."""
        flags = [each for each in monomial.factors if each.node.facts.is_flag and not each.inverted]
        if len(flags) < 2:
            return monomial
        for a, b in combinations(flags, 2):
            if a.strides == b.strides and self._slots.exclude(a.node, a.offset, b.node, b.offset):
                self._table.evidence.rules.add("exclusive hits")
                return None
        if len(set(flags)) == len(flags):
            return monomial
        self._table.evidence.rules.add("square of a flag")
        others = [each for each in monomial.factors if each not in flags]
        return monomial._replace(factors=(*dict.fromkeys(flags), *others))


def _collected(polynomial: _Polynomial) -> _Polynomial:
    """Like monomials are added, so that what has cancelled is not taken to be read."""
    like: dict[Hashable, _Monomial] = {}
    for each in polynomial:
        key = frozenset(Counter(each.factors).items()), each.box
        like[key] = each._replace(weight=like[key].weight + each.weight) if key in like else each
    return [each for each in like.values() if each.weight]


def _product(a: _Monomial, b: _Monomial) -> _Monomial:
    """Its box has the digits of a's, and then those of b's."""
    factors = [_Factor(*each[:3], each.strides + (0,) * len(b.box)) for each in a.factors]
    for each in b.factors:
        kept = len(each.strides) - len(b.box)
        factors.append(_Factor(*each[:3], each.strides[:kept] + (0,) * len(a.box) + each.strides[kept:]))
    return _Monomial(a.weight * b.weight, tuple(factors), (*a.box, *b.box))


def _tiles(kept: int, polynomial: _Polynomial) -> dict[Hashable, list[Tile]]:
    """By the kind of monomial. An address in a tile holds those of all factors, as digits in a very large base."""

    def kind(factor: _Factor) -> tuple[int, bool, Sizes]:
        return factor.node.number, factor.inverted, factor.strides[:kept]

    found: dict[Hashable, list[Tile]] = {}
    for weight, factors, box in polynomial:
        ordered = sorted(factors, key=kind)
        groups = [list(group) for _, group in groupby(ordered, kind)]
        if any(len(group) > _HIGHEST_POWER for group in groups):
            raise _GiveUp
        swapped = product(*(dict.fromkeys(permutations(group)) for group in groups))
        orders = [[factor for group in order for factor in group] for order in swapped]
        for order in orders:  # like factors may be swapped, so each order gets its share
            columns = [(factor.offset, *factor.strides[kept:]) for factor in order] or [(0,) * (1 + len(box))]
            offset, *strides = (sum(n * _BASE**at for at, n in enumerate(row)) for row in zip(*columns, strict=True))
            digits = list(zip(box, strides, strict=True))
            repeats = math.prod(size for size, stride in digits if not stride)
            tile = Tile(weight * repeats / len(orders), offset, addresses.unordered(tuple(d for d in digits if d[1])))
            found.setdefault(tuple(map(kind, ordered)), []).append(tile)
    return found


def _weights(tiles: dict[Hashable, list[Tile]]) -> dict[Hashable, Fraction]:
    """Of each kind of monomial at its lowest address, unless that is 0."""
    totals = {}
    for kind, group in tiles.items():
        lowest = min(tile.offset for tile in group)
        totals[kind] = sum((tile.weight for tile in group if tile.offset == lowest), Fraction())
    return {kind: total for kind, total in totals.items() if total}


def _reads(kept: int, polynomial: _Polynomial) -> dict[Node, list[Term]]:
    found: dict[Node, list[Term]] = {}
    read = ((each.node, each.offset, each.strides[:kept]) for monomial in polynomial for each in monomial.factors)
    for node, offset, strides in dict.fromkeys(read):
        found.setdefault(node, []).append(Term(UNIT, node, offset, strides))
    return found


def _ratio(table: Table, ours: dict[Hashable, list[Tile]], theirs: dict[Hashable, list[Tile]]) -> Fraction | None:
    """The number by which ours is a multiple of theirs."""
    left, right = _weights(ours), _weights(theirs)
    ratios = {left[kind] / right[kind] for kind in right} if left.keys() == right.keys() else set()
    if len(ratios) != 1:
        return None
    (ratio,) = ratios
    for kind in {**ours, **theirs}:
        taken: Sequence[Tile] = [tile._replace(weight=-ratio * tile.weight) for tile in theirs.get(kind, ())]
        if not tilings.cancels(table, [*ours.get(kind, ()), *taken]):
            return None
    return ratio
