"""SARIF 2.1.0. Each property is a rule, which carries its verdict; only those that fail have a result.

Code scanning makes an alert of every result, whatever its kind and even if it is suppressed. So a known failure is a
notification, not a result.
"""

import hashlib
import json
import os
from typing import Any
from urllib.parse import quote

from dpverify import __version__
from dpverify.base.results import Report, Result, Verdict, name_of
from dpverify.report import sources, wording
from dpverify.report.escape import visible

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_MENDED = "known-failures/mended"
_HELP = "dpverify proves this, or gives a case in which it fails. Run `dpverify check` to see the whole report."


def render(report: Report) -> str:
    worst_last = sorted(report.results, key=lambda result: -list(Verdict).index(result.verdict))
    by_name = {name_of(result): result for result in (*report.results, *worst_last)}
    rules = [
        _rule(name, result.claim or name) | {"properties": {"verdict": result.verdict, "scope": dict(result.scope)}}
        for name, result in by_name.items()
    ]
    failing = (Verdict.REFUTED, Verdict.UNDECIDED)
    results = [_result(report, r) for r in report.results if r.verdict in failing and not report.excuses(r)]
    known = [f"known failure: {name_of(r)}: {wording.one_line(r)}" for r in report.results if report.excuses(r)]
    notices = [*(("warning", text) for text in report.warnings), *(("note", text) for text in known)]
    if report.mended:
        rules.append(_rule(_MENDED, "Every entry of known-failures still fails."))
        file = report.config_file or "pyproject.toml"
        results += [_alert(_MENDED, "error", wording.mended(entry), file, 1, entry) for entry in report.mended]
    invocation = {
        "executionSuccessful": True,
        "exitCode": report.exit_code,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notices],
    }
    run = {
        "tool": {"driver": {"name": "dpverify", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": results,
        "properties": {"verdict": report.verdict, "checked": visible(report.description)},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(name: str, claim: str) -> dict[str, Any]:
    return {
        "id": visible(name),
        "shortDescription": _message(name),
        "fullDescription": _message(claim),
        "help": _message(f"{claim} {_HELP}"),
        "defaultConfiguration": {"level": "error"},
    }


def _result(report: Report, result: Result) -> dict[str, Any]:
    example = result.counterexample
    level = "note" if wording.is_dependent(result) else "error" if example else "warning"
    text = wording.one_line(result) if example else f"undecided: {wording.one_line(result)}"
    alert = _alert(name_of(result), level, text, *wording.location(report, result))
    alert["properties"] = {"verdict": result.verdict} | ({"values": dict(example.values)} if example else {})
    return alert


def _alert(rule: str, level: str, text: str, file: str, line: int, identity: str = "") -> dict[str, Any]:
    uri = quote(os.fsencode(sources.repository_path(file)))
    source = "".join(sources.lines_of(file)[line - 1 : line])
    start = len(source) - len(source.lstrip())
    region = {"startLine": line, "startColumn": start + 1, "endLine": line, "endColumn": len(source) + 1}
    # The fingerprint leaves the line out, so an alert stays the same alert when code moves.
    # Code scanning reads only the one named primaryLocationLineHash.
    fingerprint = hashlib.sha256(json.dumps([rule, uri, identity]).encode()).hexdigest()[:32]
    return {
        "ruleId": visible(rule),
        "level": level,
        "message": _message(text),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
        "partialFingerprints": {"dpverify/v1": fingerprint, "primaryLocationLineHash": f"{fingerprint[:16]}:1"},
    }


def _message(text: str) -> dict[str, str]:
    """In a message, `{0}` is a placeholder and `[text](target)` a link."""
    text = visible(text).replace("{", "{{").replace("}", "}}")
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text}
