from types import SimpleNamespace

from deepspeed.checkpoint.reshape_utils import partition_data
from deepspeed.module_inject.tp_shard import get_shard_size
from deepspeed.runtime.data_pipeline.data_sampling.utils import split_index

import dpverify as dv


@dv.partition(over={"grain": "1..4"})
def tensor_parallel_sizes(k, owners, rank, grain):
    """AutoTP's `get_shard_size` gives sizes that add up to the dimension."""
    meta = SimpleNamespace(num_kv_heads=None, tp_grain_size=grain)
    start = sum(get_shard_size(k, owners, meta, rank=earlier) for earlier in range(rank))
    return range(start, start + get_shard_size(k, owners, meta, rank=rank))


@dv.partition(equal_lengths=True, requires=lambda k, owners: k % owners == 0)
def checkpoint_files(k, owners, rank):
    """`partition_data` shares a checkpoint's files equally."""
    return partition_data(list(range(k)), owners)[rank]


@dv.partition
def analyzer_split(k, owners, rank):
    """The data analyzer's `split_index` cuts a data set at points from `numpy.linspace`."""
    return range(*split_index(0, k, owners)[rank])
