"""Models of copy, for containers and for objects that do not say how they are to be copied."""

from __future__ import annotations

import copyreg
import enum
from types import FunctionType, SimpleNamespace

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.layouts.interpreter import constants, instances
from dpverify.layouts.interpreter.equality import may_be_one
from dpverify.layouts.interpreter.iteration import is_a, is_set, pairs_of
from dpverify.layouts.interpreter.merging import merge
from dpverify.layouts.interpreter.objects import MISSING, from_python, inherited, special
from dpverify.layouts.interpreter.run import Models, Run
from dpverify.layouts.interpreter.sequences import mapped
from dpverify.layouts.interpreter.values import (
    UNBOUND,
    Choice,
    External,
    Numeral,
    One,
    RangeValue,
    Ratio,
    Ref,
    Tuple,
    Value,
    describe,
    kind_of,
)

_HOOKS = "__copy__ __deepcopy__ __reduce__ __reduce_ex__ __getstate__ __setstate__ __getnewargs__ __getnewargs_ex__"
_OTHERS = "__new__ __getattr__ __slots__"


def _is_atom(value: Value) -> bool:
    """Whether a copy of it is the thing itself."""
    if isinstance(value, External):
        is_member = isinstance(value.obj, enum.Enum) and constants.is_constant(value.obj)
        return is_member or type(value.obj) is FunctionType or isinstance(value.obj, type)
    return value is None or isinstance(value, Term | str | float | Numeral | Ratio | RangeValue)


def _is_container(value: Value) -> bool:
    return is_a(value, list) or is_a(value, dict) or is_a(value, set)


def _state(run: Run, value: Value) -> tuple[Ref, dict[str, Value]]:
    """An empty instance of the same class, and the attributes to give it."""
    kind = kind_of(value)
    if kind is None or not isinstance(value, Ref | External) or kind in copyreg.dispatch_table or is_set(value):
        raise Unmodelled(f"copying {describe(value)} is not modelled")
    hooks = (inherited(kind, name) is not inherited(object, name) for name in f"{_HOOKS} {_OTHERS}".split())
    if kind is not SimpleNamespace and any(hooks):
        raise Unmodelled(f"copying {describe(value)} is not modelled")
    if run.context.in_generator:  # whoever consumes it may yet give the object a new attribute
        raise Unmodelled("copying an object in a generator is not modelled")
    copy = instances.allocate(run, kind, inherited(kind, "__new__"))
    if isinstance(value, External):
        state = {name: from_python(run, part) for name, part in getattr(value.obj, "__dict__", {}).items()}
    else:
        state = {name: run.read(value.attribute(name)) for name in value.cell.attributes}
    if state.keys() & _HOOKS.split():
        raise Unmodelled(f"copying {describe(value)} is not modelled")
    return copy, state


def _contents(run: Run, container: Ref) -> Value:
    return pairs_of(run, container) if is_a(container, dict) else run.force(run.read(container))


def _copy(run: Run, value: Value, /) -> Value:
    if _is_atom(value) or (isinstance(value, Tuple) and value.kind is tuple):
        return value
    if _is_container(value):
        return run.new(value.kind, _contents(run, value))
    if method := special(run, value, "__copy__"):
        return run.call(method)
    copy, state = _state(run, value)
    for name, part in state.items():
        run.write(copy.attribute(name), part)
    return copy


def _deepcopy(run: Run, whole: Value, /) -> Value:
    made: dict[Ref | External, Ref] = {}

    def shared(value: Value) -> Value:
        """For any number of elements, of which it is not known which are one object."""
        if isinstance(value, Tuple) and value.kind is tuple:
            return Tuple(mapped(value.items, shared))
        if not _is_atom(value):
            raise Unmodelled(f"a deep copy of any number of {describe(value)} is not modelled")
        return value

    def elements(items: Value) -> Value:
        return mapped(items, copied if all(isinstance(node, One) for node in items) else shared)

    def copied(value: Value) -> Value:
        if isinstance(value, Choice):
            return merge(value.condition, copied(value.yes), copied(value.no))
        if value is UNBOUND or _is_atom(value):
            return value
        if isinstance(value, Tuple) and value.kind is tuple:
            return Tuple(elements(value.items))
        if not isinstance(value, Ref | External):
            raise Unmodelled(f"a deep copy of {describe(value)} is not modelled")
        if (copy := made.get(value, MISSING)) is not MISSING:
            return copy
        if isinstance(value, Ref) and any(may_be_one(value, old) for old in made if isinstance(old, Ref)):
            raise Unmodelled("a deep copy of things that may be one object is not modelled")
        if isinstance(value, Ref) and _is_container(value):
            copy = made[value] = run.new(value.kind, ())
            run.write(copy, elements(_contents(run, value)))
            return copy
        made[value], state = _state(run, value)
        for name, part in state.items():
            run.write(made[value].attribute(name), copied(part))
        return made[value]

    return copied(whole)


MODELS: Models = {"copy.copy": _copy, "copy.deepcopy": _deepcopy}
