"""Operators on complex numbers, as operators on their real and imaginary parts."""

from __future__ import annotations

from collections.abc import Mapping
from operator import neg
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.parallel.algebra.expressions import apply
from dpverify.parallel.capture.recording.events import each
from dpverify.parallel.equivalence.lowerings.step import Lowering, Step, same
from dpverify.parallel.equivalence.values import tensors
from dpverify.parallel.equivalence.values.tensors import Complex, Tensor

# These treat both parts alike, if all their tensors are complex and all their numbers are real.
_PART_BY_PART = frozenset(
    "add.Tensor sub.Tensor neg clone copy _to_copy cat stack repeat sum slice_backward select_backward index_select "  # noqa: SIM905
    "index.Tensor zero zeros zeros_like new_zeros".split()
)


def _parts(step: Step, value: Any) -> Complex:
    if isinstance(value, Complex):
        return value
    if isinstance(value, Tensor):
        return Complex(value, tensors.zeros(value.shape))
    return Complex(step.map(same, value.real), step.map(same, value.imag))


def _mul(step: Step, a: Any, b: Any) -> Complex:
    parts = *_parts(step, a), *_parts(step, b)
    step.require_finite("a product of complex numbers", *parts)
    return Complex(
        step.map(lambda a, b, c, d: a * c - b * d, *parts), step.map(lambda a, b, c, d: a * d + b * c, *parts)
    )


def _conjugate(step: Step, z: Complex | Tensor) -> Complex | Tensor:
    return Complex(z.real, step.map(neg, z.imag)) if isinstance(z, Complex) else z


def _polar(step: Step, length: Tensor, angle: Tensor) -> Complex:
    step.require_finite("a complex number in polar form", length, angle)
    return Complex(
        *(step.map(lambda r, phi, name=name: r * apply(name, phi), length, angle) for name in ("cos", "sin"))
    )


LOWERINGS: Mapping[str, Lowering] = {
    "polar": _polar,
    "complex": lambda step, real, imag: Complex(real, imag),
    "conj_physical": _conjugate,
    "_conj_physical": _conjugate,
}


def lower(name: str, real: Lowering, step: Step, *args: Any, **options: Any) -> Complex:
    """For an operator with a complex argument or output. `real` is its lowering for real numbers."""
    short = name.partition(".")[0]
    if short in LOWERINGS:
        return real(step, *args, **options)  # type: ignore[no-any-return]
    if short == "mul" and step.output.dtype.is_complex:
        return _mul(step, *args)
    values = [args[0], args[1]] if short in ("add", "sub", "copy") else []
    mixed = any(not isinstance(value, Complex) for value in values) or isinstance(options.get("alpha"), complex)
    if mixed or _PART_BY_PART.isdisjoint((name, short)) or not step.output.dtype.is_complex:
        raise Unmodelled(f"aten::{name} is not modelled on these complex numbers")
    if short in ("add", "sub"):  # the kernel multiplies the second by alpha as a complex number, even by 1
        step.require_finite("a sum of complex numbers", *args[1])
    of_reals = Step(step.table, [step.output._replace(dtype=step.output.dtype.to_real())], step.require)

    def part(at: int) -> Tensor:
        def taken(value: Any) -> Any:
            if isinstance(value, Tensor) and not short.startswith("index"):  # a real one, which becomes complex
                return tensors.zeros(value.shape)._replace(dtype=value.dtype) if at else value
            return value[at] if isinstance(value, Complex) else value

        return real(of_reals, *each(taken, list(args)), **options)  # type: ignore[no-any-return]

    return Complex(part(0), part(1))
