"""Stand-ins for float(), int(), type(), len(), max(), min() and `math`, which a symbolic number cannot pass through.

A module gets the first two only once they have pinned a number there, since they cannot serve as a dtype.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import math
import os
import types
from collections.abc import Callable, Mapping
from functools import cache, partial
from types import FrameType
from typing import Any

import torch

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.capture.ranks.patching import OURS, TORCH
from dpverify.parallel.capture.recording import printing
from dpverify.parallel.capture.recording.nodes import Node
from dpverify.parallel.capture.recording.numbers import Number, holds_number, number

_ASKING = frozenset(("type", "SymInt", "SymFloat"))
_STANDARD = os.path.dirname(os.__file__) + os.sep


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, torch.Tensor) and value.numel() == 1 else value


class _Like(type):
    """The class of a class that acts as a built-in one, but for calls."""

    real: type
    call: Callable[..., Any]

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        if bases:  # a class that derives from a stand-in gets the built-in one
            return type(name, tuple(base.real if isinstance(base, _Like) else base for base in bases), members)
        return super().__new__(cls, name, bases, members)

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls.call(args[0]) if len(args) == 1 and not kwargs else cls.real(*args, **kwargs)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls.real)

    def __subclasscheck__(cls, kind: type) -> bool:
        return issubclass(getattr(kind, "real") if isinstance(kind, _Like) else kind, cls.real)  # noqa: B009

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.real

    def __hash__(cls) -> int:
        return hash(cls.real)

    def __getitem__(cls, parameters: Any) -> Any:
        return cls.real[parameters]  # type: ignore[index]

    def __or__(cls, other: Any) -> Any:
        return cls.real | other

    def __ror__(cls, other: Any) -> Any:
        return other | cls.real

    def __getattr__(cls, name: str) -> Any:
        if name in ("dtype", "__numpy_dtype__"):
            raise TypeError("a stand-in for a built-in type is no dtype")
        return getattr(cls.real, name)


def _like(real: type, call: Callable[[Any], Any]) -> Any:
    return _Like(real.__name__, (), {"real": real, "call": staticmethod(call)})


def _float(value: Any) -> Any:
    value = _scalar(value)
    return number(value.node.sym_float()) if isinstance(value, Number) else float(value)


def _int(value: Any) -> Any:
    value = _scalar(value)
    return number(value.node.trunc()) if isinstance(value, Number) else int(value)


def _function(name: str, meaning: Callable[[ex.Expr], ex.Expr], outside: str | None, value: Any, *more: Any) -> Any:
    """`outside` is the comparison with 0 at which Python raises."""
    real, value = getattr(math, name), _scalar(value)
    if more or not isinstance(value, Number):
        return real(value, *more)
    node = value.node
    if outside and node.test(outside, 0):
        raise ValueError("math domain error")
    return number(
        Node(
            node.tape, real(node.value if not outside or node.value > 0 else 1 - (outside == "lt")), meaning(node.expr)
        )
    )


_MATH: Mapping[str, Callable[..., Any]] = {
    "sqrt": partial(_function, "sqrt", partial(ex.apply, "sqrt"), "lt"),
    "log": partial(_function, "log", partial(ex.apply, "log"), "le"),
    "exp": partial(_function, "exp", partial(ex.apply, "exp"), None),
    "fabs": partial(_function, "fabs", partial(ex.apply, "abs"), None),
    "isnan": partial(_function, "isnan", ex.is_nan, None),
    "isinf": partial(_function, "isinf", ex.is_infinite, None),
    "isfinite": partial(_function, "isfinite", ex.is_finite, None),
}


def _extreme(real: Callable[..., Any], meaning: Callable[..., ex.Expr], *args: Any, **kwargs: Any) -> Any:
    """With no branch on data. Python keeps the first of two if either is NaN, and each keeps its type."""
    nodes = [each.node for each in args if issubclass(type(each), Number)]
    if not any(isinstance(node.meaning, ex.Expr) for node in nodes) or kwargs or len(args) < 2:
        return real(*args, **kwargs)
    if {each.__class__ for each in args} not in ({float}, {int}):
        return real(*args)
    first, *others = (each.node if issubclass(type(each), Number) else nodes[0].of(each) for each in args)
    for other in others:
        either = meaning([first.expr, ex.choose(ex.is_nan(other.expr), first.expr, other.expr)])
        first = Node(first.tape, real(first.value, other.value), either)
    return number(first)


_EXTREMES = {"max": partial(_extreme, max, ex.maximum), "min": partial(_extreme, min, ex.minimum)}


def _isinstance(value: Any, kinds: Any) -> bool:
    return isinstance(value.node.value if issubclass(type(value), Number) else value, kinds)


@cache
def _only_called(file: str | None) -> list[type]:
    """Which of float and int the file's functions never keep or pass on, where `is` could tell a stand-in apart."""
    tree = printing.tree_of(file or "")
    harmless: set[ast.AST] = set()
    for node in ast.walk(tree):
        parts = [getattr(node, name, None) for name in ("annotation", "returns", "cls")]
        match node:
            case ast.Call(func=ast.Name(id="isinstance" | "issubclass"), args=[_, kinds]):
                parts.append(kinds)
            case ast.Call(func=ast.Name(id="map"), args=[ast.Name() as name, *_]):
                parts.append(name)
            case ast.Call(func=ast.Name() as name) | ast.Attribute(value=ast.Name() as name):
                parts.append(name)
            case ast.Compare(left=ast.Call(func=ast.Name(id="type")), comparators=kinds):
                parts += kinds
        harmless.update(each for part in parts if part for each in ast.walk(part))
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    kept = {n.id for each in functions for n in ast.walk(each) if isinstance(n, ast.Name) and n not in harmless}
    return [kind for kind in (float, int) if functions and kind.__name__ not in kept]


def _type(value: Any) -> Any:
    return value.__class__ if issubclass(type(value), (Number, torch.Tensor)) else type(value)


_CALLED: Mapping[int, Any] = {id(float): _float, id(int): _int, id(type): _type, id(isinstance): _isinstance} | {
    id(getattr(builtins, name)): made for name, made in _EXTREMES.items()
}


def in_place_of(function: Any) -> Any:
    """What to call for a built-in function, where no module's names can be changed."""
    return _CALLED.get(id(function), function)


def stand_in_for(frame: FrameType) -> None:
    """For a function that asks about types, in a module that was imported late or is a library's."""
    code = frame.f_code
    if _ASKING.isdisjoint(code.co_names) or frame.f_globals.get("isinstance") is _isinstance:
        return
    library = "-packages" + os.sep in code.co_filename
    trusted = code.co_filename.startswith((TORCH, OURS, "<frozen") + (_STANDARD,) * (not library))
    if code.co_flags & inspect.CO_OPTIMIZED and not trusted and (not library or holds_number(frame)):
        stand_in(frame.f_globals, False)


def stand_in(namespace: dict[str, Any], converts: bool) -> None:
    """Gives a module its `type` and `isinstance`; and if it `converts` numbers, the rest."""
    converted = _only_called(namespace.get("__file__")) if converts else ()
    kinds = {kind: _like(kind, _float if kind is float else _int) for kind in converted}

    def type_of(value: Any) -> Any:
        kind = _type(value)
        return kinds.get(kind, kind) if kind is int or kind is float or kind is type else kind

    kinds[type] = _like(type, type_of)
    for real, made in kinds.items():
        if real.__name__ not in namespace or type(namespace[real.__name__]) is _Like:
            namespace[real.__name__] = made
    namespace.setdefault("isinstance", _isinstance)
    if converts:
        namespace.update({name: made for name, made in _EXTREMES.items() if name not in namespace})
        module = types.ModuleType("math")
        vars(module).update({**vars(math), **_MATH})
        replacements = {id(math): module, **{id(getattr(math, name)): made for name, made in _MATH.items()}}
        namespace.update(
            {name: replacements[id(value)] for name, value in namespace.items() if id(value) in replacements}
        )


def taking_extremes(frame: FrameType) -> list[str]:
    """Given a frame of ours that branches on data: the module that it runs for, if that may be in max() or min()."""
    while frame.f_back and frame.f_code.co_filename.startswith(OURS):
        frame = frame.f_back
    return [] if _EXTREMES.keys().isdisjoint(frame.f_code.co_names) else [frame.f_globals.get("__name__", "")]


def symbolic_lengths() -> None:
    """len() must give an int, so it is replaced by a function that may give a size."""
    real, kind = builtins.len, torch.Tensor

    def length(value: Any) -> Any:
        return value.__len__() if isinstance(value, kind) else real(value)

    builtins.len = length
