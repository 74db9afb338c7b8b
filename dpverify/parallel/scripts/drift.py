"""Makes a counterexample, or an open question, of replicas that could not be shown equal."""

from __future__ import annotations

import os
from collections.abc import Sequence

from dpverify.base.results import Counterexample, Origin
from dpverify.parallel.capture.ranks.outcome import RankResult
from dpverify.parallel.certificate.evidence import OpenProperty
from dpverify.parallel.equivalence import results
from dpverify.parallel.equivalence.replay import Process, Proof
from dpverify.parallel.equivalence.results import Unmatched
from dpverify.parallel.equivalence.values.addresses import row_major
from dpverify.parallel.equivalence.values.terms import cone
from dpverify.parallel.graph.operations import Site
from dpverify.parallel.runs.concrete import show
from dpverify.parallel.runs.difference import Difference
from dpverify.parallel.runs.pairing import Comparison
from dpverify.parallel.scripts import comparisons
from dpverify.parallel.scripts.progress import GRADIENTS, progress_of
from dpverify.parallel.scripts.runs import ScriptRuns, cell, moment
from dpverify.parallel.witness import shrunk

_MOST_TRIED = 4  # parameters that are run


class Drift:
    def __init__(
        self, runs: ScriptRuns, ranks: Sequence[RankResult], proof: Proof, replayed: Sequence[Process]
    ) -> None:
        self._runs, self._ranks, self._proof, self._replayed = runs, ranks, proof, replayed

    def among(self, stage: Sequence[Comparison]) -> Counterexample | OpenProperty | None:
        """None if all of these hold."""
        unmatched: list[Unmatched] = []
        for comparison in stage:
            if found := self._unmatched(comparison, thorough=not unmatched):
                unmatched.append(found)
        if not unmatched:
            return None
        if not (first := unmatched[0].comparison).path[0]:
            return self._from_the_start(first)
        names = list(dict.fromkeys(each.comparison.path[2] for each in unmatched))
        total = len({each.path for each in stage})
        ordered = sorted((each for each in unmatched if each.comparison.rank == first.rank), key=_age)
        groups = sorted({len(call.members) for ran in self._ranks for call in ran.calls}, reverse=True)
        if confirmed := shrunk.confirm(self._proof, ordered[:_MOST_TRIED], groups):
            return self._shown(*confirmed, names, total)
        first, origin = ordered[0].comparison, self._origin(ordered[0], names, total)
        cause = f"{first.path[2]} of rank {first.rank} was not shown to equal that of rank {first.reference}"
        return OpenProperty(f"{moment(first.path)}, {cause}", origin=origin)

    def _unmatched(self, comparison: Comparison, thorough: bool = False) -> Unmatched | None:
        first = self._replayed[comparison.reference]
        return results.unmatched(self._proof.table, comparison, self._replayed, first, thorough)

    def _from_the_start(self, first: Comparison) -> OpenProperty:
        what = f"ranks {first.reference} and {first.rank} start with other values of {first.path[2]}"
        causes = f"either it is a shard, so {comparisons.SHARD_ADVICE}, or they need one seed or a broadcast"
        starts = progress_of(self._ranks[first.rank]).starts
        return OpenProperty(f"{what}: {causes}", starts[0].site.own if starts else None)

    def _shown(self, result: Unmatched, gap: shrunk.Gap, names: Sequence[str], total: int) -> Counterexample:
        comparison, origin = result.comparison, self._origin(result, names, total)
        sizes = zip(comparison.shape, row_major(comparison.shape), strict=True)
        index = tuple(gap.position // stride % size for size, stride in sizes)
        difference = Difference(comparison.path, index, gap.found, gap.expected)
        found, expected = show(gap.found), show(gap.expected)
        return Counterexample(
            self._runs.declaration.shown({}),
            origin.file,
            origin.line,
            self._runs.wrong_result(comparison.rank, difference, f"rank {comparison.reference}").message,
            cell=cell(difference),
            expected=expected,
            found=found,
            origin=origin,
            ran=f"with the same operations on tensors shrunk to a few blocks, in float64: {found} against {expected}",
        )

    def _origin(self, result: Unmatched, names: Sequence[str], total: int) -> Origin:
        """The operation that gives a gradient which differs, or else the first on the way from the gradients."""
        comparison = result.comparison
        (step, _, name), rank, other = comparison.path, comparison.rank, comparison.reference
        file, line = progress_of(self._ranks[rank]).steps[step - 1].place
        gradients = comparisons.of_replicas(self._ranks, self._runs.command.sharded, GRADIENTS)
        same = (each for each in gradients if (each.path, each.rank) == ((step, GRADIENTS, name), rank))
        gradient = next(filter(None, map(self._unmatched, same)), None)
        ours, theirs = (set(cone([term])) for term in ((gradient or result).ours, (gradient or result).theirs))
        nodes = [node for node in sorted(ours - theirs, key=lambda node: node.number) if node.site and node.operands]
        relation, consequence = f"computes another value than rank {other}", ""
        if gradient:
            nodes = [node for node in reversed(nodes) if node.site and node.site.phase == "backward"] or nodes[::-1]
            relation = f"gives a gradient of {name} that differs from rank {other}'s"
            consequence = f"It is not reduced over both before the optimizer's step at {os.path.basename(file)}:{line}."
            if comparison.path not in self._ranks[rank].holdings:
                consequence += f" If it is a shard, {comparisons.SHARD_ADVICE}."
        site = (nodes and nodes[0].site) or Site(file, line, (file, line))
        return Origin(
            self._runs.checker.shown(site.file),
            site.line,
            rank,
            nodes[0].operation.partition(".")[0] if nodes else "step",
            site.module,
            "backward" if site.phase == "backward" else "forward" if site.phase else "optimizer",
            relation,
            consequence,
            tuple(names),
            f"{len(names)} of {total} parameters after step {step}, the first being {names[0]}",
            tuple(self._ranks[rank].record.modules),
        )


def _age(result: Unmatched) -> int:
    return result.ours.node.number
