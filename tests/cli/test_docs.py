"""The examples on the pages about commands, reports and CI."""

import json
import re
import shlex
import shutil
from importlib import resources

import pytest

from dpverify.cli import COMMANDS
from dpverify.project import config


@pytest.fixture
def page(checkout):
    return lambda name: (checkout / "docs" / name).read_text("utf-8")


def blocks(text, language):
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", ["commands.md", "reports.md"])
def test_the_commands_exit_as_shown(cli, checkout, page, monkeypatch, name):
    for slow in ("mutate", "proofs"):  # their arguments are read here; their own tests run them
        monkeypatch.setattr(f"dpverify.cli.{slow}.run", lambda _: 0)
    shutil.copytree(checkout / "examples", "examples")
    for line in "".join(blocks(page(name), "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert (program, cli(*arguments).status) == ("dpverify", int(line.endswith("# exit 1"))), line


def test_the_library_example(checkout, page, monkeypatch):
    monkeypatch.chdir(checkout)
    for block in blocks(page("commands.md"), "python"):
        exec(block, {})


@pytest.mark.slow
def test_the_settings_and_the_pytest_lines(project, page):
    (table,) = blocks(page("ci.md"), "toml")
    project.write("pyproject.toml", table.replace('"listings", ', ""))
    project.shards(bug=True, name="src/sharding.py")
    only_ours = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "dpverify.pytest_plugin"}
    assert config.load().known_failures == ("split/covered",)
    for line in "".join(blocks(page("ci.md"), "sh")).splitlines():
        status, out, _ = project.run(*shlex.split(line, comments=True), **only_ours)
        assert (status, "1 xfailed" in out) == (0, True), line


def test_every_command_and_option_of_check_is_described(cli, page):
    options = set(re.findall(r"--[a-z]+", cli("check", "--help").out))
    wanted = [*(f"## {command}\n" for command in COMMANDS), *(f"`{option}" for option in options)]
    assert [text for text in wanted if text not in page("commands.md")] == []


def test_every_key_of_the_json_report_is_described(page):
    schema = json.loads(resources.files("dpverify.report").joinpath("schema.json").read_text())
    parts = (schema, schema["$defs"]["result"], schema["$defs"]["counterexample"])
    assert [key for part in parts for key in part["properties"] if f"`{key}`" not in page("reports.md")] == []
