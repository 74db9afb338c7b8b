import pytest

from dpverify.base.errors import InputError
from dpverify.project import config

TABLE = """\
[project]
description = "café"

[tool.dpverify]
targets = ["shards.py::split", "listings", "some.module"]
k = "1..64"
owners = [2, 4, "8..16"]
timeout = 2.5
known-failures = ["split/covered"]
"""


@pytest.fixture
def laid_out(project):
    project.shards(bug=False)
    (project.root / "listings").mkdir()
    return project


SAVED = {
    **{encoding: TABLE.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")},
    "a quoted number": TABLE.replace("2.5", '"2.5"').encode(),
    "crlf": TABLE.replace("\n", "\r\n").encode(),
    "tabs": TABLE.replace(" = ", "\t=\t").encode(),
    "a spaced and quoted heading": TABLE.replace("[tool.dpverify]", '[ tool . "dpverify" ]').encode(),
    "a Windows path": TABLE.replace('"listings"', r"'.\listings'").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_table_is_read_however_it_was_saved(laid_out, form):
    (laid_out.root / "pyproject.toml").write_bytes(SAVED[form])
    found = config.load()
    assert found.targets == ("shards.py::split", "listings", "some.module")
    assert (str(found.k), str(found.owners), found.timeout) == ("1..64", "2,4,8..16", 2.5)
    assert found.known_failures == ("split/covered",)


def test_dotted_keys_under_a_distant_tool_heading_are_the_same_table(project):
    project.write("pyproject.toml", "[tool]\nother.setting = 'a long way off'\ndpverify.k = 7e9\n")
    assert str(config.load().k) == "7000000000"


def test_paths_start_at_the_file_wherever_we_run(laid_out, monkeypatch):
    laid_out.write("pyproject.toml", TABLE)
    laid_out.write("pkg/pyproject.toml", "[tool.other]\nthis is not even TOML")
    monkeypatch.chdir("pkg")
    assert config.load().targets == ("../shards.py::split", "../listings", "some.module")


def test_the_search_ends_at_the_repository(project, monkeypatch):
    project.configure("k = 3")
    (project.root / "inner" / ".git").mkdir(parents=True)
    monkeypatch.chdir("inner")
    assert config.load() == config.Config()


def test_the_command_line_overrides_the_table(project):
    project.configure("k = 3", "owners = 4", "timeout = 5", "jobs = 6")
    options = config.load().options(owners="1..2", jobs=1)
    assert (str(options.k), str(options.owners), options.timeout, options.jobs) == ("3", "1..2", 5, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('target = ["a"]', "unknown key 'target' in [tool.dpverify]; did you mean 'targets'?"),
        ("known_failures = []", "did you mean 'known-failures'?"),
        ("targets = []", "nothing to check"),
        ("targets = [1]", "must be a list of strings"),
        ('owners = "0..4"', "owners cannot be 0"),
        ('k = "9..1"', "is empty"),
        ("k = true", "cannot read 'True' as a range"),
        ("k = [1, 64]", 'write "1..64"'),
        ("k = 1..64", "not valid TOML"),
        ('timeout = "1m"', "must be a number of seconds"),
        ("timeout = nan", "must be a number of seconds"),
        ("jobs =\xa02", "which has a no-break space"),
        ("k = \u201c1..4\u201d", "which has a left double quotation mark"),
        ("jobs = 0", "1 or more"),
        ('strict = "no"', "true or false"),
    ],
)
def test_a_bad_line_is_named(project, line, cause):
    project.configure("# the gate", line)
    with pytest.raises(InputError) as refused:
        config.load()
    assert str(refused.value).startswith("pyproject.toml:3: ")
    assert cause in str(refused.value)


@pytest.mark.parametrize("heading", ["tool.dp-verify", "tool.DPVerify", "tools.dpverify", "dpverify", "tool.dpverfy"])
def test_a_misspelt_heading_does_not_let_the_built_in_model_pass_instead(project, heading):
    project.write("pyproject.toml", f"[{heading}]\ntargets = ['a.py']\n")
    with pytest.raises(InputError, match=r"pyproject.toml:1: .*did you mean \[tool.dpverify\]"):
        config.load()


def test_other_mentions_are_not_a_table(project):
    project.write(
        "pyproject.toml", "[project]\ndependencies = ['dpverify']\n[tool.verify]\n[tool.uv.sources.dpverify]\n"
    )
    assert config.load() == config.Config()
