"""Truth, equality, membership and subscripts."""

from __future__ import annotations

import ast
import dataclasses
import operator
import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from enum import Enum
from types import FunctionType
from typing import cast

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, ONE, TRUE, ZERO, Sort, Term, all_of, below, eq, lift, truth
from dpverify.python.interpreter import array_math, array_views, attributes, constants, numbers, sequences
from dpverify.python.interpreter.iteration import (
    contained,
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
from dpverify.python.interpreter.loops import each
from dpverify.python.interpreter.merging import merge
from dpverify.python.interpreter.numbers import Number, integer
from dpverify.python.interpreter.objects import MISSING, inherited, is_generated, is_named_tuple, special
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import between, element, length, position_of, sites, unrolled
from dpverify.python.interpreter.values import (
    Array,
    Bound,
    Closure,
    DefaultDict,
    External,
    Hidden,
    InstanceDict,
    Loop,
    Numeral,
    NumpyScalar,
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
    known,
    listed,
    pack,
    parts,
)


def is_true(run: Run, value: Value) -> Term:
    known(value)
    if isinstance(value, Numeral | Closure | Bound):
        return TRUE
    if is_set(value):
        return search(run, run.force(run.read(value)), lambda _: TRUE)[0]
    if (result := constants.fold(run, bool, value) if isinstance(value, External) else MISSING) is not MISSING:
        return is_true(run, result)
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
    known(a, b)
    if {type(a), type(b)} == {External, Closure}:  # the run made the one, and not the other
        return FALSE
    if isinstance(a, External) and kind_of(a) is kind_of(b) and _is_made_afresh(a.obj):
        raise Unmodelled(f"`is` between two of {describe(a)} is not modelled")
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


def _is_made_afresh(obj: object) -> bool:
    """Whether a pure call may have made it. One such call can stand for many, as in a summarised loop."""
    return constants.is_constant(obj) and not isinstance(obj, type | Enum) and type(obj).__name__ != "dtype"


def _may_have_copies(ref: Ref) -> bool:
    """Whether another cell may stand for the same object: an iterator that was handed over, or what was sealed."""
    return ref.kind is Stream or (ref.cell.born > 0 and ref.cell.frozen is not None)


def equal(run: Run, a: Value, b: Value) -> Term:
    if a is not None and b is not None:
        known(a, b)
    if isinstance(a, Numeral | str) and isinstance(b, Numeral | str) and Numeral in (type(a), type(b)):
        x, y = (_spelt(side) for side in (a, b))
        return FALSE if x is None or y is None else eq(x, y)
    if External in (type(a), type(b)) and (result := constants.fold(run, operator.eq, a, b)) is not MISSING:
        return is_true(run, result)
    if (own := _own_equality(run, a, b)) is not None:
        return own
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
                return all_of(same_or_equal(run, x, y) for x, y in pairs)

            outcome: Term = run.joined(pairwise)
            return outcome
    elif is_a(a, dict) and is_a(b, dict) and dict in families:
        return _equal_tables(run, a, b)
    elif families[0] is not families[1] and all(map(_equals_only_its_kind, families)):
        return FALSE
    elif all(f is type(None) or (f and inherited(f, "__eq__") is vars(object)["__eq__"]) for f in families):
        return identical(a, b)
    raise Unmodelled(f"== between {describe(a)} and {describe(b)} of this kind is not modelled")


def _equal_tables(run: Run, a: Ref, b: Ref) -> Term:
    def differs(pair: Value) -> Term:
        key, value = (part.value for part in pair.items)
        found, other = lookup(run, b, run.force(key))
        return ~same_or_equal(run, run.force(value), run.force(other)) if found is TRUE else TRUE

    def compared() -> Term:
        return ~search(run, pairs_of(run, a), differs)[0] if run.decide(eq(size(run, a), size(run, b))) else FALSE

    same: Term = run.joined(compared)
    return same


def _equals_only_its_kind(kind: type | None) -> bool:
    if kind in (int, str, list, tuple, range, dict):
        return True
    method = kind and inherited(kind, "__eq__")
    return method is vars(object)["__eq__"] or (is_generated(method) and dataclasses.is_dataclass(kind))


def _spelt(text: Numeral | str) -> Term | None:
    """The int whose str() this is."""
    if isinstance(text, Numeral):
        return text.number
    return lift(int(text)) if re.fullmatch("0|-?[1-9][0-9]{0,99}", text) else None


def _own_equality(run: Run, a: Value, b: Value) -> Term | None:
    """What the classes' own __eq__ gives, where there is no doubt which side Python asks first."""
    left, right = kind_of(a), kind_of(b)
    if left is None or right is None or (left is not right and issubclass(right, left)):
        return None
    found = inherited(left, "__eq__")
    if is_generated(found) and dataclasses.is_dataclass(left):
        return _equal_fields(run, a, b) if left is right and "__eq__" in vars(left) else None
    if not (isinstance(found, FunctionType) or (constants.native_base(left) and constants.native_base(right))):
        return None
    with contained(run, "an __eq__"):
        result = run.call(attributes.described(run, found, a, left), b)
    if kind_of(result) is not bool:
        raise Unmodelled(f"an __eq__ of {describe(a)} that gives {describe(result)} is not modelled")
    return is_true(run, result)


def _equal_fields(run: Run, a: Value, b: Value) -> Term:
    names = [field.name for field in dataclasses.fields(a.kind if isinstance(a, Ref) else a.obj) if field.compare]
    return equal(run, *[pack(*[attributes.find(run, side, name) for name in names]) for side in (a, b)])


def same_or_equal(run: Run, a: Value, b: Value) -> Term:
    """How containers compare their elements: an object is taken to equal itself, and is not asked."""
    if isinstance(a, Ref | External) and special(run, a, "__eq__") and run.decide(identical(a, b)):
        return TRUE
    if any(isinstance(side, float) and side != side for side in (a, b)):
        raise Unmodelled("a NaN in a container is not modelled")
    return equal(run, a, b)


def check_key(run: Run, key: Value) -> Value:
    """Gives back a key of a dict or an element of a set, if its hash surely agrees with ==."""
    known(key := run.force(key))
    if isinstance(key, Tuple) and (plain := unrolled(key.items)) is not None:
        for part in plain:
            check_key(run, part)
    elif isinstance(key, Ref | External):
        kind = kind_of(key) or list
        by_identity = all(inherited(kind, name) is vars(object)[name] for name in ("__hash__", "__eq__"))
        if not by_identity and not (
            isinstance(key, External) and constants.is_constant(key.obj) and isinstance(key.obj, Hashable)
        ):
            raise Unmodelled(f"{describe(key)} as a key is not modelled")
    elif not (key is None or isinstance(key, Term | str | Numeral | NumpyScalar)):
        raise Unmodelled(f"{describe(key)} as a key is not modelled")
    return key


def same_key(run: Run, stored: Value, key: Value) -> Term:
    """This does not split the path. A container that existed before the call may hold keys that were never checked."""
    if isinstance(stored, str) and isinstance(key, str):
        return truth(stored == key)
    same: Term = run.joined(lambda: equal(run, stored if isinstance(stored, float) else check_key(run, stored), key))
    return same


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
    if isinstance(value, str) and (result := constants.fold_cases(run, operator.getitem, value, key)) is not MISSING:
        return result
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


def like(run: Run, model: Value, items: Seq, other: Value = None) -> Value:
    """A slice or repeat of `model`, or its join with `other`. A torch.Size keeps its class, a named tuple not."""
    if not isinstance(model, Tuple):
        return run.new(list, items)
    left, right = (tuple if is_named_tuple(side.kind) else side.kind for side in (model, other or model))
    kind = type(left() + right())
    if kind is not tuple and not all(is_int(site.value) for site in sites(items)):
        raise Unmodelled(f"a {kind.__name__} of anything but ints is not modelled")
    return Tuple(items, kind)


def lookup(run: Run, table: Ref, key: Value) -> tuple[Term, Value]:
    """Whether a dict has the key, and its value there."""
    check_key(run, key)
    pairs = pairs_of(run, table)
    if all(isinstance(node, One) and isinstance(node.value, Tuple) for node in pairs):  # one way, however many keys
        found, value = FALSE, None
        for node in cast("tuple[One, ...]", pairs):
            stored, held = (part.value for part in node.value.items)
            hit = node.guard & same_key(run, stored, key)
            found, value = found | hit, held if found is FALSE else merge(hit, held, value)
        return (TRUE, value) if run.decide(found) else (FALSE, None)
    found, pair = search(run, pairs, lambda pair: same_key(run, pair.items[0].value, key))
    return (TRUE, run.force(pair).items[1].value) if run.decide(found) else (FALSE, None)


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
        array_math.store(run, target, key, value)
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
