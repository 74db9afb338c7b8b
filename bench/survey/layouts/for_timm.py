import dpverify as dv
from bench.survey.importing import import_alone

samplers = import_alone("timm.data.distributed_sampler")


@dv.partition(equal_lengths=True, allow_repeats=lambda k, owners: -k % owners)
def ordered_sampler(k, owners, rank):
    """`OrderedDistributedSampler` repeats only enough samples to give ranks equal lengths."""
    return samplers.OrderedDistributedSampler(range(k), owners, rank)


@dv.forall(over={"rank": "0.."}, requires=lambda rank, owners: rank < owners)
def valid_samples(k, owners, rank):
    """`OrderedDistributedSampler.num_valid_samples` counts the samples that are not padding."""
    return samplers.OrderedDistributedSampler(range(k), owners, rank).num_valid_samples == len(range(rank, k, owners))


@dv.forall(over={"rank": "0.."}, requires=lambda rank, owners: rank < owners)
def repeat_aug_length(k, owners, rank):
    """`RepeatAugSampler` yields as many samples as its `len` says."""
    sampler = samplers.RepeatAugSampler(range(k), owners, rank)
    return len(list(sampler)) == len(sampler)
