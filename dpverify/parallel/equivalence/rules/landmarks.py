"""Values of the reference that a rank may reach by other algebra. They only suggest; `polynomials` decides.

A fingerprint cannot suggest a variance or what is made from one, since those vanish on inputs that hold one number.
So the operation that makes such a value marks it, and a rank's node is held against each that rests on the same nodes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dpverify.parallel.equivalence.rules import polynomials
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, inputs_of

_MOST_NODES = 200  # between a landmark and its operands


class _Landmark(NamedTuple):
    node: Node
    edge: frozenset[Node]  # the operands of its operation


class Landmarks:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._marked: dict[Node, frozenset[Node]] = {}
        self._above: dict[Node, list[_Landmark]] = {}  # those that rest on each node, or on all that a rank's node does
        self._products: set[Node] = set()  # a rank's nodes in which it has multiplied
        self._found: dict[tuple[Sizes, Term], Term] = {}

    @staticmethod
    def of(table: Table) -> Landmarks:
        if Landmarks not in table.memo:
            table.memo[Landmarks] = Landmarks(table)
        return table.memo[Landmarks]  # type: ignore[no-any-return]

    def mark(self, node: Node, operands: Iterable[Node]) -> None:
        self._marked[node] = frozenset(operands)
        self._add(_Landmark(node, self._marked[node]))

    def _follow(self, node: Node) -> None:
        """A rank may use the terms of a landmark one by one, as autograd adds those of a gradient to another."""
        if node.op == "sum" and node not in self._marked:
            given = inputs_of(node)
            if node.size == 1 and given[0].op == "mul":  # as the gradient of a factor is
                given = [*inputs_of(given[0]), *given[1:]]
            for each in filter(self._marked.__contains__, given):
                self._add(_Landmark(node, self._marked[each] | frozenset(given) - {each}))

    def _add(self, landmark: _Landmark) -> None:
        node, below = landmark.node, [landmark.node]
        if landmark in self._above.get(node, ()):
            return
        for each in below:
            if each not in landmark.edge and each.op in polynomials.OPERATIONS and len(below) < _MOST_NODES:
                below += [new for new in dict.fromkeys(inputs_of(each)) if new not in below and new is not ONE]
        for each in below:
            self._above.setdefault(each, []).append(landmark)

    def or_landmark(self, sizes: Sizes, term: Term) -> Term:
        """The same value as a part of a landmark, if it is a rank's own and equals one."""
        if self._table.rank is None and self._marked:
            self._follow(term.node)
        if term.node.rank is None or not self._marked:
            return term
        own = term.scaled(UNIT)
        if (landmarks := self._candidates(term.node)) and term.node in self._products:  # `folds` matches a mere sum
            if (sizes, own) not in self._found:
                large = [each for each in landmarks if each.node.size >= own.node.size]
                parts = (polynomials.as_part_of(self._table, sizes, own, *each) for each in large)
                self._found[sizes, own] = next(filter(None, parts), own)
            return self._found[sizes, own].times(term.scale)
        return term

    def _candidates(self, node: Node) -> list[_Landmark]:
        waiting = [node]
        while waiting:
            last = waiting[-1]
            if last.rank is None or last in self._above:
                waiting.pop()
            elif last.op not in polynomials.OPERATIONS:
                self._above[last] = []
            elif new := [each for each in inputs_of(last) if each.rank is not None and each not in self._above]:
                waiting += new
            else:
                self._inherit(last)
        return self._above[node]

    def _inherit(self, node: Node) -> None:
        self._above[node] = _in_all([self._near(each) for each in inputs_of(node) if each is not ONE])
        if node.op != "sum" or not self._products.isdisjoint(inputs_of(node)):
            self._products.add(node)

    def _near(self, node: Node) -> list[_Landmark]:
        """A rank may also use what the reference made of a landmark's nodes for another purpose."""
        found = self._above.get(node, [])
        if node.rank is None and node.op in polynomials.OPERATIONS:
            beside = _in_all([self._above.get(each, []) for each in inputs_of(node) if each is not ONE])
            return list(dict.fromkeys([*found, *beside]))
        return found


def _in_all(lists: Sequence[list[_Landmark]]) -> list[_Landmark]:
    return [landmark for first in lists[:1] for landmark in first if all(landmark in other for other in lists)]
