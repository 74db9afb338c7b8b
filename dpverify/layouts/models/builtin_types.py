"""Models of the methods of lists, dicts, sets, strings and slices."""

from __future__ import annotations

import ast
from dataclasses import replace
from functools import partial

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Term
from dpverify.layouts.interpreter import constants, containers, equality, equivalents, numbers, sequences, sets
from dpverify.layouts.interpreter.equality import same_or_equal
from dpverify.layouts.interpreter.iteration import (
    collect,
    copied,
    dict_view,
    extend,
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
from dpverify.layouts.interpreter.numbers import integer
from dpverify.layouts.interpreter.objects import MISSING, inherited, is_named_tuple
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import between, element, length, sites, tabulate, unrolled
from dpverify.layouts.interpreter.strings import TEXT, format_fields, is_text
from dpverify.layouts.interpreter.values import (
    External,
    RangeValue,
    Ref,
    Seq,
    Slice,
    Stream,
    Tuple,
    Value,
    View,
    describe,
    listed,
    pack,
)
from dpverify.layouts.models.sorting import backwards, in_order

_EMPTY = Tuple(())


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
    found, value = equality.lookup(run, table, key)
    return value if found is TRUE else default


def _sort(run: Run, target: Ref, /, *, key: Value = None, reverse: Value = FALSE) -> None:
    items = held(run, target) or ()
    run.write(target, ())  # as a key function would find it
    run.write(target, in_order(run, items, key, reverse))


def _index(run: Run, target: Value, value: Value, /) -> Value:
    items = held(run, target) or ()
    numbered = tabulate(run, length(run, items), lambda at: pack(at, element(run, items, at)))
    found, pair = search(run, numbered, lambda pair: same_or_equal(run, run.force(pair.items[1].value), value))
    if not run.decide(found):
        run.fail(ValueError)
    return run.force(pair).items[0].value


def _count(run: Run, target: Value, value: Value, /) -> Term:
    return length(run, containers.kept(run, held(run, target) or (), lambda item: same_or_equal(run, item, value)))


def pairs_from(run: Run, other: Value, keywords: dict[str, Value]) -> Seq:
    """The pairs in the arguments of dict() or update()."""
    if other is MISSING or is_a(other, dict):
        pairs = () if other is MISSING else pairs_of(run, other)
    elif isinstance(other, Tuple) and other.kind is tuple or any(is_a(other, kind) for kind in (list, Stream, View)):
        pairs = collect(run, items_of(run, other), lambda pair: pack(*unpack(run, pair, 2)))
    else:
        raise Unmodelled(f"a dict made from {describe(other)} is not modelled")
    return pairs + listed(*[pack(*pair) for pair in keywords.items()])


def new_dict(kind: type, run: Run, other: Value = MISSING, /, **keywords: Value) -> Ref:
    return replace(containers.as_table(run, pairs_from(run, other, keywords)), kind=kind)


def _update(run: Run, table: Ref, other: Value = MISSING, /, **keywords: Value) -> None:
    if is_a(other, Stream):  # it may read the dict as that grows
        other = run.new(list, _apart_from(run, other, table))
    pairs = pairs_from(run, other, keywords)
    each(run, pairs, lambda pair: containers.store(run, table, *unpack(run, run.force(pair), 2)))


def _apart_from(run: Run, values: Value, target: Ref) -> Seq:
    """The elements, which must not have been worked out from the container that they go into."""
    with reading(run, stream(run, values)) as items:
        run.write(target, run.read(target))
    return items


def _setdefault(run: Run, table: Ref, key: Value, default: Value = None, /) -> Value:
    found, value = equality.lookup(run, table, key)
    if found is not TRUE:
        containers.store(run, table, key, default)
    return value if found is TRUE else default


def _pop_key(run: Run, table: Ref, key: Value, default: Value = MISSING, /) -> Value:
    value = containers.remove(run, table, key)
    if value is MISSING and default is MISSING:
        run.fail(KeyError)
    return default if value is MISSING else value


def _add_all(run: Run, target: Ref, values: Value, /) -> None:
    run.extend(target, sets.added(run, values if is_set(values) else Tuple(_apart_from(run, values, target))))


def _discard(run: Run, target: Ref, value: Value, /) -> None:
    run.write(target, sets.without(run, sets.added(run, target), equality.check_key(run, value)))


def _as_set(run: Run, values: Value) -> Ref:
    if not (is_set(values) or is_a(values, list) or isinstance(values, Tuple | RangeValue)):  # it may be left half read
        raise Unmodelled(f"this method of a set is not modelled for {describe(values)}")
    return run.new(set, sets.added(run, values))


def _combined(op: type[ast.operator], run: Run, target: Ref, other: Value, /) -> Ref:
    return run.new(set, sets.operate(run, op, target, _as_set(run, other)))


def _compared(op: type[ast.cmpop], run: Run, target: Ref, other: Value, /) -> Term:
    return sets.compare(run, op, target, _as_set(run, other))


def _new_tuple(run: Run, kind: Value, values: Value, /) -> Tuple:
    if not (isinstance(kind, External) and isinstance(kind.obj, type) and is_named_tuple(kind.obj)):
        raise Unmodelled("tuple.__new__() for anything but a named tuple is not modelled")
    if (plain := unrolled(copied(run, values))) is None or len(plain) != len(inherited(kind.obj, "_fields")):
        raise Unmodelled("a named tuple that may have the wrong length is not modelled")
    return Tuple(listed(*plain), kind.obj)


def _join(run: Run, separator: Value, values: Value, /) -> Value:
    items = copied(run, values)
    for site in sites(items):
        if not is_text(site.value):
            run.insist(~site.guard, f"joining {describe(site.value)}")
    whole = constants.fold(run, str.join, separator, Tuple(items))
    return TEXT if whole is MISSING else whole


MODELS: Models = {
    "builtins.dict": partial(new_dict, dict),
    "builtins.set": lambda run, values=_EMPTY, /: run.new(set, sets.added(run, values)),
    "builtins.frozenset": lambda run, values=_EMPTY, /: run.new(frozenset, sets.added(run, values)),
    "set:add": lambda run, target, value, /: run.extend(target, listed(equality.check_key(run, value))),
    "set:update": _add_all,
    "set:discard": _discard,
    "set:remove": lambda run, target, x, /: run.call(External(equivalents.remove_from_set), target, x),
    "set:copy": lambda run, target, /: run.new(set, sets.added(run, target)),
    "set:union": partial(_combined, ast.BitOr),
    "set:intersection": partial(_combined, ast.BitAnd),
    "set:difference": partial(_combined, ast.Sub),
    "set:issubset": partial(_compared, ast.LtE),
    "set:issuperset": partial(_compared, ast.GtE),
    "builtins.dict.fromkeys": lambda run, keys, x=None, /: run.call(External(equivalents.fromkeys), keys, x),
    "builtins.tuple.__new__": _new_tuple,
    "dict:clear": lambda run, table, /: run.write(table, ()),
    "dict:__getitem__": lambda run, table, key, /: containers.subscript(run, table, key),
    "list:__getitem__": lambda run, target, key, /: containers.subscript(run, target, key),
    "list:__len__": lambda run, target, /: size(run, target),
    "list:remove": lambda run, target, x, /: run.call(External(equivalents.remove_from_list), target, x),
    "str:join": _join,
    "str:format": format_fields,
    "dict:update": _update,
    "dict:setdefault": _setdefault,
    "dict:pop": _pop_key,
    "dict:copy": lambda run, table, /: run.new(table.kind, pairs_of(run, table)),
    "list:index": _index,
    "list:count": _count,
    "tuple:index": _index,
    "tuple:count": _count,
    "slice:indices": _indices,
    "list:insert": _insert,
    "list:pop": _pop,
    "dict:get": _get,
    "list:append": lambda run, target, x, /: run.extend(target, listed(x)),
    "list:extend": lambda run, target, x, /: extend(run, target, x),
    "list:copy": lambda run, target, /: run.new(list, held(run, target)),
    "list:clear": lambda run, target, /: run.write(target, ()),
    "list:reverse": lambda run, target, /: run.write(target, backwards(run, held(run, target) or ())),
    "list:sort": _sort,
    "dict:keys": lambda run, table, /: run.new(View, dict_view(run, table, lambda key, _: key)),
    "dict:values": lambda run, table, /: run.new(View, dict_view(run, table, lambda _, value: value)),
    "dict:items": lambda run, table, /: run.new(View, dict_view(run, table, pack)),
}
