"""Chooses the nodes that an expansion looks into, and those that it may arrive at. Nothing here is part of a proof.

Weights are exponentials, masks, and products with those. Both sides are expanded down to what their weights are made
of, and to what is weighted.
"""

from __future__ import annotations

import heapq
from collections.abc import Collection
from typing import NamedTuple

from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values.terms import Node, inputs_of

_MOST_LEAVES, _MOST_NODES = 10, 200
OPERATIONS = {"sum", "max", "mul", "gate", "exp", "log", "reciprocal", "abs", "less", "equal"}
OPERATIONS |= {"nan", "infinite", "times_zero", "one_for_zero"}


class Neighbourhood(NamedTuple):
    leaves: frozenset[Node]  # of the reference's; none but scores is made of the others alone
    gridded: frozenset[Node]  # the leaves whose readers decide how sums are cut: the scores, if there are any
    inside: frozenset[Node]  # the reference's nodes that are made of those
    goals: tuple[Node, ...]  # those among them that rest on every leaf, and on each through a sum

    def opens(self, node: Node) -> bool:
        """Whether an expansion reads the node's operands."""
        is_inside = node in self.inside or node.rank is not None or (node.is_constant and node.op != "exp")
        return is_inside and node.op in OPERATIONS


def _data(node: Node) -> set[Node]:
    """Its inputs, but for constants and the reference's single numbers."""
    return {each for each in inputs_of(node) if not (each.is_constant or (each.is_scalar and each.rank is None))}


def _is_reduction(node: Node) -> bool:
    return any(term.box for term in node.operands)


class Neighbourhoods:
    def __init__(self, table: Table) -> None:
        self._nodes = table.nodes
        self._floors: dict[Node, frozenset[Node] | None] = {}  # the reference's nodes at which an expansion could stop
        self._exponential: set[Node] = set()  # those that are made of exponentials alone
        self._weights: set[Node] = set()
        self._averages: set[Node] = set()  # sums over weights
        self._scores: set[Node] = set()  # sums of which an exponential is taken
        self._readers: dict[Node, list[Node]] = {}
        self._found: dict[frozenset[Node], Neighbourhood] = {}

    def of(self, node: Node) -> Neighbourhood | None:
        for new in self._nodes[len(self._floors) :]:
            self._note(new)
        if not (floor := self._floors[node]):
            return None
        if floor not in self._found:
            self._found[floor] = self._around(floor)
        return self._found[floor]

    def _note(self, node: Node) -> None:
        given, is_known = _data(node), node.op in OPERATIONS
        if node.op == "exp" or (is_known and given and given <= self._exponential):
            self._exponential.add(node)
        weighted = node.op in ("mul", "gate", "sum") and not given.isdisjoint(self._weights)
        if node in self._exponential or node.is_weight or (weighted and node.op != "sum"):
            self._weights.add(node)
        floor: frozenset[Node] | None = frozenset([node])
        if weighted and _is_reduction(node):
            self._averages.add(node)
        opens = node in self._weights or node in self._averages or not node.facts.finite
        opens |= node.op == "mul" and not given.isdisjoint(self._averages)
        if is_known and (opens or node.rank is not None):
            below = [self._floors[each] for each in given]
            floor = None if None in below else frozenset().union(*filter(None, below))
        elif node.rank is not None:
            floor = None
        self._floors[node] = floor if floor is None or len(floor) <= _MOST_LEAVES else None
        if node.op == "exp":
            self._scores.update(filter(_is_reduction, floor or ()))
        if node.rank is None and is_known:
            for each in given:
                self._readers.setdefault(each, []).append(node)

    def _around(self, floor: Collection[Node]) -> Neighbourhood:
        rests: dict[Node, frozenset[Node]] = {}  # on which leaves
        inside: list[Node] = []
        weighed, reduced = set[Node](), set[Node]()  # those that rest on weights, and on sums of them alone
        waiting, seen = sorted((node.number, node) for node in floor), set(floor)
        while waiting:
            node = heapq.heappop(waiting)[1]
            given = _data(node)
            is_made = node.op in OPERATIONS and given and given <= rests.keys() and node not in self._scores
            if is_made and len(inside) < _MOST_NODES:
                rests[node] = frozenset().union(*(rests[each] for each in given))
                inside.append(node)
                if node in self._weights or not given.isdisjoint(weighed):
                    weighed.add(node)
                is_sum = node.op == "max" or (node in weighed and _is_reduction(node))
                if is_sum or (given <= reduced and _is_plain(node)):
                    reduced.add(node)
            elif node in floor:
                rests[node] = frozenset([node])
            else:
                continue
            for reader in set(self._readers.get(node, ())) - seen:
                seen.add(reader)
                heapq.heappush(waiting, (reader.number, reader))
        leaves = frozenset(rests.keys() - set(inside))
        goals = [node for node in inside if node in reduced and node.op != "max" and rests[node] == leaves]
        return Neighbourhood(leaves, leaves & self._scores or leaves, frozenset(inside), tuple(goals))


def _is_plain(node: Node) -> bool:
    """It is no square, and reads no table. A rank reaches such a node by the usual rules, once it has the operands."""
    given = [term.node for term in node.operands if term.node.size > 1]
    return len(set(given)) == len(given) and not any(each.is_constant for each in given)
