from datasets.iterable_dataset import ExamplesIterable
from datasets.utils.sharding import _split_gen_kwargs

import dpverify as dv


@dv.partition(over={"contiguous": "0..1"}, balanced=True)
def files_by_worker(k, owners, rank, contiguous):
    """`split_shard_indices_by_worker` shares a stream's files among workers."""
    stream = ExamplesIterable(iter, {"files": list(range(k))})
    return stream.split_shard_indices_by_worker(owners, rank, contiguous=bool(contiguous))


@dv.partition(balanced=True)
def files_by_job(k, owners, rank):
    """`_split_gen_kwargs` shares a builder's files among jobs."""
    jobs = _split_gen_kwargs({"files": list(range(k))}, owners)
    return jobs[rank]["files"] if rank < len(jobs) else []
