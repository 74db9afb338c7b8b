"""Values whose parts lie outside the range of a double."""

import math

import pytest

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.evaluate import Evaluator, sample


def exp(x):
    return ex.apply("exp", ex.lift(x))


@pytest.mark.parametrize("value", [sample, Evaluator(lambda source, index: 0)], ids=["sample", "evaluator"])
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: exp(1000) / (exp(1000) + exp(1001)), 1 / (1 + math.e)),
        (lambda: exp(-1000) / (exp(-1000) + exp(-1001)), 1 / (1 + 1 / math.e)),
        (lambda: ex.apply("log", exp(709) + exp(709) + exp(709)), 709 + math.log(3)),
        (lambda: ex.apply("log", exp(-(10**300))), -1e300),
        (lambda: ex.apply("sqrt", exp(1000)) / exp(500), 1),
        (lambda: ex.is_infinite(exp(1000)), 0),
        (lambda: exp(1000) < exp(1001), 1),
        (lambda: ex.apply("tanh", -exp(1000)), -1),
        (lambda: exp(exp(exp(1000))), math.inf),
        (lambda: exp(1000), math.inf),
        (lambda: exp(-1000), 0),
        (lambda: exp(1000) / ex.apply("log", ex.ONE), math.inf),
        (lambda: exp(1000) / math.inf, 0),
        (lambda: exp(-1000) * math.inf, math.inf),
        (lambda: exp(1000) + math.nan, math.nan),
    ],
)
def test_only_the_result_is_rounded_to_a_double(value, make, expected):
    found = value(make())
    assert type(found) in (int, float)
    assert found == pytest.approx(expected, rel=1e-12, nan_ok=True)
