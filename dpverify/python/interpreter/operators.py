"""The binary operators, on numbers, sequences, arrays and objects."""

from __future__ import annotations

import ast

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.python.interpreter import array_math, numbers, sequences
from dpverify.python.interpreter.containers import like
from dpverify.python.interpreter.iteration import extend, held, is_a
from dpverify.python.interpreter.numbers import Number, integer
from dpverify.python.interpreter.objects import MISSING, inherited, special
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.values import Array, External, NumpyScalar, Tuple, Value, describe, kind_of

_METHODS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv"}


def binary(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    if isinstance(a, Number) and isinstance(b, Number):
        return numbers.arithmetic(run, op, a, b)
    if isinstance(a, Array) or isinstance(b, Array):
        return array_math.arithmetic(run, op, a, b)
    kinds = [tuple if isinstance(v, Tuple) else kind_of(v) for v in (a, b)]
    if op is ast.Add and kinds in ([list, list], [tuple, tuple]):
        return like(run, a, (held(run, a) or ()) + (held(run, b) or ()))
    for kind, items, times in ((kinds[0], a, b), (kinds[1], b, a)):
        if op is ast.Mult and kind in (list, tuple) and isinstance(times, Term):
            run.limit(run.pick(integer(times) >= 0, 0, integer(times)), 2**63, numbers.WORDS)
            return like(run, items, sequences.repeat(run, held(run, items) or (), integer(times)))
    if (result := _overloaded(run, op, a, b)) != External(NotImplemented):
        return result
    raise Unmodelled(f"{op.__name__} of {describe(a)} and {describe(b)} is not modelled")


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
