"""A gradient bucket is padded for reduce-scatter, which needs equal shards, each a multiple of the alignment.

Aligning the whole bucket is not enough: its length need not divide by the number of ranks.
"""

import dpverify as dv


def round_up(size, multiple):
    return (size + multiple - 1) // multiple * multiple


def shard(k, start, size):
    return [c if c < k else None for c in range(start, start + size)]


@dv.partition(over={"align": "4,8,64"}, equal_lengths=True)
def faulty(k, owners, rank, align):
    size = round_up(k, align) // owners
    return shard(k, rank * size, size)


@dv.partition(over={"align": "4,8,64"}, equal_lengths=True)
def mended(k, owners, rank, align):
    size = round_up((k + owners - 1) // owners, align)
    return shard(k, rank * size, size)
