"""The audit of the whole-tensor prover's replays, on nodes."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import torch

from dpverify.base.errors import Unmodelled
from dpverify.ir.strides import Strided
from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic, RankResult
from dpverify.parallel.capture.recording.events import items_of
from dpverify.parallel.certificate.evidence import Audit
from dpverify.parallel.equivalence.replay import Process
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import blocks
from dpverify.parallel.equivalence.values.addresses import Sizes
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.tensors import Complex, Tensor
from dpverify.parallel.equivalence.values.terms import (
    INFINITY,
    IOTA,
    NAN,
    ONE,
    Node,
    Term,
    facts_of,
    inputs_of,
    nodes_of,
)
from dpverify.parallel.graph.collectives import Place
from dpverify.parallel.graph.operations import Branch, Issued, Operation, Read, View
from dpverify.parallel.graph.trace import Held
from dpverify.parallel.precision import following, operators, shifts, totals
from dpverify.parallel.precision.following import Leaf, Side
from dpverify.parallel.precision.formats import is_float, is_narrow
from dpverify.parallel.precision.parts import NUMBER, Kind, Part, Values, has_exponential
from dpverify.parallel.runs.pairing import result_leaves

_CONSTANTS = (ONE, IOTA, INFINITY, NAN)
_SAFE, _SAFE_IN_HALF = (
    80,
    9,
)  # float32's normal numbers begin at exp(-87.3), and float16's at exp(-9.7)


class _Exponent(NamedTuple):
    sizes: Sizes
    term: Term
    bound: int


class Survey:
    """What the ranks' graphs have that needs an audit. A graph with none of it costs one pass over its events."""

    def __init__(self, ranks: Sequence[RankResult], place: Place) -> None:
        """`place` is the function's."""
        self.may_lose = False
        self._of_number: Place | None = None  # the first exponential of a number of Python's
        self._places: dict[str, Place] = {}  # where each operator is first used
        for ran in ranks:
            self._look_through(ran.record.events)
            returned = (leaf.value for _, leaf in result_leaves(ran.result) if leaf is not None)
            self._look_at([each for each in returned if isinstance(each, Expr)], place)

    def needs(self, name: str) -> bool:
        """Whether the audit needs the acts of this name."""
        return self.may_lose or _may_be_exponential(name)

    def _look_through(self, events: Iterable[Any]) -> None:
        has_numbers, seen = False, set()
        for event in events:
            kind = type(event)
            if kind is Operation:
                if has_numbers:
                    given = items_of([list(event.args), dict(event.kwargs)])
                    self._look_at([each for each in given if isinstance(each, Expr)], event.site.own)
                dtypes = [view.dtype for view in event.outputs if view]
                if (key := (event.name, *dtypes)) not in seen:
                    self._operation(event, dtypes)
                    seen.update([key] if all(map(is_float, dtypes)) else [])  # else its operands' types matter too
            elif kind is Issued:
                self.may_lose |= any(is_narrow(view.dtype) for view in event.call.sent)
            elif kind is Branch:
                self._look_at([event.condition], event.site.own)
            has_numbers |= kind is Read

    def _operation(self, event: Operation, written: Sequence[Any]) -> None:
        packet = operators.packet_of(event.name)
        self._places.setdefault(packet, event.site.own)
        read = [each.dtype for each in event.args if type(each) is View]
        self.may_lose |= any(is_narrow(dtype) or operators.makes_integer(packet, read, dtype) for dtype in written)

    def _look_at(self, numbers: Sequence[Expr], place: Place) -> None:
        self.may_lose |= any(number.rounded for number in numbers)
        if numbers and has_exponential(numbers):
            self._of_number = self._of_number or place

    def audit(
        self,
        table: Table,
        ranks: Sequence[tuple[RankResult, Process]],
        references: Sequence[tuple[RankResult, Process]],
        *,
        allow_narrowing: bool,
    ) -> Audit:
        """The processes must have traced what it `needs`."""
        breach = None
        try:
            if self.may_lose:
                theirs = [_side([each]) for each in references]
                breach = following.breach(_Nodes(), _side(ranks), theirs, allow_narrowing=allow_narrowing)
            exponents = _exponents(ranks[0][1])
            shared = {(*each.term[:2], each.bound) for _, process in references for each in _exponents(process)}
        except Unmodelled as obstacle:
            return Audit(Diagnostic(obstacle.cause, NOWHERE), None, None)
        own = {each: place for each, place in exponents.items() if (*each.term[:2], each.bound) not in shared}
        unbounded = (place for each, place in own.items() if not shifts.is_bounded(table, *each))
        first = next(iter(exponents.values()), self._of_number or operators.saturation_under_log(self._places))
        return Audit(breach, first, next(chain(unbounded, _vanishing(table, own)), None))


def _vanishing(table: Table, exponents: Collection[_Exponent]) -> Iterator[Place]:
    """Where a rank divides by a total of these exponentials that may vanish, or takes its logarithm."""
    taken = {each.term[:2] for each in exponents}
    bound = min((each.bound for each in exponents), default=_SAFE)

    def is_taken(power: Node) -> bool:
        """A logarithm that was subtracted is no longer in the node's exponent."""
        return power.operands[0][:2] in taken or (power.rank is not None and _may_be_exponential(power.operation))

    for (sizes, total), site in table.divisors.items() if exponents else ():
        if any(map(is_taken, totals.exponentials_in(total))) and not totals.is_substantial(sizes, total, bound):
            yield site.own


@cache
def _may_be_exponential(name: str) -> bool:
    return operators.is_exponential(operators.packet_of(name), name != "pow.Tensor_Scalar")


def _side(processes: Sequence[tuple[RankResult, Process]]) -> Side:
    found = [
        Leaf(number, path, leaf.value if isinstance(leaf.value, Expr) else Held(leaf.value, process.value(leaf.value)))
        for number, (ran, process) in enumerate(processes)
        for path, leaf in result_leaves(ran.result)
        if leaf is not None
    ]
    return Side(processes[0][1].trace, found)


def _terms(value: Tensor | Complex) -> list[tuple[Sizes, Term]]:
    """The pieces that a view takes in."""
    if isinstance(value, Complex):
        return [each for part in value for each in _terms(part)]
    if not value.size:
        return []
    if isinstance(value.block, blocks.Piece) and value.block.term.node is not IOTA:
        return [(value.block.sizes, value.block.term)]
    found = []

    def leaf(sizes: Sizes, kept: int, terms: Sequence[Term]) -> Term:
        found.append((sizes, terms[0]))
        return terms[0]

    blocks.over(value.shape, value.dims, [(value.block, value.offset, value.strides)], leaf)
    return found


class _Nodes(Values):
    """A rank's value is a piece of one of the reference's nodes, or else a partial sum of such pieces."""

    def __init__(self) -> None:
        self._parts, self._kind = cache(self._parts_of), cache(self._kind_of)

    def layout(self, view: View) -> Strided:
        return Strided(view.shape, view.strides, view.offset)

    def parts(self, value: Tensor | Complex) -> Sequence[Part]:
        return self._parts(value)

    def _parts_of(self, value: Tensor | Complex) -> Sequence[Part]:
        return list(dict.fromkeys(self._part(sizes, term) for sizes, term in _terms(value)))

    def _part(self, sizes: Sizes, term: Term) -> Part:
        node = term.node
        if node is INFINITY or node is NAN:  # any float holds these
            return Part(NUMBER, Facts(math.inf, math.inf))
        if term.scale.factors and (node is ONE or node.is_scalar):  # a product of single elements
            kinds = frozenset(self._kind(each) for each in nodes_of(term)) - {NUMBER}
            kind = next(iter(kinds), NUMBER) if len(kinds) < 2 else Kind(frozenset([kinds]))
            return Part(kind, facts_of(sizes, term), node)
        return Part(self._kind(node), facts_of(sizes, term), node)

    def _kind_of(self, node: Node) -> Kind:
        if node in _CONSTANTS or node.op == "junk":
            return NUMBER
        if node.op != "sum":
            return Kind(frozenset([node]))
        terms: set[Hashable] = set()
        for inner in (operand.node for operand in node.operands):
            if inner.op == "sum" and inner.rank is not None:
                terms |= self._kind(inner).terms
            else:
                terms.add(inner)
        return Kind(frozenset(terms), summed=True)


def _exponents(process: Process) -> dict[_Exponent, Place]:
    """Those that are large or depend on data, of all that ran together with it, each where it is first used."""
    found: dict[_Exponent, Place] = {}
    for act in process.trace:
        if operators.is_exponential(packet := operators.packet_of(act.name), act.ends_in_tensor):
            bound = _SAFE_IN_HALF if any(held.view.dtype is torch.float16 for held in act.writes) else _SAFE
            for sizes, term in _terms(act.reads[-1].value):
                is_large = packet != "pow" and facts_of(sizes, term).high > bound  # a power's base may be below 1
                if is_large or _varies(term):
                    found.setdefault(_Exponent(sizes, term, bound), act.place)
    return found


def _varies(term: Term) -> bool:
    waiting, seen = list(nodes_of(term)), set[Node]()
    while waiting:
        if (node := waiting.pop()).op in ("input", "draw", "junk"):
            return True
        waiting += (new := set(inputs_of(node)) - seen)
        seen |= new
    return False
