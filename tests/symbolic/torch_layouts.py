"""torch's own partitioning code, called unchanged."""

from torch.distributed._shard.sharding_spec._internals import get_chunked_dim_size, get_split_size
from torch.distributed.tensor import Shard
from torch.utils.data import DistributedSampler

import dpverify as dv


@dv.partition
def dtensor_shard(k, owners, rank):
    size, offset = Shard.local_shard_size_and_offset(k, owners, rank)
    return range(offset, offset + size)


@dv.partition
def chunk_spec(k, owners, rank):
    split = get_split_size(k, owners)
    return range(split * rank, split * rank + get_chunked_dim_size(k, split, rank))


@dv.partition(allow_repeats=True, equal_lengths=True)
def padding_sampler(k, owners, rank):
    return list(DistributedSampler(range(k), num_replicas=owners, rank=rank, shuffle=False))


@dv.partition(allow_remainder=True, equal_lengths=True)
def dropping_sampler(k, owners, rank):
    return DistributedSampler(range(k), owners, rank, shuffle=False, drop_last=True)


@dv.partition
def repeating_sampler(k, owners, rank):
    return iter(DistributedSampler(list(range(k)), owners, rank, shuffle=False))
