"""The survey's harness, on small wrappers that need no framework, and the files that its page is made from."""

import ast
import re

import pytest

pytest.importorskip("psutil")

from bench.survey import page, running

WRAPPERS = '''
import dpverify as dv

@dv.partition(requires=lambda k, owners: k % owners == 0)
def even(k, owners, rank):
    """Blocks, where k | owners."""
    return range(rank * (k // owners), (rank + 1) * (k // owners))

@dv.forall
def seen(k):
    """It is not 7."""
    return k != 7

@dv.forall
def unseen(k):
    """It is not 8."""
    return k != 8

@dv.forall(k="1..1e18")
def rounded(k):
    """Floats are exact."""
    return int(k / 1) > 0
'''


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "HERE", tmp_path)
    monkeypatch.setattr(page, "ROOT", tmp_path)
    (tmp_path / "confirm").mkdir()
    return tmp_path


@pytest.mark.slow
def test_the_page_gives_each_verdict_and_only_the_confirmations_that_ran(folder):
    (folder / "for_numpy.py").write_text(WRAPPERS)
    (folder / "confirm" / "seen.py").write_text('"""The cause."""\nprint("it is 7")')
    (folder / "confirm" / "unseen.py").write_text('"""No cause."""\nassert False')
    wrappers = running.check(folder / "for_numpy.py", ())
    text = page.part(wrappers, {wrapper.name: running.confirm(wrapper) for wrapper in wrappers})
    table, seen, unseen, undecided = text.split("### ")
    assert "1 are proved, 2 refuted and 1 undecided" in table
    assert r"| Blocks, where k \| owners. | proved | k 1.., owners 1..; where `k % owners == 0` |" in table
    assert "| refuted | fails at k=7 |" in table
    assert "| undecided | k 1..2<sup>53</sup>−1 |" in table
    assert "The cause." in seen and "it is 7" in seen and page.UNCONFIRMED not in seen
    assert page.UNCONFIRMED in unseen
    assert "`rounded`" in undecided


@pytest.mark.parametrize(
    ("name", "message"),
    [
        pytest.param("for_no_such_framework.py", "no-such-framework is not installed", id="not-installed"),
        pytest.param("for_numpy.py", "cannot import", id="import-fails"),
    ],
)
def test_a_file_that_cannot_be_checked_is_an_error(folder, name, message):
    (folder / name).write_text("import dpverify\nraise ImportError")
    with pytest.raises(running.Failed, match=message):
        running.check(folder / name, ())


def test_a_kept_report_is_used_again(folder):
    file = folder / "for_numpy.py"
    file.write_text("import dpverify as dv\n@dv.forall\ndef positive(k): return k > 0")
    (first,) = running.check(file, (), folder)
    assert first.verdict == "proved" and running.check(file, ("--no-such-flag",), folder) == [first]


def test_each_wrapper_has_a_pinned_package_and_a_row_on_the_page():
    pins = dict(re.findall(r"([\w-]+)==(\S+)", (running.HERE / "requirements.txt").read_text()))
    rows = {
        f"| {package} {pins[package]} | [`{name}`]"
        for file in running.HERE.glob("*/for_*.py")
        for package in [running.package_of(file)]
        for name, claim in running.docstrings(file).items()
        if claim
    }
    assert rows and rows == set(re.findall(r"^\| \S+ \S+ \| \[`\w+`\]", page.PAGE.read_text("utf-8"), re.MULTILINE))


def test_no_confirming_script_uses_dpverify():
    trees = [ast.parse(script.read_text()) for script in (running.HERE / "confirm").glob("*.py")]
    imports = [ast.unparse(n) for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert imports and [line for line in imports if re.search(r"\b(dpverify|bench)\b", line)] == []
