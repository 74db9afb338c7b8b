"""Sends all that Python and torch do with files through the overlay. The watch hears the script's own paths."""

from __future__ import annotations

import contextlib
import io
import os
import posix
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from dpverify.loading.watch.changes import is_of_the_host, joined
from dpverify.loading.watch.files import FileWatch
from dpverify.parallel.capture.skew.cpython import behind, divert
from dpverify.parallel.scripts.inside.overlay import Overlay

STANDS_IN = True

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_FLAGS = {"w": os.O_WRONLY | os.O_CREAT | os.O_TRUNC, "a": os.O_WRONLY | os.O_CREAT, "x": os.O_WRONLY | os.O_CREAT}
_LOOKING = ("stat", "access", "statvfs", "getxattr", "listxattr", "lstat", "readlink")
_ALTERING = ("chmod", "chown", "utime", "truncate", "setxattr", "removexattr", "lchown", "fchmod", "fchown")
_OF_LINKS = ("lstat", "readlink", "lchown")


class Scratch:
    def __init__(self, overlay: Overlay, watch: FileWatch) -> None:
        self._overlay, self._watch = overlay, watch
        self._busy: set[int] = set()  # the threads that are at work in the overlay

    def install(self) -> None:
        """For the rest of this process, and before anything else replaces these functions."""
        handlers: dict[Any, Callable[..., Any]] = {io.open: self._open, posix.open: self._open_descriptor}
        handlers |= {getattr(posix, name): self._look for name in _LOOKING}
        handlers |= {getattr(posix, name): self._alter for name in _ALTERING}
        handlers |= dict.fromkeys((posix.remove, posix.unlink), partial(self._remove, "os.remove", Overlay.remove))
        handlers |= dict.fromkeys((posix.rename, posix.replace), self._rename)
        handlers |= {posix.rmdir: partial(self._remove, "os.rmdir", Overlay.remove_folder), posix.mkdir: self._mkdir}
        handlers |= {posix.listdir: self._list, posix.scandir: self._scan, posix.link: self._link}
        handlers |= {posix.symlink: self._link, posix.chdir: self._enter, posix.getcwd: self._working_folder}
        handlers |= dict.fromkeys((posix.mkfifo, posix.mknod), self._make_node)
        for builtin, handler in handlers.items():
            divert(builtin, partial(self._diverted, handler))
        os.environ["TMPDIR"] = tempfile.tempdir = self._overlay.temporary
        sys.dont_write_bytecode = True
        writer = torch.serialization._open_zipfile_writer_file
        start, mapped = writer.__init__, torch.UntypedStorage.from_file
        writer.__init__ = lambda self_, name: start(self_, self.for_writing(name))
        torch.UntypedStorage.from_file = staticmethod(lambda name, *a, **k: mapped(self.for_reading(name), *a, **k))
        if safetensors := sys.modules.get("safetensors.torch"):
            save = safetensors.serialize_file
            vars(safetensors)["serialize_file"] = lambda data, name, **k: save(data, self.for_writing(name), **k)

    @property
    def is_busy(self) -> bool:
        return threading.get_ident() in self._busy

    def for_reading(self, name: Any) -> str:
        with self._working():
            return self._overlay.located(self._path(name))

    def for_writing(self, name: Any) -> str:
        with self._working():
            return self._overlay.writable(self._path(name), keeps=False)

    def is_only_here(self, name: str) -> bool:
        """Whether compiled code, which sees no overlay, would miss this file or its folder."""
        with self._working():
            paths = [path := self._path(name), os.path.dirname(path)]
            return any(os.path.lexists(self._overlay.located(each)) != os.path.lexists(each) for each in paths)

    def _diverted(self, handler: Callable[..., Any], original: Any) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            name = args[0] if args else kwargs.get("path", kwargs.get("file", kwargs.get("src")))
            by_import = behind(sys._getframe(1)).f_globals.get("__name__") == "importlib._bootstrap_external"
            by_descriptor = isinstance(name, int) and original.__name__ not in ("listdir", "scandir", *_ALTERING)
            if self.is_busy or by_import or by_descriptor:
                return original(*args, **kwargs)
            return handler(original, *args, **kwargs)

        return call

    @contextlib.contextmanager
    def _working(self, *event: Any) -> Iterator[None]:
        if event:
            self._watch.hear(event[0], event[1:])
        self._busy.add(threading.get_ident())
        try:
            with self._watch.unheard():
                yield
        except OSError as error:
            if isinstance(error.filename, str):
                error.filename = self._overlay.logical(error.filename)
            raise
        finally:
            self._busy.discard(threading.get_ident())

    def _path(self, name: Any, folder: int | None = None, *, follows: bool = True) -> str:
        name = f"/proc/self/fd/{name}" if isinstance(name, int) else joined(name, -1 if folder is None else folder)
        return self._overlay.resolved(name if os.path.isabs(name) else os.path.join(os.getcwd(), name), follows=follows)

    def _look(self, original: Any, path: Any = os.curdir, *args: Any, dir_fd: int | None = None, **more: Any) -> Any:
        with self._working():
            if not self._overlay.is_used or not os.fspath(path):
                return original(path, *args, **more, **({} if dir_fd is None else {"dir_fd": dir_fd}))
            found = self._path(path, dir_fd, follows=_follows(original, more))
            return original(self._overlay.located(found), *args, **more)

    def _enter(self, original: Any, path: Any) -> None:
        with self._working():
            original(self._overlay.entered(self._path(path)))

    def _working_folder(self, original: Any) -> str:
        return self._overlay.logical(original())

    def _opened(self, name: Any, flags: int, folder: int | None = None) -> Any:
        path = self._path(name, folder, follows=not flags & os.O_NOFOLLOW)
        if not os.fspath(name) or (folder is None and (is_of_the_host(path) or path.endswith(" (deleted)"))):
            return name  # it may lead by a descriptor to something with no path, as /dev/stdin does
        return (
            self._overlay.writable(path, keeps=not flags & os.O_TRUNC)
            if flags & _WRITES
            else self._overlay.located(path)
        )

    def _open(self, original: Any, file: Any, mode: str = "r", *args: Any, **more: Any) -> Any:
        if more.get("opener"):  # which calls os.open
            return original(file, mode, *args, **more)
        flags = next((_FLAGS[letter] for letter in mode if letter in _FLAGS), os.O_RDONLY)
        flags = flags & ~os.O_WRONLY | os.O_RDWR if "+" in mode else flags
        with self._working("open", file, mode, flags):
            stream = original(self._opened(file, flags), mode, *args, **more)
        raw = getattr(stream, "buffer", stream)
        getattr(raw, "raw", raw).name = os.fspath(file)
        return stream

    def _open_descriptor(self, original: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: Any = None) -> Any:
        with self._working("open", path, None, flags):
            return original(self._opened(path, flags, dir_fd), flags, mode)

    def _alter(self, original: Any, path: Any, *args: Any, dir_fd: int | None = None, **more: Any) -> Any:
        with self._working(*(("os.truncate", path, 0) if original.__name__ == "truncate" else ())):
            found = self._overlay.writable(self._path(path, dir_fd, follows=_follows(original, more)))
            if not isinstance(path, int):
                return original(found, *args, **more)
            if found == os.readlink(f"/proc/self/fd/{path}"):
                return original(path, *args, **more)
            return getattr(posix, original.__name__.removeprefix("f"))(found, *args, **more)  # it is the user's file

    def _make_node(self, original: Any, path: Any, *args: Any, dir_fd: int | None = None, **more: Any) -> None:
        with self._working():
            original(self._overlay.writable(self._path(path, dir_fd, follows=False)), *args, **more)

    def _mkdir(self, original: Any, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        with self._working("os.mkdir", path, mode, -1 if dir_fd is None else dir_fd):
            original(self._overlay.writable(self._path(path, dir_fd, follows=False)), mode)

    def _remove(self, event: str, remove: Any, _: object, path: Any, *, dir_fd: int | None = None) -> None:
        with self._working(event, path, -1 if dir_fd is None else dir_fd):
            remove(self._overlay, self._path(path, dir_fd, follows=False))

    def _rename(self, _: object, src: Any, dst: Any, *, src_dir_fd: int = -1, dst_dir_fd: int = -1) -> None:
        with self._working("os.rename", src, dst, src_dir_fd, dst_dir_fd):
            source, target = self._path(src, src_dir_fd, follows=False), self._path(dst, dst_dir_fd, follows=False)
            self._overlay.rename(source, target)

    def _link(self, original: Any, src: Any, dst: Any, *_: object, **__: object) -> None:
        with self._working():
            src = self._overlay.writable(self._path(src)) if original.__name__ == "link" else src
            original(src, self._overlay.writable(self._path(dst, follows=False)))

    def _list(self, original: Any, path: Any = None) -> Any:
        with self._working("os.listdir", path):
            if not self._overlay.is_used:
                return original(path)
            names = self._overlay.names(self._path(os.curdir if path is None else path))
        return list(map(os.fsencode, names)) if isinstance(path, bytes) else names

    def _scan(self, original: Any, path: Any = None) -> Any:
        with self._working("os.scandir", path):
            if not self._overlay.is_used:
                return original(path)
            folder = self._path(os.curdir if path is None else path)
            shown = "" if isinstance(path, int) else os.fsdecode(path or os.curdir)
            return _Entries(iter([_Entry(folder, shown, name) for name in self._overlay.names(folder)]))


def _follows(function: Any, keywords: dict[str, Any]) -> bool:
    return function.__name__ not in _OF_LINKS and keywords.get("follow_symlinks", True)


class _Entry:
    """An os.DirEntry."""

    def __init__(self, folder: str, shown: str, name: str) -> None:
        self.name, self.path, self._whole = name, os.path.join(shown, name), os.path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return posix.stat(self._whole, follow_symlinks=follow_symlinks)

    def _is(self, test: Callable[[int], bool], follow_symlinks: bool) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return test(self.stat(follow_symlinks=follow_symlinks).st_mode)
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_junction(self) -> bool:
        return False


class _Entries(contextlib.nullcontext[Any]):
    """What os.scandir gives."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        super().__init__(self)
        self._entries = entries

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def close(self) -> None:
        self._entries = iter(())
