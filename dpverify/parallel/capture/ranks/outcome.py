"""What a run of the ranks comes to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.usage import Usage
from dpverify.parallel.graph.collectives import Kind, Place, Route

NOWHERE: Place = ("", 0)

Path: TypeAlias = tuple[Any, ...]  # the keys and positions that lead to a part of a result
Runs: TypeAlias = tuple[tuple[int, int], ...]  # indices along one dimension, in order: the start and length of each run


@dataclass(frozen=True)
class Diagnostic:
    text: str  # a clause, with no place in it
    place: Place


@dataclass(frozen=True)
class Call:
    """A `Collective` without its tensors, as the hub matches it and a report shows it."""

    number: int
    kind: Kind
    name: str  # the function of torch.distributed that was called, such as all_gather_object
    group: str
    members: tuple[int, ...]
    sent: tuple[int, ...]  # the elements in each block: one block, or one for each member
    received: tuple[int, ...]
    dtype: str  # its name in torch; empty if the call has no buffer
    reduction: str | None
    root: int | None
    tag: int
    detail: str  # whatever else the members must agree on, such as the ranks of a new group
    place: Place
    route: Route

    def __str__(self) -> str:
        words = [self.name]
        if self.reduction:
            words.append(f"({self.reduction})")
        if blocks := self.sent or self.received:
            counts = blocks if len(set(blocks)) > 1 else blocks[:1]
            words.append(f"of {'+'.join(map(str, counts))} {self.dtype}")
        if self.root is not None:
            words.append(f"{'from' if self.kind in ('broadcast', 'scatter', 'recv') else 'to'} rank")
            words.append(str(self.members[self.root]))
        if self.tag:
            words.append(f"with tag {self.tag}")
        return " ".join([*words, self.detail]).strip()


@dataclass(frozen=True)
class Reduction:
    """What is still to be done to the local tensors of a partial DTensor."""

    operation: Literal["sum", "max", "min", "product", "norm"]  # a norm is the root of the sum of squares
    ranks: tuple[int, ...]  # two or more
    divisor: int = 1  # of a sum, for an average


@dataclass(frozen=True)
class Holding:
    """What the local tensor of a DTensor holds of the whole."""

    shape: tuple[int, ...]  # of the whole
    runs: tuple[Runs, ...] | None  # for each dimension; None if the rank is not in the mesh, and holds nothing
    mesh: tuple[int, ...]  # the ranks
    reduction: Reduction | None = None
    flat: bool = False  # it has one dimension, and the runs are of the whole's elements in row-major order


@dataclass
class RankResult:
    """How one process ended. It returned, unless it has an `error`, or was `stopped`, or is `waiting`."""

    result: Any = None  # tensors, numbers and None, in lists and dicts; a tuple has become a list
    holdings: dict[Path, Holding] = field(default_factory=dict)  # for each leaf that is the local tensor of a DTensor
    dtypes: dict[Path, str] = field(default_factory=dict)  # for each leaf that is a tensor
    modules: set[Path] = field(default_factory=set)  # the dicts that stand for modules
    error: Diagnostic | None = None  # it raised or crashed
    stopped: Diagnostic | None = None  # it ran out of time or memory, or met what cannot be run: there is no verdict
    waiting: int | None = None  # the number of the call that never completed
    misuse: Diagnostic | None = None  # it returned something that is no result
    race: Diagnostic | None = None  # the first write to a buffer in flight
    abandoned: int | None = None  # the number of the first call that ended when its handle was dropped
    quirk: Diagnostic | None = None  # something surprising that a backend does, which may explain a wrong result
    backend: str | None = None  # the backend on which it goes as it did, if it would go otherwise on the other
    unreal: Diagnostic | None = None  # the run was not as a real one is, so a failure may be the check's own doing
    skew: Diagnostic | None = None  # what it read that the check made differ between ranks, which may explain a fault
    out_of_range: bool = False  # in a wide run, an exponential went beyond what even float64 holds
    gradients_not_finite: bool = False  # a GradScaler found them so, which a 16-bit overflow alone may cause
    initialised: bool = False  # the code itself called init_process_group
    allocated: bool = False  # it asked for memory that it had to write itself
    used_cuda: bool = False
    autocast: Place | None = None  # where CUDA's autocast first cast one of its tensors
    usage: Usage = field(default_factory=Usage)
    exposed: set[Kind] = field(default_factory=set)  # kinds of collective whose poison the code could have met
    calls: list[Call] = field(default_factory=list)
    meetings: dict[int, tuple[tuple[int, int], ...]] = field(default_factory=dict)  # by number; see Outcome
    record: Any = None  # from the observer
    obstacles: list[Diagnostic] = field(default_factory=list)  # why another run might differ, so that no proof counts
    assumptions: list[Diagnostic] = field(default_factory=list)  # what a proof rests on
    left_behind: str | None = None  # the name of some state that its call changed
    called_once: bool = False  # its job has a second call, which a library refused
    other_jobs: set[Job] = field(default_factory=set)  # those in which it might have gone otherwise

    @property
    def returned(self) -> bool:
        return not (self.error or self.stopped or self.misuse) and self.waiting is None


@dataclass(frozen=True)
class Mismatch:
    text: str  # a sentence without its full stop
    calls: tuple[tuple[int, int], ...]  # the rank and number of each call at fault; the first is the one to cite
    backend: str | None = None  # if the calls would match on the other
    raises: bool = False  # the first call raises, and does not hang


@dataclass(frozen=True)
class Outcome:
    ranks: tuple[RankResult, ...]
    # The rank and number of each participant, in the order of `members`, or the sender and then the receiver.
    meetings: tuple[tuple[tuple[int, int], ...], ...] = ()
    mismatch: Mismatch | None = None  # None too where a rank raised or was stopped, since its peers then wait in vain

    @property
    def backend(self) -> str | None:
        """The backend on which the run goes as it did. None if it does so on both."""
        failed = (each.backend for each in self.ranks if each.error)
        named = (self.mismatch.backend if self.mismatch else None, *failed, *(each.backend for each in self.ranks))
        return next(filter(None, named), None)
