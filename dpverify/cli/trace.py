"""`trace`: the commands that a routine issues at one size."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from dpverify import model
from dpverify.base.errors import InputError, Unmodelled, nearest
from dpverify.base.ranges import Range
from dpverify.cli.arguments import add_targets, routine_source, settings
from dpverify.ir.program import region_label
from dpverify.ir.unroll import Cell, Issued, ProgramFault, unroll

_DEFAULTS = {"role": 0, "q": 1, "shared": 1, "s": 1, "samples": 1, "g": 1, "p": 1}


def configure(parser: ArgumentParser) -> None:
    parser.description = "Print the commands that a routine issues at one size. Exit 1 if one of them is a fault."
    parser.epilog = (
        "examples:\n"
        "  dpverify trace dpoProject --k 5 --owners 3\n"
        "  dpverify trace dpoUpdate listings --k 5 --owners 3 --set role=2 --set q=2 --set p=0 --format json"
    )
    parser.add_argument("routine", metavar="ROUTINE", help=", ".join(model.ROUTINES))
    add_targets(parser)
    parser.add_argument("--k", default="5", metavar="N", help="coordinates (default 5)")
    parser.add_argument("--owners", default="3", metavar="N", help="owners (default 3)")
    defaults = " ".join(f"{name}={value}" for name, value in _DEFAULTS.items())
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=f"other sizes ({defaults})")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(args: Namespace) -> int:
    if args.routine not in model.ROUTINES:
        raise InputError(
            f"no routine is called {args.routine!r}; the nearest is {nearest(args.routine, model.ROUTINES)}"
        )
    sizes = {"k": _one(args.k, "k", 0), "owners": _one(args.owners, "owners", 1)}
    sizes |= _DEFAULTS | settings(args.set, _DEFAULTS)
    if sizes["role"] >= sizes["owners"]:
        raise InputError(f"role is {sizes['role']}, but must be below owners, which is {sizes['owners']}")
    if (sizes["g"], sizes["p"]) not in model.MODES:
        raise InputError(f"g and p must each be 0 or 1, but are {sizes['g']} and {sizes['p']}")
    try:
        program = routine_source(args).program_at(args.routine, sizes)
    except Unmodelled as reason:
        raise InputError(reason.cause, reason.file, reason.line) from None
    values = model.environment(sizes)
    as_json = args.format == "json"
    print("[" if as_json else f"{args.routine} at {' '.join(f'{n}={v}' for n, v in sizes.items())}", end="")
    try:
        for number, command in enumerate(unroll(program, values)):
            is_rate = command.op == "store" and command.value == values["rate"]
            if as_json:
                print(f"{',' * (number > 0)}\n  {json.dumps(_as_json(command, is_rate))}", end="")
            else:
                text = f"{command.to} = rate" if is_rate else str(command)
                print(f"\n  {text:<68} {command.at.file}:{command.at.line}", end="")
    except ProgramFault as fault:
        problem = f"fault: {fault}"
    else:
        problem = ""
    print("\n]" if as_json else "", flush=True)
    if problem:
        print(problem, file=sys.stderr)
    return 1 if problem else 0


def _one(text: str, name: str, least: int) -> int:
    sizes = Range.parse(text, name, least)
    if sizes.count != 1:
        raise InputError(f"trace shows one size, but --{name} is {text}")
    return sizes.low


def _as_json(command: Issued, is_rate: bool) -> dict[str, Any]:
    def place(cell: Cell) -> list[str | int]:
        return [region_label(cell.region, cell.copy), cell.word]

    head = {"op": command.op, "to": place(command.to)}
    match command.op:
        case "call":
            return {"op": "call", "name": command.name}
        case "store":
            return {**head, "value": "rate" if is_rate else command.value}
        case "copy":
            return {**head, "from": place(command.reads[0]), "words": command.words}
    return {**head, "a": place(command.reads[0]), "b": place(command.reads[1])}
