"""Listings as people save them give the same commands; hostile ones get a message."""

import contextlib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpverify import model
from dpverify.base.errors import InputError, Unmodelled
from dpverify.ir.unroll import unroll
from dpverify.listings.language import limits
from dpverify.listings.language.reader import read_definitions
from dpverify.listings.language.source import Source, load

TEXT = (Path(__file__).parents[2] / "listings" / "step.txt").read_text()
SIZES = {"k": 5, "owners": 3, "role": 1, "q": 2, "shared": 1, "s": 2, "samples": 2, "g": 1, "p": 1}
TOKEN_A_LINE = re.sub(r"(?<=[\w)]) (?=\d)", "\n ", TEXT)  # so that some lines start with a numeral


def numbered(text, form="{}"):
    return "".join(form.format(700 + n) + line for n, line in enumerate(text.splitlines(keepends=True)))


def commands(source):
    assert not source.builtin
    return [str(c) for name in model.ROUTINES for c in unroll(source.program(name), model.environment(SIZES))]


FORMS = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT[TEXT.index("def") :].encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 with no bom": TEXT.encode("utf-16-le"),
    "utf-16-be": ("\ufeff" + TEXT).encode("utf-16-be"),
    "windows-1252 prose": ("Ren\xe9\u2019s \u201cstep\u201d \u2013\n" + TEXT).encode("cp1252"),
    "windows-1252 no-break spaces": TEXT.replace("  ", "\xa0 ").encode("cp1252"),
    "colours": TEXT.replace("(dpCopy", "(\x1b[32mdpCopy\x1b[0m").encode(),
    "long runs of space and digits": f"{TEXT}{' ' * 10**6}x\n{'1' * 10**5}".encode(),
    "tabs": TEXT.replace(" ", "\t").encode(),
    "no-break spaces": TEXT.replace(" ", "\xa0").encode(),
    "blank lines": TEXT.replace("\n", "\n\n").encode(),
    "numerals that start lines": TOKEN_A_LINE.encode(),
    "numerals at the margin": TOKEN_A_LINE.replace("\n ", "\n").encode(),
    "numbered": numbered(TOKEN_A_LINE).encode(),
    "numbered with no indent": numbered(re.sub(r"\n +", "\n", TOKEN_A_LINE)).encode(),
    "numbered by cat": numbered(TOKEN_A_LINE, "{:6}\t").encode(),
    "numbered by grep": numbered(TOKEN_A_LINE, "{}:").encode(),
    "numbered, with lines added": numbered(TEXT).replace("coordinate) 1\n", "coordinate)\n      1\n").encode(),
    "markdown": f"# Step\n\n```lisp\n{TEXT}```\n".encode(),
    "stray parentheses": f"1) first (see below\n{TEXT}\nThat is all :) (or not\n".encode(),
    "joined with no newline": TEXT.replace("\n\ndef ", "The end (of one).def ").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_same_commands(tmp_path, form):
    (tmp_path / "step.txt").write_bytes(FORMS[form])
    assert commands(load([str(tmp_path)])) == commands(Source(read_definitions(TEXT, "step")))


def test_reports_cite_a_listings_own_line_numbers():
    at = Source(read_definitions(numbered(TEXT), "step")).position("dpoProject")
    assert (at.line, at.file_line) == (745, 46)


def test_a_folder_may_hold_a_readme_backups_and_subfolders(tmp_path):
    (tmp_path / "code").mkdir()
    for name in ("code/step.txt", "README.md", "step.txt~", "step.txt.orig", ".step.txt"):
        (tmp_path / name).write_text(TEXT)
    (tmp_path / "notes.txt").write_text("Prose (only.")
    source = load([str(tmp_path), str(tmp_path / "code" / "step.txt")])
    assert not source.builtin
    assert [("README" in warning) for warning in source.warnings] == [True]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "The end.def dpWord = 4"),
        ("a.txt", "def dpWord : Nat = 4"),
        ("a.txt", "def dpWord\n  = 4"),
        ("a.txt", "def\n dpWord = 4"),
        ("a.txt", "def dpoPerOwner k owners =\n (naturalDivideUnchecked k owners)"),
        ("a.txt", "def dpWord =\n 8\n (succ 3)"),
        ("a.md", "> def dpWord =\n> 4"),
        ("a.anything", "def dpWord = 4"),
        ("link/a.txt", "def dpWord = 4"),
    ],
)
def test_a_wrong_helper_in_an_odd_form_or_place_is_never_passed_over(tmp_path, command, name, text):
    folder = tmp_path / "listings"
    folder.mkdir()
    (tmp_path / "elsewhere").mkdir()
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    (folder / "loop").symlink_to(folder)
    (folder / "step.txt").write_text(f"Below, `def dpoProject =` is the projection.\n{TEXT}")
    assert not load([str(folder)], strict=True).warnings
    (folder / name).write_text(text)
    assert command("check", folder, "--only", "dpoProject/in-bounds")[0] in (1, 2)


def fn(name, body):
    return f"(lambda unrestricted {name} : T . {body})"


def doubling(first, twice, times):
    return f"def d0 = {first}\n" + "".join(f"def d{n + 1} = {twice.format(f'd{n}')}\n" for n in range(times))


PER = "def dpoPerOwner = " + fn("k", fn("n", "{}")) + "\n"
BEYOND = {
    "nesting": PER.format("(succ " * 2000 + "k" + ")" * 2000),
    "a term that never stops": PER.format(f"({fn('x', '(x x)')} {fn('x', '(x x)')})"),
    "a definition of itself": PER.format("(dpoPerOwner k n)"),
    "steps": PER.format("(d60 k)") + doubling("succ", fn("x", "({0} ({0} x))"), 60),
    "a number": PER.format("d60") + doubling("3", "(naturalMultiply {0} {0})", 60),
    "a numeral": PER.format("9" * 5000),
    "a polynomial": PER.format("(d60 k)") + doubling("succ", fn("x", "({0} (naturalMultiply x x))"), 60),
    "commands": TEXT.replace("def put =", "def d0 =").replace("(put ", "(d60 ")
    + doubling("1", fn("a", fn("b", fn("t", "({0} a b ({0} a b t))"))), 60).partition("\n")[2],
    "file size": "prose\n" * 800_000,
}


@pytest.mark.parametrize("what", BEYOND)
@pytest.mark.slow
def test_input_beyond_a_limit_is_refused(tmp_path, what):
    (tmp_path / "step.txt").write_text(BEYOND[what])
    with pytest.raises(InputError, match="limit"):
        load([str(tmp_path / "step.txt")])


def test_input_just_within_the_nesting_limit_is_read():
    deep = limits.NESTING - 3
    source = Source(read_definitions(PER.format("(succ " * deep + "k" + ")" * deep), "deep"))
    assert source.helpers({"k": 1, "owners": 1}).per_owner(model.Builder()).data == deep + 1


TOKENS = re.findall(r"\n|[()]|[^\s()]+", TEXT)
tokens = st.sampled_from([*sorted(set(TOKENS)), "nat-eliminate", "stdListFold", "dpoEachOwned", '"', 'b"', "\0", "²"])


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, len(TOKENS) - 1), tokens | st.text(max_size=3)), max_size=3))
def test_damaged_listings_are_read_or_refused_with_a_place(changes):
    damaged = list(TOKENS)
    for place, token in changes:
        damaged[place] = token
    try:
        source = Source(read_definitions(" ".join(damaged), "fuzz"))
    except InputError as error:
        assert error.file == "fuzz" and error.line >= 1
    else:
        with contextlib.suppress(Unmodelled):
            assert all(source.program(name).regions is model.REGIONS for name in model.ROUTINES)


@given(st.binary() | st.text("def =()\n 1a").map(str.encode))
def test_arbitrary_bytes_are_refused(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "bytes.txt"
    path.write_bytes(data)
    with pytest.raises(InputError):
        load([str(path)])
