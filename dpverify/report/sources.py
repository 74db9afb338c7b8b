"""Finds the source lines that results point at."""

from __future__ import annotations

import itertools
import os
import re
from typing import NamedTuple

import dpverify
from dpverify.base.errors import InputError
from dpverify.base.files import read_text
from dpverify.base.results import Counterexample, Origin
from dpverify.report.escape import visible

_CALL_LINES = 8
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_WIDTH = 400  # a listing may be all on one line


class SourceLine(NamedTuple):
    number: int | None  # as reports cite it; None where a numbered listing has a line without one
    text: str
    marked: bool


def position(example: Counterexample | Origin) -> int:
    """The line's position in its file, which is what editors and CI systems count."""
    if isinstance(example, Origin):
        return max(example.line, 1)
    return max(example.file_line or example.line, 1)


def lines_of(file: str) -> list[str]:
    """Empty if the file cannot be read, which is no reason to withhold a report."""
    if not os.path.exists(file):  # the built-in model is named from the installed package's parent
        file = os.path.join(os.path.dirname(dpverify.__path__[0]), file)
    try:
        return read_text(file).removesuffix("\n").split("\n") if os.path.isfile(file) else []
    except InputError:
        return []


def excerpt(example: Counterexample | Origin, context: int = 0) -> list[SourceLine]:
    """The line at fault and the rest of the call that it opens, with `context` lines on each side of the first."""
    lines = lines_of(example.file)
    at = position(example)
    if at > len(lines):
        return []
    numbered = not example.file.endswith(".py") and _own_number(lines[at - 1])[0] == example.line
    depths = itertools.accumulate(line.count("(") - line.count(")") for line in lines[at - 1 : at + _CALL_LINES - 1])
    after = max(context, next((rest for rest, depth in enumerate(depths) if depth <= 0), _CALL_LINES - 1))
    found = []
    for index in range(max(at - context, 1), min(at + after, len(lines)) + 1):
        number, text = _own_number(lines[index - 1]) if numbered else (example.line + index - at, lines[index - 1])
        text = " ".join(text.expandtabs(4).rstrip().split("\N{NO-BREAK SPACE}"))
        text = visible(text if len(text) <= _WIDTH else text[:_WIDTH] + " ...")
        found.append(SourceLine(number, text, index == at))
    indent = min((len(line.text) - len(line.text.lstrip()) for line in found if line.text), default=0)
    return [line._replace(text=line.text[indent:]) for line in found]


def _own_number(line: str) -> tuple[int | None, str]:
    match = re.match(r"\s*([0-9]{1,9})", line)
    return (int(match[1]), line[match.end() :]) if match else (None, line)


def repository_path(file: str) -> str:
    """The path from the root of the git repository that we run in, else from the working directory.

    Links within the repository are followed, since GitHub shows nothing on a path that goes through one.
    """
    root = os.getcwd()
    while not os.path.exists(os.path.join(root, ".git")):
        if root == os.path.dirname(root):
            root = os.getcwd()
            break
        root = os.path.dirname(root)
    real = os.path.realpath(file)
    return os.path.relpath(real if real.startswith(os.path.join(root, "")) else file, root)


def package_path(file: str) -> str | None:
    """For a file of an installed package, its path from the folder that packages are installed in."""
    match = _INSTALLED.match(f"/{file}")
    return file[match.end() - 1 :] if match else None


def is_in_repository(file: str) -> bool:
    """Whether a CI system can show the file. A virtual environment in the checkout is no part of the repository."""
    path = repository_path(file)
    return package_path(path) is None and path.split(os.sep)[0] != os.pardir
