"""Real objects as values, and what their classes say about them."""

from __future__ import annotations

import enum
import functools
import math
import os
import random
import sys
from collections import OrderedDict
from collections.abc import Iterable
from fractions import Fraction
from types import FunctionType, MethodDescriptorType, MethodType, ModuleType, WrapperDescriptorType
from typing import Any

from dpverify.ir.terms import lift, truth
from dpverify.layouts.interpreter.reals import Real
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.values import (
    Bound,
    Cell,
    External,
    Impure,
    RangeValue,
    Ref,
    Slice,
    Tuple,
    Unknown,
    Value,
    kind_of,
    listed,
)

MISSING: Any = object()
_MOST_IMPORTED = 4096  # elements of a list, tuple or dict that exists before the call
_CONTAINERS = (list, dict, OrderedDict, set, frozenset)
_STANDARD = (os.path.dirname(os.__file__), "<frozen ")
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def outside(name: str) -> Impure:
    return Impure(f"changing {name}, which outlives the call, is not modelled")


def from_python(run: Run, obj: Any) -> Value:
    """A real object as a value. It may be read, and never changed."""
    kind = type(obj)
    if obj is sys.argv or obj is sys.orig_argv or obj is vars(os.environ).get("_data"):
        return Unknown("the command line and the whole environment, which differ between ranks, are not modelled")
    if kind is float and run.reals and math.isfinite(obj):
        return Real.of(Fraction(repr(obj)))
    if kind in (str, float, type(None)):
        return obj
    if kind in (int, bool):
        return truth(obj) if kind is bool else lift(obj)
    if kind is range:
        size = max(0, -((obj.start - obj.stop) // obj.step))
        return RangeValue(lift(obj.start), lift(obj.stop), lift(obj.step), lift(size))
    if kind is slice:
        return Slice(from_python(run, obj.start), from_python(run, obj.stop), from_python(run, obj.step))
    if kind is MethodType:
        return Bound(from_python(run, obj.__func__), (from_python(run, obj.__self__),))
    if kind is functools.partial:
        keywords = tuple((name, from_python(run, value)) for name, value in obj.keywords.items())
        return Bound(from_python(run, obj.func), tuple(from_python(run, arg) for arg in obj.args), keywords)
    is_tuple = kind is tuple or (is_named_tuple(kind) and not getattr(obj, "__dict__", None))
    if (is_tuple or kind in _CONTAINERS) and len(obj) > _MOST_IMPORTED:
        return Unknown(f"a {kind.__name__} of more than {_MOST_IMPORTED} constants is not modelled")
    if is_tuple:
        return Tuple(listed(*[from_python(run, part) for part in obj]), kind)
    if kind in _CONTAINERS and not getattr(obj, "__dict__", None):
        known = run.heap.imported
        if id(obj) not in known:
            cell = Cell((), 0, f"a {kind.__name__}", frozen=outside(f"a {kind.__name__}"))
            known[id(obj)] = obj, Ref(kind, cell)
            cell.value = listed(*[from_python(run, part) for part in _contents(obj)])
        return known[id(obj)][1]
    return External(obj)


def _contents(container: Any) -> Iterable[Any]:
    """A set of strings is sorted, so that the formulas made from it are the same in every process."""
    if isinstance(container, set | frozenset) and all(type(part) is str for part in container):
        return sorted(container)
    return container.items() if isinstance(container, dict) else container


def qualified_name(obj: Any) -> str:
    """Where a function or a built-in class was really defined, whatever name it now goes by."""
    if isinstance(obj, FunctionType):
        home, code = obj.__globals__.get("__name__"), obj.__code__
        impostor = home in sys.stdlib_module_names and not code.co_filename.startswith(_STANDARD)
        return "" if impostor else f"{home}.{code.co_qualname}"
    if obj is random.Random:
        return "random.Random"
    if isinstance(obj, MethodDescriptorType | WrapperDescriptorType) and obj.__objclass__.__module__ == "builtins":
        return f"{obj.__objclass__.__name__}:{obj.__name__}"
    kind = obj if isinstance(obj, type) else type(obj)
    if not is_builtin(kind) or kind is functools._lru_cache_wrapper:  # that borrows its function's name
        return ""
    module = "numpy" if kind.__module__ == "numpy" else getattr(obj, "__module__", None)
    if isinstance(owner := getattr(obj, "__self__", None), type):
        return f"{qualified_name(owner)}.{obj.__name__}"
    name = getattr(obj, "__name__", "")
    is_exported = getattr(sys.modules.get(module or ""), "__dict__", {}).get(name) is obj  # as pybind11's are
    return f"{module}.{name}" if owner is None or isinstance(owner, ModuleType) or is_exported else ""


def is_builtin(kind: type) -> bool:
    """Whether the class is written in C and cannot be changed."""
    return bool(kind.__flags__ & _IMMUTABLE_TYPE)


def inherited(kind: type, name: str, after: type | None = None) -> Any:
    classes = kind.__mro__[kind.__mro__.index(after) + 1 :] if after else kind.__mro__
    return next((vars(parent)[name] for parent in classes if name in vars(parent)), MISSING)


def special(run: Run, value: Value, name: str) -> Value:
    """A method such as __len__ of an instance of a class written in Python, or None."""
    kind = kind_of(value)
    found = MISSING if kind is None else inherited(kind, name)
    return Bound(External(found), (value,)) if isinstance(found, FunctionType) else None


def is_plain_member(member: enum.Enum) -> bool:
    """Whether an enum's member holds an int or a string, and has no special methods but the usual ones."""
    own = [pair for parent in type(member).__mro__ if not is_builtin(parent) for pair in vars(parent).items()]
    methods = [f for name, f in own if name.startswith("__") and isinstance(f, FunctionType)]
    return type(member._value_) in (int, str) and all(method.__module__ == "enum" for method in methods)


def as_number(value: Value) -> Value:
    """The int that a member of an IntEnum is in arithmetic and comparisons. Any other value stays as it is."""
    is_member = isinstance(value, External) and isinstance(value.obj, enum.IntEnum) and is_plain_member(value.obj)
    return lift(int(value.obj)) if is_member else value


def is_named_tuple(kind: type) -> bool:
    """One that behaves as a tuple does."""
    if not issubclass(kind, tuple) or not hasattr(kind, "_fields"):
        return False
    harmless = ("__new__", "__repr__", "__getnewargs__", "__replace__", "__annotate_func__")
    methods = (name for c in kind.__mro__[:-1] for name, f in vars(c).items() if isinstance(f, FunctionType))
    return all(not name.startswith("__") or name in harmless for name in methods)


def is_generated(function: Any) -> bool:
    """Whether dataclass or namedtuple wrote it."""
    if not isinstance(function, FunctionType) or not function.__code__.co_filename.startswith("<"):
        return False
    name = function.__code__.co_qualname
    return name.startswith("__create_fn__.") or "_tuple_new" in function.__globals__
