"""GitHub-flavoured Markdown, for a job summary or a comment."""

import re
from collections.abc import Sequence

from dpverify.base.results import Report, Verdict, name_of
from dpverify.report import text, wording
from dpverify.report.escape import visible


def render(report: Report) -> str:
    blocks = [
        f"## dpverify: {wording.status(report)}",
        f"**{wording.summary(report)}.** {_text(wording.heading(report))}",
        *(f"> **Warning:** {_text(warning)}" for warning in report.warnings),
        *(f"**{_text(wording.mended(entry))}.**" for entry in report.mended),
    ]
    for fault in wording.faults(report):
        blocks.append(f"### {'Known failure' if fault.known else 'Refuted'}: {_text(name_of(fault.results[0]))}")
        blocks.append(_fenced(text.explain(fault)))
    for obstacle in wording.obstacles(report):
        blocks.append(f"### Undecided: {_text(obstacle.names)}")
        if obstacle.origin:
            blocks.append(_fenced(text.unmatched(obstacle.origin)))
        blocks.append(f"Why: {_text(obstacle.reason)}")
    rows = ["| property | verdict | sizes |", "| --- | --- | --- |"]
    for result in report.results:
        verdict = result.verdict if result.verdict in (Verdict.PROVED, Verdict.VACUOUS) else f"**{result.verdict}**"
        rows.append(f"| {_text(name_of(result))} | {verdict} | {_text(wording.outcome(report, result))} |")
    blocks += ["### Properties", "\n".join(rows)]
    for title, items in wording.small_print(report).items():
        blocks += [f"### {title}", "\n".join(f"- {_text(item)}" for item in items)]
    return "\n\n".join(blocks) + "\n"


def _text(value: str) -> str:
    """Escapes what could start markup, a table cell, maths or, at the start of an item, a block."""
    escaped = re.sub(r"[\\`*_\[\]<>&|~#$@]|://|^[-+=]", lambda match: "\\" + match[0], visible(value.strip()))
    return re.sub(r"^(\d+)([.)]\s)", r"\1\\\2", escaped)


def _fenced(lines: Sequence[str]) -> str:
    body = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}text\n{body}\n{fence}"
