"""Expressions as people write them."""

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.algebra.formulas import formula
from tests.parallel.algebra.points import K, array


def test_a_sum_names_its_index_and_its_length():
    node = ex.total(K, array("a", K))
    index, _ = node.data
    assert formula(node / K) == f"sum(a[{index}] for {index} < k)/k"
