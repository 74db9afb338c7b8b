"""`mutate`: how many small edits of the routines the contracts catch."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace

from dpverify.base.errors import InputError
from dpverify.cli import terminal
from dpverify.cli.arguments import add_solving, add_targets, options, routine_source
from dpverify.cli.baseline import unproved
from dpverify.listings.mutation.judge import Mutant, mutants
from dpverify.listings.suite import StepSuite
from dpverify.report.escape import visible

_WORDS = {"caught": "caught", "harmless": "surviving", "harmful": "SURVIVING", "undecided": "undecided"}


def configure(parser: ArgumentParser) -> None:
    parser.description = (
        "Make small edits to each routine, and say which property catches each. A survivor is run beside the\n"
        "replicated step. Exit 1 if one does harm, which means that a contract is too weak; 3 if any is undecided."
    )
    parser.epilog = "examples:\n  dpverify mutate\n  dpverify mutate listings --only dpoProject"
    add_targets(parser)
    add_solving(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: Namespace) -> int:
    source, settings = routine_source(args), options(args)
    if code := unproved(source, StepSuite(source).check(settings), "edits of it would show nothing"):
        return code
    with terminal.progress("mutating") as progress:
        found = mutants(source, replace(settings, progress=progress))
    if not found:
        raise InputError(f"--only {' '.join(settings.only)} matches no routine")
    fates = Counter(mutant.fate for mutant in found)
    if args.format == "json":
        rows = [
            {
                "routine": m.routine,
                "file": m.at.file,
                "line": m.at.line,
                "edit": m.change,
                "fate": m.fate,
                "detail": m.detail,
            }
            for m in found
        ]
        terminal.write(json.dumps({"format": 1, "edits": rows}, indent=2) + "\n")
    else:
        lines = [
            f"Edits of {visible(source.description)}",
            "",
            *map(_line, sorted(found, key=lambda m: m.fate != "caught")),
        ]
        survivors = f"{fates['harmless']} surviving and harmless when run, {fates['harmful']} surviving and harmful"
        lines += ["", f"{len(found)} edits: {fates['caught']} caught, {survivors}, {fates['undecided']} undecided", ""]
        terminal.write("\n".join(lines))
    return 1 if fates["harmful"] else 3 if fates["undecided"] else 0


def _line(mutant: Mutant) -> str:
    detail = {"caught": "by ", "harmless": "harmless: ", "harmful": "harmful ", "undecided": ""}[
        mutant.fate
    ] + mutant.detail
    return visible(f"{_WORDS[mutant.fate]:<10} {mutant.at.file}:{mutant.at.line:<4} {mutant.change:<44} {detail}")
