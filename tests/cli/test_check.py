import json
import re
import sys

import pytest

import dpverify as dv
from dpverify.api import Gate
from dpverify.project.config import Config
from dpverify.report import FORMATS

OWNERSHIP = ("check", "--only", "ownership")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a command"),
        ("chek", "did you mean `dpverify check`?"),
        ("check --owner 3", "did you mean --owners?"),
        ("check --k 9..1", "the range 9..1 is empty"),
        ("check --owners 0..4", "owners cannot be 0"),
        ("check --timeout 0", "timeout must be a number of seconds above 0"),
        ("check --jobs 0", "jobs must be a whole number"),
        ("check --only dpoProjekt", "matches no subject/property; the nearest is dpoProject"),
        ("check --format htm", "the nearest is html"),
        ("check --report html", "--report takes FORMAT=FILE"),
        ("check --report html=", "file name is empty"),
        ("check --report html=a --report json=./a", "it is where the html report goes"),
        ("check --output nowhere/a.txt", "nowhere/a.txt: cannot write it: there is no such directory"),
        ("check --output empty", "empty: cannot write it: it is a folder"),
        (f"check --only ownership --output {'x' * 300}", "cannot write it: File name too long"),
        ("check shards.py --output shards.py", "it is a target"),
        ("check shard.py", "shard.py: no such file, folder or importable module; did you mean shards.py?"),
        ("check routines", "routines: no such file"),
        ("check empty", "empty: nothing to check"),
        ("check --strict", "built-in"),
        ("trace dpoProject shards.py --k 1 --owners 1", "only `check` and `proofs` read Python"),
        ("trace dpoProject --k 1 --owners 1 --set rol=0", "the nearest is role"),
        ("trace dpoProject --k 1 --owners 1 --set role=-1", "one whole number"),
        ("replay shards.py", "shards.py:1: not JSON"),
        ("replay gone.json", "gone.json: cannot read it"),
    ],
)
def test_bad_usage_is_one_message(cli, project, arguments, message):
    project.shards(bug=False)
    (project.root / "empty").mkdir()
    status, out, err = cli(*arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_range_that_nothing_speaks_of_is_not_a_pass(cli, project):
    project.write("few.py", "import dpverify as dv\n@dv.partition(k='1..4')\ndef few(k, owners, rank): return []\n")
    status, _, err = cli("check", "few.py", "--k", "9..")
    assert status == 2
    assert err.count("\n") == 1


def test_targets_may_stand_on_both_sides_of_options(cli, project):
    project.shards(bug=False, name="a.py")
    project.shards(bug=True, name="b.py")
    assert cli("check", "a.py", "--k", "1..4", "b.py", "--owners", "2").status == 1


def test_one_run_writes_every_format(cli, project):
    status, out, _ = cli(*OWNERSHIP, *(f"--report={name}=report.{name}" for name in FORMATS))
    assert status == 0
    assert out.startswith("Checked the built-in model")
    assert out == (project.root / "report.text").read_text()
    assert all("owned-exactly-once" in (project.root / f"report.{name}").read_text() for name in FORMATS)


def test_with_output_the_verdict_goes_to_standard_error(cli, project):
    status, out, err = cli(*OWNERSHIP, "--format", "json", "--output", "r.json")
    assert (status, out) == (0, "")
    assert re.fullmatch(r"dpverify: proved: \d+ properties hold; wrote r.json\n", err)
    assert json.loads((project.root / "r.json").read_text())["verdict"] == "proved"


def test_json_is_the_same_each_run_but_for_the_seconds(project):
    project.shards(bug=True)
    first, second = (
        re.sub(
            r'"seconds": [\d.]+',
            '"seconds": 0',
            project.dpverify("check", "shards.py", "--format=json", PYTHONHASHSEED=seed).out,
        )
        for seed in "12"
    )
    assert first == second
    (refuted,) = (result for result in json.loads(first)["results"] if "counterexample" in result)
    assert refuted["counterexample"]["values"] == {"k": 1, "owners": 2}


@pytest.mark.parametrize("first", [1, 10**12])
def test_the_map_is_of_the_sizes_asked_for_and_around_the_fault(first, monkeypatch):
    monkeypatch.setattr("dpverify.loading.decide.dispatch._SURVEY_SECONDS", 60)

    @dv.partition
    def short(k, owners, rank):
        return range(rank, k - (k == first + 2 and owners == 3), owners)

    options = Config().options(k=f"{first}..{first + 3}", owners="2..3", only="*/covered")
    (survey,) = Gate([short], options).check(surveys=True).surveys.values()
    assert (survey.k, survey.owners) == (tuple(range(first, first + 4)), (2, 3))
    assert survey.fails == ((False,) * 4, (False, False, True, False))


def test_a_bare_check_is_the_gate(cli, project):
    project.configure('targets = ["src/shards.py"]', 'owners = "3..8"')
    project.shards(bug=True, name="src/shards.py")
    status, out, _ = cli("check")
    assert status == 1
    assert "src/shards.py" in out.splitlines()[0]
    assert "k=1, owners=3" in out
    assert cli("check", "--owners", "1").status == 0


def test_a_known_failure_is_shown_and_must_be_removed_once_it_holds(cli, project):
    project.configure('targets = ["shards.py"]', 'known-failures = ["split/covered"]')
    project.shards(bug=True)
    status, out, _ = cli("check")
    assert status == 0
    assert "k=1, owners=2 (known failure)" in out
    project.shards(bug=False)
    status, out, _ = cli("check")
    assert status == 1
    assert "split/covered holds now: remove it from known-failures" in out
    assert cli("check", "--only", "split/exclusive").status == 0


def test_a_known_failure_is_not_mended_by_looking_away_from_it(cli, project):
    project.configure('targets = ["shards.py"]', 'owners = "1..8"', 'known-failures = ["split/*"]')
    project.shards(bug=True)
    assert cli("check", "--owners", "1").status == 0
    assert cli("check", "--only", "split/exclusive").status == 0


def test_a_known_failure_must_name_something(cli, project):
    project.configure('known-failures = ["ownership/owned-once"]')
    status, _, err = cli("check")
    assert status == 2
    assert "the nearest is ownership/owned-exactly-once" in err


def test_replay_follows_the_source(cli, project, monkeypatch, tmp_path_factory):
    project.shards(bug=True)
    assert cli("check", "shards.py", "--report", "json=r.json").status == 1
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    report = str(project.root / "r.json")
    status, out, _ = cli("replay", report)
    assert status == 1
    assert "still fails  split/covered at k=1, owners=2" in out
    project.shards(bug=False)
    status, out, _ = cli("replay", report)
    assert status == 0
    assert "mended       split/covered" in out
    project.write("shards.py", (project.root / "shards.py").read_text().replace("def split", "def renamed"))
    status, _, err = cli("replay", report)
    assert status == 2
    assert "no longer declare split/covered" in err


def test_replay_never_falls_back_on_the_built_in_model(cli, project):
    example = {"values": {"k": 1, "owners": 2}, "file": "a.txt", "line": 1, "message": "m", "replayed": True}
    result = {"subject": "dpoProject", "property": "padding-zero", "verdict": "refuted", "counterexample": example}
    project.write("r.json", json.dumps({"format": 1, "verdict": "refuted", "results": [result]}))
    status, _, err = cli("replay", "r.json")
    assert status == 2
    assert "does not record its targets" in err


def test_the_library_call():
    @dv.partition
    def halves(k, owners, rank):
        return range(rank, k, 2)

    assert dv.check(halves, k=range(1, 65), owners=2).ok
    report = dv.check([halves], k="1..64", owners="1..16", only="halves/covered")
    assert (report.ok, bool(report), report.verdict) == (False, False, "refuted")
    assert report.results[0].counterexample.values == {"k": 2, "owners": 1}
    assert "halves/covered at k=2, owners=1" in repr(report)


@pytest.mark.parametrize(
    ("target", "cause"),
    [([], "is empty"), (3, "not 3"), ("", "empty string")],
    ids=["an empty list", "a number", "an empty string"],
)
def test_the_library_refuses_what_is_no_target(target, cause):
    with pytest.raises(dv.InputError, match=cause):
        dv.check(target)


def test_importing_loads_neither_z3_nor_numpy(project):
    code = "import sys, dpverify as dv, dpverify.pytest_plugin; dv.partition, dv.check; print(*sys.modules)"
    loaded = project.run(sys.executable, "-c", code).out.split()
    assert "dpverify.api" in loaded
    assert not {"z3", "numpy"} & set(loaded)
