"""Checks the wrappers with the command line, and runs the scripts that confirm their refutations."""

import ast
import json
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from bench.processes import ROOT
from dpverify.base.files import write_atomically

HERE = Path(__file__).resolve().parent
_VERDICTS = ("refuted", "undecided", "proved")  # worst first
_CONFIRMING_SECONDS = 600


class Failed(Exception):
    """A file could not be checked."""


@dataclass(frozen=True)
class Wrapper:
    package: str
    file: Path
    name: str
    claim: str
    results: list[dict]  # as in the JSON report

    @property
    def verdict(self):
        return min((result["verdict"] for result in self.results), key=_VERDICTS.index)

    def having(self, verdict):
        return [result for result in self.results if result["verdict"] == verdict]


@dataclass(frozen=True)
class Confirmation:
    script: Path
    text: str  # its docstring: the cause, and whether there is a public report
    output: str


def package_of(file):
    return file.stem.removeprefix("for_").replace("_", "-")


def docstrings(file):
    tree = ast.parse(file.read_text(encoding="utf-8"))
    return {node.name: ast.get_docstring(node) for node in tree.body if isinstance(node, ast.FunctionDef)}


def check(file, flags, kept=None):
    """The file's wrappers. A report in the folder `kept` is used again, and a new one is put there."""
    package = package_of(file)
    try:
        package = f"{package} {metadata.version(package).partition('+')[0]}"
    except metadata.PackageNotFoundError:
        raise Failed(f"{package} is not installed; see bench/survey/requirements.txt") from None
    saved = kept and kept / f"{file.parent.name}.{file.stem}.json"
    if saved and saved.exists():
        report = saved.read_text(encoding="utf-8")
    else:
        done = _python("-m", "dpverify", "check", file, "--format", "json", "--jobs", "1", *flags)
        if done.returncode not in (0, 1, 3) or not (report := done.stdout):
            raise Failed(done.stderr.strip())
        if saved:
            write_atomically(str(saved), report)
    results = json.loads(report)["results"]
    claims, names = docstrings(file), dict.fromkeys(result["subject"] for result in results)
    return [Wrapper(package, file, name, claims[name], [r for r in results if r["subject"] == name]) for name in names]


def confirm(wrapper):
    """What the wrapper's script prints, or None if it has none or the script does not see the failure."""
    script = HERE / "confirm" / f"{wrapper.name}.py"
    if not script.exists():
        return None
    try:
        done = _python(script, timeout=_CONFIRMING_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    text = ast.get_docstring(ast.parse(script.read_text(encoding="utf-8")))
    return None if done.returncode else Confirmation(script, text, done.stdout.strip())


def _python(*arguments, timeout=None):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=timeout)
