import torch
from accelerate.utils import pad_input_tensors

import dpverify as dv


@dv.forall
def padded_inputs(k, owners):
    """`pad_input_tensors` pads a batch so that the ranks can share it evenly."""
    assert len(pad_input_tensors(torch.zeros(k), k, owners)) % owners == 0
