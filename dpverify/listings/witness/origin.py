"""Words as users would name them: what a claim expects, and where a cell's contents really came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dpverify import model
from dpverify.ir import claims
from dpverify.ir.evaluate import evaluate
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import Term
from dpverify.ir.unroll import Cell, Issued

_DEPTH = 3  # operations shown inside one another
_SYMBOLS = {"add": "+", "divide": "/"}


def expected(value: Term, values: Mapping[str, Any]) -> str:
    if value.op == "ite":
        return expected(value.args[1 if evaluate(value.args[0], values) else 2], values)
    name = value.data
    if name in _SYMBOLS:
        return f" {_SYMBOLS[name]} ".join(expected(arg, values) for arg in value.args)
    if name == "running sum":
        index, length, item = value.args[0].args
        count = evaluate(length, values)
        terms = [expected(substitute(item, {index: j}), values) for j in range(count) if j < 2 or j == count - 1]
        return " + ".join(["+0", *terms[:2], *["..."] * (count > 3), *terms[2:]])
    numbers = [evaluate(arg, values) for arg in value.args]
    if name == "bits":
        return _integer(numbers[0], values)
    if name.startswith(claims.OUT):
        return _output(name.removeprefix(claims.OUT), *numbers)
    return str(Cell(name.removeprefix(claims.OLD), *numbers))


def _integer(number: int, values: Mapping[str, Any]) -> str:
    return "the rate" if number == values[model.rate.data] else f"the integer {number}" if number else "+0"


def _output(callback: str, call: int, word: int) -> str:
    return f"{callback}[{word}] after call {call}"


class History:
    """Looks back through the commands that a run issued. `steps` gathers those that led to the cells asked about."""

    def __init__(self, commands: Sequence[Issued], values: Mapping[str, Any]) -> None:
        self.commands, self.values = commands, values
        self.steps: set[int] = set()

    def writer(self, cell: Cell, before: int) -> int | None:
        for time in range(before - 1, -1, -1):
            to, words = self.commands[time].to, self.commands[time].words
            if to[:2] == cell[:2] and to.word <= cell.word < to.word + words:
                return time
        return None

    def found(self, cell: Cell, before: int, depth: int = 0) -> str:
        while (time := self.writer(cell, before)) is not None:
            self.steps.add(time)
            command = self.commands[time]
            if command.op == "store":
                return _integer(command.value, self.values)
            if command.op == "call":
                return _output(command.name, sum(c.name == command.name for c in self.commands[:time]), cell.word)
            if command.op != "copy":
                if depth >= _DEPTH:
                    return "..."
                a, b = (self.found(read, time, depth + 1) for read in command.reads)
                a = f"({a})" if command.op == "divide" and " + " in a else a
                return f"{a} {_SYMBOLS[command.op]} {f'({b})' if ' + ' in b or ' / ' in b else b}"
            (source,) = command.reads
            word = cell.word - command.to.word + source.word
            overlaps = source[:2] == cell[:2] and command.to.word <= word < cell.word  # this copy wrote it itself
            cell, before = source._replace(word=word), time + overlaps
        return str(cell)
