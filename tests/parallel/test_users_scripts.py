"""The users' training scripts get their verdicts, with fewer layers where they have a flag for that."""

import importlib.util
import json
import shlex

import pytest

import dpverify as dv


@pytest.mark.slow
@pytest.mark.lengthy
def test_each_script_fails_just_the_expected_properties(shared):
    folder = shared / "python-cases" / "scripts"
    for words, failing in json.loads((folder / "expected.json").read_text()).items():
        if "hf_trainer" in words and not importlib.util.find_spec("accelerate"):
            continue
        smaller = "" if "public/" in words else "--layers 1"
        report = dv.check(f"torchrun --directory {shlex.quote(str(folder))} {words} {smaller}", timeout=200)
        assert [result.property for result in report.results if result.counterexample] == failing, words
        assert failing or report.ok, words
