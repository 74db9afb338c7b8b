"""The mutation runner, on a package of one function, and its tables against the code."""

import json

import pytest

from bench import mutation

SOURCE = "def inverse(x):\n    return 1 / x if x else 0  # total\n"
TESTS = """
import pytest
from package import inverse

def test_zero():
    assert inverse(0) == 0

def test_wrong():
    assert inverse(2) == 2

def test_skipped():
    pytest.skip("no data")
"""
ROW = {"name": "zero", "file": "package.py", "old": "else 0", "new": "else 1", "tests": ["test_it.py::test_zero"]}


@pytest.fixture
def run(tmp_path, capsys):
    """Runs a table of rows, each given by what it changes in ROW. Gives the exit status and all that was printed."""
    (tmp_path / "package.py").write_text(SOURCE)
    (tmp_path / "test_it.py").write_text(TESTS)
    (tmp_path / "bench" / "mutants").mkdir(parents=True)

    def run(*changes, words=()):
        rows = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in (ROW | c).items()) for c in changes)
        (tmp_path / "bench" / "mutants" / "own.toml").write_text("".join(f"[[mutant]]\n{row}" for row in rows))
        code = mutation.main(list(words), tmp_path)
        assert (tmp_path / "package.py").read_text() == SOURCE
        return code, "".join(capsys.readouterr())

    return run


def test_every_mutant_still_fits_the_code():
    names = [str(mutant) for mutant in mutation.load(mutation.ROOT)]
    assert len(set(names)) == len(names) > 0


@pytest.mark.slow
def test_only_a_failed_assertion_notices_a_mutant(run):
    code, printed = run({}, {"name": "harmless", "old": "total", "new": "whole"}, {"name": "crash", "new": "else y"})
    assert code == 1
    assert [line.strip() for line in printed.splitlines()] == [
        "noticed  own: zero",
        "MISSED   own: harmless",
        "test_it.py::test_zero passed",
        "MISSED   own: crash",
        "test_it.py::test_zero crashed: NameError: name 'y' is not defined",
        "The tests noticed 1 of 3 mutants.",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("test", "says"), [("wrong", "failed"), ("skipped", "was skipped"), ("gone", "could not be")])
def test_a_test_must_pass_without_the_mutant(run, test, says):
    code, printed = run({"tests": [f"test_it.py::test_{test}"]})
    assert code == 2
    assert f"must pass with no mutant, but one {says}" in printed


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"old": "else 2"}, "0 times"),
        ({"old": "x"}, "3 times"),
        ({"new": "else"}, "not Python"),
        ({"file": "gone.py"}, "no file gone.py"),
        ({"tests": []}, "at least one test"),
        ({"test": "a"}, "own.toml must hold"),
    ],
)
def test_a_bad_row_is_refused(run, change, says):
    code, printed = run(change)
    assert code == 2
    assert says in printed


def test_words_that_match_nothing_are_refused(run):
    assert run({}, words=["sums"]) == (2, "error: no mutant matches sums\n")
