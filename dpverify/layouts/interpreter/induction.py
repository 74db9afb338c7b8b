"""Summarises a loop of any length by induction.

What each cell holds at the start of iteration i is guessed, and the body is run once from that state. The summary
stands only if that run ends in the state guessed for i + 1. A cell with no good guess is Unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import cast

from dpverify.base.errors import Unmodelled
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, ZERO, Term, all_of, any_of, below, implies, ite
from dpverify.layouts.interpreter.form_guesses import FormGuesser
from dpverify.layouts.interpreter.forms import Form, Growing, LastWritten, Lost, extends, is_list, lost
from dpverify.layouts.interpreter.guesses import roots, turning_points
from dpverify.layouts.interpreter.heap import YIELDED
from dpverify.layouts.interpreter.rebinding import Rebinding
from dpverify.layouts.interpreter.run import Run, merged
from dpverify.layouts.interpreter.sequences import STILL_BUILDING
from dpverify.layouts.interpreter.simplifying import simplified
from dpverify.layouts.interpreter.values import Cell, Choice, Unknown, Value, parts

UNTOLD = "a loop whose last iteration cannot be told"


@dataclass(frozen=True)
class Pass:
    """What one iteration does, from a given state."""

    after: dict[Cell, Value]  # where it goes on to the next
    exits: Term
    facts: Term
    reads: set[Cell]


class Summary:
    def __init__(self, run: Run, count: Term | None, iteration: Callable[[Term], None]) -> None:
        self.run, self.count, self.iteration = run, count, iteration
        heap = run.heap
        self._began = len(heap.trail), heap.clock, len(heap.sealed), len(run.findings.hazards)
        self.index = run.fresh()
        self.rebinding = Rebinding(run)
        self.guesser = FormGuesser(run, self.index, count)
        self.sealed = len(heap.sealed)
        self.state: dict[Cell, Value] = {}  # of the latest pass
        self.lenient = False  # trials leave out the ways that are not modelled
        self.untried: dict[Cell, Iterator[Form]] = {}

    def apply(self) -> Term:
        """Does all iterations before the first that jumps out, and says how many those are."""
        run = self.run
        trial = self._guess(self._discover())
        forms = {cell: self._next_form(cell) for cell in self.untried}
        done = self._iterations(trial if trial.exits is FALSE else self._pass(_state(forms), self.count))
        while True:
            del run.findings.hazards[self._began[-1] :]
            doubtful = [cell for cell, form in forms.items() if isinstance(form, LastWritten)]
            try:
                final = self._pass(_state(forms), done)
            except Unmodelled:
                if not doubtful:
                    raise
                wrong = doubtful
            else:
                with run.assuming(below(self.index, done) & final.facts):
                    run.insist(~final.exits, UNTOLD)
                    wrong = [cell for cell, after in final.after.items() if not _is_kept(cell, forms, after, done)]
            if not wrong:
                break
            likeliest = [cell for cell in wrong if cell in doubtful]  # a wrong one of these spoils the others
            forms |= {cell: self._next_form(cell) for cell in likeliest or wrong}
        with run.assuming(below(self.index, done)):
            afters = {
                cell: self._simplified(forms[cell], after) for cell, after in final.after.items() if cell in forms
            }
        results = {cell: _tidied(run, forms[cell].result(after, done)) for cell, after in afters.items()}
        for cell in sorted(results, key=lambda cell: cell not in run.heap.generators):  # what was yielded is sealed
            run.store(cell, results[cell])
        self.rebinding.hand_out()
        return done

    def _simplified(self, form: Form, after: Value) -> Value:
        """What an iteration adds to a list, and the lists that it made and left behind, in their simplest terms."""
        if not isinstance(form, Growing | LastWritten):
            return after
        for cell in {part.cell: None for part in parts(after) if is_list(part) and self.index in part.cell.indices}:
            cell.value = simplified(self.run, cell.value)
        return after[:1] + simplified(self.run, after[1:]) if isinstance(form, Growing) else after

    def undo(self) -> None:
        """Takes back what a summary that failed has done."""
        mark, clock, sealed, hazards = self._began
        self.run.heap.undo(mark, clock)
        self.run.heap.unseal(sealed)
        del self.run.findings.hazards[hazards:]

    def is_to_blame(self, error: Unmodelled) -> bool:
        """Whether the error may come from a poor guess, and not from the body itself."""
        return bool(self._lost_in(error) or self.lenient or error.cause.startswith((UNTOLD, YIELDED)))

    def _lost_in(self, error: Unmodelled) -> list[Cell]:
        return [cell for cell, value in self.state.items() if isinstance(value, Unknown) and value.why == error.cause]

    def _next_form(self, cell: Cell) -> Form:
        right = (form for form in self.untried.get(cell, ()) if form.starts_right())
        return next(right, Lost(self.run, cell, self.index, lost(cell)))

    def _discover(self) -> Pass:
        """Finds every cell that some iteration may write, and gives each a stand-in."""
        state: dict[Cell, Value] = {}
        while True:
            try:
                trial = self._trial(state)
            except Unmodelled as error:
                self.run.heap.unseal(self.sealed)
                if not self._adapts_to(error):
                    raise
                state, self.sealed = {}, len(self.run.heap.sealed)
                continue
            written = [c for c, after in trial.after.items() if c not in state and after is not c.value]
            lists = {c: trial.after.get(c, value) for c, value in state.items() if isinstance(value, tuple)}
            used = [c for c, after in lists.items() if c in trial.reads or not extends(after, state[c])]
            if self.guesser.measure(used):
                state = {}
            elif not written:
                return trial
            else:
                state = state | {c: self.guesser.stand_in(c, trial.after[c], is_read=c in trial.reads) for c in written}

    def _adapts_to(self, error: Unmodelled) -> bool:
        """Changes how trials are run, if that may get them past this error."""
        needed, was_lenient = self._lost_in(error), self.lenient
        if self.rebinding.take_over(needed) or (STILL_BUILDING in error.cause and self.guesser.measure(self.state)):
            return True
        holds_more = self.guesser.hold(needed)
        self.lenient |= holds_more or "NoneType" in error.cause  # a variable that starts as None may be set by now
        return holds_more or self.lenient != was_lenient

    def _guess(self, trial: Pass) -> Pass:
        """Lists the forms to try for each cell: first for those with stand-ins, then for those that were held."""
        self.untried = self.guesser.solve(self.state, trial.after, trial.exits, trial.reads)
        if held := [cell for cell in self.state if cell not in self.untried]:
            forms = {cell: self._next_form(cell) for cell in self.untried}
            self.untried = {cell: chain([form], self.untried[cell]) for cell, form in forms.items()}
            trial = self._trial(_state(forms) | {cell: cell.value for cell in held})
            self.untried |= {cell: self.guesser.later(cell, trial.after.get(cell, cell.value)) for cell in held}
        return trial

    def _trial(self, state: Mapping[Cell, Value]) -> Pass:
        """A pass to guess from. A variable may have a value that it never has there, and derail some of the ways."""
        overlooked: list[Unmodelled] = []
        with self.run.within(self.run.context._replace(guessing=True)):
            trial = self._pass(state, self.count, overlooked if self.lenient else None)
        for error in filter(self._lost_in, overlooked):
            raise error
        return trial

    def _pass(
        self, state: Mapping[Cell, Value], count: Term | None, overlooked: list[Unmodelled] | None = None
    ) -> Pass:
        run, self.state = self.run, dict(state)

        def from_state() -> None:
            mark, clock = len(run.heap.trail), run.heap.clock
            for cell, value in state.items():
                run.store(cell, value)
            self.rebinding.hand_out()
            self.iteration(self.index)
            self.rebinding.take_back(mark, clock)

        run.heap.unseal(self.sealed)  # only what the last pass yields stays sealed
        reads = set(self.rebinding.holders.values())
        inside = self.index >= 0 if count is None else below(self.index, count)
        with run.assuming(inside, self.index), run.within(run.context._replace(reads=reads, overlooked=overlooked)):
            branches = run.explore(from_state)
        run.context.reads.update(reads)
        onward = [branch for branch in branches if branch.jump is None]
        exits = any_of(branch.condition for branch in branches if branch.jump not in (None, "failed"))
        facts = all_of(implies(branch.condition, branch.facts) for branch in branches)
        return Pass({cell: cell.value for cell in state} | merged(onward).writes if onward else {}, exits, facts, reads)

    def _iterations(self, trial: Pass) -> Term:
        if trial.exits is FALSE and self.count is not None:
            return self.count
        run, index = self.run, self.index
        for done in self._ends(trial.exits):
            stops = substitute(implies(trial.facts, trial.exits), {index: done})
            if run.holds(stops if self.count is None else stops | (done >= self.count), thorough=True):
                with run.assuming(below(index, done) & trial.facts):
                    if run.holds(~trial.exits, thorough=True):
                        break
        else:
            raise Unmodelled(f"{UNTOLD} is not modelled")
        return cast(Term, simplified(run, done))

    def _ends(self, exits: Term) -> Iterator[Term]:
        """Guesses at the first iteration that jumps out. None is negative, or above the count."""
        run, count = self.run, self.count
        for point in [*turning_points(exits, self.index), ZERO]:
            yield run.pick(point >= 0, point, 0) if count is None else run.clamp(point, 0, count)
        for point in [*roots(exits, self.index), *turning_points(exits, self.index)]:
            hit = (point >= 0) & substitute(exits, {self.index: point})
            yield run.pick(point >= 0, point, 0) if count is None else ite(hit & (point < count), point, count)
        if count is not None:
            yield count


def _tidied(run: Run, value: Value) -> Value:
    """What a variable holds after a loop, with as few choices as will do: each would split the path."""
    return simplified(run, value) if isinstance(value, Choice) else value


def _state(forms: Mapping[Cell, Form]) -> dict[Cell, Value]:
    return {cell: form.value for cell, form in forms.items()}


def _is_kept(cell: Cell, forms: Mapping[Cell, Form], after: Value, done: Term) -> bool:
    return forms[cell].is_kept(after, done) if cell in forms else after is cell.value
