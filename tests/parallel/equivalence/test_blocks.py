"""Blocks and tensors move elements as torch's indexing does."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dpverify.base.errors import Unmodelled
from dpverify.parallel.equivalence.values import blocks, tensors
from dpverify.parallel.equivalence.values.addresses import Cut, reach
from dpverify.parallel.equivalence.values.scales import scale
from dpverify.parallel.equivalence.values.terms import IOTA, Term, constant
from tests.parallel.equivalence.budget import examples
from tests.parallel.equivalence.oracle import Oracle, addresses

numbers = Oracle({}).block
_SIZES = st.lists(st.sampled_from((1, 2, 2, 3, 4, 6)), max_size=3).map(tuple)


def _divisors(count):
    return st.sampled_from([n for n in range(1, count + 1) if count % n == 0])


@st.composite
def blocks_of(draw, count, depth=2):
    """A block of so many positions. Its pieces often continue each other."""
    rows = draw(_divisors(count))
    if depth and count > rows and draw(st.booleans()):
        cut = rows * draw(st.integers(1, count // rows - 1))
        return blocks.Stack(rows, [draw(blocks_of(size, depth - 1)) for size in (cut, count - cut)])
    middle = draw(_divisors(count // rows))
    sizes = rows, middle, count // rows // middle
    strides = tuple(draw(st.sampled_from((0, 1, 1, 2, 3, 4, 6, 12))) for _ in sizes)
    return blocks.piece(sizes, Term(scale(draw(st.sampled_from((1, 1, 1, 2)))), IOTA, draw(st.integers(0, 6)), strides))


@st.composite
def views(draw, sizes=None):
    """Any view, whose elements may overlap."""
    sizes = draw(_SIZES) if sizes is None else sizes
    strides, offset = tuple(draw(st.integers(0, 9)) for _ in sizes), draw(st.integers(0, 7))
    needed = offset + reach(tuple(sizes), tuple(strides)) + 1
    return tensors.Tensor(draw(blocks_of(needed + -needed % draw(st.sampled_from((1, 4, 6))))), sizes, strides, offset)


def _viewed(tensor):
    return numbers(tensor.block).as_strided(tensor.shape, tensor.strides, tensor.offset)


@examples(150)
@given(views())
def test_reading_a_view(view):
    assert numbers(view.elements()).tolist() == _viewed(view).reshape(-1).tolist()


@examples(150)
@given(st.data(), st.sampled_from((1, 2, 3, 4, 6)), st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_stacking_and_taking_columns(data, rows, widths):
    parts = [data.draw(blocks_of(rows * width, depth=1)) for width in widths]
    expected, stacked = torch.cat([numbers(part).view(rows, -1) for part in parts], 1), blocks.stack(rows, parts)
    assert numbers(stacked).tolist() == expected.view(-1).tolist()
    rows = data.draw(st.one_of(st.just(rows), _divisors(stacked.size)))
    start, end = sorted(data.draw(st.integers(0, stacked.size // rows)) for _ in range(2))
    assert (
        numbers(blocks.columns(stacked, rows, start, end)).tolist()
        == expected.view(rows, -1)[:, start:end].reshape(-1).tolist()
    )


@examples(100)
@given(st.data(), _SIZES.filter(bool))
def test_the_slices_of_a_piece_join_into_one_piece(data, sizes):
    whole, dim = tensors.positions(math.prod(sizes)).unflatten(0, *sizes), data.draw(st.integers(0, len(sizes) - 1))
    cut = data.draw(st.integers(0, sizes[dim]))
    joined = tensors.cat([whole.narrow(dim, 0, cut), whole.narrow(dim, cut, sizes[dim] - cut)], dim)
    assert joined.block == whole.elements()


@examples(200)
@given(st.data(), _SIZES)
def test_writing_to_a_view(data, sizes):
    strides, step = [0] * len(sizes), data.draw(st.integers(1, 3))
    for dim in data.draw(st.permutations(range(len(sizes)))):
        strides[dim], step = step, step * (sizes[dim] - 1) + step + data.draw(st.integers(0, 2))
    offset = data.draw(st.integers(0, 9))
    old = data.draw(blocks_of(offset + reach(tuple(sizes), tuple(strides)) + 1 + data.draw(st.integers(0, 5))))
    value, expected = data.draw(views(sizes)), numbers(old).clone()
    expected[addresses(sizes, offset, strides)] = _viewed(value)
    assert numbers(tensors.written(tensors.Tensor(old, sizes, tuple(strides), offset), value)).equal(expected)


def test_a_write_to_interleaved_rows_is_refused():
    target = tensors.Tensor(tensors.positions(12).block, (2, 3), (3, 2))
    with pytest.raises(Unmodelled, match="interleaved"):
        tensors.written(target, tensors.zeros((2, 3)))


@examples(150)
@given(st.data(), _SIZES)
def test_the_cells_of_an_operation_cover_its_box_once(data, sizes):
    a, b, kept = data.draw(views(sizes)), data.draw(views(sizes)), data.draw(st.integers(0, len(sizes)))

    def summed(sizes, kept, parts):
        """Each number of the result is a constant, so a cell is cut down to one of them."""
        if kept:
            raise Cut(0, 1)
        return constant(int(parts.sum()), 0)

    def leaf(sizes, kept, terms):
        first, second = (Oracle({}).term(sizes, term) for term in terms)
        return summed(sizes, kept, first * second)

    def merge(sizes, kept, terms):
        return summed(sizes, kept, sum(Oracle({}).term(sizes, term) for term in terms))

    found = blocks.over(sizes, kept, [(each.block, each.offset, each.strides) for each in (a, b)], leaf, merge)
    assert numbers(found).tolist() == (_viewed(a) * _viewed(b)).reshape(math.prod(sizes[:kept]), -1).sum(1).tolist()
