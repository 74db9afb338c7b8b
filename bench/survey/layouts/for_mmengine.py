from mmengine.dataset import DefaultSampler

import dpverify as dv


@dv.partition(equal_lengths=True, allow_repeats=lambda k, owners: -k % owners)
def default_sampler(k, owners, rank):
    """`DefaultSampler` shuffles, and pads by the least number of repeats."""
    return DefaultSampler(range(k), seed=0)


@dv.partition(balanced=True)
def unpadded_sampler(k, owners, rank):
    """`DefaultSampler` without `round_up` gives each sample to one rank."""
    return DefaultSampler(range(k), shuffle=False, seed=0, round_up=False)
