"""Runs pure functions for real, where their arguments are the same at every size.

A function written in Python needs none of this, since interpreting it on constants is running it. One written in C
cannot be read, so it is run only if it is listed here: it must change nothing, and depend on its arguments alone.
"""

from __future__ import annotations

import enum
import sys
import typing
from collections.abc import Callable
from fractions import Fraction
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    EllipsisType,
    FunctionType,
    GenericAlias,
    MethodDescriptorType,
    UnionType,
)
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import TRUE, Sort, Term, constant, eq, lift
from dpverify.layouts.interpreter.objects import (
    MISSING,
    from_python,
    inherited,
    is_builtin,
    is_plain_member,
    qualified_name,
)
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.values import (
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
_FUNCTIONS = {
    *(f"builtins.{name}" for name in _BUILTINS.split()),
    *(f"re.{name}" for name in ("compile", "escape", "findall", "fullmatch", "match", "search", "split", "sub")),
    *("zlib.crc32", "zlib.adler32", "packaging.version.parse"),
    *("importlib.util.find_spec", "importlib.metadata.version"),  # what is installed is taken as it is, as by import
}
_MODULES = {"math"}
_IMMUTABLE = (str, bytes, int, float, tuple, range)  # all their public methods are pure
# Classes whose instances only hold what they were made from. Making one, and asking it anything, is pure.
_RECORDS = {
    *("torch.dtype", "torch.device", "torch.finfo", "torch.iinfo", "torch.torch_version.TorchVersion"),
    *("numpy.iinfo", "fractions.Fraction", "re.Pattern", "re.Match", "packaging.version.Version"),
}
_PLACEMENTS = {f"torch._C._distributed.{name}" for name in ("Shard", "StridedShard", "Replicate", "Partial")}
_TYPE_FORMS = (GenericAlias, UnionType, EllipsisType)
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
        return is_plain_member(obj)
    return kind in (bytes, UnionType, type(sys.version_info)) or is_record(kind) or (kind is type and is_builtin(obj))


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


def _as_type(run: Run, value: Value) -> Any:
    """The real object for what may stand in a type's brackets, or MISSING."""
    if isinstance(value, Tuple) and (plain := unrolled(value.items)) is not None:
        found = tuple(_as_type(run, part) for part in plain)
        return MISSING if any(part is MISSING for part in found) else found
    if not isinstance(value, External):
        return to_python(run, value, outermost=False)
    kind = type(value.obj)
    is_class = isinstance(value.obj, type) and not isinstance(inherited(kind, "__hash__"), FunctionType)
    return value.obj if is_class or kind.__module__ == "typing" or kind in _TYPE_FORMS else MISSING


def generic_alias(run: Run, generic: External, key: Value) -> Value:
    """What `list[int]` or `Optional[Tensor]` gives, or MISSING if it is no such thing."""
    obj, given = _as_type(run, generic), _as_type(run, key)
    if obj is MISSING or given is MISSING:
        return MISSING
    if isinstance(obj, type):
        own = inherited(obj, "__class_getitem__")
        is_standard = own is vars(typing.Generic)["__class_getitem__"] or isinstance(own, ClassMethodDescriptorType)
        if inherited(type(obj), "__getitem__") is not MISSING or not (
            is_standard or getattr(own, "__func__", None) is GenericAlias
        ):
            return MISSING
    return outcome(run, lambda: obj[given])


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
