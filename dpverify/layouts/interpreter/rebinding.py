"""Variables that a loop points at a new list again and again: `batch = []`, `rest = rest[size:]`.

If nothing else can reach the list between iterations, its identity does not matter. So its elements are kept in
a cell of their own, which the loop changes as it would any list, and each iteration is given a copy. The list that
the variable held before the loop may have other names, so it can no longer be read, changed or compared by identity.
"""

from __future__ import annotations

from collections.abc import Iterable

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE
from dpverify.layouts.interpreter.forms import each_way, is_list, ways
from dpverify.layouts.interpreter.heap import reaches
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.values import UNBOUND, Cell, Ref, Tuple, Unknown, Value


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
            if not set(variable.indices) <= set(run.context.indices):
                continue
            if isinstance(first, Tuple) and first.kind is tuple:
                self.holders[variable] = run.cell(first.items, variable.name)
                self.tuples.add(variable)
                run.store(variable, UNBOUND)
            elif all(self._is_free(way) for _, way in ways(first)):
                self.holders[variable] = run.cell(each_way(first, run.read), variable.name)
                for _, way in ways(first):
                    run.write(way, Unknown(_shared(variable)))
                for _, way in ways(first):
                    run.heap.seal(way.cell, Unmodelled(_shared(variable)))
                run.store(variable, UNBOUND)
        return len(self.holders) > before

    def _is_free(self, value: Value) -> bool:
        """Whether it is a list that may be read and changed."""
        run = self.run
        may_change = is_list(value) and not value.cell.frozen and value.cell not in run.context.pinned
        return may_change and isinstance(run.read(value), tuple)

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
