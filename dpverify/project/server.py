"""The side of a Python suite that lives in the forked server process, with the user's code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import TypeAlias

from dpverify.base.errors import Unmodelled
from dpverify.base.results import Counterexample, Result
from dpverify.base.suite import Options
from dpverify.loading import importing
from dpverify.loading.core import limits
from dpverify.loading.core.declarations import Declaration
from dpverify.loading.core.fingerprints import fingerprints
from dpverify.loading.core.registry import bindings, declared_on, origins
from dpverify.loading.decide import dispatch
from dpverify.loading.decide.dispatch import AnyChecker
from dpverify.loading.watch.imports import ImportWatch
from dpverify.parallel.loading import import_for_ranks
from dpverify.parallel.scripts.command import Command
from dpverify.parallel.scripts.declaration import Script, declared
from dpverify.project import skipped
from dpverify.project.client import Notify


@dataclass(frozen=True)
class ImportTarget:
    """A file by its absolute path, or else a module by its name."""

    place: str
    is_file: bool
    name: str | None = None  # of one function in it


Source: TypeAlias = ImportTarget | Command | ModuleType | Callable[..., object]


@dataclass(frozen=True)
class Entry:
    """What the checker's own process knows of a declaration."""

    name: str
    file: str
    line: int
    properties: tuple[str, ...]
    origins: tuple[tuple[str, int], ...]  # one factory's products differ only in who called it
    command: str = ""  # that of a script


@dataclass(frozen=True)
class Loaded:
    entries: list[Entry]
    counts: list[int]  # how many declarations each source gave
    skipped: list[skipped.Skipped]


class Server:
    def __init__(self, root: str | None, sources: Sequence[Source], shown: Callable[[str], str]) -> None:
        self.root, self.sources, self.shown = root, sources, shown
        self.checkers: list[AnyChecker] = []

    def load(self, notify: Notify) -> Loaded:
        limits.limit_memory(limits.IMPORT_MEMORY)
        imports = ImportWatch()
        if self.root:
            importing.prepare(self.root, imports)
        whole: dict[ModuleType, None] = {}
        with imports.watching():
            found = []
            for source in self.sources:
                load = partial(self._declarations, source, imports, notify, whole)
                found.append(importing.as_launched(partial(import_for_ranks, load, _file(source), imports), imports))
        importing.prefer_standard_library()
        made = list(dict.fromkeys(declaration for part in found for declaration in part))
        self.checkers = [
            dispatch.checker_of(declaration, _name(declaration), self.shown, imports) for declaration in made
        ]
        files = [path for module in whole if (path := vars(module).get("__file__"))]
        return Loaded(
            [_entry(checker) for checker in self.checkers],
            [len(part) for part in found],
            [missed for path in files for missed in skipped.in_file(path, made)],
        )

    def _declarations(
        self, source: Source, imports: ImportWatch, notify: Notify, whole: dict[ModuleType, None]
    ) -> list[Declaration]:
        if isinstance(source, Command):
            return [declared(source)]
        if isinstance(source, ImportTarget):
            notify(source.place)
            place = source.place
            module = importing.import_file(place, imports) if source.is_file else importing.import_name(place)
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
        checkers = [(self.checkers[at], properties) for at, properties in chosen]
        results = dispatch.check(checkers, replace(options, progress=lambda done, total: notify((done, total))))
        if not options.keep_queries:
            return results
        imported = fingerprints([*importing.users_files(), *(checker.file for checker in self.checkers)])
        return [replace(result, sources=(*imported, *result.sources)) for result in results]

    def replay(
        self, _: Notify, at: int, prop: str, stored: Counterexample, timeout: float
    ) -> Counterexample | str | None:
        """How it fails now, or why it could not be run."""
        try:
            return dispatch.replay(self.checkers[at], prop, stored, timeout)
        except Unmodelled as error:
            return str(error)

    def survey(self, _: Notify, at: int, prop: str, points: Sequence[dict[str, int]]) -> list[bool | None]:
        return dispatch.survey(self.checkers[at], prop, points)


def _file(source: Source) -> str | None:
    return source.place if isinstance(source, ImportTarget) and source.is_file else None


def _entry(checker: AnyChecker) -> Entry:
    made = checker.declaration
    if isinstance(made, Script):
        return Entry(made.name, made.file, made.line, made.properties, (), str(made.command))
    return Entry(checker.name.rpartition(".")[2], checker.file, made.line, made.properties, tuple(origins(made)))


def _name(declaration: Declaration) -> str:
    """What the user's code calls it. A lambda, a partial or a factory's product goes by its variable."""
    if isinstance(declaration, Script):
        return declaration.name
    qualified = getattr(declaration.decorated, "__qualname__", "<")
    bound = [name for name, value in bindings(declaration) if value is declaration.function]
    if "<" not in qualified and (declaration.function is declaration.decorated or qualified in bound or not bound):
        return qualified
    return bound[0] if bound else declaration.name
