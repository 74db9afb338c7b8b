"""Which files in a folder are listings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from dpverify.errors import InputError
from dpverify.files import read_text

_TEXT = {"", ".txt", ".text", ".md", ".markdown", ".rst", ".lst", ".listing", ".lisp", ".sexp"}
_NEVER = {".py", ".pyc", ".bak", ".orig", ".rej", ".swp", ".json", ".html", ".xml", ".sarif", ".smt2", ".png", ".pdf"}
_NAMED_FOR_A_ROUTINE = re.compile(r"dpo?[A-Z]")
_DEFINITION = re.compile(r"def\s+[^\s()=]{1,200}\s*=|\(lambda\s+unrestricted\s")


def candidates(folder: str) -> Iterator[str]:
    """The text files at any depth, in order, but for hidden ones, backups and virtual environments."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read it: {error.strerror}", error.filename)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not _is_foreign(parent, name))
        for name in sorted(files):
            suffix = os.path.splitext(name)[1].lower()
            wanted = suffix in _TEXT or (suffix not in _NEVER and _NAMED_FOR_A_ROUTINE.match(name))
            path = os.path.join(parent, name)
            if (
                wanted
                and name[0] not in ".#"
                and not name.endswith("~")
                and (os.path.isfile(path) or os.path.islink(path))
            ):
                yield path


def _is_foreign(parent: str, name: str) -> bool:
    hidden = name.startswith(".") or name in ("node_modules", "__pycache__")
    return hidden or os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))


def is_readme(path: str) -> bool:
    return os.path.basename(path).lower().startswith("readme")


def has_code(text: str) -> bool:
    return bool(_DEFINITION.search(text))


def holds_listings(folder: str) -> bool:
    return any(not is_readme(path) and has_code(read_text(path)) for path in candidates(folder))
