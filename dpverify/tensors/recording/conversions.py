"""Stand-ins for float(), int(), type(), len() and `math`, which Python does not let a symbolic number pass through.

A module gets the first two only once they have pinned a number there, since they cannot serve as a dtype.
"""

from __future__ import annotations

import builtins
import math
import types
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from dpverify.tensors.algebra import expressions as ex
from dpverify.tensors.recording.numbers import Node, Number, number


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, torch.Tensor) and value.numel() == 1 else value


class _Like(type):
    """The class of a class that acts as a built-in one, but for calls."""

    real: type
    call: Callable[..., Any]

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


def stand_in(namespace: dict[str, Any], converts: bool) -> None:
    """Gives a module its `type`; and if it `converts` numbers, the rest."""
    kinds = {float: _like(float, _float), int: _like(int, _int)} if converts else {}

    def type_of(value: Any) -> Any:
        kind = value.__class__ if isinstance(value, Number) else type(value)
        return kinds.get(kind, kind) if kind is int or kind is float else kind

    for real, made in {**kinds, type: _like(type, type_of)}.items():
        namespace.setdefault(real.__name__, made)
    if converts:
        module = types.ModuleType("math")
        vars(module).update({**vars(math), **_MATH})
        replacements = {id(math): module, **{id(getattr(math, name)): made for name, made in _MATH.items()}}
        namespace.update(
            {name: replacements[id(value)] for name, value in namespace.items() if id(value) in replacements}
        )


def symbolic_lengths() -> None:
    """len() must give an int, so it is replaced by a function that may give a size."""
    real, kind = builtins.len, torch.Tensor

    def length(value: Any) -> Any:
        return value.__len__() if isinstance(value, kind) else real(value)

    builtins.len = length
