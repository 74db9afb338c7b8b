"""The release's public names, arguments, commands, flags and exit codes."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import dpverify as dv
from dpverify.api import Gate

NAMES = ["InputError", "Report", "Verdict", "check", "mean", "optimizer", "partition"]
SOLVING = "--strict --k 1..3 --owners 1..2 --timeout 600 --jobs 1"


def case(name, line, status, shown, *marks):
    return pytest.param(line, status, shown, id=name, marks=marks)


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name(name):
    assert name in dv.__all__ and name in dir(dv)
    assert getattr(dv, name).__name__ == name


def test_the_verdicts_are_strings():
    assert {"REFUTED": "refuted", "UNDECIDED": "undecided", "PROVED": "proved", "VACUOUS": "vacuous"}.items() <= {
        verdict.name: verdict for verdict in dv.Verdict
    }.items()


def test_check_and_its_report(released):
    report = dv.check(
        target=[Path("blocks.py")], k="1..64", owners=[1, 2], only="faulty/covered", timeout=600, jobs=1, strict=True
    )
    assert isinstance(report, dv.Report) and not report and not report.ok
    assert (report.verdict, report.exit_code, report.k, report.owners) == ("refuted", 1, "1..64", "1..2")
    assert (report.targets, report.strict, report.warnings, report.mended) == (("blocks.py",), True, (), ())
    assert (report.known_failures, report.config_file, report.directory) == (frozenset(), None, os.getcwd())
    (result,) = report.results
    assert "blocks.py" in report.description and not report.excuses(result)
    assert (result.subject, result.property, result.file, result.line) == ("faulty", "covered", "blocks.py", 7)
    found = result.counterexample
    assert (found.values, found.file, found.replayed, found.smallest) == (
        {"k": 1, "owners": 2},
        "blocks.py",
        True,
        True,
    )
    attributes = [
        (result, "verdict claim method scope assumptions preconditions reason notes seconds"),
        (found, "line file_line message cell expected found layout commands call data"),
    ]
    assert [name for owner, names in attributes for name in names.split() if not hasattr(owner, name)] == []


def test_bad_input_raises_an_error_with_its_place(released):
    with pytest.raises(dv.InputError) as raised:
        dv.check("missing.py")
    assert (raised.value.file, raised.value.line, str(raised.value)) == (
        "missing.py",
        None,
        f"missing.py: {raised.value.cause}",
    )


EVERY_KEYWORD = """
import dpverify as dv

@dv.partition(
    k="1..4", owners=range(1, 3), over={"batch": "1..2"}, requires=lambda k, owners: k % owners == 0,
    allow_repeats=False, must_cover=lambda k: range(k), equal_lengths=True, balanced=True, non_empty=True,
    gather=lambda shards, k: [c for shard in shards for c in shard],
)
def blocks(k, owners, rank, batch):
    return range(rank * k // owners, (rank + 1) * k // owners)

@dv.partition(k=5, owners=2, allow_repeats=True, allow_remainder=True)
def loose(k, owners, rank):
    return range(k - k % owners)

@dv.mean(k=None, owners="1..2", over={"microbatches": "1..2"}, requires=lambda owners: owners > 0)
def loss(sums, counts):
    return sum(map(sum, sums)) / sum(map(sum, counts))

@dv.optimizer(k="1..3", owners="1..2", state=1, shared=1)
def momentum(params, state, shared, means, rate):
    state = 0.9 * state + means
    return params - rate * state[0], state, shared + 1
"""


def test_every_keyword_of_the_decorators(released):
    Path("keywords.py").write_text(EVERY_KEYWORD)
    report = dv.check("keywords.py", timeout=600, jobs=1)
    proved = {f"{result.subject}/{result.property}" for result in report.results if result.verdict == "proved"}
    of_blocks = "no-error in-bounds covered exclusive equal-lengths balanced non-empty round-trip"
    wanted = {*(f"blocks/{name}" for name in of_blocks.split()), "loose/covered", "loss/total-mass"}
    assert report.ok and wanted | {"momentum/coordinate-wise"} <= proved


@pytest.mark.parametrize(
    ("line", "status", "shown"),
    [
        case("version", "--version", 0, f"dpverify {dv.__version__}"),
        case("help", "--help", 0, "crosscheck"),
        case("help of a command", "help check", 0, "--report FORMAT=FILE"),
        case("proved", f"check blocks.py::mended {SOLVING} --only mended/covered", 0, "Proved"),
        case("refuted", "check blocks.py::faulty --only */covered", 1, "k=1, owners=2"),
        case("bad input", "check missing.py", 2, "missing.py: no such file"),
        case("bad usage", "check --colour", 2, "unknown argument"),
        case("trace", "trace dpoProject step.txt --strict --k 3 --owners 2 --set g=1 --format json", 0, '"op"'),
        case(
            "run",
            "run step.txt --strict --k 5 --owners 2 --steps 1 --optimizer sgd --seed 3 --set g=1 --backend numpy "
            "--timeout 600",
            0,
            "bit for bit",
        ),
        case("replay", "replay listings.json --timeout 600", 0, "All are mended"),
        case("crosscheck", f"crosscheck step.txt {SOLVING} --examples 2 --seed 1", 0, "No disagree", pytest.mark.slow),
        case("mutate", f"mutate step.txt {SOLVING} --only dpoMeans --format json", 0, '"edits"', pytest.mark.slow),
    ],
)
def test_a_command_and_its_flags(released, command, line, status, shown):
    found, output = command(*line.split())
    assert (found, shown in output) == (status, True), output


@pytest.mark.slow
def test_the_flags_of_proofs(released, command):
    for action in ("export", "verify"):
        status, output = command("proofs", action, "out", "step.txt", *SOLVING.split())
        assert status == 0, output


def test_every_format_and_setting(released, command):
    settings = 'targets = ["blocks.py::faulty"]\nk = "1..4"\nowners = "1..2"\ntimeout = 600\njobs = 1\nstrict = true'
    Path("pyproject.toml").write_text(f'[tool.dpverify]\n{settings}\nknown-failures = ["faulty/covered"]\n')
    formats = ["text", "junit", "sarif", "github", "markdown", "html"]
    reports = [f"--report={name}=out.{name}" for name in formats]
    assert command("check", "--format", "json", "--output", "out.json", *reports)[0] == 0
    assert [name for name in formats if "covered" not in Path(f"out.{name}").read_text()] == []
    assert json.loads(Path("out.json").read_text())["format"] == 1


def test_undecided_is_exit_3(released, command):
    Path("dies.py").write_text(
        "import os, dpverify as dv\n\n@dv.partition\ndef shard(k, owners, rank):\n    os._exit(0)\n"
    )
    assert command("check", "dies.py", "--k", 1, "--owners", 1, "--only", "*/covered")[0] == 3


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        pytest.param(lambda: 1 / 0, 4, id="a bug"),
        pytest.param(lambda: signal.default_int_handler(signal.SIGINT, None), 130, id="Ctrl-C"),
        pytest.param(lambda: signal.raise_signal(signal.SIGTERM), 143, id="SIGTERM"),
    ],
)
def test_the_exit_codes_without_a_verdict(released, command, monkeypatch, mishap, status):
    monkeypatch.setattr(Gate, "check", lambda *_, **__: mishap())
    assert command("check")[0] == status


def test_the_module_and_the_pytest_options(released):
    options = "-q -p dpverify.pytest_plugin --dpverify --dpverify-k 1..4 --dpverify-owners 1 -m dpverify blocks.py"
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    for line, shown in [("dpverify --version", "dpverify "), (f"pytest {options}", "9 passed")]:
        done = subprocess.run([sys.executable, "-m", *line.split()], env=environment, capture_output=True, text=True)
        assert (done.returncode, shown in done.stdout) == (0, True), done.stdout + done.stderr
