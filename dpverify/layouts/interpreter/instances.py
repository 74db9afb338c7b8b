"""Making instances of classes."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.layouts.interpreter import attributes, constants
from dpverify.layouts.interpreter.objects import from_python, inherited, is_builtin, is_generated, is_named_tuple
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.strings import printable
from dpverify.layouts.interpreter.values import Closure, External, Raised, Ref, Tuple, Value, kind_of, listed, parts

# Exceptions that look at their arguments, and may refuse them or change their own class.
_FUSSY = (OSError, UnicodeError, SyntaxError, BaseExceptionGroup)
_INIT_VAR = vars(dataclasses)["_FIELD_INITVAR"]


def instantiate(run: Run, kind: type, /, *args: Value, **keywords: Value) -> Value:
    """type.__call__(kind, ...)"""
    new, init = inherited(kind, "__new__"), inherited(kind, "__init__")
    if issubclass(kind, BaseException):
        is_plain = isinstance(new, BuiltinFunctionType) and issubclass(
            getattr(init, "__objclass__", int), BaseException
        )
        if not is_plain or issubclass(kind, _FUSSY) or keywords or hasattr(kind, "__del__"):
            raise Unmodelled(f"{kind.__qualname__}() is not modelled")
        printable(run, args)
        if any(isinstance(part, Ref) for part in parts(args)):  # it may change before the exception is printed
            raise Unmodelled(f"{kind.__qualname__}() of what can change is not modelled")
        return Raised(kind)
    if is_named_tuple(kind) and attributes.is_ordinary(init) and is_generated(getattr(new, "__func__", None)):
        return Tuple(listed(*_arguments(run, new.__func__, args, keywords).values()), kind)
    if type(new) is staticmethod and isinstance(new.__func__, FunctionType):
        instance = run.call(External(new.__func__), External(kind), *args, **keywords)
        if (made := kind_of(instance)) is None and not isinstance(instance, Closure):
            raise Unmodelled(f"this call of {kind.__qualname__} is not modelled")
        if made is None or kind not in made.__mro__:
            return instance
        if (init := inherited(made, "__init__")) is vars(object)["__init__"]:
            return instance
    else:
        instance = allocate(run, kind, new)
    if kind is SimpleNamespace and not args:
        for name, value in keywords.items():
            attributes.store(run, instance, name, value)
    elif init is not vars(object)["__init__"] or args or keywords:
        _initialise(run, instance, init, args, keywords)
    return instance


def allocate(run: Run, kind: type, new: Any) -> Ref:
    """An instance with no attributes yet. `new` is the C function that would make it."""
    natives = (inherited(parent, "__new__") for parent in kind.__mro__)
    is_own = new is next(found for found in natives if isinstance(found, BuiltinFunctionType))
    is_simple = new is vars(object)["__new__"] or kind is SimpleNamespace or constants.native_base(kind)
    is_plain = attributes.is_ordinary(inherited(kind, "__getattribute__")) and not inspect.isabstract(kind)
    if not (is_own and is_simple and is_plain) or hasattr(kind, "__del__") or _has_native_layout(kind):
        raise Unmodelled(f"{kind.__qualname__}() is not modelled")
    return run.new(kind, None)


def _has_native_layout(kind: type) -> bool:
    return any(
        is_builtin(parent) and parent not in (object, SimpleNamespace, typing.Generic) for parent in kind.__mro__
    )


def _initialise(run: Run, instance: Value, init: Any, args: tuple[Value, ...], keywords: dict[str, Value]) -> None:
    kind = kind_of(instance) or object
    if isinstance(instance, Ref) and dataclasses.is_dataclass(kind) and is_generated(init):
        _fill_dataclass(run, instance, _arguments(run, init, args, keywords))
        return
    if isinstance(init, FunctionType) or constants.native_base(kind):
        result = run.call(attributes.described(run, init, instance, kind), *args, **keywords)
        if result is None and (not isinstance(instance, Ref) or attributes.is_complete(run, instance)):
            return
    raise Unmodelled(f"this call of {kind.__qualname__} is not modelled")


def _fill_dataclass(run: Run, instance: Ref, given: dict[str, Value]) -> None:
    owner: Any = next(parent for parent in instance.kind.__mro__ if "__init__" in vars(parent))
    fields = dataclasses.fields(owner)
    passed_on = [name for name, field in owner.__dataclass_fields__.items() if field._field_type is _INIT_VAR]
    if "__dataclass_fields__" not in vars(owner) or given.keys() - {*passed_on, *(field.name for field in fields)}:
        raise Unmodelled(f"the generated __init__ of {owner.__qualname__} is not modelled")
    store = attributes.store if owner.__dataclass_params__.frozen else attributes.assign
    for field in fields:
        if field.default_factory is not dataclasses.MISSING:
            marker = External(vars(dataclasses)["_HAS_DEFAULT_FACTORY"])
            if given.get(field.name, marker) == marker:
                given[field.name] = run.call(from_python(run, field.default_factory))
        if field.name in given:
            store(run, instance, field.name, given[field.name])
    if "__post_init__" in inherited(owner, "__init__").__code__.co_names:
        run.call(run.force(attributes.find(run, instance, "__post_init__")), *[given[name] for name in passed_on])


def _arguments(run: Run, method: FunctionType, args: tuple[Value, ...], keywords: dict[str, Value]) -> dict[str, Value]:
    signature = inspect.signature(method, follow_wrapped=False)
    try:
        given = signature.bind(None, *args, **keywords).arguments
    except TypeError:
        run.fail(TypeError)
    parameters = list(signature.parameters.items())[1:]
    return {name: given[name] if name in given else from_python(run, p.default) for name, p in parameters}
