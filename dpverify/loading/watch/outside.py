"""What a rank can reach besides its inputs and its collectives: files and sockets."""

from __future__ import annotations

import os
import sys
from collections.abc import Container
from typing import Any, Protocol

from dpverify.loading.core.discover import is_ours, is_own
from dpverify.loading.watch import auditing
from dpverify.loading.watch.files import EVENTS, FileWatch
from dpverify.loading.watch.reads import Reads

_SHARING = {
    "socket.bind": "it uses a socket",
    "socket.connect": "it uses a socket",
    "socket.sendto": "it uses a socket",
    "mmap.__new__": "it maps memory",
    "sqlite3.connect": "it opens a database",
    "os.link": "it makes a link",
    "os.symlink": "it makes a link",
}


class Listener(Protocol):
    def obstacle(self, text: str) -> None: ...


def watch(rank: Listener, declaring: str, files: FileWatch) -> None:
    """For the rest of this process."""
    reads = Reads(declaring)

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in EVENTS:
            files.hear(event, args)
        if event in _SHARING and (caller := reads.caller()) and caller.direct:
            rank.obstacle(f"{_SHARING[event]}, which may carry data between ranks or runs")

    files.install()
    auditing.listen({*EVENTS, *_SHARING}, hook)


def refuse_new_code(rank: Listener, declaring: str, watched: Container[object] = ()) -> None:
    """For the rest of this process. The user's code is watched by rewriting it, so other code of theirs is missed."""

    def is_users(file: str) -> bool:
        return not file.startswith("<") and not is_ours(file) and is_own(file, declaring)

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if args[0] not in watched:
            if is_users(file := getattr(args[0], "co_filename", "<")):
                advice = "import it at the top of the checked file too"
                rank.obstacle(f"{os.path.basename(file)} is loaded during the call, too late to be watched; {advice}")
            elif is_users(sys._getframe(2).f_code.co_filename):
                rank.obstacle("code that is given to eval or exec is not watched")

    auditing.listen(["exec"], hook)
