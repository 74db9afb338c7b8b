"""Each lemma is true, is about something, and needs each of its side conditions. Its words mean what floats do."""

import math
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import dpverify
from dpverify.parallel.certificate import rules
from dpverify.parallel.certificate.lemmas import Lemma
from dpverify.solver import recheck

RULES = pytest.mark.parametrize("lemmas", [pytest.param(v, id=k) for k, v in (rules.ALWAYS | rules.NAMED).items()])


def answers(*queries, use_cvc5=False):
    return recheck.answers([query.script for query in queries], use_cvc5)


@RULES
@pytest.mark.parametrize("use_cvc5", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["z3", "cvc5"])
def test_it_is_proved_and_its_premises_can_be_met(lemmas, use_cvc5):
    if use_cvc5:
        pytest.importorskip("cvc5")
    assert lemmas
    for lemma in lemmas:
        assert answers(*lemma.proofs, lemma.example, use_cvc5=use_cvc5) == ["unsat", "unsat", "sat"], lemma.says


@RULES
def test_it_fails_without_each_side_condition_and_needs_no_hint(lemmas):
    for lemma in lemmas:
        assert not lemma.hints or answers(*lemma._replace(hints=()).proofs) == ["unsat", "unsat"]
        for condition in lemma.conditions:
            weaker = lemma._replace(conditions=[other for other in lemma.conditions if other != condition])
            assert "sat" in answers(*weaker.proofs), (lemma.says, condition)


def test_the_prover_names_just_the_rules_that_have_lemmas():
    prover = Path(dpverify.__file__).parent / "parallel" / "equivalence"
    texts = [path.read_text() for path in prover.rglob("*.py")]
    assert {name for text in texts for name in re.findall(r'rules\.add\("(.*?)"\)', text)} == rules.NAMED.keys()


VALUES = (math.nan, math.inf, -math.inf, 0.0, 1.0, -2.0, 0.25, 4.0)
FLOATS = {
    "plus": np.add,
    "times": np.multiply,
    "divided": np.divide,
    "greatest": np.maximum,
    "less": np.less,
    "same": np.equal,
    "minus": np.negative,
    "reciprocal": np.reciprocal,
    "absolute": np.abs,
    "floored": np.floor,
    "finite": np.isfinite,
    "root": np.sqrt,
    "exponential": np.exp,
    "logarithm": np.log,
}
LEFT_OPEN = {"root": "Sqrt", "exponential": "Exp", "logarithm": "Log"}


def real(value):
    return "(/ {}.0 {}.0)".format(*value.as_integer_ratio()) if value >= 0 else f"(- {real(-value)})"


def written(value):
    if isinstance(value, np.bool_):
        return str(value).lower()
    return f"(real {real(value)})" if math.isfinite(value) else {math.inf: "up", -math.inf: "down"}.get(value, "nan")


@pytest.mark.parametrize("name", FLOATS)
def test_a_meaning_is_that_of_floats(name):
    with np.errstate(all="ignore"):
        table = [(args, FLOATS[name](*args)) for args in product(VALUES, repeat=FLOATS[name].nin)]
    rows = [f"(= ({name} {' '.join(map(written, args))}) {written(result)})" for args, result in table]
    given = []
    if name in LEFT_OPEN:
        finite = [(x, y) for (x,), y in table if math.isfinite(x) and math.isfinite(y)]
        given = [f"(= ({LEFT_OPEN[name]} {real(x)}) {real(y)})" for x, y in finite]
    lemma = Lemma("", f"(and {' '.join(rows)})", given=given)
    assert answers(lemma.proofs[0], lemma.example) == ["unsat", "sat"]
