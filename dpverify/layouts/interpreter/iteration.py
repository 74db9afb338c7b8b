"""Iteration and length: what a value yields, and the ways in which Python consumes it."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, any_of, eq, lift
from dpverify.layouts.interpreter import array_views, equivalents, sequences
from dpverify.layouts.interpreter.heap import YIELDED
from dpverify.layouts.interpreter.loops import count_up, each
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.objects import MISSING, inherited, special
from dpverify.layouts.interpreter.run import Jump, Run
from dpverify.layouts.interpreter.sequences import between, element, length, tabulate
from dpverify.layouts.interpreter.values import (
    Array,
    Cell,
    Deferred,
    External,
    One,
    RangeValue,
    Ref,
    Seq,
    Stream,
    Tuple,
    Unknown,
    Value,
    View,
    describe,
    kind_of,
    known,
    listed,
    pack,
    parts,
)

_CURSOR = "an iterator"
_USED = Unknown("using an iterator a second time is not modelled")


def is_a(value: Value, kind: type) -> bool:
    """An OrderedDict counts as a dict: nothing that tells them apart is modelled."""
    return isinstance(value, Ref) and (value.kind is kind or (kind is dict and value.kind is OrderedDict))


def is_set(value: Value) -> bool:
    return is_a(value, set) or is_a(value, frozenset)


def held(run: Run, value: Value) -> Seq | None:
    """The elements of a list, tuple, range or array."""
    if isinstance(value, RangeValue):
        return tabulate(run, value.length, lambda j: value.start + j * value.step)
    if isinstance(value, Array):
        return array_views.rows(run, value)
    if isinstance(value, Tuple):
        return value.items
    return run.force(run.read(value)) if is_a(value, list) else None


def stream(run: Run, value: Value) -> Stream:
    """iter(value). An iterator is handed over whole: whoever else has it may not use it again."""
    if is_a(value, Stream):
        taken: Stream = run.force(run.read(value))
        run.write(value, _USED)
        if (skipped := cursor(run, value)) is None or skipped is ZERO:
            return taken
        return Stream(run.context.indices, lambda: between(run, items := taken.produce(), skipped, length(run, items)))
    if is_a(value, View):
        view: Stream = run.force(run.read(value))
        return replace(view)
    if isinstance(value, str):
        return Stream(run.context.indices, lambda: listed(*value))
    if is_set(value):
        raise Unmodelled("the order of a set's elements is not modelled")
    if is_a(value, dict):
        return dict_view(run, value, lambda key, _: key)
    if isinstance(value, RangeValue | Tuple | Array) or is_a(value, list):
        return Stream(run.context.indices, lambda: held(run, value) or ())
    return _stream_of(run, _own_iterator(run, value))


def _own_iterator(run: Run, value: Value) -> Value:
    """iter(value), for an instance of a class written in Python."""
    if method := special(run, value, "__iter__"):
        if is_a(result := run.call(method), Stream) or special(run, result, "__next__"):
            return result
    elif (method := special(run, value, "__getitem__")) and inherited(kind_of(value) or object, "__iter__") is MISSING:
        return run.call(External(equivalents.by_index), method)
    raise Unmodelled(f"iterating over {describe(value)} is not modelled")


def _stream_of(run: Run, iterator: Value) -> Stream:
    step = special(run, iterator, "__next__")
    return stream(run, run.call(External(equivalents.by_next), step) if step else iterator)


def iterate(run: Run, value: Value) -> Value:
    """iter(value). One over a range, a tuple or a list has a cursor, so that it can be taken from again and again."""
    if is_a(value, Stream):
        return value
    if special(run, value, "__iter__"):
        own = _own_iterator(run, value)
        return run.new(Stream, stream(run, own)) if is_a(own, Stream) else own
    if not (isinstance(value, RangeValue | Tuple) or is_a(value, list)):
        return run.new(Stream, stream(run, value))
    items = held(run, value) or ()
    iterator = run.iterator(lambda: unchanged(run, value, items, items) if is_a(value, list) else items)
    run.write(iterator.attribute(_CURSOR), ZERO)
    return iterator


def cursor(run: Run, iterator: Value) -> Term | None:
    """How many elements have been taken from the iterator, if that is kept."""
    if not is_a(iterator, Stream) or _CURSOR not in iterator.cell.attributes:
        return None
    taken: Term = run.force(run.read(iterator.attribute(_CURSOR)))
    return taken


def advance(run: Run, iterator: Ref, source: Stream, taken: Term) -> None:
    """Gives the iterator back its stream, from which this many elements have now been taken."""
    run.write(iterator, source)
    run.write(iterator.attribute(_CURSOR), taken)


def pairs_of(run: Run, table: Ref) -> Seq:
    """A dict's items. A summarised loop adds int keys without looking for them, so here they are shown to differ."""

    def key(pair: Value) -> Value:
        if isinstance(pair, Unknown):
            raise Unmodelled(pair.why)
        return pair.items[0].value

    pairs: Seq = run.force(run.read(table))
    if not all(isinstance(node, One) for node in pairs):
        keys = sequences.mapped(sequences.mapped(pairs, key), lambda k: integer(k) if isinstance(k, Term) else k)
        if any(not isinstance(site.value, Term | str | None) for site in sequences.sites(keys)):
            raise Unmodelled("a dict that a loop fills, and whose keys are not all ints or strings, is not modelled")
        repeated = any_of(a.guard & b.guard & eq(a.value, b.value) for a, b in sequences.twins(keys))
        run.insist(~repeated, "a dict to which a loop may have given one key twice")
    return pairs


def dict_view(run: Run, table: Ref, part: Callable[[Value, Value], Value]) -> Stream:
    pairs = pairs_of(run, table)
    items = sequences.mapped(pairs, lambda pair: part(*[node.value for node in pair.items]))
    return Stream(run.context.indices, lambda: unchanged(run, table, pairs, items))


def unchanged(run: Run, container: Ref, before: Seq, result: Seq) -> Seq:
    if run.force(run.read(container)) != before:
        raise Unmodelled(f"changing {container.cell.name} that an iterator is waiting on is not modelled")
    return result


def produce(run: Run, source: Stream, *, partly: bool = False, alone: bool = False) -> Seq:
    """All that the stream yields. Python would run it piece by piece, so it may change nothing outside itself.

    It may if it is surely run to its end, and runs `alone`: no code between its pieces can tell what it changes.
    """
    if source.endless:
        raise Unmodelled("this use of an endless iterator is not modelled")
    lazily = run.context.speculative or run.context.catching or partly
    with (
        nullcontext() if alone and not lazily else contained(run, "a generator"),
        run.within(run.context._replace(speculative=lazily, catching=False, may_stop=True, in_generator=True)),
    ):
        items = source.produce()
    if source.drained and not lazily:
        source.drained()
    return items


@contextmanager
def contained(run: Run, what: str) -> Iterator[None]:
    """Code that Python runs at another time, or another number of times, may change only what it made itself."""
    mark, clock = len(run.heap.trail), run.heap.clock
    yield
    if changed := _changed(run, mark, clock):
        raise Unmodelled(f"{what} that changes {changed[0].name} outside itself is not modelled")


def _changed(run: Run, mark: int, clock: int) -> list[Cell]:
    return [cell for cell, value in run.heap.written(mark, clock).items() if value is not _USED]


def items_of(run: Run, value: Value, *, partly: bool = False) -> Seq:
    """[x for x in value]"""
    return produce(run, stream(run, value), partly=partly)


def copied(run: Run, value: Value, *, as_list: bool = False) -> Seq:
    """tuple(value) or *value, or with `as_list` list(value). These may ask an object for its length first."""
    source, clock = _measured(run, value, surely=as_list and _lists_measure()), run.heap.clock
    items = produce(run, source, alone=True)
    run.heap.end_generators(clock, run.heap.clock)
    return items


def _measured(run: Run, value: Value, *, surely: bool) -> Stream:
    """iter(value), and len(value) if it has one. Unless Python `surely` asks for that, it must not fail."""
    kind = kind_of(value) if special(run, value, "__iter__") or special(run, value, "__getitem__") else None
    if kind is None or all(inherited(kind, name) is MISSING for name in ("__len__", "__length_hint__")):
        return stream(run, value)
    with run.within(run.context._replace(catching=True)):
        is_safe_first = not any(way.jump or way.writes for way in run.explore(lambda: size(run, value)))
    with nullcontext() if is_safe_first else contained(run, "an __iter__"):  # Python may ask for either first
        source = stream(run, value)
    with contained(run, "a __len__"):
        exact = surely and not (run.context.catching or run.context.speculative)
        try:
            with run.within(run.context._replace(catching=exact, speculative=not exact)):
                run.joined(lambda: size(run, value))
        except Jump as jump:
            if isinstance(jump.kind, str):
                raise
            if issubclass(jump.kind, TypeError):  # which means "no length" here
                raise Unmodelled("a __len__ that raises TypeError is not modelled") from None
            run.fail(jump.kind)
    return source


@cache
def _lists_measure() -> bool:
    """Whether this Python asks for a length when it fills a list. The language leaves that open."""

    class Negative:
        def __iter__(self) -> Iterator[int]:
            return iter(())

        def __len__(self) -> int:
            return -1

    fillers: list[Callable[[Negative], object]] = [list, sorted, list[int]().extend]
    for fill in fillers:
        with suppress(ValueError):
            fill(Negative())
            return False
    return True


@contextmanager
def reading(run: Run, source: Stream, *, partly: bool = False) -> Iterator[Seq]:
    """Gives all of a stream at once. Meanwhile what it read may not change, and what it changed may not be used."""
    mark, clock = len(run.heap.trail), run.heap.clock
    reads: set[Cell] = set()
    with run.within(run.context._replace(reads=reads)):
        items = produce(run, source, partly=partly, alone=True)
    run.context.reads.update(reads)
    changed = _changed(run, mark, clock)
    later, produced = set() if changed else run.context.reads, run.heap.clock
    try:
        with run.within(run.context._replace(pinned=run.context.pinned.union(reads, changed), reads=later)):
            yield items
    finally:
        run.context.reads.update(later)
        run.heap.end_generators(clock, produced)
    for cell in later.intersection(changed):
        raise Unmodelled(f"reading {cell.name} while a generator changes it is not modelled")


def nth_of_endless(run: Run, source: Stream, lap: Seq, position: Term) -> Value:
    """The element at a position of an endless stream, given what it produces."""
    size = length(run, lap)
    run.insist(size > 0, "cycling over what may be empty")
    return (
        element(run, lap, position % size) if source.rise is None else element(run, lap, ZERO) + position * source.rise
    )


def visit_all(run: Run, source: Stream, visit: Callable[[Value], None], *, partly: bool = False) -> None:
    """Does what a `for` loop does. On an endless stream, `visit` must jump out."""
    with reading(run, replace(source, endless=False), partly=partly or source.endless) as items:
        if source.endless:
            count_up(run, None, lambda position: visit(nth_of_endless(run, source, items, position)))
        else:
            each(run, sequences.spelt_out(run, items), visit)


def generate(
    run: Run, code: Callable[[Callable[[Value], None]], object], body: Callable[..., object] | None = None
) -> Ref:
    """An iterator over what `code` passes to the function that it is given."""

    def work() -> Seq:
        out = run.new(list, ())
        run.heap.generators.add(out.cell)

        def emit(value: Value) -> None:  # the consumer will see the value later than in Python
            seal(run, value, out.cell.born, Unmodelled(YIELDED))
            run.extend(out, listed(value))

        code(emit)
        return held(run, out) or ()

    return run.new(Stream, Stream(run.context.indices, work, body=body))


def seal(run: Run, value: Value, since: int, complaint: Unmodelled) -> None:
    """Forbids changing whatever the value reaches that was made after the clock showed `since`."""
    pending, seen = [value], set()
    while pending:
        for part in parts(pending.pop()):
            if isinstance(part, Deferred):
                raise Unmodelled("yielding or caching a function or an iterator is not modelled")
            if isinstance(part, Ref) and part.cell.born > since and part.cell not in seen:
                seen.add(part.cell)
                run.heap.seal(part.cell, complaint)
                run.context.reads.update((part.cell, *part.cell.attributes.values()))  # whoever gets it may read it
                pending += [cell.value for cell in (part.cell, *part.cell.attributes.values())]


def size(run: Run, value: Value) -> Term:
    """len(value)"""
    if isinstance(value, RangeValue):
        run.limit(value.length, sys.maxsize + 1, "len() overflows")
        return value.length
    if isinstance(value, Array) and value.ndim:
        return value.shape[0]
    if (items := pairs_of(run, value) if is_a(value, dict) else held(run, value)) is not None:
        return length(run, items)
    if is_a(value, View):
        return length(run, stream(run, value).produce())
    if value is None or isinstance(value, Term):
        run.fail(TypeError)
    if (method := special(run, value, "__len__")) is None:
        known(value)
        raise Unmodelled(f"len() of {describe(value)} is not modelled")
    result = integer(run.call(method))
    run.require(result >= 0, ValueError)
    run.limit(result, sys.maxsize + 1, "len() overflows")
    return result


def search(run: Run, items: Seq, test: Callable[[Value], Term]) -> tuple[Term, Value]:
    """Whether some element passes the test, and the first that does."""

    def visit(value: Value) -> None:
        if run.decide(test(value := run.force(value))):
            raise Jump("found", value)

    def scan() -> Tuple:
        try:
            each(run, items, visit)
        except Jump as jump:
            if jump.kind != "found":
                raise
            return pack(TRUE, jump.value)
        return pack(FALSE, Unknown("an element that was not found is not modelled"))

    found, first = run.joined(scan).items
    return found.value, first.value


def unpack(run: Run, value: Value, count: int, star: int | None = None) -> list[Value]:
    """The values for `count` targets, of which the one at `star` takes a list of the rest."""
    items = items_of(run, value, partly=True)
    total = length(run, items)
    run.require(eq(total, count) if star is None else total >= count - 1, ValueError)
    if star is None:
        return [element(run, items, lift(i)) for i in range(count)]
    end = total - (count - star - 1)
    rest = run.new(list, between(run, items, lift(star), end))
    ends = [lift(i) for i in range(star)], [end + i for i in range(count - star - 1)]
    return [*(element(run, items, at) for at in ends[0]), rest, *(element(run, items, at) for at in ends[1])]


def collect(run: Run, items: Seq, change: Callable[[Value], Value]) -> Seq:
    """[change(x) for x in items], where `change` may do anything."""
    out = run.new(list, ())
    each(run, items, lambda value: run.extend(out, listed(change(run.force(value)))))
    return held(run, out) or ()


def extend(run: Run, target: Ref, value: Value) -> None:
    if is_a(value, list):  # Python notes a list's length first, so it may be the target itself
        run.extend(target, held(run, value) or ())
        return
    with reading(run, _measured(run, value, surely=_lists_measure())) as items:
        run.extend(target, items)
