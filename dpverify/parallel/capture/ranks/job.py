"""One of the real jobs that a declaration stands for.

A check begins with `Job()`. A process that might have gone otherwise in another job names that job, and nothing is
proved until each job that was named has its own proof.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from dpverify.base.errors import InputError
from dpverify.parallel.capture.ranks.backends import BACKENDS


@dataclass(frozen=True)
class Job:
    per_node: int | None = None  # how many ranks share a node, if the declaration does not say; None for all of them
    calls: int = 1  # how often each process calls its function, on fresh inputs; the last call is judged
    gpu: str = ""  # the kind of GPU, if it is not the usual one of cuda/hardware.py
    mirrored: bool = False  # each process has the clock, and the order of sets, that it lacks in the first job
    backend: str | None = None  # of the groups for which the code names none; None for gloo and NCCL at once
    alike: bool = False  # all have one clock and one order; it is run only to tell whether a fault comes of those
    fast_timers: bool = False  # a script's own timers leap too, in each process whose clock does

    def stored(self) -> dict[str, Any]:
        """What a counterexample keeps of it: the fields in which it differs from the first job."""
        first = asdict(Job())
        return {name: value for name, value in asdict(self).items() if value != first[name]}

    @staticmethod
    def restored(fields: object) -> Job:
        try:
            job = Job(**fields) if isinstance(fields, Mapping) else None
            known = job and job.calls in (1, 2) and job.backend in (None, *BACKENDS)
            if job and known and (job.per_node is None or operator.index(job.per_node) > 0):
                return job
        except TypeError:
            pass
        raise InputError("the stored counterexample has a job that cannot be read")

    def introduces(self, clause: str) -> str:
        return f"{self}, {clause}" if str(self) else clause

    def __str__(self) -> str:
        """How it differs from the first job, as a phrase that can begin a sentence about a run."""
        parts = []
        if self.backend:
            parts.append(f"on {BACKENDS[self.backend].title}")
        if self.per_node:
            parts.append(f"with {self.per_node} rank{'s' * (self.per_node > 1)} on each node")
        if self.gpu:
            parts.append(f"on {self.gpu} GPUs")
        if self.calls > 1:
            parts.append("in a second call")
        if self.fast_timers:
            parts.append("where a month passes between readings of a timer on some ranks")
        elif self.mirrored:
            parts.append("with other clocks and hash seeds")
        return ", ".join(parts)
