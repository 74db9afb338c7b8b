"""Runs programs of the loop language on NumPy memory, bit for bit.

This is the prover's independent witness: it shares the program with it, and nothing else.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dpverify.ir.evaluate import Values
from dpverify.ir.program import Program
from dpverify.ir.unroll import Issued, shapes, unroll

Words: TypeAlias = NDArray[np.uint64]
Memory: TypeAlias = dict[str, Words]  # by region: an array of shape (copies, words)
Callbacks: TypeAlias = Mapping[str, Callable[[Words], None]]  # each is handed its frame, and changes it in place

POISON = 0x7FF8_DEAD_DEAD_DEAD  # a NaN, so that whatever is computed from unwritten memory is one too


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
