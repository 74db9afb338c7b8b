"""The rules for lookups with an offset and for counts: what they prove, and a false claim for each side condition."""

import math
import random

import pytest
import torch

from dpverify.parallel.equivalence.rules import counts
from tests.parallel.equivalence.fuzzing import Machine
from tests.parallel.equivalence.test_wrong_claims import _carried_out, _is_proved


def _picked(table, index, start=0, length=4):
    """Of each row, the element that its first index chooses, if that is in these columns."""
    return (index.hits() * table).columns(start, length).sum()


def _halves(x, flag, count):
    parts = [(x * flag).columns(at, 2).total / count for at in (0, 2)]
    return parts[0] + parts[1]


def _mean(x, flag):
    return (x * flag).total / flag.total


def _weighted(x, flag, counted, least=1):
    """The mean of each half, times its share of the count."""
    counts = [counted.columns(at, 2).total for at in (0, 2)]
    parts = [(x * flag).columns(at, 2).total / n.maximum(least) * n for at, n in zip((0, 2), counts, strict=True)]
    return parts[0] / flag.total + parts[1] / flag.total


def _padding(x):
    return x._lifted(-math.inf).spread


def _with_offset(x, y, index):
    return _picked(x + y.columns(0, 1), index)


_RIGHT = {
    "an offset after a lookup": (_with_offset, lambda x, y, index: _picked(x, index) + y.columns(0, 1)),
    "an offset after a lookup in shards": (
        _with_offset,
        lambda x, y, index: -(-y.columns(0, 1) - (_picked(x, index, 0, 2) + _picked(x, index, 2, 2))),
    ),
    "padding in a softmax": (lambda x: x * 0, lambda x: (_padding(x) - x.maximum(_padding(x))).apply("exp")),
    "an index that stays out of the padding": (lambda x: x * 0, lambda index: _padding(index).at(index - 4)),
    "shares of a mean": (_mean, lambda x, flag: _halves(x, flag, flag.total)),
    "a count that is clamped": (_mean, lambda x, flag: _halves(x, flag, flag.total.maximum(1))),
    "means that are weighted": (_mean, lambda x, flag: _weighted(x, flag, flag)),
}
_WRONG = {
    "means that are weighted by other counts": (_mean, lambda x, flag: _weighted(x, flag, flag.t)),
    "counts that are clamped too high": (_mean, lambda x, flag: _weighted(x, flag, flag, 2)),
    "an index that may miss": (
        lambda x, y, label: _with_offset(x, y, label),
        lambda x, y, label: _picked(x, label) + y.columns(0, 1),
    ),
    "shards that overlap": (
        lambda x, y, index: _picked(x + y.columns(0, 1), index, 0, 3) + _picked(x + y.columns(0, 1), index, 2, 2),
        lambda x, y, index: (_picked(x, index, 0, 3) + _picked(x, index, 2, 2)) + y.columns(0, 1),
    ),
    "shards with an index each": (
        lambda x, y, index: _picked(x + y.columns(0, 1), index, 0, 2) + _picked(x + y.columns(0, 1), index.t, 2, 2),
        lambda x, y, index: (_picked(x, index, 0, 2) + _picked(x, index.t, 2, 2)) + y.columns(0, 1),
    ),
    "an infinite offset": (
        lambda x, wild, index: _with_offset(x, wild, index),
        lambda x, wild, index: _picked(x, index) + wild.columns(0, 1),
    ),
    "a total that the count does not bound": (
        lambda x, flag: (x * flag).total / flag.columns(0, 1).total,
        lambda x, flag: (x * flag).total / flag.columns(0, 1).total.maximum(1),
    ),
    "a total with more in it": (
        lambda x, y, flag: (x * flag + y).total / flag.total,
        lambda x, y, flag: (x * flag + y).total / flag.total.maximum(1),
    ),
    "a count whose terms cancel": (
        lambda flag: flag.one / (flag.one - flag.columns(1, 1).one),
        lambda flag: flag.one / (flag.one - flag.columns(1, 1).one).apply("one_for_zero"),
    ),
    "minus infinity plus any number": (lambda x: _padding(x), lambda wild: _padding(wild) + wild),
    "minus infinity times any number": (lambda x: x * 0, lambda x: (_padding(x) * x.single).apply("exp")),
    "an index that may be in the padding": (lambda x: x * 0, lambda index: _padding(index).at(index - 3)),
    "another count": (_mean, lambda x, flag: _halves(x, flag, flag.columns(0, 3).total)),
    "a weight that is clamped": (
        lambda x, positive, flag: _mean(x, positive * flag),
        lambda x, positive, flag: _halves(x, positive * flag, (positive * flag).total.maximum(1)),
    ),
}


def _agree(expected, found):
    return bool((torch.isclose(expected.numbers, found.numbers) | expected.numbers.isnan()).all())


@pytest.mark.parametrize("name", _RIGHT)
def test_it_is_proved(name):
    machine = Machine(random.Random(0), trials=8)
    sides = list(_carried_out(machine, _RIGHT[name]))
    assert _is_proved(machine, *sides) and _agree(*sides)
    assert next(machine.problems(), None) is None


@pytest.mark.parametrize("name", _WRONG)
def test_it_is_not_proved(name):
    machine = Machine(random.Random(0), trials=8)
    assert not _is_proved(machine, *_carried_out(machine, _WRONG[name]))
    assert next(machine.problems(), None) is None


@pytest.mark.parametrize(
    ("condition", "count", "rules_out"),
    [
        (lambda flag: -flag.total < 0, lambda flag: flag.total, True),
        (lambda flag: -flag.total < -2, lambda flag: flag.total, True),
        (lambda flag: flag.one.maximum(flag.columns(1, 1).one), lambda flag: flag.one + flag.columns(1, 1).one, True),
        (lambda flag: flag.total < 3, lambda flag: flag.total, False),
        (lambda flag: -flag.total < 0, lambda flag: flag.columns(0, 2).total, False),
        (lambda x: -x.one.maximum(x.columns(1, 1).one) < 0, lambda x: x.one + x.columns(1, 1).one, False),
    ],
    ids=["above 0", "above 2", "any", "below 3", "a part of the count", "numbers of both signs"],
)
def test_a_precondition_tells_of_a_count(condition, count, rules_out):
    machine = Machine(random.Random(0))
    values = _carried_out(machine, (condition, count))
    counts.rule_out_zero(machine.table, next(values).tensor.single())
    assert next(values).tensor.single().node.facts.nonzero == rules_out
