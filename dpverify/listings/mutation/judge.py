"""What the contracts make of each edit. One that they let through is run, to see whether it does harm."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from dpverify import model, smt
from dpverify.base.results import Verdict, assignments
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.ir.program import Block, Position, Program, statements
from dpverify.listings import verdicts
from dpverify.listings.language.source import Source
from dpverify.listings.mutation.edits import Edit, edits
from dpverify.listings.training.compare import step_difference
from dpverify.properties import CONTRACTS
from dpverify.smt import Scope

Fate = Literal["caught", "harmless", "harmful", "undecided"]


class Mutant(NamedTuple):
    routine: str
    at: Position
    change: str
    fate: Fate
    detail: str  # the property that caught it; else what running it showed, or why it is undecided


def mutants(source: Source, options: Options) -> list[Mutant]:
    """The source must be proved. `options.only` picks routines."""
    inlined = {s.at for s in statements(source.program("dpoMeans").body)}
    planned = [
        (routine, edit)
        for routine in model.ROUTINES
        if any(prop.subject == routine and options.selects(routine, prop.name) for prop in CONTRACTS)
        for edit in edits(source.program(routine).body)
        if routine == "dpoMeans" or edit.at not in inlined
    ]
    scope = Scope(options.k, options.owners)
    tasks = [partial(_judge, _edited(source, routine, edit, inlined), routine, scope) for routine, edit in planned]
    outcomes = run_tasks(tasks, jobs=options.jobs, timeout=options.timeout, progress=options.progress)
    found = []
    for (routine, edit), outcome in zip(planned, outcomes, strict=True):
        fate: tuple[Fate, str] = ("undecided", outcome.reason) if isinstance(outcome, Stopped) else outcome
        found.append(Mutant(routine, edit.at, edit.change, *fate))
    return found


def _edited(source: Source, routine: str, edit: Edit, inlined: set[Position]) -> Source:
    source = source.replacing(routine, Program(edit.block, model.REGIONS))
    if routine != "dpoMeans":
        return source
    # The step runs dpoMeans only as a part of dpoUpdate, so the edit goes there too.
    body = source.program("dpoUpdate").body
    first = next((place for place, s in enumerate(body) if s.at in inlined), None)
    if first is None:
        return source
    rest: Block = tuple(s for s in body[first:] if s.at not in inlined)
    return source.replacing("dpoUpdate", Program(body[:first] + edit.block + rest, model.REGIONS))


def _judge(source: Source, routine: str, scope: Scope) -> tuple[Fate, str]:
    subjects: Sequence[str] = (routine, "dpoUpdate") if routine == "dpoMeans" else (routine,)
    doubt = None
    for prop in (prop for prop in CONTRACTS if prop.subject in subjects):
        result = verdicts.check_property(source, prop, scope)
        if result.verdict is Verdict.REFUTED:
            return "caught", prop.full_name
        if result.verdict is Verdict.UNDECIDED:
            doubt = doubt or f"{prop.full_name}: {result.reason}"
    return ("undecided", doubt) if doubt else _run(source, scope)


def _run(source: Source, scope: Scope) -> tuple[Fate, str]:
    """The whole step beside the replicated one. Neither the prover nor properties.py has a part in this."""
    shapes = [sizes for layout in verdicts.layouts(scope) for sizes in smt.small_sizes(layout)][::11]
    for sizes in shapes:
        if difference := step_difference(source.program_at, sizes, contracts=True):
            return "harmful", f"at {assignments(sizes)}: {difference.message}"
    return "harmless", f"the step equals the replicated one at {len(shapes)} sizes"
