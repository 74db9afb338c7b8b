"""For each side condition of a rule, two values that the rule would make equal without it, and that differ.

The first of each pair is the reference's. bench/mutants/equivalence.toml removes the conditions, one at a time.
"""

import random

import pytest
import torch

from dpverify.parallel.equivalence import results
from tests.parallel.equivalence.fuzzing import SIDE, Machine, Value


class _Square:
    """A value of the machine, with operators."""

    def __init__(self, machine, value):
        self._machine, self.value = machine, value

    def _made(self, primitive, *args):
        values = [each.value if isinstance(each, _Square) else each for each in args]
        return _Square(self._machine, getattr(self._machine, primitive)(*values))

    def _lifted(self, other):
        return other if isinstance(other, _Square) else self._made("number", other)

    def _viewed(self, how, *args):
        return _Square(self._machine, getattr(Value, how)(self.value, *args))

    def __add__(self, other):
        return self._made("add", self, self._lifted(other))

    def __mul__(self, other):
        return self._made("mul", self, self._lifted(other))

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __truediv__(self, other):
        return self * other.apply("reciprocal")

    def __lt__(self, other):
        return self._made("compare", "less", self, self._lifted(other))

    def equals(self, other):
        return self._made("compare", "equal", self, self._lifted(other))

    def apply(self, name):
        return self._made("apply", name, self)

    def wrapped(self, bits):
        return self._made("wrap", self, bits)

    def maximum(self, *others):
        return self._made("maximum", self, *map(self._lifted, others))

    def where(self, flag):
        return self._made("where", flag, self, self._lifted(0))

    def sum(self, dim=1):
        return self._made("reduce", "sum", dim, self)

    def columns(self, start, length):
        return self._viewed("narrow", 1, start, length)

    def at(self, index, start=0, length=SIDE):
        """Each row of a shard of the columns, at that row's indices."""
        places = self._machine.positions(2, 3).narrow(2, 0, length)
        rows = self.columns(start, length)._viewed("unsqueeze", 1)
        return self._made("matched", 2, index._viewed("unsqueeze", 2), places, rows)._viewed("reshape", SIDE, SIDE)

    def hits(self):
        """For the first index of each row, a 1 in its column."""
        index, places = self.columns(0, 1).value.unsqueeze(2), self._machine.positions(1, 3)
        return self._made("matched", 2, index, places, self._lifted(1).value.unsqueeze(2))._viewed(
            "reshape", SIDE, SIDE
        )

    @property
    def t(self):
        return self._viewed("permute", 1, 0)

    @property
    def one(self):
        return self.columns(0, 1).t.columns(0, 1)

    @property
    def single(self):
        """A node of one element, which may become a scale."""
        return self.columns(0, 1).t.columns(0, 2).sum()

    @property
    def spread(self):
        return self._viewed("expand", SIDE, SIDE)

    @property
    def total(self):
        return self._viewed("reshape", 1, self.value.tensor.size).sum()


def _between(index, low, high):
    return (-(index < low) + 1) * (index < high)


def _from_shards(table, index, low=2, shift=2):
    """The first shard is right. The second has the positions from `low` on."""
    first, second = _between(index, 0, 2), _between(index, low, SIDE)
    found = table.at(index.where(first), 0, 2), table.at((index - shift).where(second), 2, 2)
    return found[0] * first + found[1] * second


def _one_over(value):
    return value.apply("reciprocal")


def _doubled_in_a_shard(table, index):
    first, second = _between(index, 0, 2), _between(index, 2, SIDE)
    return table.at(index.where(first), 0, 2) * first + table.at((index - 2).where(second) * 2, 2, 2) * second


# Each is a function of the machine's inputs, and of `at`, which holds the number of each column.
_CLAIMS = {
    "zero times infinity": (lambda wild: wild * 0, lambda x: x * 0),
    "the square of the root of a negative number": (lambda x: x, lambda x: x.apply("sqrt") * x.apply("sqrt")),
    "the roots of two elements": (
        lambda unsigned: unsigned,
        lambda unsigned: unsigned.apply("sqrt") * unsigned.apply("sqrt").t,
    ),
    "the square of a whole number": (lambda index: index, lambda index: index * index),
    "an infinite scale": (
        lambda wild, x, y: (x + y) * wild.single,
        lambda wild, x, y: x * wild.single + y * wild.single,
    ),
    "an odd power of a scale": (
        lambda x: (x.single * x.single * x.single).apply("abs"),
        lambda x: x.single * x.single * x.single,
    ),
    "a gate as a product": (lambda wild, flag: wild.where(flag), lambda wild, flag: wild * flag),
    "a scale that may be 0": (lambda x, y: y, lambda x, y: y * x.single / x.single),
    "one over the maximum of any numbers": (
        lambda x: _one_over(x.single.maximum(1)),
        lambda x: -(-_one_over(x.single)).maximum(-1),
    ),
    "the sign of one over 0": (lambda x: (-x).apply("reciprocal"), lambda x: -x.apply("reciprocal")),
    "a scale that may be negative": (lambda x, y: (y * x.single).apply("abs"), lambda x, y: y.apply("abs") * x.single),
    "the absolute value of any number": (lambda label: label.apply("abs"), lambda label: label),
    "the absolute value of a negative number": (lambda unsigned: (-unsigned).apply("abs"), lambda unsigned: -unsigned),
    "a sum of logarithms": (
        lambda positive: (-positive.apply("log").sum()).apply("exp"),
        lambda positive: _one_over(positive.columns(0, 1)),
    ),
    "the floor of a fraction": (lambda positive: positive.apply("floor"), lambda positive: positive),
    "the logarithm of a negative number": (
        lambda x, y: (x - y.apply("log")).apply("exp"),
        lambda x, y: x.apply("exp") / y,
    ),
    "twice a logarithm": (
        lambda x, positive: (x - positive.apply("log") * 2).apply("exp"),
        lambda x, positive: x.apply("exp") / positive,
    ),
    "a test for NaN": (lambda wild: wild.apply("tanh").apply("nan"), lambda x: x * 0),
    "a test for infinity": (lambda mask: mask.apply("infinite"), lambda x: x * 0),
    "a number one too large for its type": (lambda label: label.wrapped(3), lambda label: label),
    "a number too small for its type": (lambda label: (label - 4).wrapped(3), lambda label: label - 4),
    "a flag that is 2 less a sum": (lambda flag: (-(flag + 1) + 2).equals(0), lambda flag: flag + 1),
    "NaN is not below": (lambda wild: wild.apply("tanh") < 2, lambda x: x * 0 + 1),
    "a bound that is reached": (lambda index: index < SIDE - 1, lambda x: x * 0 + 1),
    "NaN is not itself": (lambda wild: wild.equals(wild), lambda x: x * 0 + 1),
    "NaN is not 0": (lambda wild: (wild * 0).equals(0), lambda x: x * 0 + 1),
    "a number that may be 0": (lambda x: x.equals(0), lambda x: x * 0),
    "a number that is no flag": (lambda index: index.equals(1), lambda index: index),
    "a count that is lessened": (
        lambda flag: _one_over(flag.one - flag.columns(1, 1).one).where(flag.one),
        lambda flag: flag * 0,
    ),
    "a flag that is not counted": (
        lambda flag: _one_over(flag.columns(0, 1).total).spread.where(flag),
        lambda x: x * 0,
    ),
    "infinity less infinity": (lambda wild: wild - wild, lambda x: x * 0),
    "infinity less infinity, in two steps": (lambda wild, x, y: x + y, lambda wild, x, y: (wild + x) + (y - wild)),
    "NaN in a maximum": (lambda wild: wild.apply("tanh").maximum(2), lambda x: x * 0 + 2),
    "a negative maximum": (
        lambda x, y, label: (-x).maximum(-y, label),
        lambda x, y, label: (-x.maximum(y)).maximum(label),
    ),
    "a maximum times any number": (
        lambda x, y, label: (x * label.single).maximum(y * label.single, label),
        lambda x, y, label: (x.maximum(y) * label.single).maximum(label),
    ),
    "an infinite common factor": (lambda wild, x, y: (x + y) * wild, lambda wild, x, y: x * wild + y * wild),
    "positions that run backwards": (lambda at: (-at + 1).apply("abs"), lambda at: -at + 1),
    "a sum of copies": (lambda x: x.columns(0, 1).spread.sum(), lambda x: x.columns(0, 1)),
    "shards that overlap": (lambda x: x.sum(), lambda x: x.columns(0, 3).sum() + x.columns(2, 1)),
    "an index that may be too large": (lambda x: x.single, lambda x, index: ((index + 1).hits() * x.single).sum()),
    "an index that may be too small": (lambda x: x.single, lambda x, index: ((index - 1).hits() * x.single).sum()),
    "an index that is not whole": (lambda x: x.single, lambda x, index: ((index * 0.5).hits() * x.single).sum()),
    "misses times infinity": (
        lambda wild: wild.columns(0, 1),
        lambda wild, index: (index.hits() * wild.columns(0, 1)).sum(),
    ),
    "a hit among different values": (lambda x: x.columns(0, 1), lambda x, index: (index.hits() * x).sum()),
    "a lookup that misses gives 0": (lambda positive, label: -positive.at(label) < 0, lambda x: x * 0 + 1),
    "a position beyond the table": (lambda x, at: x.at(at.spread + 1, 0, 3), lambda x, at: x.at(at.spread + 1)),
    "a mask that hides too much": (lambda x, index: x.at(index), lambda x, index: _from_shards(x, index, low=3)),
    "a mask that hides too little": (
        lambda x, index: x.at(index),
        lambda x, index: _from_shards(x, index, low=1, shift=1),
    ),
    "an index that is changed again": (lambda x, index: x.at(index), lambda x, index: _doubled_in_a_shard(x, index)),
    "a region with a fraction": (lambda positive: positive < 1, lambda x: x * 0),
    "a region with a zero": (lambda unsigned: -unsigned < 0, lambda x: x * 0 + 1),
}


def _carried_out(machine, sides):
    inputs = {**machine.inputs, "at": machine.positions(1)}
    for machine.table.rank, side in zip((None, 0), sides, strict=True):
        names = side.__code__.co_varnames[: side.__code__.co_argcount]
        yield side(*(_Square(machine, inputs[name]) for name in names)).spread.value


def _is_proved(machine, expected, found):
    return results._first_unmatched(machine.table, None, found.tensor, expected.tensor, thorough=True) is None


@pytest.mark.parametrize("name", _CLAIMS)
def test_it_is_not_proved(name):
    machine = Machine(random.Random(0), trials=24, suggests_all=True)
    expected, found = _carried_out(machine, _CLAIMS[name])
    assert not torch.allclose(expected.numbers, found.numbers, equal_nan=True), "the claim is true of these inputs"
    assert not _is_proved(machine, expected, found)
    assert next(machine.problems(), None) is None


@pytest.mark.parametrize(
    "sides",
    [
        (lambda x, index: x.at(index), lambda x, index: _from_shards(x, index)),
        (lambda x, y, label: (x + y) * label, lambda x, y, label: x * label + y * label),
        (lambda x: x.sum(), lambda x: x.columns(0, 3).sum() + x.columns(3, 1)),
        (lambda x: (x.single * x.single).apply("sqrt").apply("nan"), lambda x: x * 0),
    ],
    ids=["a lookup in shards", "a common factor", "partial sums", "the root of one element's square"],
)
def test_its_right_neighbour_is_proved(sides):
    machine = Machine(random.Random(0))
    assert _is_proved(machine, *_carried_out(machine, sides))
    assert next(machine.problems(), None) is None
