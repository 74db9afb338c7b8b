"""One SMT-LIB file: a claim, and the queries that establish it."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Literal, NamedTuple

MARK = "dpverify proofs, format 1"  # in the first line of every file


class Query(NamedTuple):
    says: Sequence[str]
    script: str
    status: Literal["sat", "unsat"] = "unsat"


class Document(NamedTuple):
    name: str
    claim: str
    queries: Sequence[Query]
    remarks: Sequence[str] = ()
    sizes: str = ""  # the k and owners for which it is shown; none for a lemma

    @property
    def file(self) -> str:
        return self.name.replace("/", ".") + ".smt2"

    @property
    def text(self) -> str:
        sizes = [f"For {self.sizes}, and any role, q, shared, s and samples."] if self.sizes else []
        parts = [_comment([MARK, f"{self.name}: {self.claim}.", *sizes, *self.remarks]), "(set-logic ALL)\n"]
        for says, script, status in self.queries:
            parts += ["\n", _comment(says), f"(push 1)\n{script}(set-info :status {status})\n(check-sat)\n(pop 1)\n"]
        return "".join(parts)


def _comment(paragraphs: Sequence[str]) -> str:
    lines = (line for text in paragraphs for line in textwrap.wrap(text, 116, subsequent_indent="  "))
    return "".join(f"; {line}\n" for line in lines)


def index(documents: Sequence[Document]) -> str:
    def row(d: Document) -> str:
        cells = f"[{d.name}]({d.file})", d.sizes or "a lemma", str(len(d.queries)), d.claim.replace("*", r"\*")
        return f"| {' | '.join(cells)} |\n"

    return (
        f"<!-- {MARK} -->\n"
        "# Proof obligations\n\n"
        "Each file is plain SMT-LIB. `z3 FILE` or `cvc5 --incremental FILE` prints one answer a query, which must be\n"
        "the `:status` stated before it. An `unsat` query asserts that a claim fails. A `sat` query shows that the\n"
        "claim's assumptions can be met, or gives a counterexample that a lemma speaks of.\n\n"
        "`dpverify proofs verify` also checks that these files are the obligations of today's source.\n\n"
        "| property | for | queries | claim |\n| --- | --- | --- | --- |\n" + "".join(map(row, documents))
    )
