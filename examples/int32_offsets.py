"""A kernel computes its offsets in signed 32-bit arithmetic. Every test passes, until a model is large enough."""

import dpverify as dv


def int32(value):
    return (value + 2**31) % 2**32 - 2**31


# Every offset fits in 32 bits at these sizes. The product on the way to it does not.
@dv.partition(k="1..2_000_000_000", owners="1..1024")
def faulty(k, owners, rank):
    return range(int32(rank * k) // owners, int32((rank + 1) * k) // owners)


@dv.partition(k="1..2_000_000_000", owners="1..1024")
def mended(k, owners, rank):
    size, spare = divmod(k, owners)
    start = int32(rank * size) + min(rank, spare)
    return range(start, start + size + (rank < spare))
