"""What the processes of one run do with files, and the collectives between, in the order in which it happens."""

from __future__ import annotations

import contextlib
import fcntl
import os
import uuid
from typing import NamedTuple, TypeAlias

from dpverify.loading.watch.files import Access, Verb
from dpverify.parallel.capture.ranks.ownership import Log, Ownership
from dpverify.parallel.graph.collectives import Place


class Touch(NamedTuple):
    rank: int
    access: Access
    place: Place


class Step(NamedTuple):
    """A rank is about to start a collective, or has waited for it."""

    rank: int
    number: int
    completed: bool


Entry: TypeAlias = Touch | Step


class Journal:
    """Make it before forking. It outlives a process that is killed, so the run's files can always be removed."""

    def __init__(self, checked: str) -> None:
        """Runs of the `checked` file may use the same paths, so they take turns by a lock on it."""
        self._log, self.files = Log[Entry](), Ownership()
        self.add, self.name = self._log.add, uuid.uuid4().hex
        self._lock = os.open(checked if os.path.isfile(checked) else __file__, os.O_RDONLY)

    def exclude_others(self) -> None:
        """Until it is closed. The processes of this run share the lock, as they share its descriptor."""
        with contextlib.suppress(OSError):  # the file system has no locks
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def entries(self) -> list[Entry]:
        return self._log.read()

    def close(self) -> None:
        """Removes what the run made, so that the next finds the files as they were."""
        accesses = [entry.access for entry in self.entries() if isinstance(entry, Touch)]
        # A library makes folders without the lock, so another run may be about to use them.
        self.files.remove(folders=any(each.fresh or (each.matters and not each.verb.observes) for each in accesses))
        os.close(self._lock)
        self._log.close()


def follow(made: set[str], access: Access) -> None:
    """Keeps up the paths that hold nothing from before the run."""
    if access.source is not None:
        moved = {access.path + path.removeprefix(access.source) for path in made if is_within(path, access.source)}
        if access.path in made or access.missing:
            made.discard(access.path)
            made |= moved
    elif access.missing and not access.verb.observes:
        made.add(access.path)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def is_change(access: Access) -> bool:
    return access.verb in (Verb.WRITE, Verb.CHANGE)
