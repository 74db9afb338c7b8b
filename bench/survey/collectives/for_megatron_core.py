from megatron.core import parallel_state
from megatron.core.tensor_parallel import vocab_parallel_cross_entropy

import dpverify as dv


@dv.distributed(
    inputs={"logits": dv.reals(1, "k"), "target": dv.integers(1, low=0, high="k")},
    requires=lambda k, owners: k % owners == 0 and k >= 2 * owners,
)
def smoothed_cross_entropy(logits, target, owners, rank):
    """`vocab_parallel_cross_entropy` with label smoothing gives the loss that it gives on one rank."""
    parallel_state.initialize_model_parallel(tensor_model_parallel_size=owners)
    return vocab_parallel_cross_entropy(logits.chunk(owners, dim=1)[rank].clone(), target, label_smoothing=0.25)
