"""Arguments that several commands share. The command line overrides pyproject.toml."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from dpverify.base.errors import InputError, nearest
from dpverify.base.ranges import EVERY, Range
from dpverify.base.suite import Options
from dpverify.cli import terminal
from dpverify.project import config, targets

if TYPE_CHECKING:
    from dpverify.listings.language.source import Source


def add_targets(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        default=[],
        metavar="TARGET",
        help="what to read (default: targets under [tool.dpverify] in pyproject.toml, else the built-in model)",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="refuse any built-in routine, and an unused def whose name nearly matches a known one",
    )


def add_solving(parser: ArgumentParser, *, only: bool = True) -> None:
    add = parser.add_argument
    add("--k", metavar="RANGE", help="numbers of coordinates: 8, 1..64, 1.. or 2,4,8..16 (default: 1..)")
    add("--owners", metavar="RANGE", help="numbers of owners (default: 1..)")
    if only:
        add("--only", metavar="GLOB", action="append", help="only the matching subject/property; repeatable")
    add("--timeout", metavar="SECONDS", type=float, help=f"for each property (default: {Options.timeout:g})")
    add("--jobs", metavar="N", type=int, help="processes at a time (default: one a core)")


def project(args: Namespace) -> config.Config:
    if "project" not in args:
        args.project = config.load()
    found: config.Config = args.project
    return found


def options(args: Namespace) -> Options:
    given = {name: getattr(args, name, None) for name in ("k", "owners", "only", "timeout", "jobs")}
    return project(args).options(**given)


def routine_source(args: Namespace) -> Source:
    """The routines of the step, for a command that has no use for Python targets."""
    from dpverify.listings.language import source

    given = args.targets or project(args).targets
    listings, python = targets.split(given)
    refused = [target for target in python if target not in listings]
    if refused and (args.targets or not listings):
        raise InputError("this command reads listings, and only `check` and `proofs` read Python", str(refused[0]))
    found = source.load(listings, strict=args.strict or project(args).strict)
    for warning in found.warnings:
        terminal.say(f"warning: {warning}")
    return found


def settings(pairs: Sequence[str], known: Iterable[str]) -> dict[str, int]:
    """The values of `--set NAME=VALUE`. The last of a name counts."""
    names = list(known)
    values = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {pair!r}")
        if name not in names:
            raise InputError(
                f"--set: unknown name {name!r}; the nearest is {nearest(name, names)}, of {', '.join(names)}"
            )
        values[name] = number(value, f"--set {name}")
    return values


def number(text: str, name: str, least: int = 0) -> int:
    """One size, in any spelling that a range allows: 8, 1_000_000 or 7e9."""
    try:
        sizes = Range.parse(text, name)
    except InputError:
        sizes = EVERY
    if sizes.count != 1 or sizes.low < least:
        raise InputError(f"{name} must be one whole number, {least} or more, not {text!r}")
    return sizes.low
