"""Guesses the form of each cell that a loop changes. Nothing here is trusted: `induction` checks every guess.

A trial run of the body starts with a fresh variable, a stand-in, for each int that is carried round. That gives a
recurrence for it, which is then solved. A cell that has no stand-in is held at its first value, and guessed afterwards.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from dpverify.base.errors import Unmodelled
from dpverify.ir.rewrite import substitute, subterms
from dpverify.ir.terms import FALSE, ZERO, Term, below, eq, implies, ite
from dpverify.layouts.interpreter.forms import (
    Form,
    Growing,
    LastWritten,
    Listed,
    WrittenOnce,
    extends,
    have_one_shape,
    integers_in,
    is_list,
    length_if_known,
    lost,
    same,
    ways,
    with_integers,
)
from dpverify.layouts.interpreter.guesses import closed_sum, recurrences, roots, solutions, turning_points
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.reals import Real
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import element, length
from dpverify.layouts.interpreter.simplifying import simplified
from dpverify.layouts.interpreter.values import (
    Array,
    Cell,
    Earlier,
    Hidden,
    Loop,
    NumpyScalar,
    One,
    Ref,
    Seq,
    Unknown,
    Value,
    is_int,
    listed,
    parts,
    put,
    variables,
)

_MOST_GUESSES = 12


class FormGuesser:
    def __init__(self, run: Run, index: Term, count: Term | None) -> None:
        self.run, self.index, self.count, self.clock = run, index, count, run.heap.clock
        self.inside = index >= 0 if count is None else below(index, count)
        self.held: set[Cell] = set()  # variables that the body reads, and that have no stand-in
        self.measured: dict[Cell, bool] = {}  # whether a list's length is followed, which may be slow
        self.starts: dict[Term, Term] = {}  # each stand-in, and its first value
        self.ready: dict[Cell, list[Form]] = {}  # for the cells whose trial value is already a form

    def hold(self, cells: Iterable[Cell]) -> bool:
        """Holds these variables in later trials, and says whether any is new."""
        new = {cell for cell in cells if not isinstance(cell.value, tuple | Unknown)} - self.held
        self.held |= new
        return bool(new)

    def measure(self, cells: Iterable[Cell]) -> bool:
        """Gives these lists a length in later trials, and says whether any had none."""
        new = [cell for cell in cells if self.measured.get(cell) is False]
        self.measured |= dict.fromkeys(new, True)
        return bool(new)

    def stand_in(self, cell: Cell, after: Value, *, is_read: bool) -> Value:
        """A cell's value for trial runs, going by what one iteration made of it."""
        run, before = self.run, cell.value
        self.ready.pop(cell, None)
        family = not set(cell.indices) <= set(run.context.indices)
        if cell in self.held and not family:
            return before
        if have_one_shape(before, after) and integers_in(before) and not family:
            return self._carried(before, integers_in(before) or [])
        if not (isinstance(before, tuple) and isinstance(after, tuple)):
            return lost(cell)
        self.measured[cell] = self.measured.get(cell) or is_read or not extends(after, before)
        if (size := length_if_known(run, before) if self.measured[cell] and not family else None) is None:
            return (Hidden(object(), None, lost(cell)),)
        if not extends(after, before) and (new_size := length_if_known(run, after)) is not None:
            if new_size is size:
                self.ready[cell] = list(self._written_once(cell, after, size))
                return self.ready[cell][0].value if self.ready[cell] else before
            if (shrinking := self._shrinking(before, size, after, new_size)) is not None:
                return shrinking
        return (Hidden(object(), self._carried(size, [size]), self._last(cell, size, after), before),)

    def _carried(self, model: Value, starts: Iterable[Term]) -> Value:
        stand_ins = {self.run.fresh(): start for start in starts}
        self.starts |= stand_ins
        return with_integers(model, iter(stand_ins))

    def _last(self, cell: Cell, size: Term, after: Seq) -> Value:
        """A stand-in for a list's last element. An empty list has none, so there it may start as anything."""
        if size is ZERO:
            last = after[-1].value if after and isinstance(after[-1], One) else None
            starts = [ZERO for _ in integers_in(last) or ()]
        else:
            last = element(self.run, cell.value, size - 1) if self.run.holds(size > 0) else None
            starts = integers_in(last) or []
        return self._carried(last, starts) if starts and not isinstance(last, Array) else lost(cell)

    def _shrinking(self, before: Seq, size: Term, after: Seq, new_size: Term) -> Seq | None:
        """For a list that only loses elements, at the front or at the back."""
        run, position = self.run, self.run.fresh()
        with run.assuming(self.inside & (size > 0)):
            if size is ZERO or run.holds(new_size >= size):
                return None
            with run.assuming(below(position, new_size)):
                kept = element(run, after, position)
                for dropped in (size - new_size, ZERO):
                    if run.holds((new_size <= size) & same(kept, element(run, before, position + dropped))):
                        break
                else:
                    return None
        left = self._carried(size, [size])
        with run.assuming(below(position, left) & (left <= size)):
            value = element(run, before, position + (ZERO if dropped is ZERO else size - left))
        return (Loop(position, left, listed(value)),)

    def _change(self, cell: Cell, after: Seq, size: Term) -> tuple[Term, Value, Value]:
        """A position in a list, and the element there before and after the iteration."""
        run, position = self.run, self.run.fresh()
        with run.assuming(below(position, size) & self.inside):
            return position, element(run, cell.value, position), element(run, after, position)

    def _written_once(self, cell: Cell, after: Seq, size: Term) -> Iterator[Form]:
        """For a list whose every element is written by at most one iteration."""
        run, index, (position, old, new) = self.run, self.index, self._change(cell, after, size)
        terms = [part for part in parts(new) if isinstance(part, Term)]
        writers = (root for term in terms for root in roots(term, index) if position in root.free)
        if (writer := next(writers, None)) is None:
            return

        def holding(written: Value) -> Seq:
            return (Loop(position, size, listed(merge(below(writer, index), put(written, {index: writer}), old))),)

        if not _is_scalar(new) and writer.free.isdisjoint(self.starts):  # each run of the body makes other lists
            unread = Earlier("reading what an earlier iteration put in this list is not modelled", object(), position)
            yield WrittenOnce(run, cell, index, holding(unread), position, writer)
            return
        yield Listed(run, cell, index, holding(new))
        if is_int(new) and is_int(old):  # as in `ends[r + 1] = ends[r] + size`, it also gets what earlier ones gained
            at = next(solutions(writer, index, position), position)
            gained = closed_sum(run, index, substitute(new - old, {position: at}), self.count)
            if gained is not None and position not in gained.free:
                yield Listed(run, cell, index, holding(new + gained))

    def solve(
        self, state: Mapping[Cell, Value], after: Mapping[Cell, Value], exits: Term, reads: set[Cell]
    ) -> dict[Cell, Iterator[Form]]:
        """The forms to try for each cell of a trial run, except those that it held."""
        steps: dict[Term, Term] = {}
        with self.run.assuming(self.inside):
            for cell, value in state.items():
                if not _hidden(value) or cell in reads:  # else nothing asks for its length
                    steps |= dict(self._steps(value, after.get(cell, value)))
        closed: dict[Term, Term] = {}
        tried: set[tuple[Term, Term]] = set()
        while ready := [
            (now, then)
            for now in steps
            if now not in closed
            and (then := substitute(steps[now], closed)).free & self.starts.keys() <= {now}
            and (now, then) not in tried
        ]:
            tried |= {*ready}
            closed |= {now: form for now, then in ready if (form := self._closed(now, then, exits)) is not None}
        return {
            cell: iter(list(self._forms(cell, value, after.get(cell, value), closed)))
            for cell, value in state.items()
            if value is not cell.value
        }

    def _steps(self, now: Value, then: Value) -> Iterator[tuple[Term, Term]]:
        """Each stand-in in a cell, and its value after an iteration."""
        if not isinstance(now, tuple):
            pairs = zip(integers_in(now) or (), integers_in(then) or (), strict=False)
            for before, later in pairs if have_one_shape(now, then) else ():
                yield from ((stand_in, later) for stand_in in before.free & self.starts.keys())
            return
        size = hidden.length if (hidden := _hidden(now)) else getattr(now[0], "count", None) if now else None
        if (
            size in self.starts
            and isinstance(then, tuple)
            and (later_size := length_if_known(self.run, then)) is not None
        ):
            yield size, later_size
            if hidden and not isinstance(hidden.last, Unknown):
                yield from self._steps(hidden.last, element(self.run, then, later_size - 1))

    def _closed(self, now: Term, then: Term, exits: Term) -> Term | None:
        """x(index), where x(0) is the stand-in's first value and x(index + 1) is `then`."""
        run, index, start = self.run, self.index, self.starts[now]
        with run.assuming(self.inside):
            then = simplified(run, then)
        if now not in (then - now).free:
            total = closed_sum(run, index, then - now, self.count)
            return None if total is None else start + total
        if now not in then.free:
            earlier = substitute(then, {index: index - 1})
            return earlier if run.holds(eq(substitute(earlier, {index: 0}), start)) else ite(index > 0, earlier, start)
        for form in islice(recurrences(index, now, start, then), _MOST_GUESSES):
            with run.assuming(self.inside & substitute(~exits, {now: form})):
                follows = eq(substitute(form, {index: index + 1}), substitute(then, {now: form}))
                if run.holds(follows & eq(substitute(form, {index: 0}), start), thorough=True):
                    return form
        return None

    def _is_solved(self, value: Value) -> bool:
        return variables(value).isdisjoint(self.starts)

    def _forms(self, cell: Cell, trial: Value, after: Value, closed: Mapping[Term, Term]) -> Iterator[Form]:
        run, index, value = self.run, self.index, put(trial, closed)
        if cell in self.ready:
            yield from (replace(form, value=put(form.value, closed)) for form in self.ready[cell])
        elif (hidden := _hidden(value)) and extends(after, trial):
            size = hidden.length if self._is_solved(hidden.length) else None
            if size is not None and self._is_solved(hidden.last) and not isinstance(hidden.last, Unknown):
                yield Growing(run, cell, index, value)
            yield Growing(run, cell, index, (replace(hidden, length=size, last=lost(cell)),))
        elif hidden:
            yield from self._replaced(cell, hidden.length, put(after, closed))
        elif self._is_solved(value) and not isinstance(value, Unknown):
            yield (Listed if isinstance(value, tuple) else Form)(run, cell, index, value)

    def _replaced(self, cell: Cell, size: Term | None, after: Value) -> Iterator[Form]:
        """For a list that each iteration makes anew, or that loses elements at the front and gains one at the back."""
        if size is None or not self._is_solved(size) or not isinstance(after, tuple):
            return
        run, index, position = self.run, self.index, self.run.fresh()
        if self._is_solved(after) and not any(isinstance(part, Hidden | Unknown) for part in parts(after)):
            yield Listed(run, cell, index, earlier := put(after, {index: index - 1}))
            yield Listed(run, cell, index, merge(index > 0, earlier, cell.value))
        gained = [Loop(index, index + 1, listed(node.value)) for node in after[-1:] if isinstance(node, One)]
        first = length(run, cell.value) + index * len(gained) - size
        with run.assuming(below(position, size) & self.inside):
            window = (Loop(position, size, listed(element(run, (*cell.value, *gained), first + position))),)
        if self._is_solved(window):
            yield Listed(run, cell, index, window)

    def later(self, cell: Cell, after: Value) -> Iterator[Form]:
        """The forms to try for a cell that was held, now that the others have theirs."""
        if not isinstance(cell.value, tuple):
            yield from islice(self._last_written(cell, after), _MOST_GUESSES)
        elif isinstance(after, tuple):
            size = length(self.run, cell.value)
            yield from self._written_once(cell, after, size)
            position, old, new = self._change(cell, after, size)
            if is_int(old) and is_int(new):  # as in `ends[r + 1 :] += 1`, each element is a running total
                with self.run.assuming(below(position, size)):
                    gained = closed_sum(self.run, self.index, new - old, self.count)
                if gained is not None:
                    yield Listed(self.run, cell, self.index, (Loop(position, size, listed(old + gained)),))

    def _last_written(self, cell: Cell, after: Value) -> Iterator[Form]:
        run, index = self.run, self.index
        made = run.heap.allocate(lost(cell), cell.name, (run.fresh(),))
        made.frozen = Unmodelled(made.value.why)
        written: dict[Value, Term] = {}
        for when, value in ways(after):
            if value != cell.value and not any(isinstance(part, Unknown | Real) for part in parts(value)):
                value = Ref(list, made, (index,)) if is_list(value) and value.cell.born > self.clock else value
                written[value] = written.get(value, FALSE) | when
        for value, when in written.items():
            for is_set, writer in _last_writes(when, index):
                just_set = substitute(is_set & eq(writer, index - 1), {index: index + 1})
                with run.assuming(self.inside & substitute(self.inside, {index: index + 1})):
                    is_likely = run.holds(implies(just_set, when) & implies(when & ~is_set, just_set), thorough=True)
                if is_likely:
                    guess = merge(is_set, put(value, {index: writer}), cell.value)
                    yield LastWritten(run, cell, index, guess, made, self.clock)


def _last_writes(when: Term, index: Term) -> Iterator[tuple[Term, Term]]:
    """Whether an earlier iteration's value may be there, and which iteration that is, for a write made `when`."""
    periods = {part.args[1]: None for part in subterms([when]) if part.op == "mod" and index in part.args[0].free}
    for first in dict.fromkeys(roots(when, index)):
        yield index > first, first
        for period in periods:
            yield index % period > first, index - index % period + first  # it is cleared once a period
            yield index > first, index - 1 - (index - 1 - first) % period
    yield index > 0, index - 1
    yield from ((index > point, point) for point in turning_points(when, index))


def _hidden(value: Value) -> Hidden | None:
    return value[0] if isinstance(value, tuple) and value and isinstance(value[0], Hidden) else None


def _is_scalar(value: Value) -> bool:
    return all(leaf is None or isinstance(leaf, Term | NumpyScalar) for _, leaf in ways(value))
