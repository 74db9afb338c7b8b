"""PyTorch's own sharding code, proved as it is installed. Needs torch; written against 2.13."""

from torch.distributed._shard.sharding_spec._internals import get_chunked_dim_size, get_split_size
from torch.distributed.tensor import Shard
from torch.utils.data import DistributedSampler

import dpverify as dv


@dv.partition
def dtensor_shard(k, owners, rank):
    size, offset = Shard.local_shard_size_and_offset(k, owners, rank)
    return range(offset, offset + size)


@dv.partition
def chunk_sharding_spec(k, owners, rank):
    split = get_split_size(k, owners)
    return range(rank * split, rank * split + get_chunked_dim_size(k, split, rank))


# The sampler pads with repeated samples. Without allow_repeats this is refuted at k=1, owners=2.
# The bound matters: allow_repeats=True would also pass a sampler that gave every rank the whole data set.
@dv.partition(equal_lengths=True, allow_repeats=lambda k, owners: -k % owners)
def sampler_padding(k, owners, rank):
    return DistributedSampler(range(k), owners, rank, shuffle=False)


@dv.partition(equal_lengths=True, allow_remainder=True)
def sampler_dropping(k, owners, rank):
    return DistributedSampler(range(k), owners, rank, shuffle=False, drop_last=True)
