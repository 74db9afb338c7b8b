"""Finds the libraries that processes cannot share: those whose import depends on which process imports them."""

from __future__ import annotations

import builtins
import contextlib
import linecache
import os
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import PathFinder
from types import FrameType
from typing import Any

from dpverify.loading.core.discover import is_ours, is_own, is_standard
from dpverify.loading.watch.environment import set_by_launcher
from dpverify.loading.watch.reads import QUIET, patched
from dpverify.parallel.scripts.declaration import Script

STANDS_IN = True
_READS_A_LIST = (
    *("__len__", "__iter__", "__reversed__", "__contains__", "__repr__", "__eq__", "__ne__", "__add__", "__mul__"),
    *("index", "count", "copy", "pop", "remove"),
)
_QUOTED_NAME = re.compile(r"""["']([A-Z_]+)["']""")
_ALWAYS_SHARED = {"torch", "dpverify", *sys.stdlib_module_names}


class Sharing:
    """Watches imports. A package is kept apart if it reads what differs, or imports a package that is kept apart."""

    def __init__(self, script: Script) -> None:
        self.apart: set[str] = set()
        self._script = script
        self._importers: defaultdict[str, set[str]] = defaultdict(set)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        command, environ = self._script.command, type(os.environ)
        sys.argv = [command.program, *command.arguments]
        arguments = self._noting_list(sys.argv) if command.against else sys.argv
        get = self._noting(environ.__getitem__, lambda key: set_by_launcher(os.fsdecode(key)))
        with (
            patched(sys, "argv", arguments),
            patched(sys, "path", list(self._script.path)),
            patched(environ, "__getitem__", get),
            patched(environ, "__iter__", self._noting(environ.__iter__, _reader_names_a_launcher_variable)),
            patched(builtins, "__import__", self._noting_importers(builtins.__import__)),
        ):
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)

    def unload(self, named: str) -> None:
        """Forgets the packages that are kept apart, after a statement that imported `named`."""
        loaded = {name.partition(".")[0] for name in sys.modules}
        waiting = set(self.apart) | ({named} if self.apart & loaded else set())
        self.apart = set()
        while waiting := waiting - self.apart - _ALWAYS_SHARED:
            self.apart |= waiting
            waiting = {importer for package in waiting for importer in self._importers[package]}
        for name in [name for name in sys.modules if name.partition(".")[0] in self.apart]:
            del sys.modules[name]

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Refuses the user's own modules, which only the ranks may run."""
        spec = None if name in sys.builtin_module_names else PathFinder.find_spec(name, path)
        if spec and spec.origin and is_own(spec.origin, self._script.file):
            self._note()
            raise ImportError(f"{name} is left to the ranks")

    def _note(self) -> None:
        self.apart |= {_package_of(frame.f_globals) for frame in _readers()} - _ALWAYS_SHARED

    def _noting(self, method: Callable[..., Any], differs: Callable[..., bool] = lambda *_: True) -> Any:
        def noting(owner: object, *args: Any) -> Any:
            if differs(*args):
                self._note()
            return method(owner, *args)

        return noting

    def _noting_list(self, words: Sequence[str]) -> Any:
        methods = {name: self._noting(getattr(list, name)) for name in _READS_A_LIST}
        methods["__getitem__"] = self._noting(list.__getitem__, lambda index: index != 0)
        return type("Arguments", (list,), methods)(words)

    def _noting_importers(self, original: Callable[..., Any]) -> Any:
        def __import__(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if not level:
                self._importers[name.partition(".")[0]].add(_package_of(sys._getframe(1).f_globals))
            return original(name, globals, locals, fromlist, level)

        return __import__


def _readers() -> Iterator[FrameType]:
    """The module that is being imported, and the functions through which it reads, which may cache what they read."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if is_standard(file) and QUIET.search(file):
            return
        if not is_standard(file) and not is_ours(file):
            yield frame
        if frame.f_code.co_name == "<module>" and not file.startswith("<"):
            return


def _reader_names_a_launcher_variable() -> bool:
    """Many libraries copy the whole environment to find their own settings, and a copy cannot be watched."""
    lines = (line for frame in _readers() for line in linecache.getlines(frame.f_code.co_filename))
    return any(set_by_launcher(word) for line in lines for word in _QUOTED_NAME.findall(line))


def _package_of(namespace: dict[str, Any]) -> str:
    return str(namespace.get("__name__", "builtins")).partition(".")[0]
