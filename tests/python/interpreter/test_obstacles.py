"""What stops the interpreter is reported with its own line, the lines that led to it, and all else in the way."""

import linecache

import pytest

from dpverify.base.errors import Unmodelled
from tests.python.interpreter.oracle import model_of


def obstacle(body, before=""):
    with pytest.raises(Unmodelled) as caught:
        model_of(body, before)
    return caught.value


def text(file, line):
    return linecache.getline(file, line).strip()


def lines(error):
    return [text(each.file, each.line) for each in (error, *error.others)]


def test_the_line_is_that_of_the_part_of_a_statement():
    error = obstacle("""
        x = (a,
             hash(b))
    """)
    assert (error.cause, lines(error)) == ("hash() is not modelled", ["hash(b))"])


def test_the_callers_are_listed_outermost_first():
    error = obstacle("x = outer(a)\nreturn x", "def inner(n):\n  return hash(n)\ndef outer(n):\n  return inner(n) + 1")
    assert [text(*place) for place in error.callers] == ["x = outer(a)", "return inner(n) + 1"]


def test_a_generator_blames_the_line_that_made_it():
    error = obstacle("x = made(a)\nreturn x", "def made(n):\n  yield hash(n)")
    assert [text(*place) for place in error.callers] == ["x = made(a)"]


def test_each_obstacle_is_listed_once_and_what_follows_from_one_is_not():
    error = obstacle(
        """
        x = hash(a)
        y = x + 1
        if y > 0:
            z = id(b)
        while b < c:
            b += helper(c)
        return y, dir(a)[0]
        """,
        "def helper(n):\n  return complex(n)",
    )
    assert lines(error) == ["x = hash(a)", "z = id(b)", "return complex(n)"]
