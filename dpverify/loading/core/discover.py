"""Which files a target stands for, and where each sits among packages. Nothing here runs user code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache

from dpverify.base.errors import InputError

_FOREIGN = {"node_modules", "__pycache__", "site-packages", "dist-packages"}
_RELATIVE_IMPORT = re.compile(rb"^[ \t]*from[ \t]+(\.+)[\w. \t]*\bimport\b", re.MULTILINE)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_OURS = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep

# The files that this process runs as scripts. If one is installed, the rest of its package is still a library.
ENTRY_POINTS: set[str] = set()


class NothingDeclared(InputError):
    """A target imports well, but has no decorated function."""


def holds_python(folder: str) -> bool:
    return next(files_in(folder), None) is not None


def files_in(folder: str) -> Iterator[str]:
    """Those of its Python files that mention dpverify."""
    return (path for path in python_files(folder) if b"dpverify" in source_of(path))


def python_files(folder: str) -> Iterator[str]:
    """The .py files at any depth, in order, outside hidden folders and environments."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read it: {error.strerror}", error.filename)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not _is_foreign(os.path.join(parent, name)))
        for name in sorted(files):
            path = os.path.join(parent, name)
            # Importing these two runs a program: a package's command line, or its build.
            script = name == "__main__.py" or (name == "setup.py" and "__init__.py" not in files)
            if name.endswith(".py") and name[0] != "." and not script and os.path.isfile(path):
                yield path


def _is_foreign(folder: str) -> bool:
    name = os.path.basename(folder)
    if name.startswith(".") or name in _FOREIGN or is_ours(os.path.abspath(folder) + os.sep):
        return True
    return any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def source_of(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", path) from None


def locate(path: str) -> tuple[str, list[str]]:
    """The folder to import the file from, and the parts of its dotted name there.

    A folder is a package if it has an __init__.py, or if a relative import in the file treats it as one.
    """
    root, name = os.path.split(os.path.abspath(path))
    parts = [name.removesuffix(".py")]
    depth = max(map(len, _RELATIVE_IMPORT.findall(source_of(path))), default=0)
    while os.path.basename(root) and (len(parts) <= depth or os.path.isfile(os.path.join(root, "__init__.py"))):
        root, name = os.path.split(root)
        parts.insert(0, name)
    return root, parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts


def is_ours(path: str) -> bool:
    return path.startswith(_OURS)


def is_standard(path: str) -> bool:
    return path.startswith(("<frozen ", _STANDARD_LIBRARY)) and not _is_installed(path)


def is_library(path: str) -> bool:
    return is_ours(path) or is_standard(path) or _is_installed(path)


def within_library(path: str) -> str:
    """A library's file as a message names it: `torch/utils/data/sampler.py`, `heapq.py`."""
    return path.rpartition("-packages/")[2].removeprefix(_STANDARD_LIBRARY)


def _is_installed(path: str) -> bool:
    return f"{os.sep}site-packages" in path or f"{os.sep}dist-packages" in path


@cache
def is_own(path: str, declaring: str) -> bool:
    """Whether a file is the user's: not a library, or else in the same installed package as the declaring file."""
    if not is_library(path):
        return True
    if declaring in ENTRY_POINTS:
        return path == declaring
    package = re.match(r".*-packages/[^/]+", declaring)
    return package is not None and (path + os.sep).startswith(package[0] + os.sep)
