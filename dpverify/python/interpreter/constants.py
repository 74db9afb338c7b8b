"""Runs pure functions for real, where their arguments are the same at every size.

A function written in Python needs none of this, since interpreting it on constants is running it. One written in C
cannot be read, so it is run only if it is listed here: it must change nothing, and depend on its arguments alone.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from fractions import Fraction
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, UnionType
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import TRUE, Sort, Term, constant, eq, lift
from dpverify.python.interpreter.objects import MISSING, from_python, is_builtin, qualified_name
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import unrolled
from dpverify.python.interpreter.values import (
    External,
    Numeral,
    RangeValue,
    Ratio,
    Ref,
    Slice,
    Tuple,
    Value,
    is_int,
    listed,
)

_BUILTINS = "abs ascii bin bool chr divmod float format hex int len max min oct ord pow repr round sorted str sum"
_FUNCTIONS = {*(f"builtins.{name}" for name in _BUILTINS.split()), "zlib.crc32", "zlib.adler32"}
_MODULES = {"math"}
_IMMUTABLE = (str, bytes, int, float, tuple, range)  # all their public methods are pure
# Classes whose instances only hold what they were made from. Making one, and asking it anything, is pure.
_RECORDS = {"torch.dtype", "torch.device", "torch.finfo", "torch.iinfo", "numpy.iinfo", "fractions.Fraction"}
_PLACEMENTS = {f"torch._C._distributed.{name}" for name in ("Shard", "StridedShard", "Replicate", "Partial")}
_MOST_ELEMENTS = 4096
_FEW = range(-1, 17)  # an integer that is known to be one of these can be taken one value at a time


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and _name(kind) in _RECORDS


def native_base(kind: type) -> type | None:
    """The C++ record that the class extends, if there is one."""
    return next((parent for parent in kind.__mro__ if _name(parent) in _PLACEMENTS), None)


def is_pure(function: Any) -> bool:
    if isinstance(function, MethodDescriptorType):
        owner = function.__objclass__
        return (owner in _IMMUTABLE or is_record(owner)) and not function.__name__.startswith("_")
    if isinstance(function, BuiltinFunctionType) and type(function.__self__) is str:  # as in `label = "{}".format`
        return not function.__name__.startswith("_")
    name = qualified_name(function)
    return is_record(function) or name in _FUNCTIONS or name.rpartition(".")[0] in _MODULES


def is_constant(obj: Any) -> bool:
    """Whether a real object cannot change, and runs none of the user's code whatever a pure function asks of it."""
    kind = type(obj)
    if isinstance(obj, enum.Enum):
        own = [pair for parent in kind.__mro__ if not is_builtin(parent) for pair in vars(parent).items()]
        methods = [f for name, f in own if name.startswith("__") and isinstance(f, FunctionType)]
        return type(obj._value_) in (int, str) and all(method.__module__ == "enum" for method in methods)
    return kind in (bytes, UnionType) or is_record(kind) or (kind is type and is_builtin(obj))


def to_python(run: Run, value: Value, *, outermost: bool = True) -> Any:
    """The real object that a value is at every size, or MISSING. A list is copied, and cannot lie inside another."""

    def inner(*values: Value) -> list[Any] | None:
        found = [to_python(run, part, outermost=False) for part in values]
        return None if any(part is MISSING for part in found) else found

    match value:
        case None | str() | float():
            return value
        case Term() if value.op == "const":
            return value is TRUE if value.sort is Sort.BOOL else constant(value)
        case Ratio(top, bottom) if (pair := inner(top, bottom)) and all(pair) and not run.findings.numpy:
            return float(Fraction(*pair))  # not 0, whose sign a Ratio does not keep
        case Numeral(number) if (known := constant(number)) is not None:
            return str(known)
        case RangeValue() if (ends := inner(*vars(value).values())) and ends[3] <= _MOST_ELEMENTS:
            return range(*ends[:3])
        case Slice(start, stop, step) if ends := inner(start, stop, step):
            return slice(*ends)
        case External(obj) if is_constant(obj):
            return obj
        case Tuple(items, kind) if kind is tuple and (plain := unrolled(items)) is not None:
            return MISSING if (found := inner(*plain)) is None else tuple(found)
        case Ref(kind) if kind is list and outermost and isinstance(items := run.read(value), tuple):
            return MISSING if (whole := to_python(run, Tuple(items))) is MISSING else list(whole)
    return MISSING


def fold(run: Run, function: Callable[..., Any], /, *args: Value, **keywords: Value) -> Value:
    """What a pure function gives or raises, or MISSING if an argument is not a constant."""
    given = [to_python(run, arg) for arg in args]
    named = {name: to_python(run, value) for name, value in keywords.items()}
    if any(part is MISSING for part in (*given, *named.values())):
        return MISSING
    return outcome(run, lambda: function(*given, **named))


def outcome(run: Run, call: Callable[[], Any]) -> Value:
    """What a real call gives, as a value, or the exception that it raises, as a failure of the run."""
    try:
        result = call()
    except (MemoryError, RecursionError, Warning) as error:
        raise Unmodelled(f"a call on constants that raises {type(error).__name__} is not modelled") from None
    except Exception as error:
        run.fail(type(error))
    if isinstance(result, str) and " at 0x" in result:
        raise Unmodelled("text that holds an object's address is not modelled")
    if type(result) is list:
        return run.new(list, listed(*[from_python(run, part) for part in result]))
    return from_python(run, result)


def case_by_case(run: Run, value: Value) -> Value:
    """A constant in place of a bool, or of an int that has only a few values here. Each is a way of its own."""
    if isinstance(value, Term) and value.sort is Sort.BOOL:
        return from_python(run, run.decide(value))
    if is_int(value) and value.op != "const" and run.holds((value >= _FEW[0]) & (value <= _FEW[-1])):
        return lift(next((number for number in _FEW[:-1] if run.decide(eq(value, number))), _FEW[-1]))
    return value


def fold_cases(run: Run, function: Callable[..., Any], /, *args: Value, **keywords: Value) -> Value:
    """As `fold`, for arguments that are constants or have few values."""
    named = {name: case_by_case(run, value) for name, value in keywords.items()}
    return fold(run, function, *[case_by_case(run, arg) for arg in args], **named)
