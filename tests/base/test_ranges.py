"""Ranges, workers and files."""

import os
import time

import pytest

from dpverify.base.errors import InputError
from dpverify.base.files import write_atomically
from dpverify.base.ranges import Range
from dpverify.base.workers import Stopped, run_tasks


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("8", "8"),
        ("1-64", "1..64"),
        ("1..", "1.."),
        ("8..16, 2,4", "2,4,8..16"),
        ("1..3,4,5..", "1.."),
        ("1_000_000", "1000000"),
        ("0..7e9", "0..7000000000"),
        ("1.5e3", "1500"),
        ("9007199254740993", "9007199254740993"),
    ],
)
def test_ranges(text, meaning):
    assert str(Range.parse(text, "k")) == meaning


@pytest.mark.parametrize("text", ["", "5..1", "-1", "1-", "1,,2", "1.5", "1.55e1", "many", "..4"])
def test_bad_ranges(text):
    with pytest.raises(InputError, match="^k: "):
        Range.parse(text, "k")


def test_a_task_that_overruns_dies_or_raises_gives_no_result_and_the_rest_go_on():
    tasks = [lambda: time.sleep(600), lambda: os._exit(0), lambda: 1 / 0, lambda: "done"]
    slow, dead, broken, fine = run_tasks(tasks, jobs=1, timeout=2)
    assert slow == Stopped("stopped after 2 s", timed_out=True)
    assert "died" in dead.reason
    assert "ZeroDivisionError" in broken.reason
    assert fine == "done"


def test_no_worker_outlives_its_tasks():
    for pid in run_tasks([os.getpid] * 4, jobs=2, timeout=60):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report"
    path.write_text("old")
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(str(path), "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
