"""Terms, their simplification and each encoding of them, held against Python's own integers."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpverify.ir.evaluate import evaluate
from dpverify.ir.rewrite import substitute
from dpverify.ir.terms import all_of, below, eq, ite, lift, maximum, var
from dpverify.solver import z3lib
from dpverify.solver.decide import HARD, HARDEST, THOROUGH, _attempt, decide
from dpverify.solver.shrink import least
from dpverify.solver.smtlib import Encoding, encode, symbol

x, y, z = map(var, "xyz")
context = z3lib.Solver()

# Each operation on terms, and on integers.
OPERATIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (operator.floordiv, lambda a, b: a // b if b else 0),
    (operator.mod, lambda a, b: a % b if b else a),
    (maximum, max),
    (lambda a, b: ite(a < b, 1, 0), lambda a, b: int(a < b)),
    (lambda a, b: ite(eq(a, b) | ~(a >= 2), 3, -2), lambda a, b: 3 if a == b or a < 2 else -2),
    (lambda a, b: ite((a > b) & ~eq(b, 1), a, b), lambda a, b: a if a > b and b != 1 else b),
]
trees = st.recursive(
    st.sampled_from("xyz") | st.integers(-8, 8), lambda t: st.tuples(st.sampled_from(OPERATIONS), t, t), max_leaves=8
)
points = st.fixed_dictionaries({name: st.integers(-6, 6) for name in "xyz"})


def as_term(tree):
    if isinstance(tree, tuple):
        return tree[0][0](as_term(tree[1]), as_term(tree[2]))
    return var(tree) if isinstance(tree, str) else lift(tree)


def in_python(tree, point):
    if isinstance(tree, tuple):
        return tree[0][1](in_python(tree[1], point), in_python(tree[2], point))
    return point.get(tree, tree)


@settings(max_examples=600)
@given(trees, points)
def test_a_term_means_what_python_computes(tree, point):
    term, value = as_term(tree), in_python(tree, point)
    assert evaluate(term, point) == value
    assert substitute(term, {var(name): n for name, n in point.items()}) is lift(value)


@pytest.mark.parametrize("encoding", Encoding)
@given(trees, points)
def test_no_encoding_loses_a_model_and_an_exact_one_adds_none(encoding, tree, point):
    here = all_of(eq(var(name), n) for name, n in point.items())
    right = eq(as_term(tree), in_python(tree, point))

    def answer(script):
        return context.run(f"(push){script.text}(check-sat)(pop)").strip()

    assert answer(encode(here & right, encoding)) == "sat"
    if (wrong := encode(here & ~right, encoding)).exact:
        assert answer(wrong) == "unsat"


@given(trees, st.integers(-3, 12))
def test_least_is_the_first_solution_in_order(tree, wanted):
    box = [{"x": a, "y": b, "z": c} for a in range(1, 6) for b in range(6) for c in range(3)]
    inside = all_of([x >= 1, x < 6, y >= 0, y < 6, z >= 0, z < 3])
    found = least(inside & eq(as_term(tree), wanted), [(x, 1), (y, 0), (z, 0)])
    first = next((point for point in box if in_python(tree, point) == wanted), None)
    assert (found.status, found.model if first else None) == ("sat" if first else "unsat", first)


def test_least_finds_a_large_solution_exactly():
    assert least((x > 10**12) & (y > 12) & eq(x % y, 5), [(y, 1), (x, 1)]).model == {"y": 13, "x": 10**12 + 4}


def test_a_model_of_the_linear_form_alone_is_not_an_answer():
    assert decide(eq(x * x, 2), THOROUGH).status != "sat"


def test_products_with_no_common_factor_are_compared_linearly():
    rows, row, width, narrower, column = map(var, ["rows", "row", "width", "narrower", "column"])
    given = below(row, rows) & below(column, width) & (narrower >= 0)
    outside = row * narrower + column >= rows * width
    assert decide(given & (narrower <= width) & outside, THOROUGH).status == "unsat"
    assert decide(given & (narrower <= width + 1) & outside).status == "sat"


def test_a_nonlinear_answer_does_not_depend_on_earlier_queries():
    hard = eq(x * y + y * z + z * x, 1_000) & (x > 1) & (y > 1) & (z > 1)
    answers = []
    for earlier in range(6):
        decide(eq(x * x + y * z, 77 + earlier) & (y % (z + earlier) > 2))
        _attempt.cache_clear()
        answers.append(decide(hard, HARDEST))
    assert answers[0].status == "sat"
    assert answers == answers[:1] * 6


def test_a_spent_budget_is_unknown():
    assert decide(eq(x * x * x + y * y * y + z * z * z, 33), HARD.scaled(0.03)).status == "unknown"


@given(st.lists(st.text(min_size=1) | st.sampled_from(["mod", "mod~", "$q0", "a b", "a?20?b", "|"]), unique=True))
def test_any_names_stay_apart(names):
    assert len({symbol(name) for name in names}) == len(names)
    model = decide(all_of(eq(var(name), n) for n, name in enumerate(names))).model
    assert model == {name: n for n, name in enumerate(names)}


def test_a_term_is_not_silently_true():
    with pytest.raises(TypeError):
        bool(x < 1)
