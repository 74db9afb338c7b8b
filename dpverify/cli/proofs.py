"""`proofs`: writes the proof obligations as SMT-LIB, and checks such files again."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from dataclasses import replace

from dpverify.base.suite import Options
from dpverify.cli import terminal
from dpverify.cli.arguments import add_solving, add_targets, options, routine_source
from dpverify.cli.baseline import unproved
from dpverify.proofs import folder
from dpverify.proofs.document import Document
from dpverify.proofs.export import documents, sizes_shown
from dpverify.solver import recheck
from dpverify.step.suite import StepSuite

_ACTIONS = {
    "export": "Write each property's obligations to a file in DIR, with an index. Every property must be proved.",
    "verify": "Check that DIR holds exactly the obligations of today's source, then solve them again with cvc5.",
}


def configure(parser: ArgumentParser) -> None:
    parser.description = "Write the proof obligations as plain SMT-LIB, or check such files again."
    parser.epilog = "examples:\n  dpverify proofs export proofs listings\n  dpverify proofs verify proofs listings"
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    for name, description in _ACTIONS.items():
        action = actions.add_parser(
            name,
            help=description,
            description=description,
            epilog=parser.epilog,
            formatter_class=RawDescriptionHelpFormatter,
        )
        action.add_argument("directory", metavar="DIR")
        add_targets(action)
        add_solving(action, only=False)


def run(args: Namespace) -> int:
    source, settings = routine_source(args), options(args)
    results = StepSuite(source).check(settings)
    if code := unproved(source, results, "there is no proof of it"):
        return code
    files = documents(source, results, settings)
    what = f"{source.description} for {sizes_shown(results[-1], settings)}"  # the step's, which is the narrowest
    counted = f"{sum(len(file.queries) for file in files)} queries in {len(files)} files"
    if args.action == "export":
        folder.write(args.directory, files)
        terminal.write(f"Wrote the proof of {what} to {args.directory}: {counted}, and an index\n")
        return 0
    if differences := list(folder.differences(args.directory, files)):
        advice = f"Not the proof of {what}. To renew it, run `dpverify proofs export` with the same arguments."
        terminal.write("\n".join([*differences, advice, ""]))
        return 1
    terminal.write(f"{args.directory} holds the obligations of {what}\n")
    return _solve(args.directory, files, counted, settings)


def _solve(directory: str, files: Sequence[Document], counted: str, settings: Options) -> int:
    use_cvc5 = recheck.has_cvc5()
    with terminal.progress("solving") as progress:
        doubts = list(folder.solve(files, replace(settings, progress=progress), use_cvc5))
    solver = recheck.solver_name(use_cvc5)
    for file, why, _ in doubts:
        terminal.write(f"{os.path.join(directory, file.file)}: {solver} does not confirm it: {why}\n")
    if not doubts:
        terminal.write(f"{solver} confirms all {counted}\n")
    if not use_cvc5:
        terminal.write("cvc5 is not installed, so this is Z3 again and no second opinion; the `cvc5` extra adds it\n")
    return 1 if any(opposite for _, _, opposite in doubts) else 3 if doubts else 0
