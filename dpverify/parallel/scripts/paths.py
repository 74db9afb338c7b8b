"""Shows that a script's open branches make no difference, as one that only prints or saves the best model does.

Each process is recorded again on each of its other paths. If all of its paths send the same values and end with the
same, then the job computes the same however the paths of the ranks combine, and one proof serves for all.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from dpverify.parallel.algebra.expressions import Expr
from dpverify.parallel.capture.ranks.outcome import RankResult
from dpverify.parallel.capture.recording.events import items_of
from dpverify.parallel.equivalence.lowerings.table import lowering_of
from dpverify.parallel.equivalence.replay import Doubt, Stopped
from dpverify.parallel.graph import operations as events
from dpverify.parallel.graph.operations import Branch, View
from dpverify.parallel.runs.graphs import Recording
from dpverify.parallel.runs.pairing import result_leaves
from dpverify.parallel.scripts.progress import Start, progress_of

Who: TypeAlias = tuple[str, int]  # a part and a rank
Decisions: TypeAlias = Mapping[Who, Sequence[bool]]

_MOST_RECORDINGS = 15
_OTHER_SIDE = "it branches on data or on time, and on the other side"
_OTHERWISE = f"{_OTHER_SIDE} it computes or communicates otherwise, which is not modelled"


class _Path(NamedTuple):
    """Equal numbers stand for equal values."""

    effects: list[Hashable]  # its collectives, its starts and its result
    risks: set[int]  # its operations that may raise
    conditions: list[int]
    branches: list[Branch]
    decisions: Sequence[bool]


def processes(recording: Recording) -> dict[Who, RankResult]:
    ranks = recording.outcome.ranks if recording.outcome else ()
    return {
        (part, at): ran
        for part, each in (("reference", recording.references), ("rank", ranks))
        for at, ran in enumerate(each)
    }


class Paths:
    def __init__(self, recording: Recording) -> None:
        """Make it before the graphs are changed."""
        self._numbers: dict[Hashable, int] = {}
        self._first = processes(recording)
        has_branches = any(progress_of(ran).decisions for ran in self._first.values())
        self._graphs = {who: list(ran.record.events) for who, ran in self._first.items() if has_branches}
        self._starts = {who: list(progress_of(ran).starts) for who, ran in self._first.items()}
        self.branches = {who: [each for each in graph if type(each) is Branch] for who, graph in self._graphs.items()}

    def explore(self, open_ones: Mapping[Who, Collection[int]], record: Callable[[Decisions], Recording]) -> None:
        """`open_ones` are the positions among a process's branches of those that are not sure. Raises Stopped."""
        first = {who: self._path(ran, self._graphs[who], self._starts[who]) for who, ran in self._first.items()}
        sure = {
            who: {each for at, each in enumerate(path.conditions) if at not in open_ones[who]}
            for who, path in first.items()
        }
        left = {who: _others(path, 0, sure[who]) for who, path in first.items()}
        for _ in range(_MOST_RECORDINGS):
            if not (taken := {who: stack.pop() for who, stack in left.items() if stack}):
                return
            again = processes(record({who: decisions for who, (decisions, _) in taken.items()}))
            for who in [*taken, *(each for each in first if each not in taken)]:
                # One that was not told to go otherwise may do so too, if it reads a file that another then writes.
                cause = who if who in taken else next(iter(taken))
                decisions, branch = taken[cause]
                path = self._checked(again.get(who), first[who], cause, branch)
                if who in taken:
                    left[who] += _others(path, len(decisions), sure[who])
                elif len(path.branches) != len(first[who].branches):
                    raise Stopped(_doubt(_OTHERWISE, branch, cause))
                self._first[who].assumptions += again[who].assumptions
                self._first[who].other_jobs |= again[who].other_jobs
        for who, stack in left.items():
            if stack:
                raise Stopped(_doubt("it has too many branches on data or on time to follow", stack[-1][1], who))

    def _checked(self, ran: RankResult | None, first: _Path, who: Who, branch: Branch) -> _Path:
        if ran is not None and (problem := ran.stopped or ran.error or next(iter(ran.obstacles), None)):
            raise Stopped(_doubt(f"{_OTHER_SIDE}, at line {problem.place[1]}: {problem.text}", branch, who))
        path = ran and ran.returned and self._path(ran, ran.record.events, progress_of(ran).starts)
        if not path or path.effects != first.effects or not path.risks <= first.risks:
            raise Stopped(_doubt(_OTHERWISE, branch, who))
        return path

    def _path(self, ran: RankResult, graph: Sequence[events.Event], starts: Sequence[Start]) -> _Path:
        values, path = _Values(self._numbers), _Path([], set(), [], [], progress_of(ran).decisions)
        started = {start.position: start for start in starts}
        received: dict[int, Sequence[View]] = {}
        for at, event in enumerate(graph):
            match event:
                case events.Operation():
                    number = values.number(event.name, values.of(event.args), values.of(event.kwargs))
                    values.write(event.outputs, number)
                    views = [each for each in items_of([list(event.args), dict(event.kwargs)]) if type(each) is View]
                    if lowering_of(event.name) is None or not all(each.dtype.is_floating_point for each in views):
                        path.risks.add(number)
                case events.Constant() | events.Given():
                    values.write([event.view], event[1])
                case events.Drawn():
                    values.draw(event)
                case events.Resized():
                    values.resize(event)
                case events.Read():
                    values.holes[event.name] = values.of(event.view)
                    if start := started.get(at):
                        path.effects.append((start.names, start.holding, values.of(event.view)))
                        values.write([event.view], start.names)
                case events.Branch():
                    path.conditions.append(values.number(values.of(event.condition)))
                    path.branches.append(event)
                case events.Issued(call):
                    received[call.number] = call.received
                    forms = tuple(view[1:3] for view in call.received)
                    path.effects.append(replace(call, sent=values.of(call.sent), received=forms, place=("", 0)))
                    values.write(call.received, ("awaited", call.number))
                case events.Completed():
                    path.effects.append(event)
                    values.write(received[event.number], event)
        leaves = [(key, leaf and values.of(leaf.value)) for key, leaf in result_leaves(ran.result)]
        path.effects.extend((*leaves, tuple(ran.holdings.items()), ran.race))
        return path


class _Values:
    """Numbers what each storage holds by all that was written to it."""

    def __init__(self, numbers: dict[Hashable, int]) -> None:
        self._numbers, self._held, self._draws = numbers, dict[int, int](), 0
        self.holes: dict[Hashable, Hashable] = {}

    def number(self, *key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def of(self, item: Any) -> Any:
        if type(item) is View:
            return self._held.get(item.storage), *item[1:]
        if type(item) is Expr and item.op == "hole":  # what another process saved is like nothing else
            return self.holes.get(item.data[:2], object()), item.data[2:]
        if type(item) is Expr:
            return self.number(item.op, item.sort, repr(item.data), self.of(item.args))
        if isinstance(item, Mapping):
            return tuple(item), self.of(list(item.values()))
        return tuple(map(self.of, item)) if isinstance(item, list | tuple) else repr(item)

    def write(self, views: Sequence[View | None], what: Hashable) -> None:
        for at, view in enumerate(views):
            if view is not None:
                self._held[view.storage] = self.number(what, at, self.of(view))

    def draw(self, event: events.Drawn) -> None:
        """The flag of a comparison of times is not counted, since paths may differ in how many they have."""
        is_flag = event.name is None and event.bounds == (0, 1) and not event.view.shape
        self._draws += not is_flag
        self.write([event.view], (event.name or (object() if is_flag else self._draws), *event[3:]))

    def resize(self, event: events.Resized) -> None:
        self._held[event.storage] = self.number(self._held.get(event.storage), event.size)


def _others(path: _Path, told: int, sure: Collection[int]) -> list[tuple[list[bool], Branch]]:
    """The decisions that leave this path at one of its later branches."""
    return [
        ([*path.decisions[:at], not path.decisions[at]], path.branches[at])
        for at in range(told, len(path.branches))
        if path.conditions[at] not in sure
    ]


def _doubt(cause: str, branch: Branch, who: Who) -> Doubt:
    return Doubt(cause, branch.site, who[1] if who[0] == "rank" else None)
