"""The forms in which a cell's value is known at the start of a loop's iteration, as a function of its index.

A proof rests on this module, and on none of those that guess a form. Each form says whether it describes an actual
value, and what the cell holds after the loop if it described the value in every iteration.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, repeat

from dpverify.base.errors import Unmodelled
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, all_of, any_of, below, eq, implies, ite, truth
from dpverify.layouts.interpreter.guesses import phases, roots
from dpverify.layouts.interpreter.merging import guarded, merge
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import element, length, sites, unrolled
from dpverify.layouts.interpreter.simplifying import simplified
from dpverify.layouts.interpreter.values import (
    Array,
    Cell,
    Choice,
    Earlier,
    External,
    Hidden,
    Loop,
    NumpyScalar,
    RangeValue,
    Ref,
    Seq,
    Tuple,
    Unknown,
    Value,
    is_int,
    listed,
    parts,
    put,
)


@dataclass(frozen=True)
class Form:
    run: Run
    cell: Cell
    index: Term
    value: Value

    def starts_right(self) -> bool:
        return self.describes(ZERO, self.cell.value)

    def is_kept(self, after: Value, done: Term) -> bool:
        """Whether an iteration that leaves this value leaves the form for the next."""
        return self.describes(self.index + 1, after)

    def describes(self, iteration: Term, actual: Value) -> bool:
        return self.run.holds(same(put(self.value, {self.index: iteration}), actual), thorough=True)

    def result(self, after: Value, done: Term) -> Value:
        """What the cell holds after `done` iterations, each of which leaves `after`."""
        return put(self.value, {self.index: done})


class Lost(Form):
    """Nothing is known, so no iteration may use what the one before left."""

    def describes(self, iteration: Term, actual: Value) -> bool:
        return True

    def result(self, after: Value, done: Term) -> Value:
        run, index, first = self.run, self.index, self.cell.value
        if isinstance(after, Choice) and self.value in (after.yes, after.no):  # written in some iterations only
            when, value = (after.condition, after.yes) if after.no == self.value else (~after.condition, after.no)
            for only in roots(when, index):
                with run.assuming(below(index, done)):
                    if run.holds(implies(when, eq(index, only))):
                        return merge(below(only, done) & put(when, {index: only}), put(value, {index: only}), first)
        return merge(done > 0, put(after, {index: done - 1}), first)


class Growing(Form):
    """A list that is only appended to. Its value is one Hidden."""

    def starts_right(self) -> bool:
        return self.value[0].first in ((), self.cell.value) and super().starts_right()

    def is_kept(self, after: Value, done: Term) -> bool:
        return extends(after, self.value) and super().is_kept(after, done)

    def describes(self, iteration: Term, actual: Value) -> bool:
        run, hidden = self.run, put(self.value[0], {self.index: iteration})
        if hidden.length is None:
            return True
        if not isinstance(actual, tuple) or (size := length_if_known(run, actual)) is None:
            return False
        claim = eq(hidden.length, size)
        if not isinstance(hidden.last, Unknown):
            with run.assuming(size > 0):
                claim &= implies(size > 0, same(hidden.last, element(run, actual, size - 1)))
        return run.holds(claim, thorough=True)

    def result(self, after: Value, done: Term) -> Value:
        return self.cell.value + (self._appended(after[1:], done) if after[1:] else ())

    def _appended(self, body: Seq, done: Term) -> Seq:
        """The body for each iteration or, if just one in each period or one in all adds anything, for those."""
        run, index = self.run, self.index
        if any(isinstance(part, Hidden) for part in parts(body)):
            return (Loop(index, done, body),)
        adds = any_of(site.guard for site in sites(body))
        inner = {own for site in sites(body) for own in site.indices}
        for phase, turn in phases(adds, index):
            period = phase.args[1]
            if {*turn.free, *period.free} & inner:
                continue
            with run.assuming(below(index, done)):
                if run.holds(done <= period):
                    break
            with run.assuming(below(index, done)):
                is_periodic = run.holds(below(turn, period) & implies(adds, eq(phase, turn)), thorough=True)
            if is_periodic:
                count = run.pick(done > 0, (done - turn + period - 1) // period, 0)
                body = put(put(body, {phase: turn}), {index: index * period + turn})
                return tuple(simplified(run, (Loop(index, count, body),)))
        for only in islice((root for root in roots(adds, index) if root.free.isdisjoint(inner)), 2):
            with run.assuming(below(index, done)):
                is_once = run.holds(implies(adds, eq(index, only)), thorough=True)
            if is_once:
                return tuple(simplified(run, guarded(below(only, done), put(body, {index: only}))))
        return (Loop(index, done, body),)


class Listed(Form):
    """A list whose length and elements are known."""

    def describes(self, iteration: Term, actual: Value) -> bool:
        run, guess = self.run, put(self.value, {self.index: iteration})
        position, size = run.fresh(), length_if_known(run, self.value)
        if size is None or not isinstance(actual, tuple) or (real_size := length_if_known(run, actual)) is None:
            return False
        size = substitute(size, {self.index: iteration})
        if not run.holds(eq(size, real_size), thorough=True):
            return False
        with run.assuming(below(position, size)):
            alike = same(element(run, guess, position), element(run, actual, position))
            return run.holds(alike | self._may_differ(iteration, position), thorough=True)

    def _may_differ(self, iteration: Term, position: Term) -> Term:
        return FALSE


@dataclass(frozen=True)
class WrittenOnce(Listed):
    """A list whose element at `position` is written by iteration `writer` alone, and is an Earlier from then on."""

    position: Term
    writer: Term

    def _may_differ(self, iteration: Term, position: Term) -> Term:
        return FALSE if iteration is ZERO else eq(substitute(self.writer, {self.position: position}), self.index)

    def result(self, after: Value, done: Term) -> Value:
        run, position, writer = self.run, self.position, self.writer
        size = length(run, self.cell.value)
        with run.assuming(below(position, size)):
            old = element(run, self.cell.value, position)
            with run.assuming(below(self.index, done) & eq(writer, self.index)):
                new = pruned(run, element(run, after, position))
        return (Loop(position, size, listed(merge(below(writer, done), put(new, {self.index: writer}), old))),)


@dataclass(frozen=True)
class LastWritten(Form):
    """A variable that holds its first value, or what some earlier iteration gave it.

    Each run of the body makes other lists. So a list that iteration w made is stood for by `made` at w, a cell that
    can be neither read nor changed.
    """

    made: Cell
    clock: int  # when the loop began

    def is_kept(self, after: Value, done: Term) -> bool:
        """The last iteration may break the pattern, as a short last batch does: `result` does not rely on it."""
        return self._is_kept_where(self.index + 1 < done, after)

    def _is_kept_where(self, condition: Term, after: Value) -> bool:
        def named(value: Value) -> Value:
            is_new = is_list(value) and value.cell.born > self.clock and value.cell is not self.made
            return Ref(list, self.made, (self.index,)) if is_new else value

        with self.run.assuming(condition):
            return self.describes(self.index + 1, each_way(after, named))

    def result(self, after: Value, done: Term) -> Value:
        def real(value: Value) -> Value:
            return put(after, {self.index: value.at[0]}) if is_list(value) and value.cell is self.made else value

        if self._is_kept_where(below(self.index, done), after):
            return pruned(self.run, each_way(super().result(after, done), real))
        last = each_way(put(after, {self.index: done - 1}), real)
        return pruned(self.run, merge(done > 0, last, self.cell.value))


def lost(cell: Cell) -> Unknown:
    return Unknown(f"the way this loop changes {cell.name} from one iteration to the next is not modelled")


def is_list(value: Value) -> bool:
    return isinstance(value, Ref) and value.kind is list


def extends(after: Value, before: Seq) -> bool:
    return isinstance(after, tuple) and after[: len(before)] == before


def length_if_known(run: Run, items: Seq) -> Term | None:
    try:
        return length(run, items)
    except Unmodelled:
        return None


def ways(value: Value, when: Term = TRUE) -> Iterator[tuple[Term, Value]]:
    if isinstance(value, Choice):
        yield from ways(value.yes, when & value.condition)
        yield from ways(value.no, when & ~value.condition)
    else:
        yield when, value


def each_way(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value, Choice):
        return merge(value.condition, each_way(value.yes, change), each_way(value.no, change))
    return change(value)


def pruned(run: Run, value: Value) -> Value:
    """Without the choices that are settled here."""
    if not isinstance(value, Choice):
        return value
    condition = run.simplify(value.condition)
    if condition.op == "const":
        return pruned(run, value.no if condition is FALSE else value.yes)
    with run.assuming(condition):
        yes = pruned(run, value.yes)
    with run.assuming(~condition):
        return merge(condition, yes, pruned(run, value.no))


def integers_in(value: Value) -> list[Term] | None:
    """The ints that make up a value of a fixed shape, such as a range or a pair. A bool counts as 0 or 1."""
    match value:
        case Term():
            return [value if is_int(value) else ite(value, 1, 0)]
        case NumpyScalar(term):
            return integers_in(term)
        case RangeValue():
            return list(vars(value).values())
        case Array(sizes=tuple(sizes)):
            return [value.offset, *sizes, *value.strides]
        case Tuple(items) if (plain := unrolled(items)) is not None:
            inner = [integers_in(part) for part in plain]
            return None if None in inner else [term for terms in inner for term in terms or ()]
    return [] if value is None or isinstance(value, str | External) else None


def with_integers(value: Value, new: Iterator[Term]) -> Value:
    """The value of the same shape that these ints make up."""
    match value:
        case Term():
            return next(new) if is_int(value) else next(new) > 0
        case NumpyScalar(term):
            return NumpyScalar(with_integers(term, new))
        case RangeValue():
            return RangeValue(*[next(new) for _ in vars(value)])
        case Array():
            offset, sizes = next(new), tuple(next(new) for _ in value.strides)
            return replace(value, offset=offset, sizes=sizes, strides=tuple(next(new) for _ in sizes), whole=False)
        case Tuple(items):
            return replace(value, items=listed(*[with_integers(part, new) for part in unrolled(items) or ()]))
    return value


def have_one_shape(a: Value, b: Value) -> bool:
    if integers_in(a) is None or integers_in(b) is None or type(a) is not type(b):
        return False
    return bool(with_integers(a, repeat(ZERO)) == with_integers(b, repeat(ZERO)))


def same(a: Value, b: Value) -> Term:
    """A condition under which two values are certainly the same."""
    if isinstance(a, Choice):
        return ite(a.condition, same(a.yes, b), same(a.no, b))
    if isinstance(b, Choice):
        return same(b, a)
    if isinstance(a, Earlier) and isinstance(b, Earlier):
        return truth(a.token is b.token) & eq(a.position, b.position)
    if isinstance(a, Ref) and isinstance(b, Ref) and a.cell is b.cell and a.kind is b.kind:
        return all_of(map(eq, a.at, b.at))
    if have_one_shape(a, b):
        return all_of(map(eq, integers_in(a) or (), integers_in(b) or ()))
    # A Hidden stands for other elements in each iteration.
    return truth(type(a) is type(b) and a == b and not any(isinstance(part, Hidden) for part in parts(a)))
