"""Python targets as a suite. Each import root gets a server process, so that namesakes in two projects never meet."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any

from dpverify.base.errors import InputError, Unmodelled
from dpverify.base.results import Counterexample, Result
from dpverify.base.suite import Options, Progress
from dpverify.loading import importing
from dpverify.loading.core import discover
from dpverify.parallel.scripts import command
from dpverify.parallel.scripts.command import Command
from dpverify.project import skipped
from dpverify.project.client import Client, ServerLost
from dpverify.project.server import Entry, ImportTarget, Loaded, Server, Source

_IMPORT_SECONDS = 15.0  # at least, whatever the timeout: a large library takes a while


@dataclass(frozen=True)
class _Function:
    client: Client
    at: int  # its number in that server
    entry: Entry


def load(
    targets: Sequence[str | Callable[..., object] | ModuleType], options: Options, *, strict: bool = False
) -> PythonSuite:
    """Imports the targets, in other processes. A string is `file.py`, `file.py::name`, a folder or a module name.

    A decorator that importing did not reach is a warning; with `strict`, an error unless it is inside a function.
    """
    shown = partial(_shown, os.getcwd(), [os.path.abspath(t) for t in targets if isinstance(t, str) and t[:2] == ".."])
    roots: dict[str | Command | None, list[tuple[int, Source]]] = {}
    for number, target in enumerate(targets):
        for source in _sources(target):
            roots.setdefault(_root(source), []).append((number, source))
    functions: dict[object, _Function] = {}
    warnings: dict[str, None] = {}
    missed: list[skipped.Skipped] = []
    declared: Counter[int] = Counter()
    for root, sources in roots.items():
        client = Client(Server(root if isinstance(root, str) else None, [source for _, source in sources], shown))
        loaded: Loaded = _ask(client, shown, "load", timeout=max(options.timeout, _IMPORT_SECONDS))
        for (number, _), count in zip(sources, loaded.counts, strict=True):
            declared[number] += count
        twins: Counter[Entry] = Counter()
        for at, entry in enumerate(loaded.entries):  # two targets may lead to one function, in two servers
            twins[entry] += 1
            functions.setdefault((entry, twins[entry], root is None), _Function(client, at, entry))
        missed += loaded.skipped
    reached = {file for function in functions.values() for file, _ in function.entry.origins}
    for folder in (os.path.abspath(t) for t in targets if isinstance(t, str) and os.path.isdir(t)):
        missed += [found for found in skipped.in_folder(folder) if found.file not in reached]
    for path, cause, line, nested in missed:
        warning = InputError(cause, shown(path), line)
        if strict and not nested:
            raise warning
        warnings[str(warning)] = None
    for number, target in enumerate(targets):
        if not declared[number]:
            if isinstance(target, str):
                raise importing.undeclared("it", target)
            raise importing.undeclared(getattr(target, "__name__", None) or repr(target))
    return PythonSuite(list(functions.values()), list(warnings), shown)


def _sources(target: str | Callable[..., object] | ModuleType) -> list[Source]:
    if not isinstance(target, str):
        return [target]
    if importing.is_server():
        cause = 'it starts a check of its own when imported; put that under `if __name__ == "__main__":`'
        raise InputError(cause)
    if command.is_command(target):
        return [command.parse(target)]
    place, name = (target, None) if os.path.exists(target) or "::" not in target else target.rsplit("::", 1)
    if os.path.isdir(place) and name is None:
        return [ImportTarget(os.path.abspath(path), True) for path in discover.files_in(place)]
    if os.path.isfile(place) or place.endswith(".py") or os.sep in place:
        discover.source_of(place)
        return [ImportTarget(os.path.abspath(place), True, name)]
    return [ImportTarget(place, False, name)]


def _root(source: Source) -> str | Command | None:
    if isinstance(source, Command):  # it has a server to itself
        return source
    if not isinstance(source, ImportTarget):
        return None
    return discover.locate(source.place)[0] if source.is_file else os.getcwd()


def _shown(here: str, above: Sequence[str], path: str) -> str:
    """Relative if it is below the working folder, or if the user named it by way of `..`."""
    folders = [here, *(place if os.path.isdir(place) else os.path.dirname(place) for place in above)]
    below = os.path.isabs(path) and path.startswith(tuple(os.path.join(folder, "") for folder in folders))
    return os.path.relpath(path, here) if below else path


def _ask(client: Client, shown: Callable[[str], str], method: str, *args: object, **how: Any) -> Any:
    try:
        return client.call(method, *args, **how)
    except InputError as error:
        cause = error.cause.replace(os.path.join(os.getcwd(), ""), "")
        raise type(error)(cause, error.file and shown(error.file), error.line) from None
    except ServerLost as lost:
        if not isinstance(lost.notice, str):
            raise InputError("the process that holds the imported code died") from None
        cause = "it ended the process that was importing it"
        if lost.timed_out:
            cause = f"it was still running after {how['timeout']:g} s; raise --timeout if it only needs longer"
        raise InputError(f"cannot import it: {cause}", shown(lost.notice)) from None


class PythonSuite:
    def __init__(self, functions: Sequence[_Function], warnings: Sequence[str], shown: Callable[[str], str]) -> None:
        self.warnings, self._shown = warnings, shown
        self._functions = dict(zip(_subjects([function.entry for function in functions]), functions, strict=True))
        commands = [function.entry.command for function in functions if function.entry.command]
        count = len(functions) - len(commands)
        files = list(dict.fromkeys(shown(function.entry.file) for function in functions if not function.entry.command))
        where = ", ".join(files) if len(files) <= 3 else f"{len(files)} files under {_common(files)}"
        self.description = "; ".join([f"{count} function{'s' * (count != 1)} in {where}"] * bool(count) + commands)

    def properties(self) -> list[tuple[str, str]]:
        return [(subject, prop) for subject, function in self._functions.items() for prop in function.entry.properties]

    def check(self, options: Options) -> list[Result]:
        by_client: dict[Client, dict[str, list[str]]] = {}
        selected = [(subject, prop) for subject, prop in self.properties() if options.selects(subject, prop)]
        for subject, prop in selected:
            by_client.setdefault(self._functions[subject].client, {}).setdefault(subject, []).append(prop)
        results: dict[tuple[str, str], Result] = {}
        for client, wanted in by_client.items():
            chosen = [(self._functions[subject].at, properties) for subject, properties in wanted.items()]
            progress = options.progress and partial(_advance, options.progress, len(results), len(selected))
            found = _ask(client, self._shown, "check", chosen, replace(options, progress=None), progress=progress)
            names = [(subject, prop) for subject, properties in wanted.items() for prop in properties]
            results.update({name: replace(result, subject=name[0]) for name, result in zip(names, found, strict=True)})
        return [results[name] for name in selected]

    def replay(self, result: Result, options: Options) -> Counterexample | None:
        function = self._find(result)
        arguments = (function.at, result.property, result.counterexample, options.timeout)
        found: Counterexample | str | None = _ask(function.client, self._shown, "replay", *arguments)
        if isinstance(found, str):
            raise Unmodelled(found)
        return found

    def survey(self, result: Result, sizes: Sequence[tuple[int, int]], options: Options) -> list[bool | None]:
        function = self._find(result)
        others = result.counterexample.values if result.counterexample else {}
        points = [{**others, "k": k, "owners": owners} for k, owners in sizes]
        found: list[bool | None] = _ask(function.client, self._shown, "survey", function.at, result.property, points)
        return found

    def _find(self, result: Result) -> _Function:
        function = self._functions.get(result.subject)
        if function is None or result.property not in function.entry.properties:
            raise InputError(f"{result.subject}/{result.property} is no longer declared", result.file)
        return function


def _advance(progress: Progress, before: int, total: int, done: int, _: int) -> None:
    progress(before + done, total)


def _common(files: Sequence[str]) -> str:
    mixed = len(set(map(os.path.isabs, files))) > 1
    return os.path.commonpath([os.path.dirname(os.path.abspath(f) if mixed else f) for f in files]) or "."


def _subjects(entries: Sequence[Entry]) -> list[str]:
    """Each function's name. Namesakes get as much of their path as tells them apart, and then a number."""
    paths = [[*entry.file.removesuffix(".py").removesuffix("/__init__").split(os.sep), entry.name] for entry in entries]
    namesakes: dict[str, set[tuple[str, ...]]] = {}
    for path in paths:
        namesakes.setdefault(path[-1], set()).add(tuple(path))
    depths = {}
    for name, group in namesakes.items():
        depths[name] = next(d for d in range(1, max(map(len, group)) + 1) if len({p[-d:] for p in group}) == len(group))
    seen: Counter[str] = Counter()
    subjects = []
    for path in paths:
        subject = ".".join(path[-depths[path[-1]] :])
        seen[subject] += 1
        subjects.append(subject if seen[subject] == 1 else f"{subject}#{seen[subject]}")
    return subjects
