"""A run's cells: when each was made, what has been written to them, and which may not be written."""

from __future__ import annotations

from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, Term, all_of, any_of, below, eq, ite, truth, var
from dpverify.layouts.interpreter.values import Cell, Choice, Compound, Hidden, Loop, One, Ref, Unknown, Value, put

YIELDED = "changing what a generator has yielded is not modelled"


class Heap:
    def __init__(self) -> None:
        self.clock = 0  # counts the cells made
        self.trail: list[tuple[Cell, Value]] = []  # each write, with the value that it replaced
        self.members: list[tuple[Cell, tuple[Term, ...] | None]] = []  # for each write to a family, at which indices
        self.sealed: list[Cell] = []  # frozen during the run
        self.generators: set[Cell] = set()  # what each generator that Python may still resume has yielded
        self._fixed: set[int] = set()  # when the cells were made that were sealed for another reason than a yield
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
        if complaint is not None and complaint.cause != YIELDED:
            self._fixed.add(cell.born)
        for part in (cell, *cell.attributes.values()):
            if not part.frozen:
                part.frozen = complaint
                self.sealed.append(part)

    def is_sealed(self, cell: Cell, at: tuple[Term, ...] | None) -> Term:
        """True, at least, wherever the cell may not be written at these values of its indices, or with None at all.

        A generator is run ahead of its consumer, so what it yields must stay as it is, but only until it has ended.
        """
        if not cell.frozen or cell.frozen.cause != YIELDED or cell.born in self._fixed:
            return truth(cell.frozen is not None)
        return any_of(reaches(out.value, cell, at, TRUE) for out in self.generators if out.born < cell.born)

    def end_generators(self, after: int, until: int) -> None:
        """Notes that those which began between these two times are never resumed."""
        self.generators -= {out for out in self.generators if after < out.born <= until}

    def unseal(self, keep: int) -> dict[Cell, Unmodelled | None]:
        """Lifts all but the first `keep` seals, and gives them."""
        lifted = {cell: cell.frozen for cell in self.sealed[keep:]}
        for cell in lifted:
            cell.frozen = None
        del self.sealed[keep:]
        return lifted


def reaches(value: Value, target: Cell, at: tuple[Term, ...] | None, hidden: Term, seen: tuple[Cell, ...] = ()) -> Term:
    """True, at least, wherever the value refers to the cell at these indices. `hidden` is the answer for a Hidden."""
    match value:
        case Ref(_, cell) if cell.born == target.born:  # an object and its attributes are made together
            return TRUE if at is None else all_of(map(eq, value.at, at)) | _holds_itself(cell, target, hidden, seen)
        case Ref(_, cell) if cell in seen:
            return truth(at is not None and bool(cell.indices))
        case Ref(_, cell):
            contents = tuple(part.value for part in (cell, *cell.attributes.values()))
            return reaches(
                put(contents, dict(zip(cell.indices, value.at, strict=True))), target, at, hidden, (*seen, cell)
            )
        case Choice(condition, yes, no):
            return ite(condition, reaches(yes, target, at, hidden, seen), reaches(no, target, at, hidden, seen))
        case One(guard, element):
            return guard & reaches(element, target, at, hidden, seen)
        case Loop(index, count, body):
            anywhere = var(f"{index.data}?{len(seen)}")  # the path may know something of the index itself
            return below(anywhere, count) & reaches(put(body, {index: anywhere}), target, at, hidden, seen)
        case Hidden() | Unknown():
            return hidden
        case tuple() | Compound():
            inner = value if isinstance(value, tuple) else vars(value).values()
            return any_of(reaches(part, target, at, hidden, seen) for part in inner)
    return FALSE


def _holds_itself(cell: Cell, target: Cell, hidden: Term, seen: tuple[Cell, ...]) -> Term:
    """Whether one of a family of cells may refer to another of the family."""
    contents = tuple(part.value for part in (cell, *cell.attributes.values()))
    return truth(reaches(contents, target, None, hidden, seen) is not FALSE)
