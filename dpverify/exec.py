"""Runs programs of the loop language on NumPy memory, bit for bit.

This is the prover's independent witness: it shares the program with it, and nothing else.
`run_plain` is the definition. `run` gives the same memory and the same faults, faster.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dpverify.ir.evaluate import Values, evaluate
from dpverify.ir.program import Block, Call, If, Leave, Loop, Program, statements
from dpverify.ir.unroll import Issued, Unroller, shapes, unroll
from dpverify.ir.vector.plan import Irregular, Unsure, plan
from dpverify.ir.vector.sweeps import run_sweeps

Words: TypeAlias = NDArray[np.uint64]
Memory: TypeAlias = dict[str, Words]  # by region: an array of shape (copies, words)
Callbacks: TypeAlias = Mapping[str, Callable[[Words], None]]  # each is handed its frame, and changes it in place

POISON = 0x7FF8_DEAD_DEAD_DEAD  # a NaN, so that whatever is computed from unwritten memory is one too

_WORTH_PLANNING = 48  # commands; fewer are quicker to run one by one
_MOST_SPLITS = 200


def allocate(program: Program, values: Values) -> Memory:
    return {name: np.full(shape, POISON, np.uint64) for name, shape in shapes(program, values).items()}


def same_words(a: Words, b: Words) -> NDArray[np.bool_]:
    """Equality bit for bit, except that all NaNs count as equal."""
    same: NDArray[np.bool_] = (a == b) | (np.isnan(a.view(np.float64)) & np.isnan(b.view(np.float64)))
    return same


def run_plain(program: Program, values: Values, memory: Memory, callbacks: Callbacks) -> None:
    """One word at a time. Raises ProgramFault at the first illegal command."""
    with np.errstate(all="ignore"):
        for command in unroll(program, values):
            perform(command, memory, callbacks)


def perform(command: Issued, memory: Memory, callbacks: Callbacks) -> None:
    to = command.to
    target = memory[to.region][to.copy]
    if command.op == "store":
        target[to.word] = command.value
    elif command.op == "copy":
        (source,) = command.reads
        origin = memory[source.region][source.copy]
        for offset in range(command.words):
            target[to.word + offset] = origin[source.word + offset]
    elif command.op == "call":
        callbacks[command.name](target)
    else:
        a, b = (memory[cell.region].view(np.float64)[cell.copy, cell.word] for cell in command.reads)
        target.view(np.float64)[to.word] = a + b if command.op == "add" else a / b


def run(program: Program, values: Values, memory: Memory, callbacks: Callbacks, *, eager: bool = False) -> None:
    """As `run_plain`, but with whole-array operations wherever order cannot matter.

    `eager` vectorises even loops that are too short to gain by it, so that small sizes test this path.
    """
    with np.errstate(all="ignore"):
        for command in _Vectoriser(program, values, memory, 1 if eager else _WORTH_PLANNING).block(program.body):
            if command.op == "copy" and command.words > 1:
                _copy_run(command, memory)
            else:
                perform(command, memory, callbacks)


def _copy_run(command: Issued, memory: Memory) -> None:
    to, (source,), words = command.to, command.reads, command.words
    origin = memory[source.region][source.copy, source.word : source.word + words]
    if (to.region, to.copy) == (source.region, source.copy) and 0 < to.word - source.word < words:
        origin = np.resize(origin[: to.word - source.word], words)  # lowest word first, so the start repeats
    memory[to.region][to.copy, to.word : to.word + words] = origin


class _Vectoriser(Unroller):
    """Runs what it can of each loop by itself, and issues the rest as commands.

    Commands are issued lazily, so all earlier ones have been performed by the time that a loop is reached.
    """

    def __init__(self, program: Program, values: Values, memory: Memory, least: int) -> None:
        super().__init__(program, values)
        self.memory, self.least = memory, least
        self.bound = list(values)  # a loop that reuses one of these names changes it, which a plan would not

    def loop(self, loop: Loop) -> Generator[Issued, None, Leave | None]:
        name, count = loop.variable.data, evaluate(loop.count, self.values)
        weight = _weight(loop.body, {**self.values, name: 0}) if count > 0 else 0
        if count * weight < self.least or not self.plannable(loop):
            weight = 0
        # A stretch that cannot be planned is halved, which closes in on a fault or a dependence. Where
        # nothing can be planned, ever longer stretches are issued one by one.
        start, stretch, patience = 0, count, 1
        while start < count:
            stretch = min(stretch, count - start)
            if stretch * weight < self.least:
                stop = min(start + patience, count) if weight else count
                self.bound.append(name)
                leaving = yield from self.rounds(loop, range(start, stop))
                self.bound.pop()
                if leaving:
                    return leaving
                start, stretch, patience = stop, count, 4 * patience
                continue
            splits = min(4 * stretch * weight // self.least, _MOST_SPLITS)
            try:
                run_sweeps(plan(loop, range(start, start + stretch), self.values, self.memory, splits))
                start, stretch = start + stretch, 2 * stretch
            except Unsure:
                stretch //= 2
            except Irregular:
                weight = 0
        return None

    def rounds(self, loop: Loop, rounds: range) -> Generator[Issued, None, Leave | None]:
        for index in rounds:
            self.values[loop.variable.data] = index
            leaving = yield from self.block(loop.body)
            if leaving and leaving.loop is not loop.variable:
                return leaving
        return None

    def plannable(self, loop: Loop) -> bool:
        return not any(
            isinstance(s, Call) or (isinstance(s, Loop) and s.variable.data in self.bound) for s in statements((loop,))
        )


def _weight(block: Block, values: Values) -> int:
    """Roughly how many commands the block issues, going by the first round of each loop."""
    total = 0
    for s in block:
        if isinstance(s, Loop):
            total += max(evaluate(s.count, values), 1) * _weight(s.body, {**values, s.variable.data: 0})
        else:
            total += _weight(s.then + s.otherwise, values) if isinstance(s, If) else 1
    return total
