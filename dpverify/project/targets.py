"""Tells listings from Python among the targets that a user names, and loads each kind with its front end."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from types import ModuleType

from dpverify.base.errors import InputError, nearest
from dpverify.base.suite import Options, Suite
from dpverify.parallel.scripts import command

Target = str | Callable[..., object] | ModuleType


def load(targets: Sequence[Target], options: Options, *, strict: bool = False) -> list[Suite]:
    """All the listings make one suite, and all the Python another. With no targets, the built-in model."""
    listings, python = split(targets)
    suites: list[Suite] = []
    if listings or not targets:
        from dpverify.listings.language import source
        from dpverify.listings.suite import StepSuite

        suites.append(StepSuite(source.load(listings, strict=strict)))
    while python:
        import dpverify.project.suite
        from dpverify.loading.core.discover import NothingDeclared

        try:
            return [*suites, dpverify.project.suite.load(python, options, strict=strict)]
        except NothingDeclared as error:
            if error.file not in listings:  # beside listings, a .py file may mention dpverify only to call it
                raise
            python.remove(error.file)
    return suites


def split(targets: Sequence[Target]) -> tuple[list[str], list[Target]]:
    """The listings and the Python. A folder that holds both is in both."""
    listings: list[str] = []
    python: list[Target] = []
    for target in dict.fromkeys(targets):
        if not isinstance(target, str) or command.is_command(target):
            python.append(target)
        elif os.path.isdir(target):
            from dpverify.listings.language.source import holds_listings
            from dpverify.loading.core.discover import holds_python

            has_listings, has_python = holds_listings(target), holds_python(target)
            if not has_listings and not has_python:
                raise InputError("nothing to check: it holds no listing and no .py file that mentions dpverify", target)
            listings += [target] * has_listings
            python += [target] * has_python
        elif os.path.exists(target) and not target.endswith(".py"):
            listings.append(target)
        elif exists(target):
            python.append(target)
        else:
            raise _missing(path_of(target))
    return listings, python


def path_of(target: str) -> str:
    """The target without its `::name`, or the script of a command."""
    if command.is_command(target):
        parsed = command.parse(target)
        return os.path.normpath(os.path.join(parsed.directory, parsed.program))
    return target if os.path.exists(target) else target.rpartition("::")[0] or target


def exists(target: str) -> bool:
    """Whether the target is a file, a folder, or starts with an importable package. Nothing is imported."""
    from importlib.machinery import PathFinder
    from importlib.util import find_spec

    path = path_of(target)
    if os.path.exists(path):
        return True
    parts = path.split(".")
    if path.endswith((".py", ".txt", ".md")) or not all(part.isidentifier() for part in parts):
        return False
    try:
        return bool(PathFinder.find_spec(parts[0], [os.getcwd()]) or find_spec(parts[0]))
    except ValueError:  # imported already, and has no spec
        return True


def _missing(path: str) -> InputError:
    if not path:
        return InputError("a target is an empty string; is a variable unset?")
    folder, name = os.path.split(path.rstrip(os.sep))
    try:
        close = nearest(name, os.listdir(folder or "."), cutoff=0.75)
    except (OSError, ValueError):
        close = None
    hint = f"; did you mean {os.path.join(folder, close)}?" if close else ""
    return InputError(f"no such file, folder or importable module{hint}", path)
