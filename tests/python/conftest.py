import json
import subprocess
import sys
import textwrap

import pytest

import dpverify as dv


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    """Most checks here are so small that a second worker costs more than it saves."""
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file, which starts by importing dpverify, into a scratch working folder."""
    monkeypatch.chdir(tmp_path)

    def write(source, name="layout.py", header="import dpverify as dv\n"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(header + textwrap.dedent(source).lstrip("\n"))
        return name

    return write


@pytest.fixture(scope="session")
def check():
    """`dv.check`, with a verdict that does not depend on the machine's speed.

    A hunt has no time at all, or with `hunt=True` all that it needs: each property that gets there must then fail.
    """

    def check(target, hunt=False, **options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("dpverify.loading.decide.search._CORNER_SECONDS", -1)
            patch.setattr("dpverify.loading.decide.search._HUNT_SECONDS", 300 if hunt else -1)
            return dv.check(target, **{"timeout": 600, "jobs": 2, **options})

    return check


@pytest.fixture(scope="session")
def command():
    """Runs the real command line."""

    def command(*arguments, cwd=None):
        argv = [sys.executable, "-m", "dpverify", *map(str, arguments)]
        return subprocess.run(argv, capture_output=True, text=True, input="typed\n", cwd=cwd, timeout=600)

    return command


@pytest.fixture(scope="session")
def results(command):
    """The JSON results of `check`, by subject and property."""

    def results(*arguments):
        done = command("check", *arguments, "--format", "json")
        assert done.stderr == ""
        found = {}
        for result in json.loads(done.stdout)["results"]:
            found.setdefault(result["subject"], {})[result["property"]] = result
        return found

    return results
