"""What the plugin needs under pytest-xdist, where each worker collects everything and runs only a part."""

from __future__ import annotations

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable, Generator
from typing import Any, TypeVar

import pytest

T = TypeVar("T")

_FOLDER, _ERROR = "dpverify_folder", "dpverify_usage_error"


class Workers:
    """The hooks run in the controller. The other methods run in a worker, or in the one process of a plain run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._error: str | None = None

    def once(self, key: str, compute: Callable[[], T]) -> T:
        """The first worker to ask for a key computes its value. The others on this machine wait, and read it."""
        import fcntl

        folder = getattr(self._config, "workerinput", {}).get(_FOLDER, "")
        if not os.path.isdir(folder):
            return compute()
        with open(os.path.join(folder, hashlib.sha256(os.fsencode(key)).hexdigest()), "a+b") as stream:
            fcntl.lockf(stream, fcntl.LOCK_EX)
            stream.seek(0)
            if not (stored := stream.read()):
                stream.write(stored := pickle.dumps(compute()))
        value: T = pickle.loads(stored)
        return value

    def usage_error(self, message: str) -> None:
        """A worker that raised would count as crashed, so it leaves that to the controller."""
        if (output := getattr(self._config, "workeroutput", None)) is None:
            raise pytest.UsageError(message)
        output[_ERROR] = message

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self._folder is None:
            self._folder = tempfile.TemporaryDirectory(prefix="dpverify-")
            self._config.add_cleanup(self._folder.cleanup)
        node.workerinput[_FOLDER] = self._folder.name

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._error = self._error or getattr(node, "workeroutput", {}).get(_ERROR)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        if self._error:
            raise pytest.UsageError(self._error)
        return result
