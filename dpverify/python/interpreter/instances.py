"""Making instances of classes, and telling which classes a value belongs to."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import typing
from abc import ABCMeta
from collections import defaultdict
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, GeneratorType, MethodType, SimpleNamespace, UnionType
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, Term, truth
from dpverify.python.interpreter import arrays, attributes, constants
from dpverify.python.interpreter.containers import is_true
from dpverify.python.interpreter.iteration import is_a
from dpverify.python.interpreter.objects import (
    MISSING,
    from_python,
    inherited,
    is_builtin,
    is_generated,
    is_named_tuple,
    special,
)
from dpverify.python.interpreter.run import Run
from dpverify.python.interpreter.sequences import unrolled
from dpverify.python.interpreter.strings import printable
from dpverify.python.interpreter.values import (
    Array,
    Bound,
    Closure,
    DefaultDict,
    External,
    InstanceDict,
    Raised,
    Ratio,
    Ref,
    Stream,
    Tuple,
    Value,
    describe,
    kind_of,
    known,
    listed,
    parts,
)

# Exceptions that look at their arguments, and may refuse them or change their own class.
_FUSSY = (OSError, UnicodeError, SyntaxError, BaseExceptionGroup)
_SUBCLASS_CHECKS = {vars(type)["__subclasscheck__"], vars(ABCMeta)["__subclasscheck__"]}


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
    if "__dataclass_fields__" not in vars(owner) or given.keys() - {field.name for field in fields}:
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
        run.call(run.force(attributes.find(run, instance, "__post_init__")))


def _arguments(run: Run, method: FunctionType, args: tuple[Value, ...], keywords: dict[str, Value]) -> dict[str, Value]:
    signature = inspect.signature(method, follow_wrapped=False)
    try:
        given = signature.bind(None, *args, **keywords).arguments
    except TypeError:
        run.fail(TypeError)
    parameters = list(signature.parameters.items())[1:]
    return {name: given[name] if name in given else from_python(run, p.default) for name, p in parameters}


def possible_classes(run: Run, value: Value) -> tuple[type, ...]:
    """The value's class or, where that is not known, classes that stand for all that it may be."""
    if kind := kind_of(value):
        return (kind,)
    if isinstance(value, Array) and (kind := arrays.class_of(value)):
        return (kind,)
    if is_a(value, Stream):
        return GeneratorType, map
    if isinstance(value, Ratio) and not run.findings.numpy:
        return (float,)
    known(value)
    stand_ins: dict[type, tuple[type, ...]] = {
        Closure: (FunctionType, BuiltinFunctionType),
        Bound: (MethodType, BuiltinFunctionType, functools.partial),
        DefaultDict: (defaultdict,),
        InstanceDict: (dict,),
    }
    if type(value) not in stand_ins:
        raise Unmodelled(f"asking for the class of {describe(value)} is not modelled")
    return stand_ins[type(value)]


def _options(run: Run, classes: Value) -> list[type]:
    """The classes in the second argument of isinstance or issubclass."""
    if isinstance(classes, Tuple) and (plain := unrolled(classes.items)) is not None:
        return [option for part in plain for option in _options(run, run.force(part))]
    obj = classes.obj if isinstance(classes, External) else MISSING
    if isinstance(obj, UnionType):
        return [option for part in obj.__args__ for option in _options(run, External(part))]
    if type(obj) in (type(typing.Iterable), type(typing.Callable), type(typing.Tuple)):  # noqa: UP006
        return [obj.__origin__]
    if not isinstance(obj, type):
        raise Unmodelled(f"{describe(classes)} in place of a class is not modelled")
    return [obj]


def is_instance(run: Run, value: Value, classes: Value) -> Term:
    for option in _options(run, classes):
        if kind_of(value) is option:
            return TRUE
        if check := special(run, External(option), "__instancecheck__"):
            answer = is_true(run, run.call(check, value))
        elif attributes.is_ordinary(inherited(type(option), "__instancecheck__")):
            answer = inherits(run, value, option, type.__subclasscheck__)
        else:
            raise Unmodelled(f"isinstance() with {option.__qualname__} is not modelled")
        if run.decide(answer):
            return TRUE
    return FALSE


def inherits(run: Run, value: Value, parent: type, test: Callable[[Any, type], bool]) -> Term:
    """test(parent, the value's class), which must be the same for each class that the value may have."""
    classes = possible_classes(run, value)
    answers = {test(parent, kind) for kind in classes}
    is_proxy = any(
        inherited(kind, "__class__") is not vars(object)["__class__"]
        or isinstance(inherited(kind, "__getattribute__"), FunctionType)
        for kind in classes
    )
    if len(answers) > 1 or is_proxy or (is_a(value, Stream) and is_builtin(parent) and hasattr(parent, "__next__")):
        raise Unmodelled(f"this isinstance() of {describe(value)} is not modelled")
    return truth(answers.pop())


def is_subclass(run: Run, kind: Value, classes: Value) -> Term:
    options = _options(run, classes)
    checks = {inherited(type(option), "__subclasscheck__") for option in options}
    if not (isinstance(kind, External) and isinstance(kind.obj, type)) or checks - _SUBCLASS_CHECKS:
        raise Unmodelled(f"this issubclass() of {describe(kind)} is not modelled")
    return truth(issubclass(kind.obj, tuple(options)))
