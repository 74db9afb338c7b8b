"""Whether a property fails at given sizes, by running it; and if it does, the counterexample to show."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, TypeAlias

import numpy as np

from dpverify import model
from dpverify.base.errors import Unmodelled
from dpverify.base.results import Counterexample
from dpverify.ir import claims
from dpverify.ir.claims import CallCount, Holds, Law, Property
from dpverify.ir.evaluate import evaluate
from dpverify.ir.program import Arithmetic, Call, Copy, Position, Program, Store, statements
from dpverify.ir.rewrite import subterms
from dpverify.ir.terms import Sort, app
from dpverify.ir.unroll import Cell, Issued, ProgramFault, shapes, unroll
from dpverify.listings.language.source import Source
from dpverify.listings.witness import drawing, origin
from dpverify.listings.witness.execution import FILLINGS, Comparison, Execution, Filling
from dpverify.properties import CONTRACTS

Breach: TypeAlias = Callable[[], Counterexample]  # explaining costs more than finding, so it waits until it is wanted

SIZE_NAMES = ("k", "owners", *(size.data for size in model.SIZES[2:]))
_QUICK_LAW_INSTANCES, _MOST_LAW_INSTANCES = 20_000, 300_000
_MOST_COMMANDS = 1_000_000  # that are looked through to say where a word came from
_COMMANDS_SHOWN = 8


def counterexample(sizes: Mapping[str, int], at: Position, message: str, **details: Any) -> Counterexample:
    values = {name: sizes[name] for name in SIZE_NAMES}
    if at.caller:
        at, message = at.caller, f"{message} (by way of a helper, at {os.path.basename(at.file)}:{at.line})"
    file_line = None if at.file_line == at.line else at.file_line
    return Counterexample(values, at.file, at.line, message, file_line=file_line, **details)


def breach(
    source: Source, prop: Property, sizes: Mapping[str, int], fillings: Sequence[Filling] = FILLINGS, seed: int = 0
) -> Breach | None:
    """`sizes` may also suggest values for a law's variables. Raises Unmodelled if no run can be made."""
    only_sizes = {name: sizes[name] for name in SIZE_NAMES}
    program = source.program_at(prop.subject, only_sizes)
    home = source.position(prop.subject)
    laws = [claim for claim in prop.claims if isinstance(claim, Law)]
    try:
        if not laws:
            return _in_memory(program, prop, only_sizes, home, fillings, seed)
        for _ in unroll(program, model.environment(only_sizes)):
            pass
    except ProgramFault as fault:
        return partial(_fault, program, only_sizes, fault)
    return _among_laws(source, laws, sizes, home)


def _in_memory(
    program: Program, prop: Property, sizes: Mapping[str, int], home: Position, fillings: Sequence[Filling], seed: int
) -> Breach | None:
    for filling in fillings:
        execution = Execution(program, sizes, filling, seed)
        for claim in prop.claims:
            if isinstance(claim, CallCount) and len(execution.inputs[claim.callback]) != evaluate(claim.times, sizes):
                return partial(_miscount, execution, claim, home)
            for comparison in execution.compare(claim) if isinstance(claim, Holds) else ():
                if comparison.wrong.any():
                    return partial(_wrong_cell, execution, prop, comparison, home)
    return None


def _among_laws(source: Source, laws: Sequence[Law], sizes: Mapping[str, int], home: Position) -> Breach | None:
    helpers = source.helpers(sizes)
    values = model.environment(sizes)

    def helper(name: str, *arguments: int) -> Any:
        return evaluate(helpers.meaning(app(name, Sort.INT, *arguments)), values)

    values |= {name: partial(helper, name) for name in ("dpoOwns", "dpoPerOwner")}
    unfinished = False
    for law in laws:
        names = [variable.data for variable in law.each]
        counts = [evaluate(count, values) for count in law.each.values()]
        every = itertools.product(*(range(min(count, _MOST_LAW_INSTANCES + 1)) for count in counts))
        # The first instance in order is the same in every run; the solver's is not, but is found at once.
        hurry = prod(counts) > _QUICK_LAW_INSTANCES and sizes.keys() >= set(names)
        suggested = [tuple(sizes[name] for name in names)] if hurry else []
        broken = claims.ranges(law.each) & law.where & ~law.holds
        for instance in itertools.chain(suggested, itertools.islice(every, _MOST_LAW_INSTANCES)):
            at = values | dict(zip(names, instance, strict=True))
            if evaluate(broken, at):
                return partial(_broken_law, source, law, at, home)
        unfinished |= next(every, None) is not None
    if unfinished:
        raise Unmodelled(f"at this size there are more than the limit of {_MOST_LAW_INSTANCES:,} cases to try")
    return None


def _broken_law(source: Source, law: Law, values: Mapping[str, Any], home: Position) -> Counterexample:
    named = [term.data for term in subterms([law.holds, law.where]) if term.op == "app"]
    at = next((source.written[name].at for name in named if name in source.definitions), home)
    owner, index = (evaluate(part, values) for part in law.slot) if law.slot else (0, 0)
    layout = drawing.with_slot(values, (owner, index)) if law.slot else drawing.slots(values)
    instance = {variable.data: values[variable.data] for variable in law.each}
    return counterexample(values, at, law.failure.format_map(values), layout=layout, data={"instance": instance})


def _issued(program: Program, values: Mapping[str, Any]) -> list[Issued]:
    """The commands up to the end or the first fault; none if there are too many to look through."""
    commands: list[Issued] = []
    try:
        for command in unroll(program, values):
            commands.append(command)
            if len(commands) > _MOST_COMMANDS:
                return []
    except ProgramFault:
        pass
    return commands


def _shown(commands: Sequence[Issued]) -> tuple[str, ...]:
    return tuple(f"line {command.at.line}: {command}" for command in commands[-_COMMANDS_SHOWN:])


def _fault(program: Program, sizes: Mapping[str, int], fault: ProgramFault) -> Counterexample:
    values = model.environment(sizes)
    found = counterexample(sizes, fault.at, fault.message, layout=drawing.slots(sizes))
    found = replace(found, commands=_shown(_issued(program, values)[-3:]))
    if fault.cell is None:
        return replace(found, expected="no fault", found=fault.message)
    copies, words = shapes(program, values)[fault.cell.region]
    layout = drawing.with_cell(sizes, fault.cell, words if fault.cell.copy < copies else 0)
    return replace(
        found,
        cell=str(fault.cell),
        expected="an aligned access in bounds",
        found=fault.message.rpartition("but ")[2],
        layout=layout,
    )


def _miscount(execution: Execution, claim: CallCount, home: Position) -> Counterexample:
    at = next((s.at for s in statements(execution.program.body) if isinstance(s, Call)), home)
    found, expected = len(execution.inputs[claim.callback]), evaluate(claim.times, execution.values)
    message = f"the number of times that `{claim.callback}` runs should be {expected}, but is {found}"
    return counterexample(
        execution.values, at, message, expected=str(expected), found=str(found), layout=drawing.slots(execution.values)
    )


def _wrong_cell(execution: Execution, prop: Property, bad: Comparison, home: Position) -> Counterexample:
    claim, number = bad.claim, int(np.argmax(bad.wrong))
    values = bad.instance(number)
    cell = Cell(claim.region, evaluate(claim.copy, values), evaluate(claim.word, values))
    commands = _issued(execution.program, execution.values)
    calls = [time for time, command in enumerate(commands) if command.name == claim.when]
    now = calls[bad.call] if bad.call is not None and commands else len(commands)
    history = origin.History(commands, values)
    writer = history.writer(cell, now)
    expected, found = origin.expected(claim.value, values), history.found(cell, now)
    if expected == str(cell):
        expected = "as it was"
    if found == str(Cell("leaf", 0, values["k"])):
        found += ", the mass"
    if writer is not None:
        at, outcome = commands[writer].at, f"holds {found}"
    elif bad.found[number] == execution.before[cell.region][cell.copy, cell.word]:
        at, found, outcome = _meant_to_write(execution.program, claim) or home, "its old contents", "is never written"
    else:
        found = repr(float(bad.found[number : number + 1].view(np.float64)[0]))
        at, outcome = _meant_to_write(execution.program, claim) or home, f"holds {found}"
    if claim.slot is None:
        layout = drawing.with_cell(values, cell, execution.before[cell.region].shape[1])
    else:
        layout = drawing.with_contents(execution, bad, number, _related(execution, prop, bad))
    message = f"{cell} is {claim.what.format_map(values)} and should be {expected}, but {outcome}"
    steps = _shown([commands[time] for time in sorted(history.steps)])
    return counterexample(
        values, at, message, cell=str(cell), expected=expected, found=found, layout=layout, commands=steps
    )


def _related(execution: Execution, prop: Property, bad: Comparison) -> list[Comparison]:
    """What the routine's other claims expect of the same region at the same moment."""
    return [
        comparison
        for contract in CONTRACTS
        if contract.subject == prop.subject
        for claim in contract.claims
        if isinstance(claim, Holds) and (claim.region, claim.when) == (bad.claim.region, bad.claim.when)
        for comparison in execution.compare(claim)
        if comparison.call == bad.call
    ]


def _meant_to_write(program: Program, claim: Holds) -> Position | None:
    """No command wrote the cell. The likeliest culprit reads what the claim's value reads, and writes its region."""
    applied = [term.data for term in subterms([claim.value]) if term.op == "app"]
    sources = {name.removeprefix(claims.OLD).removeprefix(claims.OUT) for name in applied}

    def likeness(s: Store | Copy | Arithmetic) -> tuple[int, bool]:
        reads = {"bits"} if isinstance(s, Store) else {s.source.region} if isinstance(s, Copy) else {s.a.region, s.op}
        return bool(reads & sources) + (s.to.region == claim.region), bool(reads & sources)

    writers = [s for s in statements(program.body) if isinstance(s, Store | Copy | Arithmetic)]
    return max(writers, key=likeness).at if writers else None
