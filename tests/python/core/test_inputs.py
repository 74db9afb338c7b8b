from fractions import Fraction

import numpy as np
import pytest

import dpverify as dv
from dpverify.ir.evaluate import evaluate
from dpverify.ir.terms import var

SIZES = {"k": 7, "owners": 6, "tp": 2}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2*k + 1", 15),
        ("owners // tp", 3),
        ("-(-k // owners)", 2),
        ("+k % tp - 1", 0),
        ("tp**3 * 2**2", 32),
        ("100 // k", 14),
        ("min(k, owners, 9) + max(tp, 1)", 8),
    ],
)
def test_a_size_means_the_same_on_ints_and_on_terms(text, value):
    made = dv.booleans(text, 4)
    assert made.shape_at(SIZES) == (value, 4)
    assert evaluate(made.shape_at({name: var(name) for name in SIZES})[0], SIZES) == value


def test_defaults_and_bounds():
    assert [made.dtype for made in (dv.reals(), dv.integers(), dv.booleans())] == ["float32", "int64", "bool"]
    made = dv.reals("k", dtype=np.float64, low=-0.1, high="1 / owners", finite=False)
    assert (made.dtype, made.finite, made.shape_names, made.names) == ("float64", False, {"k"}, {"k", "owners"})
    assert made.bounds_at(SIZES) == (Fraction(-1, 10), Fraction(1, 6))
    assert dv.integers(np.int64(2), low=0).bounds_at({}) == (0, None)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        pytest.param(lambda: dv.reals("k +"), "dv.reals: a size: cannot read 'k +'", id="syntax"),
        pytest.param(lambda: dv.reals("print(k)"), "min and max, not 'print(k)'", id="call"),
        pytest.param(lambda: dv.reals("k.real"), "not 'k.real'", id="attribute"),
        pytest.param(lambda: dv.reals("k / 2"), "only whole numbers", id="true-division"),
        pytest.param(lambda: dv.reals("9**9**9"), "powers up to", id="tower"),
        pytest.param(lambda: dv.reals((2, 3)), "a size must be a whole number or", id="tuple"),
        pytest.param(lambda: dv.reals(True), "not True", id="bool"),
        pytest.param(lambda: dv.reals(-1), "a size cannot be -1", id="negative"),
        pytest.param(lambda: dv.reals(low=float("nan")), "low must be finite", id="nan"),
        pytest.param(lambda: dv.reals(finite=0), "finite must be True or False", id="finite"),
        pytest.param(lambda: dv.integers(low=0.5), "low may hold only whole numbers", id="fraction"),
        pytest.param(lambda: dv.integers(low=3, high=3), "no value lies", id="empty"),
        pytest.param(lambda: dv.integers(dtype="float32"), "dtype must be one of int64", id="dtype"),
        pytest.param(lambda: dv.reals("k - 9").shape_at(SIZES), "'k - 9' is -2 at k=7", id="negative-at"),
        pytest.param(lambda: dv.reals("1 // (k - 7)").shape_at(SIZES), "divides by 0 at k=7", id="zero-at"),
        pytest.param(lambda: dv.reals("n").require_names("x", SIZES), "x mentions 'n'", id="unknown-name"),
    ],
)
def test_a_wrong_input_says_what_is_wrong(make, message):
    with pytest.raises(dv.InputError) as raised:
        make()
    assert message in str(raised.value)
