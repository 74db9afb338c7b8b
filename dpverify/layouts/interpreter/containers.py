"""Membership and subscripts: reading, writing and deleting the elements of a container."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import ONE, TRUE, ZERO, Term, below, eq, lift, truth
from dpverify.layouts.interpreter import array_indexing, array_views, attributes, constants, sequences
from dpverify.layouts.interpreter.equality import check_key, is_true, lookup, same_key, same_or_equal
from dpverify.layouts.interpreter.iteration import (
    held,
    is_a,
    is_set,
    items_of,
    pairs_of,
    reading,
    search,
    size,
    stream,
    unpack,
)
from dpverify.layouts.interpreter.loops import each
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.objects import MISSING, as_number, inherited, is_named_tuple, special
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import between, element, length, position_of, sites
from dpverify.layouts.interpreter.values import (
    Array,
    DefaultDict,
    External,
    Hidden,
    InstanceDict,
    Loop,
    One,
    RangeValue,
    Ref,
    Seq,
    Slice,
    Tuple,
    Value,
    View,
    describe,
    is_int,
    kind_of,
    listed,
    pack,
    parts,
)


def kept(run: Run, items: Seq, test: Callable[[Value], Term]) -> Seq:
    """[x for x in items if test(x)]"""
    out = run.new(list, ())
    each(run, items, lambda item: run.extend(out, listed(item)) if run.decide(test(run.force(item))) else None)
    return held(run, out) or ()


def contains(run: Run, container: Value, value: Value) -> Term:
    if isinstance(container, InstanceDict):
        return truth(attributes.entry(run, container, value) is not MISSING)
    if isinstance(container, str) and isinstance(value, str):
        return truth(value in container)
    if method := special(run, container, "__contains__"):
        return is_true(run, run.call(method, value))
    if is_a(container, dict):
        return run.joined(lambda: lookup(run, container, value)[0])  # type: ignore[no-any-return]
    if is_set(container):
        check_key(run, value)
        return search(run, run.force(run.read(container)), lambda other: same_key(run, other, value))[0]
    if isinstance(container, RangeValue) and isinstance(value, Term):
        offset = integer(value) - container.start
        return eq(offset % container.step, 0) & below(offset // container.step, container.length)
    kind = kind_of(container) or object
    scans = kind in (list, tuple, range) or isinstance(container, Tuple)
    if isinstance(container, Array) or not (scans or inherited(kind, "__contains__") is MISSING):
        raise Unmodelled(f"`in` on {describe(container)} is not modelled")
    if is_a(container, View) and any(isinstance(part, Ref | Array | Slice) for part in parts(value)):
        raise Unmodelled(f"{describe(value)} as a key is not modelled")
    return search(run, items_of(run, container, partly=True), lambda other: same_or_equal(run, other, value))[0]


def slice_of(run: Run, count: Term, key: Slice) -> RangeValue:
    ends = [
        None if end is None else integer(array_views.plain(run, end))
        for end in map(run.force, (key.start, key.stop, key.step))
    ]
    return sequences.positions(run, count, *ends)


def subscript(run: Run, value: Value, key: Value) -> Value:
    if isinstance(value, InstanceDict):
        return run.fail(KeyError) if (result := attributes.entry(run, value, key)) is MISSING else result
    if isinstance(value, External) and (result := constants.generic_alias(run, value, key)) is not MISSING:
        return result
    is_constant = isinstance(value, str) or (isinstance(value, External) and constants.is_constant(value.obj))
    if is_constant and (result := constants.fold_cases(run, operator.getitem, value, key)) is not MISSING:
        return result
    if value is None or isinstance(value, Term):
        run.fail(TypeError)
    if isinstance(value, Array):
        return array_indexing.subscript(run, value, key)
    if isinstance(value, RangeValue | Tuple) or is_a(value, list):
        key = as_number(array_views.plain(run, key))
    if isinstance(value, RangeValue):
        if not isinstance(key, Slice):
            return value.start + position_of(run, value.length, key) * value.step
        part = slice_of(run, value.length, key)
        start, stop = (value.start + end * value.step for end in (part.start, part.stop))
        return RangeValue(start, stop, part.step * value.step, part.length)
    if isinstance(value, DefaultDict):
        return replace(value.lists, at=(*value.lists.at[:-1], integer(key)))
    if is_a(value, dict):
        found, result = lookup(run, value, key)
        run.require(found, KeyError)
        return result
    if (items := held(run, value)) is None:
        if (method := special(run, value, "__getitem__")) is None:
            raise Unmodelled(f"a subscript of {describe(value)} is not modelled")
        return run.call(method, key)
    if not isinstance(key, Slice):
        return element(run, items, position_of(run, length(run, items), key))
    if key != Slice(None, None, None):
        items = sequences.select(run, items, slice_of(run, length(run, items), key))
    return like(run, value, items)


def like(run: Run, model: Value, items: Seq, other: Value = None) -> Value:
    """A slice or repeat of `model`, or its join with `other`. A torch.Size keeps its class, a named tuple not."""
    if not isinstance(model, Tuple):
        return run.new(list, items)
    left, right = (tuple if is_named_tuple(side.kind) else side.kind for side in (model, other or model))
    kind = type(left() + right())
    if kind is not tuple and not all(is_int(site.value) for site in sites(items)):
        raise Unmodelled(f"a {kind.__name__} of anything but ints is not modelled")
    return Tuple(items, kind)


def remove(run: Run, table: Ref, key: Value) -> Value:
    """Takes a key out of a dict, and gives its value or MISSING."""
    found, value = lookup(run, table, key)
    if found is not TRUE:
        return MISSING
    run.write(table, kept(run, pairs_of(run, table), lambda pair: ~same_key(run, pair.items[0].value, key)))
    return value


def delete(run: Run, target: Value, key: Value) -> None:
    """del target[key]"""
    if is_a(target, dict):
        run.require(truth(remove(run, target, key) is not MISSING), KeyError)
    elif is_a(target, list) and not isinstance(key, Slice):
        at = position_of(run, size(run, target), key)
        store(run, target, Slice(at, at + 1, None), pack())
    elif is_a(target, list) and key.step is None:
        store(run, target, key, pack())
    else:
        raise Unmodelled(f"this del on {describe(target)} is not modelled")


def as_table(run: Run, pairs: Seq) -> Ref:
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


def store(run: Run, target: Value, key: Value, value: Value) -> None:
    """target[key] = value"""
    key = run.force(key)
    if isinstance(target, Array):
        array_indexing.store(run, target, key, value)
    elif isinstance(target, InstanceDict):
        attributes.set_entry(run, target, key, value)
    elif is_a(target, dict):
        pairs = run.force(run.read(target))
        is_taken_as_new = is_int(key) and any(isinstance(node, Hidden) for node in pairs)  # `pairs_of` checks that
        if not is_taken_as_new and lookup(run, target, key)[0] is TRUE:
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
        at = position_of(run, length(run, items), key)
        run.write(target, sequences.overwrite(run, items, RangeValue(at, at + 1, ONE, ONE), listed(value)))


def _replaced(run: Run, pair: Tuple, key: Value, value: Value) -> Value:
    old_key, old = (element(run, pair.items, lift(i)) for i in range(2))
    return pack(old_key, merge(same_key(run, old_key, key), value, old))


def _spliced(run: Run, items: Seq, where: RangeValue, new: Seq) -> Seq:
    fits = eq(length(run, new), where.length)
    if not run.holds(fits) and run.decide(eq(where.step, 1)):
        end = where.start + where.length
        return between(run, items, ZERO, where.start) + new + between(run, items, end, length(run, items))
    run.require(fits, ValueError)
    return sequences.overwrite(run, items, where, new)
