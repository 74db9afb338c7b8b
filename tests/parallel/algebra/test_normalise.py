"""The normaliser against the evaluator, on random expressions at points with NaN, infinities and both zeros."""

import contextlib
import math
from itertools import product

import pytest
from hypothesis import given, note, reject
from hypothesis import strategies as st

from dpverify.base.errors import Unmodelled
from dpverify.ir.evaluate import evaluate
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.assumptions import Assumptions
from dpverify.parallel.algebra.formulas import formula
from dpverify.parallel.algebra.polynomials import TooLarge
from dpverify.parallel.algebra.prove import Claim, prove
from dpverify.parallel.algebra.scopes import Scope
from tests.parallel.algebra.forms import Forms, Watched
from tests.parallel.algebra.generating import examples, expressions, folds, shards
from tests.parallel.algebra.points import OWNERS, Fragile, K, Point, same

pytestmark = pytest.mark.slow

SIZES = [{"k": k, "owners": owners} for k, owners in product(range(5), (1, 2, 3))]
SEEDS = st.integers(0, 10**6)


def compare(normal, nodes, values, point):
    forms = Forms(normal, point)
    for node, value in zip(nodes, values, strict=True):
        with contextlib.suppress(Fragile):
            expected = point(node)
            assert same(forms(value), expected), f"{formula(node)} at {point}"
            assert not value.unsigned or expected != expected or math.copysign(1, expected) > 0, formula(node)
    for atom in normal.ring.atoms:  # a fact about an atom outlives the expression that made it
        if atom.free <= {K, OWNERS}:
            with contextlib.suppress(Fragile):
                forms.atom(atom, point.sizes)


def assumed(data, point, nodes):
    """Some conditions that hold at the point, and some of the nodes that are finite there."""
    true, finite = [], []
    for node in nodes:
        with contextlib.suppress(Fragile):
            condition = ex.truth(node) if point(ex.truth(node)) else ~ex.truth(node)
            if data.draw(st.booleans()):
                true.append(condition)
            if math.isfinite(point(node)) and data.draw(st.booleans()):
                finite.append(node)
    note(f"given {list(map(formula, true))}, finite {list(map(formula, finite))}")
    return true, finite


@examples(400)
@given(expressions(), st.booleans(), SEEDS)
def test_a_normal_form_has_the_value_of_its_expression(nodes, expands, seed):
    normal = Watched(expands=expands)
    with contextlib.suppress(TooLarge):
        values = [normal(node) for node in nodes]
        for offset in range(8):
            compare(normal, nodes, values, Point(seed + offset))


@examples(400)
@given(expressions(), st.booleans(), SEEDS, st.data())
def test_what_is_learnt_from_true_assumptions_is_true(nodes, expands, seed, data):
    point, normal = Point(seed), Watched(expands=expands)
    true, finite = assumed(data, point, nodes)
    with contextlib.suppress(TooLarge, Fragile):
        conditions = Assumptions(normal, true, finite).conditions
        compare(normal, nodes, [normal(node) for node in nodes], point)
        forms = Forms(normal, point)
        assert all(forms.poly(condition) == 1 for condition in conditions), point


@examples(100)
@given(expressions(most=6), SEEDS, st.data())
def test_a_claim_that_fails_at_a_point_is_not_proved(nodes, seed, data):
    point = Point(seed)
    true, finite = assumed(data, point, nodes)
    pair = nodes[-1], data.draw(st.sampled_from(nodes))
    note(" = ".join(map(formula, pair)))
    with contextlib.suppress(Fragile):
        ours, theirs = map(point, pair)
        differ = not (math.isfinite(ours) and same(ours, theirs))
        assert prove(Claim("", true, finite, [pair] if differ else None)) is not None, point


def cases(least, fixes, true, finite, nodes):
    """For each case of the sizes: its scope, normaliser, conditions and normal forms."""

    def normalised(scope):
        if not any(evaluate(scope.known, sizes) for sizes in SIZES):
            return None  # it would never be evaluated, and large fixed sizes are slow to write out
        if fixes:
            scope.fix_sizes()
        normal = Watched(scope)
        return normal, Assumptions(normal, true, finite).conditions, [normal(node) for node in nodes]

    try:
        return list(Scope((least <= K) & (OWNERS >= 1)).cases(normalised))
    except (TooLarge, Unmodelled):
        reject()


def check_case(found, nodes, point):
    ((normal, conditions, values),) = [case for scope, case in found if evaluate(scope.known, point.sizes)]
    compare(normal, nodes, values, point)
    with contextlib.suppress(Fragile):
        assert all(Forms(normal, point).poly(condition) == 1 for condition in conditions), point


@examples(100)
@given(folds() | shards(), st.integers(0, 1), st.booleans(), SEEDS)
def test_a_sum_of_any_length_keeps_its_value(nodes, least, fixes, seed):
    found = cases(least, fixes, (), (), nodes)
    for offset, sizes in enumerate(SIZES):
        if sizes["k"] >= least:
            check_case(found, nodes, Point(seed + offset, sizes))


@examples(100)
@given(shards(), st.sampled_from(SIZES), st.booleans(), SEEDS, st.data())
def test_what_is_learnt_of_sums_is_true(nodes, sizes, fixes, seed, data):
    point = Point(seed, sizes)
    check_case(cases(min(sizes["k"], 1), fixes, *assumed(data, point, nodes), nodes), nodes, point)
