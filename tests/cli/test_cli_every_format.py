"""A wrong listing, from the file to each format's reader."""

import json
import re
import shutil
from html.parser import HTMLParser
from importlib import resources
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from dpverify.report import FORMATS
from dpverify.report.escape import visible

jsonschema = pytest.importorskip("jsonschema")
junitparser = pytest.importorskip("junitparser")

AWKWARD = "a<b>&c,100%0A\n::error::\x1b[31m"


def page_text(written):
    pieces = []
    parser = HTMLParser()
    parser.handle_data = pieces.append
    parser.feed(written)
    return "".join(pieces)


def junit_text(written):
    (suite,) = junitparser.JUnitXml.fromstring(written.encode())
    return "\n".join(failure.message for case in suite for failure in case.result)


def github_text(written):
    commands = [re.fullmatch(r"::(error|warning|notice) .*?::(.*)", line) for line in written.splitlines()]
    return "\n".join(unquote(command[2]) for command in commands if command[1] == "error")


READERS = {
    "text": str,
    "junit": junit_text,
    "sarif": lambda written: json.loads(written)["runs"][0]["results"][0]["message"]["text"],
    "github": github_text,
    "markdown": lambda written: next(token.content for token in MarkdownIt().parse(written) if token.type == "fence"),
    "html": page_text,
}


def every_format(cli, project, target):
    """The first counterexample of the JSON report, once each other format is seen to give it too."""
    assert cli("check", target, *(f"--report={name}=r.{name}" for name in FORMATS)).status == 1
    document = json.loads((project.root / "r.json").read_text())
    jsonschema.validate(document, json.loads(resources.files("dpverify.report").joinpath("schema.json").read_text()))
    example = next(result["counterexample"] for result in document["results"] if result["verdict"] == "refuted")
    assert {*READERS, "json"} == set(FORMATS)
    for name, read in READERS.items():
        told = read((project.root / f"r.{name}").read_text("utf-8"))
        assert f"{visible(example['file'])}:{example['line']}" in told, name
        assert "k={k}, owners={owners}".format(**example["values"]) in told, name
    return example


@pytest.fixture
def edited(shared, project):
    """The users' listings, in a folder with an awkward name, with the first wrong edit of dpoProject."""
    cases = map(json.loads, (shared / "listing-edits.jsonl").read_text().splitlines())
    edit = next(
        case["edit"]
        for case in cases
        if case["verdict"] == "refuted" and case.get("edit", {}).get("file") == "dpoProject.txt"
    )
    file = shutil.copytree(shared / "listings", project.root / AWKWARD) / edit["file"]
    before = file.read_text()
    file.write_text(before[: edit["start"]] + edit["new"] + before[edit["end"] :])
    return file, before


def test_a_wrong_edit_of_the_users_listings(cli, project, edited):
    example = every_format(cli, project, AWKWARD)
    assert example["file"] == f"{AWKWARD}/dpoProject.txt"
    assert 733 <= example["line"] <= 789
    assert cli("replay", "r.json").status == 1
    file, before = edited
    file.write_text(before)
    assert cli("replay", "r.json").status == 0


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_alone_exits_with_1(cli, edited, name):
    status, out, _ = cli("check", AWKWARD, "--only", "dpoProject", "--format", name)
    assert status == 1
    assert "dpoProject.txt" in out
