"""Each row of the table of models has a case, and each case agrees with the real function.

A file `cases_LIBRARY.py` has CASES, and may have REAL_CASES, in which floats stand for real numbers as in a mean. Which
rows a case covers is recorded while it is interpreted.
"""

import importlib
import sys
from functools import cache
from pathlib import Path

import pytest

from dpverify.python.models.table import MODELS
from tests.python.interpreter.oracle import assert_agrees, model_of

TOO_NEW = {"itertools.batched"} if sys.version_info < (3, 12) else set()
CASES = {
    f"{path.stem.removeprefix('cases_')}-{name}": (body, table == "REAL_CASES")
    for path in sorted(Path(__file__).parent.glob("cases_*.py"))
    for table in ("CASES", "REAL_CASES")
    for name, body in getattr(importlib.import_module(f"tests.python.models.{path.stem}"), table, {}).items()
}


@cache
def interpreted(name):
    body, reals = CASES[name]
    if name.startswith("torch"):
        pytest.importorskip("torch")
    return model_of(body, "import torch" if name.startswith("torch") else "", reals=reals)


@pytest.mark.parametrize("name", CASES)
def test_a_model_means_what_the_real_function_does(name):
    assert_agrees(interpreted(name))


@pytest.mark.slow
def test_every_row_has_a_case():
    covered = {row for name in CASES for row in interpreted(name).rows}
    assert sorted(MODELS.keys() - covered - TOO_NEW) == []
