"""The command line. A command is a module of this package with `configure(parser)` and `run(args)`.

It may have `arranged(parser, words)`, to prepare them for argparse. Only the command that is asked for is imported.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from dpverify import __version__
from dpverify.base.errors import InputError, Unmodelled, nearest
from dpverify.base.processes import require_fork
from dpverify.cli import terminal

COMMANDS = {
    "check": "prove each property, or refute it",
    "torchrun": "check a training script as it is, with the command that launches it",
    "trace": "print the commands that a routine emits at one size",
    "run": "run training steps on real numbers, and compare them with the replicated step",
    "crosscheck": "hold the executor against the prover, on random sizes and data",
    "mutate": "make small wrong edits, and say which of them the properties catch",
    "replay": "run a JSON report's counterexamples again, against today's source",
    "proofs": "export the proof obligations as SMT-LIB, or verify them again",
}

BAD_INPUT, UNDECIDED, INTERNAL_ERROR, CLOSED_PIPE = 2, 3, 4, 141

_HELP = """\
usage: dpverify COMMAND [OPTION...]

Proves data-parallel partitioning and reduction code correct, for all sizes.

commands:
{commands}

options:
  -h, --help  show this; `dpverify COMMAND --help` shows a command's options
  --version   show the version

examples:
  dpverify torchrun --nproc-per-node 8 train.py
  dpverify check                         the targets in pyproject.toml, else the built-in model
  dpverify check listings/ sharding.py   listings and decorated Python, for all sizes
  dpverify check --report html=out.html  also write a page that explains each fault

exit status: 0 proved, 1 refuted, 2 bad usage or input, 3 undecided, 4 a bug in dpverify
"""


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. Whatever goes wrong, that is never 0 or 1 by accident."""
    if argv is None:  # the process is ours, and tearing down the heap would be a tenth of a quick check
        atexit.register(gc.freeze)
        gc.set_threshold(200_000)  # terms live as long as the process, so frequent collections find nothing
    try:
        with terminal.session():
            return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        terminal.say(f"error: {error}")
        return BAD_INPUT
    except Unmodelled as error:
        terminal.say(f"undecided: {error}")
        return UNDECIDED
    except KeyboardInterrupt as stop:
        terminal.say("interrupted")
        return 143 if isinstance(stop, terminal.Terminated) else 130
    except BrokenPipeError:
        terminal.discard(sys.stdout)
        return CLOSED_PIPE
    except BaseException as error:  # SystemExit too: code under check must not choose our exit status
        import traceback

        for line in "".join(traceback.format_exception(error)).splitlines():
            terminal.say(line, prefix="")
        terminal.say(f"internal error in version {__version__}, so there is no verdict; please report it")
        return INTERNAL_ERROR


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False, **settings})
        self._intermixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Lets targets stand on both sides of options, which argparse cannot do above subcommands or after `--`."""
        if self._intermixing or "--" in args or any(action.nargs == argparse.PARSER for action in self._actions):
            return super().parse_known_args(args, namespace)
        self._intermixing = True  # some versions of argparse come back here for each of their two passes
        namespace, unknown = self.parse_known_intermixed_args(args, namespace)
        if unknown:
            flags = [flag for action in self._actions for flag in action.option_strings]
            close = nearest(unknown[0].partition("=")[0], flags, cutoff=0.7)
            self.error(f"unknown argument {unknown[0]!r}" + (f"; did you mean {close}?" if close else ""))
        return namespace, unknown

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _dispatch(argv: list[str]) -> int:
    if not argv:
        raise InputError(f"name a command: {', '.join(COMMANDS)} (see `dpverify --help`)")
    name, rest = argv[0], argv[1:]
    if name == "--version":
        terminal.write(f"dpverify {__version__}\n")
        return 0
    if name == "help" and rest:
        return _dispatch([*rest, "--help"])
    if name in ("-h", "--help", "help"):
        terminal.write(_HELP.format(commands="\n".join(f"  {key:<12}{text}" for key, text in COMMANDS.items())))
        return 0
    if name not in COMMANDS:
        close = nearest(name, COMMANDS, cutoff=0.6) or f"check {name}"
        raise InputError(f"unknown command {name!r}; did you mean `dpverify {close}`?")
    if name != "trace":
        require_fork()  # before the imports, some of which such a system lacks too
    command = import_module(f"dpverify.cli.{name}")
    parser = _Parser(prog=f"dpverify {name}")
    command.configure(parser)
    try:
        args = parser.parse_args(command.arranged(parser, rest) if hasattr(command, "arranged") else rest)
    except SystemExit:  # --help; errors raise InputError
        return 0
    status: int = command.run(args)
    return status
