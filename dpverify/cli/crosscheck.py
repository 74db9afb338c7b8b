"""`crosscheck`: Hypothesis holds the executor against the prover."""

from __future__ import annotations

import tempfile
from argparse import ArgumentParser, Namespace

from dpverify.base.results import Verdict, name_of
from dpverify.cli import terminal
from dpverify.cli.arguments import add_solving, add_targets, number, options, routine_source
from dpverify.listings.crosscheck.search import Crosscheck, keep_no_files
from dpverify.listings.suite import PROPERTIES, StepSuite
from dpverify.report.escape import visible
from dpverify.smt import Scope


def configure(parser: ArgumentParser) -> None:
    parser.description = (
        "Run the routines at random sizes on awkward floats, and check that each proved property holds, that the\n"
        "prover's summary of memory is what the executor computes, and that the executor's two paths agree.\n"
        "This tests dpverify, not your code: exit 1 is a bug in dpverify."
    )
    parser.epilog = "examples:\n  dpverify crosscheck\n  dpverify crosscheck listings --examples 1000 --seed 7"
    add_targets(parser)
    add_solving(parser, only=False)
    parser.add_argument("--examples", default="100", metavar="N", help="how many to draw (default: 100)")
    parser.add_argument("--seed", default="0", metavar="N", help="(default: 0)")


def run(args: Namespace) -> int:
    examples, seed = number(args.examples, "--examples", 1), number(args.seed, "--seed")
    source, settings = routine_source(args), options(args)
    verdicts = {name_of(result): result.verdict for result in StepSuite(source).check(settings)}
    proved = [prop for prop in PROPERTIES if verdicts[prop.full_name] is Verdict.PROVED]
    with tempfile.TemporaryDirectory() as scratch, terminal.progress("crosschecking") as progress:
        keep_no_files(scratch)
        found = Crosscheck(source, proved, Scope(settings.k, settings.owners)).search(examples, seed, progress)
    lines = [f"Crosschecked {visible(source.description)}, with seed {seed}"]
    if failing := [name for name, verdict in verdicts.items() if verdict in (Verdict.REFUTED, Verdict.UNDECIDED)]:
        lines.append(f"Not proved, and so not run (see `dpverify check`): {', '.join(failing)}")
    if found:
        lines += [
            visible(str(found)),
            "This is a bug in dpverify, not in your code. Do not trust its verdict on this source.",
        ]
    else:
        lines.append(
            f"No disagreement in {examples} examples: the {len(proved)} proved properties hold when run, "
            "the prover's summaries match memory, and both executor paths agree"
        )
    terminal.write("\n".join([*lines, ""]))
    return 1 if found else 0
