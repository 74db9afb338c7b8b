"""Counts and their comparisons, held against every key of a few elements."""

import itertools
import operator
import random

import numpy as np

from dpverify.parallel.algebra.expressions import Expr, Sort
from dpverify.parallel.capture.rows.cells import Cells, elementwise
from dpverify.parallel.capture.rows.counts import Count, Key
from dpverify.parallel.capture.rows.lengths import Length

KEY = Key("key", 3, 1, 3)
DATA = list(itertools.product((1, 2, 3), repeat=3))


def random_count(rng):
    """With its value on each of the data."""
    count, values = Count(shift := rng.randint(-1, 1)), np.full(len(DATA), shift)
    for _ in range(rng.randint(0, 2)):
        table, positions = rng.choices((0, 0, 1, 2), k=3), rng.choices(range(3), k=rng.randint(1, 3))
        factor = rng.choice((-1, 1, 2))
        count += Count.of(KEY, table, np.array(positions)) * factor
        values += [factor * sum(table[key[at] - 1] for at in positions) for key in DATA]
    return count, values


def test_counts_are_equal_just_if_their_values_are():
    rng = random.Random(0)
    cases = [random_count(rng) for _ in range(120)]
    for count, values in cases:
        assert (count.low, count.high) == (values.min(), values.max())
        if (half := count.divided(2)) is not None:
            assert half * 2 == count
    for (a, first), (b, second) in itertools.combinations(cases, 2):
        assert (a == b) == (first == second).all()


def test_a_comparison_is_settled_just_if_its_bounds_settle_it():
    rng, settled = random.Random(1), 0
    for _ in range(100):
        (a, first), (b, second) = random_count(rng), random_count(rng)
        nodes = [Length(None, 1, Expr("hole", Sort.INT, (), (0, at, 0)), count) for at, count in enumerate((a, b))]
        for name in ("lt", "le", "gt", "ge", "eq", "ne"):
            answer, truths = nodes[0].binary(name, nodes[1]), set(getattr(operator, name)(first, second))
            if answer.meaning.op == "const":
                settled += 1
                assert truths == {answer.value}
            else:
                assert len(truths) == 2 or name in ("eq", "ne")
    assert settled > 100


def test_cells_keep_their_name_in_another_process():
    here, there = Cells(), Cells()
    there.constants(np.arange(5))
    keys = here.of_key(KEY, (3,))
    flags = here.mapped(lambda key: elementwise(lambda values: [int(v == 2) for v in values], key), keys)
    assert there.name(there.unpacked(here.packed(flags))) == here.name(flags)
    assert len({here.name(each) for each in (keys, flags, flags[::-1])}) == 3


def test_different_elements_of_a_key_do_not_combine():
    cells = Cells()
    keys = cells.of_key(KEY, (3,))
    both = cells.mapped(lambda *pair: elementwise(lambda a, b: [*map(max, a, b)], *pair), keys, keys[::-1])
    assert [bool(cell) for cell in both] == [False, True, False]
