"""The JSON report, which schema.json describes. It is the same from run to run but for `seconds`."""

import json
from dataclasses import asdict, replace
from typing import Any

from dpverify import __version__
from dpverify.base.results import Report, Result, Verdict

FORMAT = 1


def render(report: Report) -> str:
    document = {
        "format": FORMAT,
        "verdict": report.verdict,
        "ok": report.ok,
        "version": __version__,
        "checked": report.description,
        "targets": report.targets,
        "directory": report.directory,
        "ranges": {"k": report.k, "owners": report.owners},
        "strict": report.strict,
        "config_file": report.config_file,
        "warnings": report.warnings,
        "mended": report.mended,
        "results": [_result(report, result) for result in report.results],
    }
    return json.dumps(document, indent=2) + "\n"


def _result(report: Report, result: Result) -> dict[str, Any]:
    fields = _present(asdict(replace(result, queries=(), sources=())))  # those are for `proofs export`
    fields["seconds"] = round(result.seconds, 3)
    if result.counterexample:
        fields["counterexample"] = _present(fields["counterexample"])
    else:
        fields.setdefault("assumptions", [])
    if result.verdict is Verdict.PROVED:
        fields.setdefault("scope", {})  # a claim may have no sizes
    if report.excuses(result):
        fields["known_failure"] = True
    return fields


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value not in (None, (), {}) or key == "values"}
