"""Decision diagrams, which sort the data into numbered cases by the answers to some questions.

A diagram is a case's number, or a question with a diagram for each answer. Questions come in one order, equal
diagrams are one object, and cases are numbered in the order in which a walk meets them. So two diagrams that divide the
answers alike are the same object.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from dpverify.parallel.algebra.polynomials import TooLarge

Level: TypeAlias = tuple[int, int]  # a question's group, and its place in that
Diagram: TypeAlias = "Fork | int"
Rows: TypeAlias = Sequence[tuple[int, ...]]  # for each joint case, its case in each diagram


@dataclass(eq=False, slots=True)
class Fork:
    level: Level
    ways: tuple[Diagram, ...]


class Diagrams:
    def __init__(self) -> None:
        self.budget = 0  # steps
        self._forks: dict[tuple[Level, tuple[Diagram, ...]], Fork] = {}
        self._joint: dict[tuple[Diagram, ...], tuple[Diagram, Rows]] = {}
        self._merged: dict[tuple[Diagram, tuple[int, ...]], Diagram] = {}

    def spend(self, steps: int) -> None:
        self.budget -= steps
        if self.budget < 0:
            raise TooLarge

    def fork(self, level: Level, ways: tuple[Diagram, ...]) -> Diagram:
        if ways.count(ways[0]) == len(ways):
            return ways[0]
        if (found := self._forks.get((level, ways))) is None:
            found = self._forks[level, ways] = Fork(level, ways)
        return found

    def joint(self, diagrams: tuple[Diagram, ...]) -> tuple[Diagram, Rows]:
        """The cases that tell apart all that any of these do. There must be two or more."""
        if (found := self._joint.get(diagrams)) is None:
            if len(diagrams) == 2:
                found = self._paired(*diagrams)
            else:
                first, rows = self.joint(diagrams[:-1])
                whole, pairs = self.joint((first, diagrams[-1]))
                found = whole, [(*rows[i], j) for i, j in pairs]
            self._joint[diagrams] = found
        return found

    def _paired(self, first: Diagram, second: Diagram) -> tuple[Diagram, Rows]:
        done: dict[tuple[Diagram, Diagram], Diagram] = {}
        rows: list[tuple[int, ...]] = []

        def walk(a: Diagram, b: Diagram) -> Diagram:
            if (found := done.get((a, b))) is None:
                if len(done) > self.budget:
                    raise TooLarge
                if isinstance(a, Fork) and (isinstance(b, int) or a.level < b.level):
                    found = self.fork(a.level, tuple([walk(way, b) for way in a.ways]))
                elif isinstance(b, Fork):
                    ours = a.ways if isinstance(a, Fork) and a.level == b.level else [a] * len(b.ways)
                    found = self.fork(b.level, tuple(map(walk, ours, b.ways)))
                else:
                    assert isinstance(a, int)
                    found = len(rows)
                    rows.append((a, b))
                done[a, b] = found
            return found

        whole = walk(first, second)
        self.spend(len(done))
        return whole, rows

    def merged(self, diagram: Diagram, numbers: tuple[int, ...]) -> Diagram:
        """With a new number for each case. They must first occur in ascending order."""
        done: dict[Fork, Diagram] = {}

        def walk(part: Diagram) -> Diagram:
            if isinstance(part, int):
                return numbers[part]
            if (found := done.get(part)) is None:
                found = done[part] = self.fork(part.level, tuple(map(walk, part.ways)))
            return found

        if (found := self._merged.get((diagram, numbers))) is None:
            found = self._merged[diagram, numbers] = walk(diagram)
            self.spend(len(done))
        return found
