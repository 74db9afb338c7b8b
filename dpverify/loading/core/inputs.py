"""`dv.reals`, `dv.integers`, `dv.booleans` and `dv.module`: inputs whose elements are unknown."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from dpverify.base.errors import InputError
from dpverify.loading.core.expressions import Expression

Kind: TypeAlias = Literal["reals", "integers", "booleans"]

# The types that each kind of input may have, by their names in torch. The first is the default.
DTYPES: Mapping[Kind, tuple[str, ...]] = {
    "reals": ("float32", "float64", "float16", "bfloat16"),
    "integers": ("int64", "int32", "int16", "int8", "uint8"),
    "booleans": ("bool",),
}


@dataclass(frozen=True)
class Input:
    kind: Kind
    shape: tuple[Expression, ...]
    dtype: str  # its name in torch, such as "float32"
    low: Expression | None = None
    high: Expression | None = None  # excluded
    finite: bool = True  # False if reals may be NaN or infinite too
    scale: float = 1.0  # a power of two, by which samples are multiplied; it claims nothing

    @property
    def shape_names(self) -> frozenset[str]:
        """The sizes that its shape mentions."""
        return frozenset().union(*(size.names for size in self.shape))

    @property
    def names(self) -> frozenset[str]:
        """The sizes that its shape and its bounds mention."""
        return self.shape_names.union(*(bound.names for bound in (self.low, self.high) if bound))

    def require_names(self, name: str, known: Collection[str]) -> None:
        """Raises InputError if this input, called `name`, mentions a size that is not known."""
        if unknown := sorted(self.names.difference(known)):
            others = f"the sizes are {', '.join(known)}" if known else "there are no sizes"
            raise InputError(f"{name} mentions {unknown[0]!r}, but {others}; give it a range in over=")

    def shape_at(self, sizes: Mapping[str, Any]) -> tuple[Any, ...]:
        """Its shape, given an int or a Term for each size. A negative int is an InputError."""
        shape = tuple(size.evaluate(sizes) for size in self.shape)
        for size, value in zip(self.shape, shape, strict=True):
            if isinstance(value, int) and value < 0:
                at = ", ".join(f"{name}={sizes[name]}" for name in sorted(size.names))
                raise InputError(f"the size {size.text!r} is {value} at {at}, and a size cannot be negative")
        return shape

    def bounds_at(self, sizes: Mapping[str, Any]) -> tuple[Any, Any]:
        """(low, high), each None if it was not given. For reals, one that is not whole is a Fraction."""
        return self.low and self.low.evaluate(sizes), self.high and self.high.evaluate(sizes)


@dataclass(frozen=True)
class ModuleInput:
    build: Callable[..., Any]


def module(build: Callable[..., Any]) -> ModuleInput:
    """The nn.Module that `build` returns, with any reals in its parameters: the same on each rank and in the reference.

    Tied parameters stay tied, and buffers are as `build` left them. `build` may take sizes by name. It is called in
    each process, and no memory is allocated for the parameters that it makes.
    """
    if not callable(build):
        raise InputError(f"dv.module takes a function or a class that builds the module, not {build!r:.60}")
    if any(kind.__module__ == "torch.nn.modules.module" for kind in type(build).__mro__):
        name = type(build).__name__
        raise InputError(
            f"dv.module takes a function that builds the module, such as lambda: {name}(...), not a {name}"
        )
    return ModuleInput(build)


def reals(
    *shape: int | str,
    dtype: object = None,
    low: float | str | None = None,
    high: float | str | None = None,
    finite: bool = True,
) -> Input:
    """Any real numbers from `low` up to but excluding `high`, as float32 unless `dtype` says otherwise.

    A size or a bound is a number, or an expression such as "2*k + 1". With finite=False, NaN and the infinities too.
    """
    if not isinstance(finite, bool):
        raise InputError(f"dv.reals: finite must be True or False, not {finite!r}")
    return _input("reals", shape, dtype, low, high, finite)


def integers(
    *shape: int | str, dtype: object = None, low: int | str | None = None, high: int | str | None = None
) -> Input:
    """Any integers from `low` up to but excluding `high`, as int64 unless `dtype` says otherwise.

    A size or a bound is a number, or an expression such as "2*k + 1". In `over=` it is a list of Python's integers.
    """
    return _input("integers", shape, dtype, low, high)


def booleans(*shape: int | str) -> Input:
    """Any booleans. A size is a number, or an expression such as "2*k + 1"."""
    return _input("booleans", shape, None, None, None)


def _input(
    kind: Kind, shape: tuple[object, ...], dtype: object, low: object, high: object, finite: bool = True
) -> Input:
    whole = kind != "reals"
    try:
        made = Input(
            kind,
            tuple(Expression.parse(size, "a size") for size in shape),
            _dtype_name(kind, dtype),
            None if low is None else Expression.parse(low, "low", whole=whole),
            None if high is None else Expression.parse(high, "high", whole=whole),
            finite,
        )
        for size in made.shape:
            if not size.names and size.evaluate({}) < 0:
                raise InputError(f"a size cannot be {size}")
        least, end = (None if not bound or bound.names else bound.evaluate({}) for bound in (made.low, made.high))
        if least is not None and end is not None and least >= end:
            raise InputError(f"no value lies from low={made.low} up to but excluding high={made.high}")
    except InputError as error:
        raise InputError(f"dv.{kind}: {error.cause}") from None
    return made


def _dtype_name(kind: Kind, dtype: object) -> str:
    """A dtype of torch or NumPy, or its name, is known by its text, so that neither library is imported."""
    name = DTYPES[kind][0] if dtype is None else getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if name not in DTYPES[kind]:
        raise InputError(f"dtype must be one of {', '.join(DTYPES[kind])}, not {dtype!r:.60}")
    return name
