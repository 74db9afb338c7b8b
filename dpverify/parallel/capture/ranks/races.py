"""Says whether the ranks would find the same in their files under every schedule.

They do if a chain of collectives orders each two accesses that conflict. Each rank has a vector clock: for every rank,
the last entry of the journal that is sure to come before its own next one.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dpverify.loading.watch.files import Access, Verb
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.journal import Entry, Touch, follow, is_change, is_within
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Call, Diagnostic, RankResult

_DOES = {
    Verb.LOOK: "looks for",
    Verb.LIST: "lists",
    Verb.READ: "reads",
    Verb.MAP: "reads",
    Verb.ENSURE: "makes",
    Verb.WRITE: "writes",
}
_SHARED = Diagnostic("All ranks see one file system, and each sees a file once it is closed.", NOWHERE)


class _Timed(NamedTuple):
    touch: Touch
    position: int  # in the journal
    clock: Mapping[int, int]

    def follows(self, earlier: _Timed) -> bool:
        return self.clock.get(earlier.touch.rank, -1) >= earlier.position


def can_order(call: Call) -> bool:
    """Whether a rank that has waited for it knows that the senders have got as far. With NCCL only its GPU waits."""
    return call.kind == "barrier" or "object" in call.name or call.route.backends == ("gloo",)


def judge(entries: Sequence[Entry], endings: Mapping[int, RankResult], job: Job) -> bool:
    """Adds to the endings what keeps their files from counting. True if some accesses are not ordered."""
    touches = [entry for entry in entries if isinstance(entry, Touch)]
    if not any(touch.access.matters for touch in touches):
        return False
    made = _refuse_foreign(touches, endings)
    _refuse_writes_under_maps(touches, endings)
    _note_leftovers(touches, made, endings, job)
    writers = {touch.access.path: touch.rank for touch in touches if is_change(touch.access)}
    for rank, access, _ in touches:
        if access.fresh and writers.get(access.path, rank) != rank and _SHARED not in endings[rank].assumptions:
            endings[rank].assumptions.append(_SHARED)
    seen = [access for _, access, _ in touches if access.verb.observes and access.matters]
    races = (race for race in _races(list(_timed(entries, endings))) if not _is_lost(race, seen))
    if race := next(races, None):
        _report(*race, endings)
    return race is not None


def _is_lost(race: Sequence[Touch], seen: Sequence[Access]) -> bool:
    """Whether two ranks write one file of a scratch folder, which none then reads."""
    writes = all(access.verb is Verb.WRITE and access.in_scratch for _, access, _ in race)
    return writes and not any(each.verb in (Verb.READ, Verb.MAP) and each.path == race[0].access.path for each in seen)


def _refuse_foreign(touches: Sequence[Touch], endings: Mapping[int, RankResult]) -> set[str]:
    """Only the files that the run itself made are the same in each run. Gives those."""
    made: set[str] = set()
    for rank, access, place in touches:
        ending, path = endings[rank], access.path
        if access.fresh and path not in made:
            text = f"it {_DOES[access.verb]} a file that was written during the check ({path})"
            ending.obstacles.append(Diagnostic(text, place))
            ending.unreal = ending.unreal or ending.obstacles[-1]
        if is_change(access) and access.in_scratch:
            made.add(path)
        if is_change(access) and access.matters and not access.missing and path not in made:
            ending.obstacles.append(Diagnostic(f"it changes {path}, which was there before the run", place))
        follow(made, access)
    return made


def _refuse_writes_under_maps(touches: Sequence[Touch], endings: Mapping[int, RankResult]) -> None:
    mapped: set[str] = set()
    for rank, access, place in touches:
        if access.verb is Verb.MAP:
            mapped.add(access.path)
        elif access.source is not None:
            mapped |= {
                access.path + path.removeprefix(access.source) for path in mapped if is_within(path, access.source)
            }
        elif access.verb is Verb.WRITE and access.path in mapped and not access.missing:
            text = f"it writes {os.path.basename(access.path)}, whose tensors may still be mapped into memory"
            endings[rank].obstacles.append(Diagnostic(text, place))


def _note_leftovers(touches: Sequence[Touch], made: set[str], endings: Mapping[int, RankResult], job: Job) -> None:
    """A file is state, unless the next call would choose another name or never use it."""
    temporary = [touch.access.path for touch in touches if touch.access.temporary]
    for rank, access, _ in touches if job.calls == 1 else ():
        used = access.matters and access.verb is not Verb.ENSURE
        paths = [path for path in made if _concerns(access, path) and os.path.lexists(path)] if used else []
        if left := [path for path in paths if not any(is_within(path, each) for each in temporary)]:
            endings[rank].left_behind = endings[rank].left_behind or f"the file {os.path.basename(min(left))}"
            endings[rank].other_jobs.add(replace(job, calls=2))


def _concerns(access: Access, path: str) -> bool:
    """Whether it goes otherwise once that path is changed."""
    return is_within(access.path, path) or (access.verb is Verb.LIST and access.path == os.path.dirname(path))


def _timed(entries: Sequence[Entry], endings: Mapping[int, RankResult]) -> Iterator[_Timed]:
    clocks: dict[int, dict[int, int]] = {rank: {} for rank in endings}
    started: dict[tuple[int, int], Mapping[int, int]] = {}
    for position, entry in enumerate(entries):
        clock = clocks[entry.rank] = {**clocks[entry.rank], entry.rank: position}
        if isinstance(entry, Touch):
            yield _Timed(entry, position, clock)
        elif not entry.completed:
            started[entry.rank, entry.number] = clock
        else:
            for sender in _senders(entry.rank, entry.number, endings):
                # It has no entry yet if this rank ran ahead, and then this run does not show the order.
                for rank, reached in started.get(sender, {}).items():
                    clock[rank] = max(clock.get(rank, -1), reached)


def _senders(rank: int, number: int, endings: Mapping[int, RankResult]) -> Iterator[tuple[int, int]]:
    """The calls without which this one cannot complete. A backend may buffer whatever a rank only sends."""
    call, peers = endings[rank].calls[number], endings[rank].meetings.get(number, ())
    if call.kind == "reduce" and call.members[call.root or 0] != rank:
        return
    for at, (peer, theirs) in enumerate(peers):
        gets = call.received and call.received[at if len(call.received) > 1 else 0]
        if call.kind == "barrier" or (gets and endings[peer].calls[theirs].sent):
            yield peer, theirs


def _races(timeline: Sequence[_Timed]) -> Iterator[tuple[Touch, Touch]]:
    changes: list[_Timed] = []
    for at, later in enumerate(timeline):
        access = later.touch.access
        for earlier in changes if access.verb.observes else timeline[:at]:
            first = earlier.touch.access
            if not later.follows(earlier) and (_conflicts(first, access) or _conflicts(access, first)):
                yield earlier.touch, later.touch
        if not access.verb.observes:
            parent = (Verb.ENSURE, os.path.dirname(access.path))
            makers = [each for each in changes if each.touch.access[:2] == parent]
            is_new = any(each.touch.access.missing for each in makers)
            if access.matters and is_new and not any(map(later.follows, makers)):
                yield makers[0].touch, later.touch
            changes.append(later)


def _conflicts(change: Access, other: Access) -> bool:
    if change.verb is Verb.ENSURE:
        sees = other.verb.observes and change.path == other.path
        lists = other.verb is Verb.LIST and os.path.dirname(change.path) == other.path
        return change.missing and ((sees and other.matters) or (lists and change.matters))
    return is_change(change) and (change.matters or other.matters) and _concerns(other, change.path)


def _report(earlier: Touch, later: Touch, endings: Mapping[int, RankResult]) -> None:
    """A write is put off until no other rank can go on, so a read that may come too early does, in every run."""
    ending, is_forced = endings[earlier.rank], earlier.access.verb.observes and later.access.verb is Verb.WRITE
    if is_forced and ending.error:
        return
    first, second = (
        f"rank {rank} {_DOES.get(access.verb, 'changes')} {os.path.basename(access.path)}"
        for rank, access, _ in (earlier, later)
    )
    text = f"{first}, and {second} at line {later.place[1]}, in either order; put a dist.barrier() between them"
    ending.obstacles.append(Diagnostic(text, earlier.place))
    if not is_forced:
        ending.unreal = ending.unreal or ending.obstacles[-1]
