from lightning.fabric.utilities.distributed import DistributedSamplerWrapper
from lightning.pytorch.overrides.distributed import UnrepeatedDistributedSampler
from torch.utils.data import SequentialSampler

import dpverify as dv


@dv.partition(balanced=True, requires=lambda k, owners: k >= owners)
def unrepeated_sampler(k, owners, rank):
    """`UnrepeatedDistributedSampler` shuffles, and gives each sample to one rank. It asserts that k ≥ owners."""
    return UnrepeatedDistributedSampler(range(k), num_replicas=owners, rank=rank)


@dv.partition(equal_lengths=True, allow_repeats=lambda k, owners: -k % owners)
def sampler_wrapper(k, owners, rank):
    """`DistributedSamplerWrapper` shards another sampler, with the least padding."""
    return DistributedSamplerWrapper(SequentialSampler(range(k)), num_replicas=owners, rank=rank, shuffle=False)
