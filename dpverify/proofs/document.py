"""The text of an export: an SMT-LIB file for each claim, and an index."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from dpverify.base.queries import TRIVIAL, Query

FORMAT = 2
INDEX = "index.md"

_MARK = "dpverify proofs, format"  # in the first line of every file
_QUERY = re.compile(r"^\(push 1\)\n(.*?)^\(set-info :status (sat|unsat)\)\n\(check-sat\)\n\(pop 1\)\n", re.M | re.S)
_LONGEST_NAME = 120


class Document(NamedTuple):
    name: str
    claim: str
    queries: Sequence[Query]
    remarks: Sequence[str] = ()
    sizes: str = ""  # those for which it is shown; none for a lemma

    @property
    def text(self) -> str:
        heading = [f"{_MARK} {FORMAT}", f"{self.name}: {self.claim.removesuffix('.')}.", *self.remarks]
        parts = [_comment(heading), "(set-logic ALL)\n"]
        for (script, status), sayings in _grouped(self.queries).items():
            lines = [f"{', '.join(cases)}: {says}".removeprefix(": ") for says, cases in sayings.items() if says]
            lines = ["The failure of each of these simplifies to false:"] * (script == TRIVIAL) + lines
            parts += ["\n", _comment(lines), stated(script, status)]
        return "".join(parts)


def _grouped(queries: Iterable[Query]) -> dict[tuple[str, str], dict[str, dict[str, None]]]:
    """Queries that come to the same script are put once."""
    groups: dict[tuple[str, str], dict[str, dict[str, None]]] = {}
    for says, script, status, case in queries:
        groups.setdefault((script, status), {}).setdefault(says, {}).update({case: None} if case else {})
    return groups


def _comment(paragraphs: Sequence[str]) -> str:
    lines = (line for text in paragraphs for line in textwrap.wrap(" ".join(text.split()), 116, subsequent_indent="  "))
    return "".join(f"; {line}\n" for line in lines)


def stated(script: str, status: str) -> str:
    return f"(push 1)\n{script}(set-info :status {status})\n(check-sat)\n(pop 1)\n"


def queries_in(text: str) -> list[Query]:
    return [Query("", script, status) for script, status in _QUERY.findall(text)]


def format_of(text: str) -> int | None:
    """None if dpverify did not write the file."""
    match = re.search(rf"{_MARK} (\d{{1,6}})", text.partition("\n")[0])
    return int(match[1]) if match else None


def by_file(documents: Iterable[Document]) -> dict[str, Document]:
    """Names that any file system can hold, and tell apart."""
    files: dict[str, Document] = {}
    taken: set[str] = set()
    for document in documents:
        stem = name = re.sub(r"[^A-Za-z0-9_.-]", "_", document.name.replace("/", "."))[-_LONGEST_NAME:]
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{stem}.{number}"
        taken.add(name.lower())
        files[f"{name}.smt2"] = document
    return files


def index(files: Mapping[str, Document], unexported: Mapping[str, str]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"([\\*|<\[\]])", r"\\\1", " ".join(text.split()))

    def row(file: str, d: Document) -> str:
        cells = f"[{plain(d.name)}]({file})", plain(d.sizes or "a lemma"), str(len(_grouped(d.queries))), plain(d.claim)
        return f"| {' | '.join(cells)} |\n"

    others = "".join(f"| {plain(name)} | {plain(why)} |\n" for name, why in unexported.items())
    return (
        f"<!-- {_MARK} {FORMAT} -->\n"
        "# Proof obligations\n\n"
        "Each file is plain SMT-LIB. `z3 FILE` or `cvc5 --incremental FILE` prints one answer a query, which must be\n"
        "the `:status` stated before it. An `unsat` query asserts that a claim fails. A `sat` query shows that the\n"
        "claim's assumptions can be met, or gives a counterexample that a lemma speaks of.\n\n"
        "`dpverify proofs verify` also checks that these files were made from today's source.\n\n"
        "| property | for | queries | claim |\n| --- | --- | --- | --- |\n"
        + "".join(row(*entry) for entry in files.items())
        + (others and f"\n## Results with no export\n\n| property | why |\n| --- | --- |\n{others}")
    )
