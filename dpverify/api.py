"""A whole check: load the targets, check their properties, and gather the report."""

from __future__ import annotations

import itertools
import os
from bisect import bisect_left
from collections.abc import Sequence

from dpverify.base.errors import InputError, nearest
from dpverify.base.processes import require_fork
from dpverify.base.ranges import Range
from dpverify.base.results import Report, Result, Survey, Verdict, name_of, root_causes
from dpverify.base.suite import Options, Suite
from dpverify.project import config, targets
from dpverify.project.targets import Target

Sizes = str | int | Sequence[int]

_MAP_K, _MAP_OWNERS, _MAPS = 24, 12, 20  # a survey's columns and rows, and how many faults get one


def check(
    target: Target | os.PathLike[str] | Sequence[Target | os.PathLike[str]] | None = None,
    *,
    k: Sizes = "1..",
    owners: Sizes = "1..",
    only: str | Sequence[str] = (),
    timeout: float = Options.timeout,
    jobs: int | None = None,
    strict: bool = False,
) -> Report:
    """Proves or refutes each property of the target; `report.ok` is true if all are proved.

    A target is a decorated function, a module, anything that the command line takes, or a list of these.
    With none, the built-in model is checked. pyproject.toml is not read. Bad input raises InputError.
    """
    given = [] if target is None else list(target) if isinstance(target, list | tuple) else [target]
    if target is not None and not given:
        raise InputError("the list of targets is empty, so there is nothing to check")
    named: list[Target] = []
    for item in given:
        if not (isinstance(item, str | os.PathLike | type(os)) or callable(item)):
            raise InputError(f"a target is a decorated function, a module or a path, not {item!r}")
        named.append(os.fspath(item) if isinstance(item, os.PathLike) else item)
    options = config.Config().options(k=k, owners=owners, only=only, timeout=timeout, jobs=jobs)
    return Gate(named, options, strict=strict).check()


class Gate:
    """Loaded targets, with the project's known failures."""

    def __init__(
        self, given: Sequence[Target], options: Options, *, strict: bool = False, project: config.Config | None = None
    ) -> None:
        require_fork()
        self.project = project or config.Config()
        self.given = tuple(given) or self.project.targets
        self.options, self.strict = options, strict or self.project.strict
        self.suites = targets.load(self.given, options, strict=self.strict)
        self.names = [f"{subject}/{prop}" for suite in self.suites for subject, prop in suite.properties()]
        _require_matches(options.only, self.names, "--only")
        if self.given == self.project.targets:  # other targets may well lack the project's properties
            _require_matches(self.project.known_failures, self.names, "known-failures", self.project.file)

    def check(self, *, surveys: bool = False) -> Report:
        checked = [(suite, result) for suite in self.suites for result in suite.check(self.options)]
        results = tuple(result for _, result in checked)
        if Verdict.worst(result.verdict for result in results) is Verdict.VACUOUS:
            why = next((f": {name_of(result)}: {result.reason}" for result in results if result.reason), "")
            raise InputError(f"nothing to check for k {self.options.k}, owners {self.options.owners}{why}")
        mapped = [group[0] for group in root_causes(results)[:_MAPS] if surveys and _has_axis(results[group[0]])]
        return Report(
            description="; ".join(suite.description for suite in self.suites),
            results=results,
            targets=tuple(_spelling(target) for target in self.given),
            directory=os.getcwd(),
            k=str(self.options.k),
            owners=str(self.options.owners),
            strict=self.strict,
            warnings=tuple(warning for suite in self.suites for warning in suite.warnings),
            known_failures=frozenset(
                name_of(result)
                for result in results
                if result.verdict in (Verdict.REFUTED, Verdict.UNDECIDED)
                and any(matches(name_of(result), entry) for entry in self.project.known_failures)
            ),
            mended=tuple(entry for entry in self.project.known_failures if self._holds(entry, results)),
            config_file=self.project.file,
            surveys={at: _survey(*checked[at], self.options) for at in mapped},
        )

    def _holds(self, entry: str, results: Sequence[Result]) -> bool:
        """Whether all that an entry of known-failures names is proved, wherever the project asks for it."""
        matched = [result for result in results if matches(name_of(result), entry)]
        if len(matched) < sum(matches(name, entry) for name in self.names):
            return False
        if Verdict.worst(result.verdict for result in matched) is not Verdict.PROVED:
            return False
        for size in ("k", "owners"):
            wanted, asked = getattr(self.project, size), getattr(self.options, size)
            if wanted and wanted & asked != wanted:
                shown = (Range.parse(result.scope[size], size) for result in matched if size in result.scope)
                if any(wanted & scope != wanted for scope in shown):
                    return False
        return True


def matches(name: str, glob: str) -> bool:
    subject, _, prop = name.rpartition("/")
    return Options(only=(glob,), jobs=1).selects(subject, prop)


def _require_matches(globs: Sequence[str], names: Sequence[str], what: str, file: str | None = None) -> None:
    for glob in globs:
        if not any(matches(name, glob) for name in names):
            close = nearest(glob, [*names, *(name.rpartition("/")[0] for name in names)])
            raise InputError(f"{what}: {glob!r} matches no subject/property; the nearest is {close}", file)


def _spelling(target: Target) -> str:
    """The target as a command line would name it."""
    if isinstance(target, str):
        return target
    name = getattr(target, "__name__", type(target).__name__)
    return f"{target.__module__}::{name}" if callable(target) else name


def _has_axis(result: Result) -> bool:
    """Whether its counterexample has a size that a survey varies."""
    return result.counterexample is not None and not {"k", "owners"}.isdisjoint(result.counterexample.values)


def _survey(suite: Suite, result: Result, options: Options) -> Survey:
    values = result.counterexample.values if result.counterexample else {}
    ks = _around(values["k"], options.k, _MAP_K) if "k" in values else (options.k.low,)
    owners = _around(values["owners"], options.owners, _MAP_OWNERS) if "owners" in values else (options.owners.low,)
    # Nearest the counterexample first, for a suite that runs out of time.
    column, row = bisect_left(ks, values.get("k", 0)), bisect_left(owners, values.get("owners", 1))
    squares = itertools.product(range(len(ks)), range(len(owners)))
    sizes = [
        (ks[x], owners[y]) for x, y in sorted(squares, key=lambda at: max(abs(at[0] - column), 2 * abs(at[1] - row)))
    ]
    fails = dict(zip(sizes, suite.survey(result, sizes, options), strict=True))
    return Survey(ks, owners, tuple(tuple(fails[k, count] for k in ks) for count in owners))


def _around(size: int, asked: Range, width: int) -> tuple[int, ...]:
    """At most `width` of the sizes asked for: the first ones, or else those on both sides of `size`."""
    first = tuple(itertools.islice(asked, width))
    if size in first:
        return first
    below = list(asked & Range.between(max(size - width, 0), size - 1))
    above = list(itertools.islice(asked & Range.between(size), width - min(len(below), width // 3)))
    return tuple([*below, *above][-width:])
