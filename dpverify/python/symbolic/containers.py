"""Python's protocols on values: iteration, length, truth, equality and subscripts."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from dpverify.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Sort, Term, all_of, below, eq, lift, truth
from dpverify.python.symbolic import numbers, sequences
from dpverify.python.symbolic.loops import each
from dpverify.python.symbolic.numbers import Number, integer
from dpverify.python.symbolic.objects import MISSING, inherited, special
from dpverify.python.symbolic.paths import Jump, Paths
from dpverify.python.symbolic.sequences import between, element, length, spelled_out, tabulate
from dpverify.python.symbolic.values import (
    Array,
    Buckets,
    Cell,
    Deferred,
    Fixed,
    Grid,
    Host,
    Loop,
    One,
    Ref,
    Seq,
    Slice,
    Span,
    Stream,
    Tuple,
    Unknown,
    Value,
    View,
    describe,
    is_int,
    kind_of,
    listed,
    merge,
    pack,
    parts,
)

_CURSOR = "an iterator"
_USED = Unknown("using an iterator a second time is not modelled")


def is_a(value: Value, kind: type) -> bool:
    return isinstance(value, Ref) and value.kind is kind


def held(run: Paths, value: Value) -> Seq | None:
    """The elements of a list, tuple, range or array."""
    if isinstance(value, Span):
        return tabulate(run, value.length, lambda j: value.start + j * value.step)
    if isinstance(value, Grid):
        return listed(*value.rows)
    if isinstance(value, Tuple | Array):
        return value.items
    return run.force(run.read(value)) if is_a(value, list) else None


def stream(run: Paths, value: Value) -> Stream:
    """iter(value). An iterator is handed over whole: whoever else has it may not use it again."""
    if is_a(value, Stream):
        taken: Stream = run.force(run.read(value))
        run.write(value, _USED)
        if (skipped := cursor(run, value)) is None or skipped is ZERO:
            return taken
        return Stream(run.indices, lambda: between(run, items := taken.produce(), skipped, length(run, items)))
    if is_a(value, View):
        view: Stream = run.force(run.read(value))
        return replace(view)
    if is_a(value, dict):
        return dict_view(run, value, lambda key, _: key)
    if isinstance(value, Span | Tuple | Array | Grid) or is_a(value, list):
        return Stream(run.indices, lambda: held(run, value) or ())
    if (method := special(run, value, "__iter__")) and is_a(result := run.call(method), Stream):
        return stream(run, result)
    raise Unmodelled(f"iterating over {describe(value)} is not modelled")


def iterate(run: Paths, value: Value) -> Value:
    """iter(value). One over a range, a tuple or a list has a cursor, so that it can be taken from again and again."""
    if is_a(value, Stream):
        return value
    if not (isinstance(value, Span | Tuple) or is_a(value, list)):
        return run.new(Stream, stream(run, value))
    items = held(run, value) or ()
    iterator = run.iterator(lambda: unchanged(run, value, items, items) if is_a(value, list) else items)
    run.write(iterator.attribute(_CURSOR), ZERO)
    return iterator


def cursor(run: Paths, iterator: Value) -> Term | None:
    """How many elements have been taken from the iterator, if that is kept."""
    if not is_a(iterator, Stream) or _CURSOR not in iterator.cell.attributes:
        return None
    taken: Term = run.force(run.read(iterator.attribute(_CURSOR)))
    return taken


def advance(run: Paths, iterator: Ref, source: Stream, taken: Term) -> None:
    """Gives the iterator back its stream, from which this many elements have now been taken."""
    run.write(iterator, source)
    run.write(iterator.attribute(_CURSOR), taken)


def dict_view(run: Paths, table: Ref, part: Callable[[Value, Value], Value]) -> Stream:
    pairs = run.force(run.read(table))
    items = sequences.mapped(pairs, lambda pair: part(*[node.value for node in pair.items]))
    return Stream(run.indices, lambda: unchanged(run, table, pairs, items))


def unchanged(run: Paths, container: Ref, before: Seq, result: Seq) -> Seq:
    if run.force(run.read(container)) != before:
        raise Unmodelled(f"changing {container.cell.name} that an iterator is waiting on is not modelled")
    return result


def produce(run: Paths, source: Stream, *, partly: bool = False) -> Seq:
    """All that the stream yields. Python would run it piece by piece, so it may change nothing outside itself."""
    if source.endless:
        raise Unmodelled("this use of an endless iterator is not modelled")
    mark, clock = len(run.trail), run.clock
    with run.setting(tentative=(lazily := run.tentative or run.catching or partly), catching=False):
        items = source.produce()
    if changed := [cell for cell, _ in run.trail[mark:] if cell.born <= clock and cell.value is not _USED]:
        raise Unmodelled(f"a generator that changes {changed[0].name} outside itself is not modelled")
    if source.drained and not lazily:
        source.drained()
    return items


def items_of(run: Paths, value: Value, *, partly: bool = False) -> Seq:
    """list(value)"""
    return produce(run, stream(run, value), partly=partly)


@contextmanager
def reading(run: Paths, source: Stream, *, partly: bool = False) -> Iterator[Seq]:
    """Gives all of a stream at once, and meanwhile forbids changing what it was made from."""
    reads: set[Cell] = set()
    with run.setting(reads=reads):
        items = produce(run, source, partly=partly)
    run.reads |= reads
    with run.setting(pinned=run.pinned | reads):
        yield items


def generate(run: Paths, code: Callable[[Callable[[Value], None]], object]) -> Ref:
    """An iterator over what `code` passes to the function that it is given."""

    def work() -> Seq:
        out = run.new(list, ())

        def emit(value: Value) -> None:  # the consumer will see the value later than in Python
            seal(run, value, out.cell.born, Unmodelled("changing what a generator has yielded is not modelled"))
            run.extend(out, listed(value))

        code(emit)
        return held(run, out) or ()

    return run.iterator(work)


def seal(run: Paths, value: Value, since: int, complaint: Unmodelled) -> None:
    """Forbids changing whatever the value reaches that was made after the clock showed `since`."""
    for part in parts(value):
        if isinstance(part, Deferred):
            raise Unmodelled("yielding or caching a function or an iterator is not modelled")
        for cell in (part.cell, *part.cell.attributes.values()) if isinstance(part, Ref) else ():
            if cell.born > since and not cell.frozen:
                cell.frozen = complaint
                run.sealed.append(cell)
                seal(run, cell.value, since, complaint)


def size(run: Paths, value: Value) -> Term:
    """len(value)"""
    if isinstance(value, Span):
        run.limit(value.length, sys.maxsize + 1, "len() overflows")
        return value.length
    if (items := run.force(run.read(value)) if is_a(value, dict) else held(run, value)) is not None:
        return length(run, items)
    if (method := special(run, value, "__len__")) is None:
        raise Unmodelled(f"len() of {describe(value)} is not modelled")
    result = integer(run.call(method))
    run.require(result >= 0, ValueError)
    run.limit(result, sys.maxsize + 1, "len() overflows")
    return result


def is_true(run: Paths, value: Value) -> Term:
    if isinstance(value, Number):
        return numbers.nonzero(value)
    if value is None or isinstance(value, str):
        return truth(bool(value))
    if isinstance(value, Span):
        return value.length > 0
    if (method := special(run, value, "__bool__")) and kind_of(result := run.call(method)) is bool:
        return is_true(run, result)
    kind = kind_of(value)
    if kind is None or inherited(kind, "__bool__") is not MISSING:
        raise Unmodelled(f"the truth of {describe(value)} is not modelled")
    return TRUE if inherited(kind, "__len__") is MISSING else size(run, value) > 0


def identical(a: Value, b: Value) -> Term:
    if a is None or b is None:
        return truth(a is b)
    if isinstance(a, Host) or isinstance(b, Host):
        if kind_of(a) and kind_of(b) and (isinstance(a, Host) == isinstance(b, Host) or kind_of(a) is not kind_of(b)):
            return truth(a == b)
    elif isinstance(a, Ref) and isinstance(b, Ref):
        return all_of(map(eq, a.at, b.at)) if a.cell is b.cell else FALSE
    elif isinstance(a, Term) and isinstance(b, Term) and Sort.BOOL in (a.sort, b.sort):
        return eq(a, b) if a.sort is b.sort else FALSE
    raise Unmodelled(f"`is` between {describe(a)} and {describe(b)} is not modelled")


def equal(run: Paths, a: Value, b: Value) -> Term:
    if isinstance(a, Number) and isinstance(b, Number):
        return numbers.compare(run, ast.Eq, a, b)
    if isinstance(a, str) and isinstance(b, str):
        return truth(a == b)
    if isinstance(a, Span) and isinstance(b, Span):
        alike = eq(a.start, b.start) & (eq(a.length, 1) | eq(a.step, b.step))
        return eq(a.length, b.length) & (eq(a.length, 0) | alike)
    families = [tuple if isinstance(v, Tuple) else int if isinstance(v, Number) else kind_of(v) for v in (a, b)]
    if families[0] is families[1] and families[0] in (list, tuple):
        left, right = held(run, a) or (), held(run, b) or ()
        if (few := spelled_out(left) if spelled_out(left) is not None else spelled_out(right)) is not None:

            def pairwise() -> Term:
                if not run.decide(eq(length(run, left), length(run, right))):
                    return FALSE
                pairs = ([run.force(element(run, side, lift(i))) for side in (left, right)] for i in range(len(few)))
                return all_of(equal(run, x, y) for x, y in pairs)

            result: Term = run.joined(pairwise)
            return result
    elif families[0] is not families[1] and {*families} <= {int, str, list, tuple, range, dict, type(None)}:
        return FALSE
    elif all(f is type(None) or (f and inherited(f, "__eq__") is vars(object)["__eq__"]) for f in families):
        return identical(a, b)
    raise Unmodelled(f"== between {describe(a)} and {describe(b)} of this kind is not modelled")


def search(run: Paths, items: Seq, test: Callable[[Value], Term]) -> tuple[Term, Value]:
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


def contains(run: Paths, container: Value, value: Value) -> Term:
    if isinstance(container, Span) and isinstance(value, Term):
        offset = integer(value) - container.start
        return eq(offset % container.step, 0) & below(offset // container.step, container.length)
    if isinstance(container, Array) or special(run, container, "__contains__"):
        raise Unmodelled(f"`in` on {describe(container)} is not modelled")
    return search(run, items_of(run, container, partly=True), lambda other: equal(run, other, value))[0]


def slice_of(run: Paths, count: Term, key: Slice) -> Span:
    ends = [None if end is None else integer(end) for end in map(run.force, (key.start, key.stop, key.step))]
    return sequences.positions(run, count, *ends)


def position(run: Paths, count: Term, key: Value) -> Term:
    index = integer(key)
    run.require((index >= -count) & (index < count), IndexError)
    return run.pick(index >= 0, index, index + count)


def subscript(run: Paths, value: Value, key: Value) -> Value:
    if isinstance(value, Span):
        if not isinstance(key, Slice):
            return value.start + position(run, value.length, key) * value.step
        part = slice_of(run, value.length, key)
        start, stop = (value.start + end * value.step for end in (part.start, part.stop))
        return Span(start, stop, part.step * value.step, part.length)
    if isinstance(value, Buckets):
        return replace(value.lists, at=(*value.lists.at[:-1], integer(key)))
    if isinstance(value, Array) and isinstance(key, Array):
        return _masked(run, value, key)
    if is_a(value, dict):
        found, result = lookup(run, value, key)
        run.require(found, KeyError)
        return result
    if (items := held(run, value)) is None:
        if (method := special(run, value, "__getitem__")) is None:
            raise Unmodelled(f"a subscript of {describe(value)} is not modelled")
        return run.call(method, key)
    if (isinstance(value, Array) and kind_of(key) is bool) or (isinstance(value, Grid) and not is_int(key)):
        raise Unmodelled("this index into an array is not modelled")
    if not isinstance(key, Slice):
        return element(run, items, position(run, length(run, items), key))
    if key != Slice(None, None, None):
        items = sequences.select(run, items, slice_of(run, length(run, items), key))
    return like(run, value, items)


def _masked(run: Paths, array: Array, mask: Array) -> Array:
    count, index = length(run, array.items), run.fresh()
    run.insist(eq(count, length(run, mask.items)), "a mask whose length may differ from its array's")
    with run.assuming(below(index, count)):
        keep, value = element(run, mask.items, index), element(run, array.items, index)
    if not isinstance(keep, Fixed) or is_int(keep.term):
        raise Unmodelled("an array of indices into an array is not modelled")
    return replace(array, items=(Loop(index, count, (One(keep.term, value),)),))


def like(run: Paths, model: Value, items: Seq) -> Value:
    return (
        Tuple(items)
        if isinstance(model, Tuple)
        else replace(model, items=items)
        if isinstance(model, Array)
        else run.new(list, items)
    )


def lookup(run: Paths, table: Ref, key: Value) -> tuple[Term, Value]:
    """Whether a dict has the key, and its value there."""
    if not (key is None or isinstance(key, Term | str)):
        raise Unmodelled(f"{describe(key)} as a key is not modelled")
    found, pair = search(run, run.force(run.read(table)), lambda pair: equal(run, run.force(pair.items[0].value), key))
    return (TRUE, run.force(pair).items[1].value) if run.decide(found) else (FALSE, None)


def as_table(run: Paths, pairs: Seq) -> Ref:
    """A dict with these (key, value) pairs."""
    table = run.new(dict, ())
    match pairs:
        case (Loop(index, _, (One(_, Tuple((One(_, key), One()))),)),) if (
            is_int(key) and index not in (key - index).free
        ):
            run.write(table, pairs)
        case _:
            each(run, pairs, lambda pair: store(run, table, *unpack(run, run.force(pair), 2)))
    return table


def store(run: Paths, target: Value, key: Value, value: Value) -> None:
    """target[key] = value"""
    key = run.force(key)
    if is_a(target, dict):
        if lookup(run, target, key)[0] is TRUE:
            pairs = run.force(run.read(target))
            run.write(target, sequences.mapped(pairs, lambda pair: _replaced(run, pair, key, value)))
        else:
            run.extend(target, listed(pack(key, value)))
    elif not is_a(target, list):
        if (method := special(run, target, "__setitem__")) is None:
            raise Unmodelled(f"assigning to an element of {describe(target)} is not modelled")
        run.call(method, key, value)
    elif isinstance(key, Slice):
        with reading(run, stream(run, value)) as new:
            items = held(run, target) or ()
        run.write(target, _spliced(run, items, slice_of(run, length(run, items), key), new))
    else:
        items = held(run, target) or ()
        at = position(run, length(run, items), key)
        run.write(target, sequences.overwrite(run, items, Span(at, at + 1, ONE, ONE), listed(value)))


def _replaced(run: Paths, pair: Tuple, key: Value, value: Value) -> Value:
    old_key, old = (element(run, pair.items, lift(i)) for i in range(2))
    return pack(old_key, merge(equal(run, old_key, key), value, old))


def _spliced(run: Paths, items: Seq, where: Span, new: Seq) -> Seq:
    fits = eq(length(run, new), where.length)
    if not run.holds(fits) and run.decide(eq(where.step, 1)):
        end = where.start + where.length
        return between(run, items, ZERO, where.start) + new + between(run, items, end, length(run, items))
    run.require(fits, ValueError)
    return sequences.overwrite(run, items, where, new)


def unpack(run: Paths, value: Value, count: int, star: int | None = None) -> list[Value]:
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


def collect(run: Paths, items: Seq, change: Callable[[Value], Value]) -> Seq:
    """[change(x) for x in items], where `change` may do anything."""
    out = run.new(list, ())
    each(run, items, lambda value: run.extend(out, listed(change(run.force(value)))))
    return held(run, out) or ()


def extend(run: Paths, target: Ref, value: Value) -> None:
    if is_a(value, list):  # Python notes a list's length first, so it may be the target itself
        run.extend(target, held(run, value) or ())
        return
    with reading(run, stream(run, value)) as items:
        run.extend(target, items)
