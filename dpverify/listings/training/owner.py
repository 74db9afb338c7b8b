"""One owner: its memory, its routines, and where it keeps its share of the state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dpverify import model
from dpverify.exec import POISON, Callbacks, Words, allocate, run
from dpverify.ir.program import Program
from dpverify.ir.unroll import Cell, ProgramFault
from dpverify.listings.training.difference import Differs, Discrepancy, require
from dpverify.listings.training.workload import Floats, State, Workload


class Holding(NamedTuple):
    """A run of an owner's words, and the part of the whole state for which it stands."""

    words: Words
    start: Cell
    whole: Floats
    what: str
    coordinates: range = range(0)  # none for the shared words

    def meaning(self, position: int) -> str:
        return f"{self.what} {self.coordinates[position] if self.coordinates else position}"


class Owner:
    """With `scribble`, the callbacks poison every word of their frames that they may change and need not keep."""

    def __init__(self, sizes: Mapping[str, int], state: State, *, scribble: bool) -> None:
        self.scribble = scribble
        self.sizes = {**sizes, "samples": 0}
        self.role, self.k = sizes["role"], sizes["k"]
        self.owned = range(self.role, self.k, sizes["owners"])
        self.per = -(-self.k // sizes["owners"])
        self.batches: Sequence[Floats] = ()
        self.memory = allocate(Program((), model.REGIONS), self.sizes)
        self.memory["one"][...] = model.ONE_BITS
        for holding in self.holdings(state):
            holding.words[...] = holding.whole.view(np.uint64)

    def words(self, region: str, copy: int = 0) -> Words:
        words: Words = self.memory[region][copy]
        return words

    def floats(self, region: str, copy: int = 0) -> Floats:
        return self.words(region, copy).view(np.float64)

    def holdings(self, state: State) -> Iterator[Holding]:
        mine = slice(self.role, None, self.owned.step)
        rows = [(row, f"state word {number} of coordinate") for number, row in enumerate(state.optimizer)]
        if self.sizes["p"]:
            rows.insert(0, (state.parameters, "parameter"))
        else:
            start = Cell("parameters", 0, 0)
            yield Holding(self.words("parameters"), start, state.parameters, "parameter", range(self.k))
        for number, (row, what) in enumerate(rows):
            words = self.words("owned")[number * self.per :][: len(self.owned)]
            yield Holding(words, Cell("owned", 0, number * self.per), row[mine], what, self.owned)
        yield Holding(self.words("shared"), Cell("shared", 0, 0), state.shared, "shared word")

    def compare(self, state: State, tolerance: float) -> None:
        """Raises Differs unless this owner holds its share of the state."""
        for held in self.holdings(state):
            require(
                held.words,
                held.whole,
                owner=self.role,
                start=held.start,
                meaning=held.meaning,
                coordinates=held.coordinates,
                tolerance=tolerance,
            )

    def take(self, batches: Sequence[Floats]) -> None:
        """Loads this owner's samples, out of all the owners'."""
        self.batches = batches
        self.sizes = {**self.sizes, "samples": len(batches[self.role])}
        self.memory["samples"] = batches[self.role].reshape(1, -1).copy().view(np.uint64)

    def run(self, program: Program, workload: Workload) -> None:
        """Raises Differs at a fault."""
        values = model.environment({**self.sizes, "rate": int(np.float64(workload.rate).view(np.uint64))})
        unknown = values[model.SAMPLES_OF]
        values[model.SAMPLES_OF] = lambda o: len(self.batches[o]) if 0 <= o < len(self.batches) else unknown(o)
        try:
            run(program, values, self.memory, self.callbacks(workload))
        except ProgramFault as fault:
            message, cell = f"owner {self.role}: {fault.message}", str(fault.cell or "")
            raise Differs(Discrepancy(message, cell, "no fault", fault.message, self.role, at=fault.at)) from None

    def callbacks(self, workload: Workload) -> Callbacks:
        return {"contribution": partial(self._contribute, workload), "update": partial(self._update, workload)}

    def _contribute(self, workload: Workload, frame: Words) -> None:
        floats, inputs = frame.view(np.float64), self.k + self.sizes["s"]
        workload.gradient(floats[: self.k], floats[self.k : inputs], floats[inputs:])
        if self.scribble:
            frame[:inputs] = POISON

    def _update(self, workload: Workload, frame: Words) -> None:
        floats, k, rows = frame.view(np.float64), self.k, 1 + self.sizes["q"]
        mine = slice(self.role, None, self.owned.step)
        table = floats[: rows * k].reshape(rows, k)[:, mine]
        shared = floats[rows * k :][: self.sizes["shared"]]
        new_table, new_shared = table.copy(), shared.copy()
        means = floats[-1 - k : -1][mine].copy()
        workload.update(State(new_table[0], new_table[1:], new_shared), means, floats[-1], self.owned)
        if self.scribble:
            frame[...] = POISON
        table[...], shared[...] = new_table, new_shared
