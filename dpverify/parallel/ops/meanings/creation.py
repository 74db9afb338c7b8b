"""Operations that make a tensor from sizes and numbers. Their keywords say only where it lies, and its dtype."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.expressions import Index
from dpverify.parallel.ops.meanings.arrays import Array, Meaning, Shape, Step, same
from dpverify.parallel.ops.meanings.elementwise import converted


def _sized(step: Step, size: Sequence[Index]) -> Shape:
    for each in size:
        step.need(each >= 0)
    return tuple(size)


def _filled(step: Step, size: Sequence[Index], value: Any) -> Array:
    if value is None:
        return step.unknown(_sized(step, size))
    return step.expanded(converted(value, step.dtype), _sized(step, size))


def _family(name: str, *value: Any) -> dict[str, Meaning]:
    """zeros, zeros_like and new_zeros, for example. Without a value, it is their next argument."""
    return {
        name: lambda step, size, *given, **_: _filled(step, size, *value, *given),
        f"{name}_like": lambda step, x, *given, **_: _filled(step, x.shape, *value, *given),
        f"new_{name}": lambda step, x, size, *given, **_: _filled(step, size, *value, *given),
    }


def _arange(step: Step, *bounds: Any, **_: Any) -> Array:
    start, end, stride = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not all(isinstance(each, int | Term) for each in (start, end, stride)):
        if any(isinstance(each, Term | ex.Expr) for each in bounds):
            raise Unmodelled("arange is modelled for constants and sizes alone")
        shape = step.observed(0).shape
        return (
            step.observed(0)
            if not step.dtype.is_floating_point
            else Array(shape, lambda at: start + ex.lift(stride) * at[0])
        )
    span, size = (end - start, stride) if step.holds(stride > 0) else (start - end, -stride)
    step.need(size > 0)
    step.need(span >= 0)
    return Array([(span + size - 1) // size], lambda at: ex.lift(start + at[0] * stride))


def _eye(step: Step, rows: Index, columns: Index | None = None, **_: Any) -> Array:
    return Array(_sized(step, (rows, rows if columns is None else columns)), lambda at: ex.lift(same(*at)))


def _strided(make: Callable[..., Array]) -> Meaning:
    def meaning(step: Step, *args: Any, **_: Any) -> Array:
        return make(step, args[-2], None)

    return meaning


MEANINGS: Mapping[str, Meaning] = {
    **_family("zeros", 0),
    **_family("ones", 1),
    **_family("full"),
    **_family("empty", None),
    "empty_strided": _strided(_filled),
    "new_empty_strided": _strided(_filled),
    "scalar_tensor": lambda step, value, **_: _filled(step, (), value),
    "arange": _arange,
    "eye": _eye,
}
