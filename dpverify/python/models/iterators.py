"""Models of the functions that take and give iterators."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial, reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, ZERO, Term, below, eq, minimum
from dpverify.python.interpreter import operators
from dpverify.python.interpreter.containers import is_true
from dpverify.python.interpreter.iteration import (
    advance,
    copied,
    cursor,
    generate,
    held,
    is_a,
    items_of,
    produce,
    reading,
    search,
    stream,
    unpack,
)
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.models import MODELS, model
from dpverify.python.interpreter.numbers import WORDS, integer
from dpverify.python.interpreter.objects import MISSING
from dpverify.python.interpreter.paths import Paths
from dpverify.python.interpreter.sequences import between, element, length, positions, repeat, select, tabulate
from dpverify.python.interpreter.values import Ref, Seq, Stream, Tuple, Value, kind_of, listed, pack, put

Emit = Callable[[Value], None]


def _first(run: Paths, source: Stream, count: Term) -> Seq:
    """The first `count` elements of an endless stream."""
    lap = produce(run, Stream(source.indices, source.produce), partly=True)
    size = length(run, lap)
    run.insist(size > 0, "cycling over what may be empty")
    return tabulate(run, count, lambda j: element(run, lap, j % size))


@model("builtins.enumerate")
def _enumerate(run: Paths, iterable: Value, start: Value = ZERO) -> Ref:
    source, first = stream(run, iterable), integer(start)

    def numbered() -> Seq:
        items = produce(run, source)
        return tabulate(run, length(run, items), lambda j: pack(first + j, element(run, items, j)))

    return run.iterator(numbered)


@model("builtins.zip")
def _zip(run: Paths, /, *iterables: Value, strict: Value = FALSE) -> Ref:
    sources, exact = [stream(run, iterable) for iterable in iterables], is_true(run, strict)
    if all(source.endless for source in sources):
        raise Unmodelled("zip() with nothing that ends is not modelled")

    def zipped() -> Seq:
        finite = {source: produce(run, source, partly=True) for source in sources if not source.endless}
        sizes = [length(run, items) for items in finite.values()]
        for source in sources:
            run.require(~exact | (FALSE if source.endless else eq(length(run, finite[source]), sizes[0])), ValueError)
        count = reduce(lambda a, b: run.pick(a <= b, a, b), sizes)
        columns = [_first(run, source, count) if source.endless else finite[source] for source in sources]
        return tabulate(run, count, lambda j: pack(*[element(run, column, j) for column in columns]))

    return run.iterator(zipped)


@model("itertools.zip_longest")
def _zip_longest(run: Paths, /, *iterables: Value, fillvalue: Value = None) -> Ref:
    sources = [stream(run, iterable) for iterable in iterables]

    def zipped() -> Seq:
        columns = [(items := produce(run, source), length(run, items)) for source in sources]
        count = reduce(lambda a, b: run.pick(a >= b, a, b), [size for _, size in columns], ZERO)
        return tabulate(run, count, lambda j: pack(*[merge(j < n, element(run, c, j), fillvalue) for c, n in columns]))

    return run.iterator(zipped)


def _transposed(longest: bool, run: Paths, rows: Tuple, /, fillvalue: Value = None) -> Ref:
    """zip(*rows) or zip_longest(*rows), where no row is longer than the first, nor shorter than the last."""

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


MODELS["builtins.zip*"] = lambda run, rows, /: _transposed(False, run, rows)
MODELS["itertools.zip_longest*"] = partial(_transposed, True)


def _each_of(run: Paths, iterable: Value, visit: Callable[[Value, Emit], object]) -> Ref:
    source = stream(run, iterable)

    def work(emit: Emit) -> None:
        def body(value: Value) -> None:
            visit(run.force(value), emit)

        with reading(run, source) as items:
            each(run, items, body)

    return generate(run, work)


@model("builtins.map")
def _map(run: Paths, function: Value, first: Value, /, *others: Value) -> Ref:
    def visit(args: Value, emit: Emit) -> None:
        emit(run.call(function, *(unpack(run, args, 1 + len(others)) if others else [args])))

    return _each_of(run, _zip(run, first, *others) if others else first, visit)


@model("builtins.filter")
def _filter(run: Paths, test: Value, iterable: Value, /) -> Ref:
    def visit(value: Value, emit: Emit) -> None:
        if run.decide(is_true(run, value if test is None else run.call(test, value))):
            emit(value)

    return _each_of(run, iterable, visit)


@model("itertools.compress")
def _compress(run: Paths, data: Value, selectors: Value, /) -> Ref:
    def visit(pair: Value, emit: Emit) -> None:
        value, keep = unpack(run, pair, 2)
        if run.decide(is_true(run, run.force(keep))):
            emit(value)

    return _each_of(run, _zip(run, data, selectors), visit)


@model("itertools.product")
def _product(run: Paths, /, *iterables: Value) -> Ref:
    pools = [copied(run, iterable) for iterable in iterables]

    def work(emit: Emit, *chosen: Value) -> None:
        if len(chosen) == len(pools):
            emit(pack(*chosen))
        else:
            each(run, pools[len(chosen)], lambda value: work(emit, *chosen, value))

    return generate(run, work)


@model("itertools.chain.from_iterable", "itertools.chain*")
def _flatten(run: Paths, iterables: Value, /) -> Ref:
    return _each_of(run, iterables, lambda part, emit: each(run, items_of(run, part), emit))


@model("itertools.chain")
def _chain(run: Paths, /, *iterables: Value) -> Ref:
    sources = [stream(run, part) if is_a(part, Stream) else part for part in iterables]
    return run.iterator(
        lambda: sum((produce(run, s) if isinstance(s, Stream) else items_of(run, s) for s in sources), ())
    )


@model("builtins.next")
def _next(run: Paths, iterator: Value, default: Value = MISSING, /) -> Value:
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
        run.insist(found, "next() of an iterator that may be empty")
    return first if default is MISSING else merge(found, first, default)


@model("itertools.islice")
def _islice(run: Paths, iterable: Value, first: Value, stop: Value = MISSING, step: Value = None, /) -> Ref:
    ends = [
        None if v is None else integer(v) for v in ((None, first, None) if stop is MISSING else (first, stop, step))
    ]
    for end, least in zip(ends, (0, 0, 1), strict=True):
        if end is not None:
            run.require(end >= least, ValueError)
            run.limit(end, 2**63, WORDS)
    taken, whole = cursor(run, iterable), run.read(iterable) if is_a(iterable, Stream) else None
    source = stream(run, iterable)

    def resume() -> None:
        if taken is not None and ends[1] is not None and stop is MISSING:
            advance(run, iterable, run.force(whole), taken + length(run, part()))
            run.reads.add(iterable.cell)  # a loop over the slice must leave the iterator alone

    def part() -> Seq:
        bound = ends[1]
        endless = source.endless and bound is not None
        items = _first(run, source, bound) if endless and bound is not None else produce(run, source, partly=True)
        return select(run, items, positions(run, length(run, items), *ends))

    return run.new(Stream, Stream(run.indices, part, drained=resume))


@model("itertools.cycle")
def _cycle(run: Paths, iterable: Value, /) -> Ref:
    source = stream(run, iterable)
    return run.iterator(lambda: produce(run, source), endless=True)


@model("itertools.takewhile")
def _takewhile(run: Paths, test: Value, iterable: Value, /) -> Ref:
    source = stream(run, iterable)

    def work(emit: Emit) -> None:
        def is_past(value: Value) -> Term:
            if run.decide(is_true(run, run.call(test, value))):
                emit(value)
                return FALSE
            return TRUE

        with reading(run, source, partly=True) as items:
            search(run, items, is_past)

    return generate(run, work)


@model("itertools.repeat")
def _repeat(run: Paths, value: Value, /, times: Value = MISSING) -> Ref:
    if times is MISSING:
        return run.iterator(lambda: listed(value), endless=True)
    run.limit(integer(times), 2**63, WORDS)
    return run.iterator(lambda: repeat(run, listed(value), integer(times)))


@model("itertools.accumulate")
def _accumulate(run: Paths, iterable: Value, *, initial: Value = None) -> Ref:
    source = stream(run, iterable)

    def work(emit: Emit) -> None:
        total = run.new(object, ZERO if initial is None else initial)

        def add(value: Value) -> None:
            if initial is None and kind_of(value := run.force(value)) is not int:
                raise Unmodelled("accumulate() of anything but ints is not modelled")
            run.write(total, operators.binary(run, ast.Add, run.force(run.read(total)), run.force(value)))
            emit(run.read(total))

        if initial is not None:
            emit(initial)
        each(run, produce(run, source), add)

    return generate(run, work)


@model("itertools.pairwise")
def _pairwise(run: Paths, iterable: Value, /) -> Ref:
    source = stream(run, iterable)

    def pairs() -> Seq:
        items = produce(run, source)
        count = run.pick((size := length(run, items)) > 0, size - 1, 0)
        return tabulate(run, count, lambda j: pack(element(run, items, j), element(run, items, j + 1)))

    return run.iterator(pairs)


@model("itertools.batched")
def _batched(run: Paths, iterable: Value, n: Value) -> Ref:
    size = integer(n)
    run.require(size > 0, ValueError)
    run.limit(size, 2**63, WORDS)
    source = stream(run, iterable)

    def batches() -> Seq:
        items = produce(run, source)
        total = length(run, items)
        count = (total + size - 1) // size
        return tabulate(run, count, lambda j: Tuple(between(run, items, j * size, minimum((j + 1) * size, total))))

    return run.iterator(batches)
