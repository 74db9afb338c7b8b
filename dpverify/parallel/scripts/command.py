"""Reads a torchrun command. As a target, it is one string that begins with `torchrun`."""

from __future__ import annotations

import os
import shlex
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from dpverify.base.errors import InputError, nearest

WORD = "torchrun"
MOST_RANKS = 1024

_STEPS = 2
# These say how the processes are started and find each other, which makes no difference to what they compute.
_IGNORED = (
    *("rdzv-backend", "rdzv-endpoint", "rdzv-id", "rdzv-conf", "master-addr", "master-port", "node-rank", "local-addr"),
    *("max-restarts", "monitor-interval", "start-method", "role", "log-dir", "redirects", "tee", "local-ranks-filter"),
)


@dataclass(frozen=True)
class Command:
    program: str  # a file, or the name of a module
    arguments: tuple[str, ...] = ()
    is_module: bool = False
    nodes: int = 1
    per_node: int = 1
    against: tuple[str, ...] | None = None  # what follows the arguments in the reference's run; None if there is none
    steps: int = _STEPS
    sharded: tuple[str, ...] = ()  # globs on the names of parameters
    directory: str = os.curdir  # in which it runs

    @property
    def owners(self) -> int:
        return self.nodes * self.per_node

    def __str__(self) -> str:
        words = [WORD]
        for flag, value, default in (
            ("--directory", self.directory, os.curdir),
            ("--nnodes", self.nodes, 1),
            ("--nproc-per-node", self.per_node, None),
            ("--against", None if self.against is None else shlex.join(self.against), None),
            ("--steps", self.steps, _STEPS),
            *(("--sharded", glob, None) for glob in self.sharded),
        ):
            if value != default:
                words += [flag, str(value)]
        if self.is_module:
            words.append("-m")
        return shlex.join([*words, self.program, *self.arguments])


def is_command(target: object) -> bool:
    return isinstance(target, str) and target.split()[:1] == [WORD] and not os.path.exists(target)


def add_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--nnodes", metavar="N", default="1", help="how many nodes the job has (default: 1)")
    add("--nproc-per-node", "--nproc_per_node", metavar="N", default="1", help="ranks on each node (default: 1)")
    add("-m", "--module", action="store_true", help="SCRIPT names a module, as for `python -m`")
    add("--against", metavar="ARGS", help="compare with one rank, which gets ARGS after its arguments; '' adds none")
    add("--steps", metavar="N", default=str(_STEPS), help=f"how many optimizer steps to check (default: {_STEPS})")
    add("--sharded", metavar="GLOB", action="append", help="plain parameters that are shards; repeatable")
    add("--directory", metavar="FOLDER", default=os.curdir, help="run the script in this folder")
    add("--standalone", action="store_true", help=SUPPRESS)
    for name in _IGNORED:
        add(*{f"--{name}", f"--{name.replace('-', '_')}"}, help=SUPPRESS)
    add("-r", "-t", help=SUPPRESS)
    add("script", nargs="*", metavar="SCRIPT [ARGUMENT...]", help="all that follows the script is its own")


def arranged(parser: ArgumentParser, words: Sequence[str]) -> list[str]:
    """The words in a form that argparse cannot misread: a flag's value may begin with a dash, as the script's may."""
    actions = parser._option_string_actions
    flags, rest = [], list(words)
    while rest and rest[0].startswith("-") and (word := rest.pop(0)) != "--":
        if (flag := word.partition("=")[0]) not in actions:
            close = nearest(flag, list(actions), cutoff=0.7)
            parser.error(f"unknown argument {word!r}" + (f"; did you mean {close}?" if close else ""))
        if flag == word and actions[flag].nargs != 0:
            if not rest:
                parser.error(f"{flag} needs a value")
            word = f"{flag}={rest.pop(0)}"
        flags.append(word)
    return [*flags, "--", *rest]


def from_flags(args: Namespace) -> Command:
    if not args.script:
        raise InputError("name a script, as in `dpverify torchrun --nproc-per-node 2 train.py`")
    nodes, per_node = _count(args.nnodes, "--nnodes"), _count(args.nproc_per_node, "--nproc-per-node")
    if nodes * per_node > MOST_RANKS:
        raise InputError(f"a script is checked on at most {MOST_RANKS:,} ranks, not {nodes * per_node:,}")
    against = None if args.against is None else tuple(_words(args.against, "--against"))
    program, *arguments = args.script
    steps, sharded = _count(args.steps, "--steps"), tuple(args.sharded or ())
    return Command(program, tuple(arguments), args.module, nodes, per_node, against, steps, sharded, args.directory)


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `dpverify torchrun --help`)")


def parse(target: str) -> Command:
    add_flags(parser := _Parser(add_help=False))
    return from_flags(parser.parse_args(arranged(parser, _words(target, "a torchrun command")[1:])))


def _words(text: str, what: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot split {what} into words: {str(error).lower()} in {text!r}") from None


def _count(text: str, flag: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text)):
        raise InputError(f"{flag} must be one whole number, 1 or more, not {text!r}; give that of the real job")
    return int(text)
