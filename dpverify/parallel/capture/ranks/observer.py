"""What a rank tells whoever records it. The base class records nothing, and is what a plain run uses."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dpverify.parallel.graph.collectives import Collective, Place


@dataclass(frozen=True)
class Role:
    """Which process an observer is made for."""

    part: str  # "rank", "reference" or "requires"
    rank: int
    owners: int | None  # the size of its process group; None if it has none
    seed: int  # what `torch.initial_seed()` gives until the user's code seeds the generator


class Observer:
    """Lives in one rank's process, or in the reference's."""

    # A rank that runs alone has no peers, and its tensors hold no data: its collectives are only reported, and
    # nothing but `operate` may touch a tensor or ask whether one size equals another.
    alone = False
    tensor_types: tuple[type, ...] = ()  # subclasses of the observer's own, which count as plain tensors

    @contextlib.contextmanager
    def watching(self, place: Callable[[], Place]) -> Iterator[None]:
        """Encloses the call of the user's function, and `result`. The rank's dispatch mode is active."""
        yield

    def arguments(self, inputs: Mapping[str, Any], sizes: Mapping[str, int]) -> dict[str, Any]:
        """All that the function may ask for by name, given this rank's own copy of the inputs."""
        return {**inputs, **sizes}

    def operate(self, operation: Any, args: Sequence[Any], kwargs: Mapping[str, Any], run: Callable[..., Any]) -> Any:
        """Carries out an operation on plain tensors that is no collective, by `run(operation, args, kwargs)`.

        The dispatch mode is off meanwhile. `run` also poisons new memory.
        """
        return run(operation, args, kwargs)

    def storage_of(self, tensor: Any) -> object:
        """A key that a tensor shares with its views. By it, `wait_tensor` finds the collective to wait for."""
        return tensor.untyped_storage()._cdata

    def built(self, modules: Mapping[str, Any]) -> None:
        """Called inside `watching`, with the inputs that are modules."""

    def imported(self) -> None:
        """Called inside `watching`, if the rank has imported the user's modules again. They are new objects."""

    def revealed(self, how: str) -> None:
        """The code was given a plain number that follows from its rank or the world size, as by "os.environ['RANK']".

        It may be called after `watching` has ended, but is before `record`. A group's rank() and size() do not count.
        """

    def revealed_node(self) -> None:
        """The code was given a plain number that follows from how many ranks share a node."""

    def joined(self, collectives: Any) -> None:
        """Called before `watching`, in a process that has a process group, with its `Collectives`."""

    def issued(self, call: Collective) -> Any:
        """Called before the buffers are poisoned. What it returns goes to each peer's `completed`."""

    def poisoned(self, call: Collective) -> None:
        """Called once the buffers that the call will fill hold junk."""

    def completed(self, call: Collective, notes: Sequence[Any]) -> None:
        """Called once the rank has waited, and the buffers hold the result.

        The notes are in the order of `members`; for a send or a receive, the sender's and then the receiver's.
        There are none if the rank runs ahead, since the call can bring it no data.
        """

    def result(self, value: Any) -> Any:
        """What the function returned, as plain numbers and tensors."""
        return value

    def record(self) -> Any:
        """What goes back to the parent, whether the rank returned, raised or was stopped in a hang."""
