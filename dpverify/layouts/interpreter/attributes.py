"""Reading and setting attributes, in the order in which Python looks for them."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import sys
from collections.abc import Callable
from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.layouts.interpreter import constants, processes
from dpverify.layouts.interpreter.objects import MISSING, from_python, inherited, is_builtin, outside, special
from dpverify.layouts.interpreter.run import Jump, Run
from dpverify.layouts.interpreter.values import (
    UNBOUND,
    Bound,
    Choice,
    Closure,
    External,
    InstanceDict,
    Ref,
    Tuple,
    Unknown,
    Value,
    describe,
    kind_of,
)

_NATIVE = "its C++ part"  # the name of the cell that holds it, which no attribute can have
# The classes whose __getattribute__ does nothing out of the ordinary.
_ORDINARY = (object, type, SimpleNamespace, FunctionType, ModuleType, BaseException, type(None), property)
_ORDINARY_VALUES = (int, float, str, bytes, tuple, list, dict, set, frozenset, range, slice)
_NAMES = ("__name__", "__qualname__", "__module__", "__doc__", "__mro__", "__bases__", "fget")
_METHODS = (FunctionType, functools._lru_cache_wrapper, MethodDescriptorType, WrapperDescriptorType)


def is_ordinary(method: Any) -> bool:
    """Whether it is the usual __getattribute__, __setattr__ or __call__."""
    owner = getattr(method, "__objclass__", None)
    is_pybind = getattr(owner, "__name__", "") == "pybind11_type" and method.__name__ == "__getattribute__"
    return owner in (*_ORDINARY, *_ORDINARY_VALUES) or is_pybind


def find(run: Run, value: Value, name: str) -> Value:
    """getattr(value, name). It is Unknown if the attribute exists but is not modelled."""
    kind = kind_of(value)
    obj = value.obj if isinstance(value, External) else MISSING
    if kind is None or not name.isidentifier() or not is_ordinary(inherited(kind, "__getattribute__")):
        if constants.is_record(kind) and obj is not MISSING and not name.startswith("_"):
            return constants.outcome(run, lambda: getattr(obj, name))
        raise Unmodelled(f"the attribute {name} of {describe(value)} is not modelled")
    fallback = special(run, value, "__getattr__")
    if isinstance(obj, ModuleType):
        processes.check_attribute(obj, name)
        if name not in vars(obj) and "__getattr__" in vars(obj) and inherited(kind, name) is MISSING:
            return _lazy(run, obj, name)
    if fallback is None and inherited(kind, "__getattr__") is not MISSING:
        raise Unmodelled(f"the attribute {name} of {describe(value)} is not modelled")
    if fallback is None:
        return _search(run, value, kind, name)
    found = unless_missing(run, lambda: _search(run, value, kind, name))
    return run.call(fallback, name) if found is MISSING else found


def unless_missing(run: Run, code: Callable[[], Value]) -> Value:
    """The code's value, or MISSING if it raises AttributeError."""
    try:
        with run.within(run.context._replace(catching=True)):
            return run.joined(code)
    except Jump as jump:
        if isinstance(jump.kind, str):
            raise
        error = jump.kind
    return MISSING if issubclass(error, AttributeError) else run.fail(error)


def _lazy(run: Run, module: ModuleType, name: str) -> Value:
    """A module's own __getattr__ is interpreted, since it may read the environment. But it may import a submodule."""
    try:
        is_submodule = importlib.util.find_spec(f"{module.__name__}.{name}") is not None
    except (ImportError, ValueError):
        is_submodule = False
    if is_submodule and isinstance(found := getattr(module, name, None), ModuleType):
        return External(found)
    return run.call(from_python(run, vars(module)["__getattr__"]), name)


def _search(run: Run, value: Value, kind: type, name: str) -> Value:
    obj = value.obj if isinstance(value, External) else MISSING
    found = inherited(kind, name)
    if isinstance(value, Tuple) and type(found).__name__ == "_tuplegetter":
        return value.items[found.__reduce__()[1][0]].value
    if isinstance(found, GetSetDescriptorType | MemberDescriptorType):
        return _field(run, value, kind, found)
    if not inspect.isdatadescriptor(found) or not hasattr(type(found), "__get__"):
        if isinstance(obj, type) and (own := inherited(obj, name)) is not MISSING:
            if is_builtin(obj) or type(own).__module__ == "enum":
                return constants.outcome(run, lambda: getattr(obj, name))
            return described(run, own, MISSING, obj)
        if not isinstance(obj, type) and (own := stored(run, value, name)) is not MISSING:
            return own
    if found is MISSING:
        run.fail(AttributeError)
    if type(found) is functools.cached_property and isinstance(value, Ref) and found.attrname == name:
        store(run, value, name, result := run.call(from_python(run, found.func), value))
        return result
    return described(run, found, value, kind)


def stored(run: Run, value: Value, name: str) -> Value:
    """What an instance holds under this name, or MISSING."""
    if isinstance(value, External):
        if not type(value.obj).__dictoffset__:
            return MISSING
        own = object.__getattribute__(value.obj, "__dict__")
        return from_python(run, own[name]) if name in own else MISSING
    if not isinstance(value, Ref):
        kind = kind_of(value) or object
        if kind.__dictoffset__ and not isinstance(value, Tuple):  # an exception, whose attributes are not kept
            raise Unmodelled(f"the attribute {name} of {describe(value)} is not modelled")
        return MISSING
    held = run.read(value.attribute(name))
    while isinstance(held, Choice) and _may_be_unset(held):
        held = held.yes if run.decide(held.condition) else held.no
    if isinstance(held, Unknown) and held is not UNBOUND:  # a loop may have set it, or not
        raise Unmodelled(held.why)
    return MISSING if held is UNBOUND else held


def _may_be_unset(held: Value) -> bool:
    return _may_be_unset(held.yes) or _may_be_unset(held.no) if isinstance(held, Choice) else isinstance(held, Unknown)


def _field(run: Run, value: Value, kind: type, field: Any) -> Value:
    """An attribute that C code keeps: a slot, the class, the dict, or a name."""
    name, is_slot = field.__name__, isinstance(field, MemberDescriptorType) and not is_builtin(field.__objclass__)
    if field is vars(object)["__class__"]:
        return External(kind)
    if name == "__dict__" and isinstance(value, Ref | External) and not issubclass(kind, type | ModuleType):
        return InstanceDict(value)
    if isinstance(value, External) and (
        is_slot or name in _NAMES or constants.is_record(kind) or value.obj is sys.version_info
    ):
        try:
            return from_python(run, field.__get__(value.obj, kind))
        except AttributeError:
            run.fail(AttributeError)
    if is_slot and isinstance(value, Ref):
        return run.fail(AttributeError) if (held := stored(run, value, name)) is MISSING else held
    raise Unmodelled(f"the attribute {name} of {describe(value)} is not modelled")


def described(run: Run, found: Any, instance: Value, kind: type) -> Value:
    """What an attribute of a class gives when it is read through an instance, or with MISSING through the class."""
    get = inherited(type(found), "__get__")
    if get is MISSING or (instance is MISSING and type(found) in (*_METHODS, property)):
        return from_python(run, found)
    if type(found) is staticmethod:
        return from_python(run, found.__func__)
    if type(found) is classmethod:
        return Bound(from_python(run, found.__func__), (External(kind),))
    if instance is MISSING and not isinstance(get, FunctionType):
        return Unknown(f"this attribute of {kind.__name__} is not modelled")
    if isinstance(found, _METHODS):
        return Bound(External(found), (instance,))
    if type(found) is property and isinstance(found.fget, FunctionType):
        return run.call(External(found.fget), instance)
    if (base := constants.native_base(kind)) and any(found is inherited(base, name) for name in dir(base)):
        return _native(run, found, instance, base)
    if isinstance(get, FunctionType) and type(found) is not functools.cached_property:
        return run.call(External(get), External(found), None if instance is MISSING else instance, External(kind))
    raise Unmodelled(f"this attribute of {kind.__name__} is not modelled")


def _native(run: Run, found: Any, instance: Value, base: type) -> Value:
    """A property or a method of a C++ record. An instance that the run made holds a real record, to run these on."""

    def record(value: Value) -> Any:
        held = value if isinstance(value, External) else stored(run, value, _NATIVE)
        if held is MISSING:
            raise Unmodelled(f"this use of {describe(value)} is not modelled")
        return run.force(held).obj

    def call(*args: Value, **keywords: Value) -> Value:
        if found.__name__ == "__init__" and isinstance(instance, Ref) and stored(run, instance, _NATIVE) is MISSING:
            if (made := constants.fold_cases(run, base, *args, **keywords)) is not MISSING:
                return run.write(instance.attribute(_NATIVE), made)
        elif found.__name__ == "__eq__" and len(args) == 1 and constants.native_base(kind_of(args[0]) or object):
            return constants.outcome(run, functools.partial(found, record(instance), record(args[0])))
        elif found.__name__.startswith("is_"):
            method = functools.partial(found, record(instance))
            if (result := constants.fold_cases(run, method, *args, **keywords)) is not MISSING:
                return result
        raise Unmodelled(f"{base.__name__}.{found.__name__}() with these arguments is not modelled")

    if type(found) is property:
        return constants.outcome(run, functools.partial(found.__get__, record(instance)))
    if type(found).__name__ != "instancemethod":
        raise Unmodelled(f"this attribute of {base.__name__} is not modelled")
    return Closure(run.context.indices, call)


def is_complete(run: Run, instance: Ref) -> bool:
    """Whether its C++ part, if it needs one, has been made."""
    return not constants.native_base(instance.kind) or stored(run, instance, _NATIVE) is not MISSING


def through_parent(run: Run, owner: Value, instance: Value, name: str) -> Value:
    """super(owner, instance).name"""
    parent = owner.obj if isinstance(owner, External) else None
    kind = kind_of(instance)
    if isinstance(instance, External) and isinstance(instance.obj, type) and parent in instance.obj.__mro__:
        kind, instance = instance.obj, MISSING
    if kind is None or parent not in kind.__mro__ or name == "__class__":
        raise Unmodelled("this use of super() is not modelled")
    if (found := inherited(kind, name, after=parent)) is MISSING:
        raise Unmodelled(f"the attribute {name} of super() is not modelled")
    return described(run, found, instance, kind)


def assign(run: Run, target: Value, name: str, value: Value) -> None:
    """setattr(target, name, value)"""
    if method := special(run, target, "__setattr__"):
        run.call(method, name, value)
    elif isinstance(target, External) or is_ordinary(inherited(kind_of(target) or object, "__setattr__")):
        store(run, target, name, value)
    else:
        raise Unmodelled(f"setting an attribute of {describe(target)} is not modelled")


def store(run: Run, target: Value, name: str, value: Value) -> None:
    """object.__setattr__(target, name, value)"""
    if isinstance(target, External):
        raise outside(f"the attribute {name}")
    if not (isinstance(target, Ref) and kind_of(target) and name.isidentifier()):
        raise Unmodelled(f"setting an attribute of {describe(target)} is not modelled")
    found = inherited(target.kind, name)
    if type(found) is property and isinstance(found.fset, FunctionType):
        run.call(External(found.fset), target, value)
    elif isinstance(setter := inherited(type(found), "__set__"), FunctionType):
        run.call(External(setter), External(found), target, value)
    elif (isinstance(found, MemberDescriptorType) and name != "__dict__") or (
        target.kind.__dictoffset__ and not inspect.isdatadescriptor(found)
    ):
        run.write(target.attribute(found.__name__ if isinstance(found, MemberDescriptorType) else name), value)
    else:
        raise Unmodelled(f"setting the attribute {name} of {target.kind.__name__} is not modelled")


def delete(run: Run, target: Value, name: str) -> None:
    """delattr(target, name), for what an instance holds in its __dict__."""
    if isinstance(target, External):
        raise outside(f"the attribute {name}")
    kind = kind_of(target) or object
    is_plain = is_ordinary(inherited(kind, "__delattr__")) and not inspect.isdatadescriptor(inherited(kind, name))
    if not (isinstance(target, Ref) and is_plain):
        raise Unmodelled(f"deleting this attribute of {describe(target)} is not modelled")
    if stored(run, target, name) is MISSING:
        run.fail(AttributeError)
    run.write(target.attribute(name), UNBOUND)


def entry(run: Run, table: InstanceDict, name: Value) -> Value:
    """vars(instance).get(name, MISSING)"""
    return stored(run, table.instance, _entry_name(table, name))


def set_entry(run: Run, table: InstanceDict, name: Value, value: Value) -> None:
    if isinstance(table.instance, External):
        raise outside(f"the attribute {name}")
    run.write(table.instance.attribute(_entry_name(table, name)), value)


def _entry_name(table: InstanceDict, name: Value) -> str:
    """A slot and an entry of the same name would have one cell."""
    kind = kind_of(table.instance) or object
    if not (isinstance(name, str) and name.isidentifier()) or isinstance(inherited(kind, name), MemberDescriptorType):
        raise Unmodelled("this key of an object's __dict__ is not modelled")
    return name
