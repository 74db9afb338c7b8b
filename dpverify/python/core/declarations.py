"""What a function promises, as the decorators record it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias, TypeVar

from dpverify.base.ranges import Range

Function: TypeAlias = Callable[..., Any]
V = TypeVar("V")


@dataclass(frozen=True, eq=False, kw_only=True)
class Declaration:
    PARAMETERS: ClassVar[tuple[str, ...]]  # passed by position, whatever the function calls them

    function: Function  # what is checked: `decorated`, or the wrapper that callers get in its place
    decorated: Function
    file: str  # where the decorator was applied
    line: int
    k: Range  # these two narrow the run's ranges
    owners: Range
    over: Mapping[str, Range] = field(default_factory=dict)  # the other sizes, in the order they are minimised
    requires: Function | None = None  # call it with `by_name`

    @property
    def name(self) -> str:
        inner = self.decorated.func if isinstance(self.decorated, functools.partial) else self.decorated
        return getattr(inner, "__name__", type(inner).__name__)

    @property
    def claims(self) -> dict[str, str]:
        """Each property's name and its sentence, in the report's order."""
        raise NotImplementedError

    @property
    def properties(self) -> tuple[str, ...]:
        return tuple(self.claims)


@dataclass(frozen=True, eq=False, kw_only=True)
class Partition(Declaration):
    """`function(k, owners, rank, **extras)` gives a rank's slots: coordinates, and None for padding.

    A rank that raises, or gives nothing iterable, breaks `no-error` and has no shard. The other ranks are
    still judged, but for `covered`, `equal-lengths` and `round-trip`, which need them all.
    """

    PARAMETERS = ("k", "owners", "rank")

    allow_repeats: bool = False
    allow_remainder: bool = False
    must_cover: Function | None = None  # call it with `by_name`
    equal_lengths: bool = False
    balanced: bool = False
    non_empty: bool = False
    gather: Function | None = None  # gather(shards, k), where shards is a list of each rank's list of slots

    @property
    def claims(self) -> dict[str, str]:
        wanted = "below k - k % owners" if self.allow_remainder else "of must_cover" if self.must_cover else "below k"
        table = (
            ("no-error", True, "Every rank returns its slots without raising."),
            ("in-bounds", True, "Every slot is padding or an integer from 0 to k - 1."),
            ("covered", True, f"Every coordinate {wanted} is held by some rank."),
            ("exclusive", not self.allow_repeats, "No coordinate is held twice, within a rank or across ranks."),
            ("equal-lengths", self.equal_lengths, "All ranks have the same number of slots, padding included."),
            ("balanced", self.balanced, "The ranks' numbers of coordinates, padding aside, differ by at most 1."),
            ("non-empty", self.non_empty, "Every rank holds at least one coordinate, padding aside."),
            ("round-trip", self.gather is not None, "Gathering the shards gives 0, 1, ..., k - 1 in order."),
        )
        return {name: claim for name, declared, claim in table if declared}


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Declaration):
    """`function(sums, counts)` takes two lists of lists, [rank][microbatch]. `over` holds `microbatches` alone.

    `requires` may name counts, owners and microbatches. Inputs at which the function raises break `no-error` only.
    """

    PARAMETERS = ("sums", "counts")

    @property
    def claims(self) -> dict[str, str]:
        return {
            "no-error": "The mean is computed without raising, whatever the counts.",
            "total-mass": "Over the reals, the result is the sum of all sums divided by the sum of all counts.",
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimizer(Declaration):
    PARAMETERS = ("params", "state", "shared", "means", "rate")

    state: int
    shared: int

    @property
    def claims(self) -> dict[str, str]:
        return {
            "coordinate-wise": "Run on any owner's slice, it gives that slice of the whole result, "
            "and the same shared words."
        }


def by_name(function: Function, values: Mapping[str, V]) -> dict[str, V]:
    """Those of `values` that a `requires` or `must_cover` function asks for, as its keyword arguments."""
    names = _keywords(function)
    return dict(values) if names is None else {name: values[name] for name in names if name in values}


@functools.lru_cache(maxsize=64)
def _keywords(function: Function) -> tuple[str, ...] | None:
    parameters = inspect.signature(function).parameters
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else tuple(parameters)
