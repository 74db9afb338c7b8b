"""What one try at a proof comes to: a proof, a candidate that must still be run, or the reason for neither."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.base.queries import Fingerprint, Query
from dpverify.base.results import Method

# Asked like a property, and false wherever `requires` holds. So its Candidate is the least size that `requires`
# admits, and its Proof says that there is none.
NOTHING_ADMITTED = "nothing-admitted"


@dataclass(frozen=True)
class Proof:
    method: Method
    scope: Mapping[str, str]  # size name -> range, as shown; less than was asked only where floats stop being exact
    assumptions: tuple[str, ...] = ()  # library helpers that were modelled rather than read
    preconditions: tuple[str, ...] = ()  # sentences, beyond the declaration's own
    notes: tuple[str, ...] = ()
    may_raise: bool = False  # the code may raise at some sizes, and the property says nothing of those
    queries: tuple[Query, ...] = ()  # these two are filled in by the strategy, for an export
    sources: tuple[Fingerprint, ...] = ()


@dataclass(frozen=True)
class Candidate:
    """Where the solver says that a property fails. It is no counterexample until it has been run."""

    values: Mapping[str, int]  # the sizes
    smallest: bool = True  # False if some smaller size could not be ruled out
    data: Mapping[str, Any] = field(default_factory=dict)  # the other inputs, as in a counterexample's `data`


@dataclass(frozen=True)
class Undecided:
    reason: str  # a clause that names the construct, such as "a while loop is not modelled"; no place, no advice
    file: str | None = None
    line: int | None = None
    scope: Mapping[str, str] = field(default_factory=dict)  # how far it did get
    # The function reads something besides its arguments (random numbers, the clock, state that calls change),
    # so running it once at each size would prove nothing either.
    impure: bool = False
    # It read something that a launcher sets and the check does not, so a run that fails may be unlike any real job.
    unreal: bool = False
    callers: tuple[tuple[str, int], ...] = ()  # the lines that led to the construct, outermost first
    others: tuple[Undecided, ...] = ()  # further obstacles
    to_bound: tuple[str, ...] = ()  # sizes whose first few values were each proved, so that an upper end would help
    marks: tuple[int, ...] = ()  # magnitudes from which on a fault is suspected

    @staticmethod
    def of(error: Unmodelled, *, impure: bool = False) -> Undecided:
        others = tuple(map(Undecided.of, error.others))
        return Undecided(error.cause, error.file, error.line, impure=impure, callers=error.callers, others=others)


Attempt: TypeAlias = Proof | Candidate | Undecided
