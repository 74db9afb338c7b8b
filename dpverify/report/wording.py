"""The phrases that every format shares, so that they all say the same thing. Nothing here is escaped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from dpverify.base.results import (
    Counterexample,
    Origin,
    Report,
    Result,
    Survey,
    Verdict,
    assignments,
    name_of,
    root_causes,
)
from dpverify.report.sources import is_in_repository, package_path, position

_WIDTH = 100
_NAMED = 3  # wrong outputs, where there is no summary of them
_METHODS = {
    "per-owners": " (each number of owners in turn)",
    "whole-tensor": " (whole tensors, each size in turn)",
    "enumerated": " (enumerated: each size in turn)",
}


class RootCause(NamedTuple):
    """One fault, with all that it breaks."""

    results: tuple[Result, ...]  # every property that it breaks
    example: Counterexample  # that of the first
    known: bool = False  # all of them are known failures
    survey: Survey | None = None

    @property
    def names(self) -> str:
        return ", ".join(name_of(result) for result in self.results)

    @property
    def symptoms(self) -> list[str]:
        """The other ways in which the same line fails."""
        others = {self.example.message: ""}
        for example in (result.counterexample for result in self.results):
            if example and "cause" not in example.data:
                sizes = f"{at_sizes(example)}: " if example.values and example.values != self.example.values else ""
                others.setdefault(example.message, sizes + example.message)
        return list(others.values())[1:]


class Obstacle(NamedTuple):
    """One reason for which properties are undecided."""

    results: tuple[Result, ...]
    reason: str
    origin: Origin | None

    @property
    def names(self) -> str:
        return ", ".join(name_of(result) for result in self.results)


def faults(report: Report) -> list[RootCause]:
    found = []
    for group in root_causes(report.results):
        results = tuple(report.results[at] for at in group)
        assert results[0].counterexample
        known = all(report.excuses(result) for result in results)
        found.append(RootCause(results, results[0].counterexample, known, report.surveys.get(group[0])))
    return found


def obstacles(report: Report) -> list[Obstacle]:
    """The undecided results by reason, but for those that only rest on another result."""
    groups: dict[tuple[str, Origin | None], list[Result]] = {}
    for result in report.results:
        if result.verdict is Verdict.UNDECIDED and not is_dependent(result):
            groups.setdefault((result.reason or "no reason was given", result.origin), []).append(result)
    return [Obstacle(tuple(results), reason, origin) for (reason, origin), results in groups.items()]


def is_dependent(result: Result) -> bool:
    return result.verdict is Verdict.UNDECIDED and (result.reason or "").startswith("rests on ")


def ranges(report: Report) -> dict[str, str]:
    """The ranges that were asked for, of the sizes that some result uses."""
    used: set[str] = set()
    for result in report.results:
        used.update(result.counterexample.values if result.counterexample else result.scope)
    return {name: sizes for name, sizes in (("k", report.k), ("owners", report.owners)) if name in used}


def heading(report: Report) -> str:
    asked = ", ".join(f"{name} {sizes}" for name, sizes in ranges(report).items())
    return f"Checked {report.description} for {asked}" if asked else f"Checked {report.description}"


def has_endless_range(report: Report) -> bool:
    shown = [*ranges(report).values(), *(sizes for result in report.results for sizes in result.scope.values())]
    return any(sizes.endswith("..") for sizes in shown)


def brief(values: Mapping[str, int]) -> str:
    """The sizes, with a crowd of zeros folded away."""
    kept = {name: value for name, value in values.items() if value or name == "k"}
    return f"{assignments(kept)}, others 0" if len(values) - len(kept) > 2 else assignments(values)


def at_sizes(example: Counterexample) -> str:
    """Empty if it has no sizes."""
    return f"at {brief(example.values)}" if example.values else ""


def scope(result: Result) -> str:
    return ", ".join(f"{name} {sizes}" for name, sizes in result.scope.items())


def outcome(report: Report, result: Result) -> str:
    """What follows a property's name in a list: the sizes for which it holds or fails."""
    if result.counterexample:
        text = at_sizes(result.counterexample) or "when it is called"
    elif result.verdict is Verdict.PROVED and result.method == "whole-tensor" and not result.scope:
        text = "all inputs (whole tensors)"
    elif result.verdict is Verdict.PROVED:
        text = (scope(result) or "all sizes") + _METHODS.get(result.method or "", "")
    elif result.verdict is Verdict.VACUOUS:
        text = f"not counted: {result.reason or 'it speaks of no size in the range'}"
    elif is_dependent(result):
        text = result.reason or ""
    else:
        text = f"shown only for {scope(result)}" if result.scope else "shown for no size"
    return text + " (known failure)" * report.excuses(result)


def one_line(result: Result) -> str:
    """A result that is not proved, whole, for a reader that shows a single line."""
    if example := result.counterexample:
        line = f"{place(example)}: {headline(example)}"
        if example.origin and example.origin.consequence:
            line += f" {example.origin.consequence}"
        return f"{line} ({at_sizes(example)})" if example.values else line
    line = result.reason or str(result.verdict)
    if result.origin:
        line = f"{place(result.origin)}: {unmatched(result.origin)} {line}"
    return f"{line} (shown for {scope(result)})" if result.scope else line


def origin_of(result: Result) -> Origin | None:
    return result.counterexample.origin if result.counterexample else result.origin


def place(where: Counterexample | Origin) -> str:
    """An origin in an installed package is cited from the package's own folder."""
    origin = where if isinstance(where, Origin) else where.origin
    if origin:
        return f"{package_path(origin.file) or origin.file}:{origin.line}"
    return f"{where.file}:{where.line}"


def headline(example: Counterexample) -> str:
    """What follows the place of a fault."""
    return _sentence(example.origin, "differs from the reference") if example.origin else example.message


def unmatched(origin: Origin) -> str:
    """What follows the place at which a proof stopped."""
    return _sentence(origin, "could not be matched to the reference")


def _sentence(origin: Origin, default_relation: str) -> str:
    relation = (origin.relation or default_relation).removesuffix(".")
    return f"{origin.module or origin.operation} ({origin.phase}, rank {origin.rank}) {relation}."


def findings(example: Counterexample) -> list[tuple[str, str]]:
    """What is wrong in the results, and how that was seen. The message is left out if the rest already says it."""
    pairs = [("ran", example.ran or "")]
    if origin := example.origin:
        pairs.insert(0, ("wrong", origin.summary or _some(origin.wrong)))
        said = f"{headline(example)} {origin.consequence} {example.ran}"
        if example.message not in said:
            pairs.append(("seen", example.message))
        pairs += operation(origin)
    return [(label, value) for label, value in pairs if value]


def operation(origin: Origin) -> list[tuple[str, str]]:
    """The operation, unless the sentence about the origin names it."""
    return [("operation", origin.operation)] if origin.module else []


def _some(names: Sequence[str]) -> str:
    listed = ", ".join(names[:_NAMED])
    return f"{listed} and {len(names) - _NAMED} more" if len(names) > _NAMED else listed


def facts(example: Counterexample) -> list[tuple[str, str]]:
    sizes = assignments(example.values)
    if sizes and not example.smallest:
        sizes += " (a smaller case was not ruled out)"
    moved = example.file_line not in (None, example.line)
    pairs = [
        ("smallest" if example.smallest else "sizes", sizes),
        *(("input", f"{name} = {value}") for name, value in example.inputs.items()),
        ("cell", example.cell),
        ("expected", example.expected),
        ("found", example.found),
        ("position", f"line {example.file_line} of the file, which numbers it {example.line}" if moved else None),
    ]
    return [(label, value) for label, value in pairs if value]


def mended(entry: str) -> str:
    return f"{entry} holds now: remove it from known-failures in pyproject.toml"


def small_print(report: Report) -> dict[str, list[str]]:
    """The notes, assumptions and preconditions that there are, each once, under their headings."""
    assumed = sorted({name for result in report.results for name in result.assumptions}, key=lambda s: (s.lower(), s))
    sections = {
        "Notes": _attributed(report, lambda result: result.notes),
        "Assumptions": _packed([name for name in assumed if " " not in name]) + [s for s in assumed if " " in s],
        "Preconditions": _attributed(report, lambda result: result.preconditions),
    }
    return {title: items for title, items in sections.items() if items}


def _attributed(report: Report, sentences: Callable[[Result], Iterable[str]]) -> list[str]:
    """A sentence that is not said of every subject names those of which it is."""
    said_of: dict[str, dict[str, None]] = {}
    for result in report.results:
        for sentence in sentences(result):
            said_of.setdefault(sentence, {})[result.subject] = None
    everyone = {result.subject for result in report.results}
    return [text if set(who) == everyone else f"{text} [{', '.join(who)}]" for text, who in said_of.items()]


def _packed(names: Iterable[str]) -> list[str]:
    lines: list[str] = []
    for name in names:
        if lines and len(lines[-1]) + len(name) < _WIDTH:
            lines[-1] += f", {name}"
        else:
            lines.append(name)
    return lines


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _properties(number: int) -> str:
    return "1 property" if number == 1 else f"{number} properties"


def summary(report: Report) -> str:
    """`1 fault breaks 3 properties, 25 proved (4 enumerated)`."""
    counts = Counter(result.verdict for result in report.results if not report.excuses(result))
    enumerated = sum(result.verdict is Verdict.PROVED and result.method == "enumerated" for result in report.results)
    how = f" ({enumerated} enumerated)" if enumerated else ""
    parts = [
        f"{counts[verdict]} {verdict}" + how * (verdict is Verdict.PROVED) for verdict in Verdict if counts[verdict]
    ]
    if roots := sum(not fault.known for fault in faults(report)):
        parts[0] = f"{counted(roots, 'fault')} break{'s' * (roots == 1)} {_properties(counts[Verdict.REFUTED])}"
    elif counts[Verdict.PROVED] == len(report.results):
        parts = [f"{_properties(len(report.results))} hold{'s' * (len(report.results) == 1)}{how}"]
    if known := len(report.results) - counts.total():
        parts.append(counted(known, "known failure"))
    if report.mended:
        parts.append(f"{len(report.mended)} to remove from known-failures")
    return ", ".join(parts)


def status(report: Report) -> str:
    """The run in a word or two. It is `proved` only if nothing at all failed."""
    if report.ok:
        return "proved" if report.verdict is Verdict.PROVED else "passed with known failures"
    worst = Verdict.worst(result.verdict for result in report.results if not report.excuses(result))
    return "failed" if report.mended and worst is not Verdict.REFUTED else str(worst)


def location(report: Report, result: Result) -> tuple[str, int]:
    """The file, and the position in it, that a CI system should point at for this result.

    An origin that such a system cannot show gives way to the declaration.
    """
    declared = result.file or report.config_file or "pyproject.toml", result.line or 1
    if origin := origin_of(result):
        if is_in_repository(origin.file):
            return origin.file, position(origin)
        return declared
    if example := result.counterexample:
        return example.file, position(example)
    return declared
