"""Keeps a script from the ways round its scratch folder: other programs, and code that opens files by itself."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import sys
from typing import Any

from dpverify.loading.watch import auditing
from dpverify.loading.watch.changes import changes_of
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.scripts.inside.overlay import Overlay
from dpverify.parallel.scripts.inside.scratch import Scratch

REFUSAL = "dpverify starts no other program"
_STARTING = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")

# From linux/landlock.h. The numbers of these calls are the same on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _NO_NEW_PRIVILEGES = 444, 445, 446, 38
_CHANGES = {1: 0x1FF2, 2: 0x3FF2, 3: 0x7FF2}  # by version, the rights to write, make, remove, move and truncate
_CONNECT, _VERSION_WITH_NETWORK = 2, 4


def confine(rank: Rank, scratch: Scratch, overlay: Overlay) -> None:
    """For the rest of this process."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in _STARTING:
            raise FileNotFoundError(errno.ENOENT, REFUSAL)
        if event == "sqlite3.connect" and args[0] != ":memory:":
            rank.stop("it opens a database, which cannot be kept in the scratch folder")
        if event == "open" and not scratch.is_busy and not isinstance(args[0], int):
            opener = sys._getframe(2).f_locals.get("more", {}).get("opener")
            if not opener and not all(overlay.is_apart(change.path) for change in changes_of(event, args)):
                rank.stop(f"it writes {args[0]} in a way that cannot be kept in the scratch folder")

    auditing.listen((*_STARTING, "sqlite3.connect", "open"), hook)
    _ask_the_kernel(overlay.root)


def _ask_the_kernel(root: str) -> None:
    """Landlock refuses compiled code, which no hook sees, any change outside the folder and any TCP connection."""
    system = ctypes.CDLL(None)
    version = system.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 1:
        return
    rights = _CHANGES[min(version, max(_CHANGES))]
    handled = struct.pack("QQ", rights, _CONNECT * (version >= _VERSION_WITH_NETWORK))
    ruleset = system.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    for folder in (root, "/dev", "/proc"):
        descriptor = os.open(folder, os.O_PATH)
        system.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    system.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    system.syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
