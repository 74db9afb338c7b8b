"""A module that keeps `int` as a value gets no stand-in for it, since `is` would tell the two apart."""

import dpverify as dv
from tests.parallel.checking import EQUAL, attempted, rare


@dv.distributed(lambda: 0, inputs={"n": dv.integers(1)}, k="1", owners="1")
def compares_types(n, kind=int):
    return 1 if int(n[0]) == rare() and kind is int else 0


def test_the_number_is_pinned():
    assert attempted(compares_types, EQUAL) == ("undecided", "branches on data give more than 3 paths")
