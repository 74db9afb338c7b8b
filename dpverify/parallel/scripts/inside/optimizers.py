"""Keeps a script's optimizers, and finds the tensors that they train though no module has them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from dpverify.parallel.capture.ranks.outcome import Diagnostic
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.graph.collectives import Place
from dpverify.parallel.scripts.inside.parameters import Parameter, given_to, is_flattened, loose_parameter

_IDLE = "This optimizer takes none of the steps that are checked; raise --steps to reach it."


class Optimizers:
    def __init__(self, rank: Rank, loose: dict[str, bool]) -> None:
        """It notes in `loose` the name of each such tensor, and whether a backward pass has reached it."""
        self._rank, self._reached = rank, loose
        self._made: list[tuple[Any, Place]] = []
        self._names: dict[int, tuple[Any, str]] = {}  # kept alive, so that no other takes its id
        self._stepped: set[int] = set()  # the ids of optimizers, and of their tensors
        self._leaves: dict[int, Any] = {}  # the tensors that a backward pass has reached
        self._sizes = 0  # how many tensors the optimizers had when the loose ones were last looked for

    def add(self, optimizer: Any) -> None:
        self._made.append((optimizer, self._rank.place()))

    def steps(self, optimizer: Any) -> None:
        self._stepped.update(map(id, (optimizer, *given_to(optimizer))))

    def forget_steps(self) -> None:
        self._stepped.clear()

    def _given(self) -> list[Any]:
        return [tensor for optimizer, _ in self._made for tensor in given_to(optimizer)]

    def loose(self, of_modules: Mapping[str, Parameter]) -> dict[str, Parameter]:
        known, given = {id(each.original) for each in of_modules.values()}, self._given()
        self._sizes, found = len(given), {}
        for tensor in given:
            if id(tensor) not in known and not is_flattened(tensor) and not tensor.is_meta:
                if id(tensor) not in self._names:
                    free = (name for name in self._variables(tensor) if name not in (*of_modules, *self._reached))
                    self._names[id(tensor)] = tensor, next(free, f"Tensor#{len(self._names) + 1}")
                found[name := self._names[id(tensor)][1]] = loose_parameter(tensor)
                self._reached[name] = id(tensor) in self._leaves
        return found

    def _variables(self, tensor: Any) -> Iterator[str]:
        frames = (frame for frame in self._rank.frames() if self._rank.is_own(frame.f_code.co_filename))
        for frame in reversed(list(frames)):
            yield from (name for name, value in frame.f_locals.items() if value is tensor)

    def differentiates(self, outputs: Iterable[Any]) -> None:
        """A backward pass begins at these tensors, or edges. Its graph is walked only if some tensor may be loose."""
        if not self._names and len(self._given()) == self._sizes:
            return
        waiting, seen = [each.grad_fn if hasattr(each, "grad_fn") else each.node for each in outputs], set()
        while waiting:
            if (node := waiting.pop()) is not None and node not in seen:
                seen.add(node)
                waiting += [earlier for earlier, _ in node.next_functions]
                if type(node).__name__ == "AccumulateGrad":
                    self._leaves[id(node.variable)] = node.variable

    def note_idle(self) -> None:
        for optimizer, place in self._made:
            given = given_to(optimizer)
            if given and self._stepped.isdisjoint(map(id, (optimizer, *given))):
                self._rank.ending.assumptions.append(Diagnostic(_IDLE, place))
