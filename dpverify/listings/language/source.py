"""The code under proof: the users' definitions, with the built-in model for whatever they leave out."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Iterable, Mapping, Sequence

from dpverify import model
from dpverify.base.errors import InputError, Unmodelled, nearest
from dpverify.base.files import read_text
from dpverify.base.queries import Fingerprint, digest
from dpverify.ir.program import Position, Program
from dpverify.listings.language import limits
from dpverify.listings.language.folders import candidates, has_code, holds_listings, is_readme
from dpverify.listings.language.helpers import CALLS, HELPERS
from dpverify.listings.language.reader import Definition, Form, ListForm, read_definitions
from dpverify.listings.language.routines import ASSUMED, BUILTIN_CALLS, BoundDefinitions
from dpverify.listings.language.syntax import Expression, Global, parse

__all__ = ["Source", "holds_listings", "load"]

OWNERSHIP = ("dpoOwns", "dpoPerOwner")
_OURS = (*model.ROUTINES, *HELPERS)
_MOST_WARNINGS = 100
_NEARLY = 0.8  # how alike two names must be for one to pass as a misspelling of the other


class Source:
    def __init__(
        self, definitions: Sequence[Definition] = (), paths: Sequence[str] = (), warnings: Sequence[str] = ()
    ) -> None:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.PYTHON_FRAMES))
        self.paths = tuple(paths)
        self.written = _by_name(definitions)
        self.definitions: dict[str, Expression] = {}
        self._calls: dict[str, Sequence[str]] = {}
        self._reachable([*model.ROUTINES, *OWNERSHIP])
        self.unused = [d for name, d in self.written.items() if name not in self.definitions]
        self.builtin = tuple(name for name in model.ROUTINES if name not in self.definitions)
        ours_first = sorted(self.unused, key=lambda d: d.name not in _OURS)
        more = [f"and {extra} more unused definitions"] if (extra := len(self.unused) - _MOST_WARNINGS) > 0 else []
        self.warnings = (*warnings, *(str(_unused(d)) for d in ours_first[:_MOST_WARNINGS]), *more)
        self.description = self._describe()
        self._programs: dict[str, Program | Unmodelled] = {}
        for name in model.SUBJECTS:
            try:
                self._programs[name] = self._program(name, {})
            except Unmodelled as reason:
                self._programs[name] = reason

    def program(self, name: str) -> Program:
        """The routine for all sizes. Raises Unmodelled if it has no such form."""
        program = self._programs[name]
        if isinstance(program, Unmodelled):
            raise program
        return program

    def program_at(self, name: str, sizes: Mapping[str, int]) -> Program:
        """The routine in a form that runs at these sizes, unrolled where it must be."""
        program = self._programs[name]
        if not isinstance(program, Unmodelled):
            return program
        try:
            return self._program(name, sizes)
        except InputError as limit:
            raise Unmodelled(f"{program.cause}, and at this size {limit.cause}", program.file, program.line) from None

    def helpers(self, sizes: Mapping[str, int]) -> BoundDefinitions:
        return BoundDefinitions(
            self.definitions, {size: sizes[size.data] for size in model.SIZES if size.data in sizes}
        )

    def replacing(self, name: str, program: Program) -> Source:
        changed = copy.copy(self)
        changed._programs = {**self._programs, name: program}
        return changed

    def fingerprint(self) -> Fingerprint:
        """Of the definitions in use, whatever their files, spacing and line numbers, and the prose around them."""
        texts = (f"def {name} = {_spelled(self.written[name].form)}\n" for name in sorted(self.definitions))
        return Fingerprint("the step's code", digest("".join(texts).encode(errors="backslashreplace")))

    def position(self, subject: str) -> Position:
        """Where the subject is defined."""
        for name in _names(subject):
            if name in self.definitions:
                return self.written[name].at
        line = model.SUBJECTS[subject].__code__.co_firstlineno
        return Position("dpverify/model.py", line, line)

    def assumptions(self, subject: str) -> tuple[str, ...]:
        """The helpers that the subject reaches, and whose meaning is ours."""
        assumed = (
            name for name in self._reachable(_names(subject)) if name in HELPERS and name not in self.definitions
        )
        return tuple(sorted(name for name in assumed if name[0].islower()))

    def uses_own_ownership(self, subject: str) -> bool:
        """Whether the subject reaches a dpoOwns or dpoPerOwner that the users define."""
        return any(name in self.definitions for name in self._reachable(_names(subject)).intersection(OWNERSHIP))

    def _program(self, name: str, sizes: Mapping[str, int]) -> Program:
        try:
            return Program(self.helpers(sizes).routine(name), model.REGIONS)
        except RecursionError:
            raise InputError(f"{name} nests too deeply to evaluate", *self.position(name)[:2]) from None

    def _reachable(self, roots: Iterable[str]) -> set[str]:
        seen: set[str] = set()
        waiting = list(roots)[::-1]
        while waiting:
            name = waiting.pop()
            if name not in seen:
                seen.add(name)
                if name not in self._calls:
                    self._calls[name] = self._parse(name)
                waiting += self._calls[name]
        return seen

    def _parse(self, name: str) -> Sequence[str]:
        """Takes the definition into use, and gives the names that it calls."""
        form = self.written[name].form if name in self.written else None
        if form is None:
            return BUILTIN_CALLS.get(name) or CALLS.get(name, ())
        self.definitions[name], uses = parse(form, is_routine=name in model.ROUTINES)
        for use in uses:
            if use.name not in self.written and use.name not in ASSUMED:
                raise self._unknown(use)
        return [use.name for use in uses]

    def _unknown(self, use: Global) -> InputError:
        known = [*ASSUMED, *self.written, *(use.locals.names() if use.locals else ()), "lambda", "let", "nat-eliminate"]
        return InputError(f"unknown name `{use.name[:80]}`; the nearest is `{nearest(use.name, known)}`", *use.at[:2])

    def _describe(self) -> str:
        if not self.written:
            return "the built-in model"
        own = [name for name in _OURS if name in self.definitions]
        rest = f"; {', '.join(self.builtin)} from the built-in model" if self.builtin else ""
        return f"{', '.join(self.paths)} ({', '.join(own)}{rest})"


def load(paths: Sequence[str], *, strict: bool = False) -> Source:
    """Reads listing files and folders of them. With none, the built-in model."""
    definitions: list[Definition] = []
    warnings: list[str] = []
    read: dict[str, list[Definition]] = {}
    for path in paths:
        folder = os.path.isdir(path)
        found = False
        for file in candidates(path) if folder else [path]:
            if folder and is_readme(file):
                if has_code(file):
                    warnings.append(f"{file}: a README is not read as a listing unless it is named as a target")
                continue
            if (real := os.path.realpath(file)) not in read:
                read[real] = read_definitions(read_text(file), file)
                definitions += read[real]
            found |= any(d.form or d.name in _OURS for d in read[real])
        if not found:
            raise InputError("no listing here: nothing in it has the form `def NAME =`", path)
    source = Source(definitions, paths, warnings)
    if paths and not source.definitions:
        error = _unused(source.unused[0])
        raise InputError(f"nothing to check: {error.cause}", error.file, error.line)
    if strict:
        for definition in source.unused:
            if nearest(definition.name, _OURS, _NEARLY):
                error = _unused(definition)
                raise InputError(f"--strict: {error.cause}", error.file, error.line)
        if source.builtin:
            cause = f"--strict: no listing defines {', '.join(source.builtin)}, and the built-in model may not stand in"
            raise InputError(cause, ", ".join(paths) or None)
    return source


def _spelled(form: Form | None) -> str:
    if isinstance(form, ListForm):
        return f"({' '.join([_spelled(item) for item in form.items])})"
    return form.text if form else ""


def _names(subject: str) -> Sequence[str]:
    return OWNERSHIP if subject == "ownership" else (subject,)


def _by_name(definitions: Sequence[Definition]) -> dict[str, Definition]:
    named: dict[str, Definition] = {}
    for definition in (d for d in definitions if d.form):
        first = named.setdefault(definition.name, definition)
        if first is not definition:
            cause = f"{definition.name} is defined twice; the first is at {first.at.file}:{first.at.line}"
            raise InputError(cause, *definition.at[:2])
    for name, _, at in definitions:
        if name in _OURS and name not in named:  # ours would stand in for it, and the users' would go unread
            raise InputError(f"cannot read this as a definition; start a line with `def {name} =`", *at[:2])
    return named


def _unused(definition: Definition) -> InputError:
    name = definition.name
    hint = (
        "no routine in the listings calls it"
        if name in _OURS
        else f"the nearest known name is `{nearest(name, _OURS)}`"
    )
    return InputError(f"`{name}` is not used, so it was not checked; {hint}", *definition.at[:2])
