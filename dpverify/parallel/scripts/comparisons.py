"""Says which tensors of a script's processes must be equal, step by step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations

from dpverify.base.errors import Unmodelled
from dpverify.parallel.capture.ranks.outcome import Path, RankResult
from dpverify.parallel.runs.pairing import Comparison, Misfit, pair, result_leaves
from dpverify.parallel.scripts.progress import GRADIENTS, PARAMETERS, Part, overlap, part_of
from dpverify.parallel.scripts.starts import is_sharded

SHARD_ADVICE = "name it with --sharded"


def in_order(comparisons: Iterable[Comparison]) -> list[list[Comparison]]:
    """The parameters at the start, then the first step's gradients, then its parameters, and so on."""
    stages: dict[tuple[int, bool], list[Comparison]] = {}
    for each in comparisons:
        stages.setdefault((each.path[0], each.path[1] == PARAMETERS), []).append(each)
    return [stages[stage] for stage in sorted(stages)]


def of_replicas(ranks: Sequence[RankResult], sharded: Sequence[str], section: str = PARAMETERS) -> list[Comparison]:
    """Each rank's part with that of the first rank that holds the same, which serves as its reference."""
    found, firsts = [], dict[Path, dict[Part, tuple[int, object]]]()
    for rank, ran in enumerate(ranks):
        for path, leaf in result_leaves(ran.result):
            holding = ran.holdings.get(path)
            if path[1] != section or leaf is None or (not holding and is_sharded(path[2], sharded)):
                continue
            if holding and holding.reduction:
                if section == GRADIENTS:
                    continue
                raise Unmodelled(f"the parameter {path[2]} is a partial DTensor, which is not modelled")
            part, known = part_of(leaf.shape, holding), firsts.setdefault(path, {})
            if part in known and all(leaf.shape):
                found.append(Comparison(path, rank, (rank,), (leaf,), *known[part], leaf.shape))
            elif any(overlap(each, part) for each in known):
                cause = f"two ranks hold parts of {path[2]} that are neither the same nor apart"
                raise Unmodelled(f"{cause}; if it is a shard, {SHARD_ADVICE}")
            else:
                known.setdefault(part, (rank, leaf))
    return found


def names_of(ran: RankResult) -> set[str]:
    return {name for sections in (ran.result or {}).values() for name in sections[PARAMETERS]}


def refuse_unmatched(ranks: Sequence[RankResult]) -> None:
    """Stages of a pipeline have other names by design. But a module around the model only puts its own before them."""
    kinds: dict[frozenset[str], int] = {}
    for rank, ran in enumerate(ranks):
        kinds.setdefault(frozenset(names_of(ran)), rank)
    if not any(kinds):
        raise Unmodelled("no parameter was found: no module has one, and autograd reaches no tensor of an optimizer")
    for (ours, rank), (theirs, other) in permutations(kinds.items(), 2):
        for name in sorted(ours - theirs):
            parts = name.split(".")
            endings = (".".join(parts[at:]) for at in range(1, len(parts)))
            if short := next((each for each in endings if each in theirs and each not in ours), None):
                cause = f"rank {rank} has a parameter {name}, which may be the one that rank {other} calls {short}"
                raise Unmodelled(f"{cause}; they are matched by name, so let the same modules hold them on all ranks")


def with_reference(ranks: Sequence[RankResult], reference: RankResult) -> list[Comparison] | Misfit:
    """Over the steps that all took. A gradient counts only where both sides gave it to an optimizer."""
    steps = set(reference.result).intersection(*(ran.result for ran in ranks))
    given = {path for ran in ranks for path, _ in result_leaves(ran.result)}
    given &= {path for path, _ in result_leaves(reference.result)}

    def trimmed(ran: RankResult) -> RankResult:
        result = {}
        for step in sorted(steps):
            gradients = ran.result[step][GRADIENTS].items()
            kept = {name: leaf for name, leaf in gradients if (step, GRADIENTS, name) in given}
            result[step] = {**ran.result[step], GRADIENTS: kept}
        return replace(ran, result=result)

    return pair(list(map(trimmed, ranks)), [trimmed(reference)])
