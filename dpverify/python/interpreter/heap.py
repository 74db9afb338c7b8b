"""A run's cells: when each was made, what has been written to them, and which may not be written."""

from __future__ import annotations

from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.python.interpreter.values import Cell, Ref, Value


class Heap:
    def __init__(self) -> None:
        self.clock = 0  # counts the cells made
        self.trail: list[tuple[Cell, Value]] = []  # each write, with the value that it replaced
        self.sealed: list[Cell] = []  # frozen during the run
        self.imported: dict[int, tuple[Any, Ref]] = {}  # by id, the real containers that have been given a cell

    def allocate(self, value: Value, name: str, indices: tuple[Term, ...]) -> Cell:
        self.clock += 1
        return Cell(value, self.clock, name, indices)

    def put(self, cell: Cell, value: Value) -> None:
        self.trail.append((cell, cell.value))
        cell.value = value

    def written(self, mark: int, clock: int) -> dict[Cell, Value]:
        """The cells that existed at `clock` and were written after the trail had this length, with their values."""
        return {cell: cell.value for cell, _ in self.trail[mark:] if cell.born <= clock}

    def undo(self, mark: int, clock: int) -> None:
        """Takes back those writes. A younger cell keeps its value, since only the way that made it can reach it."""
        for cell, old in reversed(self.trail[mark:]):
            if cell.born <= clock:
                cell.value = old
        del self.trail[mark:]

    def seal(self, cell: Cell, complaint: Unmodelled | None) -> None:
        """From here on this path, a write to the cell or to one of its attributes raises the complaint."""
        for part in (cell, *cell.attributes.values()):
            if not part.frozen:
                part.frozen = complaint
                self.sealed.append(part)

    def unseal(self, keep: int) -> dict[Cell, Unmodelled | None]:
        """Lifts all but the first `keep` seals, and gives them."""
        lifted = {cell: cell.frozen for cell in self.sealed[keep:]}
        for cell in lifted:
            cell.frozen = None
        del self.sealed[keep:]
        return lifted
