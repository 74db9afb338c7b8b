"""The sampler goes round a rank's samples at most once more. That may not fill a batch if the rank has half a batch of
samples or less, so only very small data sets are affected.

A search of public issues found no report of it.
"""

from transformers.trainer_pt_utils import DistributedSamplerWithLoop

for samples, ranks, batch in ((1, 1, 3), (100, 8, 32)):
    count = len(list(DistributedSamplerWithLoop(range(samples), batch, num_replicas=ranks, rank=0, shuffle=False)))
    print(f"a data set of {samples}, a world size of {ranks} and batches of {batch}: rank 0 gets {count} samples")
    assert count % batch
