"""Enters a rank's use of files in the run's journal, along with the collectives that can order it."""

from __future__ import annotations

import logging
import os
import threading
from typing import Any

import torch

from dpverify.loading.watch.changes import Change
from dpverify.loading.watch.files import Access, Verb
from dpverify.parallel.capture.ranks.cuda.devices import DeviceType
from dpverify.parallel.capture.ranks.journal import Step, Touch
from dpverify.parallel.capture.ranks.ownership import open_files
from dpverify.parallel.capture.ranks.races import can_order
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.graph.collectives import Collective


class FileNotes:
    """It listens to a FileWatch."""

    def __init__(self, rank: Rank) -> None:
        assert rank.settings.journal
        self._rank, self._journal = rank, rank.settings.journal
        self.assume, self.exclude_others = rank.assume, self._journal.exclude_others
        self.settle = self._journal.files.settle
        self._opened: dict[tuple[Verb, str], Touch] = {}  # those that may not be closed yet
        self._missed: set[str] = set()
        self._follow_collectives()
        self._spare_logs()
        # A saved DTensor has its mesh's type of device, which in a real job is a plain string.
        torch.serialization.add_safe_globals([DeviceType, *DeviceType.__subclasses__()])

    def obstacle(self, text: str, *, unreal: bool = False) -> None:
        self._rank.obstacle(text, unreal=unreal)

    def permit(self, changes: list[Change]) -> None:
        """It may be a real checkpoint, and what the check would put in its place is of no use."""
        self.settle()
        for path, _, alters, removes in changes:
            if (alters or removes) and self._journal.files.is_foreign(path):
                self._rank.stop(f"it would change or remove {path}, which the run did not make; use a new folder")
        self._journal.files.claim(changes)

    def note(self, access: Access) -> None:
        self.settle()
        rank = self._rank
        carries = access.fresh or (access.matters and not access.verb.observes)
        if threading.current_thread() is not threading.main_thread():
            if carries:
                rank.obstacle("another thread uses a file, at a time that no collective orders")
        elif rank.observer.alone:
            if carries:
                rank.obstacle("files that the ranks write are modelled only at fixed sizes", unreal=True)
        elif access.matters and (access.verb is Verb.WRITE or access.path in self._missed):
            rank.pause()  # so that a read which may come too early does; and one who waits for the file lets it come
        if access.missing and access.verb.observes:
            self._missed.add(access.path)
        self._journal.add(touch := Touch(rank.role.rank, access, rank.place()))
        if access.verb in (Verb.READ, Verb.WRITE):
            self._opened[access.verb, access.path] = touch

    def _spare_logs(self) -> None:
        """A job's log is often there from its real runs, and is no reason to stop."""
        original = logging.FileHandler._open

        def opening(handler: logging.FileHandler) -> Any:
            self.exclude_others()
            is_foreign = self._journal.files.is_foreign(os.path.realpath(handler.baseFilename))
            return open(os.devnull, "w") if is_foreign else original(handler)

        self._rank.patches.set(logging.FileHandler, "_open", opening)

    def _follow_collectives(self) -> None:
        rank, issue, wait = self._rank, self._rank.issue, self._rank.wait
        ordering: set[int] = set()

        def issuing(call: Collective) -> int:
            self.settle()
            number = issue(call)  # the hub hears of it only when the rank next waits
            if not rank.observer.alone and can_order(rank.ending.calls[number]):
                ordering.add(number)
                self._journal.add(Step(rank.role.rank, number, False))
                self._note_open_files()
            return number

        def waiting(number: int, **options: Any) -> bool:
            if (done := wait(number, **options)) and number in ordering:
                ordering.remove(number)
                calls = rank.ending.calls  # on a GPU, waiting for a later call completes it and stops no host
                if number == calls[-1].number or "nccl" not in calls[number].route.backends:
                    self._journal.add(Step(rank.role.rank, number, True))
            return done

        rank.patches.set(rank, "issue", issuing)
        rank.patches.set(rank, "wait", waiting)

    def _open_files(self) -> set[str]:
        return open_files()

    def _note_open_files(self) -> None:
        """One that is open across a collective may still be read or written after it."""
        paths = self._open_files() if self._opened else ()
        self._opened = {key: touch for key, touch in self._opened.items() if touch.access.path in paths}
        for touch in self._opened.values():
            self._journal.add(touch._replace(access=touch.access._replace(missing=False)))
