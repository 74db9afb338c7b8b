"""Layouts that split the coordinates over the rows of a mesh, and each row's share over its columns."""

import pytest

from dpverify.base.ranges import EVERY
from dpverify.layouts.kinds.partition.proof import attempt
from dpverify.loading.core.attempt import Candidate, Proof
from dpverify.loading.core.registry import declared_on
from tests.python.interpreter.oracle import broken, define

SOURCE = """
def chunk(items, count, number):
    size = -(-len(items) // count)
    return items[number * size : (number + 1) * size]

@dv.partition(requires=lambda owners: {requires})
def f(k, owners, rank):
    row, column = divmod(rank, 3)
    return {shard}
"""
FULL = "owners % 3 == 0"
RIGHT = "chunk(chunk(range(k), owners // 3, row), 3, column)"
WRONG = {
    "rows_overlap": (FULL, "chunk(range(k), 3, column) if row < 2 else []", "exclusive"),
    "columns_overlap": (FULL, "chunk(chunk(range(k), owners // 3, row), 2, column % 2)", "exclusive"),
    "one_rank_repeats": (FULL, f"[*{RIGHT}] * (1 + (row == 1 and column == 2))", "exclusive"),
    "a_column_is_missing": (FULL, "range(4 * row + column, k, owners // 3 * 4)", "covered"),
    "last_row_is_short": ("owners > 3", "range(3 * row + column, k, -(-owners // 3) * 3)", "covered"),
    "short_row_repeats": ("3 < owners < 6", "chunk(range(k), 3, column) if row < 2 else []", "exclusive"),
}


def declared(requires, shard):
    return declared_on(define(SOURCE.format(requires=requires, shard=shard)))[0]


@pytest.mark.slow
@pytest.mark.parametrize("prop", ["covered", "exclusive"])
def test_chunks_of_chunks_are_proved_for_every_number_of_rows(prop):
    found = attempt(declared(FULL, RIGHT), prop, EVERY, EVERY)
    assert isinstance(found, Proof) and found.method == "symbolic"


@pytest.mark.slow
@pytest.mark.parametrize("name", WRONG)
def test_a_fault_in_a_mesh_is_found(name):
    requires, shard, prop = WRONG[name]
    found = attempt(declaration := declared(requires, shard), prop, EVERY, EVERY)
    assert isinstance(found, Candidate) and prop in broken(declaration, found.values)


@pytest.mark.slow
def test_strided_shards_of_dtensor_cover_every_size():
    pytest.importorskip("torch")
    source = """
        import torch
        from torch.distributed.tensor.placement_types import _StridedShard

        @dv.partition
        def f(k, owners, rank):
            shards, _ = _StridedShard(0, split_factor=3)._split_tensor(torch.arange(k), owners, with_padding=False)
            return shards[rank].tolist()
    """
    found = attempt(declared_on(define(source))[0], "covered", EVERY, EVERY)
    assert isinstance(found, Proof) and found.method == "symbolic"


@pytest.mark.slow
@pytest.mark.parametrize("prop", ["in-bounds", "covered", "exclusive"])
def test_local_shapes_of_dtensor_are_proved_for_every_size(prop):
    pytest.importorskip("torch")
    source = """
        from torch.distributed.tensor import Shard, _utils

        @dv.partition(requires=lambda owners: owners % 2 == 0)
        def f(k, owners, rank):
            mesh, place = (owners // 2, 2), list(divmod(rank, 2))
            size, offset = _utils._compute_local_shape_and_global_offset((k,), mesh, place, [Shard(0)] * 2)
            return range(offset[0], offset[0] + size[0])
    """
    found = attempt(declared_on(define(source))[0], prop, EVERY, EVERY)
    assert isinstance(found, Proof) and found.method == "symbolic"
