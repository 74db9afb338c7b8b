"""The command as a process: terminals, pipes, locales and signals."""

import contextlib
import os
import pty
import select
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from dpverify import __version__
from dpverify.cli import COMMANDS, check

COMMAND = [sys.executable, "-m", "dpverify"]

STUCK = """\
import os, time
import dpverify as dv

@dv.partition
def stuck(k, owners, rank):
    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
    time.sleep(100)
"""

SLOW = """\
import time
from dpverify.cli import terminal

with terminal.progress("counting [slowly]") as update:
    update(0, 3)
    time.sleep({pause})
    update(1, 3)
"""


def on_terminal(command, **environment):
    """All that the command writes to a terminal."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        seen = b""
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO
            while chunk := os.read(ours, 65536):
                seen += chunk
    os.close(ours)
    return seen.decode()


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_version(cli):
    assert cli("--version") == (0, f"dpverify {__version__}\n", "")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples(cli, command):
    status, out, _ = cli(*command.split(), "--help")
    assert status == 0
    assert f"dpverify {command}" in out.partition("example")[2]


def test_colour_only_on_a_terminal_that_wants_it(project):
    project.shards(bug=True)
    assert "\x1b[1;31mrefuted" in on_terminal([*COMMAND, "check", "shards.py"])
    assert "mrefuted" not in on_terminal([*COMMAND, "check", "shards.py"], NO_COLOR="1")
    assert "\x1b" not in "".join(project.dpverify("check", "shards.py")[1:])


@pytest.mark.slow
def test_progress_only_on_a_terminal_and_for_long_work(project):
    assert "counting [slowly]" in on_terminal([sys.executable, "-c", SLOW.format(pause=0.8)])
    assert project.run(sys.executable, "-c", SLOW.format(pause=0.8)) == (0, "", "")


@pytest.mark.parametrize(
    ("arguments", "status"), [(["check", "shards.py"], 1), (["--help"], 0)], ids=["refuted", "help"]
)
def test_a_closed_pipe_keeps_the_verdict(project, arguments, status):
    project.shards(bug=True)
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (status, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_not_a_pass(project):
    project.shards(bug=False)
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "check", "shards.py"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "dpverify: error: cannot write to standard output: No space left on device\n"


def test_an_ascii_locale(project):
    project.shards(bug=True, name="größe/shards.py")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    status, out, err = project.dpverify("check", "größe/shards.py", "--report", "html=r.html", **ascii_only)
    assert (status, err) == (1, "")
    assert out.isascii()
    assert "split/covered" in out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_process_and_the_older_report(project, number):
    project.write("stuck.py", STUCK)
    project.write("report.json", "the older report")
    pids = project.root / "pids"
    with subprocess.Popen(
        [*COMMAND, "check", "stuck.py", "--format", "json", "--output", "report.json"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    ) as process:
        while process.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.02)
        process.send_signal(number)
        assert process.communicate(timeout=60)[1] == "dpverify: interrupted\n"
    assert process.returncode == 128 + number
    assert not any(alive(int(pid)) for pid in pids.read_text().split())
    assert (project.root / "report.json").read_text() == "the older report"
    assert not list(project.root.glob(".dpverify*"))


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL], ids=["SIGHUP", "SIGKILL"])
def test_a_killed_run_leaves_no_process(project, number):
    os.mkfifo("pids")  # a worker holds it open, so it reaches its end only when the worker does
    project.write(
        "stuck.py", STUCK.replace("pids)\n    time.sleep(100)", "pids, flush=True)\n        time.sleep(1000)")
    )
    hears_sighup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    arguments = ["check", "stuck.py", "--jobs", "1", "--timeout", "1000"]
    with subprocess.Popen([*COMMAND, *arguments], preexec_fn=hears_sighup) as process, open("pids") as pids:
        assert alive(int(pids.readline()))
        process.send_signal(number)
        assert select.select([pids], [], [], 100)[0] and pids.read() == ""


def test_an_interrupt_while_writing_leaves_the_older_report(cli, project, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    project.write("report.txt", "the older report")
    monkeypatch.setattr(os, "replace", interrupt)
    assert cli("check", "--only", "ownership", "--output", "report.txt").status == 130
    assert sorted(os.listdir()) == [".git", "report.txt"]
    assert (project.root / "report.txt").read_text() == "the older report"


@pytest.mark.parametrize(
    "error", [KeyError("k"), SystemExit(0), SystemExit(1)], ids=["an exception", "exit 0", "exit 1"]
)
def test_a_bug_of_ours_is_never_a_verdict(cli, monkeypatch, error):
    def fail(_):
        raise error

    monkeypatch.setattr(check, "run", fail)
    status, _, err = cli("check")
    assert status == 4
    assert "internal error" in err


def test_a_green_check_imports_nothing_that_it_does_not_use(project):
    status, _, err = project.run(sys.executable, "-X", "importtime", "-m", "dpverify", "check", "--only", "dpo[PM]*")
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert status == 0
    assert "dpverify.report.text" in imported
    assert not imported & {"numpy", "hypothesis", "rich", "jinja2", "pytest", "xml", "tomllib", "dpverify.loading"}
