"""Makes a script's parameters any numbers, from the moment at which it makes an optimizer.

Two ranks get the same numbers only where they had the same, so the real start is one of those that a proof covers.
The reference gets those of the first rank that holds each element.
"""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import accumulate, count, product
from typing import Any, NamedTuple

from dpverify.loading.core.expressions import Expression
from dpverify.loading.core.inputs import Input
from dpverify.parallel.algebra.expressions import Expr, Sort
from dpverify.parallel.capture.ranks.memory import dtype_name
from dpverify.parallel.capture.ranks.outcome import Holding, RankResult
from dpverify.parallel.equivalence import replay, results
from dpverify.parallel.equivalence.meetings import Meetings
from dpverify.parallel.equivalence.replay import Process, Proof
from dpverify.parallel.equivalence.values.addresses import row_major
from dpverify.parallel.equivalence.values.tensors import Tensor
from dpverify.parallel.graph.operations import Branch, Event, Given, Graph, Operation, Returned, View
from dpverify.parallel.runs.concrete import TensorInput
from dpverify.parallel.runs.graphs import Recording
from dpverify.parallel.runs.pairing import Comparison, result_leaves
from dpverify.parallel.scripts.inside.parameters import chunk
from dpverify.parallel.scripts.progress import Part, Start, overlap, part_of, progress_of


class Started(NamedTuple):
    inputs: dict[str, TensorInput]
    guessed: bool = False  # which chunk a rank holds of the parameters that --sharded names


class _Holder(NamedTuple):
    """Stands in for a process whose only result is this."""

    tensor: Any

    def value(self, _: object) -> Any:
        return self.tensor


def generalise(recording: Recording, sharded: Sequence[str], deadline: float) -> Started:
    """Changes the graphs, and gives the shards that `sharded` names their holdings."""
    assert recording.outcome
    ranks, proof = recording.outcome.ranks, Proof({}, deadline, narrows=False)
    reference = next(iter(recording.references), None)
    theirs = _values(proof, [reference], None)[0] if reference and sharded else {}
    ours, inputs, guessed = _values(proof, ranks, 0), dict[str, TensorInput](), False
    tied: dict[str, str] = {}
    if reference:
        starts = progress_of(reference).starts
        names = list(_unique(start.names[0] for start in starts))
        tied = {name: start.names[0] for start in starts for name in start.names}
        _rewrite(reference, names, inputs)
        for rank, ran in enumerate(ranks) if sharded else ():
            guessed |= not _locate(proof, rank, ran, ours[rank], reference, theirs, sharded)
    holders: dict[str, list[tuple[Start, Tensor | None, str]]] = {}  # one for each part, and for each value of it
    for rank, ran in enumerate(ranks):
        starts, names = progress_of(ran).starts, []
        for start, name in zip(starts, _unique(tied.get(each.names[0], each.names[0]) for each in starts), strict=True):
            value = ours[rank].get(start.position)
            known = holders.setdefault(name, [])
            rivals = [each for each in known if overlap(_part(each[0]), _part(start))]
            same = (other for held, old, other in rivals if _part(held) == _part(start) and _equal(proof, value, old))
            if (chosen := next(same, None)) is None:
                known.append((start, value, chosen := f"{name} of rank {rank}" if rivals else name))
            names.append(chosen)
        _rewrite(ran, names, inputs)
    return Started(inputs, guessed)


def is_sharded(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def _unique(names: Any) -> Iterator[str]:
    """A counterexample's numbers suit a weight if its name has a dot."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name := name if "." in name else f"model.{name}"] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


def _part(start: Start) -> Part:
    return part_of(start.view.shape, start.holding)


def _values(proof: Proof, processes: Sequence[RankResult], first: int | None) -> list[dict[int, Tensor]]:
    """What each parameter held, by its position. One is left out if the proof does not get as far."""
    starts = [progress_of(ran).starts for ran in processes]
    graphs = [
        Graph(
            [event for event in ran.record.events[: each[-1].position + 1 if each else 0] if type(event) is not Branch]
        )
        for ran, each in zip(processes, starts, strict=True)
    ]
    meetings, reads = Meetings(), dict[Hashable, Tensor]()
    running = [
        Process(proof, graph, None if first is None else at, meetings, reads, []) for at, graph in enumerate(graphs)
    ]
    with contextlib.suppress(replay.Stopped):  # the proof itself then stops there too
        while any([process.advance() for process in running]):  # noqa: C419 - each must have its turn
            pass
    return [
        {
            start.position: reads[name].reshape(*start.view.shape)
            for start in each
            if (name := ran.record.events[start.position].name) in reads
        }
        for ran, each in zip(processes, starts, strict=True)
    ]


def _equal(proof: Proof, ours: Tensor | None, theirs: Tensor | None, holding: Holding | None = None) -> bool:
    """With a holding, whether ours is that part of theirs."""
    if ours is None or theirs is None:
        return False
    leaf = Returned(Expr("const", Sort.INT, (), 0), ours.shape)
    comparison = Comparison((), 0, (0,), (leaf,), 0, leaf, theirs.shape, holding.runs if holding else None)
    sides: Any = _Holder(ours), _Holder(theirs)
    return results.unmatched(proof.table, comparison, sides[:1], sides[1], False) is None


def _locate(
    proof: Proof,
    rank: int,
    ran: RankResult,
    ours: dict[int, Tensor],
    reference: RankResult,
    theirs: dict[int, Tensor],
    globs: Sequence[str],
) -> bool:
    """Takes each shard for an equal chunk of the reference's parameter. False unless their values show which."""
    starts = progress_of(ran).starts
    wholes = {name: start for start in progress_of(reference).starts for name in start.names}
    cuts, fitting = {}, dict[int, set[int]]()
    shown: dict[int, set[int]] = {}  # for each number of chunks, the positions that some shard's values show
    for at, start in enumerate(starts):
        whole, local = wholes.get(start.names[0]), start.view.shape
        if whole and not start.holding and is_sharded(start.names[0], globs) and (cut := _cut(local, whole.view.shape)):
            dim, parts = cuts[at] = cut
            pair = ours.get(start.position), theirs.get(whole.position)
            for tried in (shown.setdefault(parts, set()), range(parts)):
                fitting[at] = {each for each in tried if _equal(proof, *pair, chunk(local, dim, parts, each))}
                if fitting[at]:
                    break
            if len(fitting[at]) == 1:
                shown[parts] |= fitting[at]
    holdings, is_sure = dict[str, Holding | None](), True
    for at, (dim, parts) in cuts.items():
        positions = fitting[at] & shown[parts]  # a shard of zeros fits anywhere, and goes with the others
        position = min(positions) if len(positions) == 1 else rank % parts
        is_sure &= len(positions) == 1
        starts[at] = starts[at]._replace(holding=chunk(starts[at].view.shape, dim, parts, position))
        holdings.update(dict.fromkeys(starts[at].names, starts[at].holding))
    for path, leaf in result_leaves(ran.result or {}):
        if leaf is not None and (holding := holdings.get(path[-1])):
            ran.holdings[path] = holding
    return is_sure


def _cut(local: tuple[int, ...], whole: tuple[int, ...]) -> tuple[int, int] | None:
    """The one dimension in which they differ, and the number of chunks."""
    dims = [dim for dim, sizes in enumerate(zip(local, whole, strict=False)) if len(set(sizes)) > 1]
    if len(local) != len(whole) or len(dims) != 1 or whole[dims[0]] % local[dims[0]]:
        return None
    return dims[0], whole[dims[0]] // local[dims[0]]


def _rewrite(ran: RankResult, names: Sequence[str], inputs: dict[str, TensorInput]) -> None:
    """In the place of the event that reads each parameter, it is given its part of the input with that name."""
    events, storages = ran.record.events, count(-1, -1)
    for start, name in reversed(list(zip(progress_of(ran).starts, names, strict=True))):
        shape, dtype = (start.holding or start.view).shape, dtype_name(start.view.dtype)
        declared = Input("reals", tuple(Expression.parse(size, "a size") for size in shape), dtype)
        inputs[name] = TensorInput(shape, dtype, declared)
        whole = View(next(storages), start.view.dtype, shape, row_major(shape), 0)
        events[start.position : start.position + 1] = [Given(whole, name), *_copies(whole, start)]


def _copies(whole: View, start: Start) -> Iterator[Event]:
    sizes, runs = _part(start)
    whole = whole._replace(shape=sizes, strides=row_major(sizes))
    placed = [list(zip(each, accumulate((length for _, length in each), initial=0), strict=False)) for each in runs]
    for box in product(*placed):
        shape = tuple(length for (_, length), _ in box)
        source = _within(whole, shape, [first for (first, _), _ in box])
        yield Operation("clone.default", [source], {}, [_within(start.view, shape, [at for _, at in box])], start.site)


def _within(view: View, shape: tuple[int, ...], corner: Sequence[int]) -> View:
    return view._replace(shape=shape, offset=view.offset + sum(map(math.prod, zip(corner, view.strides, strict=True))))
