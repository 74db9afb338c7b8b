"""Which files in a folder are listings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from dpverify.base.errors import InputError
from dpverify.base.files import MAX_BYTES, read_text
from dpverify.listings.language.helpers import HELPERS
from dpverify.model import ROUTINES

_TEXT = {".txt", ".md", ".lst", ".listing"}
_NEVER = {".py", ".pyc", ".bak", ".orig", ".rej", ".swp", ".json", ".jsonl", ".html", ".xml", ".sarif", ".smt2"}
_CODE = re.compile(rf"\(lambda\s+unrestricted\s|def\s+(?:{'|'.join((*ROUTINES, *HELPERS))})\b")


def candidates(folder: str) -> Iterator[str]:
    """The text files at any depth, and other files with a listing's code in them, in order.

    Hidden files, backups, reports and virtual environments are passed over.
    """

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read it: {error.strerror}", error.filename)

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(parent))
        unseen = (name for name in folders if os.path.realpath(os.path.join(parent, name)) not in seen)
        folders[:] = sorted(name for name in unseen if not _is_foreign(parent, name))
        for name in sorted(files):
            path, suffix = os.path.join(parent, name), os.path.splitext(name)[1].lower()
            if name[0] in ".#" or name.endswith("~") or suffix in _NEVER:
                continue
            if suffix in _TEXT or (os.path.isfile(path) and os.path.getsize(path) <= MAX_BYTES and has_code(path)):
                yield path


def _is_foreign(parent: str, name: str) -> bool:
    hidden = name.startswith(".") or name in ("node_modules", "__pycache__")
    return hidden or os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))


def is_readme(path: str) -> bool:
    return os.path.basename(path).lower().startswith("readme")


def has_code(path: str) -> bool:
    return bool(_CODE.search(read_text(path)))


def holds_listings(folder: str) -> bool:
    return any(not is_readme(path) and has_code(path) for path in candidates(folder))
