"""Has Hypothesis choose 100 sizes. With a fourth argument SEEDS, prints how many of that many seeds find a fault."""

import sys

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from bench.peers.routines import arguments, fail, holds


def search(max_k, max_owners, per_owner, number, phases):
    """A failing (k, owners), or None."""

    @seed(number)
    @settings(max_examples=100, database=None, deadline=None, phases=phases, derandomize=False)
    @given(owners=st.integers(1, max_owners), k=st.integers(1, max_k))
    def test(owners, k):
        assert holds(k, owners, per_owner), (k, owners)

    try:
        test()
    except AssertionError as error:
        return error.args[0]
    return None


if __name__ == "__main__":
    if sys.argv[4:]:
        print(sum(search(*arguments(), number, [Phase.generate]) is not None for number in range(int(sys.argv[4]))))
    elif failing := search(*arguments(), 0, [Phase.generate, Phase.shrink]):
        fail(*failing)
