"""GitHub Actions workflow commands. A step shows ten errors at most, so there is one a fault, not one a property."""

from collections.abc import Iterable

from dpverify.base.results import Report, name_of
from dpverify.report import sources, text, wording
from dpverify.report.escape import visible


def render(report: Report) -> str:
    lines = []
    for fault in wording.faults(report):
        level, title = ("warning", "known failure") if fault.known else ("error", "refuted")
        place = wording.location(report, fault.results[0])
        lines.append(_command(level, f"{title}: {fault.names}", text.explain(fault), place))
    for results in wording.doubts(report).values():
        level = "warning" if all(report.excuses(result) for result in results) else "error"
        title = f"undecided: {', '.join(name_of(result) for result in results)}"
        lines.append(_command(level, title, [wording.one_line(results[0])], wording.location(report, results[0])))
    for entry in report.mended:
        place = report.config_file or "pyproject.toml", 1
        lines.append(_command("error", "known-failures", [wording.mended(entry)], place))
    lines += [_command("warning", "dpverify", [warning]) for warning in report.warnings]
    title = f"dpverify {wording.status(report)}: {wording.summary(report)}"
    lines.append(_command("notice", title, [wording.heading(report), *text.table(report)]))
    return "\n".join(lines) + "\n"


def _command(level: str, title: str, body: Iterable[str], place: tuple[str, int] | None = None) -> str:
    properties = {"file": sources.repository_path(place[0]), "line": str(place[1])} if place else {}
    listed = ",".join(f"{name}={_property(value)}" for name, value in {**properties, "title": visible(title)}.items())
    return f"::{level} {listed}::" + _data("\n".join(visible(line) for line in body))


def _data(value: str) -> str:
    return visible(value.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(value: str) -> str:
    return _data(value).replace(":", "%3A").replace(",", "%2C")
