"""Forks a fresh process for each rank of a run, and carries their collectives to the hub and back.

The ranks run until none can go on, so the outcome does not depend on how they are scheduled.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import torch

from dpverify.base.processes import Process, ready
from dpverify.base.suite import cores
from dpverify.parallel.capture.ranks import dynamo, process, races
from dpverify.parallel.capture.ranks.hub import Hub, Offer
from dpverify.parallel.capture.ranks.journal import Journal
from dpverify.parallel.capture.ranks.observer import Role
from dpverify.parallel.capture.ranks.outcome import Call, Diagnostic, Mismatch, Outcome, RankResult
from dpverify.parallel.capture.ranks.process import Program
from dpverify.parallel.capture.ranks.rank import Settings
from dpverify.parallel.capture.ranks.usage import Usage

_Restart: TypeAlias = str | dict[str, Any]  # a module to import first, or settings to change

_PROCESS_BYTES = 48 * 2**20  # what a rank takes before it computes anything
_GRACE = 2.0  # seconds for a rank that has overrun to say where it is
_SEED = 0x5EED_0F_4A2C_0000  # no user's seed
_SHARED_LIBRARIES = ("torch", "sympy", "mpmath")  # importing these reads nothing that differs between ranks


class NoSecondCall(Exception):
    """A library refuses the ranks a second call, and the run `needs_two_calls`."""


def run_ranks(program: Program, owners: int, settings: Settings) -> Outcome:
    """Runs the program on every rank of a process group."""
    return _run(program, [_role(program, rank, owners) for rank in range(owners)], settings)


def run_one(program: Program, rank: int, owners: int | None, settings: Settings) -> RankResult:
    """Runs one process: with no process group if `owners` is None, or else as a rank whose observer is `alone`."""
    return _run(program, [_role(program, rank, owners)], settings).ranks[0]


def available_memory() -> int:
    """The bytes that a run may take: half of what is free, here and in this control group."""
    free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, StopIteration), open("/proc/meminfo") as stream:
        free = 1024 * int(next(line for line in stream if line.startswith("MemAvailable")).split()[1])
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/memory.max") as stream:
        free = min(free, int(stream.read()))
    return free // 2


def fits(processes: int, input_bytes: int) -> bool:
    """Whether so many ranks fit in memory, if each needs a few times the size of the inputs."""
    return processes * (_PROCESS_BYTES + 4 * input_bytes) <= available_memory()


def _role(program: Program, rank: int, owners: int | None) -> Role:
    return Role(program.part, rank, owners, _SEED + 2 * rank + (program.part != "rank"))


def _run(program: Program, roles: Sequence[Role], settings: Settings) -> Outcome:
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)  # the hub computes too, and a process that forks must have no threads
    main = partial(process.main, program)
    allowance = available_memory() // len(roles)
    lessons, afresh = settings.lessons, settings.usage
    if settings.device == "cuda" and afresh == Usage():
        settings = replace(settings, usage=lessons.usage(program.part, program.sizes))
    end = time.monotonic() + settings.seconds
    while True:
        if program.observer:  # no worker bounds a recording, and it may be begun again late
            settings = replace(settings, seconds=max(end - time.monotonic(), 0.0))
        settings = replace(settings, journal=(journal := Journal(settings.place[0])))
        starts = {role.rank: partial(Process, partial(main, role, settings, allowance)) for role in roles}
        exchange = _Exchange(starts, settings)
        try:
            outcome = exchange.run()
            is_racy = isinstance(outcome, Outcome) and races.judge(journal.entries(), exchange.endings, settings.job)
            if is_racy and settings.ahead:  # it may be only running ahead that left files unordered
                outcome = {"ahead": False}
        finally:
            for child in exchange.ranks.values():
                child.kill()
            for child in exchange.ranks.values():
                child.close()
            journal.close()
        if settings.usage.borrowed and _belies_usage(outcome):
            outcome = {"usage": afresh}
        if isinstance(outcome, Outcome):
            for ending in outcome.ranks:
                ending.usage = replace(ending.usage, borrowed=False)
            lessons.note(program.part, program.sizes, settings.usage, outcome.ranks)
            _import_shared(exchange.imported)
            return outcome
        if isinstance(outcome, str):
            importlib.import_module(outcome)
            continue
        settings = replace(settings, **outcome)
        if "once" in outcome and program.part == "rank":
            lessons.note_whole_job(settings.job, program.sizes, settings.named)
            if settings.needs_two_calls:
                raise NoSecondCall


def _belies_usage(outcome: Outcome | _Restart) -> bool:
    """Whether the code names no GPU after all, or shows something else."""
    if isinstance(outcome, Outcome):
        return all(ending.usage.borrowed for ending in outcome.ranks)
    return not isinstance(outcome, str) and "usage" in outcome


def _import_shared(names: Iterable[str]) -> None:
    """Imports here what the ranks had to import, so that later ones inherit it."""
    for name in sorted(names):
        if name.partition(".")[0] in _SHARED_LIBRARIES and name not in sys.modules and name != dynamo.NAME:
            with contextlib.suppress(Exception):
                importlib.import_module(name)


class _Exchange:
    def __init__(self, starts: Mapping[int, Callable[[], Process]], settings: Settings) -> None:
        self.starts, self.settings = starts, settings
        self.ranks: dict[int, Process] = {}  # those that have been started
        # Ranks that run ahead seldom wait, and many more of them than there are cores would only take memory.
        self.at_once = 2 * cores() if settings.ahead else len(starts)
        self.hub = Hub()
        self.imported: set[str] = set()
        self.calls: dict[int, list[Call]] = {rank: [] for rank in starts}
        # What each has sent from its first wait that was taken as completed, and is not yet.
        self.backlogs: dict[int, deque[Offer | int]] = {rank: deque() for rank in starts}
        self.waiting: dict[int, int] = {}  # the number of the call that each idle rank has asked for
        self.polling: set[int] = set()
        self.endings: dict[int, RankResult] = {}

    def run(self) -> Outcome | _Restart:
        deadline = time.monotonic() + self.settings.seconds + _GRACE
        stuck: dict[int, Call] = {}
        while len(self.endings) < len(self.starts):
            self._deliver()
            if running := self._running():
                speaking = ready(running, deadline - time.monotonic())
                for child in speaking:
                    if restart := self._hear(running[child]):
                        return restart
                if not speaking or time.monotonic() > deadline + _GRACE:
                    overran = Diagnostic(process.overran(self.settings), self.settings.place)
                    for rank in (*running.values(), *self.starts.keys() - self.ranks.keys()):
                        self.endings.setdefault(rank, RankResult(stopped=overran, calls=self.calls[rank]))
                        self.waiting.pop(rank, None)
                    deadline = time.monotonic() + _GRACE
            elif self.hub.match_any_source():
                continue
            elif self.polling:
                for rank in sorted(self.polling):
                    self._answer(rank, None)
            else:
                stuck = {rank: self.calls[rank][number] for rank, number in self.waiting.items()}
                for rank in stuck:
                    self._answer(rank, "stop")
        self._deliver()
        while self.hub.match_any_source():
            self._deliver()
        stuck |= self._undo_running_ahead()
        for meeting in self.hub.meetings:
            for rank, number in meeting:
                self.endings[rank].meetings[number] = meeting
        mismatch = self._abandoned() or self.hub.mismatch(stuck)
        if mismatch and mismatch.raises:
            rank, number = mismatch.calls[0]
            ending = self.endings[rank]
            ending.error = Diagnostic(f"raises DistBackendError: {mismatch.text}", self.calls[rank][number].place)
            ending.waiting, ending.backend = None, mismatch.backend
        endings = tuple(self.endings[rank] for rank in self.starts)
        judged = not any(ending.error or ending.stopped or ending.misuse for ending in endings)
        return Outcome(endings, tuple(sorted(self.hub.meetings)), mismatch if judged else None)

    def _abandoned(self) -> Mismatch | None:
        for rank in self.starts:
            # A rank that runs alone hands in no calls. Its obstacle says the same.
            if (number := self.endings[rank].abandoned) is not None and self.calls[rank]:
                text = (
                    f"rank {rank} drops the handle of its {self.calls[rank][number]}, and gloo then abandons the call"
                )
                return Mismatch(text, ((rank, number),), "gloo")
        return None

    def _running(self) -> dict[Process, int]:
        """It starts more ranks if there is room."""
        idle = self.waiting.keys() | self.endings.keys()
        running = [rank for rank in self.ranks if rank not in idle]
        for rank in self.starts:
            if rank not in self.ranks and rank not in idle and len(running) < self.at_once:
                self.ranks[rank] = self.starts[rank]()
                running.append(rank)
        return {self.ranks[rank]: rank for rank in running}

    def _deliver(self) -> None:
        while any([self._catch_up(rank) for rank in self.starts]):  # noqa: C419
            pass
        for key in [key for key in self.waiting.items() if key in self.hub.deliveries and not self.backlogs[key[0]]]:
            self._answer(key[0], self.hub.deliveries.pop(key))

    def _catch_up(self, rank: int) -> bool:
        """Gives the hub the calls that the rank would have made by now, had it waited. False if there are none."""
        backlog, before = self.backlogs[rank], len(self.backlogs[rank])
        while backlog:
            if isinstance(first := backlog[0], Offer):
                self.hub.add(first)
            elif self.hub.deliveries.pop((rank, first), None) is None:
                break
            backlog.popleft()
        return len(backlog) < before

    def _undo_running_ahead(self) -> dict[int, Call]:
        """A rank that went past a call which never completes would have hung there. Gives those calls."""
        stuck = {}
        for rank, backlog in self.backlogs.items():
            if backlog and isinstance(number := backlog[0], int):
                ending, stuck[rank] = self.endings[rank], self.calls[rank][number]
                ending.waiting, ending.result, ending.error, ending.misuse = number, None, None, None
        return stuck

    def _answer(self, rank: int, answer: object) -> None:
        del self.waiting[rank]
        self.polling.discard(rank)
        self.ranks[rank].send(answer)

    def _hear(self, rank: int) -> _Restart | None:
        try:
            verb, offers, subject = self.ranks[rank].receive()
        except EOFError:
            self.endings[rank] = self._died(rank)
            return None
        self.calls[rank] += [offer.call for offer in offers if isinstance(offer, Offer)]
        self.backlogs[rank] += offers
        if verb in ("import", "change"):
            restart: _Restart = subject
            return restart
        if verb == "ended":
            self.endings[rank], modules = subject
            self.imported.update(modules)
        else:
            self.waiting[rank] = subject
            if verb == "poll":
                self.polling.add(rank)
        return None

    def _died(self, rank: int) -> RankResult:
        how, calls = self.ranks[rank].close(), self.calls[rank]
        if how == "Killed":  # by the system, for want of memory, or by somebody else
            return RankResult(stopped=Diagnostic("its process was killed", self.settings.place), calls=calls)
        return RankResult(error=Diagnostic(f"crashes ({how})", self.settings.place), calls=calls)
