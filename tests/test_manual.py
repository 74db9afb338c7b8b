"""The examples in the README and on the pages about listings and proofs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dpverify as dv
from dpverify.listings.language import limits
from dpverify.listings.language.helpers import HELPERS
from dpverify.listings.suite import PROPERTIES

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["sh", "-ec", script], cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )


def prints_what_is_shown(session, folder):
    """Gives the exit code."""
    lines = session.splitlines(keepends=True)
    run = shell("".join(line[2:] for line in lines if line.startswith("$ ")), folder)
    shown = "".join(".*" if line == "...\n" else re.escape(line) for line in lines if not line.startswith("$ "))
    assert re.fullmatch(shown, run.stdout, re.DOTALL), run.stdout + run.stderr
    return run.returncode


def readme(language, marker):
    (block,) = (block for block in blocks("README.md", language) if marker in block)
    return block


def test_the_readmes_model_is_proved_with_fewer_layers(tmp_path):
    pytest.importorskip("torch")
    source = page("examples/llama.py")
    assert readme("python", "dv.module") in source
    (tmp_path / "llama.py").write_text(source.replace("LAYERS = 32\n", "LAYERS = 2\n"))
    run = shell("dpverify check llama.py --format json", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    results = json.loads(run.stdout)["results"]
    assert [(each["method"], each["scope"]) for each in results] == [("whole-tensor", {"dp": "2", "tp": "2"})] * 4


@pytest.mark.slow
def test_the_readmes_model_is_refuted_at_its_origin(tmp_path):
    pytest.importorskip("torch")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    assert prints_what_is_shown(readme("console", "faulty.py"), tmp_path) == 1


@pytest.mark.slow
def test_the_readmes_norm_is_refuted_and_then_proved(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "norm.py").write_text(readme("python", "# norm.py"))
    sessions = [session for session in blocks("README.md", "console") if "norm.py" in session]
    assert [prints_what_is_shown(session, tmp_path) for session in sessions] == [1, 0]


@pytest.mark.slow
@pytest.mark.lengthy
def test_the_tutorial_on_scripts(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "train.py").write_text(*blocks("docs/scripts.md", "python"))
    assert [prints_what_is_shown(session, tmp_path) for session in blocks("docs/scripts.md", "console")] == [1, 1, 0]


def test_the_readmes_listings():
    assert prints_what_is_shown(readme("console", "tests/listings"), ROOT) == 0


def test_the_readmes_layout(tmp_path):
    (tmp_path / "example.py").write_text(readme("python", "dv.partition"))
    assert shell("python example.py", tmp_path).returncode == 0


def test_ci_runs_the_readmes_commands():
    assert readme("sh", "pytest") in page(".ci/run")
    for marker in ("examples/train.py", "examples/llama.py", "--owners"):
        assert readme("sh", marker).rpartition("&& ")[2] in page(".ci/run")


def test_the_listing_on_the_listing_page(tmp_path):
    (tmp_path / "per.txt").write_text(*blocks("docs/listings.md", "lisp"))
    assert dv.check(tmp_path / "per.txt").ok


def test_the_commands_on_the_page_about_proofs(tmp_path):
    shutil.copytree(ROOT / "tests" / "listings", tmp_path / "listings")
    run = shell(*blocks("docs/proved.md", "sh"), tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "confirms all" in run.stdout


def test_every_helper_limit_and_property_is_described():
    assert [name for name in HELPERS if name[0].islower() and f"`{name}" not in page("docs/listings.md")] == []
    figures = [value for name, value in vars(limits).items() if name.isupper() and name != "PYTHON_FRAMES"]
    assert [value for value in figures if f"{value:,}" not in page("docs/listings.md")] == []
    assert [prop.name for prop in PROPERTIES if f"`{prop.name}`" not in page("docs/proved.md")] == []


def test_the_files_and_folders_that_the_architecture_names_exist():
    paths = [path for top in ("dpverify", "tests", "bench") for path in (ROOT / top).rglob("*")]
    names = re.findall(r"`([a-z_/0-9]+(?:/|\.py))`", page("docs/architecture.md"))
    assert names and [name for name in names if not any(path.match(name) for path in paths)] == []


def test_links_lead_somewhere():
    for file in (*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", file.read_text("utf-8")):
            assert (file.parent / target).exists(), f"{file.name}: {target}"
