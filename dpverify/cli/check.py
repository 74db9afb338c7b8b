"""`dpverify check`."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import replace

from dpverify import report as formats
from dpverify.api import Gate
from dpverify.base.errors import InputError, nearest
from dpverify.base.files import write_atomically
from dpverify.cli import arguments, terminal
from dpverify.project.targets import path_of
from dpverify.report import text, wording

STDOUT = "-"


def configure(parser: ArgumentParser) -> None:
    parser.description = (
        "Proves each property for every size in the ranges, or refutes it at the smallest size.\n"
        "A TARGET is a listing, a .py file, file.py::name, a folder of either kind, an importable module,\n"
        "or a script's whole torchrun command in quotes.\n"
        "Checking a Python file runs it."
    )
    parser.epilog = """\
examples:
  dpverify check listings/ --strict
  dpverify check sharding.py::split --k 1..64 --owners 1..16
  dpverify check --only 'dpoProject/*' --format json
  dpverify check --report html=report.html --report junit=report.xml

exit status: 0 proved, 1 refuted, 2 bad usage or input, 3 undecided"""
    arguments.add_targets(parser)
    arguments.add_solving(parser)
    add_reports(parser)


def add_reports(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", default="text", help=f"one of {', '.join(formats.FORMATS)} (default: text)")
    add("--output", metavar="FILE", default=STDOUT, help="write the report here, not to standard output")
    add("--report", metavar="FORMAT=FILE", action="append", help="write one more report of the same run; repeatable")


def run(args: Namespace) -> int:
    options, project = arguments.options(args), arguments.project(args)
    outputs = _outputs(args, [path_of(target) for target in args.targets or project.targets])
    with terminal.progress("checking") as progress:
        gate = Gate(args.targets, replace(options, progress=progress), strict=args.strict, project=project)
        report = gate.check(surveys="html" in outputs.values())
    for file, name in outputs.items():
        if file != STDOUT:
            write_atomically(file, formats.render(report, name))
        elif name == "text":
            terminal.write(text.render(report, colour=terminal.wants_colour()))
        else:
            terminal.write(formats.render(report, name), utf8=True)
    if outputs.get(STDOUT) != "text":
        for warning in report.warnings:
            terminal.say(f"warning: {warning}")
    if STDOUT not in outputs:
        terminal.say(f"{wording.status(report)}: {wording.summary(report)}; wrote {', '.join(outputs)}")
    return report.exit_code


def _outputs(args: Namespace, inputs: list[str]) -> dict[str, str]:
    """The format of each file. What can be known to be wrong is refused before the work starts."""
    wanted = [(args.format, args.output)]
    for pair in args.report or ():
        name, equals, file = pair.partition("=")
        if not equals:
            raise InputError(f"--report takes FORMAT=FILE, such as html=report.html, not {pair!r}")
        wanted.append((name, os.path.expanduser(file)))  # a shell leaves a ~ after = alone
    wanted = [(name, STDOUT if file == "/dev/stdout" else file) for name, file in wanted]  # it may be a log to add to
    taken = {os.path.realpath(path): "a target" for path in inputs}
    for name, file in wanted:
        if name not in formats.FORMATS:
            known = ", ".join(formats.FORMATS)
            raise InputError(f"unknown format {name!r}; the nearest is {nearest(name, formats.FORMATS)}, of {known}")
        if not file:
            raise InputError(f"the {name} report's file name is empty")
        if file != STDOUT and os.path.isdir(file):
            raise InputError("cannot write it: it is a folder", file)
        if not os.path.isdir(folder := os.path.dirname(file) or "."):
            raise InputError(f"cannot write it: there is no such directory as {folder}", file)
        place = file if file == STDOUT else os.path.realpath(file)
        if place in taken and place != os.devnull:
            raise InputError(f"cannot write the {name} report here: it is {taken[place]}", file)
        taken[place] = f"where the {name} report goes"
    return {file: name for name, file in wanted}
