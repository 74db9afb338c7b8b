"""Truth, equality, membership and subscripts."""

from __future__ import annotations

import ast
from dataclasses import replace

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Sort, Term, all_of, below, eq, lift, truth
from dpverify.python.interpreter import array_math, array_views, numbers, sequences
from dpverify.python.interpreter.iteration import (
    held,
    is_a,
    items_of,
    pairs_of,
    reading,
    search,
    size,
    stream,
    unpack,
)
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.numbers import Number, integer
from dpverify.python.interpreter.objects import MISSING, inherited, special
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import between, element, length, position_of, unrolled
from dpverify.python.interpreter.values import (
    Array,
    DefaultDict,
    External,
    Hidden,
    Loop,
    One,
    RangeValue,
    Ref,
    Seq,
    Slice,
    Stream,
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


def is_true(run: Run, value: Value) -> Term:
    if isinstance(value, Number | Array):
        return numbers.nonzero(array_math.number(run, value))
    if value is None or isinstance(value, str):
        return truth(bool(value))
    if isinstance(value, RangeValue):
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
    if isinstance(a, External) or isinstance(b, External):
        if (
            kind_of(a)
            and kind_of(b)
            and (isinstance(a, External) == isinstance(b, External) or kind_of(a) is not kind_of(b))
        ):
            return truth(a == b)
    elif isinstance(a, Ref) and isinstance(b, Ref):
        if a.cell is b.cell:
            return all_of(map(eq, a.at, b.at))
        if a.kind is not b.kind or not (_may_have_copies(a) or _may_have_copies(b)):
            return FALSE
    elif isinstance(a, Term) and isinstance(b, Term) and Sort.BOOL in (a.sort, b.sort):
        return eq(a, b) if a.sort is b.sort else FALSE
    raise Unmodelled(f"`is` between {describe(a)} and {describe(b)} is not modelled")


def _may_have_copies(ref: Ref) -> bool:
    """Whether another cell may stand for the same object: an iterator that was handed over, or what was sealed."""
    return ref.kind is Stream or (ref.cell.born > 0 and ref.cell.frozen is not None)


def equal(run: Run, a: Value, b: Value) -> Term:
    if isinstance(a, Number) and isinstance(b, Number):
        return numbers.compare(run, ast.Eq, a, b)
    if isinstance(a, str) and isinstance(b, str):
        return truth(a == b)
    if isinstance(a, RangeValue) and isinstance(b, RangeValue):
        alike = eq(a.start, b.start) & (eq(a.length, 1) | eq(a.step, b.step))
        return eq(a.length, b.length) & (eq(a.length, 0) | alike)
    if any(numbers.from_numpy(run, v) for v in (a, b)) and a is not None and b is not None:  # element by element
        raise Unmodelled(f"== between {describe(a)} and {describe(b)} is not modelled")
    families = [tuple if isinstance(v, Tuple) else int if isinstance(v, Number) else kind_of(v) for v in (a, b)]
    if families[0] is families[1] and families[0] in (list, tuple):
        left, right = held(run, a) or (), held(run, b) or ()
        if (few := unrolled(left) if unrolled(left) is not None else unrolled(right)) is not None:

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


def contains(run: Run, container: Value, value: Value) -> Term:
    if isinstance(container, RangeValue) and isinstance(value, Term):
        offset = integer(value) - container.start
        return eq(offset % container.step, 0) & below(offset // container.step, container.length)
    kind = kind_of(container) or object
    scans = kind in (list, tuple, range, dict) or isinstance(container, Tuple)
    if isinstance(container, Array) or not (scans or inherited(kind, "__contains__") is MISSING):
        raise Unmodelled(f"`in` on {describe(container)} is not modelled")
    hashes = kind is dict or is_a(container, View)
    if hashes and any(isinstance(part, Ref | Array | Slice) for part in parts(value)):
        raise Unmodelled(f"{describe(value)} as a key is not modelled")
    return search(run, items_of(run, container, partly=True), lambda other: equal(run, other, value))[0]


def slice_of(run: Run, count: Term, key: Slice) -> RangeValue:
    ends = [
        None if end is None else integer(array_views.plain(run, end))
        for end in map(run.force, (key.start, key.stop, key.step))
    ]
    return sequences.positions(run, count, *ends)


def subscript(run: Run, value: Value, key: Value) -> Value:
    if isinstance(value, Array):
        return array_math.subscript(run, value, key)
    if isinstance(value, RangeValue | Tuple) or is_a(value, list):
        key = array_views.plain(run, key)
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


def like(run: Run, model: Value, items: Seq) -> Value:
    return Tuple(items) if isinstance(model, Tuple) else run.new(list, items)


def lookup(run: Run, table: Ref, key: Value) -> tuple[Term, Value]:
    """Whether a dict has the key, and its value there."""
    if not (key is None or isinstance(key, Term | str)):
        raise Unmodelled(f"{describe(key)} as a key is not modelled")
    found, pair = search(run, pairs_of(run, table), lambda pair: equal(run, run.force(pair.items[0].value), key))
    return (TRUE, run.force(pair).items[1].value) if run.decide(found) else (FALSE, None)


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
        array_math.store(run, target, key, value)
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
    return pack(old_key, merge(equal(run, old_key, key), value, old))


def _spliced(run: Run, items: Seq, where: RangeValue, new: Seq) -> Seq:
    fits = eq(length(run, new), where.length)
    if not run.holds(fits) and run.decide(eq(where.step, 1)):
        end = where.start + where.length
        return between(run, items, ZERO, where.start) + new + between(run, items, end, length(run, items))
    run.require(fits, ValueError)
    return sequences.overwrite(run, items, where, new)
