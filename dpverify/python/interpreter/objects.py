"""Real objects as values, attributes, and instances of plain classes."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import math
import os
import random
import sys
from fractions import Fraction
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import lift, truth
from dpverify.python.interpreter.reals import Real
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.values import (
    UNBOUND,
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
    describe,
    kind_of,
    listed,
)

MISSING: Any = object()
_MOST_IMPORTED = 4096  # elements of a list, tuple or dict that exists before the call
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


def outside(name: str) -> Impure:
    return Impure(f"changing {name}, which outlives the call, is not modelled")


def from_python(run: Run, obj: Any) -> Value:
    """A real object as a value. It may be read, and never changed."""
    kind = type(obj)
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
    is_tuple = kind is tuple or (_is_named_tuple(kind) and not getattr(obj, "__dict__", None))
    if (is_tuple or kind in (list, dict)) and len(obj) > _MOST_IMPORTED:
        return Unknown(f"a {kind.__name__} of more than {_MOST_IMPORTED} constants is not modelled")
    if is_tuple:
        return Tuple(listed(*[from_python(run, part) for part in obj]), kind)
    if kind in (list, dict):
        known = run.heap.imported
        if id(obj) not in known:
            cell = Cell((), 0, f"a {kind.__name__}", frozen=outside(f"a {kind.__name__}"))
            known[id(obj)] = obj, Ref(kind, cell)
            cell.value = listed(*[from_python(run, part) for part in (obj.items() if kind is dict else obj)])
        return known[id(obj)][1]
    return External(obj)


def qualified_name(obj: Any) -> str:
    """Where a function or a built-in class was really defined, whatever name it now goes by."""
    if isinstance(obj, FunctionType):
        home, code = obj.__globals__.get("__name__"), obj.__code__
        impostor = home in sys.stdlib_module_names and not code.co_filename.startswith(os.path.dirname(os.__file__))
        return "" if impostor else f"{home}.{code.co_qualname}"
    if obj is random.Random:
        return "random.Random"
    kind = obj if isinstance(obj, type) else type(obj)
    if not kind.__flags__ & _IMMUTABLE_TYPE or kind is functools._lru_cache_wrapper:  # that borrows its function's name
        return ""
    module = "numpy" if kind.__module__ == "numpy" else getattr(obj, "__module__", None)
    if isinstance(owner := getattr(obj, "__self__", None), type):
        return f"{qualified_name(owner)}.{obj.__name__}"
    return f"{module}.{getattr(obj, '__name__', '')}" if owner is None or isinstance(owner, ModuleType) else ""


def inherited(kind: type, name: str, after: type | None = None) -> Any:
    classes = kind.__mro__[kind.__mro__.index(after) + 1 :] if after else kind.__mro__
    return next((vars(parent)[name] for parent in classes if name in vars(parent)), MISSING)


def special(run: Run, value: Value, name: str) -> Value:
    """A method such as __len__ of an instance of a class written in Python, or None."""
    kind = kind_of(value)
    found = MISSING if kind is None else inherited(kind, name)
    return Bound(External(found), (value,)) if isinstance(found, FunctionType) else None


def _described(run: Run, found: Any, instance: Value, kind: type) -> Value:
    """What a class attribute gives when it is read through an instance, or with None through the class."""
    if type(found) is staticmethod:
        return from_python(run, found.__func__)
    if type(found) is classmethod:
        return Bound(from_python(run, found.__func__), (External(kind),))
    if instance is not None and type(found) is property:
        return run.call(from_python(run, found.fget), instance)
    if instance is not None and isinstance(found, FunctionType):
        return Bound(External(found), (instance,))
    is_descriptor = hasattr(type(found), "__get__") or inspect.isdatadescriptor(found)
    if found is MISSING or (is_descriptor and not isinstance(found, FunctionType)):
        raise Unmodelled(f"this attribute of {kind.__name__} is not modelled")
    return from_python(run, found)


def attribute(run: Run, value: Value, name: str) -> Value:
    """An attribute of a module, a class or an instance."""
    kind = kind_of(value)
    obj = value.obj if isinstance(value, External) else MISSING
    if isinstance(obj, ModuleType) and name in vars(obj) and inherited(type(obj), name) is MISSING:
        return from_python(run, vars(obj)[name])
    if isinstance(obj, ModuleType) and isinstance(lazily := getattr(obj, name, None), ModuleType):
        return External(lazily)
    if isinstance(obj, type) and inherited(type(obj), name) is MISSING and _is_plain(type(obj)):
        found = inherited(obj, name)
        if obj.__flags__ & _IMMUTABLE_TYPE or type(found).__module__ == "enum":
            return from_python(run, getattr(obj, name, Unknown(f"{obj.__name__}.{name} is not modelled")))
        return _described(run, found, None, obj)
    if kind is None or not _is_plain(kind) or isinstance(obj, type | ModuleType):
        raise Unmodelled(f"the attribute {name} of {describe(value)} is not modelled")
    found = inherited(kind, name)
    if isinstance(found, property | functools.cached_property) and inherited(kind, "__getattr__") is not MISSING:
        raise Unmodelled("a property whose AttributeError would go to __getattr__ is not modelled")
    if isinstance(value, Tuple) and type(found).__name__ == "_tuplegetter":
        return value.items[found.__reduce__()[1][0]].value
    if isinstance(found, MemberDescriptorType) and obj is not MISSING and hasattr(obj, name):
        return from_python(run, getattr(obj, name))
    if isinstance(found, MemberDescriptorType) or not inspect.isdatadescriptor(found):
        if isinstance(value, Ref) and (held := run.read(value.attribute(name))) is not UNBOUND:
            return held
        if obj is not MISSING and name in getattr(obj, "__dict__", ()):
            return from_python(run, vars(obj)[name])
    if type(found) is functools.cached_property and isinstance(value, Ref) and found.attrname == name:
        _initialise(run, value, name, result := run.call(from_python(run, found.func), value))
        return result
    if found is MISSING:
        raise Unmodelled(f"the attribute {name} of {describe(value)} is not modelled")
    return _described(run, found, value, kind)


def set_attribute(run: Run, target: Value, name: str, value: Value) -> None:
    if isinstance(target, External):
        raise outside(f"the attribute {name}")
    if not (isinstance(target, Ref) and kind_of(target) and _is_native(inherited(target.kind, "__setattr__"))):
        raise Unmodelled(f"setting an attribute of {describe(target)} is not modelled")
    _initialise(run, target, name, value)


def _initialise(run: Run, target: Ref, name: str, value: Value) -> None:
    found = inherited(target.kind, name)
    if type(found) is property and found.fset:
        run.call(from_python(run, found.fset), target, value)
    elif (isinstance(found, MemberDescriptorType) and name != "__dict__") or (
        target.kind.__dictoffset__ and not inspect.isdatadescriptor(found)
    ):
        run.write(target.attribute(name), value)
    else:
        raise Unmodelled(f"setting the attribute {name} of {target.kind.__name__} is not modelled")


def instantiate(run: Run, kind: type, /, *args: Value, **keywords: Value) -> Value:
    new, init = inherited(kind, "__new__"), inherited(kind, "__init__")
    ordinary = _is_native(inherited(type(kind), "__call__")) and _is_plain(kind) and not inspect.isabstract(kind)
    if ordinary and _is_named_tuple(kind) and _is_native(init) and _is_generated(new.__func__):
        return Tuple(listed(*_arguments(run, new.__func__, args, keywords).values()), kind)
    if not ordinary or hasattr(kind, "__del__") or not (new is vars(object)["__new__"] or kind is SimpleNamespace):
        raise Unmodelled(f"{kind.__qualname__}() is not modelled")
    instance = run.new(kind, None)
    if kind is SimpleNamespace and not args:
        for name, value in keywords.items():
            _initialise(run, instance, name, value)
    elif init is not vars(object)["__init__"] or args or keywords:
        if dataclasses.is_dataclass(kind) and _is_generated(init):
            _fill_dataclass(run, instance, _arguments(run, init, args, keywords))
        elif not isinstance(init, FunctionType) or run.call(External(init), instance, *args, **keywords) is not None:
            raise Unmodelled(f"this call of {kind.__qualname__} is not modelled")
    return instance


def _fill_dataclass(run: Run, instance: Ref, given: dict[str, Value]) -> None:
    owner: Any = next(parent for parent in instance.kind.__mro__ if "__init__" in vars(parent))
    fields = dataclasses.fields(owner)
    if "__dataclass_fields__" not in vars(owner) or given.keys() - {field.name for field in fields}:
        raise Unmodelled(f"the generated __init__ of {owner.__qualname__} is not modelled")
    store = _initialise if owner.__dataclass_params__.frozen else set_attribute
    for field in fields:
        if field.default_factory is not dataclasses.MISSING:
            marker = External(vars(dataclasses)["_HAS_DEFAULT_FACTORY"])
            if given.get(field.name, marker) == marker:
                given[field.name] = run.call(from_python(run, field.default_factory))
        if field.name in given:
            store(run, instance, field.name, given[field.name])
    if "__post_init__" in inherited(owner, "__init__").__code__.co_names:
        run.call(run.force(attribute(run, instance, "__post_init__")))


def _arguments(run: Run, method: FunctionType, args: tuple[Value, ...], keywords: dict[str, Value]) -> dict[str, Value]:
    signature = inspect.signature(method, follow_wrapped=False)
    try:
        given = signature.bind(None, *args, **keywords).arguments
    except TypeError:
        run.fail(TypeError)
    parameters = list(signature.parameters.items())[1:]
    return {name: given[name] if name in given else from_python(run, p.default) for name, p in parameters}


def parent_view(run: Run, owner: Value, instance: Value, name: str) -> Value:
    """super(owner, instance).name"""
    kind = kind_of(instance)
    if kind is None or not isinstance(owner, External) or owner.obj not in kind.__mro__:
        raise Unmodelled("this use of super() is not modelled")
    found = inherited(kind, name, after=owner.obj)
    return (
        Bound(External(found), (instance,))
        if found is vars(object)["__init__"]
        else _described(run, found, instance, kind)
    )


def _is_native(found: Any) -> bool:
    return getattr(found, "__objclass__", None) in (object, type, tuple, SimpleNamespace)


def _is_plain(kind: type) -> bool:
    return _is_native(inherited(kind, "__getattribute__"))


def _is_generated(function: Any) -> bool:
    """Whether dataclass or namedtuple wrote it."""
    if not isinstance(function, FunctionType) or not function.__code__.co_filename.startswith("<"):
        return False
    name = function.__code__.co_qualname
    return name.startswith("__create_fn__.") or "_tuple_new" in function.__globals__


def _is_named_tuple(kind: type) -> bool:
    """One that behaves as a tuple does."""
    if not issubclass(kind, tuple) or not hasattr(kind, "_fields"):
        return False
    harmless = ("__new__", "__repr__", "__getnewargs__", "__replace__", "__annotate_func__")
    methods = (name for c in kind.__mro__[:-1] for name, f in vars(c).items() if isinstance(f, FunctionType))
    return all(not name.startswith("__") or name in harmless for name in methods)
