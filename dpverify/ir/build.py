"""Writing programs in Python, so that they read like the loops they stand for."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from dpverify.ir.program import (
    WORD,
    Address,
    Arithmetic,
    Block,
    Call,
    Copy,
    Loop,
    Position,
    Statement,
    Store,
    branch,
)
from dpverify.ir.terms import IntLike, Term, lift, var


def word(region: str, offset: IntLike = 0, index: IntLike = 0) -> Address:
    """The address of a region's word number `offset`."""
    return Address(region, lift(offset) * WORD, lift(index))


def _caller(depth: int) -> Position:
    frame = sys._getframe(depth + 1)
    return Position(frame.f_globals["__name__"].replace(".", "/") + ".py", frame.f_lineno, frame.f_lineno)


class Builder:
    """Collects statements, each with the line of Python that made it."""

    def __init__(self) -> None:
        self._open: list[list[Statement]] = [[]]

    @property
    def block(self) -> Block:
        return tuple(self._open[0])

    def include(self, block: Block) -> None:
        self._open[-1] += block

    def store(self, to: Address, value: IntLike) -> None:
        self.include((Store(to, lift(value), _caller(1)),))

    def copy(self, to: Address, source: Address, words: IntLike = 1) -> None:
        self.include((Copy(to, source, lift(words) * WORD, _caller(1)),))

    def compute(self, op: Literal["add", "divide"], to: Address, a: Address, b: Address) -> None:
        self.include((Arithmetic(op, to, a, b, _caller(1)),))

    def call(self, name: str, frame: str) -> None:
        self.include((Call(name, frame, _caller(1)),))

    @contextmanager
    def each(self, name: str, count: IntLike) -> Iterator[Term]:
        at = _caller(2)
        self._open.append([])
        yield var(name)
        body = tuple(self._open.pop())
        self.include((Loop(var(name), lift(count), body, at),))

    @contextmanager
    def when(self, condition: Term) -> Iterator[None]:
        at = _caller(2)
        self._open.append([])
        yield
        body = tuple(self._open.pop())
        self.include(branch(condition, body, (), at))
