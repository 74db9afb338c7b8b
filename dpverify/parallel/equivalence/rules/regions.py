"""Where no node matches, cuts out the elementwise operations in which two values differ, and asks the algebra.

The tensors around a region become unknowns, of which only their facts are kept. One proof serves each shape.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Expr, Sort, Source
from dpverify.parallel.algebra.prove import Claim, prove
from dpverify.parallel.equivalence.rules import expansions, mixtures, trials
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses, prints
from dpverify.parallel.equivalence.values.addresses import Cut, Sizes, Split, row_major
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.scales import UNIT, scale
from dpverify.parallel.equivalence.values.terms import ONE, Node, Term, facts_of, inputs_of, nodes_of, operands_of

_MOST_NODES = 48
_FEW_ALIKE = 8  # of the reference's nodes; in a mixture there is one for each expert, and it is not worth trying all
_FEW_STEPS = 24  # a longer region is tried on numbers before the solver has it
_MOST_OWN = 3  # exponentials, logarithms and maxima that only a rank has
_SAYS = "A region of elementwise operations on a rank equals the reference's."

MEANINGS: Mapping[str, Callable[..., Expr]] = {
    **{
        name: lambda x, name=name: ex.apply(name, x)
        for name in ("exp", "log", "sqrt", "abs", "floor", "tanh", "erf", "sin", "cos")
    },
    "one": lambda: ex.ONE,
    "infinity": lambda: ex.const(math.inf),
    "sum": lambda *parts: ex.add(parts),
    "max": lambda *parts: ex.maximum(parts),
    "mul": lambda a, b: a * b,
    "gate": lambda flag, x: ex.choose(ex.truth(flag), x, 0),
    "less": lambda a, b: a < b,
    "equal": ex.equal,
    "reciprocal": lambda x: 1 / x,
    "nan": ex.is_nan,
    "infinite": ex.is_infinite,
    "times_zero": lambda x: ex.ZERO * x,
    "one_for_zero": lambda x: ex.choose(ex.equal(x, 0), 1, x),
}


class _Step(NamedTuple):
    op: str  # one of the meanings; or "unknown" with its facts, "scaled" with a number, or "power" with an exponent
    data: Any
    operands: tuple[int, ...]  # earlier steps


class _Region:
    def __init__(self, sizes: Sizes, inside: Collection[Node]) -> None:
        self.steps: list[_Step] = []
        self.unknowns: list[Term] = []
        self._sizes, self._inside = sizes, inside
        self._numbers: dict[Term, int] = {}

    def add(self, term: Term) -> int:
        if term not in self._numbers:
            step = self._step(term)
            self._numbers[term] = len(self.steps)
            self.steps.append(step)
        return self._numbers[term]

    def _step(self, term: Term) -> _Step:
        if term.scale is not UNIT:
            parts = [self.add(term.scaled(UNIT))]
            for node, power in term.scale.factors:
                base = self.add(Term(UNIT, node, 0, (0,) * len(self._sizes)))
                self.steps.append(_Step("power", power, (base,)))
                parts.append(len(self.steps) - 1)
            return _Step("scaled", term.scale.rational, tuple(parts))
        if term.node in self._inside or term.node is ONE:
            return _Step(term.node.op, None, tuple(map(self.add, operands_of(self._sizes, term))))
        self.unknowns.append(term)
        return _Step("unknown", facts_of(self._sizes, term), ())


def is_elementwise(node: Node) -> bool:
    return node.op in MEANINGS and not any(operand.box for operand in node.operands)


def _between(a: Term, b: Term, deep: bool, edge: Collection[Node] = ()) -> tuple[set[Node], bool] | None:
    """The nodes of the region, and whether both sides reach each node around it. None if it is too large."""
    sides: dict[Node, int] = {}
    waiting: list[tuple[int, Node]] = []

    def reach(nodes: Sequence[Node], side: int) -> None:
        for node in nodes:
            if node not in sides:
                heapq.heappush(waiting, (-node.number, node))
            sides[node] = sides.get(node, 0) | side

    reach(nodes_of(a), 1)
    reach(nodes_of(b), 2)
    inside: set[Node] = set()
    closed = True
    while waiting and len(inside) <= _MOST_NODES:
        node = heapq.heappop(waiting)[1]
        if (deep or sides[node] != 3) and node not in edge and is_elementwise(node):
            inside.add(node)
            reach(inputs_of(node), sides[node])
        elif sides[node] != 3:
            closed = False
    return None if waiting else (inside, closed)


def are_equal(table: Table, sizes: Sizes, a: Term, b: Term, edge: Collection[Node] | None = None) -> bool:
    """Given the edge of the region, it takes in what both sides have in common too, as far as that."""
    found = _between(a, b, edge is not None, edge or ())
    if found is None or (edge is None and _is_rescaling(found[0])):
        return False
    return _holds(table, sizes, a, b, found[0])


def _is_rescaling(inside: Collection[Node]) -> bool:
    """Whether it is of the kind on which an expansion has failed. Its cases would take the algebra minutes."""
    nodes = {*inside, *(each for node in inside for each in inputs_of(node))}
    own = [node for node in nodes if node.is_weight and node.rank is not None]
    return not all(map(is_elementwise, own)) or sum(node.op in ("exp", "log", "max") for node in own) > _MOST_OWN


def as_part_of(table: Table, sizes: Sizes, term: Term, node: Node) -> Term | None:
    """The term as a multiple of a part of the node, whose fingerprint is such a multiple of its own."""
    found = _between(term, Term(UNIT, node, 0, ()), deep=False)
    if found is None or not found[1] or term.node not in found[0]:
        return None
    ours = _Region(sizes, found[0])
    ours.add(term)
    if (theirs := _unknowns(node, found[0])) is None:
        return None
    axes, others = theirs
    left, right = (sorted(terms, key=lambda t: (t.node.number, t[2:4])) for terms in (ours.unknowns, others))
    if [each.node for each in left] != [each.node for each in right]:
        return None
    if (maps := table.embed(sizes, [each[2:4] for each in left], axes, [each[2:4] for each in right])) is None:
        return None
    factor = scale(prints.ratio(term.node.print, node.print))
    guess = Term(factor, node, *addresses.through(maps, row_major(axes), len(sizes)))
    return guess if _holds(table, sizes, term, guess, found[0]) else None


def or_alike(table: Table, sizes: Sizes, made: Term) -> Term:
    """For a node that a rank has just made: one of the reference's that the algebra shows to be the same, if any."""
    if made.node.rank is None:
        return made
    if found := mixtures.as_reference(table, sizes, made):
        return found
    alike = table.alike(made.node.print) if is_elementwise(made.node) else ()
    for node in () if len(alike) > _FEW_ALIKE and mixtures.are_routed(table, [made]) else alike:
        if found := as_part_of(table, sizes, made, node):
            return found
    return expansions.as_reference(table, sizes, made) or made


def _unknowns(node: Node, inside: Collection[Node]) -> tuple[Sizes, list[Term]] | None:
    """What the region reads at each element of the node, over axes that are split as far as that needs."""
    axes = node.sizes
    while True:
        region = _Region(axes, inside)
        try:
            region.add(Term(UNIT, node, 0, row_major(axes)))
        except Split as asked:
            axes = addresses.split_sizes(axes, asked.digit, asked.at)
        except Cut:
            return None
        else:
            return axes, region.unknowns


def _holds(table: Table, sizes: Sizes, a: Term, b: Term, inside: Collection[Node]) -> bool:
    region = _Region(sizes, inside)
    key = (region.add(a), region.add(b)), tuple(region.steps)
    if (found := table.memo.get(key)) is None:
        found = table.memo[key] = _prove(*key)
        table.evidence.regions += found
    return found


def _prove(pair: tuple[int, int], steps: Sequence[_Step]) -> bool:
    values: list[Expr] = []
    given: list[Expr] = []
    try:
        for op, data, operands in steps:
            parts = [values[at] for at in operands]
            if op == "unknown":
                values.append(_unknown(f"unknown{len(values)}", data, given))
            elif op == "scaled":
                values.append(math.prod(parts, start=ex.const(data)))
            else:
                values.append(ex.power(parts[0], data) if op == "power" else MEANINGS[op](*parts))
        unknowns = {f"unknown{at}": step.data for at, step in enumerate(steps) if step.op == "unknown"}
        if len(steps) > _FEW_STEPS and trials.differ(values[pair[0]], values[pair[1]], unknowns):
            return False
        return prove(Claim(_SAYS, given, (), [(values[pair[0]], values[pair[1]])])) is None
    except Unmodelled:
        return False


def _unknown(name: str, known: Facts, given: list[Expr]) -> Expr:
    if not known.finite:
        return ex.cell(Source(name, (), Sort.REAL, finite=False), ())
    sort = Sort.BOOL if known.is_flag else Sort.INT if known.whole else Sort.REAL
    cell = ex.cell(Source(name, (), sort), ())
    given += [cell >= Fraction(known.low)] if known.low > -math.inf else []
    given += [cell <= Fraction(known.high)] if known.high < math.inf else []
    given += [~ex.equal(cell, 0)] * known.nonzero
    return cell
