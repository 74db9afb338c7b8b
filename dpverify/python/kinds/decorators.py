"""The three decorators. Each records what a function promises and hands the function back untouched."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, TypeAlias, TypeVar, overload

from dpverify.base.errors import InputError
from dpverify.python.core.declarations import Declaration, Function, Mean, Optimizer, Partition
from dpverify.python.core.keywords import fields_of
from dpverify.python.core.registry import register

Sizes: TypeAlias = str | int | range
F = TypeVar("F", bound=Function)


@overload
def partition(function: F, /) -> F: ...
@overload
def partition(
    *,
    k: Sizes | None = None,
    owners: Sizes | None = None,
    over: Mapping[str, Sizes] | None = None,
    requires: Function | None = None,
    allow_repeats: bool = False,
    allow_remainder: bool = False,
    must_cover: Function | None = None,
    equal_lengths: bool = False,
    balanced: bool = False,
    non_empty: bool = False,
    gather: Function | None = None,
) -> Callable[[F], F]: ...
def partition(function: Function | None = None, /, **keywords: Any) -> Any:
    """Declares that `f(k, owners, rank, **extras)` shares the coordinates 0..k-1 among the ranks.

    It returns the coordinates that `rank` holds, with None for a padding slot.

    k, owners: ranges such as "1..64" that narrow the run's, for this function alone.
    over: the extra integer parameters and their ranges, as in {"batch": "1..8"}.
    requires: a precondition over any of k, owners and the extras, by name.
    allow_repeats: a coordinate may be held twice.
    allow_remainder: only the coordinates below k - k % owners must be held.
    must_cover: gives the coordinates that must be held, from any of k, owners and the extras, by name.
    equal_lengths, balanced, non_empty: also check the property of that name.
    gather: also check that gather(shards, k) gives 0, 1, ..., k-1 in order.
    """
    return _decorator(Partition, function, keywords)


@overload
def mean(function: F, /) -> F: ...
@overload
def mean(
    *,
    k: Sizes | None = None,
    owners: Sizes | None = None,
    over: Mapping[str, Sizes] | None = None,
    requires: Function | None = None,
) -> Callable[[F], F]: ...
def mean(function: Function | None = None, /, **keywords: Any) -> Any:
    """Declares that `f(sums, counts)`, both indexed [rank][microbatch], is the total sum over the total count.

    owners: a range that narrows the run's, for this function alone.
    over: {"microbatches": "1..3"}; the default is 1.
    requires: a precondition over any of counts, owners and microbatches, by name.
    """
    return _decorator(Mean, function, keywords)


@overload
def optimizer(function: F, /) -> F: ...
@overload
def optimizer(
    *, k: Sizes | None = None, owners: Sizes | None = None, state: int = 0, shared: int = 0
) -> Callable[[F], F]: ...
def optimizer(function: Function | None = None, /, **keywords: Any) -> Any:
    """Declares that `f(params, state, shared, means, rate) -> (params, state, shared)` may be run shard by shard.

    The arrays are float64, of shapes (n,), (state, n), (shared,) and (n,).

    k, owners: ranges that narrow the run's, for this function alone.
    state: optimizer words for each coordinate.
    shared: words common to all coordinates, such as the step count.
    """
    return _decorator(Optimizer, function, keywords)


def _decorator(kind: type[Declaration], function: Function | None, keywords: dict[str, Any]) -> Any:
    def declare(target: Function, caller: FrameType) -> Function:
        file, line = caller.f_code.co_filename, caller.f_lineno
        inner = target.__func__ if isinstance(target, staticmethod) else target
        try:
            fields = fields_of(kind, inner, keywords)
        except InputError as error:
            raise InputError(f"@dv.{kind.__name__.lower()}: {error.cause}", file, line) from None
        register(kind(function=inner, decorated=inner, file=file, line=line, **fields), caller)
        return target

    if function is None:
        return lambda target: declare(target, sys._getframe(1))
    return declare(function, sys._getframe(2))
