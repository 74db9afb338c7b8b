from ignite.distributed import DistributedProxySampler
from torch.utils.data import SequentialSampler

import dpverify as dv


@dv.partition(equal_lengths=True, allow_repeats=lambda k, owners: -k % owners)
def proxy_sampler(k, owners, rank):
    """`DistributedProxySampler` shards another sampler, with the least padding."""
    return DistributedProxySampler(SequentialSampler(range(k)), owners, rank)
