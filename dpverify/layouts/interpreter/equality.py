"""Truth, identity and equality, and the search for a key, which rests on them."""

from __future__ import annotations

import ast
import dataclasses
import operator
import re
import typing
from collections.abc import Hashable
from enum import Enum
from types import FunctionType
from typing import cast

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, Sort, Term, all_of, eq, lift, truth
from dpverify.layouts.interpreter import array_conversions, attributes, constants, numbers
from dpverify.layouts.interpreter.iteration import contained, held, is_a, is_set, pairs_of, search, size
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.numbers import Number
from dpverify.layouts.interpreter.objects import MISSING, as_number, inherited, is_generated, special
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import element, length, tabulate, unrolled
from dpverify.layouts.interpreter.values import (
    Array,
    Bound,
    Closure,
    External,
    Numeral,
    NumpyScalar,
    One,
    RangeValue,
    Ref,
    Seq,
    Stream,
    Tuple,
    Value,
    View,
    describe,
    kind_of,
    known,
    pack,
)


def is_true(run: Run, value: Value) -> Term:
    known(value)
    if isinstance(value, Numeral | Closure | Bound):
        return TRUE
    if is_a(value, View):
        return size(run, value) > 0
    if is_set(value):
        return search(run, run.force(run.read(value)), lambda _: TRUE)[0]
    if (result := constants.fold(run, bool, value) if isinstance(value, External) else MISSING) is not MISSING:
        return is_true(run, result)
    if isinstance(value, Number | Array):
        return numbers.nonzero(array_conversions.number(run, value))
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
        if not may_be_one(a, b):
            return FALSE
    elif isinstance(a, Term) and isinstance(b, Term) and Sort.BOOL in (a.sort, b.sort):
        return eq(a, b) if a.sort is b.sort else FALSE
    raise Unmodelled(f"`is` between {describe(a)} and {describe(b)} is not modelled")


def _is_made_afresh(obj: object) -> bool:
    """Whether a pure call may have made it. One such call can stand for many, as in a summarised loop."""
    is_unique = isinstance(obj, type | Enum) or type(obj).__name__ == "dtype"
    return (constants.is_constant(obj) and not is_unique) or typing.get_origin(obj) is not None


def may_be_one(a: Ref, b: Ref) -> bool:
    return a.cell is b.cell or (a.kind is b.kind and (_may_have_copies(a) or _may_have_copies(b)))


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
    if isinstance(a, Number) or isinstance(b, Number):
        a, b = as_number(a), as_number(b)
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
        return _equal_sequences(run, left, right)
    if is_a(a, dict) and is_a(b, dict) and dict in families:
        return _equal_tables(run, a, b)
    if families[0] is not families[1] and all(map(_equals_only_its_kind, families)):
        return FALSE
    if all(f is type(None) or (f and inherited(f, "__eq__") is vars(object)["__eq__"]) for f in families):
        return identical(a, b)
    raise Unmodelled(f"== between {describe(a)} and {describe(b)} of this kind is not modelled")


def _equal_sequences(run: Run, left: Seq, right: Seq) -> Term:
    def differs(position: Term) -> Term:
        return ~same_or_equal(run, *[run.force(element(run, side, position)) for side in (left, right)])

    def compared() -> Term:
        if not run.decide(eq(count := length(run, left), length(run, right))):
            return FALSE
        return ~search(run, tabulate(run, count, lambda position: position), differs)[0]

    same: Term = run.joined(compared)
    return same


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
        return equal(run, fields_of(run, a), fields_of(run, b)) if left is right and "__eq__" in vars(left) else None
    if not (isinstance(found, FunctionType) or (constants.native_base(left) and constants.native_base(right))):
        return None
    with contained(run, "an __eq__"):
        result = run.call(attributes.described(run, found, a, left), b)
    if kind_of(result) is not bool:
        raise Unmodelled(f"an __eq__ of {describe(a)} that gives {describe(result)} is not modelled")
    return is_true(run, result)


def fields_of(run: Run, instance: Ref | External) -> Tuple:
    """What a dataclass compares."""
    fields = dataclasses.fields(instance.kind if isinstance(instance, Ref) else instance.obj)
    return pack(*[attributes.find(run, instance, field.name) for field in fields if field.compare])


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
