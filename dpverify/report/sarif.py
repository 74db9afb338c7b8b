"""SARIF 2.1.0. Each property is a rule, which carries its verdict; only those that fail have a result.

Code scanning makes an alert of every result, whatever its kind and even if it is suppressed. So a known failure is a
notification, not a result.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dpverify import __version__
from dpverify.base.results import Origin, Report, Result, Verdict, name_of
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
    if origin := wording.origin_of(result):
        _add_origin(alert, result, origin)
    return alert


def _add_origin(alert: dict[str, Any], result: Result, origin: Origin) -> None:
    """The origin and the declaration are both related locations, whichever of them is the primary one."""
    says = wording.headline(result.counterexample) if result.counterexample else wording.unmatched(origin)
    related = [{"physicalLocation": _related_place(origin.file, sources.position(origin)), "message": _message(says)}]
    if result.file:
        declared = _message(f"{result.subject} is declared here.")
        related.append({"physicalLocation": _related_place(result.file, result.line or 1), "message": declared})
    alert["relatedLocations"] = [{"id": number, **location} for number, location in enumerate(related, 1)]
    if origin.module:
        path = visible(origin.module)
        logical = {"name": path.rpartition(".")[2], "fullyQualifiedName": path, "kind": "module"}
        alert["locations"][0]["logicalLocations"] = [logical]
    facts = {"phase": origin.phase, "rank": origin.rank, "operation": visible(origin.operation)}
    alert["properties"]["origin"] = facts | ({"wrong": visible(origin.summary)} if origin.summary else {})


def _related_place(file: str, line: int) -> dict[str, Any]:
    uri = _uri(file) if sources.is_in_repository(file) else Path(os.path.abspath(file)).as_uri()
    return {"artifactLocation": {"uri": uri}, "region": _region(file, line)}


def _uri(file: str) -> str:
    return quote(os.fsencode(sources.repository_path(file)))


def _region(file: str, line: int) -> dict[str, int]:
    source = "".join(sources.lines_of(file)[line - 1 : line])
    start = len(source) - len(source.lstrip())
    return {"startLine": line, "startColumn": start + 1, "endLine": line, "endColumn": len(source) + 1}


def _alert(rule: str, level: str, text: str, file: str, line: int, identity: str = "") -> dict[str, Any]:
    uri, region = _uri(file), _region(file, line)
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
