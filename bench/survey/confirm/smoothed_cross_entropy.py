"""Label smoothing takes the vocabulary's size and the mean log-probability from the rank's own shard. So the loss
depends on the number of ranks, and differs between them.

It has been reported, in [Megatron-LM issue 737](https://github.com/NVIDIA/Megatron-LM/issues/737).
"""

import os
import tempfile

import torch
import torch.distributed as dist
from megatron.core import parallel_state
from megatron.core.tensor_parallel import vocab_parallel_cross_entropy

LOGITS, TARGET = torch.tensor([[0.0, 1.0, 2.0, 3.0]]), torch.tensor([0])


def run(rank, ranks, store, losses):
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    parallel_state.initialize_model_parallel(tensor_model_parallel_size=ranks)
    losses[rank] = vocab_parallel_cross_entropy(LOGITS.chunk(ranks, dim=1)[rank].clone(), TARGET, label_smoothing=0.25)
    dist.barrier()


def losses_on(ranks):
    losses = torch.zeros(ranks).share_memory_()
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(run, (ranks, f"{folder}/store", losses), ranks, start_method="fork")
    return [round(loss, 4) for loss in losses.tolist()]


os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
whole, split = losses_on(1), losses_on(2)
print(f"the loss on one rank is {whole[0]}; on two ranks it is {split[0]} and {split[1]}")
assert abs(split[0] - whole[0]) > 0.01
