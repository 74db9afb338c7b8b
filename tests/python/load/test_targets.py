"""Targets of every kind, and code that misbehaves."""

import importlib
import json
import sys
import textwrap

import pytest

import dpverify as dv
from dpverify.base.suite import Options
from dpverify.loading.decide.search import Search
from dpverify.project.suite import load

RIGHT = "@dv.partition\ndef shard(k, owners, rank):\n    return range(rank, k, owners)\n"
WRONG = RIGHT.replace("rank, k,", "rank + 1, k,")
BY_HELPER = "@dv.partition\ndef shard(k, owners, rank):\n    return range(rank + SKIP, k, owners)\n"


def verdicts(target, **options):
    return {result.subject: result.verdict for result in dv.check(target, only="*/covered", **options).results}


def test_a_folder_imports_only_what_mentions_us_and_skips_foreign_folders(write):
    write(RIGHT, "src/deep/layout.py")
    for name in ("src/.cache/a.py", "src/env/b.py", "src/lib/site-packages/c.py", "src/setup.py"):
        write("raise SystemExit", name)
    write("raise SystemExit", "src/train.py", header="")
    write("", "src/env/pyvenv.cfg", header="")
    assert verdicts("src") == {"shard": "proved"}


@pytest.mark.parametrize("line", ["from .base import SKIP", "from pkg.base import SKIP", "from base import SKIP"])
@pytest.mark.parametrize("target", ["pkg", "pkg/layout.py", "pkg/layout.py::shard"])
def test_files_are_members_of_their_package(write, line, target):
    write("", "pkg/__init__.py", header="")
    write("SKIP = 0", "pkg/base.py", header="")
    write(f"{line}\n{BY_HELPER}", "pkg/layout.py")
    assert verdicts(target) == {"shard": "proved"}
    assert "pkg" not in sys.modules


def test_relative_imports_need_no_init_file(write):
    write("SKIP = 1", "project/base.py", header="")
    assert verdicts(write(f"from ..base import SKIP\n{BY_HELPER}", "project/sub/layout.py")) == {"shard": "refuted"}


def test_modules_by_name_and_as_objects(write, monkeypatch, tmp_path):
    write("", "shards_pkg/__init__.py", header="")
    write(RIGHT, "shards_pkg/inner/layout.py")
    assert verdicts("shards_pkg.inner.layout") == verdicts("shards_pkg.inner.layout::shard") == {"shard": "proved"}
    monkeypatch.syspath_prepend(tmp_path)
    assert verdicts(importlib.import_module("shards_pkg")) == {"shard": "proved"}


def test_a_file_is_read_as_it_is_now_even_if_it_was_imported(write, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module(write(RIGHT.replace("rank, k", "rank + 0, k"), "edited.py").removesuffix(".py"))
    assert verdicts(write(WRONG, "edited.py")) == {"shard": "refuted"}


def test_namesakes_are_all_checked_and_told_apart(write):
    for folder, skip in (("a", 0), ("b", 1)):
        write(f"SKIP = {skip}", f"{folder}/base.py", header="")
        write(f"from base import SKIP\n{BY_HELPER}", f"{folder}/layout.py")
    write(WRONG + RIGHT, "b/twice.py")
    assert verdicts([".", "a/layout.py"]) == {
        "a.layout.shard": "proved",
        "b.layout.shard": "refuted",
        "b.twice.shard": "refuted",
        "b.twice.shard#2": "proved",
    }


@pytest.mark.parametrize("name", ["types.py", "numpy.py", "my-layout.v2.py", "with space/läyout.py", "os/__init__.py"])
def test_any_file_name_will_do(write, name):
    assert verdicts(write(WRONG, name)) == {"shard": "refuted"}


def test_neighbours_named_like_standard_modules_are_left_alone(write, command):
    for name in ("profile.py", "numbers.py", "fractions.py"):
        write("raise SystemExit", f"src/{name}", header="")
    summed = RIGHT.replace("rank, k,", "rank + 0 * len(str(k).encode()), k,")
    mean = "@dv.mean\ndef mean(sums, counts):\n    return sums[0][0] / counts[0][0]\n"
    assert command("check", write(summed + mean, "src/layout.py"), "--k", "1..3", "--owners", 1).returncode == 0


def test_methods_lambdas_and_a_helper_that_declares(write):
    write("def checked(function):\n    return dv.partition(function)\n", "marks.py")
    file = write("""
        from marks import checked

        class Layouts:
            @staticmethod
            @dv.partition
            def cyclic(k, owners, rank):
                return range(rank, k, owners)

        empty = dv.partition(lambda k, owners, rank: [])

        @checked
        def marked(k, owners, rank):
            return []
    """)
    assert verdicts(file) == {"cyclic": "proved", "empty": "refuted", "marked": "refuted"}
    assert verdicts(f"{file}::Layouts.cyclic") == {"cyclic": "proved"}


def test_a_decorator_that_importing_never_reaches_is_not_passed_over(write):
    file = write(RIGHT + "if __name__ == '__main__':\n    @dv.partition\n    def late(k, owners, rank): ...\n")
    assert dv.check(file).warnings == ("layout.py:7: late was not checked: importing the file does not define it",)
    with pytest.raises(dv.InputError, match="late was not checked"):
        dv.check(file, strict=True)


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("dv.partition(balanced=True)\ndef late(k, owners, rank): ...", "dv.partition(...) declares nothing"),
        ("if not dv:\n    dv.partition(balanced=True)(late)", "late was not checked"),
        ("even = dv.partition(balanced=True)\nif not dv:\n    @even\n    def late(): ...", "late was not checked"),
        ("from dpverify import *\nif not dv:\n    @mean\n    def late(): ...", "late was not checked"),
    ],
    ids=["the @ is missing", "a call that is not reached", "a decorator in a variable", "a star import"],
)
def test_nor_is_any_other_spelling_of_a_declaration(write, code, warning):
    (found,) = load([write(RIGHT + code)], Options()).warnings
    assert warning in found


def test_nor_is_a_file_that_gets_the_decorators_from_another(write):
    write(RIGHT, "src/compat.py")
    write(WRONG, "src/layout.py", header="from compat import dv\n")
    (warning,) = load(["src"], Options()).warnings
    assert warning.startswith("src/layout.py:2: it was not checked")
    assert not load(["src", "src/layout.py"], Options(), strict=True).warnings


def test_the_products_of_one_factory_in_two_projects_are_both_checked(write):
    write("def make(SKIP):\n" + textwrap.indent(BY_HELPER, "    ") + "    return shard\n", "factory.py")
    files = [write(f"from factory import make\nshard = make({skip})", f"p{skip}/layout.py") for skip in (0, 1)]
    assert verdicts(files) == {"shard": "proved", "shard#2": "refuted"}


def test_a_named_function_is_held_to_all_its_declarations(write):
    file = write(RIGHT.replace("partition", "partition(non_empty=True)") + "dv.partition(shard)")
    assert dv.check(f"{file}::shard").verdict == "refuted"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\nimport not_installed", "layout.py:3: cannot import it: ModuleNotFoundError: No module named"),
        ("def f(:", "layout.py:2: cannot import it: SyntaxError"),
        ("import helper", "helper.py:1: cannot import layout.py: ZeroDivisionError"),
        ("import sys; sys.exit(0)", "layout.py:2: cannot import it: it exits"),
        ("import os; os._exit(0)", "layout.py: cannot import it: it ended the process"),
        ("input()", "layout.py:2: cannot import it: EOFError"),
        ("dv.check(__file__)", "layout.py:2: it starts a check of its own"),
        ("@dv.partition(k='x')\ndef f(k, owners, rank): ...", "layout.py:2: @dv.partition: k: cannot read 'x'"),
        ("def shard(k, owners, rank): ...", "layout.py: nothing to check"),
    ],
    ids=[
        "a missing module",
        "a syntax error",
        "a helper raises",
        "sys.exit",
        "os._exit",
        "reads input",
        "checks itself",
        "a bad keyword",
        "no decorator",
    ],
)
def test_a_file_that_cannot_be_checked_is_one_message(write, code, message):
    write("1 / 0", "helper.py", header="")
    with pytest.raises(dv.InputError) as raised:
        dv.check(write(code))
    assert str(raised.value).startswith(message)


def test_one_target_that_declares_nothing_fails_the_run(write, command):
    done = command("check", write(RIGHT), write("", "empty.py"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "empty.py: nothing to check" in done.stderr


def test_a_misspelt_name_gets_the_nearest(write):
    with pytest.raises(dv.InputError, match="no function 'shrad'; the nearest declared one is shard"):
        dv.check(write(RIGHT) + "::shrad")


def test_an_import_that_never_ends_is_stopped(write, monkeypatch):
    monkeypatch.setattr("dpverify.project.suite._IMPORT_SECONDS", 0)
    with pytest.raises(dv.InputError, match="layout.py: cannot import it: it was still running after 0.3 s"):
        dv.check(write("while True: pass"), timeout=0.3)


def test_functions_that_misbehave_spoil_neither_the_run_nor_its_json(write, command):
    file = write("""
        import os, subprocess, sys
        print("importing"); os.write(1, b"{"); os.write(2, b"!"); subprocess.run(["echo", "child"]); os.chdir("/")

        @dv.partition
        def prints(k, owners, rank):
            print(sys.stdin.read()); os.write(1, b"}")
            return []

        @dv.partition
        def exits(k, owners, rank):
            sys.exit(0)

        @dv.partition
        def dies(k, owners, rank):
            return range(rank, k, owners) if k < 3 else os._exit(0)
    """)
    done = command("check", file, "--format", "json", "--k", "1..4", "--owners", "1..2")
    assert (done.returncode, done.stderr) == (1, "")
    found = {f"{result['subject']}/{result['property']}": result for result in json.loads(done.stdout)["results"]}
    assert found["prints/covered"]["counterexample"]["file"] == "layout.py"
    assert "SystemExit" in found["exits/no-error"]["counterexample"]["message"]
    assert "k=3, owners=1" in found["dies/covered"]["reason"]


def test_functions_that_never_return_are_stopped(write):
    file = write("""
        import time

        @dv.partition
        def sleeps(k, owners, rank):
            time.sleep(1000)

        @dv.optimizer
        def stubborn(params, state, shared, means, rate):
            while True:
                try:
                    while True: pass
                except BaseException: pass
    """)
    assert {result.verdict for result in dv.check(file, timeout=0.9, jobs=2).results} == {"undecided"}


def test_an_iterator_without_end_is_stopped(write):
    (result,) = dv.check(write(RIGHT.replace("range(rank, k, owners)", "iter(int, 1)")), only="*/no-error").results
    assert "it was still giving slots" in result.reason


def test_a_loop_is_stopped_at_its_line(write, monkeypatch):
    def hasty(*arguments):
        search = Search(*arguments)
        search.patience = 0.2  # of processor time, which the first size needs a thousandth of
        return search

    monkeypatch.setattr("dpverify.loading.decide.strategy.Search", hasty)
    (result,) = dv.check(write(RIGHT.replace("return", "while k > 1: k += 1\n    return")), only="*/covered").results
    assert result.reason.startswith("layout.py:4: at k=2, owners=1, it was still running")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_memory_is_limited(write):
    (result,) = dv.check(write(RIGHT.replace("return", "bytearray(3 * 2**30); return")), only="*/no-error").results
    assert (result.verdict, "2 GiB of memory" in result.reason) == ("undecided", True)
    with pytest.raises(dv.InputError, match="layout.py:2: cannot import it: it needs more than 4 GiB"):
        dv.check(write("bytearray(5 * 2**30)"))
