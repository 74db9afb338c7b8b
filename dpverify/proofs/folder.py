"""A folder of proof files: writing it, and holding it against what it should be."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest

from dpverify.base.errors import InputError
from dpverify.base.files import read_text, write_atomically
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.proofs.document import MARK, Document, index
from dpverify.solver import recheck

INDEX = "index.md"
_LARGEST = 256 * 2**20


def _contents(documents: Sequence[Document]) -> dict[str, str]:
    return {**{document.file: document.text for document in documents}, INDEX: index(documents)}


def _present(folder: str) -> dict[str, str]:
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(".smt2") or name == INDEX)
    except OSError as error:
        raise InputError(f"cannot read it as a folder of proofs: {error.strerror}", folder) from None
    return {name: read_text(os.path.join(folder, name), _LARGEST) for name in names}


def _is_ours(text: str) -> bool:
    return MARK.rpartition(" ")[0] in text.partition("\n")[0]


def write(folder: str, documents: Sequence[Document]) -> None:
    """Replaces an earlier export. Files that dpverify did not write are left alone."""
    wanted = _contents(documents)
    try:
        os.makedirs(folder, exist_ok=True)
        present = _present(folder)
        if INDEX in present and not _is_ours(present[INDEX]):
            raise InputError("dpverify did not write this file, and will not replace it", os.path.join(folder, INDEX))
        for name, text in wanted.items():
            write_atomically(os.path.join(folder, name), text)
        for name, text in present.items():
            if name not in wanted and _is_ours(text):
                os.unlink(os.path.join(folder, name))
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", error.filename or folder) from None


def differences(folder: str, documents: Sequence[Document]) -> Iterator[str]:
    wanted, present = _contents(documents), _present(folder)
    for name in {**wanted, **present}:
        path = os.path.join(folder, name)
        if name not in present:
            yield f"{path}: missing"
        elif name not in wanted:
            yield f"{path}: not an obligation of this source"
        elif present[name] != wanted[name]:
            pairs = zip_longest(present[name].split("\n"), wanted[name].split("\n"))
            line = next(number for number, (ours, theirs) in enumerate(pairs, start=1) if ours != theirs)
            yield f"{path}:{line}: stale or edited: from here on it is not this source's obligation"


def solve(documents: Sequence[Document], options: Options, use_cvc5: bool) -> Iterator[tuple[Document, str, bool]]:
    """Each file that the solver does not confirm, with why, and whether it gave the opposite answer."""
    tasks = [partial(recheck.answers, document.text, use_cvc5) for document in documents]
    outcomes = run_tasks(tasks, jobs=options.jobs, timeout=options.timeout, progress=options.progress)
    for document, answers in zip(documents, outcomes, strict=True):
        stated = [query.status for query in document.queries]
        if isinstance(answers, Stopped):
            yield document, answers.reason, False
        elif answers != stated:
            opposite = any({a, b} == {"sat", "unsat"} for a, b in zip(answers, stated, strict=False))
            yield document, f"expected {' '.join(stated)}, but the answers are {' '.join(answers)}", opposite
