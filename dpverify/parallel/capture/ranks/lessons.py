"""What the runs of a declaration have shown of its code, so that later runs need not find it out again."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.outcome import RankResult
from dpverify.parallel.capture.ranks.usage import Usage


@dataclass
class Lessons:
    left_behind: str | None = None  # some state that a call has changed; a second call is then checked without a look
    _usages: dict[str, tuple[Usage, Mapping[str, int]]] = field(default_factory=dict)  # by part, with the sizes
    _whole_jobs: dict[Hashable, frozenset[Job]] = field(default_factory=dict)

    def usage(self, part: str, sizes: Mapping[str, int]) -> Usage:
        """To begin with. A run that names no GPU after all, or that shows anything else, begins again from nothing.

        No run can bear out that its inputs start on the CPU. So that is taken only from one at the same sizes.
        """
        usage, shown_at = self._usages.get(part, (Usage(), {}))
        is_same = _are_numbers(sizes) and _are_numbers(shown_at) and sizes == shown_at
        if usage.backend or not (usage.inputs == "gpu" or (usage.inputs == "cpu" and is_same)):
            return Usage()  # a process group is started early, so little is lost by finding that out again
        return replace(usage, borrowed=True)

    def whole_job(self, job: Job, sizes: Mapping[str, int] | None) -> frozenset[Job] | None:
        """If a library has refused the ranks a second call in this job and at these sizes: the jobs that they named."""
        return self._whole_jobs.get(_key(job, sizes)) if sizes is not None and _are_numbers(sizes) else None

    def note_whole_job(self, job: Job, sizes: Mapping[str, int], named: frozenset[Job]) -> None:
        if _are_numbers(sizes):
            self._whole_jobs[_key(job, sizes)] = named

    def note(self, part: str, sizes: Mapping[str, int], usage: Usage, endings: Sequence[RankResult]) -> None:
        self._usages[part] = usage, sizes
        self.left_behind = self.left_behind or next(filter(None, (each.left_behind for each in endings)), None)


def _key(job: Job, sizes: Mapping[str, int]) -> Hashable:
    return replace(job, calls=1), frozenset(sizes.items())


def _are_numbers(sizes: Mapping[str, int]) -> bool:
    return all(type(size) is int for size in sizes.values())
