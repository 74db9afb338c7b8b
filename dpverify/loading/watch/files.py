"""Reports what a rank does with files, through which ranks can pass data as they do through collectives."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from itertools import islice, takewhile
from stat import S_ISREG
from types import FrameType
from typing import Any, NamedTuple, Protocol

from dpverify.loading.core.discover import is_ours, is_own, is_standard
from dpverify.loading.watch.changes import (
    CHANGING,
    Change,
    changes_of,
    entry,
    is_cache,
    is_of_the_host,
    joined,
    resolved,
)
from dpverify.loading.watch.reads import Caller, Reads

# It is in each archive in which a name stands for the data of a tensor.
PLACEHOLDER = "dpverify-placeholder"
CHECKPOINTING = ("torch.serialization", "torch.distributed.checkpoint")  # the modules that save and load

_LISTING = ("os.listdir", "os.scandir")
EVENTS = {*CHANGING, *_LISTING}
_MEASURING = {"stat", "lstat", "getsize", "getmtime", "getatime", "getctime"}
_ANY_NAME = "The result does not depend on the names that tempfile chooses"
_stat = os.stat


class Verb(Enum):
    LOOK = auto()  # asks whether it is there
    LIST = auto()
    READ = auto()
    MAP = auto()  # reads it at any later time
    ENSURE = auto()  # makes a folder unless it is there, which any number of ranks may do at once
    WRITE = auto()
    CHANGE = auto()  # makes, moves or removes it

    @property
    def observes(self) -> bool:
        return self in (Verb.LOOK, Verb.LIST, Verb.READ, Verb.MAP)


class Access(NamedTuple):
    verb: Verb
    path: str  # absolute, and through no link
    matters: bool  # it may carry data; a library's own logs, locks and caches do not, until one is read
    missing: bool = False  # nothing was there before
    fresh: bool = False  # it observes a file that was written during the check
    temporary: bool = False  # `tempfile` chose the name
    source: str | None = None  # what is moved there
    in_scratch: bool = False  # a change to it is seen by this run alone


class Listener(Protocol):
    def assume(self, text: str) -> None: ...
    def obstacle(self, text: str, *, unreal: bool = False) -> None: ...
    def exclude_others(self) -> None:
        """Waits until no other run has files of its own, and keeps them from making any."""

    def note(self, access: Access) -> None:
        """Called before the access."""

    def permit(self, changes: list[Change]) -> None:
        """Called last before them. It does not return if they would harm what the run did not make."""

    def settle(self) -> None:
        """The changes that were permitted have been made."""


class FileWatch:
    def __init__(self, listener: Listener, declaring: str, began: float) -> None:
        """`began` is when the check did, as a file's time."""
        self._listener, self._reads, self._began = listener, Reads(declaring), began
        self._busy: set[int] = set()  # the threads that are in here
        self._unloaded: list[str] = []  # each opening of an archive that has not yet been given to torch.load
        self._torch_opened = False  # the file that was opened last

    def install(self) -> None:
        """For the rest of this process. Give `hear` the audit events that are among EVENTS."""
        for name in ("stat", "lstat", "access", "open"):
            real = getattr(os, name)
            setattr(os, name, watched := _with_whole_path(real) if name == "open" else self._looking(real))
            for takers in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
                if real in takers:
                    takers.add(watched)
        self._watch_compiled_code(sys.modules["torch"])

    def _watch_compiled_code(self, torch: Any) -> None:
        """Python does not announce the files that it opens."""
        serialization = torch.serialization
        writer, is_archive = serialization._open_zipfile_writer_file, serialization._is_zipfile
        start, end = writer.__init__, writer.__exit__

        def writing(original: Callable[..., Any], first: Any, filename: Any, *args: Any, **keywords: Any) -> Any:
            self.hear("open", (filename, "wb", os.O_WRONLY | os.O_CREAT))
            return original(first, filename, *args, **keywords)

        def written(*args: Any) -> None:
            end(*args)
            self._listener.settle()

        def loading(file: Any) -> Any:
            if self._unloaded and not self._torch_opened:
                with self.unheard(), contextlib.suppress(AttributeError, TypeError, ValueError):
                    self._unloaded.remove(resolved(file.name))
            self._torch_opened = False
            return is_archive(file)

        def mapping(original: Callable[..., Any], filename: Any, shared: Any = False, *args: Any, **more: Any) -> Any:
            self.hear("open", (filename, "rb", os.O_RDWR | os.O_CREAT if shared else os.O_RDONLY))
            with self.unheard():
                self._listener.note(Access(Verb.MAP, resolved(filename), False))
            if shared:
                self._listener.obstacle("it maps a file into shared memory, which may carry data between ranks or runs")
            return original(filename, shared, *args, **more)

        writer.__init__, writer.__exit__ = lambda *args: writing(start, *args), written
        serialization._is_zipfile, torch.from_file = loading, partial(mapping, torch.from_file)
        torch.UntypedStorage.from_file = staticmethod(partial(mapping, torch.UntypedStorage.from_file))
        if safetensors := sys.modules.get("safetensors.torch"):
            vars(safetensors)["serialize_file"] = partial(writing, safetensors.serialize_file)

    def close(self) -> None:
        self._listener.settle()
        for path in self._unloaded:
            self._listener.obstacle(f"it reads the bytes of {os.path.basename(path)}, other than by torch.load")

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        if isinstance(args[0], int):
            return
        with self.unheard() as first:
            files = (frame.f_code.co_filename for frame in _frames(1))
            if not first or any(file.startswith("<frozen importlib") for file in files):
                return
            if event in _LISTING:
                self._list(resolved(args[0] or "."))
                return
            if (caller := self._reads.caller()) and not caller.importing:
                self._handle(event, args, caller)
            matters = caller and _matters(caller)
            changes = [each for each in changes_of(event, args) if matters or not is_cache(each.path)]
            if changes := [each for each in changes if not is_of_the_host(each.path)]:
                if event != "os.mkdir":
                    self._listener.exclude_others()
                self._listener.permit(changes)

    def _list(self, path: str) -> None:
        files = (frame.f_code.co_filename for frame in _frames(16))
        asker = next((file for file in files if not is_standard(file) and not is_ours(file)), None)
        if not is_of_the_host(path):
            self._observe(Verb.LIST, path, asker is not None and is_own(asker, self._reads.declaring))

    def _handle(self, event: str, args: tuple[Any, ...], caller: Caller) -> None:
        if event == "open":
            self._open(resolved(args[0]), args[2], caller)
        elif event == "os.mkdir":
            self._make_folder(resolved(args[0], args[2]), caller)
        elif event == "os.rename":
            self._change(Verb.CHANGE, source := entry(args[0], args[2]), caller)
            self._change(Verb.CHANGE, entry(args[1], args[3]), caller, source)
        elif event == "os.truncate":
            self._change(Verb.WRITE, resolved(args[0]), caller)
        elif event in ("os.remove", "os.rmdir"):
            self._change(Verb.CHANGE, entry(args[0], args[1]), caller)

    def _open(self, path: str, flags: int, caller: Caller) -> None:
        writes = flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC)
        if path == os.devnull or (path.endswith(".py") and not (caller.direct and (writes or self._is_fresh(path)))):
            return
        if is_of_the_host(path):
            if caller.direct:
                self._listener.obstacle(f"it opens {path}, which differs from one process to the next")
            return
        if not flags & os.O_WRONLY:
            fresh = self._observe(Verb.READ, path, caller.direct)
            copies = any(frame.f_globals.get("__name__") == "shutil" for frame in _frames(8))
            self._torch_opened = _is_checkpointing(caller)
            if fresh and not copies and not self._torch_opened and _has_placeholders(path):
                self._unloaded.append(path)
            if not fresh and caller.direct and os.path.isfile(path):
                name = os.path.basename(path)
                self._listener.assume(f"The file {name} is the same on every rank as it was during the check")
        if writes and not os.path.isdir(path):
            self._change(Verb.WRITE, path, caller)

    def _make_folder(self, path: str, caller: Caller) -> None:
        maker = next(filter(_makes_folders, _frames(8)), None)
        if maker is None or not maker.f_locals["exist_ok"]:
            self._change(Verb.CHANGE, path, caller)
            return
        folders = [path]
        while maker.f_locals.get("parents", True) and (parent := os.path.dirname(folders[-1])) != folders[-1]:
            folders.append(parent)
        for folder in reversed(folders):
            self._change(Verb.ENSURE, folder, caller)

    def _change(self, verb: Verb, path: str, caller: Caller, source: str | None = None) -> None:
        matters = _matters(caller)
        if matters or verb is Verb.WRITE:
            self._listener.exclude_others()
        temporary = any(frame.f_globals.get("__name__") == "tempfile" for frame in _frames(8))
        if temporary and caller.direct:
            self._listener.assume(_ANY_NAME)
        self._listener.note(Access(verb, path, matters, not os.path.lexists(path), False, temporary, source))

    def _observe(self, verb: Verb, path: str, direct: bool) -> bool:
        if self._is_fresh(path) or (direct and os.path.isdir(path) and _stat(path).st_mtime >= self._began):
            self._listener.exclude_others()  # it may be another run's, and gone afterwards
        fresh = self._is_fresh(path)
        self._listener.note(Access(verb, path, direct or fresh, not os.path.lexists(path), fresh))
        return fresh

    def _is_fresh(self, path: str) -> bool:
        with contextlib.suppress(OSError, ValueError):
            return S_ISREG((found := _stat(path)).st_mode) and found.st_mtime >= self._began
        return False

    def _looking(self, real: Callable[..., Any]) -> Callable[..., Any]:
        def look(path: Any, *args: Any, **keywords: Any) -> Any:
            """That a file is there can be a message too."""
            with self.unheard() as first:
                if first and isinstance(path, str | bytes | os.PathLike):
                    self._look(os.fsdecode(path), keywords.get("dir_fd"), real.__name__ in _MEASURING)
            return real(path, *args, **keywords)

        return look

    def _look(self, name: str, folder: int | None, tells_size: bool) -> None:
        if name.endswith((".py", ".pyc")) or "\0" in name or any(map(_makes_folders, _frames(8))):
            return
        if (caller := self._reads.caller()) and not caller.importing:
            path = resolved(name, -1 if folder is None else folder)
            fresh = not is_of_the_host(path) and self._observe(Verb.LOOK, path, caller.direct)
            if fresh and tells_size and not _is_checkpointing(caller) and _measures(caller):
                text = f"it reads the size or the times of {os.path.basename(path)}, which are not those of a real run"
                self._listener.obstacle(text, unreal=True)

    @contextlib.contextmanager
    def unheard(self) -> Iterator[bool]:
        """False inside the watch's own use of files."""
        thread = threading.get_ident()
        first = thread not in self._busy
        self._busy.add(thread)
        try:
            yield first
        finally:
            if first:
                self._busy.discard(thread)


def _frames(count: int) -> list[FrameType]:
    """The innermost that are outside the watch, and outside the stand-ins for built-in functions.

    A generator would be in a cycle with its caller's frame, and keep open a file that the code drops without closing.
    """
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return list(islice((frame for frame in frames if not _stands_in(frame)), count))


def _stands_in(frame: FrameType) -> bool:
    names = frame.f_globals
    return (
        names.get("__package__") == __package__
        or names.get("STANDS_IN") is True
        or names.get("__name__") == "contextlib"
    )


def _with_whole_path(real: Callable[..., int]) -> Callable[..., int]:
    def opening(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        """The audit event of os.open leaves out the folder from which the path starts."""
        return real(path if dir_fd is None else joined(path, dir_fd), flags, mode)

    return opening


def _measures(caller: Caller) -> bool:
    """Whether it gets more from `stat` than that the file is there."""
    between = takewhile(lambda frame: frame is not caller.frame, _frames(16))
    return all(frame.f_code.co_name in _MEASURING for frame in between)


def _makes_folders(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in ("os", "pathlib") and "exist_ok" in frame.f_locals


def _matters(caller: Caller) -> bool:
    return caller.direct or _is_checkpointing(caller)


def _is_checkpointing(caller: Caller) -> bool:
    return str(caller.frame.f_globals.get("__name__")).startswith(CHECKPOINTING)


def _has_placeholders(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return PLACEHOLDER.encode() in file.read()
    return False
