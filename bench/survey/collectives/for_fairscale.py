import torch
from fairscale.nn.model_parallel import initialize_model_parallel, vocab_parallel_cross_entropy

import dpverify as dv


def cross_entropy(logits, target):
    return torch.nn.functional.cross_entropy(logits, target, reduction="none")


@dv.distributed(
    cross_entropy, inputs={"logits": dv.reals(2, "k * owners"), "target": dv.integers(2, low=0, high="k * owners")}
)
def parallel_cross_entropy(logits, target, owners, rank):
    """`vocab_parallel_cross_entropy` is the cross-entropy of the whole vocabulary."""
    initialize_model_parallel(owners)
    return vocab_parallel_cross_entropy(logits.chunk(owners, dim=1)[rank].clone(), target)
