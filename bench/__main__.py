"""Measures dpverify beside its peers and against its targets, and prints Markdown. Exits with 1 if one is missed."""

import argparse
import os
import platform
import re
import shutil
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

import psutil

from bench import comparison, targets
from bench.contenders import Contenders, check, version
from bench.distributed import distributed
from bench.kinds import kinds
from bench.models import models
from bench.page import MISSED, PAGE, splice
from bench.processes import ROOT, Skipped, Stage
from bench.scripts import scripts
from dpverify.base.files import write_atomically

USUAL = (
    models,
    distributed,
    targets.release,
    comparison.peers,
    comparison.rare,
    comparison.scaling,
    targets.speed,
    targets.edits,
    targets.memory,
    targets.steadiness,
)
PARTS = {part.__name__: part for part in (*USUAL, kinds, scripts, targets.executor)}


class Setup:
    """What every part is given."""

    def __init__(self, args, folder):
        self.quick, self.write, self.cases = args.quick, args.write, args.cases.resolve()
        self.repeats, self.cap = (1, 10) if args.quick else (5, 20)
        self.listings = self.cases / "listings" if (self.cases / "listings").is_dir() else None
        self.stage, self.crosshair_python = Stage(folder, args.verbose), args.crosshair_python

    @cached_property
    def contenders(self):
        """The listings' peers, which are tried out before the first part that needs them."""
        contenders = Contenders(self.crosshair_python)
        contenders.warm(self.stage)
        return contenders


def machine(crosshair_python):
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = {
        "Z3": version(sys.executable, "z3-solver"),
        "torch": version(sys.executable, "torch"),
        "Hypothesis": version(sys.executable, "hypothesis"),
        "CrossHair": version(crosshair_python, "crosshair-tool"),
    }
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"load {os.getloadavg()[0]:.1f} at the start; Python {platform.python_version()}, "
    ) + ", ".join(f"{name} {number}" for name, number in versions.items() if number)


def parse():
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:12}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="default: all but kinds, scripts and executor")
    add("--quick", action="store_true", help="fewer runs, seeds, sizes and edits; the figures are rough")
    add("--verbose", action="store_true", help="print each process's times as it ends")
    add("--write", action="store_true", help="put these parts' figures, and the plot, into docs/")
    add("--cases", type=Path, default=ROOT.parent / "shared", metavar="DIR", help="holds the listings and cases")
    add("--crosshair-python", default=sys.executable, metavar="PATH", help="a Python that has CrossHair")
    args = parser.parse_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"no part is called {unknown[0]}; there are {', '.join(PARTS)}")
    if not (python := shutil.which(args.crosshair_python)):
        parser.error(f"cannot run {args.crosshair_python}")
    args.crosshair_python = os.path.abspath(python)
    return args


def main():
    args, missed = parse(), []
    with tempfile.TemporaryDirectory(prefix="dpverify-bench-") as folder:
        setup = Setup(args, folder)
        where = machine(args.crosshair_python)
        print(where, flush=True)
        if setup.listings:
            setup.stage.run(check(setup.listings))
        for name in args.parts or [part.__name__ for part in USUAL]:
            print(f"\n## {name}: {PARTS[name].__doc__}\n", flush=True)
            started = time.monotonic()
            try:
                text = PARTS[name](setup)
            except Skipped as reason:
                print(f"Skipped: {reason}.")
                continue
            print(f"{text}\n\nThis part took {time.monotonic() - started:.0f} s.", flush=True)
            missed += [name] * (MISSED in text)
            if args.write:
                source = f"<sub>`python -m bench {name}{' --quick' * args.quick}` on {where}.</sub>"
                write_atomically(str(PAGE), splice(PAGE.read_text(encoding="utf-8"), name, f"{text}\n\n{source}"))
    if missed:
        print(f"\nA target is MISSED in: {', '.join(missed)}.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
