"""A folder of proof files: writing it, reading it, and having a solver answer its queries."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from dpverify.base.errors import InputError
from dpverify.base.files import read_text, write_atomically
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.proofs.document import INDEX, format_of, queries_in
from dpverify.proofs.manifest import MANIFEST
from dpverify.solver import recheck

_LARGEST = 256 * 2**20


def read(folder: str) -> dict[str, str]:
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(".smt2") or name in (INDEX, MANIFEST))
    except OSError as error:
        raise InputError(f"cannot read it as a folder of proofs: {error.strerror}", folder) from None
    return {name: read_text(os.path.join(folder, name), _LARGEST) for name in names}


def write(folder: str, contents: Mapping[str, str]) -> None:
    """Replaces an earlier export. Files that dpverify did not write are left alone."""
    try:
        os.makedirs(folder, exist_ok=True)
        present = read(folder)
        for name in (INDEX, MANIFEST):
            if name in present and format_of(present[name]) is None:
                raise InputError(
                    "dpverify did not write this file, and will not replace it", os.path.join(folder, name)
                )
        for name, text in contents.items():
            write_atomically(os.path.join(folder, name), text)
        for name, text in present.items():
            if name not in contents and format_of(text) is not None:
                os.unlink(os.path.join(folder, name))
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", error.filename or folder) from None


class Doubt(NamedTuple):
    file: str
    why: str
    opposite: bool  # the solver gave the other answer, and not just none


def solve(files: Mapping[str, str], options: Options, use_cvc5: bool) -> Iterator[Doubt]:
    """Each file whose stated answers the solver does not confirm."""
    queries = {name: queries_in(text) for name, text in files.items()}
    tasks = [partial(recheck.answers, [query.script for query in asked], use_cvc5) for asked in queries.values()]
    outcomes = run_tasks(tasks, jobs=options.jobs, timeout=options.timeout, progress=options.progress)
    for (name, asked), answers in zip(queries.items(), outcomes, strict=True):
        if isinstance(answers, Stopped):
            yield Doubt(name, answers.reason, False)
            continue
        pairs = [(query.status, answer) for query, answer in zip(asked, answers, strict=True)]
        if wrong := [f"query {n} is {got}, not {status}" for n, (status, got) in enumerate(pairs, 1) if got != status]:
            yield Doubt(name, "; ".join(wrong), any({*pair} == {"sat", "unsat"} for pair in pairs))
