"""`proofs`: writes the queries that proofs rest on as SMT-LIB, and checks such files again."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from dpverify.api import Gate
from dpverify.base.errors import InputError
from dpverify.base.results import Report, Verdict, name_of
from dpverify.base.suite import Options
from dpverify.cli import arguments, terminal
from dpverify.cli.baseline import unproved
from dpverify.listings.suite import PROPERTIES, StepSuite
from dpverify.proofs import folder, format1
from dpverify.proofs.document import FORMAT, INDEX, format_of, queries_in, stated
from dpverify.proofs.export import Export, export, sizes_of
from dpverify.proofs.manifest import MANIFEST, Manifest
from dpverify.smt import Scope
from dpverify.solver import recheck

_ACTIONS = {
    "export": "Write the queries of each proof to a file in DIR, with an index that names the results that have none.",
    "verify": "Check that DIR was made from today's source and is intact, then solve its queries again with cvc5.",
}


def configure(parser: ArgumentParser) -> None:
    parser.description = "Write the proofs of listings or Python as plain SMT-LIB, or check such files again."
    parser.epilog = (
        "examples:\n  dpverify proofs export proofs sharding.py\n  dpverify proofs verify proofs sharding.py"
    )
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
        arguments.add_targets(action)
        arguments.add_solving(action, only=False)


def run(args: Namespace) -> int:
    options = replace(arguments.options(args), only=(), keep_queries=True)
    with terminal.progress("checking") as progress:
        gate = Gate(
            args.targets, replace(options, progress=progress), strict=args.strict, project=arguments.project(args)
        )
        report = gate.check()
    for warning in report.warnings:
        terminal.say(f"warning: {warning}")
    step = gate.suites[0] if isinstance(gate.suites[0], StepSuite) else None
    count = len(PROPERTIES) if step else 0
    listings, python = report.results[:count], report.results[count:]
    if step and (code := unproved(step.source, listings, "there is no proof of it")):
        return code
    today = export(listings, python, options)
    what = report.description + ("" if python else f" for {sizes_of(listings[-1])}")  # the step's is the narrowest
    if args.action == "export":
        code = _export(args.directory, today, what, report)
    else:
        code = _verify(args.directory, today, what, None if python else step, options)
    for name, why in today.unexported.items():
        terminal.write(f"{name} has no export: {why}\n")
    failing = _failing(report)
    return 1 if 1 in (code, failing) else code or failing


def _failing(report: Report) -> int:
    """0 if all but the known failures are proved. Otherwise says so, and gives the exit code that `check` would."""
    results = [result for result in report.results if name_of(result) not in report.known_failures]
    worst = Verdict.worst(result.verdict for result in results)
    if worst not in (Verdict.REFUTED, Verdict.UNDECIDED):
        return 0
    terminal.say(f"not everything is proved for {report.description}; `dpverify check` says why")
    return 1 if worst is Verdict.REFUTED else 3


def _export(directory: str, today: Export, what: str, report: Report) -> int:
    if any(result.verdict is Verdict.PROVED for result in report.results):
        folder.write(directory, today.contents)
        terminal.write(f"Wrote the proof of {what} to {directory}: {_counted(today.files)}, and an index\n")
    return 0


def _verify(directory: str, today: Export, what: str, step: StepSuite | None, options: Options) -> int:
    stored = folder.read(directory)
    if differences := list(_differences(directory, stored, today, step, options)):
        advice = f"Not the proof of {what}. To renew it, run `dpverify proofs export` with the same arguments."
        terminal.write("\n".join([*differences, advice, ""]))
        return 1
    terminal.write(f"{directory} holds the obligations of {what}\n")
    files = {os.path.join(directory, name): text for name, text in stored.items() if name.endswith(".smt2")}
    # Another release may prove the same source in another way. That proof gets a second opinion too.
    known = {query for text in files.values() for query in queries_in(text)}
    others = {
        f"this release's own {name}": "".join(stated(query.script, query.status) for query in new)
        for name, text in today.files.items()
        if (new := [query for query in queries_in(text) if query not in known])
    }
    use_cvc5 = recheck.has_cvc5()
    with terminal.progress("solving") as progress:
        doubts = list(folder.solve(files | others, replace(options, progress=progress), use_cvc5))
    solver = recheck.solver_name(use_cvc5)
    for file, why, _ in doubts:
        terminal.write(f"{file}: {solver} does not confirm it: {why}\n")
    unconfirmed = any(doubt.file in files for doubt in doubts)
    if not unconfirmed:
        terminal.write(f"{solver} confirms all {_counted(files)}\n")
    if not use_cvc5:
        terminal.write("cvc5 is not installed, so this is Z3 again and no second opinion; the `cvc5` extra adds it\n")
    return 1 if any(doubt.opposite for doubt in doubts) else 3 if unconfirmed else 0


def _differences(
    directory: str, stored: Mapping[str, str], today: Export, step: StepSuite | None, options: Options
) -> Iterator[str]:
    version = max((format_of(stored.get(name, "")) or 0 for name in (INDEX, MANIFEST)), default=0)
    if version > FORMAT:
        raise InputError(f"a later release wrote this export, in format {version}; upgrade dpverify", directory)
    if version == 1 and step:
        damage = format1.damage(stored, step.source, Scope(options.k, options.owners))
    elif MANIFEST in stored:
        manifest = Manifest.parse(stored[MANIFEST], os.path.join(directory, MANIFEST))
        yield from (f"{directory}: {change}" for change in manifest.changes(today.manifest))
        damage = manifest.damage({name: text for name, text in stored.items() if name != MANIFEST})
    else:
        damage = iter([(MANIFEST, "missing")])
    yield from (f"{os.path.join(directory, name)}: {how}" for name, how in damage)


def _counted(files: Mapping[str, str]) -> str:
    counts = [len(queries_in(text)) for name, text in files.items() if name.endswith(".smt2")]
    return f"{sum(counts)} queries in {len(counts)} files"
