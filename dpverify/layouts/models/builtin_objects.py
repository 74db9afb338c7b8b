"""Models of the built-in functions and methods that deal with attributes and classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import TRUE, Term, truth
from dpverify.layouts.interpreter import attributes, instances, modelled, subtyping
from dpverify.layouts.interpreter.iteration import unpack
from dpverify.layouts.interpreter.objects import MISSING, inherited, is_builtin
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.values import (
    Bound,
    Closure,
    External,
    InstanceDict,
    Raised,
    Ref,
    Value,
    describe,
    kind_of,
    known,
)
from dpverify.layouts.models.builtin_types import pairs_from


def _name(name: Value) -> str:
    known(name)
    if not isinstance(name, str):
        raise Unmodelled(f"{describe(name)} as the name of an attribute is not modelled")
    return name


def _getattr(run: Run, owner: Value, name: Value, default: Value = MISSING, /) -> Value:
    if default is MISSING:
        return modelled.attribute(run, owner, _name(name))
    if kind_of(owner) is None and modelled.method(run, owner, _name(name)) is MISSING and _lacks(run, owner, name):
        return default
    found = attributes.unless_missing(run, lambda: modelled.attribute(run, owner, _name(name)))
    return default if (found := run.force(found)) is MISSING else found


def _lacks(run: Run, owner: Value, name: str) -> bool:
    """For a value whose class is not known exactly. A function may have any attribute."""
    if isinstance(owner, Closure | Bound) or name.startswith("_"):
        return False
    return not any(hasattr(kind, name) for kind in subtyping.possible_classes(run, owner))


def _hasattr(run: Run, owner: Value, name: Value, /) -> Term:
    kind = kind_of(owner)
    is_plain = kind and is_builtin(kind) and not isinstance(owner, External | Raised)
    if kind and is_plain and inherited(kind, _name(name)) is not MISSING:  # even if what it holds is not modelled
        return TRUE
    absent = External(object())
    return truth(_getattr(run, owner, name, absent) is not absent)


def _vars(run: Run, owner: Value, /) -> Value:
    if not isinstance(table := attributes.find(run, owner, "__dict__"), InstanceDict):
        raise Unmodelled(f"vars() of {describe(owner)} is not modelled")
    return table


def _entry(run: Run, table: InstanceDict, name: Value, default: Value = None, /) -> Value:
    return default if (found := attributes.entry(run, table, name)) is MISSING else found


def _update(run: Run, table: InstanceDict, other: Value = MISSING, /, **keywords: Value) -> None:
    if (pairs := unrolled(pairs_from(run, other, keywords))) is None:
        raise Unmodelled("giving an object any number of attributes is not modelled")
    for pair in pairs:
        name, value = unpack(run, run.force(pair), 2)
        attributes.set_entry(run, table, run.force(name), value)


def _type(run: Run, value: Value, /) -> External:
    kind, *others = subtyping.possible_classes(run, value)
    if others:
        raise Unmodelled(f"type() of {describe(value)} is not modelled")
    return External(kind)


def _callable(run: Run, value: Value, /) -> Term:
    return subtyping.inherits(run, value, object, lambda _, kind: inherited(kind, "__call__") is not MISSING)


def _class(value: Value) -> Any:
    if not (isinstance(value, External) and isinstance(value.obj, type)):
        raise Unmodelled(f"{describe(value)} in place of a class is not modelled")
    return value.obj


def _new(run: Run, kind: Value, /) -> Ref:
    return instances.allocate(run, _class(kind), object.__new__)


def _store(run: Run, target: Value, name: Value, value: Value, /) -> None:
    attributes.store(run, target, _name(name), value)


def _get(run: Run, found: Value, instance: Value, _owner: Value = None, /) -> Value:
    if kind_of(found) is not property or instance is None or (kind := kind_of(instance)) is None:
        raise Unmodelled("this use of a property is not modelled")
    return attributes.described(run, found.obj, instance, kind)


def _instance_check(test: Callable[[Any, type], bool]) -> Callable[[Run, Value, Value], Term]:
    return lambda run, kind, value, /: subtyping.inherits(run, value, _class(kind), test)


MODELS: Models = {
    "builtins.getattr": _getattr,
    "builtins.hasattr": _hasattr,
    "builtins.setattr": lambda run, target, name, value, /: attributes.assign(run, target, _name(name), value),
    "builtins.delattr": lambda run, target, name, /: attributes.delete(run, target, _name(name)),
    "builtins.vars": _vars,
    "builtins.type": _type,
    "builtins.callable": _callable,
    "builtins.isinstance": lambda run, value, classes, /: subtyping.is_instance(run, value, classes),
    "builtins.issubclass": lambda run, kind, classes, /: subtyping.is_subclass(run, kind, classes),
    "builtins.object.__new__": _new,
    "object:__init__": lambda run, instance, /: None,
    "object:__setattr__": _store,
    "property:__get__": _get,
    "type:__call__": lambda run, kind, /, *args, **named: instances.instantiate(run, _class(kind), *args, **named),
    "type:__instancecheck__": _instance_check(type.__subclasscheck__),
    "abc.ABCMeta.__instancecheck__": _instance_check(lambda parent, kind: issubclass(kind, parent)),
    "vars:get": _entry,
    "vars:update": _update,
}
