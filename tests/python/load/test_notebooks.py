"""Functions that a notebook defined. It compiles a cell one statement at a time, with earlier cells' future flags."""

import __future__

import ast
import linecache

import pytest

import dpverify as dv

CELL = """
import math
import dpverify as dv

@dv.partition
def shard(k, owners, rank):
    size = math.ceil(k / owners)
    return range(k)[rank * size : (rank + 1) * size]
"""


@pytest.fixture
def run_cell(monkeypatch):
    def run_cell(text, flags=0, shown=None):
        name, namespace = "<cell-1>", {"__name__": "__main__"}
        monkeypatch.setitem(linecache.cache, name, (len(text), None, (shown or text).splitlines(True), name))
        for statement in ast.parse(text).body:
            exec(compile(ast.Module([statement], []), name, "exec", flags, dont_inherit=True), namespace)
        return namespace["shard"]

    return run_cell


@pytest.mark.parametrize(
    "how",
    [{}, {"flags": __future__.annotations.compiler_flag}, {"shown": CELL + "await other()\n"}],
    ids=["an import", "after a future import", "with a top-level await"],
)
def test_a_cell_is_proved(run_cell, how):
    (result,) = dv.check(run_cell(CELL, **how), only="*/covered", owners="1..64", timeout=600).results
    assert (result.verdict, result.method) == ("proved", "symbolic")


def test_a_cell_whose_text_is_not_what_ran_is_not_believed(run_cell):
    shard = run_cell(CELL.replace("math.ceil", "math.floor"), shown=CELL)
    assert dv.check(shard, only="*/covered").verdict == "refuted"
