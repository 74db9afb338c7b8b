"""Models of the methods of lists, dicts and slices."""

from __future__ import annotations

from dpverify.ir.terms import ONE, TRUE, ZERO
from dpverify.python.interpreter import containers, numbers, sequences
from dpverify.python.interpreter.iteration import (
    dict_view,
    extend,
    held,
)
from dpverify.python.interpreter.numbers import integer
from dpverify.python.interpreter.run import Models, Run
from dpverify.python.interpreter.sequences import between, element, length, sites
from dpverify.python.interpreter.values import (
    RangeValue,
    Ref,
    Seq,
    Slice,
    Sorted,
    Tuple,
    Value,
    View,
    describe,
    is_int,
    listed,
    pack,
)


def _indices(run: Run, key: Slice, count: Value, /) -> Tuple:
    run.require(integer(count) >= 0, ValueError)
    found = containers.slice_of(run, integer(count), key)
    return pack(found.start, found.stop, found.step)


def _insert(run: Run, target: Ref, at: Value, value: Value, /) -> None:
    run.limit(integer(at), 2**63, numbers.WORDS)
    containers.store(run, target, Slice(integer(at), integer(at), None), pack(value))


def _pop(run: Run, target: Ref, at: Value = -ONE, /) -> Value:
    items = held(run, target) or ()
    if run.context.catching:  # a larger index raises OverflowError, not IndexError
        run.limit(integer(at), 2**63, numbers.WORDS)
    index = sequences.position_of(run, length(run, items), at)
    run.write(target, between(run, items, ZERO, index) + between(run, items, index + 1, length(run, items)))
    return element(run, items, index)


def _get(run: Run, table: Ref, key: Value, default: Value = None, /) -> Value:
    found, value = containers.lookup(run, table, key)
    return value if found is TRUE else default


def backwards(run: Run, items: Seq) -> Seq:
    count = length(run, items)
    return sequences.select(run, items, RangeValue(count - 1, -ONE, -ONE, count))


def ascending(run: Run, items: Seq) -> Seq:
    for site in sites(items):
        if not is_int(site.value):
            run.insist(~site.guard, f"sorting {describe(site.value)}")
    return items if run.holds(~sequences.disorder(items), thorough=True) else (Sorted(items),)


MODELS: Models = {
    "slice:indices": _indices,
    "list:insert": _insert,
    "list:pop": _pop,
    "dict:get": _get,
    "list:append": lambda run, target, x, /: run.extend(target, listed(x)),
    "list:extend": lambda run, target, x, /: extend(run, target, x),
    "list:copy": lambda run, target, /: run.new(list, held(run, target)),
    "list:clear": lambda run, target, /: run.write(target, ()),
    "list:reverse": lambda run, target, /: run.write(target, backwards(run, held(run, target) or ())),
    "list:sort": lambda run, target, /: run.write(target, ascending(run, held(run, target) or ())),
    "dict:keys": lambda run, table, /: run.new(View, dict_view(run, table, lambda key, _: key)),
    "dict:values": lambda run, table, /: run.new(View, dict_view(run, table, lambda _, value: value)),
    "dict:items": lambda run, table, /: run.new(View, dict_view(run, table, pack)),
}
