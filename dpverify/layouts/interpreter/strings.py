"""Strings that depend on the sizes. Their characters are not known, so it is only shown that they can be made."""

from __future__ import annotations

import ast
import dataclasses
import re
from collections import OrderedDict
from functools import partial
from string import Formatter
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.layouts.interpreter import attributes, constants, numbers
from dpverify.layouts.interpreter.objects import MISSING, inherited, is_generated, special
from dpverify.layouts.interpreter.run import Run
from dpverify.layouts.interpreter.sequences import unrolled
from dpverify.layouts.interpreter.values import (
    Bound,
    External,
    InstanceDict,
    Opaque,
    Raised,
    Ratio,
    Ref,
    Tuple,
    Unknown,
    Value,
    describe,
    kind_of,
    parts,
)

TEXT = Opaque(str, "the characters of a string that depends on the sizes are not modelled")
_CONTAINERS = (list, dict, OrderedDict, set, frozenset)
_HOOKS = ("__repr__", "__str__", "__format__")
_PERCENT = re.compile(r"%(?:%|[-+ #0]*\d{0,3}(?:\.\d{1,3})?([srdif]))?")
_CONVERSIONS = {"s": str, "r": repr, "a": ascii}


def is_text(value: Value) -> bool:
    return kind_of(value) is str


def printable(run: Run, value: Value, seen: tuple[object, ...] = ()) -> None:
    """Turning the value into text must neither raise nor change anything."""
    for part in parts(value):
        if isinstance(part, Ref) and part.kind in _CONTAINERS:
            if part.cell not in seen:
                printable(run, run.read(part), (*seen, part.cell))
        elif isinstance(part, Unknown):
            raise Unmodelled(part.why)
        elif isinstance(part, Ref | External | Tuple | Raised | Bound | InstanceDict) and not _prints_plainly(part):
            _check_own_text(run, part, seen)


def _check_own_text(run: Run, value: Value, seen: tuple[object, ...]) -> None:
    """An object's own __repr__ and __str__ are interpreted. They may neither raise nor change anything."""

    def text(name: str) -> Value:
        hook = inherited(kind, name)
        if dataclasses.is_dataclass(kind) and is_generated(getattr(hook, "__wrapped__", None)):
            for field in dataclasses.fields(kind) if value not in seen else ():
                printable(run, attributes.find(run, value, field.name), (*seen, value))
            return TEXT
        if getattr(hook, "__objclass__", None) is object:
            return TEXT
        return run.call(method) if name != "__format__" and (method := special(run, value, name)) else None

    kind: Any = kind_of(value)
    with run.within(run.context._replace(catching=True)):
        ways = [way for name in _HOOKS for way in run.explore(partial(text, name))] if kind else []
    if not ways or any(way.jump or way.writes or not is_text(way.value) for way in ways):
        raise Unmodelled(f"turning {describe(value)} into text is not modelled")


def _prints_plainly(value: Value) -> bool:
    if isinstance(value, External) and constants.is_constant(value.obj):
        return True
    if (kind := kind_of(value)) is None:
        return False
    owners = {getattr(inherited(kind, name), "__objclass__", None) for name in _HOOKS}
    return owners <= {object, type, tuple, BaseException, KeyError, AttributeError} and (
        isinstance(value, Tuple | Raised) or owners <= {object, type}
    )


def formatted(run: Run, value: Value, conversion: str | None = None, spec: Value = "") -> Value:
    """One field of an f-string or of str.format."""
    if conversion:
        if conversion not in _CONVERSIONS:
            run.fail(ValueError)
        converted = constants.fold(run, _CONVERSIONS[conversion], value)
        if converted is MISSING:
            printable(run, value)
        value = TEXT if converted is MISSING else converted
    if (result := constants.fold(run, format, value, spec)) is not MISSING:
        return result
    printable(run, value)
    if spec != "":  # whether it suits the value depends on the value's class alone
        kind = float if isinstance(value, Ratio) else kind_of(value)
        if not isinstance(spec, str) or kind not in (int, bool, float, str) or spec.endswith("c"):
            raise Unmodelled("this format specification is not modelled")
        if kind is int and spec[-1] in "eEfFgG%":
            numbers.whole(run, value)
        constants.outcome(run, lambda: format(kind(), spec))
    return TEXT


def joined(pieces: list[Value]) -> Value:
    return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else TEXT


def format_fields(run: Run, template: Value, /, *args: Value, **keywords: Value) -> Value:
    """str.format, for fields that name an argument and nothing more."""
    try:
        fields = [field[1:] for field in Formatter().parse(template) if field[1] is not None]
    except (TypeError, ValueError):
        raise Unmodelled("format() of this string is not modelled") from None
    names = [name or "" for name, _, _ in fields]
    given = {**{str(position): arg for position, arg in enumerate(args)}, **keywords}
    counter = iter(range(len(fields)))
    for name, spec, conversion in fields:
        key = name or str(next(counter))
        is_mixed = "" in names and any(map(str.isdigit, names))
        if is_mixed or key not in given or "{" in (spec or "") or not all(map(str.isidentifier, keywords)):
            raise Unmodelled("format() of this string is not modelled")
        formatted(run, given[key], conversion, spec)
    return TEXT


def _percent(run: Run, template: Value, given: Value) -> Value:
    values = unrolled(given.items) if isinstance(given, Tuple) else [given]
    fields = [field for field in _PERCENT.finditer(template) if field[0] != "%%"] if isinstance(template, str) else None
    if values is None or fields is None or len(values) != len(fields) or not all(field[1] for field in fields):
        raise Unmodelled("% on this string is not modelled")
    for field, value in zip(fields, map(run.force, values), strict=True):
        if field[1] in "sr":
            printable(run, value)
        elif isinstance(value, Term) and field[1] == "f":
            numbers.whole(run, value)
        elif not (isinstance(value, Term | Ratio) or (field[1] == "f" and kind_of(value) is float)):
            raise Unmodelled(f"%{field[1]} of {describe(value)} is not modelled")
    return TEXT


def operate(run: Run, op: type[ast.operator], a: Value, b: Value) -> Value:
    """A binary operator whose left side is a string."""
    if op is ast.Mod:
        return _percent(run, a, b)
    if op is ast.Mult and isinstance(b, Term):
        run.limit(numbers.integer(b), 2**63, numbers.WORDS)
    elif op is not ast.Add or not is_text(b):
        raise Unmodelled(f"{op.__name__} of str and {describe(b)} is not modelled")
    return TEXT
