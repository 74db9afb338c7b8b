"""Checks wrappers of installed frameworks, and prints Markdown. Exits with 1 if a refutation is not confirmed."""

import argparse
import os
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from bench.page import splice
from bench.survey import page, running
from dpverify.base.files import write_atomically

PARTS = {"layouts": (), "collectives": ("--k", "1..8", "--owners", "1..4")}  # each folder, and its ranges


def parse():
    parser = argparse.ArgumentParser(prog="python -m bench.survey", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{' or '.join(PARTS)}; the default is both")
    add("--write", action="store_true", help="put these parts into docs/survey.md")
    add("--timeout", type=int, default=60, metavar="SECONDS", help="for each property and each import; default 60")
    add("--jobs", type=int, default=os.cpu_count(), metavar="N", help="files at a time; default one for each core")
    add("--keep", type=Path, metavar="DIR", help="save each file's report in this folder, and reuse those it has")
    args = parser.parse_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"no part is called {unknown[0]}; there are {', '.join(PARTS)}")
    if min(args.jobs, args.timeout) < 1:
        parser.error("--jobs and --timeout must be at least 1")
    if args.keep and not args.keep.is_dir():
        parser.error(f"{args.keep} is not a folder")
    return args


def survey(name, args):
    """One part's Markdown, with the command and the machine."""
    flags = (*PARTS[name], "--timeout", str(args.timeout))
    files = sorted((running.HERE / name).glob("for_*.py"))
    with ThreadPoolExecutor(args.jobs) as pool:
        checks = [pool.submit(running.check, file, flags, args.keep) for file in files]
        wrappers = [wrapper for check in checks for wrapper in check.result()]
        refuted = {wrapper.name: wrapper for wrapper in wrappers if wrapper.verdict == "refuted"}
        confirmations = dict(zip(refuted, pool.map(running.confirm, refuted.values()), strict=True))
    source = (
        f"`python -m bench.survey {name}` ran `dpverify check {' '.join(flags)}` on each file, with Python "
        f"{platform.python_version()} and torch {metadata.version('torch')}, "
        f"on {platform.machine()} with {os.cpu_count()} cores at a load of {os.getloadavg()[1]:.1f}."
    )
    return f"{page.part(wrappers, confirmations)}\n\n<sub>{source}</sub>"


def main():
    args, unconfirmed = parse(), False
    for name in args.parts or PARTS:
        try:
            text = survey(name, args)
        except running.Failed as error:
            print(error, file=sys.stderr)
            return 2
        print(f"## {name}\n\n{text}\n", flush=True)
        unconfirmed |= page.UNCONFIRMED in text
        if args.write:
            write_atomically(str(page.PAGE), splice(page.PAGE.read_text(encoding="utf-8"), name, text))
    return int(unconfirmed)


if __name__ == "__main__":
    sys.exit(main())
