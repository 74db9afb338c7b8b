from torchmetrics import MeanMetric
from torchmetrics.utilities.distributed import gather_all_tensors

import dpverify as dv


@dv.distributed(lambda x, owners: list(x.tensor_split(owners)), inputs={"x": dv.reals("k", 2)})
def uneven_gather(x, owners, rank):
    """`gather_all_tensors` gathers tensors of uneven lengths, empty ones included."""
    return gather_all_tensors(x.tensor_split(owners)[rank])


@dv.distributed(lambda x: x.mean(), inputs={"x": dv.reals("k")})
def mean_metric(x, owners, rank):
    """`MeanMetric` over uneven shards is the mean of all the values."""
    metric = MeanMetric()
    metric.update(x.tensor_split(owners)[rank])
    return metric.compute()
