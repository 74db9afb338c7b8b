"""What release 0.1.0 (commit d658d06) promised. Never make these files again, and never edit them.

project/       its copies of tests/listings/step.txt and of four examples
listings.json  its `check step.txt --k 1..64 --owners 1..16 --format json`, after the `break_step` edits below
python.json    the same for the four examples; in both reports, `directory` was then changed to /project
proofs.tar.xz  its `proofs export of-step step.txt`, and its export of the built-in model as of-model/
"""

import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A working folder with the release's sources and reports."""
    shutil.copytree(HERE / "project", tmp_path, dirs_exist_ok=True)
    for name in ("listings.json", "python.json", "proofs.tar.xz"):
        shutil.copy(HERE / name, tmp_path)
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def break_step(released):
    def edit():
        step = released / "step.txt"
        text = step.read_text().replace("(fill theirs per", "(fill theirs (naturalDivideUnchecked k owners)")
        step.write_text(text.replace("SamplesOf c u system me", "SamplesOf c u system 0"))

    return edit
