"""Loops of any length, summarised by induction.

What the variables hold at the start of iteration i is guessed, and the body is run once from that state. The
summary stands only if that run ends in the state guessed for i + 1. A variable with no good guess is Unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from dpverify.base.errors import Unmodelled
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import (
    FALSE,
    ZERO,
    Term,
    all_of,
    any_of,
    below,
    constant,
    eq,
    implies,
    ite,
    truth,
)
from dpverify.python.interpreter.guesses import closed_sum, recurrences, roots, solutions, turning_points
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.rebinding import Rebinding
from dpverify.python.interpreter.run import Branch, Jump, Run, merged
from dpverify.python.interpreter.sequences import UNROLLED, element, length
from dpverify.python.interpreter.values import (
    Cell,
    Choice,
    Earlier,
    Hidden,
    Loop,
    NumpyScalar,
    One,
    Seq,
    Unknown,
    Value,
    is_int,
    listed,
    parts,
    put,
)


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


def count_up(run: Run, count: Term | None, iteration: Callable[[Term], None]) -> None:
    """Runs iterations 0 to count - 1, or with no count until one of them jumps out."""
    done = _Summary(run, count, iteration).apply()
    if done is not count and (count is None or run.decide(done < count)):
        iteration(done)
        run.insist(FALSE, "a loop whose last iteration cannot be told")
        raise Jump("failed")


@dataclass(frozen=True)
class _Pass:
    """What one iteration does, from a given state."""

    after: dict[Cell, Value]  # where it goes on to the next
    exits: Term
    facts: Term
    reads: set[Cell]


class _Summary:
    def __init__(self, run: Run, count: Term | None, iteration: Callable[[Term], None]) -> None:
        self.run, self.count, self.iteration = run, count, iteration
        self.index = run.fresh()
        self.rebinding = Rebinding(run)
        self.sealed = len(run.heap.sealed)
        self.periods: list[Term] = []  # index % period, for each list that is emptied once a period
        self.state: dict[Cell, Value] = {}  # at the start of iteration `index`
        self.starts: dict[Term, Term] = {}  # each stand-in for an integer that is carried round, and its first value
        self.writers: dict[Cell, tuple[Term, Term]] = {}  # for a list of Earliers: a position, the iteration writing it
        self.second_guesses: dict[Cell, Callable[[], Value]] = {}

    def apply(self) -> Term:
        """Does all iterations before the first that jumps out, and says how many those are."""
        run, recorded = self.run, len(self.run.findings.hazards)
        trial = self._solve(self._discover())
        self.state |= {cell: _lost(cell) for cell in self.state if not self._describes(cell, ZERO, cell.value)}
        done = self._iterations(trial)
        while True:
            del run.findings.hazards[recorded:]
            final = self._pass(done)
            with run.assuming(below(self.index, done) & final.facts):
                run.insist(~final.exits, "a loop whose last iteration cannot be told")
                wrong = [cell for cell in final.after if not self._is_kept(cell, final.after[cell])]
            if not wrong:
                break
            self.state |= {cell: self._next_guess(cell) for cell in wrong}
        for cell, value in [(c, self._result(c, after, done)) for c, after in final.after.items() if c in self.state]:
            run.store(cell, value)
        self.rebinding.hand_out()
        return done

    def _next_guess(self, cell: Cell) -> Value:
        self.writers.pop(cell, None)
        self.state[cell] = self.second_guesses.pop(cell, lambda: _lost(cell))()
        return self.state[cell] if self._describes(cell, ZERO, cell.value) else _lost(cell)

    def _discover(self) -> _Pass:
        """Finds every cell that some iteration may write, and gives each a stand-in."""
        while True:
            try:
                trial = self._pass(self.count)
            except Unmodelled as error:
                self.run.heap.unseal(self.sealed)
                needed = [c for c, v in self.state.items() if isinstance(v, Unknown) and v.why == error.cause]
                if not self.rebinding.take_over(needed):
                    raise
                self.state, self.sealed = {}, len(self.run.heap.sealed)
                continue
            if not (written := [c for c, after in trial.after.items() if c not in self.state and after is not c.value]):
                return trial
            self.state |= {cell: self._stand_in(cell, trial.after[cell]) for cell in written}

    def _range(self, count: Term | None) -> Term:
        return self.index >= 0 if count is None else below(self.index, count)

    def _pass(self, count: Term | None) -> _Pass:
        run = self.run

        def from_state() -> None:
            mark, clock = len(run.heap.trail), run.heap.clock
            for cell, value in self.state.items():
                run.store(cell, value)
            self.rebinding.hand_out()
            self.iteration(self.index)
            self.rebinding.take_back(mark, clock)

        run.heap.unseal(self.sealed)  # only what the last pass yields stays sealed
        reads = set(self.rebinding.holders.values())
        with run.assuming(self._range(count), self.index), run.within(run.context._replace(reads=reads)):
            branches = run.explore(from_state)
        run.context.reads.update(reads)
        onward: list[Branch] = [branch for branch in branches if branch.jump is None]
        exits = any_of(branch.condition for branch in branches if branch.jump not in (None, "failed"))
        facts = all_of(implies(branch.condition, branch.facts) for branch in branches)
        return _Pass(merged(onward).writes if onward else {}, exits, facts, reads)

    def _carried(self, start: Term) -> Term:
        stand_in = self.run.fresh()
        self.starts[stand_in] = start
        return stand_in

    def _stand_in(self, cell: Cell, after: Value) -> Value:
        """The form of a cell's value in any iteration, going by what one iteration made of it."""
        run, before = self.run, cell.value
        self.writers.pop(cell, None)
        self.second_guesses.pop(cell, None)
        family = not set(cell.indices) <= set(run.context.indices)
        if is_int(before) and is_int(after) and not family:
            return self._carried(before)
        if not (isinstance(before, tuple) and isinstance(after, tuple)):
            return _lost(cell)
        size = None if family else _length(run, before)
        if after[: len(before)] != before and size is not None and _length(run, after) is size:
            return self._pointwise(cell, after, size)
        last = element(run, before, size - 1) if size is not None and before and run.holds(size > 0) else None
        carried_last = self._carried(last) if last is not None and is_int(last) else _lost(cell)
        return (Hidden(object(), None if size is None else self._carried(size), carried_last),)

    def _pointwise(self, cell: Cell, after: Seq, size: Term) -> Value:
        """For a list whose every element is written by at most one iteration."""
        run, position = self.run, self.run.fresh()
        with run.assuming(below(position, size) & self._range(self.count)):
            old, new = element(run, cell.value, position), element(run, after, position)
        terms = [part for part in parts(new) if isinstance(part, Term)]
        writers = (root for term in terms for root in roots(term, self.index) if position in root.free)
        if (writer := next(writers, None)) is None:
            return _lost(cell)
        # Each pass makes other lists, so none is guessed.
        if not _is_scalar(new) and writer.free.isdisjoint(self.starts):
            self.writers[cell] = position, writer
            new = Earlier("reading what an earlier iteration put in this list is not modelled", object(), position)

        def holding(written: Value) -> Seq:
            value = merge(below(writer, self.index), put(written, {self.index: writer}), old)
            return (Loop(position, size, listed(value)),)

        def prefix_sums() -> Value:
            """As in `ends[r + 1] = ends[r] + size`, each element also gets what the earlier ones gained."""
            at = next(solutions(writer, self.index, position), position)
            gained = closed_sum(run, self.index, substitute(new - old, {position: at}), self.count)
            return _lost(cell) if gained is None or position in gained.free else holding(new + gained)

        if is_int(new) and is_int(old):
            self.second_guesses[cell] = prefix_sums
        return holding(new)

    def _solve(self, trial: _Pass) -> _Pass:
        """Puts a closed form, or Unknown, in place of each stand-in."""
        steps: dict[Term, Term] = {}
        with self.run.assuming(self._range(self.count)):
            for cell, value in self.state.items():
                if _hidden(value) and cell not in trial.reads:  # nothing asks for its length
                    continue
                pairs = self._integers(value, trial.after.get(cell, value))
                steps |= {now: then for now, then in pairs if now in self.starts and then is not None}
        forms: dict[Term, Term] = {}
        progress = True
        while progress:
            progress = False
            for now in [now for now in steps if now not in forms]:
                then = substitute(steps[now], forms)
                if then.free & self.starts.keys() <= {now} and (form := self._closed(now, then, trial)) is not None:
                    forms[now], progress = form, True
        for cell, value in self.state.items():
            value = put(value, forms)
            if is_int(value) and value in self.starts:
                value = _lost(cell)
            elif (hidden := _hidden(value)) and not _extends(after := trial.after[cell], self.state[cell]):
                value = self._window(cell, hidden.length, put(after, forms))
            elif hidden:
                last = _lost(cell) if is_int(hidden.last) and hidden.last in self.starts else hidden.last
                value = (Hidden(hidden.token, None if hidden.length in self.starts else hidden.length, last),)
            self.state[cell] = value
        return trial if trial.exits is FALSE else self._pass(self.count)

    def _window(self, cell: Cell, size: Term | None, after: Value) -> Value:
        """For a list that loses elements at the front, and gains at most one an iteration at the back."""
        if size is None or size in self.starts or not isinstance(after, tuple):
            return _lost(cell)
        run, index, position = self.run, self.index, self.run.fresh()
        gained = [Loop(index, index + 1, listed(node.value)) for node in after[-1:] if isinstance(node, One)]
        first = length(run, cell.value) + index * len(gained) - size
        self.periods += [size] if size.op == "mod" and size.args[0] is index and index not in size.args[1].free else []
        with run.assuming(below(position, size) & self._range(self.count)):
            return (Loop(position, size, listed(element(run, (*cell.value, *gained), first + position))),)

    def _integers(self, now: Value, then: Value) -> Iterator[tuple[Term, Term | None]]:
        """Each integer that describes a cell, before an iteration and after it."""
        if is_int(now):
            yield now, then if is_int(then) else None
        elif (hidden := _hidden(now)) and hidden.length is not None:
            size = _length(self.run, then) if isinstance(then, tuple) else None
            yield hidden.length, size
            if is_int(hidden.last):
                last = None if size is None else element(self.run, then, size - 1)
                yield hidden.last, last if is_int(last) else None

    def _closed(self, now: Term, then: Term, trial: _Pass) -> Term | None:
        """x(index), where x(0) is the stand-in's first value and x(index + 1) is `then`."""
        run, index, start = self.run, self.index, self.starts[now]
        if now not in (then - now).free:
            total = closed_sum(run, index, then - now, self.count)
            return None if total is None else start + total
        if now not in then.free:
            earlier = substitute(then, {index: index - 1})
            return earlier if run.holds(eq(substitute(earlier, {index: 0}), start)) else ite(index > 0, earlier, start)
        for form in islice(recurrences(index, now, start, then), 12):
            with run.assuming(self._range(self.count) & substitute(~trial.exits, {now: form})):
                follows = eq(substitute(form, {index: index + 1}), substitute(then, {now: form}))
                if run.holds(follows & eq(substitute(form, {index: 0}), start), thorough=True):
                    return form
        return None

    def _iterations(self, trial: _Pass) -> Term:
        if trial.exits is FALSE and self.count is not None:
            return self.count
        run, index = self.run, self.index
        for done in self._ends(trial.exits):
            stops = substitute(implies(trial.facts, trial.exits), {index: done})
            if run.holds(stops if self.count is None else stops | (done >= self.count), thorough=True):
                with run.assuming(below(index, done) & trial.facts):
                    if run.holds(~trial.exits, thorough=True):
                        return done
        raise Unmodelled("a loop whose last iteration cannot be told is not modelled")

    def _ends(self, exits: Term) -> Iterator[Term]:
        """Guesses at the first iteration that jumps out. None is negative, or above the count."""
        run, count = self.run, self.count
        for point in [*turning_points(exits, self.index), ZERO]:
            yield run.pick(point >= 0, point, 0) if count is None else run.clamp(point, 0, count)
        for point in roots(exits, self.index):
            hit = (point >= 0) & substitute(exits, {self.index: point})
            yield run.pick(point >= 0, point, 0) if count is None else ite(hit & (point < count), point, count)
        if count is not None:
            yield count

    def _describes(self, cell: Cell, iteration: Term, actual: Value) -> bool:
        """Whether the guess for the start of that iteration is the actual value."""
        run, guess, then = self.run, self.state[cell], {self.index: iteration}
        if isinstance(guess, Unknown):
            return True
        if is_int(guess) or _hidden(guess):
            pairs = self._integers(guess, actual)
            claim = all_of(FALSE if real is None else eq(substitute(form, then), real) for form, real in pairs)
            return run.holds(claim, thorough=True)
        position, size = run.fresh(), length(run, guess)
        size = substitute(size, then)
        if not isinstance(actual, tuple) or (real_size := _length(run, actual)) is None:
            return False
        if not run.holds(eq(size, real_size), thorough=True):
            return False
        with run.assuming(below(position, size)):
            same = _same(element(run, put(guess, then), position), element(run, actual, position))
            if cell in self.writers and iteration is not ZERO:  # an Earlier is whatever its writer left there
                at, writer = self.writers[cell]
                same |= eq(substitute(writer, {at: position}), self.index)
            return run.holds(same, thorough=True)

    def _is_kept(self, cell: Cell, after: Value) -> bool:
        if cell not in self.state:
            return after is cell.value
        if _hidden(self.state[cell]) and not _extends(after, self.state[cell]):
            return False
        return self._describes(cell, self.index + 1, after)

    def _result(self, cell: Cell, after: Value, done: Term) -> Value:
        """What a cell holds after `done` iterations."""
        run, index, now = self.run, self.index, self.state[cell]
        if _hidden(now):
            return cell.value + ((self._appended(after[1:], done),) if after[1:] else ())
        if cell in self.writers and not isinstance(now, Unknown):
            return self._written(cell, after, done)
        if not isinstance(now, Unknown):
            return put(now, {index: done})
        if isinstance(after, Choice) and now in (after.yes, after.no):  # written in some iterations only
            when, value = (after.condition, after.yes) if after.no == now else (~after.condition, after.no)
            for only in roots(when, index):
                with run.assuming(below(index, done)):
                    if run.holds(implies(when, eq(index, only))):
                        return merge(
                            below(only, done) & put(when, {index: only}), put(value, {index: only}), cell.value
                        )
        return merge(done > 0, put(after, {index: done - 1}), cell.value)

    def _written(self, cell: Cell, after: Seq, done: Term) -> Seq:
        """Each element as the one iteration that may write it left it."""
        run, (position, writer) = self.run, self.writers[cell]
        size = length(run, cell.value)
        with run.assuming(below(position, size)):
            old = element(run, cell.value, position)
            with run.assuming(below(self.index, done) & eq(writer, self.index)):
                new = _pruned(run, element(run, after, position))
        return (Loop(position, size, listed(merge(below(writer, done), put(new, {self.index: writer}), old))),)

    def _appended(self, body: Seq, done: Term) -> Loop:
        """The body for each iteration, or for each period if only a period's last iteration adds anything."""
        run, index = self.run, self.index
        for phase in self.periods:
            period = phase.args[1]
            last = eq(phase, period - 1)
            with run.assuming(below(index, done)):
                size = _length(run, body)
                if size is not None and run.holds((period > 0) & (last | eq(size, 0)), thorough=True):
                    body = put(put(body, {phase: period - 1}), {index: index * period + period - 1})
                    return Loop(index, ite(done > 0, done // period, 0), body)
        return Loop(index, done, body)


def _extends(after: Value, before: Seq) -> bool:
    return isinstance(after, tuple) and after[: len(before)] == before


def _lost(cell: Cell) -> Unknown:
    return Unknown(f"the way this loop changes {cell.name} from one iteration to the next is not modelled")


def _hidden(value: Value) -> Hidden | None:
    return value[0] if isinstance(value, tuple) and isinstance(value[0], Hidden) else None


def _length(run: Run, items: Seq) -> Term | None:
    try:
        return length(run, items)
    except Unmodelled:
        return None


def _is_scalar(value: Value) -> bool:
    if isinstance(value, Choice):
        return _is_scalar(value.yes) and _is_scalar(value.no)
    return value is None or isinstance(value, Term | NumpyScalar)


def _pruned(run: Run, value: Value) -> Value:
    """Without the choices that are settled here."""
    if not isinstance(value, Choice):
        return value
    return merge(run.simplify(value.condition), _pruned(run, value.yes), _pruned(run, value.no))


def _same(a: Value, b: Value) -> Term:
    """A condition under which two elements are certainly the same."""
    if isinstance(a, Choice):
        return ite(a.condition, _same(a.yes, b), _same(a.no, b))
    if isinstance(b, Choice):
        return _same(b, a)
    if isinstance(a, NumpyScalar) and isinstance(b, NumpyScalar):
        return _same(a.term, b.term)
    if isinstance(a, Earlier) and isinstance(b, Earlier):
        return truth(a.token is b.token) & eq(a.position, b.position)
    if is_int(a) and is_int(b):
        return eq(a, b)
    # A Hidden stands for other elements in each iteration.
    return truth(type(a) is type(b) and a == b and not any(isinstance(part, Hidden) for part in parts(a)))
