"""The state of one running rank: its collectives in flight, what it has to report, and its line to the hub."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from types import FrameType
from typing import Any, NoReturn

from dpverify.base.processes import Channel
from dpverify.parallel.capture.ranks import memory
from dpverify.parallel.capture.ranks.backends import NCCL
from dpverify.parallel.capture.ranks.hub import Delivery, Offer
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.journal import Journal
from dpverify.parallel.capture.ranks.lessons import Lessons
from dpverify.parallel.capture.ranks.observer import Observer, Role
from dpverify.parallel.capture.ranks.outcome import Call, Diagnostic, RankResult
from dpverify.parallel.capture.ranks.patching import Patches, is_inner
from dpverify.parallel.capture.ranks.usage import Usage
from dpverify.parallel.graph.collectives import RECEIVES_BLOCKS, SENDS_BLOCKS, Collective, Place

_PUBLIC = ("torch.distributed.distributed_c10d", "torch.distributed._functional_collectives")


@dataclass(frozen=True)
class Settings:
    """What holds for every process of a run."""

    is_own: Callable[[str], bool]  # whether a file is the user's
    place: Place  # cited where none of the user's lines is running
    seconds: float = 60.0
    per_node: int | None = None  # the declaration's, or else the job's; None if all ranks share a node
    device: str = "cuda"  # or "cpu", for a job on CPUs and gloo
    job: Job = field(default_factory=Job)
    once: bool = False  # the function sets up a whole job, and cannot be called again
    named: frozenset[Job] = frozenset()  # the other jobs that were named until that second call was refused
    usage: Usage = field(default_factory=Usage)  # what the code has shown of its use of GPUs
    timeouts: frozenset[Place] = frozenset()  # lines that raise if too much time passes, for which no clock leaps
    junk: float = math.nan  # what unwritten floats hold
    wide: bool = False  # compute every float in float64
    rounding: str = "nearest"  # or "up" or "down", in the ranks' own arithmetic
    # A rank does not stop for a collective that can bring it no data. The hub still holds back its later calls.
    ahead: bool = False
    journal: Journal | None = None  # each run is given its own
    lessons: Lessons = field(default_factory=Lessons)  # each run begins with them, and adds to them
    needs_two_calls: bool = False  # the run is of no use if it turns out to be `once`


class Rank:
    """The reference is one too, though it has no process group."""

    def __init__(self, role: Role, settings: Settings, observer: Observer, hub: Channel) -> None:
        self.role, self.settings, self.observer = role, settings, observer
        self.ending = RankResult()
        self.in_flight: dict[int, Collective] = {}
        self.sources: dict[int, int] = {}  # for each completed receive, its sender's position
        self.operations = 0  # how many have been carried out
        self.observing = False  # the observer's own code is running, so the mode lets everything pass
        self.talking = False
        self.threaded = False  # another thread has made a collective, so a hang may be of our own making
        self.on_use: Callable[[Any], None] | None = None  # is shown each operation's arguments, and the result
        self.on_write: Callable[[Sequence[Any]], None] | None = None  # is shown the tensors that are to be written
        self.patches = Patches()  # never undone, since the process ends with the run
        self.closing = contextlib.ExitStack()  # closed before the rank reports, even if it never returns
        self._hub = hub
        self._lock = threading.RLock()
        self._count = 0
        # Its calls, and the number of each that it has taken as completed without asking. They are sent with the next
        # message, since until then no peer can be held up for ever.
        self._outbox: list[Offer | int] = []
        self._dataless: set[int] = set()  # the calls in which it sends no data, so that no member receives any
        self._base = sys._getframe(1)
        self._modules = len(sys.modules)

    def frames(self) -> Iterator[FrameType]:
        """Those of the run, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not self._base:
            yield frame
            frame = frame.f_back

    def place(self) -> Place:
        for frame in self.frames():
            if not is_inner(frame) and self.settings.is_own(frame.f_code.co_filename):
                return frame.f_code.co_filename, frame.f_lineno
        return self.settings.place

    def is_own(self, file: str) -> bool:
        return self.settings.is_own(file)

    def storage_of(self, tensor: Any) -> object:
        return self.observer.storage_of(tensor)

    def obstacle(self, text: str, *, unreal: bool = False, place: Place | None = None) -> None:
        """Says why no proof counts. If `unreal`, no failure does either."""
        if (remark := Diagnostic(text, place or self.place())) not in self.ending.obstacles:
            self.ending.obstacles.append(remark)
        if unreal:
            self.ending.unreal = self.ending.unreal or remark

    def assume(self, text: str) -> None:
        if (remark := Diagnostic(text, self.place())) not in self.ending.assumptions:
            self.ending.assumptions.append(remark)

    def also_check(self, **changes: Any) -> None:
        """Says that this process might go otherwise in the job with these changes, which then needs a proof too."""
        self.ending.other_jobs.add(replace(self.settings.job, **changes))

    def depends_on_nodes(self) -> None:
        """The code has read LOCAL_RANK or its kin, or has picked a GPU."""
        self.observer.revealed_node()
        if self.settings.per_node is None:
            owners = self.role.owners or 1
            for width in range(1, owners // 2 + 1):
                if owners % width == 0:
                    self.also_check(per_node=width)

    def stop(self, reason: str) -> NoReturn:
        """Ends the process with no verdict. No handler of the user's can prevent it."""
        self.ending.stopped = Diagnostic(reason, self.place())
        self.finish()

    def finish(self) -> NoReturn:
        self.talking = self.observing = True
        self.closing.close()
        self.ending.other_jobs |= self.settings.named
        self.ending.exposed.update(call.kind for call in self.in_flight.values())
        self.ending.record = self.observer.record()
        imported = list(islice(reversed(sys.modules), max(len(sys.modules) - self._modules, 0)))
        self._hub.send(("ended", self._outbox, (self.ending, imported)))
        os._exit(0)

    def restart_with(self, module: str) -> NoReturn:
        """Has the parent import a module and begin the run again."""
        self._hub.send(("import", [], module))
        os._exit(0)

    def restart_as(self, **settings: Any) -> NoReturn:
        """Has the parent begin the run again with these settings, which the code has shown to be the right ones."""
        self._hub.send(("change", [], settings))
        os._exit(0)

    def poison(self, tensor: Any) -> None:
        with memory.unseen():
            memory.poison(tensor, self.settings.junk, self.role.rank)

    def writing(self, tensors: Sequence[Any]) -> None:
        """Notes a race if one of these, which are about to be written, is a buffer in flight."""
        if self.on_write:
            self.on_write(tensors)
        if self.ending.race or self.observer.alone:
            return
        with memory.unseen():
            for number, call in self.in_flight.items():
                if any(memory.overlap(a, b) for a in tensors for b in (*call.sent, *call.received)):
                    self._race("writes to", number)
                    return

    def _race(self, verb: str, number: int) -> None:
        call = self.ending.calls[number]
        text = f"{verb} a buffer of the {call.name} from line {call.place[1]} before it has waited for that call"
        self.ending.race = self.ending.race or Diagnostic(text, self.place())

    def issue(self, call: Collective) -> int:
        """Starts a collective, whose number and place are filled in here, and gives that number."""
        with self._lock, self._observed():
            call = replace(call, number=self._count, place=self.place())
            self._count += 1
            self.writing(call.received)
            self.ending.exposed.update(other.kind for other in self.in_flight.values())
            self.ending.exposed.update({call.kind} & {"reduce"})
            note = self.observer.issued(call)
            if not self.observer.alone:
                with memory.unseen():
                    self._outbox.append(self._offer(call, pickle.dumps(note, pickle.HIGHEST_PROTOCOL)))
                for buffer in call.received:
                    self.poison(buffer)
            self.in_flight[call.number] = call
            self.observer.poisoned(call)
            return call.number

    def _offer(self, call: Collective, note: bytes) -> Offer:
        def counts(buffers: Sequence[Any], split: bool) -> tuple[int, ...]:
            parts = len(call.members) if split and len(buffers) == 1 else 1
            return tuple(buffer.numel() // parts for buffer in buffers for _ in range(parts))

        buffers = (*call.sent, *call.received)
        if not all(map(memory.is_backed, buffers)):
            raise RuntimeError(f"{call.kind}: the storage of a buffer has been freed")
        sent = counts(call.sent, call.kind in SENDS_BLOCKS)
        blocks = None if any(map(memory.is_hollow, call.sent)) else [memory.read(buffer) for buffer in call.sent]
        if blocks is None:
            self._dataless.add(call.number)
        elif len(blocks) < len(sent):
            width = len(blocks[0]) // len(sent)
            blocks = [blocks[0][n * width : (n + 1) * width] for n in range(len(sent))]
        names = [frame.f_code.co_name for frame in self.frames() if frame.f_globals.get("__name__") in _PUBLIC]
        summary = Call(
            call.number,
            call.kind,
            next((name for name in reversed(names) if name[0] != "_" and name != "backward"), call.kind),
            call.group,
            call.members,
            sent,
            counts(call.received, call.kind in RECEIVES_BLOCKS),
            memory.dtype_name(buffers[0].dtype) if buffers else "",
            call.reduction,
            call.root,
            call.tag,
            call.detail,
            call.place,
            call.route,
        )
        self.ending.calls.append(summary)
        return Offer(self.role.rank, summary, blocks, note)

    def wait(self, number: int, *, poll: bool = False) -> bool:
        """Completes a collective. A poll gives up, with False, when no rank can go on without this one."""
        with self._lock, self._observed():
            call = self.in_flight.get(number)
            if call is None:
                return True
            notes = []
            if not self.observer.alone:
                data = None
                if self.settings.ahead and not poll and not self._brings_news(call):
                    self._outbox.append(number)
                elif delivery := self._ask(number, poll):
                    self.sources[number], data = delivery.source, delivery.data
                    notes = [pickle.loads(note) for note in delivery.notes]
                else:
                    return False
                if not all(map(memory.is_backed, (*call.sent, *call.received))):
                    self._race("frees", number)
                elif data is not None:
                    with memory.unseen():
                        memory.write(call.received, data)
            del self.in_flight[number]
            self.observer.completed(call, notes)
            return True

    def pause(self) -> None:
        """Until no other rank can go on."""
        with self._lock, self._observed():
            self._ask(-1, poll=True)

    def synchronize_gpu(self) -> None:
        """Completes the calls that are sure to be kernels, as waiting for the whole GPU does."""
        for number, call in list(self.in_flight.items()):
            if call.route.backends == (NCCL.name,):
                self.wait(number)

    def _brings_news(self, call: Collective) -> bool:
        """Whether completing it may give the rank data or a sender's number, or order its other doings."""
        if call.kind in ("barrier", "recv"):
            return True
        return call.number not in self._dataless and not all(map(memory.is_hollow, call.received))

    def _ask(self, number: int, poll: bool) -> Delivery | None:
        self.talking = True
        self._hub.send(("poll" if poll else "wait", self._outbox, number))
        self._outbox = []
        answer: Delivery | str | None = self._hub.receive()
        self.talking = False
        if isinstance(answer, str):
            if self.threaded:
                self.stop("collectives on several threads are not modelled")
            self.ending.waiting = number
            self.finish()
        return answer

    @contextlib.contextmanager
    def _observed(self) -> Iterator[None]:
        before, self.observing = self.observing, True
        try:
            yield
        finally:
            self.observing = before
