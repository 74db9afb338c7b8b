"""Contiguous blocks of a flat parameter vector. Rounding the block size down leaves a tail that no rank holds."""

import dpverify as dv


@dv.partition
def faulty(k, owners, rank):
    size = k // owners
    return range(rank * size, (rank + 1) * size)


@dv.partition(balanced=True)
def mended(k, owners, rank):
    return range(rank * k // owners, (rank + 1) * k // owners)
