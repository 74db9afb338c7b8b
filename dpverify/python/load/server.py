"""The side of a Python suite that lives in the host process, with the user's code."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any, TypeAlias

from dpverify.base.errors import InputError
from dpverify.base.ranges import Range
from dpverify.base.results import Counterexample, Result, assignments
from dpverify.base.suite import Options
from dpverify.base.workers import Stopped, run_tasks
from dpverify.python.core import boxes, limits
from dpverify.python.core.declarations import Declaration, Mean, Optimizer, Partition
from dpverify.python.core.registry import bindings, declared_on, origins
from dpverify.python.decide.runner import Runner
from dpverify.python.decide.strategy import Strategy
from dpverify.python.kinds.partition.runner import PartitionRunner
from dpverify.python.load import importing, unapplied
from dpverify.python.load.host import Notify
from dpverify.python.watch.imports import IMPORTS

_SURVEY_SECONDS = 1.5
_EVERYWHERE = Options(k=Range.between(0))

importing_now = False  # true in a host while user code is being imported


@dataclass(frozen=True)
class Wanted:
    """A file by its absolute path, or else a module by its name."""

    place: str
    is_file: bool
    name: str | None = None  # of one function in it


Source: TypeAlias = Wanted | ModuleType | Callable[..., object]


@dataclass(frozen=True)
class Entry:
    """What the checker's own process knows of a declaration."""

    name: str
    file: str
    line: int
    properties: tuple[str, ...]
    origins: tuple[tuple[str, int], ...]  # one factory's products differ only in who called it


@dataclass(frozen=True)
class Loaded:
    entries: list[Entry]
    counts: list[int]  # how many declarations each source gave
    unapplied: list[tuple[str, str, int, bool]]  # (file, cause, line, whether inside another function)


class Resident:
    def __init__(self, root: str | None, sources: Sequence[Source], shown: Callable[[str], str]) -> None:
        self.root, self.sources, self.shown = root, sources, shown
        self.runners: list[Runner[Any]] = []

    def load(self, notify: Notify) -> Loaded:
        global importing_now
        limits.limit_memory(limits.IMPORT_MEMORY)
        if self.root:
            importing.prepare(self.root)
        importing_now = True
        whole: dict[ModuleType, None] = {}
        with IMPORTS.watching():
            found = [self._declarations(source, notify, whole) for source in self.sources]
        importing_now = False
        importing.prefer_standard_library()
        made = list(dict.fromkeys(declaration for part in found for declaration in part))
        self.runners = [_runner(declaration) for declaration in made]
        files = [path for module in whole if (path := vars(module).get("__file__"))]
        return Loaded(
            [_entry(runner) for runner in self.runners],
            [len(part) for part in found],
            [(path, *missed) for path in files for missed in unapplied.in_file(path, made)],
        )

    def _declarations(self, source: Source, notify: Notify, whole: dict[ModuleType, None]) -> list[Declaration]:
        if isinstance(source, Wanted):
            notify(source.place)
            module = (importing.import_file if source.is_file else importing.import_name)(source.place)
            if source.name is not None:
                return importing.select(module, source.name, source.place)
            modules = [module] if source.is_file else list(importing.members(module, notify))
        elif isinstance(source, ModuleType):
            modules = list(importing.members(source, notify))
        else:
            return declared_on(source)
        whole.update(dict.fromkeys(modules))
        return [declaration for module in modules for declaration in importing.declarations_of(module)]

    def check(self, notify: Notify, chosen: Sequence[tuple[int, Sequence[str]]], options: Options) -> list[Result]:
        runners = [(self.runners[at], properties) for at, properties in chosen]
        options = replace(options, progress=lambda done, total: notify((done, total)))
        return Strategy(options, self.shown).check(runners)

    def replay(
        self, _: Notify, at: int, prop: str, stored: Counterexample, timeout: float
    ) -> Counterexample | str | None:
        """How it fails now, or why it could not be run."""
        runner = self.runners[at]
        space = runner.space(replace(_EVERYWHERE, owners=Range.between(1, 2**4096)))
        if missing := [name for name in space if name not in stored.values]:
            raise InputError(f"the stored counterexample of {runner.name} has no value for {missing[0]}")
        point = {name: stored.values[name] for name in space}

        def run() -> Counterexample | None:
            if not boxes.holds(space, point) or not (isinstance(runner.declaration, Mean) or runner.admits(point)):
                return None  # the function no longer claims anything at this size
            # Some properties are not judged where the function raises, and that is no mending.
            others = ["no-error"] if prop != "no-error" and "no-error" in runner.declaration.claims else []
            return next(filter(None, (runner.replay(point, name, stored.data) for name in (prop, *others))), None)

        def task() -> Counterexample | Stopped | None:
            limits.limit_memory(limits.MEMORY)
            try:
                return limits.limited(0.8 * timeout, run)
            except limits.NotRun as stop:
                return Stopped(stop.reason)

        (found,) = run_tasks([task], jobs=1, timeout=timeout)
        if isinstance(found, Stopped):
            return f"{runner.name} could not be run at {assignments(stored.values)}: {found.reason}"
        return found and replace(found, file=self.shown(found.file), smallest=stored.smallest)

    def survey(self, _: Notify, at: int, prop: str, points: Sequence[dict[str, int]]) -> list[bool | None]:
        runner = self.runners[at]
        space = runner.space(_EVERYWHERE)

        def fails(point: dict[str, int]) -> bool | None:
            return prop in runner.run(point, [prop]) if boxes.holds(space, point) and runner.admits(point) else None

        def task() -> list[bool | None]:
            limits.limit_memory(limits.MEMORY)
            end = time.monotonic() + _SURVEY_SECONDS
            found: list[bool | None] = []
            for point in points:
                left = end - time.monotonic()
                try:
                    sizes = {name: point[name] for name in space}
                    found.append(limits.limited(left, partial(fails, sizes)) if left > 0 else None)
                except (limits.NotRun, InputError):
                    found.append(None)
            return found

        (found,) = run_tasks([task], jobs=1, timeout=4 * _SURVEY_SECONDS)
        return [None] * len(points) if isinstance(found, Stopped) else found


def _entry(runner: Runner[Any]) -> Entry:
    made = runner.declaration
    return Entry(runner.name.rpartition(".")[2], runner.file, made.line, made.properties, tuple(origins(made)))


def _runner(declaration: Declaration) -> Runner[Any]:
    name = _name(declaration)
    if isinstance(declaration, Partition):
        return PartitionRunner(declaration, name)
    if isinstance(declaration, Mean):
        from dpverify.python.kinds.mean.runner import MeanRunner

        return MeanRunner(declaration, name)
    from dpverify.python.kinds.optimizer.runner import OptimizerRunner

    assert isinstance(declaration, Optimizer)
    return OptimizerRunner(declaration, name)


def _name(declaration: Declaration) -> str:
    """What the user's code calls it. A lambda, a partial or a factory's product goes by its variable."""
    qualified = getattr(declaration.decorated, "__qualname__", "<")
    bound = [name for name, value in bindings(declaration) if value is declaration.function]
    if "<" not in qualified and (declaration.function is declaration.decorated or qualified in bound or not bound):
        return qualified
    return bound[0] if bound else declaration.name
