import torch
import torch.distributed as dist
from megatron.core import parallel_state
from megatron.core.tensor_parallel import vocab_parallel_cross_entropy
from megatron.core.utils import get_batch_on_this_cp_rank

import dpverify as dv


@dv.distributed(
    inputs={"logits": dv.reals(1, "k"), "target": dv.integers(1, low=0, high="k")},
    requires=lambda k, owners: k % owners == 0 and k >= 2 * owners,
)
def smoothed_cross_entropy(logits, target, owners, rank):
    """`vocab_parallel_cross_entropy` with label smoothing gives the loss that it gives on one rank."""
    parallel_state.initialize_model_parallel(tensor_model_parallel_size=owners)
    return vocab_parallel_cross_entropy(logits.chunk(owners, dim=1)[rank].clone(), target, label_smoothing=0.25)


def both_ends(tokens, rank, owners):
    chunks = tokens.chunk(2 * owners, dim=1)
    return torch.cat([chunks[rank], chunks[-1 - rank]], dim=1)


@dv.distributed(both_ends, inputs={"tokens": dv.reals(2, "2 * k * owners")})
def context_parallel_batch(tokens):
    """`get_batch_on_this_cp_rank` gives each rank two chunks of a sequence, from opposite ends."""
    return get_batch_on_this_cp_rank({"tokens": tokens}, dist.group.WORLD)["tokens"]
