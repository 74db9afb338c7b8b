"""The sampler pads with at most one more copy of the samples that are left. So it raises if there are more than twice
as many ranks as samples left, which can happen when a job resumes near the end of an epoch.

A search of public issues found no report for this class. The same fault in `DistributedSampler` was reported in
[PyTorch issue 45324](https://github.com/pytorch/pytorch/issues/45324).
"""

from torch.distributed.elastic.utils.data import ElasticDistributedSampler

for samples, ranks, start in ((1, 3, 0), (1000, 64, 990)):
    try:
        list(ElasticDistributedSampler(range(samples), ranks, 0, start_index=start))
    except AssertionError:
        print(f"a data set of {samples} on {ranks} ranks, from index {start}: AssertionError")
    else:
        raise SystemExit("it does not raise")
