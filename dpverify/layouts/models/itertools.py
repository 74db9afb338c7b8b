"""Models of itertools."""

from __future__ import annotations

import ast
from functools import partial, reduce

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, ZERO, lift, minimum
from dpverify.layouts.interpreter import equivalents, operators
from dpverify.layouts.interpreter.equality import is_true
from dpverify.layouts.interpreter.functions import until
from dpverify.layouts.interpreter.iteration import (
    advance,
    copied,
    cursor,
    generate,
    is_a,
    items_of,
    produce,
    stream,
    unpack,
    visit_all,
)
from dpverify.layouts.interpreter.loops import each
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.numbers import WORDS, integer
from dpverify.layouts.interpreter.objects import MISSING
from dpverify.layouts.interpreter.run import Jump, Models, Run
from dpverify.layouts.interpreter.sequences import between, element, length, positions, repeat, select, tabulate
from dpverify.layouts.interpreter.values import External, Ref, Seq, Stream, Tuple, Value, is_int, kind_of, listed, pack
from dpverify.layouts.models.builtin_iterators import (
    Emit,
    each_of,
    first_of_endless,
    grouped,
    is_one_iterator,
    transposed,
    zipped,
)


def _zip_longest(run: Run, /, *iterables: Value, fillvalue: Value = None) -> Ref:
    if is_one_iterator(iterables):
        return grouped(run, iterables[0], lift(len(iterables)), longest=True, fillvalue=fillvalue)
    sources = [stream(run, iterable) for iterable in iterables]

    def rows() -> Seq:
        columns = [(items := produce(run, source), length(run, items)) for source in sources]
        count = reduce(lambda a, b: run.pick(a >= b, a, b), [size for _, size in columns], ZERO)
        return tabulate(run, count, lambda j: pack(*[merge(j < n, element(run, c, j), fillvalue) for c, n in columns]))

    return run.iterator(rows)


def _compress(run: Run, data: Value, selectors: Value, /) -> Ref:
    def visit(pair: Value, emit: Emit) -> None:
        value, keep = unpack(run, pair, 2)
        if run.decide(is_true(run, run.force(keep))):
            emit(value)

    return each_of(run, zipped(run, data, selectors), visit)


def _product(run: Run, /, *iterables: Value) -> Ref:
    pools = [copied(run, iterable) for iterable in iterables]

    def work(emit: Emit, *chosen: Value) -> None:
        if len(chosen) == len(pools):
            emit(pack(*chosen))
        else:
            each(run, pools[len(chosen)], lambda value: work(emit, *chosen, value))

    return generate(run, work)


def _flatten(run: Run, iterables: Value, /) -> Ref:
    return each_of(run, iterables, lambda part, emit: each(run, items_of(run, part), emit))


def _chain(run: Run, /, *iterables: Value) -> Ref:
    sources = [stream(run, part) if is_a(part, Stream) else part for part in iterables]
    return run.iterator(
        lambda: sum((produce(run, s) if isinstance(s, Stream) else items_of(run, s) for s in sources), ())
    )


def _islice(run: Run, iterable: Value, first: Value, stop: Value = MISSING, step: Value = None, /) -> Ref:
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
            run.context.reads.add(iterable.cell)  # a loop over the slice must leave the iterator alone

    def part() -> Seq:
        bound = ends[1]
        endless = source.endless and bound is not None
        items = (
            first_of_endless(run, source, bound) if endless and bound is not None else produce(run, source, partly=True)
        )
        return select(run, items, positions(run, length(run, items), *ends))

    return run.new(Stream, Stream(run.context.indices, part, drained=resume))


def _count(run: Run, start: Value = ZERO, step: Value = ONE) -> Ref:
    if not (is_int(start) and is_int(step)):
        raise Unmodelled("count() of anything but ints is not modelled")
    return run.new(Stream, Stream(run.context.indices, lambda: listed(start), endless=True, rise=step))


def _cycle(run: Run, iterable: Value, /) -> Ref:
    source = stream(run, iterable)
    return run.iterator(lambda: produce(run, source), endless=True)


def _takewhile(run: Run, test: Value, iterable: Value, /) -> Ref:
    source = stream(run, iterable)

    def work(emit: Emit) -> None:
        def visit(value: Value) -> None:
            if not run.decide(is_true(run, run.call(test, value := run.force(value)))):
                raise Jump("break")
            emit(value)

        run.joined(lambda: until("break", lambda: visit_all(run, source, visit, partly=True)))

    return generate(run, work)


def _repeat(run: Run, value: Value, /, times: Value = MISSING) -> Ref:
    if times is MISSING:
        return run.iterator(lambda: listed(value), endless=True)
    run.limit(integer(times), 2**63, WORDS)
    return run.iterator(lambda: repeat(run, listed(value), integer(times)))


def accumulate(run: Run, iterable: Value, *, initial: Value = None) -> Ref:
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


def _pairwise(run: Run, iterable: Value, /) -> Ref:
    source = stream(run, iterable)

    def pairs() -> Seq:
        items = produce(run, source)
        count = run.pick((size := length(run, items)) > 0, size - 1, 0)
        return tabulate(run, count, lambda j: pack(element(run, items, j), element(run, items, j + 1)))

    return run.iterator(pairs)


def _batched(run: Run, iterable: Value, n: Value) -> Ref:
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


MODELS: Models = {
    "itertools.starmap": lambda run, f, rows, /: run.call(External(equivalents.starmap), f, rows),
    "itertools.filterfalse": lambda run, f, values, /: run.call(External(equivalents.filterfalse), f, values),
    "itertools.zip_longest": _zip_longest,
    "itertools.compress": _compress,
    "itertools.product": _product,
    "itertools.chain.from_iterable": _flatten,
    "itertools.chain*": _flatten,
    "itertools.chain": _chain,
    "itertools.islice": _islice,
    "itertools.count": _count,
    "itertools.cycle": _cycle,
    "itertools.takewhile": _takewhile,
    "itertools.repeat": _repeat,
    "itertools.accumulate": accumulate,
    "itertools.pairwise": _pairwise,
    "itertools.batched": _batched,
    "itertools.zip_longest*": partial(transposed, True),
}
