import torch
from transformers.trainer_pt_utils import (
    distributed_concat,
)

import dpverify as dv


@dv.distributed(lambda x: x, inputs={"x": dv.reals("k", 2)})
def concat(x, k, owners, rank):
    """`distributed_concat` joins padded blocks of rows, and cuts the padding off."""
    size = -(-k // owners)
    padded = torch.cat([x, x.new_zeros(size * owners - k, 2)])
    return distributed_concat(padded[rank * size : (rank + 1) * size], num_total_examples=k)
