from transformers.trainer_pt_utils import (
    DistributedSamplerWithLoop,
    IterableDatasetShard,
    ShardSampler,
)

import dpverify as dv


@dv.partition(over={"batch": "1.."}, equal_lengths=True, allow_repeats=lambda k, owners, batch: -k % (owners * batch))
def shard_sampler(k, owners, rank, batch):
    """`ShardSampler` repeats only enough samples to fill the last step."""
    return ShardSampler(range(k), batch, num_processes=owners, process_index=rank)


@dv.forall(over={"rank": "0..", "batch": "1.."}, requires=lambda rank, owners: rank < owners)
def sampler_with_loop(k, owners, rank, batch):
    """`DistributedSamplerWithLoop` gives each rank a whole number of batches."""
    sampler = DistributedSamplerWithLoop(range(k), batch, num_replicas=owners, rank=rank, shuffle=False)
    assert len(list(sampler)) % batch == 0


@dv.partition(
    over={"batch": "1.."}, equal_lengths=True, must_cover=lambda k, owners, batch: range(k - k % (owners * batch))
)
def iterable_shard(k, owners, rank, batch):
    """`IterableDatasetShard` with `drop_last` drops only the last, partial step."""
    return IterableDatasetShard(range(k), batch, drop_last=True, num_processes=owners, process_index=rank)
