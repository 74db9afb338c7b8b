from lightning.fabric.utilities.distributed import _sync_ddp

import dpverify as dv


@dv.distributed(lambda x: x.mean(0), inputs={"x": dv.reals("owners", "k")})
def sync_mean(x, rank):
    """`_sync_ddp`, which is behind `all_reduce` and `sync_dist=True`, averages floats."""
    return _sync_ddp(x[rank], reduce_op="mean")
