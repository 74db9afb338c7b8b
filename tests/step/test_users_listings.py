"""The users' five listings, their traces, and every recorded edit of them."""

import json
import shutil

import pytest

import dpverify as dv
import dpverify.listings.witness.step
from dpverify.base.results import Verdict

PARTS = 7


def test_they_are_proved_for_all_sizes(shared):
    report = dv.check(shared / "listings", strict=True)
    assert {(r.verdict, r.scope["k"], r.scope["owners"]) for r in report.results} == {("proved", "1..", "1..")}


@pytest.mark.parametrize("own", [False, True])
def test_trace_gives_the_recorded_commands(shared, command, own):
    for case in json.loads((shared / "traces.json").read_text()):
        sizes = [f"--{n}={v}" if n in ("k", "owners") else f"--set={n}={v}" for n, v in case["sizes"].items()]
        code, printed = command("trace", case["routine"], *[shared / "listings"] * own, *sizes, "--format=json")
        assert (code, json.loads(printed)) == (0, case["commands"])


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_each_edit_gets_its_verdict(shared, tmp_path, part):
    for case in map(json.loads, (shared / "listing-edits.jsonl").read_text().splitlines()[part::PARTS]):
        folder = tmp_path / case["name"]
        folder.mkdir()
        for file in (shared / "listings").iterdir():
            shutil.copyfile(file, folder / file.name)
        if edit := case.get("edit"):
            text = (folder / edit["file"]).read_text()
            (folder / edit["file"]).write_text(text[: edit["start"]] + edit["new"] + text[edit["end"] :])
        for name, text in case.get("extra", {}).items():
            (folder / name).write_text(text)

        # A wrong edit must show in the routine that it is in. The benchmark checks every property of each.
        only = edit["file"].removesuffix(".txt") if edit and case["verdict"] == "refuted" else ()
        report = dv.check(folder, only=only)
        assert report.verdict == case["verdict"], case["name"]
        assert not [r for r in report.results if r.verdict is Verdict.UNDECIDED], case["name"]
        if known := case.get("fails_at"):
            examples = [r.counterexample for r in report.results if r.counterexample]
            first = min(examples, key=lambda e: (e.values["owners"], e.values["k"], not e.smallest))
            assert first.smallest, case["name"]
            assert (first.values["owners"], first.values["k"]) <= (known["owners"], known["k"]), case["name"]
        if case["name"].startswith("late-"):
            assert dv.check(folder, k="1..64").ok, case["name"]
