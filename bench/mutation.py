"""Removes one side condition at a time from a copy of the checkout, and shows that the tests notice.

    python -m bench.mutation [WORD ...]

Each file in bench/mutants/ is a list of tables like this one. Words choose the mutants whose file or name has them.

    [[mutant]]
    name = "a divisor is not 0"
    file = "dpverify/parallel/algebra/atoms.py"
    old = "text that the file has exactly once"
    new = "what replaces it"
    tests = ["tests/parallel/algebra/test_wrong_claims.py::test_it_is_not_proved[cancelling a divisor]"]

Each of the tests must pass as the code is, and fail on an assertion in the mutant. A mutant that only crashes shows
nothing about a false proof. The exit status is 1 if a mutant is not noticed, and 2 if a table or a test is at fault.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
_SECONDS = 600  # for one run of pytest
_ASSERTIONS = ("assert ", "AssertionError", "Failed: ")  # how pytest's message starts where a test's own check fails


class BadTable(Exception):
    """The mutants cannot be tried."""


class Mutant(NamedTuple):
    table: str
    name: str
    file: str
    old: str
    new: str
    tests: list[str]

    def __str__(self):
        return f"{self.table}: {self.name}"

    def source(self, root):
        """The file's text with the edit made."""
        path = root / self.file
        if not path.is_file() or not path.resolve().is_relative_to(root.resolve()):
            raise BadTable(f"{self}: the checkout has no file {self.file}")
        text = path.read_text()
        if text.count(self.old) != 1:
            raise BadTable(f"{self}: {self.file} has {self.old!r} {text.count(self.old)} times, and must have it once")
        edited = text.replace(self.old, self.new)
        try:
            compile(edited, self.file, "exec")
        except SyntaxError as error:
            raise BadTable(f"{self}: the mutant is not Python: {error}") from None
        return edited


def load(root):
    """Every table's mutants. Each is checked against the code, so that a stale one is an error."""
    mutants = []
    for path in sorted((root / "bench" / "mutants").glob("*.toml")):
        try:
            mutants += [Mutant(path.stem, **row) for row in tomllib.loads(path.read_text())["mutant"]]
        except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
            raise BadTable(f"{path.name} must hold [[mutant]] tables as in bench/mutation.py: {error}") from None
    for mutant in mutants:
        mutant.source(root)
        if not mutant.tests or not isinstance(mutant.tests, list):
            raise BadTable(f"{mutant}: `tests` must be a list of at least one test")
    return mutants


@contextmanager
def copied(root):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "checkout"
        shutil.copytree(root, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        if (root.parent / "shared").is_dir():
            (copy.parent / "shared").symlink_to(root.parent / "shared")
        yield copy


@contextmanager
def mutated(copy, mutant):
    path = copy / mutant.file
    original = path.read_text()

    def write(text):
        path.write_text(text)
        # Python would reuse the bytecode of a file with the same length that was written in the same second.
        Path(importlib.util.cache_from_source(path)).unlink(missing_ok=True)

    write(mutant.source(copy))
    try:
        yield
    finally:
        write(original)


def outcome(copy, tests):
    """The word `passed`, the word `failed` if an assertion failed, or else what went wrong."""
    report = copy.parent / "report.xml"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", f"--junitxml={report}", *tests]
    environment = {**os.environ, "PYTHONPATH": str(copy)}
    try:
        done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return f"ran for more than {_SECONDS} s"
    if done.returncode not in (0, 1) or not report.exists():
        return f"could not be run: {(done.stderr.strip() or done.stdout.strip())[-300:]}"
    for case in ElementTree.parse(report).iter("testcase"):
        for problem in case:
            message = problem.get("message", "").partition("\n")[0]
            if problem.tag == "failure" and message.startswith(_ASSERTIONS):
                return "failed"
            if problem.tag in ("failure", "error", "skipped"):
                return f"{'was skipped' if problem.tag == 'skipped' else 'crashed'}: {message}"
    return "passed"


def unnoticed(root, mutants):
    """Tries each mutant, prints a line for it, and gives those that some test did not notice."""
    missed = []
    with copied(root) as copy:
        tests = list(dict.fromkeys(test for mutant in mutants for test in mutant.tests))
        if (before := outcome(copy, tests)) != "passed":
            raise BadTable(f"the tests must pass with no mutant, but one {before}")
        for mutant in mutants:
            with mutated(copy, mutant):
                faults = [f"{test} {seen}" for test in mutant.tests if (seen := outcome(copy, [test])) != "failed"]
            print(f"{'MISSED' if faults else 'noticed':<8} {mutant}", *faults, sep="\n         ", flush=True)
            if faults:
                missed.append(mutant)
    return missed


def main(arguments=None, root=ROOT):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    words = parser.parse_args(arguments).words
    try:
        mutants = [m for m in load(root) if not words or any(word in f"{m} {m.file}" for word in words)]
        if not mutants:
            raise BadTable(f"no mutant matches {' or '.join(words) or 'anything'}")
        missed = unnoticed(root, mutants)
    except BadTable as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"The tests noticed {len(mutants) - len(missed)} of {len(mutants)} mutants.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
