"""Every small edit of a program: an operand, a bound, a guard, a dropped command."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dpverify import model
from dpverify.ir.program import WORD, Address, Arithmetic, Block, Copy, If, Loop, Position, Statement, Store
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import TRUE, Term

# What a size is most easily mistaken for. A loop's variable may also be mistaken for 0, or for an outer one.
_LOOKALIKES: dict[Term, Term] = {
    model.k: model.owners,
    model.owners: model.k,
    model.role: model.owners - 1,
    model.q: model.shared,
    model.shared: model.q,
    model.s: model.k,
    model.samples: model.s,
    model.p: model.g,
    model.g: model.p,
}
_REGION_LOOKALIKES = {
    "parameters": "assemble.result",
    "assemble.result": "parameters",
    "leaf": "sum.result",
    "sum.result": "leaf",
    "gradient[].leaf": "gradient[].result",
    "gradient[].result": "gradient[].leaf",
    "owned": "update",
    "shared": "update",
    "update": "contribution",
    "contribution": "update",
}


class Edit(NamedTuple):
    at: Position
    change: str
    block: Block  # the whole program, edited


def edits(block: Block, loops: Sequence[Term] = ()) -> Iterator[Edit]:
    for place, s in enumerate(block):
        own = [Edit(s.at, change, new) for change, new in _of_statement(s, loops)]
        if isinstance(s, Loop):
            own += [e._replace(block=(s._replace(body=e.block),)) for e in edits(s.body, (*loops, s.variable))]
        elif isinstance(s, If):
            own += [e._replace(block=(s._replace(then=e.block),)) for e in edits(s.then, loops)]
            own += [e._replace(block=(s._replace(otherwise=e.block),)) for e in edits(s.otherwise, loops)]
        for edit in own:
            yield edit._replace(block=block[:place] + edit.block + block[place + 1 :])


def _of_statement(s: Statement, loops: Sequence[Term]) -> Iterator[tuple[str, Block]]:
    if isinstance(s, If):
        guards = [("negated", ~s.condition), ("always true", TRUE), *_mistaken(s.condition, loops)]
        if s.condition.op == "nonneg":
            guards += [("wider by one", s.condition.args[0] >= -1), ("narrower by one", s.condition.args[0] >= 1)]
        yield from ((f"guard: {change}", (s._replace(condition=new),)) for change, new in guards)
        return
    yield ("loop dropped" if isinstance(s, Loop) else "command dropped"), ()
    if isinstance(s, Loop):
        yield from ((f"bound: {change}", (s._replace(count=new),)) for change, new in _numbers(s.count, loops))
    if isinstance(s, Store | Copy | Arithmetic):
        yield from ((f"target: {change}", (s._replace(to=new),)) for change, new in _addresses(s.to, loops))
    if isinstance(s, Store):
        yield from ((f"value: {change}", (s._replace(value=new),)) for change, new in _numbers(s.value, loops))
    if isinstance(s, Copy):
        yield from ((f"source: {change}", (s._replace(source=new),)) for change, new in _addresses(s.source, loops))
        yield from ((f"length: {change}", (s._replace(size=new),)) for change, new in _numbers(s.size, loops, WORD))
        yield "source and target swapped", (s._replace(to=s.source, source=s.to),)
    if isinstance(s, Arithmetic):
        yield from ((f"left operand: {change}", (s._replace(a=new),)) for change, new in _addresses(s.a, loops))
        yield from ((f"right operand: {change}", (s._replace(b=new),)) for change, new in _addresses(s.b, loops))
        yield "operands swapped", (s._replace(a=s.b, b=s.a),)
        yield "add and divide exchanged", (s._replace(op="divide" if s.op == "add" else "add"),)


def _addresses(address: Address, loops: Sequence[Term]) -> Iterator[tuple[str, Address]]:
    yield from ((change, address._replace(offset=new)) for change, new in _numbers(address.offset, loops, WORD))
    if "[]" in address.region:
        yield from ((f"owner {change}", address._replace(index=new)) for change, new in _numbers(address.index, loops))
    if other := _REGION_LOOKALIKES.get(address.region):
        yield f"{other} for {address.region}", address._replace(region=other)


def _numbers(term: Term, loops: Sequence[Term], unit: int = 1) -> Iterator[tuple[str, Term]]:
    yield "one more", term + unit
    yield "one less", term - unit
    yield from _mistaken(term, loops)


def _mistaken(term: Term, loops: Sequence[Term]) -> Iterator[tuple[str, Term]]:
    swaps = [(f"{new} for {old}".replace("(", "").replace(")", ""), old, new) for old, new in _LOOKALIKES.items()]
    for depth, variable in enumerate(loops, start=1):
        swaps.append((f"0 for loop {depth}'s variable", variable, variable - variable))
        if depth > 1:
            swaps.append((f"loop {depth - 1}'s variable for loop {depth}'s", variable, loops[depth - 2]))
    for change, old, new in swaps:
        if (edited := substitute(term, {old: new})) is not term:
            yield change, edited
