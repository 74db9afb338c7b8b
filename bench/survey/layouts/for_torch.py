from torch.distributed.elastic.utils.data import ElasticDistributedSampler
from torch.distributed.tensor.experimental._context_parallel._load_balancer import _HeadTailLoadBalancer
from torch.utils.data import DistributedSampler

import dpverify as dv


@dv.partition(
    over={"start": "0.."},
    requires=lambda k, start: start < k,
    equal_lengths=True,
    must_cover=lambda k, start: range(start, k),
    allow_repeats=lambda k, owners, start: (start - k) % owners,
)
def elastic_sampler(k, owners, rank, start):
    """`ElasticDistributedSampler` shards the samples from `start_index` on, with the least padding."""
    return ElasticDistributedSampler(range(k), owners, rank, start_index=start)


@dv.partition(over={"seed": "0..1e9", "epoch": "0..1e6"}, equal_lengths=True, must_cover=lambda: ())
def dropping_sampler(k, owners, rank, seed, epoch):
    """`DistributedSampler` with `drop_last` repeats no sample, for any seed and epoch."""
    sampler = DistributedSampler(range(k), owners, rank, seed=seed, drop_last=True)
    sampler.set_epoch(epoch)
    return sampler


@dv.partition(requires=lambda k, owners: k % (2 * owners) == 0)
def head_tail_balancer(k, owners, rank):
    """Context parallelism's `_HeadTailLoadBalancer` only reorders the sequence."""
    order = _HeadTailLoadBalancer(k, owners, "cpu")._generate_indices()[0]
    return order[rank * (k // owners) : (rank + 1) * (k // owners)]
