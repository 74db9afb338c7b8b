"""A claim about no input is not shown as proved."""

import math

import pytest
import torch

import dpverify as dv
from dpverify.base.errors import InputError
from dpverify.base.ranges import Range
from dpverify.base.suite import Options
from tests.parallel.checking import EQUAL, ERROR, PRECISION
from tests.parallel.fake.judging import answer, proved
from tests.parallel.precision.auditing import checker_of, declared

pytestmark = pytest.mark.slow

MASK = {"mask": dv.booleans(2**30)}


def verdicts(function, properties, k="1"):
    options = Options(Range.parse(k, "k"), Range.parse("1..2", "owners"), jobs=1, timeout=600)
    return [result.verdict for result in checker_of(function).check(properties, options)]


def is_not_empty(mask):
    return mask.sum() > 0


def test_a_requires_that_admits_nothing_proves_nothing_at_sizes_that_are_too_large_to_run():
    def always(mask):
        return torch.tensor(True)

    assert proved(answer(is_not_empty, always, inputs=MASK, requires=lambda mask: mask.any()))
    found = answer(is_not_empty, always, inputs=MASK, requires=lambda mask: (mask.sum() > 5) & (mask.sum() < 3))
    assert "no input was found that it admits" in found.reason


@pytest.mark.lengthy
def test_nor_does_it_for_all_of_such_sizes():
    def judged(requires):
        function = declared(lambda x: x[0], lambda x: x[0].abs(), {"x": dv.reals("k")}, requires=requires)
        return verdicts(function, [EQUAL], f"{2**30}..")

    assert judged(lambda x: x[0] > 0) == ["proved"]
    with pytest.raises(InputError, match="no input was found that requires admits"):
        judged(lambda x: x[0] * x[0] < 0)


def test_properties_of_results_are_not_proved_of_none_where_another_property_fails():
    def step(x, rank):
        assert not rank
        return x[0]

    function = declared(lambda x: x[0] * math.nan, step)
    assert verdicts(function, [ERROR, EQUAL, PRECISION]) == ["refuted", "undecided", "undecided"]
