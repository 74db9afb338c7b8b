import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.lengthy
def test_the_tutorial_prints_what_it_shows(tmp_path):
    for language, text in blocks("tutorial.md"):
        first, *shown = text.splitlines()
        if language == "python":
            (tmp_path / first.removeprefix("# ")).write_text(text)
            continue
        argv = [sys.executable, "-m", *shlex.split(first.removeprefix("$ "))]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        status = 1 if re.search("refuted|breaks", text) else 3 if "undecided" in text else 0
        assert done.returncode == status, done.stdout + done.stderr
        printed = iter(done.stdout.splitlines())
        assert [line for line in shown if line != "..." and line not in printed] == [], done.stdout


def test_the_api_page_runs(tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n\n".join(text for _, text in blocks("python.md")))
    assert runpy.run_path(str(script))["report"].ok


@pytest.mark.slow
@pytest.mark.lengthy
def test_each_example_is_refuted_and_its_fix_proved(check):
    needs_torch = re.compile("^(import|from) torch", re.MULTILINE).search
    files = sorted(path for path in (ROOT / "examples").glob("*.py") if not needs_torch(path.read_text()))
    results = check(files, only=["*.mended", "*.faulty/co*", "*.faulty/total-mass"]).results
    assert {result.subject: result.counterexample.values for result in results if result.counterexample} == {
        "aligned_buckets.faulty": {"k": 4, "owners": 3, "align": 4},
        "blocks.faulty": {"k": 1, "owners": 2},
        "evaluation_loss.faulty": {"owners": 2, "microbatches": 1},
        "int32_offsets.faulty": {"k": 2**30, "owners": 2},
        "trust_ratio.faulty": {"k": 2, "owners": 2},
    }
    assert {result.verdict for result in results if result.subject.endswith("mended")} == {"proved"}
