from mmengine.dist import all_reduce

import dpverify as dv


@dv.distributed(lambda x: x.mean(0), inputs={"x": dv.reals("owners", "k")})
def reduce_mean(x, rank):
    """`all_reduce` with `op="mean"` averages in place."""
    mine = x[rank].clone()
    all_reduce(mine, op="mean")
    return mine
