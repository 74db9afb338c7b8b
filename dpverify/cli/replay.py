"""`dpverify replay`."""

import contextlib
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace

from dpverify.base.errors import InputError
from dpverify.base.results import Report, Result, name_of
from dpverify.base.suite import Options, Suite
from dpverify.cli import terminal
from dpverify.project import config, targets
from dpverify.report import reader, text, wording
from dpverify.report.escape import visible


def configure(parser: ArgumentParser) -> None:
    parser.description = (
        "Runs a report's counterexamples again, against today's source. It proves nothing: run `check` for that.\n"
        "The report names its targets, and Python among them is run."
    )
    parser.epilog = """\
examples:
  dpverify check listings/ --report json=report.json
  dpverify replay report.json

exit status: 0 all are mended, 1 one still fails, 2 bad usage or input, 3 one could not be run"""
    parser.add_argument("report", metavar="REPORT.json", help="written by `check --format json`")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=Options.timeout, help="for each run")


def run(args: Namespace) -> int:
    report = reader.read(args.report)
    stored = [result for result in report.results if result.counterexample]
    if not stored:
        terminal.write(visible(f"{args.report} holds no counterexample; its verdict is {report.verdict}") + "\n")
        return 0
    if not report.directory:
        raise InputError("the report does not record its targets; write it with `check --format json`", args.report)
    options = config.Config().options(k=report.k, owners=report.owners, timeout=args.timeout)
    with contextlib.chdir(_directory(report)):
        suites = targets.load(report.targets, options, strict=report.strict)
        today = [
            replace(result, counterexample=_suite_of(result, suites, args.report).replay(result, options))
            for result in stored
        ]
        terminal.write(_account(stored, today, "; ".join(suite.description for suite in suites)))
    for suite in suites:
        for warning in suite.warnings:
            terminal.say(f"warning: {warning}")
    return int(any(result.counterexample for result in today))


def _directory(report: Report) -> str:
    """Here if the report's files are here, as in another clone; else where it was written, if they are there."""
    faulty = {result.counterexample.file for result in report.results if result.counterexample}
    paths = [*map(targets.path_of, report.targets), *faulty]
    return max(
        filter(os.path.isdir, (os.curdir, report.directory)),
        key=lambda folder: sum(os.path.exists(os.path.join(folder, path)) for path in paths),
    )


def _suite_of(result: Result, suites: Sequence[Suite], file: str) -> Suite:
    for suite in suites:
        if (result.subject, result.property) in suite.properties():
            return suite
    raise InputError(f"the targets no longer declare {name_of(result)}, so it cannot be called mended", file)


def _account(stored: Sequence[Result], today: Sequence[Result], description: str) -> str:
    paint = text.painter(terminal.wants_colour())
    listed = []
    for old, new in zip(stored, today, strict=True):
        state = paint("still fails", text.RED) if new.counterexample else paint("mended     ", text.GREEN)
        sizes = wording.at_sizes(old.counterexample) if old.counterexample else ""
        listed.append(f"{state}  {visible(name_of(old))} {visible(sizes)}".rstrip())
    blocks = [[visible(f"Replayed {wording.counted(len(stored), 'counterexample')} on {description}")], listed]
    faults = wording.faults(Report(description, tuple(today)))
    blocks += [text.explain(fault, paint) for fault in faults]
    if not faults:
        blocks.append(["All are mended at these sizes. Run `dpverify check` to prove the rest."])
    return text.paragraphs(blocks)
