import torch
from megatron.core.distributed.param_and_grad_buffer import shard_buffer
from megatron.core.optimizer.distrib_optimizer import DistributedOptimizer, Range
from megatron.core.tensor_parallel.utils import VocabUtility

import dpverify as dv


@dv.partition(over={"cut": "0.."}, requires=lambda k, owners, cut: k % owners == 0 and cut <= k)
def optimizer_ranges(k, owners, rank, cut):
    """`DistributedOptimizer` maps its shard of a bucket to pieces of the bucket's two parameters."""
    params = {"weight": (0, cut, 0), "bias": (cut, k, 0)}
    shard = Range(rank * (k // owners), (rank + 1) * (k // owners))
    pieces = DistributedOptimizer._build_model_gbuf_param_range_map(params, shard, 0)
    return [
        params[name][0] + i for name, piece in pieces.items() for i in range(piece["param"].start, piece["param"].end)
    ]


@dv.partition(equal_lengths=True, requires=lambda k, owners: k % owners == 0)
def vocabulary_range(k, owners, rank):
    """`VocabUtility` cuts a vocabulary into equal ranges."""
    return range(*VocabUtility.vocab_range_from_global_vocab_size(k, rank, owners))


@dv.partition(equal_lengths=True, requires=lambda k, owners: k % owners == 0)
def buffer_shard(k, owners, rank):
    """`shard_buffer` cuts a gradient buffer into equal views."""
    return shard_buffer(torch.arange(k), owners)[rank]
