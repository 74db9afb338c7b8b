"""Runs a loop: iteration by iteration if it is short, and else by a summary that holds for any length."""

from __future__ import annotations

from collections.abc import Callable

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ZERO, Term, constant
from dpverify.layouts.interpreter.growth import grow
from dpverify.layouts.interpreter.induction import UNTOLD, Summary
from dpverify.layouts.interpreter.run import Jump, Run
from dpverify.layouts.interpreter.sequences import UNROLLED
from dpverify.layouts.interpreter.values import Hidden, Loop, One, Seq, Value, put


def each(run: Run, items: Seq, body: Callable[[Value], None]) -> None:
    """Runs the body on each element in turn."""
    for node in items:
        if isinstance(node, One):
            _once(run, node, body)
        elif isinstance(node, Loop):
            _loop(run, node, body)
        elif isinstance(node, Hidden):
            raise Unmodelled("reading a list that the same loop is still building is not modelled")
        else:
            raise Unmodelled("taking apart a sequence that had to be sorted is not modelled")


def _once(run: Run, node: One, body: Callable[[Value], None]) -> None:
    run.joined(lambda: body(node.value) if run.decide(node.guard) else None)


def _loop(run: Run, node: Loop, body: Callable[[Value], None]) -> None:
    def iteration(index: Term) -> None:
        each(run, put(node.body, {node.index: index}), body)

    if (known := constant(node.count)) is not None and known <= UNROLLED:
        for position in range(known):
            iteration(ZERO + position)
    else:
        count_up(run, node.count, iteration)


def repeat_until_it_jumps(run: Run, iteration: Callable[[], None]) -> None:
    """Runs a `while` loop."""
    count_up(run, None, lambda _: iteration(), otherwise=lambda: grow(run, iteration))


def count_up(
    run: Run,
    count: Term | None,
    iteration: Callable[[Term], None],
    *,
    otherwise: Callable[[], bool] = lambda: False,
    may_peel: bool = True,
) -> None:
    """Runs iterations 0 to count - 1, or with no count until one of them jumps out.

    If the loop has no summary, `otherwise` may do all iterations but the last, and says whether it has. Failing that,
    the first is run by itself, since it often differs from the rest, as after `previous = None`.
    """
    summary = Summary(run, count, iteration)
    try:
        done = summary.apply()
    except Unmodelled as error:
        summary.undo()
        if not otherwise():
            if not (may_peel and summary.is_to_blame(error)):
                raise
            _peel(run, count, iteration, error)
            return
        done = ZERO
    if done is not count and (count is None or run.decide(done < count)):
        iteration(done)
        run.insist(FALSE, UNTOLD)
        raise Jump("failed")


def _peel(run: Run, count: Term | None, iteration: Callable[[Term], None], error: Unmodelled) -> None:
    try:
        if count is None or run.decide(count > 0):
            iteration(ZERO)
            count_up(run, None if count is None else count - 1, lambda index: iteration(index + 1), may_peel=False)
    except Unmodelled:
        raise error from None
