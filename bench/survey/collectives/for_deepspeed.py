import deepspeed
import torch
from deepspeed.runtime.comm.coalesced_collectives import reduce_scatter_coalesced
from deepspeed.runtime.utils import PartitionedTensor

import dpverify as dv

# On a CPU, each rank would build DeepSpeed's own all-reduce, and wait for the others through a lock file.
deepspeed.ops.__compatible_ops__.clear()


def mean_blocks(a, b, owners, rank):
    sizes = [-(-x.size(1) // owners) for x in (a, b)]
    return [x.mean(0)[rank * size : (rank + 1) * size] for x, size in zip((a, b), sizes, strict=True)]


@dv.distributed(mean_blocks, inputs={"a": dv.reals("owners", "k"), "b": dv.reals("owners", 3)})
def coalesced_reduce_scatter(a, b, rank):
    """ZeRO-3's `reduce_scatter_coalesced` gives each rank its block of each mean, and no padding."""
    deepspeed.init_distributed("gloo")
    return reduce_scatter_coalesced([a[rank], b[rank]])


@dv.distributed(lambda x: x, inputs={"x": dv.reals("k")})
def partitioned_tensor(x):
    """The pipeline engine's `PartitionedTensor` gives back the tensor that it cut up."""
    deepspeed.init_distributed("gloo")
    return PartitionedTensor(x, torch.distributed.group.WORLD).full()
