"""Models of the built-in functions that take or give iterators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, below, eq, lift
from dpverify.layouts.interpreter import arrays, equivalents
from dpverify.layouts.interpreter.equality import is_true
from dpverify.layouts.interpreter.iteration import (
    advance,
    cursor,
    generate,
    held,
    is_a,
    items_of,
    nth_of_endless,
    produce,
    reading,
    search,
    stream,
    unchanged,
    unpack,
)
from dpverify.layouts.interpreter.loops import each
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.objects import MISSING, special
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import element, length, tabulate
from dpverify.layouts.interpreter.values import (
    Array,
    External,
    Loop,
    One,
    Ref,
    Seq,
    Stream,
    Tuple,
    Value,
    View,
    describe,
    pack,
    put,
    variables,
)
from dpverify.layouts.models.sorting import backwards

Emit = Callable[[Value], None]


def first_of_endless(run: Run, source: Stream, count: Term) -> Seq:
    """The first `count` elements of an endless stream."""
    lap = produce(run, Stream(source.indices, source.produce), partly=True)
    run.insist(length(run, lap) > 0, "cycling over what may be empty")
    return tabulate(run, count, lambda j: nth_of_endless(run, source, lap, j))


def is_one_iterator(values: Sequence[Value]) -> bool:
    return len(values) > 1 and is_a(values[0], Stream) and all(value == values[0] for value in values)


def grouped(run: Run, iterator: Value, width: Term, *, longest: bool, fillvalue: Value = None) -> Ref:
    """zip(*[iterator] * width) or zip_longest of the same, which take `width` elements for each tuple."""
    source = stream(run, iterator)

    def groups() -> Seq:
        items = produce(run, source)
        size = length(run, items)

        def member(at: Term) -> Value:
            return (
                merge(run.simplify(at < size), element(run, items, at), fillvalue)
                if longest
                else element(run, items, at)
            )

        count = (size + width - 1) // width if longest else size // width
        return tabulate(run, count, lambda group: Tuple(tabulate(run, width, lambda j: member(group * width + j))))

    return run.iterator(groups)


def _enumerate(run: Run, iterable: Value, start: Value = ZERO) -> Ref:
    source, first = stream(run, iterable), integer(start)

    def numbered() -> Seq:
        items = produce(run, source, alone=True)
        return tabulate(run, length(run, items), lambda j: pack(first + j, element(run, items, j)))

    return run.iterator(numbered)


def zipped(run: Run, /, *iterables: Value, strict: Value = FALSE) -> Ref:
    if is_one_iterator(iterables) and strict is FALSE:
        return grouped(run, iterables[0], lift(len(iterables)), longest=False)
    sources, exact = [stream(run, iterable) for iterable in iterables], is_true(run, strict)
    if all(source.endless for source in sources):
        raise Unmodelled("zip() with nothing that ends is not modelled")

    def rows() -> Seq:
        finite = {source: produce(run, source, partly=True) for source in sources if not source.endless}
        sizes = [length(run, items) for items in finite.values()]
        for source in sources:
            run.require(~exact | (FALSE if source.endless else eq(length(run, finite[source]), sizes[0])), ValueError)
        count = reduce(lambda a, b: run.pick(a <= b, a, b), sizes)
        columns = [first_of_endless(run, source, count) if source.endless else finite[source] for source in sources]
        return tabulate(run, count, lambda j: pack(*[element(run, column, j) for column in columns]))

    return run.iterator(rows)


def transposed(longest: bool, run: Run, rows: Tuple, /, fillvalue: Value = None) -> Ref:
    """zip(*rows) or zip_longest(*rows), where no row is longer than the first, nor shorter than the last."""
    match rows.items:
        case (Loop(index, count, (One(guard, row),)),) if (
            guard is TRUE and is_a(row, Stream) and index not in variables(row)
        ):
            run.insist(count > 0, "zip() of what may be nothing")
            return grouped(run, row, count, longest=longest, fillvalue=fillvalue)

    def columns() -> Seq:
        count, row = length(run, rows.items), run.fresh()
        run.insist(count > 0, "zip() of what may be nothing")
        with run.assuming(below(row, count)):
            if (items := held(run, element(run, rows.items, row))) is None:
                raise Unmodelled("zip() of any number of iterators is not modelled")
            size = length(run, items)
            width = put(size, {row: ZERO if longest else count - 1})
            run.insist(size <= width if longest else size >= width, "zip() of rows in no order of length")

        def cell(r: Term, column: Term) -> Value:
            value = element(run, put(items, {row: r}), column)
            return merge(column < put(size, {row: r}), value, fillvalue) if longest else value

        return tabulate(run, width, lambda column: Tuple(tabulate(run, count, lambda r: cell(r, column))))

    return run.iterator(columns)


def _zip_any_number(run: Run, rows: Tuple, /, strict: Value = FALSE) -> Ref:
    run.insist(~is_true(run, strict), "a strict zip() of any number of sequences")
    return transposed(False, run, rows)


def each_of(run: Run, iterable: Value, visit: Callable[[Value, Emit], object]) -> Ref:
    source = stream(run, iterable)

    def work(emit: Emit) -> None:
        def body(value: Value) -> None:
            visit(run.force(value), emit)

        with reading(run, source) as items:
            each(run, items, body)

    return generate(run, work)


def _map(run: Run, function: Value, first: Value, /, *others: Value) -> Ref:
    def visit(args: Value, emit: Emit) -> None:
        emit(run.call(function, *(unpack(run, args, 1 + len(others)) if others else [args])))

    return each_of(run, zipped(run, first, *others) if others else first, visit)


def _filter(run: Run, test: Value, iterable: Value, /) -> Ref:
    def visit(value: Value, emit: Emit) -> None:
        if run.decide(is_true(run, value if test is None else run.call(test, value))):
            emit(value)

    return each_of(run, iterable, visit)


def _next(run: Run, iterator: Value, default: Value = MISSING, /) -> Value:
    if step := special(run, iterator, "__next__"):
        return run.call(step) if default is MISSING else run.call(External(equivalents.next_or), step, default)
    if not is_a(iterator, Stream):
        raise Unmodelled("next() of anything but an iterator is not modelled")
    taken, whole = cursor(run, iterator), run.force(run.read(iterator))
    if taken is not None:
        items = produce(run, whole)
        found = taken < length(run, items)
        first = element(run, items, taken)
        advance(run, iterator, whole, taken + run.pick(found, 1, 0))
    else:
        found, first = search(run, items_of(run, iterator, partly=True), lambda _: TRUE)
    if default is MISSING:
        run.require(found, StopIteration)
    return first if default is MISSING else merge(found, first, default)


def _reversed(run: Run, value: Value, /) -> Ref:
    if is_a(value, dict) or is_a(value, View):
        source = stream(run, value)
        return run.iterator(lambda: backwards(run, source.produce()))
    if isinstance(value, Array) and value.library == arrays.TORCH:  # it is flipped, which copies it
        value = arrays.copied(run, value)
    if (items := held(run, value)) is None:
        raise Unmodelled(f"reversed() of {describe(value)} is not modelled")
    result, home = backwards(run, items), value.storage if isinstance(value, Array) else value
    if not isinstance(home, Ref):
        return run.iterator(lambda: result)
    before = run.force(run.read(home))
    return run.iterator(lambda: unchanged(run, home, before, result))


MODELS: Models = {
    "builtins.enumerate": _enumerate,
    "builtins.zip": zipped,
    "builtins.map": _map,
    "builtins.filter": _filter,
    "builtins.next": _next,
    "builtins.reversed": _reversed,
    "builtins.zip*": _zip_any_number,
}
