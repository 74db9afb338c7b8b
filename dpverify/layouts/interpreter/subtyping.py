"""Which classes a value belongs to: the meaning of isinstance and issubclass."""

from __future__ import annotations

import functools
import typing
from abc import ABCMeta
from collections import defaultdict
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, GeneratorType, MethodType, UnionType
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import FALSE, TRUE, Term, truth
from dpverify.layouts.interpreter import arrays, attributes
from dpverify.layouts.interpreter.equality import is_true
from dpverify.layouts.interpreter.iteration import is_a
from dpverify.layouts.interpreter.objects import MISSING, inherited, is_builtin, special
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.values import (
    Array,
    Bound,
    Closure,
    DefaultDict,
    External,
    InstanceDict,
    Ratio,
    Stream,
    Tuple,
    Value,
    describe,
    kind_of,
    known,
)

_SUBCLASS_CHECKS = {vars(type)["__subclasscheck__"], vars(ABCMeta)["__subclasscheck__"]}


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
