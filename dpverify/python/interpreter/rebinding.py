"""Variables that a loop points at a new list again and again: `batch = []`, `rest = rest[size:]`.

If nothing else can reach the list between iterations, its identity does not matter. So its elements are kept in
a cell of their own, which the loop changes as it would any list, and each iteration is given a copy. The list that
the variable held before the loop may have other names, so it can no longer be read, changed or compared by identity.
"""

from __future__ import annotations

from collections.abc import Iterable

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE
from dpverify.python.interpreter.heap import reaches
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.values import UNBOUND, Cell, Ref, Tuple, Unknown


class Rebinding:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.holders: dict[Cell, Cell] = {}  # for each variable, the cell that keeps its list's elements
        self.tuples: set[Cell] = set()  # those that hold a tuple instead

    def take_over(self, written: Iterable[Cell]) -> bool:
        """Takes over each of these variables that holds a list or a tuple, and says whether there was one."""
        run, before = self.run, len(self.holders)
        for variable in written:
            first = variable.value
            if isinstance(first, Tuple) and first.kind is tuple and set(variable.indices) <= set(run.context.indices):
                self.holders[variable] = run.cell(first.items, variable.name)
                self.tuples.add(variable)
                run.store(variable, UNBOUND)
            if (
                not isinstance(first, Ref)
                or first.kind is not list
                or first.cell.frozen
                or first.cell in run.context.pinned
            ):
                continue
            if set(variable.indices) <= set(run.context.indices) and isinstance(items := run.read(first), tuple):
                self.holders[variable] = run.cell(items, variable.name)
                run.write(first, Unknown(_shared(variable)))
                run.heap.seal(first.cell, Unmodelled(_shared(variable)))
                run.store(variable, UNBOUND)
        return len(self.holders) > before

    def hand_out(self) -> None:
        for variable, holder in self.holders.items():
            items = holder.value
            self.run.store(
                variable, Tuple(self.run.force(items)) if variable in self.tuples else self.run.new(list, items)
            )

    def take_back(self, mark: int, clock: int) -> None:
        """Ends an iteration that began at this length of the trail and this time."""
        run = self.run
        for variable, holder in self.holders.items():
            last = run.force(variable.value)
            run.store(variable, UNBOUND)
            if variable in self.tuples:
                if not isinstance(last, Tuple) or last.kind is not tuple:
                    raise Unmodelled(f"a loop that changes the type of {variable.name} is not modelled")
                run.store(holder, last.items)
                continue
            own = isinstance(last, Ref) and last.kind is list and last.cell.born > clock
            others = tuple(cell.value for cell, _ in run.heap.trail[mark:] if cell.born <= clock)
            if not (
                own and last.cell.indices == run.context.indices and run.holds(~reaches(others, last.cell, None, FALSE))
            ):
                raise Unmodelled(_shared(variable))
            run.store(holder, run.read(last))


def _shared(variable: Cell) -> str:
    return f"a list that is shared while a loop rebinds {variable.name} is not modelled"
