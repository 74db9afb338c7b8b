"""The files that a source's proof consists of."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from dpverify import model, smt
from dpverify.base.errors import Unmodelled
from dpverify.base.queries import TRIVIAL
from dpverify.base.queries import Query as Solved
from dpverify.base.results import Result
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.ir.claims import Property
from dpverify.ir.terms import Sort, all_of, eq
from dpverify.proofs.document import Document, Query
from dpverify.proofs.lemmas import lemmas
from dpverify.properties import CONTRACTS, SAFETY
from dpverify.prover.theorem import ASSUMPTIONS, STEP
from dpverify.smt import Scope
from dpverify.solver.smtlib import Encoding, encode
from dpverify.step import verdicts as settle
from dpverify.step.listing.source import Source
from dpverify.step.suite import PROPERTIES


def sizes_shown(result: Result, options: Options) -> str:
    """The result's scope, which is no wider than that of anything that it rests on."""
    return f"k {result.scope.get('k', options.k)}, owners {result.scope.get('owners', options.owners)}"


def documents(source: Source, results: Sequence[Result], options: Options) -> list[Document]:
    """A file for each property, given its result, and then the lemmas."""
    tasks = [partial(_document, source, prop, Scope(options.k, options.owners)) for prop in PROPERTIES]
    outcomes = run_tasks(tasks, jobs=options.jobs, timeout=options.timeout, progress=options.progress)
    found = []
    for prop, result, outcome in zip(PROPERTIES, results, outcomes, strict=True):
        if not isinstance(outcome, Document):
            why = outcome.reason if isinstance(outcome, Stopped) else "no proof was found"
            raise Unmodelled(f"{prop.full_name} has no obligations to show: {why}")
        found.append(outcome._replace(sizes=sizes_shown(result, options)))
    return [*found, *lemmas()]


def _document(source: Source, prop: Property, scope: Scope) -> Document | None:
    goals, supposed = smt.step_goals(CONTRACTS) if prop is STEP else (settle.goals(source, prop), [])
    proof = smt.prove(goals, scope)
    if proof is None:
        return None
    remarks = []
    queries = _grouped(proof.queries)
    if prop is STEP:
        remarks.append(f"Rests on every routine's contract, and assumes: {'; '.join(ASSUMPTIONS)}.")
        for (g, p), facts in zip(model.MODES, supposed, strict=True):
            says = f"g={g} p={p}: the instances of the contracts that are used above can all hold"
            queries.append(Query([says], encode(smt.at_least_sizes(facts, proof.scope), Encoding.NATIVE).text, "sat"))
    else:
        if prop is not SAFETY[prop.subject]:
            remarks.append(f"Rests on {SAFETY[prop.subject].full_name}.")
        matter = smt.subject_matter(prop, settle.meaning(source))
        example = smt.satisfiable(matter, proof.scope)
        if example.status == "sat":
            formula = proof.scope.condition & matter
            named = sorted((v for v in formula.free if v.sort is Sort.INT), key=lambda v: v.data)
            pinned = formula & all_of(eq(v, example.model[v.data]) for v in named)
            queries.append(Query(["its assumptions can be met"], encode(pinned, Encoding.NATIVE).text, "sat"))
        else:
            remarks.append("No size in this range is known to meet its assumptions.")
    return Document(prop.full_name, prop.sentence, queries, remarks)


def _grouped(solved: Sequence[Solved]) -> list[Query]:
    """Obligations that come to the same script are put once."""
    modes: dict[str, dict[str, dict[str, None]]] = {}
    for says, script, _, mode in solved:
        modes.setdefault(script, {}).setdefault(says, {})[mode] = None

    def label(among: dict[str, None]) -> str:
        return "all modes" if len(among) == len(model.MODES) else ", ".join(among)

    queries = []
    for script, sayings in modes.items():
        lines = [f"{label(among)}: {says}" for says, among in sayings.items()]
        queries.append(
            Query(["The failure of each of these simplifies to false:"] * (script == TRIVIAL) + lines, script)
        )
    return queries or [Query(["The program does nothing that could break this claim."], TRIVIAL)]
