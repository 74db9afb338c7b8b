"""Finds where a rank first leaves the reference on the way to a result, and says how. It is no part of a proof."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from dpverify.parallel.equivalence.results import Unmatched
from dpverify.parallel.equivalence.rules import flattening
from dpverify.parallel.equivalence.rules.flattening import Side, weight
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Address, Refine, Sizes, row_major
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, cone, inputs_of, nodes_of
from dpverify.parallel.graph.operations import Site

_MOST_CANDIDATES = 200


class Departure(NamedTuple):
    node: Node | None  # whose operation it is; None for the one that last wrote the result
    relation: str
    unreduced: bool = False
    user: Node | None = None  # the first other operation that takes the unreduced value


class Departures:
    def __init__(self, table: Table, axes: Mapping[tuple[int, ...], str]) -> None:
        self._table, self._axes = table, axes
        self._first: dict[Node, int] = {}  # for a rank's node, the number of the oldest of its kind that it rests on
        for node in table.nodes:
            if node.rank is not None:
                self._first[node] = min(
                    [node.number, *(self._first.get(each, node.number) for each in inputs_of(node))]
                )

    def earliest(self, results: Iterable[Unmatched]) -> list[Unmatched]:
        """Those that are nearest to the fault come first."""

        def distance(result: Unmatched) -> tuple[bool, int, int]:
            first = min((self._first[node] for node in nodes_of(result.ours) if node in self._first), default=0)
            return result.ours.node.op == "junk", first, result.theirs.node.number  # junk has no line until it is used

        return sorted(results, key=distance)

    def of(self, result: Unmatched) -> Departure:
        own = [node for node in cone([result.ours]) if node.rank is not None]
        if not own:
            return Departure(None, _of_results(result.ours, result.theirs))
        adds = {node for node in own if node.op == "sum" and not any(term.box for term in node.operands)}
        used = {each for node in own if node not in adds for each in inputs_of(node)} | set(nodes_of(result.ours))
        node = next((node for node in own if node.op != "sum" or node in used), own[0])
        user = next((each for each in own if node in inputs_of(each) and (each not in adds or node.op != "sum")), None)
        if node.op == "junk":
            what = {"unwritten": "memory that was never written", "random": "random numbers of its own"}
            return Departure(user, f"uses {what.get(node.data[0], 'a value that torch leaves undefined')}")
        if node.is_weight and (merge := _first_merge(own)):
            relation = (
                f"merges blocks of a weighted sum that begin at {_where(node.site)}, and not into the reference's"
            )
            return Departure(merge, f"{relation}; look at the blocks' masks, at those left out, and at their weights")
        with contextlib.suppress(Refine):
            if found := (self._of_fold(node, user) if node.op in ("sum", "max") else self._of_operation(node)):
                return found
        return Departure(node, "computes a value that the reference does not")

    @cached_property
    def _readers(self) -> Mapping[Node, list[Node]]:
        readers: dict[Node, list[Node]] = {}
        for node in self._table.nodes:
            for each in dict.fromkeys(term.node for term in node.operands):
                readers.setdefault(each, []).append(node)
        return readers

    def _above(self, nodes: Iterable[Node], op: str, climb: bool) -> list[Node]:
        """The reference's nodes of this kind that read these, or with `climb` read each other too."""
        found: dict[Node, None] = {}
        waiting = sorted(set(nodes) - {ONE}, key=lambda node: -node.number)
        for node in waiting:
            new = [
                each
                for each in self._readers.get(node, ())
                if each.rank is None and each.op == op and each not in found
            ]
            found |= dict.fromkeys(new)
            waiting += new if climb and len(waiting) < 50 * _MOST_CANDIDATES else []
        return list(found)

    def _of_operation(self, node: Node) -> Departure | None:
        bases = [term.node for term in node.operands]
        others = self._above(bases, node.op, climb=False)
        for other in (each for each in others if [term.node for term in each.operands] == bases):
            for ours, theirs in zip(node.operands, other.operands, strict=True):
                if ours.scale is not theirs.scale:
                    return Departure(node, f"is given {_ratio(ours, theirs)} what the reference's operation is")
            pairs = [(a.node, a[2:4], b[2:4]) for a, b in zip(node.operands, other.operands, strict=True)]
            return Departure(node, _misplaced(node.sizes, other.sizes, pairs))
        for other in others:
            new = [each for each in bases if all(term.node is not each for term in other.operands)]
            old = [term.node for term in other.operands if term.node not in bases]
            if len(new) == len(old) == 1 and new[0].op == old[0].op == "draw":
                return Departure(node, "draws other random numbers than the reference")
            if len(new) == len(old) == 1 and len(others) == 1:
                return Departure(node, f"uses {_name(new[0])} where the reference uses {_name(old[0])}")
        return None

    def _of_fold(self, node: Node, user: Node | None) -> Departure | None:
        flat = Side(node.op, node.sizes, node.operands, own_box=True)
        makers = {term.node: node for term in node.operands}  # for each operand, the first node that takes it in
        opened = {node}
        while inner := [each for each in flat.groups if each.rank is not None and flat.can_open(each)]:
            opened.update(inner)
            makers |= {term.node: each for each in sorted(inner, key=lambda n: -n.number) for term in each.operands}
            if not flattening.open_all(flat, inner):
                return None
        nearest = max(self._counterparts(flat), key=lambda sides: _likeness(*sides), default=None)
        if nearest is None:
            return None
        ours, theirs = nearest
        what = "sum" if node.op == "sum" else "maximum"
        both = sorted(ours.groups.keys() & theirs.groups.keys(), key=lambda base: base.number)
        if extra := [base for base in ours.groups if base not in both]:
            missing = [base for base in theirs.groups if base not in both]
            instead = f"where the reference has {_name(missing[0])}" if missing else "which the reference's does not"
            return Departure(makers.get(extra[0], node), f"takes {_name(extra[0])} into a {what}, {instead}")
        if len(both) < len(theirs.groups):
            return Departure(
                node, f"takes in only {len(both)} of the {len(theirs.groups)} terms of the reference's {what}"
            )
        shares = {base: Fraction(_count(ours.groups[base]), _count(theirs.groups[base])) for base in both}
        partial = next((base for base in both if shares[base] < 1), None)
        if partial and len({term.strides for term in ours.groups[partial]}) == 1:
            maker = makers.get(partial, node)
            if not (others := self._other_holders(maker, partial, theirs, opened)):
                return Departure(maker, f"takes in only {shares[partial]} of the elements of the reference's {what}")
            return Departure(maker, f"gives a partial {what} over {self._axis(maker, others)}", True, user)
        weights = {base: weight(ours.groups[base]) / (weight(theirs.groups[base]) or 1) for base in both}
        usual = Counter(weights[base] for base in reversed(both)).most_common(1)[0][0]
        if usual and (odd := [base for base in both if weights[base] != usual]):
            times = _number(weights[odd[0]] / usual)
            return Departure(
                makers.get(odd[0], node), f"adds {_name(odd[0])} {times} times as much as the reference does"
            )
        pairs = [(base, *pair) for base in both for pair in flattening.corners(ours.groups[base], theirs.groups[base])]
        if len(pairs) > 1 and not any(term.box for term in ours.terms):
            return Departure(node, _misplaced(ours.sizes, theirs.sizes, pairs))
        source = both[-1]
        while source.op not in ("sum", "max") and len({term.node for term in source.operands}) == 1:
            source = source.operands[0].node
        relation = f"takes elements of {_name(source)} into one {what} that the reference does not take together"
        return Departure(makers.get(both[-1], node), relation)

    def _counterparts(self, flat: Side) -> Iterator[tuple[Side, Side]]:
        """Each sum of the reference's that has some of these terms, with both opened as far as they differ."""
        found = self._above(flat.groups, flat.op, climb=True)
        widest = sorted(found, key=lambda node: -len(node.operands))
        for node in dict.fromkeys([*found[: _MOST_CANDIDATES // 2], *widest[: _MOST_CANDIDATES // 20]]):
            ours = Side(flat.op, flat.sizes, flat.terms, own_box=True)
            theirs = Side(flat.op, node.sizes, [Term(UNIT, node, 0, row_major(node.sizes))], own_box=True)
            if flattening.opened(ours, theirs) and ours.groups.keys() & theirs.groups.keys():
                yield ours, theirs

    def _other_holders(self, maker: Node, base: Node, whole: Side, taken: Collection[Node]) -> set[int]:
        """The ranks that hold other shares of the same elements of the whole."""
        axes, theirs = flattening.unboxed(whole.sizes, whole.groups[base][0])

        def first_element(node: Node) -> object:
            offset = min(term.offset for term in node.operands if term.node is base)
            return (addresses.embed((), [(offset, ())], axes, [theirs[2:4]]) or ())[: len(whole.sizes)]

        shares = [node for node in self._readers[base] if node.op == maker.op and node not in taken]
        own = first_element(maker) if maker in self._readers[base] else None
        return {node.rank for node in shares if node.rank is not None and own in (None, first_element(node))}

    def _axis(self, maker: Node, others: Collection[int]) -> str:
        groups = (ranks for ranks in self._axes if maker.rank in ranks)
        names = [self._axes[ranks] for ranks in groups if any(rank in others for rank in ranks if rank != maker.rank)]
        return " and ".join(dict.fromkeys(names)) or "the ranks"


def _first_merge(own: Sequence[Node]) -> Node | None:
    """The first sum of two values that rest on different blocks. A block differs from the whole even if it is right."""
    blocks: dict[Node, frozenset[Node]] = {}
    for node in own:
        if node.op == "sum" and node.is_weight and any(term.box for term in node.operands):
            blocks[node] = frozenset([node])
        elif given := [blocks[term.node] for term in node.operands if term.node in blocks]:
            if node.op == "sum" and len(given) > 1 and not frozenset.intersection(*given):
                return node
            blocks[node] = frozenset().union(*given)
    return None


def _likeness(ours: Side, theirs: Side) -> float:
    return len(ours.groups.keys() & theirs.groups.keys()) / len(ours.groups.keys() | theirs.groups.keys())


def _count(terms: Sequence[Term]) -> int:
    """Of the elements that they take in, each once."""
    return sum({term[2:]: term.count for term in terms}.values())


def _of_results(ours: Term, theirs: Term) -> str:
    if ours.rational is not None:
        return f"gives the constant {_number(ours.rational)}"
    if ours.node is not theirs.node:
        return f"gives {_name(ours.node)}, where the reference gives {_name(theirs.node)}"
    if ours[2:4] == theirs[2:4]:
        return f"gives {_ratio(ours, theirs)} the reference"
    return f"gives {_element(ours.node, ours[2:4], theirs[2:4])}"


def _ratio(ours: Term, theirs: Term) -> str:
    if ours.scale.factors != theirs.scale.factors or not theirs.scale.sign:
        return "another multiple of"
    return f"{_number(ours.scale.rational / theirs.scale.rational)} times"


def _number(value: Fraction) -> str:
    return str(value) if max(abs(value.numerator), value.denominator) < 10**5 else f"{float(value):.6g}"


def _misplaced(sizes: Sizes, axes: Sizes, pairs: Sequence[tuple[Node, Address, Address]]) -> str:
    """Places the operation by all operands but one, and says which element of that one the reference has there."""
    for at, (node, ours, theirs) in enumerate(pairs):
        rest = [*pairs[:at], *pairs[at + 1 :]]
        with contextlib.suppress(Refine):
            if maps := addresses.embed(sizes, [pair[1] for pair in rest], axes, [pair[2] for pair in rest]):
                offset, strides = addresses.through(maps, theirs[1], len(sizes))
                if (expected := (theirs[0] + offset, strides)) != ours:
                    return f"uses {_element(node, ours, expected)}"
    return "combines other elements than the reference does"


def _element(node: Node, ours: Address, theirs: Address) -> str:
    if ours[0] == theirs[0]:
        return f"the elements of {_name(node)} in another order than the reference"
    shape = node.data[1] if node.op == "input" else (node.size,)
    a, b = (
        [at // stride % size for size, stride in zip(shape, row_major(shape), strict=True)]
        for at in (ours[0], theirs[0])
    )
    return f"{_name(node)} from the element {a} on, where the reference starts at {b}"


def _name(node: Node) -> str:
    if node.op == "input":
        return str(node.data[0])
    if node.op == "draw":
        return f"the random numbers of {_where(node.site)}"
    if not node.operands or node.site is None:
        return "a constant"
    return f"the {node.operation.partition('.')[0]} of {_where(node.site)}"


def _where(site: Site | None) -> str:
    return (site.module or f"line {site.line}") if site else "another call"
