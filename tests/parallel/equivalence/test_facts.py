"""The facts of a result hold of it, for all numbers of which the operands' facts hold."""

import math
from fractions import Fraction
from itertools import combinations, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dpverify.parallel.equivalence import sources
from dpverify.parallel.equivalence.values import facts
from tests.parallel.equivalence.budget import examples
from tests.parallel.equivalence.oracle import KERNELS, facts_like, holds

_NUMBERS = (0, 1, -1, 0.5, -0.25, 2, -3, 1.5, math.inf, -math.inf, math.nan)
_SETS = [torch.tensor(each, dtype=torch.float64) for n in (1, 2) for each in combinations(_NUMBERS, n)]
_SAMPLES = [(facts_like(values), values) for values in _SETS]
_SAMPLES += [(facts.ANYTHING, torch.tensor(_NUMBERS).double()), (facts.Facts(), torch.tensor(_NUMBERS[:8]).double())]


@pytest.mark.parametrize("name", facts.FUNCTIONS)
def test_of_a_function(name):
    for known, values in _SAMPLES:
        assert holds(facts.FUNCTIONS[name](known), KERNELS[name](values).double()), (known, values)


def test_of_powers_and_repeated_sums():
    for known, values in _SAMPLES:
        for exponent in (-3, -2, -1, 1, 2, 3, 4):
            assert holds(facts.power(known, exponent), values**exponent), (known, values, exponent)
        sums = values[:, None, None] + values[:, None] + values
        assert holds(facts.repeated(known, 3), sums), (known, values)


@pytest.mark.parametrize(
    ("rule", "kernel"),
    [
        (facts.plus, torch.add),
        (facts.times, torch.mul),
        (facts.greater, torch.maximum),
        (facts.either, lambda a, b: torch.cat([a.view(-1), b])),
    ],
    ids=["plus", "times", "greater", "either"],
)
def test_of_two_operands(rule, kernel):
    for (left, a), (right, b) in product(_SAMPLES, _SAMPLES):
        assert holds(rule(left, right), kernel(a[:, None], b)), (a, b)


def test_what_is_below_is_less_unless_it_is_nan():
    below = [(a, b) for (left, a), (right, b) in product(_SAMPLES, _SAMPLES) if facts.is_below(left, right)]
    assert below
    assert [(a, b) for a, b in below if (a[:, None] >= b).any()] == []


def test_of_a_constant():
    for _, values in _SAMPLES:
        assert holds(sources._facts_of(values), values), values


@examples(100)
@given(st.lists(st.fractions() | st.integers(-(2**200), 2**200).map(lambda n: Fraction(n, 3**90)), min_size=2))
def test_long_bounds_are_only_widened(numbers):
    known = facts.between(min(numbers), max(numbers), False)
    assert known.low <= min(numbers) and max(numbers) <= known.high
    assert not known.nonzero or min(numbers) > 0 or max(numbers) < 0
