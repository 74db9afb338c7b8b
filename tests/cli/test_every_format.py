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


def every_format(cli, project, *arguments):
    """The first counterexample of the JSON report, once each other format is seen to give it too."""
    assert cli("check", *arguments, *(f"--report={name}=r.{name}" for name in FORMATS)).status == 1
    document = json.loads((project.root / "r.json").read_text())
    jsonschema.validate(document, json.loads(resources.files("dpverify.report").joinpath("schema.json").read_text()))
    example = next(result["counterexample"] for result in document["results"] if result["verdict"] == "refuted")
    assert {*READERS, "json"} == set(FORMATS)
    for name, read in READERS.items():
        told = read((project.root / f"r.{name}").read_text("utf-8"))
        assert f"{visible(example['file'])}:{example['line']}" in told, name
        assert "k={k}, owners={owners}".format(**example["values"]) in told, name
    return example


def test_a_wrong_edit_of_the_users_listings(cli, project, shared):
    cases = map(json.loads, (shared / "listing-edits.jsonl").read_text().splitlines())
    edits = (case["edit"] for case in cases if case["verdict"] == "refuted" and case["name"].startswith("token"))
    edit = next(edit for edit in edits if edit["file"] == "dpoProject.txt")
    file = shutil.copytree(shared / "listings", project.root / "listings") / edit["file"]
    before = file.read_text()
    file.write_text(before[: edit["start"]] + edit["new"] + before[edit["end"] :])
    example = every_format(cli, project, "listings", "--k=1..8", "--owners=1..4")
    assert example["file"] == "listings/dpoProject.txt"
    assert file.read_text().splitlines()[example["file_line"] - 1].startswith(str(example["line"]))
    assert cli("replay", "r.json").status == 1
    file.write_text(before)
    assert cli("replay", "r.json").status == 0


@pytest.fixture
def unpadded(project, checkout):
    """Arguments that check our own listing, under an awkward name, with no +0 in the last slot of a short shard."""
    listing = (checkout / "tests" / "listings" / "step.txt").read_text()
    project.write(AWKWARD, listing.replace("(fill theirs per", "(fill theirs (naturalDivideUnchecked k owners)"))
    return AWKWARD, "--only=dpoProject/padding-zero", "--k=1..4", "--owners=1..3"


def test_an_awkward_file_name(cli, project, unpadded):
    example = every_format(cli, project, *unpadded)
    assert (example["file"], example["values"]["k"], example["values"]["owners"]) == (AWKWARD, 1, 2)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_alone_exits_with_1(cli, unpadded, name):
    status, out, _ = cli("check", *unpadded, "--format", name)
    assert status == 1
    assert "padding-zero" in out
