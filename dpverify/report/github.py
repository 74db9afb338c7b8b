"""GitHub Actions workflow commands. A step shows few annotations, so there is one a fault, not one a property."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dpverify.base.results import Report
from dpverify.report import sources, text, wording
from dpverify.report.escape import visible

_SHOWN = 10  # annotations of each level that a step shows; later ones are only in its log
_LENGTH = 4096  # characters at which a message is cut
_CUT = "... (the other reports have the rest)"


class _Annotation(NamedTuple):
    level: str
    title: str
    body: Sequence[str]
    place: tuple[str, int] | None = None


def render(report: Report) -> str:
    found = list(_annotations(report))
    levels = ([each for each in found if each.level == level] for level in ("error", "warning", "notice"))
    return "".join(_command(each) for same in levels for each in _with_overflow(same))


def _annotations(report: Report) -> Iterator[_Annotation]:
    for fault in wording.faults(report):
        level, title = ("warning", "known failure") if fault.known else ("error", "refuted")
        place = wording.location(report, fault.results[0])
        yield _Annotation(level, f"{title}: {fault.names}", text.explain(fault), place)
    for obstacle in wording.obstacles(report):
        level = "warning" if all(report.excuses(result) for result in obstacle.results) else "error"
        first = obstacle.results[0]
        yield _Annotation(level, f"undecided: {obstacle.names}", text.why_not(first), wording.location(report, first))
    for entry in report.mended:
        place = report.config_file or "pyproject.toml", 1
        yield _Annotation("error", "known-failures", [wording.mended(entry)], place)
    for warning in report.warnings:
        yield _Annotation("warning", "dpverify", [warning])
    title = f"dpverify {wording.status(report)}: {wording.summary(report)}"
    for page in _pages([wording.heading(report), *text.table(report)]):
        yield _Annotation("notice", title, page)


def _pages(lines: Iterable[str]) -> list[list[str]]:
    pages: list[list[str]] = [[]]
    for line in map(visible, lines):
        if pages[-1] and len("\n".join([*pages[-1], line])) > _LENGTH:
            pages.append([])
        pages[-1].append(line)
    return pages


def _with_overflow(same: list[_Annotation]) -> list[_Annotation]:
    """Gives the last place that is shown to a list of those that are not."""
    if len(same) <= _SHOWN:
        return same
    shown, rest = same[: _SHOWN - 1], same[_SHOWN - 1 :]
    titles = [f"{each.place[0]}: {each.title}" if each.place else each.body[0] for each in rest]
    return [*shown, _Annotation(same[0].level, f"{len(rest)} more, which are in the step's log", titles), *rest]


def _command(annotation: _Annotation) -> str:
    level, title, body, place = annotation
    properties = {"file": sources.repository_path(place[0]), "line": str(place[1])} if place else {}
    listed = ",".join(f"{name}={_property(value)}" for name, value in {**properties, "title": visible(title)}.items())
    message = "\n".join(visible(line) for line in body)
    if len(message) > _LENGTH:
        message = message[: _LENGTH - len(_CUT)] + _CUT
    return f"::{level} {listed}::{_data(message)}\n"


def _data(value: str) -> str:
    return visible(value.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(value: str) -> str:
    return _data(value).replace(":", "%3A").replace(",", "%2C")
