"""The binary operators, on numbers, sequences, arrays and objects."""

from __future__ import annotations

import ast
import operator
from types import UnionType

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term, lift
from dpverify.layouts.interpreter import (
    array_indexing,
    array_math,
    constants,
    floats,
    numbers,
    sequences,
    sets,
    strings,
)
from dpverify.layouts.interpreter.containers import as_table, like
from dpverify.layouts.interpreter.equality import fields_of, is_true, same_or_equal
from dpverify.layouts.interpreter.iteration import extend, held, is_a, is_set, pairs_of
from dpverify.layouts.interpreter.numbers import Number, integer
from dpverify.layouts.interpreter.objects import MISSING, as_number, inherited, is_generated, special
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.values import (
    Array,
    External,
    NumpyScalar,
    Opaque,
    Ratio,
    Tuple,
    Value,
    describe,
    kind_of,
    known,
)

_METHODS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}
_ORDERS: dict[type, tuple[str, str]] = {  # each one's method, and the one that it reflects to
    ast.Lt: ("__lt__", "__gt__"),
    ast.LtE: ("__le__", "__ge__"),
    ast.Gt: ("__gt__", "__lt__"),
    ast.GtE: ("__ge__", "__le__"),
}


def binary(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    a, b = (as_number(a), as_number(b)) if isinstance(a, Number) or isinstance(b, Number) else (a, b)
    if not (isinstance(a, Term) and isinstance(b, Term)) and (result := _ordinary(run, op, a, b)) is not MISSING:
        return result
    if isinstance(a, Number) and isinstance(b, Number):
        return numbers.arithmetic(run, op, a, b)
    if isinstance(a, Array) or isinstance(b, Array):
        return array_math.arithmetic(run, op, a, b)
    kinds = [tuple if isinstance(v, Tuple) else kind_of(v) for v in (a, b)]
    if op is ast.Add and kinds in ([list, list], [tuple, tuple]):
        return like(run, a, (held(run, a) or ()) + (held(run, b) or ()), b)
    for kind, items, times in ((kinds[0], a, b), (kinds[1], b, a)):
        if op is ast.Mult and kind in (list, tuple) and isinstance(times, Term):
            run.limit(run.pick(integer(times) >= 0, 0, integer(times)), 2**63, numbers.WORDS)
            return like(run, items, sequences.repeat(run, held(run, items) or (), integer(times)))
    if op is ast.BitOr and kinds == [dict, dict]:
        return as_table(run, pairs_of(run, a) + pairs_of(run, b))
    if (result := _overloaded(run, f"__{_METHODS[op]}__", f"__r{_METHODS[op]}__", a, b)) is not MISSING:
        return result
    raise Unmodelled(f"{op.__name__} of {describe(a)} and {describe(b)} is not modelled")


def _ordinary(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    """An operator on constants, strings, sets, classes or floats that are not exact. MISSING for anything else."""
    is_inexact = not run.reals and any(map(numbers.is_rounded, (a, b)))
    is_foldable = is_inexact or any(isinstance(side, str | External) for side in (a, b))
    if is_foldable and (result := constants.fold(run, vars(operator)[f"__{_METHODS[op]}__"], a, b)) is not MISSING:
        return result
    if strings.is_text(a):
        return strings.operate(run, op, a, b)
    if is_set(a) and is_set(b):
        return run.new(a.kind, sets.operate(run, op, a, b))
    if op is ast.BitOr and all(map(_is_class, (a, b))) and (a or b):
        return constants.outcome(run, lambda: (a and a.obj) | (b and b.obj))
    if is_inexact and all(isinstance(side, Term | float | Ratio | Opaque) for side in (a, b)):
        return floats.arithmetic(run, op, a, b)
    known(a, b)
    return MISSING


def _is_class(value: Value) -> bool:
    """Whether `|` puts it in a union."""
    kind = kind_of(value) or object
    is_plain = all(getattr(inherited(kind, name), "__objclass__", None) is type for name in ("__or__", "__ror__"))
    return value is None or kind is UnionType or is_plain


def order(run: Run, op: type[ast.cmpop], a: Value, b: Value) -> Term:
    """a < b and its kin."""
    known(a, b)
    a, b = (as_number(a), as_number(b)) if isinstance(a, Number) or isinstance(b, Number) else (a, b)
    if External in (type(a), type(b)) and op in _ORDERS:
        result = constants.fold(run, vars(operator)[_ORDERS[op][0]], a, b)
        if kind_of(result) is bool:
            return is_true(run, result)
    if isinstance(a, str) and isinstance(b, str):
        return numbers.ORDERS[op](lift((a > b) - (a < b)))
    if is_set(a) and is_set(b):
        return sets.compare(run, op, a, b)
    if op in _ORDERS and is_generated(vars(kind := kind_of(a) or object).get(_ORDERS[op][0])) and kind_of(b) is kind:
        a, b = fields_of(run, a), fields_of(run, b)
    if (isinstance(a, Tuple) and isinstance(b, Tuple)) or (is_a(a, list) and is_a(b, list)):
        left, right = (unrolled(held(run, side) or ()) for side in (a, b))
        if left is not None and right is not None:

            def first_difference() -> Term:
                for x, y in zip(map(run.force, left), map(run.force, right), strict=False):
                    if not run.decide(same_or_equal(run, x, y)):
                        return order(run, op, x, y)
                return numbers.ORDERS[op](lift(len(left) - len(right)))

            outcome: Term = run.joined(first_difference)
            return outcome
    if not run.reals and any(map(numbers.is_rounded, (a, b))):
        x, y = constants.to_python(run, a), constants.to_python(run, b)
        if all(isinstance(side, int | float) and side == side for side in (x, y)):
            return numbers.ORDERS[op](lift((x > y) - (x < y)))
    if op in _ORDERS and kind_of(result := _overloaded(run, *_ORDERS[op], a, b)) is bool:
        return is_true(run, result)
    if not (isinstance(a, Number) and isinstance(b, Number)):
        raise Unmodelled(f"ordering {describe(a)} and {describe(b)} is not modelled")
    return numbers.compare(run, op, a, b)


def _overloaded(run: Run, name: str, reflected: str, a: Value, b: Value) -> Value:
    """What the classes' own methods give, where there is no doubt in which order Python asks them. Else MISSING."""
    if (a is None or b is None) and all(
        kind_of(side) in (type(None), int, bool, list, tuple, range) for side in (a, b)
    ):
        run.fail(TypeError)
    left, right = kind_of(a), kind_of(b)
    if left is None or (right and left is not right and issubclass(right, left)):
        return MISSING
    if method := special(run, a, name):
        if (result := run.call(method, b)) != External(NotImplemented):
            return result
    elif inherited(left, name) is not inherited(object, name) and (
        not isinstance(a, Term) or issubclass(right or int, int)
    ):
        return MISSING
    is_asked = left is not right or not reflected.startswith("__r")
    if (
        is_asked
        and (method := special(run, b, reflected))
        and (result := run.call(method, a)) != External(NotImplemented)
    ):
        return result
    return MISSING


def in_place(run: Run, op: type[ast.operator], target: Value, value: Value) -> Value:
    """What `target op= value` assigns."""
    if is_a(target, set) and is_set(value):
        run.write(target, sets.operate(run, op, target, value))
        return target
    if isinstance(target, Array):
        return array_indexing.in_place(run, op, target, value)
    if is_a(target, list) and isinstance(value, Array | NumpyScalar):
        raise Unmodelled("an augmented assignment with an array is not modelled")
    if method := special(run, target, name := f"__i{_METHODS[op]}__"):
        result = run.call(method, value)
        return binary(run, op, target, value) if result == External(NotImplemented) else result
    if inherited(kind_of(target) or object, name) is not MISSING and not is_a(target, list):
        raise Unmodelled(f"an augmented assignment to {describe(target)} is not modelled")
    if not is_a(target, list):
        return binary(run, op, target, value)
    if op is ast.Add:
        if not is_a(value, list) and inherited(kind_of(value) or object, "__radd__") is not MISSING:  # it comes first
            raise Unmodelled(f"adding {describe(value)} to a list is not modelled")
        extend(run, target, value)
    else:
        run.write(target, held(run, binary(run, op, target, value)))
    return target
