import torch
from fairscale.internal.parallel import chunk_and_pad
from fairscale.nn.model_parallel.utils import split_tensor_along_last_dim

import dpverify as dv


@dv.partition(equal_lengths=True)
def padded_chunks(k, owners, rank):
    """`chunk_and_pad` cuts a gradient into chunks of one length, padded with zeros."""
    chunk = chunk_and_pad(torch.arange(1, k + 1), owners)[rank]
    return [number - 1 if number else None for number in chunk.tolist()]


@dv.partition(equal_lengths=True, requires=lambda k, owners: k % owners == 0)
def last_dimension(k, owners, rank):
    """`split_tensor_along_last_dim` cuts a tensor into equal blocks."""
    return split_tensor_along_last_dim(torch.arange(k), owners)[rank]
