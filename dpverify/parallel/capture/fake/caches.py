"""A cache that forked processes share, so that what one rank has worked out the others only read."""

from __future__ import annotations

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Hashable
from typing import Any

_HEADER = 4  # bytes that give an entry's length


class SharedCache:
    """Make it before forking. A value must follow from the repr of its key, since any process may be the one to add it.

    The entries are appended to a file that has no name. One that is missed is only worked out twice.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._read = 0
        self._pickled: dict[str, bytes] = {}
        self._known: dict[Hashable, Any] = {}  # what this process has asked for

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        if (value := self._known.get(key, self)) is self:
            value = self._known[key] = self._shared(repr(key), compute)
        return value

    def _shared(self, text: str, compute: Callable[[], Any]) -> Any:
        self._catch_up()
        if text in self._pickled:
            return pickle.loads(self._pickled[text])
        value = compute()
        entry = pickle.dumps((text, pickle.dumps(value)))
        os.write(self._file.fileno(), len(entry).to_bytes(_HEADER) + entry)
        return value

    def _catch_up(self) -> None:
        descriptor = self._file.fileno()
        data = memoryview(os.pread(descriptor, os.fstat(descriptor).st_size - self._read, self._read))
        while (end := _HEADER + int.from_bytes(data[:_HEADER])) <= len(data):
            text, value = pickle.loads(data[_HEADER:end])
            self._pickled[text] = value
            data, self._read = data[end:], self._read + end
