"""Bodies of f(a, b, c) that use the models of torch's process group and modes. They run as rank 1 of 3."""

BEFORE = """
import torch.distributed as dist
from torch.distributed._functional_collectives import _are_we_tracing
from torch.distributed.tensor import Replicate, Shard
from torch.distributed.tensor.placement_types import _StridedShard
class Block(torch.nn.Module):
    def __init__(self, size, inner=None):
        super().__init__()
        self.size = size
        self.inner = inner
    @torch.no_grad()
    def forward(self, x):
        return x * self.size + (self.inner(x) if self.inner else 0)
"""
CASES = {
    "process_group": """
        return dist.is_initialized(), dist.get_rank(), dist.get_world_size(group=dist.group.WORLD) + a
    """,
    "default_process_group": "return dist.get_rank(dist.distributed_c10d._get_default_group()) + a",
    "version": 'return torch.__version__ >= "2.0", torch.__version__.split(".")[0]',
    "module": 'return Block(a, Block(b))(c), hasattr(Block(a), "weight")',
    "grad_mode": """
        with torch.no_grad(), torch.set_grad_enabled(a > 0):
            return a // b
    """,
    "tracing": "return _are_we_tracing()",
    "placements": """
        p = [Shard(0), Replicate(), _StridedShard(1, split_factor=b % 2 + 1)][a % 3]
        return isinstance(p, Shard), p.is_replicate(), p.is_shard(0), getattr(p, "split_factor", c)
    """,
    "equal_placements": "return Shard(a % 2) == Shard(0), Shard(1).dim",
    "size": """
        s = torch.Size([a, b])
        return s.numel(), s == (a, c), [type(t).__name__ for t in (s[1:], (c,) + s, s + (c,), s * 2)]
    """,
    "records": """
        return torch.iinfo(torch.int32).max, torch.device("cuda:1").index, torch.int8 == torch.int16
    """,
}
