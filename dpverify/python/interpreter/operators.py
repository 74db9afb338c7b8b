"""The binary operators, on numbers, sequences, arrays and objects."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from types import UnionType
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term, lift
from dpverify.python.interpreter import array_math, constants, numbers, sequences, sets, strings
from dpverify.python.interpreter.containers import like
from dpverify.python.interpreter.equality import same_or_equal
from dpverify.python.interpreter.iteration import extend, held, is_a, is_set
from dpverify.python.interpreter.numbers import Number, integer
from dpverify.python.interpreter.objects import MISSING, inherited, special
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import unrolled
from dpverify.python.interpreter.values import (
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

_METHODS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv"}
_FUNCTIONS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    **{op: getattr(operator, name) for op, name in _METHODS.items()},
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


def binary(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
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
    if (result := _overloaded(run, op, a, b)) != External(NotImplemented):
        return result
    raise Unmodelled(f"{op.__name__} of {describe(a)} and {describe(b)} is not modelled")


def _ordinary(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    """An operator on constants, strings, sets, classes or floats that are not exact. MISSING for anything else."""
    is_inexact = not run.reals and any(map(numbers.is_rounded, (a, b)))
    is_foldable = is_inexact or any(isinstance(side, str | External) for side in (a, b))
    if is_foldable and op in _FUNCTIONS and (result := constants.fold(run, _FUNCTIONS[op], a, b)) is not MISSING:
        return result
    if strings.is_text(a):
        return strings.operate(run, op, a, b)
    if is_set(a) and is_set(b):
        return run.new(a.kind, sets.operate(run, op, a, b))
    if op is ast.BitOr and all(map(_is_class, (a, b))) and (a or b):
        return constants.outcome(run, lambda: (a and a.obj) | (b and b.obj))
    if is_inexact and all(isinstance(side, Term | float | Ratio | Opaque) for side in (a, b)):
        return numbers.inexact(run, op, a, b)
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
    if isinstance(a, str) and isinstance(b, str):
        return numbers.ORDERS[op](lift((a > b) - (a < b)))
    if is_set(a) and is_set(b):
        return sets.compare(run, op, a, b)
    if isinstance(a, Tuple) and isinstance(b, Tuple):
        left, right = unrolled(a.items), unrolled(b.items)
        if left is not None and right is not None:

            def first_difference() -> Term:
                for x, y in zip(map(run.force, left), map(run.force, right), strict=False):
                    if not run.decide(same_or_equal(run, x, y)):
                        return order(run, op, x, y)
                return numbers.ORDERS[op](lift(len(left) - len(right)))

            result: Term = run.joined(first_difference)
            return result
    if not run.reals and any(map(numbers.is_rounded, (a, b))):
        x, y = constants.to_python(run, a), constants.to_python(run, b)
        if all(isinstance(side, int | float) and side == side for side in (x, y)):
            return numbers.ORDERS[op](lift((x > y) - (x < y)))
    return numbers.compare(run, op, a, b)


def _overloaded(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    """What a class's own operator gives, where there is no doubt that Python asks it first."""
    name = _METHODS.get(op)
    plain = kind_of(a) is kind_of(b) or isinstance(b, Number) or is_a(b, list)
    if name and plain and (method := special(run, a, f"__{name}__")):
        return run.call(method, b)
    if name and isinstance(a, Term) and (method := special(run, b, f"__r{name}__")):
        return run.call(method, a)
    return External(NotImplemented)


def in_place(run: Run, op: type[ast.operator], target: Value, value: Value) -> Value:
    """What `target op= value` assigns."""
    if is_a(target, set) and is_set(value):
        run.write(target, sets.operate(run, op, target, value))
        return target
    if isinstance(target, Array):
        return array_math.in_place(run, op, target, value)
    if is_a(target, list) and isinstance(value, Array | NumpyScalar):
        raise Unmodelled("an augmented assignment with an array is not modelled")
    if (
        op in _METHODS
        and inherited(kind_of(target) or object, f"__i{_METHODS[op]}__") is not MISSING
        and not is_a(target, list)
    ):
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
