"""Lays a scratch folder over the file system. The ranks of a run see their own changes, and nobody else does.

A file that is written is first copied to `upper`, under its whole path. One that is removed gets a mark in `hidden`.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import PurePath

from dpverify.loading.watch.changes import is_of_the_host

_MOST_LINKS = 40  # in one path, as in Linux


class Overlay:
    """Its paths are absolute and pass through no link. The functions of `os` must be the real ones while it works."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._upper, self._hidden, self.temporary = (os.path.join(root, name) for name in ("upper", "hidden", "tmp"))
        os.makedirs(self.temporary, exist_ok=True)

    @property
    def is_used(self) -> bool:
        return os.access(self._upper, os.F_OK)

    def logical(self, path: str) -> str:
        """The path that the script knows a file by."""
        return path.removeprefix(self._upper) or os.sep

    def resolved(self, path: str, *, follows: bool = True) -> str:
        """As os.path.realpath, by the links that the script sees. Unless it `follows`, it may end in one."""
        done, left, links = os.sep, _parts(self.logical(path)), 0
        while left:
            step = os.path.normpath(os.path.join(done, left.pop()))
            if (left or follows) and os.path.islink(link := self.located(step)):
                if (links := links + 1) > _MOST_LINKS:
                    raise _error(errno.ELOOP, path)
                target = self.logical(os.readlink(link))
                left += _parts(target)
                step = os.sep if os.path.isabs(target) else done
            done = step
        return done

    def is_apart(self, path: str) -> bool:
        """Whether it may be changed where it is."""
        return path.startswith(self.root + os.sep) or is_of_the_host(path)

    def located(self, path: str) -> str:
        """Where to read it."""
        return self._upper + path if os.path.lexists(self._upper + path) or self._is_hidden(path) else path

    def entered(self, folder: str) -> str:
        """Where to work in it. Compiled code and imports then still find the user's files."""
        return folder if os.path.isdir(folder) and not self._is_hidden(folder) else self.located(folder)

    def writable(self, path: str, *, keeps: bool = True) -> str:
        """Where to change it. Unless it `keeps` its contents, they are about to be replaced."""
        if self.is_apart(path):
            return path
        upper, folder = self._upper + path, os.path.dirname(path)
        if os.path.isdir(self.located(folder)):
            os.makedirs(self._upper + folder, exist_ok=True)
        if self.located(path) == path and os.path.lexists(path):
            if _is_folder(path):
                os.makedirs(upper, exist_ok=True)
            elif keeps and (os.path.isfile(path) or os.path.islink(path)):
                shutil.copy2(path, upper, follow_symlinks=False)
            else:
                open(upper, "ab").close()
        return upper

    def names(self, folder: str) -> list[str]:
        found = os.listdir(self.located(folder))
        with contextlib.suppress(OSError):
            found += os.listdir(folder)
        return [name for name in dict.fromkeys(found) if os.path.lexists(self.located(os.path.join(folder, name)))]

    def remove(self, path: str) -> None:
        os.remove(self.writable(path, keeps=False))
        self._hide(path)

    def remove_folder(self, path: str) -> None:
        if self.names(path):
            raise _error(errno.ENOTEMPTY, path)
        os.rmdir(self.writable(path))
        self._hide(path)

    def rename(self, source: str, target: str) -> None:
        is_folder = stat.S_ISDIR(os.lstat(self.located(source)).st_mode)
        if source == target:
            return
        if is_folder and _is_folder(self.located(target)) and self.names(target):
            raise _error(errno.ENOTEMPTY, target)
        for path in self._tree(source):
            self.writable(path)
        os.replace(self.writable(source), self.writable(target, keeps=is_folder))  # a folder cannot replace a file
        self._hide(source)

    def _tree(self, path: str) -> Iterator[str]:
        yield path
        if _is_folder(self.located(path)):
            for name in self.names(path):
                yield from self._tree(os.path.join(path, name))

    def _hide(self, path: str) -> None:
        if os.path.lexists(path) and not self.is_apart(path):
            os.makedirs(self._mark(path), exist_ok=True)

    def _is_hidden(self, path: str) -> bool:
        above = (path, *map(str, PurePath(path).parents)) if os.path.isdir(self._hidden) else ()
        return any(os.path.isdir(self._mark(each)) for each in above)

    def _mark(self, path: str) -> str:
        return os.path.join(self._hidden, hashlib.sha256(os.fsencode(path)).hexdigest())


def _parts(path: str) -> list[str]:
    """The last comes first."""
    return [part for part in reversed(path.split(os.sep)) if part]


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
