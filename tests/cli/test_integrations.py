"""The pytest plugin, the hook, the action and the GitLab job, each red on a layout bug and green on its fix."""

import json
import re
import shutil
import sys

import pytest

yaml = pytest.importorskip("yaml")


@pytest.fixture
def gated(project):
    project.configure('targets = ["shards.py"]', "[tool.pytest.ini_options]", 'testpaths = ["tests"]')
    project.write("tests/test_own.py", "def test_own():\n    assert 1 + 1 == 2\n")
    project.shards(bug=True)
    return project


def run_pytest(project, *arguments):
    plugins = ("-p", "dpverify.pytest_plugin")
    return project.run(sys.executable, "-m", "pytest", "-q", *plugins, *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def test_the_plugin_is_installed_and_off_unless_asked_for(gated):
    assert "1 passed" in gated.run(sys.executable, "-m", "pytest", "-q", "--dpverify-k=3").out


def test_the_plugin(gated):
    status, out, _ = run_pytest(gated, "--dpverify")
    assert status == 1
    assert "1 failed, 4 passed" in out
    assert "FAILED pyproject.toml::split/covered" in out
    assert "k=1, owners=2" in out
    assert "1 passed" in run_pytest(gated, "--dpverify", "--dpverify-owners=1", "pyproject.toml::split/covered").out
    gated.shards(bug=False)
    assert "4 passed, 1 deselected" in run_pytest(gated, "--dpverify", "-m", "dpverify").out


def test_the_plugin_finds_declarations_without_a_table(project):
    project.write("test_own.py", "import dpverify\n\ndef test_own():\n    assert dpverify.partition\n")
    status, _, err = run_pytest(project, "--dpverify")
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "nothing to check" in err
    project.shards(bug=True, name="src/shards.py")
    status, out, _ = run_pytest(project, "--dpverify")
    assert "1 failed, 4 passed" in out
    assert "FAILED src/shards.py::split/covered" in out


def test_the_plugin_and_known_failures(project):
    project.configure('targets = ["shards.py"]', 'known-failures = ["split/covered"]')
    project.shards(bug=True)
    assert "3 passed, 1 xfailed" in run_pytest(project, "--dpverify").out
    project.shards(bug=False)
    out = run_pytest(project, "--dpverify").out
    assert "1 failed, 3 passed" in out
    assert "remove it from known-failures" in out


def test_the_plugin_reports_a_target_that_does_not_load(gated):
    gated.write("shards.py", "import dpverify\nimport no_such_module\n")
    status, out, _ = run_pytest(gated, "--dpverify")
    assert status == pytest.ExitCode.INTERRUPTED
    assert "no_such_module" in out


@pytest.mark.slow
@pytest.mark.parametrize("table", [True, False], ids=["with targets", "without"])
def test_last_failed_reruns_what_failed(project, table):
    project.configure(*['targets = ["shards.py"]'] * table)
    project.write("test_own.py", "def test_own():\n    assert 1 + 1 == 3\n")
    project.shards(bug=True)
    assert "2 failed, 3 passed" in run_pytest(project, "--dpverify").out
    project.shards(bug=False)
    assert "1 failed, 1 passed" in run_pytest(project, "--dpverify", "--lf").out
    status, out, _ = run_pytest(project, "--dpverify", "--lf")  # only the ordinary test is left
    assert (status, out.splitlines()[-1].startswith("1 failed in")) == (1, True)


COUNTS_CHECKS = """
from dpverify.api import Gate

def counted(self, check=Gate.check):
    with open("checks", "a") as log:
        log.write("once\\n")
    return check(self)

Gate.check = counted
"""


@pytest.mark.slow
def test_under_xdist_each_property_is_proved_once(gated):
    pytest.importorskip("xdist")
    gated.write("conftest.py", COUNTS_CHECKS)
    out = run_pytest(gated, "--dpverify", "-p", "xdist.plugin", "-n", "2", "--dist", "each").out
    assert "2 failed, 8 passed" in out
    assert (gated.root / "checks").read_text() == "once\n"


@pytest.mark.slow
def test_under_xdist_nothing_to_check_is_a_usage_error(project):
    pytest.importorskip("xdist")
    project.write("test_own.py", "def test_own():\n    assert 1 + 1 == 2\n")
    status, out, err = run_pytest(project, "--dpverify", "-p", "xdist.plugin", "-n", "2")
    assert (status, err.count("nothing to check"), "INTERNALERROR" in out + err) == (4, 1, False)


@pytest.mark.slow
def test_the_hook(gated, checkout, tmp_path_factory):
    """As published, but run from this environment, so that nothing is downloaded."""
    pytest.importorskip("pre_commit")
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    (hook,) = yaml.safe_load((checkout / ".pre-commit-hooks.yaml").read_text())
    repos = [{"repo": "local", "hooks": [{**hook, "language": "system"}]}]
    gated.write(".pre-commit-config.yaml", yaml.safe_dump({"repos": repos}))
    gated.write(".gitignore", "__pycache__/\n")
    assert gated.run("git", "init").status == gated.run("git", "add", ".").status == 0
    command, home = (sys.executable, "-m", "pre_commit", "run", "--all-files"), str(tmp_path_factory.mktemp("hooks"))
    status, out, _ = gated.run(*command, PRE_COMMIT_HOME=home)
    assert status == 1
    assert "k=1, owners=2" in out
    on_checkout = gated.run(*command, "--hook-stage", "post-checkout", PRE_COMMIT_HOME=home)
    assert on_checkout == (0, "", "")
    gated.shards(bug=False)
    assert gated.run(*command, PRE_COMMIT_HOME=home).status == 0
    gated.configure()
    assert "built-in" in gated.run(*command, PRE_COMMIT_HOME=home).out


def test_the_action(gated, checkout):
    step = yaml.safe_load((checkout / "action.yml").read_text())["runs"]["steps"][-1]
    runner = {"RUNNER_TEMP": str(gated.root), "GITHUB_OUTPUT": "outputs", "GITHUB_STEP_SUMMARY": "summary.md"}

    def act(**inputs):
        given = dict.fromkeys(step["env"], "") | inputs
        return gated.run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], **runner, **given)

    gated.write("select.py", "raise SystemExit(0)")
    status, out, _ = act()
    assert status == 1
    assert out.startswith("::error file=shards.py,line=")
    assert (gated.root / "summary.md").read_text().startswith("## dpverify: refuted")
    reports = gated.root / (gated.root / "outputs").read_text().strip().removeprefix("reports=")
    assert {file.name for file in reports.iterdir()} == {"report.html", "report.json", "report.sarif", "junit.xml"}
    assert json.loads((reports / "report.json").read_text())["strict"]
    gated.shards(bug=False, name="a $(folder)/mended.py")
    status, out, _ = act(INPUT_TARGETS="\na $(folder)/mended.py\n", INPUT_K="1..64, 100", INPUT_OWNERS="2")
    assert status == 0
    assert "for k 1..64,100, owners 2" in out


def test_the_gitlab_job(gated, checkout):
    blocks = re.findall(r"```yaml\n(.*?)```", (checkout / "docs" / "ci.md").read_text(), re.DOTALL)
    (job,) = (page["dpverify"] for page in map(yaml.safe_load, blocks) if "dpverify" in page)
    (script,) = job["script"]
    assert "--strict" in script
    assert gated.run("sh", "-c", script).status == 1
    assert "<failure" in (gated.root / job["artifacts"]["reports"]["junit"]).read_text()
    assert all((gated.root / path).is_file() for path in job["artifacts"]["paths"])
    gated.shards(bug=False)
    assert gated.run("sh", "-c", script).status == 0


def test_a_folder_of_listings_may_hold_python_that_declares_nothing(project):
    project.write(
        "code/word.txt", "def dpoPerOwner = (lambda unrestricted k : Nat . (lambda unrestricted n : Nat . 0))"
    )
    project.write("code/test_own.py", "import dpverify\n\ndef test_own():\n    assert dpverify.check\n")
    out = run_pytest(project, "--dpverify", "code", "-k", "test_own or slots-one-to-one").out
    assert "1 failed, 1 passed" in out
    assert "FAILED code::ownership/slots-one-to-one" in out
