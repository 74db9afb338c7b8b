"""Checks the steps of a whole-tensor proof with none of the prover's code, and gives them as queries for an export."""

from __future__ import annotations

from collections.abc import Iterator

from dpverify.base.queries import Query
from dpverify.parallel.certificate import embeddings, rules, tilings
from dpverify.parallel.graph.evidence import Evidence

RULE = "rules/"  # the case of a lemma's query is this and the name of its rule


def flaws(steps: Evidence) -> Iterator[str]:
    """Each is a clause."""
    for name in sorted(steps.rules - rules.NAMED.keys()):
        yield f"it uses the rule '{name}', which has no lemma"
    if not all(map(embeddings.holds, steps.embeddings)):
        yield "it takes an operation for a part of one that reads other elements"
    if not all(map(tilings.holds, steps.tilings)):
        yield "it takes two sums for the same that take in different elements"


def queries(steps: Evidence) -> Iterator[Query]:
    """Of steps that have no flaw."""
    yield from map(embeddings.query, steps.embeddings)
    yield from map(tilings.query, steps.tilings)
    for name, lemmas in {**rules.ALWAYS, **rules.NAMED}.items():
        if name in rules.ALWAYS or name in steps.rules:
            case = RULE + name.replace(" ", "_")
            yield from (query._replace(case=case) for lemma in lemmas for query in (*lemma.proofs, lemma.example))
