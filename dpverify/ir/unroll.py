"""The straight-line commands that a program issues at one size, each checked against the regions' bounds."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any, Literal, NamedTuple

from dpverify.ir.evaluate import Values, evaluate
from dpverify.ir.program import (
    WORD,
    Abort,
    Address,
    Arithmetic,
    Block,
    Call,
    Command,
    Copy,
    If,
    Leave,
    Loop,
    Position,
    Program,
    Store,
    region_label,
)


class Cell(NamedTuple):
    region: str
    copy: int
    word: int

    def __str__(self) -> str:
        return f"{region_label(self.region, self.copy)}[{self.word}]"


class Issued(NamedTuple):
    op: Literal["store", "copy", "add", "divide", "call"]
    at: Position
    to: Cell  # a call's is the start of its frame
    reads: tuple[Cell, ...] = ()
    words: int = 1
    value: int = 0  # what a store writes
    name: str = ""  # what a call calls

    def __str__(self) -> str:
        match self.op:
            case "store":
                return f"{self.to} = {self.value or '+0'}"
            case "copy":
                return f"{self.to} = {self.reads[0]}" + (f" ({self.words} words)" if self.words > 1 else "")
            case "call":
                return f"call {self.name}"
        return f"{self.to} = {self.reads[0]} {'+' if self.op == 'add' else '/'} {self.reads[1]}"


class ProgramFault(Exception):
    """A run did something that no program may do."""

    def __init__(self, message: str, at: Position, cell: Cell | None = None) -> None:
        super().__init__(message, at, cell)
        self.message, self.at, self.cell = message, at, cell

    def __str__(self) -> str:
        return f"{self.at.file}:{self.at.line}: {self.message}"


def shapes(program: Program, values: Values) -> dict[str, tuple[int, int]]:
    """Each region's (copies, words)."""
    return {name: (evaluate(r.copies, values), evaluate(r.words, values)) for name, r in program.regions.items()}


def unroll(program: Program, values: Values) -> Iterator[Issued]:
    """Raises ProgramFault at the first command that is out of bounds or otherwise illegal."""
    return Unroller(program, values).block(program.body)


class Unroller:
    def __init__(self, program: Program, values: Values) -> None:
        self.values: dict[str, Any] = dict(values)
        self.shapes = shapes(program, values)

    def block(self, block: Block) -> Generator[Issued, None, Leave | None]:
        for s in block:
            leaving = None
            if isinstance(s, Loop):
                leaving = yield from self.loop(s)
            elif isinstance(s, If):
                leaving = yield from self.block(s.then if evaluate(s.condition, self.values) else s.otherwise)
            elif isinstance(s, Leave):
                leaving = s
            elif isinstance(s, Abort):
                raise ProgramFault(s.message, s.at)
            elif issued := self.command(s):
                yield issued
            if leaving:
                return leaving
        return None

    def loop(self, loop: Loop) -> Generator[Issued, None, Leave | None]:
        for index in range(evaluate(loop.count, self.values)):
            self.values[loop.variable.data] = index
            leaving = yield from self.block(loop.body)
            if leaving and leaving.loop is not loop.variable:
                return leaving
        return None

    def command(self, s: Command) -> Issued | None:
        match s:
            case Store():
                to = self.cell(s.to, 1, "writes", s.at)
                return Issued("store", s.at, to, value=evaluate(s.value, self.values) % 2**64)
            case Arithmetic():
                reads = self.cell(s.a, 1, "reads", s.at), self.cell(s.b, 1, "reads", s.at)
                return Issued(s.op, s.at, self.cell(s.to, 1, "writes", s.at), reads)
            case Call():
                return Issued("call", s.at, Cell(s.frame, 0, 0), words=self.shapes[s.frame][1], name=s.name)
            case Copy():
                size = evaluate(s.size, self.values)
                if size % WORD or size < 0:
                    raise ProgramFault(f"copies {size} bytes, which is not a whole number of words", s.at)
                if not (words := size // WORD):
                    return None
                source = self.cell(s.source, words, "reads", s.at)
                return Issued("copy", s.at, self.cell(s.to, words, "writes", s.at), (source,), words)

    def cell(self, address: Address, count: int, verb: str, at: Position) -> Cell:
        copy, offset = evaluate(address.index, self.values), evaluate(address.offset, self.values)
        copies, words = self.shapes[address.region]
        cell = Cell(address.region, copy, offset // WORD)
        if 0 <= copy < copies and offset % WORD == 0 and 0 <= cell.word <= words - count:
            return cell
        label = region_label(address.region, copy)
        if not 0 <= copy < copies:
            raise ProgramFault(f"{verb} {label}, but the list has {_many(copies, 'entry', 'entries')}", at, cell)
        if offset % WORD:
            raise ProgramFault(f"{verb} byte {offset} of {label}, which is not word-aligned", at, cell)
        if cell.word >= 0:
            cell = cell._replace(word=max(cell.word, words))
        raise ProgramFault(f"{verb} {cell}, but {label} has {_many(words, 'word', 'words')}", at, cell)


def _many(count: int, one: str, many: str) -> str:
    return f"{count or 'no'} {one if count == 1 else many}"
