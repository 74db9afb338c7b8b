"""A `while` loop in which a list extends itself until it is long enough: `items += items[: wanted - len(items)]`.

The number of iterations has no closed form, but the list is always its first elements over and over. So the body is
run once on such a list, of any whole number of laps, and must add more of the same.
"""

from __future__ import annotations

from collections.abc import Callable

from dpverify.base.errors import Unmodelled
from dpverify.ir.functions import power_above
from dpverify.ir.terms import Term, all_of, any_of, below, eq, ite
from dpverify.layouts.interpreter.forms import extends, lost, same
from dpverify.layouts.interpreter.guesses import turning_points
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.run import Branch, Run, merged
from dpverify.layouts.interpreter.sequences import element, length
from dpverify.layouts.interpreter.simplifying import simplified
from dpverify.layouts.interpreter.values import Cell, Loop, Ref, Seq, Value, listed


def grow(run: Run, iteration: Callable[[], None]) -> bool:
    """Does all iterations but the one that jumps out, if the loop is of this kind."""
    mark = len(run.heap.members)
    try:
        onward, exits = _explored(run, iteration)
        lists = [cell for cell in onward.writes if isinstance(cell.value, tuple)]
        others = {cell: lost(cell) for cell in onward.writes if cell not in lists}
        if len(lists) != 1 or not all(set(cell.indices) <= set(run.context.indices) for cell in others):
            return False
        if (target := _written(run, lists[0], mark)) is None:
            return False
        with run.assuming(~exits):
            size = _final_length(run, iteration, target, others)
        if size is None or _written(run, lists[0], mark) != target:
            return False
    except Unmodelled:
        return False
    lap = run.read(target)
    this = all_of(map(eq, target.cell.indices, target.at))
    final = simplified(run, _cycled(run, lap, ite(exits, length(run, lap), size)))
    run.heap.put(target.cell, merge(this, final, target.cell.value))  # where it changes, the body could write to it
    for cell, value in others.items():
        run.store(cell, merge(exits, cell.value, value))
    return True


def _written(run: Run, cell: Cell, mark: int) -> Ref | None:
    """The list that has been written to, if that is just one of those that the cell stands for."""
    places = {at for written, at in run.heap.members[mark:] if written is cell} if cell.indices else {()}
    return Ref(list, cell, at) if len(places) == 1 and (at := places.pop()) is not None else None


def _explored(run: Run, code: Callable[[], Value]) -> tuple[Branch, Term]:
    """What an iteration does if it goes on, and when it does not. It may not fail: not every state is reached."""
    with run.within(run.context._replace(speculative=True, catching=False)):
        branches = run.explore(code)
    if not (onward := [branch for branch in branches if branch.jump is None]):
        raise Unmodelled("a loop that never repeats is not of this kind")
    return merged(onward), any_of(branch.condition for branch in branches if branch.jump is not None)


def _cycled(run: Run, lap: Seq, size: Term) -> Seq:
    position, period = run.fresh(), length(run, lap)
    with run.assuming(below(position, size)):
        return (Loop(position, size, listed(element(run, lap, position % period))),)


def _final_length(run: Run, iteration: Callable[[], None], target: Ref, others: dict[Cell, Value]) -> Term | None:
    lap = run.read(target)
    first, size, position = length(run, lap), run.fresh(), run.fresh()
    run.insist(first > 0, "extending what may be an empty list by itself")

    def additions() -> Seq:
        for cell, value in others.items():
            run.store(cell, value)
        run.write(target, _cycled(run, lap, size))
        before = run.read(target)
        iteration()
        if not extends(after := run.read(target), before):
            raise Unmodelled("a loop that does more than extend its list is not of this kind")
        return tuple(after[len(before) :])

    with run.assuming((size >= first) & eq(size % first, 0)):
        onward, exits = _explored(run, additions)
        ends = (point for point in turning_points(exits, size) if size not in point.free)
        wanted = next((end for end in ends if run.holds(eq(exits, size >= end), thorough=True)), None)
        if wanted is None or onward.writes.keys() - {target.cell, *others}:
            return None
        with run.assuming(size < wanted):
            gained = length(run, added := onward.value)
            with run.assuming(below(position, gained)):
                alike = same(element(run, added, position), element(run, lap, position % first))
                run.insist(alike, "a list that grows by other elements")
            if run.holds(eq(gained, size)):
                return first * power_above((wanted + first - 1) // first)
            fits = (gained > 0) & (size + gained <= wanted)
            whole_laps = eq(gained, size) | eq(gained, first) | eq(size + gained, wanted)
            return wanted if run.holds(fits & whole_laps, thorough=True) else None
