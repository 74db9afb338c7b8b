"""`[tool.dpverify]` in pyproject.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from dpverify.base.errors import InputError, nearest
from dpverify.base.files import read_text
from dpverify.base.ranges import EVERY, Range
from dpverify.base.suite import Options, cores
from dpverify.parallel.scripts import command
from dpverify.project.targets import path_of


@dataclass(frozen=True)
class Config:
    file: str | None = None
    targets: tuple[str, ...] = ()  # relative to the working directory
    k: Range | None = None
    owners: Range | None = None
    timeout: float | None = None
    jobs: int | None = None
    strict: bool = False
    known_failures: tuple[str, ...] = ()

    def options(
        self,
        *,
        k: object = None,
        owners: object = None,
        only: str | Iterable[str] | None = None,
        timeout: object = None,
        jobs: object = None,
    ) -> Options:
        """What is given overrides the table, and the table the defaults."""
        return Options(
            k=(self.k or EVERY) if k is None else sizes(k, "k"),
            owners=(self.owners or EVERY) if owners is None else sizes(owners, "owners"),
            only=(only,) if isinstance(only, str) else tuple(only or ()),
            timeout=(self.timeout or Options.timeout) if timeout is None else seconds(timeout, "timeout"),
            jobs=(self.jobs or cores()) if jobs is None else _count(jobs, "jobs"),
            thorough=bool(self.known_failures),
        )


def load(start: str = ".") -> Config:
    """The nearest table at or above the folder `start`, within its git repository."""
    folder = os.path.abspath(start)
    while True:
        file = os.path.relpath(os.path.join(folder, "pyproject.toml"))
        if os.path.isfile(file) and (config := _read(file)):
            return config
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return Config()
        folder = os.path.dirname(folder)


def _unquoted(value: object) -> object:
    """Ranges are written in quotes, so the numbers beside them often are too."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value):
        return float(value) if "." in value else int(value)
    return value


def seconds(value: object, name: str) -> float:
    value = _unquoted(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < float("inf"):
        raise InputError(f"{name} must be a number of seconds above 0, not {value!r}")
    return float(min(value, 10**9))


def _count(value: object, name: str) -> int:
    value = _unquoted(value)
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, not {value!r}")
    return value


def sizes(value: Any, name: str) -> Range:
    """A range as text, a number, a Python range, or a list of numbers and texts."""
    match value:
        case range(step=1) if value:
            value = f"{value.start}..{value.stop - 1}"
        case [int(low), int(high)] if low + 1 < high and not isinstance(value, range):
            # Taken for a list, a pair that was meant as two ends would check far too little.
            raise InputError(f'{name}: {value} could be two sizes or two ends; write "{low}..{high}" or "{low},{high}"')
        case [*items]:
            value = ",".join(map(str, items))
        case float() if value.is_integer():  # TOML and Python read 7e9 as a float
            value = int(value)
    return Range.parse(value, name, least=1 if name == "owners" else 0)


def _flag(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return value


def _texts(value: object, name: str) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) and item.strip() for item in items):
        raise InputError(f"{name} must be a list of strings, none of them empty, not {value!r}")
    if name == "targets" and not items:
        raise InputError("targets is empty, so there is nothing to check")
    return tuple(item.strip() for item in items)


_KEYS: dict[str, Callable[[Any, str], Any]] = {
    "targets": _texts,
    "k": sizes,
    "owners": sizes,
    "timeout": seconds,
    "jobs": _count,
    "strict": _flag,
    "known-failures": _texts,
}


def _read(file: str) -> Config | None:
    text = read_text(file)
    if not re.search(r"dp.?v", text, re.IGNORECASE):
        return None  # another project's file need not even be valid
    table = _table(text, file)
    if table is None:
        return None
    fields = {}
    for key, value in table.items():
        try:
            if key not in _KEYS:
                raise InputError(f"unknown key {key!r} in [tool.dpverify]; did you mean {nearest(key, _KEYS)!r}?")
            fields[key.replace("-", "_")] = _KEYS[key](value, key)
        except InputError as error:
            raise InputError(error.cause, file, _line_of(key, text)) from None
    try:
        fields["targets"] = tuple(_from_here(target, os.path.dirname(file)) for target in fields.get("targets", ()))
    except InputError as error:
        raise InputError(error.cause, file, _line_of("targets", text)) from None
    return Config(file, **fields)


def _table(text: str, file: str) -> dict[str, Any] | None:
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        import unicodedata

        where = re.search(r"at line (\d+)", str(error))
        line = int(where[1]) if where else None
        odd = re.search("[\xa0\u200b\u2018-\u201f]", text.split("\n")[line - 1]) if line else None
        hint = f"; retype the line, which has a {unicodedata.name(odd[0]).lower()}" if odd else ""
        raise InputError(f"not valid TOML: {error}{hint}", file, line) from None
    tool = document.get("tool")
    table = tool.get("dpverify") if isinstance(tool, dict) else None
    if isinstance(table, dict):
        return table
    if table is not None:
        raise InputError("tool.dpverify must be one table, written [tool.dpverify]", file)
    # Under a misspelt heading the targets would go unread, and the built-in model would pass in their place.
    for match in re.finditer(r"^[ \t]*\[([\w. -]*dp[\w. -]*)\]", text, re.IGNORECASE | re.MULTILINE):
        if nearest(match[1], ["tool.dpverify", "dpverify"], cutoff=0.9):
            line = text.count("\n", 0, match.start()) + 1
            raise InputError(f"unknown table [{match[1]}]; did you mean [tool.dpverify]?", file, line)
    return None


def _line_of(key: str, text: str) -> int | None:
    start = max(text.find("tool.dpverify"), 0)
    match = re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?[ \t]*[=.\]]").search(text, start)
    return text.count("\n", 0, match.start()) + 1 if match else None


def _from_here(target: str, folder: str) -> str:
    """A path is relative to its pyproject.toml; a module's name is left alone. A script runs in that folder."""
    if command.is_command(target):
        parsed = command.parse(target)
        return str(replace(parsed, directory=os.path.relpath(os.path.join(folder, parsed.directory))))
    joined = os.path.join(folder, target.replace("\\", "/"))
    is_path = os.path.exists(path_of(joined)) or "/" in target or ".py::" in target or target.endswith(".py")
    return os.path.relpath(joined) if is_path and not os.path.isabs(joined) else target
