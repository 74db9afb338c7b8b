"""Which Python files a proof rests on, so that its export is stale once one of them changes."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Iterable

from dpverify.base.queries import Fingerprint, digest
from dpverify.loading.core import discover


def files_in_use() -> set[str]:
    """The modules that are not a library's, and the files whose text has been read, as the interpreter reads it."""
    places = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return {*linecache.cache, *(path for path in places if isinstance(path, str) and not discover.is_library(path))}


def fingerprints(paths: Iterable[str]) -> tuple[Fingerprint, ...]:
    """Each is named from the folder that it is imported from, so that a project may be moved."""
    found = set()
    for path in paths:
        if os.path.isabs(path) and os.path.isfile(path) and not (discover.is_ours(path) or discover.is_standard(path)):
            name = os.path.relpath(path, discover.locate(path)[0]).replace(os.sep, "/")
            found.add(Fingerprint(name, digest(discover.source_of(path)), discover.is_library(path)))
    return tuple(sorted(found))
