"""Calls a part of the declaration in the process of a rank, and says what it read that another process might not."""

from __future__ import annotations

import operator
import time
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.distributed.device_mesh import init_device_mesh

from dpverify.loading.core import limits
from dpverify.loading.core.declarations import Function, by_name
from dpverify.loading.core.discover import is_own
from dpverify.loading.decide.checker import Checker
from dpverify.loading.watch import calls, outside, sources
from dpverify.loading.watch.environment import variable_assumed
from dpverify.loading.watch.files import FileWatch
from dpverify.loading.watch.reads import Read, Reads
from dpverify.parallel.capture.ranks import compiling, equivalents, inherited, loaders
from dpverify.parallel.capture.ranks.files import FileNotes
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic
from dpverify.parallel.capture.ranks.process import torchrun_variables
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.capture.skew import host, orders
from dpverify.parallel.capture.skew.clocks import Clock
from dpverify.parallel.capture.skew.side import Side
from dpverify.parallel.declaration import Distributed
from dpverify.parallel.runs import modules, repeating, settings
from dpverify.parallel.runs.reimporting import Reimport

BY_LIBRARY = "$"  # begins an assumption that is only the name of a variable which a library read
_TORCHRUN = frozenset(torchrun_variables(0, 1, None))
_OF_NODE = ("LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE")
_BY_RANK = ("RANK", "WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE", *_OF_NODE)
_OF_JOB = ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT")  # made up for the run
_BEFORE_GROUP = (
    "when imported, this line asks about the process group, which a job may start before the import or after it; "
    "ask inside the function, or read RANK and WORLD_SIZE from the environment"
)


class Calls:
    def __init__(self, checker: Checker[Distributed], reimport: Reimport | None = None) -> None:
        self._checker, self._made = checker, checker.declaration
        self._at_import, self._reimport = checker.import_reads(), reimport or Reimport(checker)
        self._began = time.time()
        self._watch: calls.OwnCodeWatch | None = None

    def watch(self) -> calls.OwnCodeWatch:
        """Slow to make, so the parent asks for it before the first run that is to prove something."""
        self._watch = self._watch or calls.OwnCodeWatch(self._made.file)
        return self._watch

    def survey(self, arguments: Mapping[str, Any], rank: Rank) -> None:
        """Builds the modules, and gives the parent the inputs that their parameters stand for, as the record."""
        self._watch_outside(rank)  # a build may write files too
        found = modules.survey(self._reimport.declaration(rank), arguments, rank)
        rank.patches.set(rank.observer, "record", lambda: found)

    def call(self, part: str, proving: bool, arguments: Mapping[str, Any], rank: Rank) -> Any:
        self._watch_outside(rank)
        side = Side(rank, arguments["rank"])
        rank.closing.callback(side.close)
        clock = Clock(side)
        orders.install(side)
        host.install(side)
        compiling.install(rank)
        if proving:
            inherited.refuse(rank, self._reimport.tensors, arguments.values())
            loaders.install(rank)
        made = self._reimport.declaration(rank)
        self._report_imports(rank, again=made is not self._made)
        recording = self._recording(made, rank, proving)
        # A rank that hangs never returns here, but closes these all the same.
        with rank.closing:
            found: list[Reads] = []
            rank.closing.callback(lambda: self._report(_all_of(found[0]), rank))
            found.append(rank.closing.enter_context(recording))
            equivalents.install(made.kernels, rank)  # after the watch, which changes the code of functions too
            try:
                result = self._invoke(made, part, arguments, rank, found[0] if proving and part != "requires" else None)
            except Exception as error:
                limits.raise_if_ours(error)
                equivalents.raise_if_kernel(error, rank)
                clock.excuse(error)
                settings.raise_if_unset(error, _all_of(found[0]), self._at_import.variables, made.file)
                raise
        return bool(result) if part == "requires" and not proving and not isinstance(result, torch.Tensor) else result

    def _recording(self, made: Distributed, rank: Rank, proving: bool) -> AbstractContextManager[Reads]:
        if not proving:
            return calls.recording(made.file)
        watch = self.watch() if made is self._made else calls.OwnCodeWatch(made.file, self._watch)
        outside.refuse_new_code(rank, made.file)
        return watch.recording()

    def _invoke(
        self, made: Distributed, part: str, arguments: Mapping[str, Any], rank: Rank, reads: Reads | None
    ) -> Any:
        function = {"requires": made.requires, "reference": made.reference}.get(part) or made.function
        return _called(made, function, arguments, rank, reads)

    def _watch_outside(self, rank: Rank) -> None:
        outside.watch(rank, self._made.file, files := FileWatch(FileNotes(rank), self._made.file, self._began))
        rank.closing.callback(files.close)

    def _report_imports(self, rank: Rank, *, again: bool) -> None:
        at_import = self._checker.import_reads() if again else self._at_import
        reads = [read for read in at_import.varying if not (again and read.unset)]
        if again and len(reads) < len(at_import.varying):
            for read in self._checker.imports.launcher_reads:
                if read.statement and is_own(read.statement[0], self._made.file):
                    if read.what == sources.GROUP and rank.role.owners is not None and not rank.ending.initialised:
                        rank.obstacle(_BEFORE_GROUP, unreal=True, place=read.place)
                    self._report([read], rank)
                elif read.variable in _TORCHRUN:  # by a library, which was not imported again
                    reads.append(read)
        for read in reads:
            text = f"when imported, this line {read.reason}; the function may depend on that"
            rank.obstacle(text, unreal=read.unset, place=read.place)
        if self._reimport.seeds and not again:
            rank.obstacle("its module uses a random generator when imported, and cannot be imported again", unreal=True)
        if self._reimport.allocates and not again:
            rank.obstacle("its module asks for unwritten memory when imported, and cannot be imported again")
        rank.ending.assumptions += [Diagnostic(variable_assumed(name), NOWHERE) for name in at_import.variables]

    def _report(self, reads: Iterable[Read], rank: Rank) -> None:
        for read in reads:
            name = read.variable
            if name in _BY_RANK and rank.role.owners is not None:
                rank.observer.revealed(f"os.environ[{name!r}]")
            if name in _OF_NODE and rank.role.owners is not None:
                rank.depends_on_nodes()
            elif name in _OF_JOB and read.direct:
                rank.ending.assumptions.append(Diagnostic(variable_assumed(name), NOWHERE))
            elif name in _TORCHRUN or read.what == sources.GROUP:
                continue
            elif name and not (read.unset and read.direct):
                # A library that asks about other launchers is only finding out that this one is torchrun.
                text = variable_assumed(name) if read.direct else BY_LIBRARY + name
                rank.ending.assumptions.append(Diagnostic(text, NOWHERE))
            else:
                rank.obstacle(f"it {read.reason}", unreal=read.unset, place=read.place)


def _called(
    made: Distributed, function: Function, arguments: Mapping[str, Any], rank: Rank, reads: Reads | None
) -> Any:
    """What the last of the job's calls returns. The mesh is made only if the function asks for it.

    Given the `reads` that are being recorded, it watches for state.
    """
    if made.mesh and rank.role.owners is not None and by_name(function, {"mesh": None}):
        shape = tuple(operator.index(arguments[axis]) for axis in made.mesh)
        arguments = {**arguments, "mesh": init_device_mesh("cpu", shape, mesh_dim_names=made.mesh)}
    rank.ending.called_once = rank.settings.once
    first, *later = repeating.of_each_call(arguments, 1 if rank.settings.once else rank.settings.job.calls)
    given = _asked_for(made, function, first, rank)
    if reads and not later:
        kinds = {type(part) for name in made.modules if name in given for part in given[name].modules()}
        builds = [each.build for name, each in made.modules.items() if name in given]
        with repeating.watching_state(rank, [function, *builds, *kinds, *made.kernels.values()], reads):
            return function(**given)
    result = function(**given)
    for each in later:
        again = repeating.call_again(rank, partial(function, **_asked_for(made, function, each, rank)))
        result = _both(result, again) if rank.role.part == "requires" else again
    return result


def _both(first: Any, second: Any) -> Any:
    if isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor):
        return torch.logical_and(first, second)
    return first and second


def _asked_for(made: Distributed, function: Function, arguments: Mapping[str, Any], rank: Rank) -> dict[str, Any]:
    """The function's keyword arguments. Modules are made only if it asks for them."""
    offered = {name: value for name, value in arguments.items() if not modules.is_parameter(name)}
    if by_name(function, made.modules):
        offered |= modules.bound(made, arguments, rank)
    return by_name(function, offered)


def _all_of(reads: Reads) -> list[Read]:
    return [*reads.varying, *reads.settings, *(replace(read, direct=False) for read in reads.by_imports)]
