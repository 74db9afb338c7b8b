"""JUnit XML: a test case a property. Jenkins shows a failure's `message` and GitLab its text, so both are whole."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dpverify.base.results import Report, Result, Verdict
from dpverify.report import sources, text, wording
from dpverify.report.escape import visible


def render(report: Report) -> str:
    root = Element("testsuites", name="dpverify")
    suite = SubElement(root, "testsuite", name="dpverify")
    properties = SubElement(suite, "properties")
    for name, value in (("checked", report.description), *wording.ranges(report).items()):
        SubElement(properties, "property", name=name, value=visible(value))
    seen: Counter[tuple[str, str]] = Counter()
    for result in report.results:
        seen[result.subject, result.property] += 1
        _case(suite, report, result, seen[result.subject, result.property])
    for entry in report.mended:
        case = SubElement(suite, "testcase", classname="known-failures", name=visible(entry), time="0")
        message = visible(wording.mended(entry))
        SubElement(case, "failure", type="mended", message=message).text = message
    if report.warnings:
        SubElement(suite, "system-err").text = "\n".join(visible(warning) for warning in report.warnings)
    for node in (root, suite):
        node.set("tests", str(len(suite.findall("testcase"))))
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            node.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
        node.set("time", f"{sum(result.seconds for result in report.results):.3f}")
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _case(suite: Element, report: Report, result: Result, occurrence: int) -> None:
    file, line = wording.location(report, result)
    case = SubElement(
        suite,
        "testcase",
        classname=visible(result.subject),
        name=visible(result.property) + f" ({occurrence})" * (occurrence > 1),  # GitLab drops repeated names
        file=visible(sources.repository_path(file)),
        line=str(line),
        time=f"{result.seconds:.3f}",
    )
    if result.verdict is Verdict.PROVED:
        lines = [result.claim, f"proved for {wording.outcome(report, result)}", *result.preconditions, *result.notes]
        lines.append(f"assumes: {', '.join(result.assumptions)}" if result.assumptions else "")
        SubElement(case, "system-out").text = "\n".join(visible(line) for line in lines if line)
        return
    known = report.excuses(result)
    tag = "skipped" if known or result.verdict is Verdict.VACUOUS else "failure" if result.counterexample else "error"
    message = "known failure: " * known + visible(wording.one_line(result))
    SubElement(case, tag, type=result.verdict.value, message=message).text = text.account(result)
