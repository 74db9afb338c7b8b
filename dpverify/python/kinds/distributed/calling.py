"""Calls a part of the declaration in the process of a rank, and says what it read that another process might not."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib.machinery import ModuleSpec
from typing import Any

import torch

from dpverify.base.errors import Unmodelled
from dpverify.python.core import limits
from dpverify.python.core.declarations import Declaration, by_name
from dpverify.python.core.discover import is_own
from dpverify.python.core.registry import declared_in, origins
from dpverify.python.decide.checker import Checker
from dpverify.python.kinds.distributed.declaration import Distributed
from dpverify.python.watch import calls, sources
from dpverify.python.watch.environment import variable_assumed
from dpverify.python.watch.reads import Read, Reads
from dpverify.tensors.ranks.importing import as_only_rank
from dpverify.tensors.ranks.outcome import NOWHERE, Remark
from dpverify.tensors.ranks.process import torchrun_variables
from dpverify.tensors.ranks.rank import Rank

_TORCHRUN = frozenset(torchrun_variables(0, 1, None))
_OF_NODE = ("LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE")
_BY_RANK = ("RANK", "WORLD_SIZE", "ROLE_RANK", "ROLE_WORLD_SIZE", *_OF_NODE)
_OF_JOB = ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT")  # made up for the run


class Calls:
    def __init__(self, checker: Checker[Distributed]) -> None:
        self._checker, self._made = checker, checker.declaration
        self._at_import = checker.import_reads()
        imports = checker.imports
        # What importing computed may differ by rank, or rest on a seed that each rank's own would replace.
        self._stale = bool(self._at_import.varying or imports.needs_launcher or imports.uses_generators)
        self._specs = self._own_modules() if self._stale else {}
        declaring = origins(self._made)[-1][0] if origins(self._made) else None
        self._module = next((name for name, spec in self._specs.items() if spec.origin == declaring), None)
        known = self._declared(self._module) if self._module else []
        self._position = known.index(self._made) if self._made in known else None

    @cached_property
    def watch(self) -> calls.OwnCodeWatch:
        """Slow to make, so the parent asks for it before the first run that is to prove something."""
        return calls.OwnCodeWatch(self._made.file)

    def call(self, part: str, proving: bool, arguments: Mapping[str, Any], rank: Rank) -> Any:
        made = self._made if self._position is None else self._import_again(rank)
        self._report_imports(rank)
        function = {"requires": made.requires, "reference": made.reference}.get(part) or made.function
        if not proving:
            recording = calls.recording(made.file)
        else:
            recording = (self.watch if made is self._made else calls.OwnCodeWatch(made.file)).recording()
        # A rank that hangs never returns here, but closes these all the same.
        with rank.closing:
            found: list[Reads] = []
            rank.closing.callback(
                lambda: self._report([*found[0].varying, *found[0].settings, *found[0].by_imports], rank)
            )
            found.append(rank.closing.enter_context(recording))
            try:
                result = function(**by_name(function, arguments))
            except Exception as error:
                limits.raise_if_ours(error)
                raise
        return bool(result) if part == "requires" and not proving and not isinstance(result, torch.Tensor) else result

    def _own_modules(self) -> dict[str, ModuleSpec]:
        specs = {name: getattr(module, "__dict__", {}).get("__spec__") for name, module in list(sys.modules.items())}
        return {
            name: spec
            for name, spec in specs.items()
            if isinstance(spec, ModuleSpec) and name != "__main__" and name == spec.name
            if (path := spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None))
            if is_own(path, self._made.file) and not path.endswith(".so") and not name.startswith("dpverify")
        }

    def _declared(self, module: str) -> list[Declaration]:
        return [made for made in declared_in(sys.modules[module]) if origins(made) == origins(self._made)]

    def _import_again(self, rank: Rank) -> Distributed:
        """As each real rank does, with its own variables and generators."""
        assert self._module and self._position is not None
        for name in self._specs:
            sys.modules.pop(name, None)
        sys.meta_path.insert(0, _Finder(self._specs))
        pretend = self._checker.imports.needs_launcher and rank.role.owners is None
        try:
            with as_only_rank() if pretend else contextlib.nullcontext(), self._checker.imports.watching():
                importlib.import_module(self._module)
        except Exception as error:  # it may be the second import that is at fault, as when it registers something
            cause = f"importing its modules again, as a rank does, raises {limits.describe(error)}"
            raise Unmodelled(cause, *limits.blame(error, self._made.file, self._made.line)) from None
        found = self._declared(self._module)
        if len(found) <= self._position or not isinstance(made := found[self._position], Distributed):
            raise Unmodelled(f"importing its module on rank {rank.role.rank} does not declare it")
        return made

    def _report_imports(self, rank: Rank) -> None:
        again = self._position is not None
        at_import = self._checker.import_reads() if again else self._at_import
        reads = [read for read in at_import.varying if not (again and read.unset)]
        if again and len(reads) < len(at_import.varying):
            for read in self._checker.imports.launcher_reads:
                if read.statement and is_own(read.statement[0], self._made.file):
                    self._report([read], rank)
                elif read.variable in _TORCHRUN:  # by a library, which was not imported again
                    reads.append(read)
        for read in reads:
            text = f"when imported, this line {read.reason}; the function may depend on that"
            rank.obstacle(text, unreal=read.unset, place=read.place)
        if self._stale and not again and self._checker.imports.uses_generators:
            rank.obstacle("its module uses a random generator when imported, and cannot be imported again", unreal=True)
        rank.ending.assumptions += [Remark(variable_assumed(name), NOWHERE) for name in at_import.variables]

    def _report(self, reads: Iterable[Read], rank: Rank) -> None:
        for read in reads:
            name = read.variable
            if name in _BY_RANK and rank.role.owners is not None:
                rank.observer.revealed(f"os.environ[{name!r}]")
            if name in _OF_NODE and rank.role.owners is not None:
                rank.assume_one_node()
            elif name in _OF_JOB and read.direct:
                rank.ending.assumptions.append(Remark(variable_assumed(name), NOWHERE))
            elif name in _TORCHRUN or read.what == sources.GROUP:
                continue
            elif name and not (read.unset and read.direct):
                # A library that asks about other launchers is only finding out that this one is torchrun.
                rank.ending.assumptions.append(Remark(variable_assumed(name) if read.direct else f"${name}", NOWHERE))
            else:
                rank.obstacle(f"it {read.reason}", unreal=read.unset, place=read.place)


class _Finder:
    """Finds each module where it was found before, whatever name it was given then."""

    def __init__(self, specs: Mapping[str, ModuleSpec]) -> None:
        self._specs = specs

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return self._specs.get(name)
