"""Draws each rank's collectives around a fault."""

from __future__ import annotations

import os
from typing import Any

from dpverify.base.results import Lane, Step, Timeline, window
from dpverify.parallel.capture.ranks.outcome import Outcome


def timeline(outcome: Outcome | None, at_issue: int) -> Timeline | None:
    if not outcome or not any(rank_result.calls for rank_result in outcome.ranks):
        return None
    owners = len(outcome.ranks)
    at_fault = dict(outcome.mismatch.calls) if outcome.mismatch else {}
    met = {key for meeting in outcome.meetings for key in meeting}
    drawn = list(dict.fromkeys([at_issue, *at_fault, *range(owners)]))[: Timeline.LANES]
    lanes = []
    for rank in sorted(drawn):
        rank_result = outcome.ranks[rank]
        unmet = (call.number for call in rank_result.calls if (rank, call.number) not in met)
        centre = at_fault.get(rank, next(unmet, len(rank_result.calls)))
        numbers = window(centre - 1, len(rank_result.calls), Timeline.STEPS)
        steps = tuple(
            Step(
                str(call) + (f" among {list(call.members)}" if len(call.members) < owners else ""),
                f"{os.path.basename(call.place[0])}:{call.place[1]}",
                "wrong" if at_fault.get(rank) == call.number else "met" if (rank, call.number) in met else "unmet",
            )
            for call in rank_result.calls[numbers.start : numbers.stop]
        )
        end: Any = "returns" if rank_result.returned else "hangs" if rank_result.waiting is not None else "raises"
        lanes.append(Lane(f"rank {rank}", steps, end, numbers.start, numbers.stop < len(rank_result.calls)))
    return Timeline(tuple(lanes), owners - len(lanes))
