"""Reports that earlier commits wrote. Never make these files again, and never edit them.

../release/*.json  those of d658d06
7cd54d6.json       its check of a wrong mean and of a barrier that one rank skips, with its folder renamed /project
"""

import json
from importlib import resources
from pathlib import Path

import pytest

from dpverify.report import FORMATS, reader, render
from tests.release.test_saved_files import with_keys_of

HERE = Path(__file__).parent
STORED = [HERE.parent / "release" / "listings.json", HERE.parent / "release" / "python.json", HERE / "7cd54d6.json"]


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_it_can_be_written_in_every_format(path):
    report = reader.read(str(path))
    for name in FORMATS:
        written = render(report, name).replace("\\", "")
        assert all(result.subject in written for result in report.results)


def test_a_report_on_collectives_opens_whole():
    stored = json.loads(STORED[-1].read_text())
    examples = [result["counterexample"] for result in stored["results"] if "counterexample" in result]
    assert {"timeline", "inputs", "data"} <= {key for example in examples for key in example}
    rewritten = json.loads(render(reader.read(str(STORED[-1])), "json")) | {"version": stored["version"]}
    assert with_keys_of(stored, rewritten) == stored


def test_a_report_on_collectives_meets_the_schema():
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(resources.files("dpverify.report").joinpath("schema.json").read_text())
    jsonschema.validate(json.loads(STORED[-1].read_text()), schema)
