"""Imports the user's modules again in a rank, where what they compute at import may differ between real ranks."""

from __future__ import annotations

import contextlib
import importlib
import linecache
import re
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib.machinery import ModuleSpec
from typing import Any

from dpverify.base.errors import Unmodelled
from dpverify.loading.core import limits
from dpverify.loading.core.declarations import Declaration
from dpverify.loading.core.discover import is_own, locate
from dpverify.loading.core.registry import declared_in, origins
from dpverify.loading.decide.checker import Checker
from dpverify.loading.watch.imports import ImportWatch
from dpverify.parallel.capture.ranks.cuda import at_import
from dpverify.parallel.capture.ranks.importing import as_only_rank, before_group
from dpverify.parallel.capture.ranks.inherited import live_tensors
from dpverify.parallel.capture.ranks.mode import RankMode
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.declaration import Distributed
from dpverify.parallel.runs.libraries import differing_at_import

# A call on a line that is not indented. What it makes may have become a Python number or an array, and left no tensor.
_AT_TOP = r"(?m)^(?!def )[^\s#].*{}\w*\("
_ALLOCATES, _SEEDS = re.compile(_AT_TOP.format("empty")), re.compile(_AT_TOP.format("seed"))
_USES_GPU = re.compile(_AT_TOP.format(r"torch\.cuda\.(get|set|manual)"))
_MOST_MODULES = 40  # of a library that a rank imports again


@lru_cache(maxsize=1)
def _tensors_after(imports: ImportWatch) -> Mapping[int, Any]:
    """Asked once, before the first run has made tensors of its own."""
    return live_tensors()


class Reimport:
    def __init__(self, checker: Checker[Distributed]) -> None:
        self._imports, self._made = imports, made = checker.imports, checker.declaration
        self.tensors = _tensors_after(imports)
        declaring = origins(made)[-1][0] if origins(made) else made.file
        watched = imports.has_watched(declaring)
        self._specs = _own_modules(made.file)
        files = [spec.origin for spec in self._specs.values() if spec.origin and imports.has_watched(spec.origin)]
        source = "\n".join("".join(linecache.getlines(file)) for file in files or [declaring])
        # Each rank's own seed would replace one that was set at import.
        self.seeds = imports.uses_generators or (not watched and bool(_SEEDS.search(source)))
        self.allocates = imports.allocates or bool(_ALLOCATES.search(source))
        self._needed = bool(checker.import_reads().varying or imports.needs_launcher or self.seeds)
        # A module that the caller imported may have been changed since, and importing it again would undo that.
        self._wanted = self._needed or (watched and bool(self.tensors or self.allocates or imports.calls_libraries))
        self._differing = differing_at_import(source, made.file, _MOST_MODULES)
        self._wanted = self._wanted or bool(self._differing)
        self._asked = set(imports.libraries_that_ask) | at_import.ANSWERED.keys()
        if question := checker.import_reads().gpu:
            self._asked.add(question.statement[0] if question.statement else declaring)
        elif all(at_import.ANSWERED.values()):
            self._asked.clear()  # no answer reaches this declaration
        if not watched and _USES_GPU.search(source):
            self._asked.add(declaring)
        wanted = self._wanted or bool(self._asked)
        self._module = next((name for name, spec in self._specs.items() if wanted and spec.origin == declaring), None)
        known = self._declared(self._module) if self._module else []
        self._position = known.index(made) if made in known else None

    def declaration(self, rank: Rank) -> Distributed:
        """As the rank has it: one from its own import if that matters and is possible, or else the parent's."""
        misled = [file for file in sorted(self._asked) if not _heard_rightly(file, rank)]
        libraries = _small_libraries([file for file in misled if not is_own(file, self._made.file)], rank)
        asks_again = bool(libraries) or any(is_own(file, self._made.file) for file in misled)
        if self._module is None or self._position is None or not (self._wanted or asks_again):
            if asks_again:
                rank.obstacle("its module asks about GPUs when imported, and cannot be imported again", unreal=True)
            return self._made
        specs = {**self._specs, **libraries, **_small_libraries(self._differing, rank)}
        before = {name: sys.modules.pop(name) for name in specs if name in sys.modules}
        sys.meta_path.insert(0, _Finder(specs))
        self._imports.leave_memory_unwritten()
        alone = as_only_rank if self._imports.needs_launcher else contextlib.nullcontext
        try:
            with alone() if rank.role.owners is None else before_group(rank), self._imports.watching():
                importlib.import_module(self._module)
        except Exception as error:  # it may be the second import that is at fault, as when it registers something
            cause = f"importing its modules again, as a rank does, raises {limits.describe(error)}"
            place = limits.blame(error, self._made.file, self._made.line)
            if self._needed or asks_again:
                raise Unmodelled(cause, *place) from None
            sys.modules.update(before)
            return self._made
        rank.observer.imported()
        found = self._declared(self._module)
        if len(found) <= self._position or not isinstance(made := found[self._position], Distributed):
            raise Unmodelled(f"importing its module on rank {rank.role.rank} does not declare it")
        return made

    def _declared(self, module: str) -> list[Declaration]:
        return [made for made in declared_in(sys.modules[module]) if origins(made) == origins(self._made)]


class LibrariesOnly(Reimport):
    """For a script. Its ranks import the user's modules, and the small libraries that those name, for themselves."""

    seeds = allocates = False

    def __init__(self, checker: Checker[Distributed]) -> None:
        self._made, self.tensors = checker.declaration, _tensors_after(checker.imports)

    def declaration(self, rank: Rank) -> Distributed:
        misled = [file for file in at_import.ANSWERED if not _heard_rightly(file, rank)]
        _small_libraries(misled, rank, most=0)
        return self._made


def _heard_rightly(file: str, rank: Rank) -> bool:
    """Whether the parent's import of it got the answers about GPUs that this rank would."""
    return rank.settings.device == "cuda" and at_import.ANSWERED.get(file, False)


def _small_libraries(files: Sequence[str], rank: Rank, most: int = _MOST_MODULES) -> dict[str, ModuleSpec]:
    """The modules of the packages that these files belong to. A large package takes too long, and keeps its answer."""
    found: dict[str, ModuleSpec] = {}
    for package in sorted({locate(file)[1][0] for file in files}):
        specs = {name: spec for name, spec in _specs().items() if name.partition(".")[0] == package}
        if len(specs) <= most:
            found |= {name: spec for name, spec in specs.items() if (spec.origin or "").endswith(".py")}
            continue
        heard_of_one = any(locate(file)[1][0] == package for file in at_import.ANSWERED)
        if heard_of_one:
            RankMode.of_process().devices.misled = package
        heard = f"there is {'one, an H100' if heard_of_one else 'none'}"
        rank.ending.assumptions.append(Diagnostic(f"When {package} asks about GPUs at its import, {heard}.", NOWHERE))
    return found


def _specs() -> dict[str, ModuleSpec]:
    specs = {name: getattr(module, "__dict__", {}).get("__spec__") for name, module in list(sys.modules.items())}
    return {name: spec for name, spec in specs.items() if isinstance(spec, ModuleSpec) and name == spec.name}


def _own_modules(declaring: str) -> dict[str, ModuleSpec]:
    return {
        name: spec
        for name, spec in _specs().items()
        if name != "__main__"
        if (path := spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None))
        if is_own(path, declaring) and not path.endswith(".so") and not name.startswith("dpverify")
    }


class _Finder:
    """Finds each module where it was found before, whatever name it was given then."""

    def __init__(self, specs: Mapping[str, ModuleSpec]) -> None:
        self._specs = specs

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return self._specs.get(name)
