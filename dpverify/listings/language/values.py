"""What a listing's expressions evaluate to. A natural, addresses included, is a Term."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from dpverify.base.errors import InputError
from dpverify.ir.program import Block, If, Leave, Loop, Position, Statement, branch
from dpverify.ir.terms import Term
from dpverify.listings.language import limits
from dpverify.listings.language.syntax import Lambda


class Commands:
    """A chain of statements. Chains share their ends, as a listing's branches share their `tail`.

    The last link holds no statement. It stands for the next round of the loop over `loop`. A routine is the body of a
    loop with one round, so its own tail always runs once and last.
    """

    __slots__ = ("age", "first", "length", "loop", "rest", "weight")

    def __init__(self, loop: Term, age: int) -> None:
        self.first: Statement | None = None
        self.rest = self
        self.loop, self.age = loop, age  # a loop that was entered later has a greater age
        self.length = self.weight = 0

    def after(self, block: Block) -> Commands:
        """The block, then this chain."""
        chain = self
        for statement in reversed(block):
            link = Commands(chain.loop, chain.age)
            link.first, link.rest = statement, chain
            link.length, link.weight = chain.length + 1, chain.weight + _weight((statement,))
            if link.weight > limits.STATEMENTS:
                raise InputError(f"the routine grows past the limit of {limits.STATEMENTS} commands", *statement.at[:2])
            chain = link
        return chain

    def until(self, end: Commands, at: Position) -> Block:
        """The statements before `end`. A chain that goes elsewhere is given a jump to there."""
        block, chain = [], self
        while chain is not end and chain.first is not None:
            block.append(chain.first)
            chain = chain.rest
        return (*block,) if chain is end else (*block, Leave(chain.loop, at))


def _weight(block: Block) -> int:
    nested = (s.body if isinstance(s, Loop) else s.then + s.otherwise if isinstance(s, If) else () for s in block)
    return sum([1 + _weight(inner) for inner in nested])


def either(condition: Term, yes: Commands, no: Commands, at: Position) -> Commands:
    """A branch, followed by whatever both sides go on to."""
    a, b = yes, no
    while a is not b and (a.length or b.length):
        a, b = (a.rest, b) if a.length >= b.length else (a, b.rest)
    join = a if a.age >= b.age else b  # of two different ends, the innermost loop's
    return join.after(branch(condition, yes.until(join, at), no.until(join, at), at))


class Closure(NamedTuple):
    code: Lambda
    bindings: Bindings


class Native(NamedTuple):
    """A function written in Python, and the arguments it has been given so far."""

    name: str
    arity: int
    call: Callable[[Position, tuple[Value, ...]], Value]
    given: tuple[Value, ...] = ()
    at: Position | None = None  # where it got its first argument


class Items(NamedTuple):
    """A list. Those without `item` can only be counted."""

    length: Term
    item: Callable[[Term], Value] | None = None


class Placement(NamedTuple):
    """Where a collective takes its input and leaves its result."""

    leaf: Term
    result: Term


# A str is a value that is only passed along, described as messages name it: "the layout", "a type".
Value: TypeAlias = Term | Commands | Closure | Native | Items | Placement | str
Bindings: TypeAlias = "tuple[Value, Bindings] | None"


def describe(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Native) and value.given:
        return f"{value.name} with only {len(value.given)} of its {value.arity} arguments"
    names = {Term: "a number", Commands: "commands", Items: "a list", Placement: "a placement"}
    return names.get(type(value), "a function that still lacks an argument")
