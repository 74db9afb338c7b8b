"""A program as the prover sees it: loops and branches around writes of one word."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.ir import claims
from dpverify.ir import program as ir
from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term, ite, maximum, var

_MOST_SPLITS = 3


class Write(NamedTuple):
    """In `value`, claims.old stands for what a cell holds just before this write."""

    region: str
    copy: Term
    word: Term
    value: Term


class Visit(NamedTuple):
    """A callback is about to run, having run `ordinal` times before."""

    callback: str
    ordinal: Term


@dataclass(frozen=True, eq=False)
class ForEach:
    variable: Term
    count: Term
    body: Steps

    @cached_property
    def regions(self) -> frozenset[str]:
        return frozenset(write.region for write in writes(self.body))


class Choose(NamedTuple):
    condition: Term
    then: Steps
    otherwise: Steps


Step: TypeAlias = Write | Visit | ForEach | Choose
Steps: TypeAlias = tuple[Step, ...]


def writes(steps: Steps) -> Iterator[Write]:
    for step in steps:
        if isinstance(step, Write):
            yield step
        elif not isinstance(step, Visit):
            yield from writes(step.body if isinstance(step, ForEach) else step.then + step.otherwise)


def lower(program: ir.Program) -> Steps:
    """Faults are dropped: that none is reached, and that accesses are in bounds, is a claim of its own."""
    return _lower(program.body, program, defaultdict(lambda: ZERO))


def without_dead_stores(program: ir.Program) -> ir.Program:
    """The program less the commands that only fill a callback's frame, if the callback is sure to run next.

    A callback may leave anything in its frame. So where all accesses are in bounds, the final memory is the same.
    """
    kept: list[ir.Statement] = []
    dead: set[str] = set()  # the frames that are overwritten before anything reads them
    for s in reversed(program.body):
        inner = [part for part in ir.statements((s,)) if not isinstance(part, ir.Loop | ir.If | ir.Abort)]
        if all(not isinstance(part, ir.Call | ir.Leave) and part.to.region in dead for part in inner):
            continue
        kept.append(s)
        dead -= {address.region for part in inner for address in _reads(part)}
        if isinstance(s, ir.Call) and program.regions[s.frame].copies is ONE:
            dead.add(s.frame)
    return ir.Program(tuple(reversed(kept)), program.regions)


def _reads(s: ir.Statement) -> tuple[ir.Address, ...]:
    return (s.source,) if isinstance(s, ir.Copy) else (s.a, s.b) if isinstance(s, ir.Arithmetic) else ()


def times_called(block: ir.Block, callback: str) -> Term:
    total = ZERO
    for s in block:
        if isinstance(s, ir.Leave):
            raise _jump(s)
        if isinstance(s, ir.Call) and s.name == callback:
            total += 1
        elif isinstance(s, ir.If):
            total += ite(s.condition, times_called(s.then, callback), times_called(s.otherwise, callback))
        elif isinstance(s, ir.Loop):
            total += maximum(s.count, 0) * _per_round(s, callback)
    return total


def _per_round(loop: ir.Loop, callback: str) -> Term:
    times = times_called(loop.body, callback)
    if loop.variable in times.free:
        raise Unmodelled(f"`{callback}` runs in some rounds of this loop more often than in others", *loop.at[:2])
    return times


def _jump(s: ir.Leave) -> Unmodelled:
    return Unmodelled("a branch here skips the rest of a loop, which the prover cannot summarise", *s.at[:2])


def _lower(block: ir.Block, program: ir.Program, called_before: defaultdict[str, Term]) -> Steps:
    def load(address: ir.Address, step: Term = ZERO) -> Term:
        return claims.old(address.region, address.offset // ir.WORD + step, address.index)

    def write(to: ir.Address, value: Term, step: Term = ZERO) -> Steps:
        return _split(Write(to.region, to.index, to.offset // ir.WORD + step, value), _MOST_SPLITS)

    called = called_before.copy()
    steps: list[Step] = []
    word = var("word of a command")
    for s in block:
        callbacks = {inner.name for inner in ir.statements((s,)) if isinstance(inner, ir.Call)}
        match s:
            case ir.Store():
                steps += write(s.to, claims.bits(s.value))
            case ir.Arithmetic():
                steps += write(s.to, (claims.add if s.op == "add" else claims.divide)(load(s.a), load(s.b)))
            case ir.Copy() if s.size // ir.WORD is ONE:
                steps += write(s.to, load(s.source))
            case ir.Copy():
                steps.append(ForEach(word, s.size // ir.WORD, write(s.to, load(s.source, word), word)))
            case ir.Call():  # a callback may leave anything in its frame
                result = Write(s.frame, ZERO, word, claims.out(s.name, called[s.name], word))
                steps += [Visit(s.name, called[s.name]), ForEach(word, program.regions[s.frame].words, (result,))]
            case ir.If():
                steps.append(Choose(s.condition, _lower(s.then, program, called), _lower(s.otherwise, program, called)))
            case ir.Loop():
                inside = called.copy()
                for name in callbacks:
                    inside[name] += s.variable * _per_round(s, name)
                steps.append(ForEach(s.variable, s.count, _lower(s.body, program, inside)))
            case ir.Leave():
                raise _jump(s)
        for name in callbacks:
            called[name] += times_called((s,), name)
    return tuple(steps)


def _split(write: Write, depth: int) -> Steps:
    """Moves choices out of the address, so that it can be solved for its loop variables."""
    choice = next((t for t in subterms([write.copy, write.word]) if t.op == "ite"), None) if depth else None
    if choice is None:
        return (write,)

    def side(truth: Term) -> Steps:
        copy, word, value = (substitute(t, {choice.args[0]: truth}) for t in (write.copy, write.word, write.value))
        return _split(Write(write.region, copy, word, value), depth - 1)

    return (Choose(choice.args[0], side(TRUE), side(FALSE)),)
