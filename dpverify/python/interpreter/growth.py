"""A `while` loop in which a list extends itself until it is long enough: `items += items[: wanted - len(items)]`.

The number of iterations has no closed form, but the list is always its first elements over and over. So the body is
run once on such a list, of any whole number of laps, and must add more of the same.
"""

from __future__ import annotations

from collections.abc import Callable

from dpverify.base.errors import Unmodelled
from dpverify.ir.functions import power_above
from dpverify.ir.terms import Term, any_of, below, eq, ite
from dpverify.python.interpreter.forms import extends, lost, same
from dpverify.python.interpreter.guesses import turning_points
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.run import Branch, Run, merged
from dpverify.python.interpreter.sequences import element, length
from dpverify.python.interpreter.simplifying import simplified
from dpverify.python.interpreter.values import Cell, Loop, Seq, Value, listed


def grow(run: Run, iteration: Callable[[], None]) -> bool:
    """Does all iterations but the one that jumps out, if the loop is of this kind."""
    try:
        onward, exits = _explored(run, iteration, {})
        lists = [cell for cell in onward.writes if isinstance(cell.value, tuple)]
        if len(lists) != 1 or not all(set(cell.indices) <= set(run.context.indices) for cell in onward.writes):
            return False
        with run.assuming(~exits):
            size = _final_length(run, iteration, lists[0], {cell: lost(cell) for cell in onward.writes})
    except Unmodelled:
        return False
    if size is None:
        return False
    lap = lists[0].value
    final = {cell: merge(exits, cell.value, lost(cell)) for cell in onward.writes}
    final[lists[0]] = simplified(run, _cycled(run, lap, ite(exits, length(run, lap), size)))
    for cell, value in final.items():
        run.store(cell, value)
    return True


def _explored(run: Run, iteration: Callable[[], None], state: dict[Cell, Value]) -> tuple[Branch, Term]:
    """What an iteration does if it goes on, and when it does not. It may not fail: not every state is reached."""

    def from_state() -> None:
        for cell, value in state.items():
            run.store(cell, value)
        iteration()

    with run.within(run.context._replace(speculative=True, catching=False)):
        branches = run.explore(from_state)
    if not (onward := [branch for branch in branches if branch.jump is None]):
        raise Unmodelled("a loop that never repeats is not of this kind")
    return merged(onward), any_of(branch.condition for branch in branches if branch.jump is not None)


def _cycled(run: Run, lap: Seq, size: Term) -> Seq:
    position, period = run.fresh(), length(run, lap)
    with run.assuming(below(position, size)):
        return (Loop(position, size, listed(element(run, lap, position % period))),)


def _final_length(run: Run, iteration: Callable[[], None], cell: Cell, state: dict[Cell, Value]) -> Term | None:
    lap, first = cell.value, length(run, cell.value)
    size, position = run.fresh(), run.fresh()
    run.insist(first > 0, "extending what may be an empty list by itself")
    with run.assuming((size >= first) & eq(size % first, 0)):
        before = _cycled(run, lap, size)
        onward, exits = _explored(run, iteration, state | {cell: before})
        ends = (point for point in turning_points(exits, size) if size not in point.free)
        wanted = next((end for end in ends if run.holds(eq(exits, size >= end), thorough=True)), None)
        if wanted is None or onward.writes.keys() - state.keys() or not extends(onward.writes[cell], before):
            return None
        with run.assuming(size < wanted):
            gained = length(run, added := onward.writes[cell][1:])
            with run.assuming(below(position, gained)):
                alike = same(element(run, added, position), element(run, lap, position % first))
                run.insist(alike, "a list that grows by other elements")
            if run.holds(eq(gained, size)):
                return first * power_above((wanted + first - 1) // first)
            fits = (gained > 0) & (size + gained <= wanted)
            whole_laps = eq(gained, size) | eq(gained, first) | eq(size + gained, wanted)
            return wanted if run.holds(fits & whole_laps, thorough=True) else None
