"""Sorting and reversing, for the models of sorted, list.sort, min, max and their kin."""

from __future__ import annotations

import ast
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, Term, any_of
from dpverify.layouts.interpreter import numbers, operators, sequences
from dpverify.layouts.interpreter.iteration import collect, contained, unpack
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import length, sites, twins, unrolled
from dpverify.layouts.interpreter.values import (
    NumpyScalar,
    RangeValue,
    Seq,
    Sorted,
    Tuple,
    Unknown,
    Value,
    describe,
    is_int,
    listed,
    pack,
    variables,
)

_MOST_COMPARISONS = 6  # on one way through a sort


def backwards(run: Run, items: Seq) -> Seq:
    count = length(run, items)
    return sequences.select(run, items, RangeValue(count - 1, -ONE, -ONE, count))


def ascending(run: Run, items: Seq) -> Seq:
    for site in sites(items):
        if not is_int(site.value):
            run.insist(~site.guard, f"sorting {describe(site.value)}")
    return items if run.holds(~sequences.disorder(items), thorough=True) else (Sorted(items),)


def keyed(run: Run, items: Seq, key: Value) -> Seq:
    """(key(x), x) for each element."""
    with contained(run, "a key function"):
        return collect(run, items, lambda item: pack(item if key is None else run.call(key, item), item))


def in_order(run: Run, items: Seq, key: Value, reverse: Value) -> Seq:
    """A stable sort. Unless they are plain ints, the elements must be few, or in one order or the other already."""
    is_reversed = run.decide(numbers.nonzero(integer(reverse)))
    are_few = unrolled(items) is not None
    if key is None and not is_reversed and (not are_few or (variables(items) and _are_ints(items))):
        return ascending(run, items)
    pairs = keyed(run, items, key)
    pairs = backwards(run, pairs) if is_reversed else pairs  # so that ties keep their order
    if (plain := unrolled(pairs)) is not None:
        result = _inserted(run, [unpack(run, run.force(pair), 2) for pair in plain])
    else:
        result = _already_in_order(run, *[sequences.mapped(pairs, partial(_part, n)) for n in range(2)])
    return backwards(run, result) if is_reversed else result


def _part(number: int, pair: Value) -> Value:
    return pair if isinstance(pair, Unknown) else pair.items[number].value


def _are_ints(items: Seq) -> bool:
    return all(is_int(site.value) for site in sites(items))


def _already_in_order(run: Run, keys: Seq, items: Seq) -> Seq:
    if _are_ints(keys) and run.holds(~sequences.disorder(keys), thorough=True):
        return items
    rises = any_of(a.guard & b.guard & (a.value <= b.value) for a, b in twins(keys))
    run.insist(~rises if _are_ints(keys) else FALSE, "sorting any number of elements that are in no known order")
    return backwards(run, items)


def _inserted(run: Run, pairs: list[list[Value]]) -> Seq:
    """Insertion sort of (key, element) pairs. Each comparison that depends on the sizes splits the path."""
    keys = [run.force(key) for key, _ in pairs]
    if len({shape_of_key(key) for key in keys}) > 1:
        raise Unmodelled("sorting by keys of different kinds is not modelled")
    order: list[int] = []
    splits = 0
    for number, key in enumerate(keys):
        at = len(order)
        while at:
            is_less = run.simplify(operators.order(run, ast.Lt, key, keys[order[at - 1]]))
            splits += is_less.op != "const"
            if splits > _MOST_COMPARISONS:
                raise Unmodelled("sorting this many elements whose order depends on the sizes is not modelled")
            if not run.decide(is_less):
                break
            at -= 1
        order.insert(at, number)
    return listed(*[pairs[number][1] for number in order])


def shape_of_key(key: Value) -> object:
    """Keys of one shape are totally ordered, so it does not matter which of them a sort compares."""
    if isinstance(key, Tuple) and (plain := unrolled(key.items)) is not None:
        return tuple(map(shape_of_key, plain))
    if not (isinstance(key, Term | str | NumpyScalar) or (isinstance(key, float) and key == key)):
        raise Unmodelled(f"sorting by {describe(key)} is not modelled")
    return isinstance(key, str)
