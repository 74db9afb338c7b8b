"""The padding is computed from the quotient of the batch size by the number of processes, and not from the remainder.
So it is wrong at ordinary sizes too.

It has been reported, in [accelerate pull request 4093](https://github.com/huggingface/accelerate/pull/4093).
"""

import torch
from accelerate.utils import pad_input_tensors

for batch, processes in ((2, 2), (13, 8)):
    rows = len(pad_input_tensors(torch.zeros(batch), batch, processes))
    print(f"a batch of {batch} for {processes} processes is padded to {rows}")
    assert rows % processes
