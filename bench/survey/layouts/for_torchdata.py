from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler

import dpverify as dv


def uninterrupted(k, owners, rank):
    return StatefulDistributedSampler(range(k), owners, rank)


@dv.partition(over={"done": "0.."}, allow_repeats=lambda k, owners: -k % owners, same_as=uninterrupted)
def resumed_sampler(k, owners, rank, done):
    """`StatefulDistributedSampler`, resumed after any number of samples, goes on where it stopped."""
    resumed = StatefulDistributedSampler(range(k), owners, rank)
    resumed.load_state_dict({"yielded": done})
    return list(uninterrupted(k, owners, rank))[:done] + list(resumed)
