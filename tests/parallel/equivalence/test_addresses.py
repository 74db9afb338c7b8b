"""Index maps and tilings, against lists of all their points."""

import math
import random
from collections import Counter
from fractions import Fraction
from itertools import product

import pytest

from dpverify.parallel.equivalence.rules import tilings
from dpverify.parallel.equivalence.rules.table import Table
from dpverify.parallel.equivalence.values import addresses
from dpverify.parallel.equivalence.values.addresses import Cut, Refine, Split, reach, row_major
from dpverify.parallel.graph.evidence import Tile
from tests.parallel.equivalence.budget import ROUNDS, SEED

_TRIALS = range(1500 * ROUNDS)


@pytest.fixture
def rng():
    return random.Random(SEED)


def _sizes(rng):
    return tuple(rng.choices((2, 2, 3, 4, 6), k=rng.randint(0, 3)))


def _strides(rng, sizes):
    return tuple(rng.choices((0, 1, 1, 2, 3, 4, 6, 8, 12), k=len(sizes)))


def _listed(sizes, offset, strides):
    return [offset + sum(map(math.prod, zip(point, strides, strict=True))) for point in product(*map(range, sizes))]


def _makes_progress(sizes, asked):
    return 1 + isinstance(asked, Split) <= asked.at < sizes[asked.digit] and (
        isinstance(asked, Cut) or sizes[asked.digit] % asked.at == 0
    )


def test_a_composed_map_is_one_after_the_other(rng):
    outcomes = Counter()
    for _ in _TRIALS:
        sizes, axes, offset = _sizes(rng), (6, *_sizes(rng)), rng.randrange(8)
        strides, steps = _strides(rng, sizes), _strides(rng, axes)
        if offset + reach(sizes, strides) >= math.prod(axes):
            continue
        try:
            found = addresses.compose(sizes, offset, strides, axes, steps)
        except Refine as asked:
            assert _makes_progress(sizes, asked)
            outcomes[type(asked)] += 1
        else:
            inner = _listed(axes, 0, steps)
            assert _listed(sizes, *found) == [inner[at] for at in _listed(sizes, offset, strides)]
            outcomes[tuple] += 1
    assert min(outcomes[kind] for kind in (tuple, Cut, Split)) > 20


def test_an_embedding_stays_inside_the_axes_and_gives_each_address(rng):
    outcomes = Counter()
    for _ in _TRIALS:
        sizes, axes = _sizes(rng)[:2], _sizes(rng)
        theirs = [(rng.randrange(3), _strides(rng, axes)) for _ in range(rng.randint(1, 3))]
        # A part of their box, which may stick out of it on either side, or miss by one address.
        maps = [(rng.choice((0, 0, 0, 1, 2, -1)), tuple(rng.choices((0, 0, 1), k=len(sizes)))) for _ in axes]
        parts = [(offset, addresses.through(tuple(maps), strides, len(sizes))) for offset, strides in theirs]
        ours = [(offset + start + (rng.random() < 0.1), steps) for offset, (start, steps) in parts]
        try:
            found = addresses.embed(sizes, ours, axes, theirs)
        except Refine as asked:
            assert _makes_progress(sizes, asked)
            outcomes[type(asked)] += 1
            continue
        outcomes[type(found)] += 1
        if found is not None:
            assert all(0 <= at < size for size, each in zip(axes, found, strict=True) for at in _listed(sizes, *each))
            for own, (offset, strides) in zip(ours, theirs, strict=True):
                reached = _listed(sizes, *addresses.through(found, row_major(axes), len(sizes)))
                assert _listed(sizes, *own) == [_listed(axes, offset, strides)[at] for at in reached]
    assert min(outcomes[kind] for kind in (tuple, Cut, type(None))) > 20


def test_the_axes_of_a_node_hold_its_operands_at_each_point_and_no_others(rng):
    for _ in _TRIALS:
        sizes = _sizes(rng)
        operands = tuple(_strides(rng, sizes) for _ in range(rng.randint(1, 2)))
        axes = addresses.axes_of(sizes, operands)
        places = _listed(sizes, 0, axes.strides)
        assert set(places) == set(range(math.prod(axes.sizes)))
        for given, own in zip(operands, axes.operands, strict=True):
            held = _listed(axes.sizes, 0, own)
            assert [held[at] for at in places] == _listed(sizes, 0, given)


def _cut_up(rng, tile):
    if not tile.digits or rng.random() < 0.3:
        return [tile]
    at = rng.randrange(len(tile.digits))
    (size, stride), others = tile.digits[at], (*tile.digits[:at], *tile.digits[at + 1 :])
    if size % 2 == 0 and rng.random() < 0.5:
        parts = [(0, size // 2, 2 * stride), (stride, size // 2, 2 * stride)]
    else:
        cut = rng.randrange(1, size)
        parts = [(0, cut, stride), (cut * stride, size - cut, stride)]
    smaller = [Tile(tile.weight, tile.offset + start, others + ((n, step),) * (n > 1)) for start, n, step in parts]
    return [part for each in smaller for part in _cut_up(rng, each)]


def test_tiles_cancel_just_where_each_address_has_no_weight(rng):
    outcomes, table = Counter(), Table()
    for _ in _TRIALS[::4]:
        digits = tuple((size, rng.choice((1, 2, 3, 4, 6))) for size in _sizes(rng))
        whole = Tile(Fraction(rng.randint(1, 3), 2), rng.randrange(4), digits)
        tiles = [*_cut_up(rng, whole), *_cut_up(rng, whole._replace(weight=-whole.weight))]
        last = tiles.pop()
        moved, heavier = last._replace(offset=last.offset + 1), last._replace(weight=2 * last.weight)
        stretched = last._replace(digits=tuple((size, 2 * stride) for size, stride in last.digits))
        tiles += rng.choice(([last], [last], [last], [], [moved], [heavier], [stretched]))
        weights = Counter()
        for weight, offset, digits in tiles:
            for address in _listed([size for size, _ in digits], offset, [stride for _, stride in digits]):
                weights[address] += weight
        expected = not any(weights.values())
        assert tilings.cancels(table, tiles) == expected, tiles
        outcomes[expected] += 1
    assert min(outcomes[True], outcomes[False]) > 20
